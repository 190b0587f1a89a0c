"""The named ailments and their words, and the reading of a post into terms."""

import re
import tomllib
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from importlib.resources import files
from itertools import product
from typing import Any

from msgspec import Struct

from socioscope.models.errors import UserError
from socioscope.models.text import words_of

GENERAL, SYMPTOM, TREATMENT = range(3)
OTHER = "other"
FREE_SLOTS = tuple(f"unnamed-{number}" for number in range(1, 7))
ANCHOR = 10.0  # the weight of an ailment's name; 1 is enough for a post to be considered
MAX_AILMENTS = 200
MAX_WORDS_A_POST = 500

_ASPECTS = {"general": GENERAL, "symptoms": SYMPTOM, "treatments": TREATMENT}
_NEARBY = (-1, 1, -2, 2, -3)
_NEGATIONS = frozenset({"no", "not", "isnt", "wasnt", "negative", "dont", "doesnt", "didnt", "nor"})
_AFTER_NEGATION = frozenset({"a", "an", "the", "any", "for", "have"})
_ENDING = re.compile(r"(?<=\w{3})(?:ing|ed|(?<![su])s)$")
_STRETCHED = re.compile(r"(?:(ee|oo)[eo]+(?=\w))|([a-z])\2{2,}")  # "sleeeep" and "fluuu"
_TAIL = re.compile(r"(?<=\w{3})e$|(?<=([bdgmnpt]))\1$")


class Ailment(Struct):
    """A user's own ailment, or more words for a built-in one. `prefix*` and phrases are allowed."""

    name: str
    anchors: list[str]
    symptoms: list[str] = []
    treatments: list[str] = []


class Definition(Struct):
    """All that a Lexicon is built from, so that a stored one outlives a change of release or settings."""

    ailments: dict[str, Any]
    wordings: dict[str, Any]
    own: list[Ailment]


def define(own: Sequence[Ailment] = ()) -> Definition:
    """The built-in ailments and the user's."""
    if len(own) > MAX_AILMENTS:
        raise UserError(f"{len(own)} ailments are defined, and the limit is {MAX_AILMENTS}")
    ordered = sorted(own, key=lambda ailment: ailment.name)
    return Definition(_table("ailments.toml"), _table("ailment_wordings.toml"), ordered)


@cache
def _table(name: str) -> dict[str, Any]:
    return tomllib.loads(files(__package__).joinpath("data", name).read_text("utf-8"))


def stop_words() -> frozenset[str]:
    wordings = _table("ailment_wordings.toml")
    return frozenset([*wordings["stop"].split(), *wordings["fillers"].split()])


def _entries(text: str) -> list[str]:
    return [" ".join(entry.split()) for entry in text.split(",")]


def _spellings(entry: str) -> Iterator[tuple[str, ...]]:
    return product(*(word.split("|") for word in entry.split()))


def plain_words(texts: Sequence[str]) -> list[list[str]]:
    """Without apostrophes, which people leave out as they please."""
    return [" ".join(words).replace("'", "").split() for words in words_of(texts)]


def stem(word: str) -> str:
    """One key for a word's inflections. It is never shown."""
    word = _STRETCHED.sub(r"\1\2", word)
    return _TAIL.sub("", _ENDING.sub("", word[:-3] + "y" if word.endswith("ies") else word))


class Lexicon:
    """`names` lists the ailments, and `weights[name][term]` says how strongly a term points to one."""

    def __init__(self, definition: Definition | None = None) -> None:
        self.definition = definition = definition or define()
        ailments, wordings = definition.ailments, definition.wordings
        self._prefixes = tuple(wordings["prefixes"]) + tuple(
            prefix
            for ailment in definition.own
            for entry in (*ailment.anchors, *ailment.symptoms, *ailment.treatments)
            for part in entry.split()
            if part.endswith("*")
            for prefix in plain_words([part])[0][-1:]
        )
        self._apart = frozenset(wordings["apart"].split())
        self._key = lru_cache(100_000)(self._stem)
        self._stop = frozenset(wordings["stop"].split())
        self._fillers = frozenset(wordings["fillers"].split())
        self._phrases: dict[tuple[str, ...], str] = {}
        self._pairs: dict[str, dict[str, str]] = {}
        self.aspects: dict[str, int] = {}
        self.labels = {name: table.get("label", name) for name, table in ailments.items()}
        self.weights: dict[str, dict[str, float]] = {name: {} for name in ailments}
        for term, text in wordings["terms"].items():
            self._add_wordings(term, [term, *_entries(text)])
        for name, table in ailments.items():
            self._add_built_in(name, table)
        self.generic = {"idiom", *(self._term(entry.split()) for entry in _entries(wordings["generic"]))}
        built_in = [name for name in ailments if name != OTHER]
        for ailment in definition.own:
            self._add_own(ailment)
        self.names = [*built_in, *FREE_SLOTS, *(name for name in self.weights if name not in ailments)]
        self._lengths: dict[str, list[int]] = {}
        for first, length in sorted({(keys[0], len(keys)) for keys in self._phrases}, reverse=True):
            self._lengths.setdefault(first, []).append(length)

    def _stem(self, word: str) -> str:
        if word.startswith(self._prefixes):
            return f"{max(filter(word.startswith, self._prefixes), key=len)}*"
        return word + "." if word in self._apart else stem(word)

    def _term(self, phrase: Sequence[str]) -> str:
        return self._phrases.setdefault(tuple(map(self._key, phrase)), " ".join(phrase))

    def _add_wordings(self, term: str, entries: list[str]) -> None:
        for entry in entries:
            for spelling in _spellings(entry):
                keys = tuple(map(self._key, spelling))
                if "~" in keys:
                    self._pairs.setdefault(keys[2], {}).setdefault(keys[0], term)
                else:
                    self._phrases.setdefault(keys, term)

    def _add_built_in(self, name: str, table: dict[str, Any]) -> None:
        lists = [(GENERAL, ANCHOR, table["anchors"])] + [
            (aspect, float(weight), text)
            for key, aspect in _ASPECTS.items()
            for weight, text in table.get(key, {}).items()
        ]
        for aspect, weight, text in lists:
            for entry in _entries(text):
                for spelling in _spellings(entry):
                    self._weigh(name, self._term(spelling), aspect, weight)

    def _add_own(self, ailment: Ailment) -> None:
        if ailment.name in (OTHER, *FREE_SLOTS):
            raise UserError(f"the ailment name {ailment.name!r} is reserved: choose another")
        self.labels.setdefault(ailment.name, ailment.name)
        self.weights.setdefault(ailment.name, {})
        lists = (ailment.anchors, ailment.symptoms, ailment.treatments)
        for aspect, entries in enumerate(lists):
            for entry, words in zip(entries, plain_words(entries), strict=True):
                if not (phrase := [word for word in words if word not in self._fillers]):
                    raise UserError(f"the ailment {ailment.name!r} lists {entry!r}, which holds no word")
                term = self._term(phrase)
                # The user's names outrank ours, and a symptom that we know is shared with our ailments.
                weight = 2 * ANCHOR if aspect == GENERAL else 0.75 if term in self.aspects else 1.5
                self._weigh(ailment.name, term, aspect, weight)

    def _weigh(self, name: str, term: str, aspect: int, weight: float) -> None:
        self.aspects.setdefault(term, aspect)
        self.weights[name][term] = max(weight, self.weights[name].get(term, 0))

    def read(self, texts: Sequence[str]) -> list[list[str]]:
        """Each text's words, with known wordings made one term, and without stop words or denied terms."""
        return [self._terms(tokens[:MAX_WORDS_A_POST]) for tokens in plain_words(texts)]

    def _terms(self, tokens: list[str]) -> list[str]:
        tokens = [token for token in tokens if token not in self._fillers]
        keys = tuple(map(self._key, tokens))
        terms: list[str] = []
        loose: list[str] = []  # for each term its key, if it is one word and so may be half of a pair
        at = 0
        while at < len(keys):
            term, length = None, 1
            for size in self._lengths.get(keys[at], ()):
                if term := self._phrases.get(keys[at : at + size]):
                    length = min(size, len(keys) - at)
                    break
            if term is None and tokens[at] not in self._stop:
                term = tokens[at]
            if term and not (term in self.aspects and _denied(tokens, at)):
                terms.append(term)
                loose.append(keys[at] if length == 1 else "")
            at += length
        return self._join_pairs(terms, loose)

    def _join_pairs(self, terms: list[str], keys: list[str]) -> list[str]:
        for at, key in enumerate(keys):
            if partners := self._pairs.get(key):
                for near in (at + step for step in _NEARBY):
                    if 0 <= near < len(keys) and keys[near] in partners:
                        terms[at], terms[near], keys[at] = partners[keys[near]], "", ""
                        break
        return [term for term in terms if term]


def _denied(tokens: list[str], at: int) -> bool:
    """As in "no fever", "not the flu" and "negative for covid"."""
    at -= 1
    while at > 0 and tokens[at] in _AFTER_NEGATION:
        at -= 1
    return at >= 0 and tokens[at] in _NEGATIONS and tokens[at - 1 : at] != ["oh"]
