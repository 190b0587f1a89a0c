"""A signal's denominator: which one it has, and how to correct it when sources come and go."""

from dataclasses import dataclass

import numpy as np
from msgspec import Struct, field

from socioscope.models.arrays import Floats
from socioscope.models.bins import KINDS

KEYWORD_SHARE = 0.8  # of a source's posts, from which it was plainly collected by the signal's words
_GUESSED_AFTER, _DECIDED_AFTER = 20, 200  # posts
_FORGETTING = 1 / 168


@dataclass(frozen=True)
class Contribution:
    """What one source gave one signal in one window. The arrays are by detector kind."""

    count: Floats
    total: Floats
    fraction: float
    keyword_filtered: bool
    read: int  # all the posts counted so far, which in a replay is the whole archive
    gated: int

    @property
    def by_keyword(self) -> bool:
        return self.read >= _GUESSED_AFTER and self.gated >= KEYWORD_SHARE * self.read


class _Usual(Struct):
    by_keyword: bool = False
    decided: bool = False
    # Decayed sums, and the windows that they cover.
    count: np.ndarray = field(default_factory=lambda: np.zeros(len(KINDS)))
    total: np.ndarray = field(default_factory=lambda: np.zeros(len(KINDS)))
    windows: float = 0.0


class Denominator(Struct):
    sources: dict[str, _Usual] = {}

    @property
    def by_keyword(self) -> bool:
        """Whether some source holds matching posts only, so that authors are no denominator."""
        return any(usual.by_keyword for usual in self.sources.values())

    def observe(self, given: dict[str, Contribution]) -> bool:
        """Take in a window of every source now in use, and say whether the set of them changed."""
        before = set(self.sources)
        self.sources = {name: usual for name, usual in self.sources.items() if name in given}
        for name, part in given.items():
            if name not in self.sources and not part.total.any():
                continue
            usual = self.sources.setdefault(name, _Usual())
            if not usual.decided:
                usual.by_keyword = part.keyword_filtered or part.by_keyword
                usual.decided = part.read >= _DECIDED_AFTER
            kept = 1 - _FORGETTING * part.fraction
            usual.count = kept * usual.count + part.count
            usual.total = kept * usual.total + part.total
            usual.windows = kept * usual.windows + part.fraction
        return bool(before) and before != set(self.sources)

    def scale(self, given: dict[str, Contribution], by_population: bool) -> tuple[float, ...]:
        """By kind, the window's expected count over what the usual blend of sources would give."""
        if len(self.sources) < 2:
            fraction = max(part.fraction for part in given.values())
            return (fraction if by_population else 1.0,) * len(KINDS)
        usuals = self.sources.values()
        rates = np.array([(usual.count.sum() + 0.5) / (usual.total.sum() + 1) for usual in usuals])
        blend = np.array([(usual.total + 1e-6) / usual.windows for usual in usuals])
        if by_population:
            ratio = (rates * [given[name].fraction for name in self.sources]) @ blend / (rates @ blend)
        else:
            now = np.array([given[name].total for name in self.sources]) + 1e-6 * blend
            ratio = (rates @ now / now.sum(axis=0)) / (rates @ blend / blend.sum(axis=0))
        return tuple(ratio.tolist())
