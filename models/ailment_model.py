"""Which ailment a new post is about. This needs no sampler, and so no numba.

A post's own words decide which ailments it may have, and ATAM's posterior chooses among those. So the
named ailments work before any training, and no training can pull a post far from what it says.
"""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct, field

from socioscope.models.ailment_lexicon import ANCHOR, FREE_SLOTS, OTHER, Lexicon
from socioscope.models.arrays import Bools, Floats, Ints
from socioscope.models.atam import Corpus

NEW_NAME = 3.5  # the weight of a free slot's word where it looks like the name of something new
_CLOSE = 0.8  # of the best-cued ailment's weight, which keeps another in the running
_NATS_PER_WEIGHT = 2.0


class Learned(Struct):
    """What training leaves behind: statistics of words that several authors used, and no post."""

    names: list[str] = []  # the columns of `evidence` and `shares`
    vocabulary: list[str] = []
    evidence: Floats = field(default_factory=lambda: np.zeros((0, 0)))  # as Atam.evidence
    shares: Floats = field(default_factory=lambda: np.zeros(0))
    # Weights as in the lexicon, by ailment. A free slot's first word is its identity.
    cues: dict[str, dict[str, float]] = {}

    def subject(self, name: str) -> str:
        """The word that a free slot was formed around; empty for an unused slot or a named ailment."""
        return next(iter(self.cues.get(name, ())), "") if name in FREE_SLOTS else ""


class AilmentModel:
    """`names` and `labels` list the ailments. Tables have one more column in front, for `other`."""

    def __init__(self, lexicon: Lexicon, learned: Learned | None = None) -> None:
        self.lexicon, self.names = lexicon, lexicon.names
        self.learned = learned = learned or Learned()
        self.columns = [OTHER, *self.names]
        named = {
            term
            for name in self.names
            for term, weight in lexicon.weights.get(name, {}).items()
            if weight >= ANCHOR
        }
        # A free slot gives way once the user has named its subject.
        cues = {name: terms for name, terms in learned.cues.items() if learned.subject(name) not in named}
        weights = [cues.get(name, {}) | lexicon.weights.get(name, {}) for name in self.columns]
        for name in cues:
            weights[0].pop(learned.subject(name), None)
        # Slots formed around an ordinary word take only the posts that nothing else claims.
        self._modest = np.array([max(table.values(), default=0) < NEW_NAME for table in weights])
        self.labels = [
            lexicon.labels.get(name) or (f"unnamed: {', '.join([*cues[name]][:3])}" if name in cues else name)
            for name in self.names
        ]
        terms = dict.fromkeys([*learned.vocabulary, *(term for table in weights for term in table)])
        self._index = {term: row for row, term in enumerate(terms)}
        self._table = np.zeros((len(terms), 2 * len(self.columns)), np.float32)
        self._log_shares = np.full(len(self.columns), -np.log(len(self.columns)))
        for column, name in enumerate(self.columns):
            self._table[[self._index[term] for term in weights[column]], column] = [*weights[column].values()]
            if name in learned.names:
                was = learned.names.index(name)
                self._table[: len(learned.vocabulary), len(self.columns) + column] = learned.evidence[:, was]
                self._log_shares[column] = np.log(learned.shares[was])

    def infer(self, texts: Sequence[str]) -> Ints:
        """Each text's position in `names`, or -1 where it shows no ailment. Other texts have no effect."""
        return self.choose(self.lexicon.read(texts)) - 1

    def choose(self, posts: Sequence[Sequence[str]]) -> Ints:
        """Each post's column."""
        cues, scores = self.weigh(posts)
        best: Ints = np.where(self.candidates(cues), scores, -np.inf).argmax(axis=1)
        return best

    def weigh(self, posts: Sequence[Sequence[str]]) -> tuple[Floats, Floats]:
        """Posts by columns: the weight of the post's cues, and its log odds with those cues counted in."""
        sums = Corpus.encode(map(dict.fromkeys, posts), self._index).total(self._table)
        cues, evidence = sums[:, : len(self.columns)], sums[:, len(self.columns) :]
        return cues, evidence + self._log_shares + _NATS_PER_WEIGHT * cues

    def candidates(self, cues: Floats) -> Bools:
        """Posts by columns: the ailments that a post's words allow, or `other` alone."""
        claimed = (cues[:, ~self._modest] >= 1).any(axis=1, keepdims=True)
        cues = np.where(claimed & self._modest, 0, cues)
        allowed: Bools = cues >= np.maximum(1, _CLOSE * cues.max(axis=1, keepdims=True))
        allowed[:, 0] = ~allowed[:, 1:].any(axis=1)
        return allowed
