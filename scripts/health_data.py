"""The labelled texts behind the health model, and the split that its figures come from."""

import csv
import gzip
import hashlib
import html
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from socioscope.models.health import health_keywords
from socioscope.models.signals import Matcher, Signal
from socioscope.models.text import words

EXAMPLES = Path(__file__).parent / "health_examples"
CRISES = ("2012_sandy_hurricane", "2013_alberta_floods", "2013_oklahoma_tornado")


class Example(NamedTuple):
    text: str
    label: bool
    source: str


def read_public(data: Path, name: str) -> list[Example]:
    with gzip.open(data / "labelled" / f"{name}.csv.gz", "rt", encoding="utf-8", newline="") as file:
        return [
            Example(html.unescape(row["text"]), row["label"] == "1", name) for row in csv.DictReader(file)
        ]


def fold(text: str) -> int:
    """One of five parts, by the words alone so that copies stay together. Part 0 is never tuned on."""
    return hashlib.sha256(" ".join(words(text)).encode()).digest()[0] % 5


def read_written(folder: Path = EXAMPLES) -> list[Example]:
    """Model-written, model-labelled texts, one a line. Those in ill_* files are the positives."""
    return [
        Example(line, path.stem.startswith("ill_"), path.stem)
        for path in sorted(folder.glob("*.txt"))
        for line in path.read_text("utf-8").splitlines()
    ]


def read_everyday(data: Path) -> list[Example]:
    """CrisisLex's off-topic tweets that have a health word, model-labelled and known by their digests."""
    with (EXAMPLES / "crisislex_labels.csv").open() as file:
        labels = {row["digest"]: row["label"] == "1" for row in csv.DictReader(file)}
    texts = {example.text for name in CRISES for example in read_public(data, f"crisislex_{name}")}
    digests = {text: hashlib.sha256(text.encode()).hexdigest()[:12] for text in sorted(texts)}
    return [Example(text, labels[digest], "everyday") for text, digest in digests.items() if digest in labels]


def read_chatter(data: Path) -> list[str]:
    """CrisisLex's off-topic tweets that have no health word."""
    rows = (row for name in CRISES for row in read_public(data, f"crisislex_{name}"))
    return without_health_words(sorted({row.text for row in rows if not row.label}))


def without_health_words(texts: Sequence[str]) -> list[str]:
    gated = set(Matcher([Signal("gate", health_keywords())]).match(texts, [""] * len(texts))[0][0].tolist())
    return [text for index, text in enumerate(texts) if index not in gated]
