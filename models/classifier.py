"""A trained text classifier as it is stored and scored: plain weights, so that counting needs no river."""

import hashlib
import zlib
from functools import cached_property

import msgspec
import numpy as np

from socioscope.models.arrays import Floats, Ints
from socioscope.models.codec import pack, unpack
from socioscope.models.errors import UserError
from socioscope.models.features import MOST_TOPICS, MOST_WORDS, SIZE, Features
from socioscope.models.tokens import Tokens

FORMAT = 1
LARGEST_FILE = 8 * SIZE
MAGIC = b"socioscope classifier "


class Classifier(msgspec.Struct, frozen=True, dict=True):
    """Logistic regression on hashed features. Packed, it fits in one Kafka message of the default size."""

    weights: bytes = bytes(2 * SIZE)  # little-endian float16
    experience: bytes = bytes(SIZE)  # how much each weight has been trained, so that learning can go on
    bias: float = 0.0
    threshold: float = 0.5  # the least probability that matches
    concepts: dict[str, list[str]] = {}
    topics: list[list[str]] = []
    focus: list[str] = []  # the concepts around which a text is read

    def __repr__(self) -> str:
        return f"Classifier({self.digest})"

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(pack(self)).hexdigest()[:16]

    @cached_property
    def features(self) -> Features:
        return Features(self.concepts, self.topics, self.focus)

    @cached_property
    def table(self) -> Floats:
        return np.frombuffer(self.weights, "<f2").astype(np.float32)

    def probabilities(self, tokens: Tokens, chosen: Ints) -> Floats:
        margins = self.features.weigh(tokens, chosen, self.table) + self.bias
        return 0.5 + 0.5 * np.tanh(margins / 2)

    def accepted(self, tokens: Tokens, chosen: Ints) -> Ints:
        return chosen[self.probabilities(tokens, chosen) >= self.threshold]


def dump_classifier(classifier: Classifier) -> bytes:
    return b"%b%d\n%b" % (MAGIC, FORMAT, zlib.compress(pack(classifier)))


def load_classifier(data: bytes) -> Classifier:
    header, _, body = data.partition(b"\n")
    if not header.startswith(MAGIC):
        raise UserError("not a model file; `socioscope train` makes one")
    if header != b"%b%d" % (MAGIC, FORMAT):
        raise UserError(f"a model file of another format than this release's ({FORMAT}); train it again")
    try:
        inflater = zlib.decompressobj()
        classifier = unpack(inflater.decompress(body, LARGEST_FILE), Classifier)
        if inflater.eof and _sound(classifier):
            return classifier
    except (zlib.error, msgspec.DecodeError):
        pass
    raise UserError("the model file is damaged or cut short")


def _sound(classifier: Classifier) -> bool:
    """Whether it fits the scorer's tables, whose indices are not checked."""
    words = sum(map(len, classifier.concepts.values()))
    sizes = len(classifier.weights), len(classifier.experience)
    return sizes == (2 * SIZE, SIZE) and words <= MOST_WORDS and len(classifier.topics) <= MOST_TOPICS
