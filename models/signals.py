"""What is watched, and which posts belong to it."""

import hashlib
from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from socioscope.models.arrays import Ints
from socioscope.models.classifier import Classifier
from socioscope.models.codec import pack
from socioscope.models.keywords import Gate
from socioscope.models.tokens import tokenise


class Signal(Struct, frozen=True):
    """One immutable version of a signal, whole with its weights."""

    name: str
    keywords: tuple[str, ...]  # none means that the classifier sees every post
    exclude: tuple[str, ...] = ()
    languages: tuple[str, ...] = ()  # lower-case primary tags; none means every language
    classifier: Classifier | None = None

    @property
    def version(self) -> str:
        """A hash of all that decides what matches. The order of the lists is no part of that."""
        lists = [sorted(set(items)) for items in (self.keywords, self.exclude, self.languages)]
        weights = self.classifier and self.classifier.digest
        return hashlib.sha256(pack((self.name, lists, weights))).hexdigest()[:16]

    def reads(self, lang: str) -> bool:
        return not lang or not self.languages or lang in self.languages


class Matcher:
    def __init__(self, signals: Sequence[Signal]) -> None:
        self.signals = list(signals)
        self._gate = Gate([signal.keywords for signal in signals] + [signal.exclude for signal in signals])

    def match(self, texts: Sequence[str], langs: Sequence[str]) -> list[tuple[Ints, Ints]]:
        """For each signal, the rising indices of the texts through its gate and of those that match.

        A text is through the gate if it has a keyword and the signal reads its language. It matches
        if, besides, it has no exclusion and the classifier accepts it. A signal without keywords
        has no gate, and gives its matches for both.
        """
        tokens = tokenise(texts)
        lists, found = self._gate.find(tokens)
        cuts = np.searchsorted(lists, np.arange(2 * len(self.signals) + 1)).tolist()
        results = []
        for number, signal in enumerate(self.signals):
            gated = found[cuts[number] : cuts[number + 1]] if signal.keywords else np.arange(len(texts))
            if signal.languages and len(gated):
                theirs = [langs[index] for index in gated.tolist()]
                if unread := {lang for lang in set(theirs) if not signal.reads(lang)}:
                    gated = gated[[lang not in unread for lang in theirs]]
            matched = gated
            first, last = cuts[len(self.signals) + number : len(self.signals) + number + 2]
            if first < last and len(gated):
                excluded = found[first:last]
                matched = gated[excluded.take(excluded.searchsorted(gated), mode="clip") != gated]
            if signal.classifier and len(matched):
                matched = signal.classifier.accepted(tokens, matched)
            results.append((gated if signal.keywords else matched, matched))
        return results
