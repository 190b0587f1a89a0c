"""How much mixes move when nothing happens: their overdispersion and their rhythm."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from socioscope.models.arrays import Floats, Ints
from socioscope.models.mixes import TINY, shares_of
from socioscope.models.windows import DAY, HOUR, WEEK

_LONGEST_MEMORY = 200  # windows
_PRIOR_WINDOWS = 50  # what a wider group's dispersion counts for, in each of its members
_OUTLIER = 12  # one jump teaches no more than this many times the usual variance
_ORDINARY_JUMP = 4
_CORRELATIONS = np.geomspace(1e-6, 0.5, 20)
# 0 is Dirichlet noise; 1 is noise of the same relative size in every ailment.
_EXPONENTS = np.array([0, 0.5, 1])
_TYPICAL_SHARE = 0.05
_CYCLES = 8
UNSEEN_PHASE = 0.3  # how far, relatively, a share may be off at a time of day or week not yet seen


def retention(windows: int) -> float:
    """The weight that the past keeps at each step. A young stream forgets its first guesses quickly."""
    return 1 - 1 / min(_LONGEST_MEMORY, 6 + windows / 2)


@dataclass
class Dispersion:
    """A share of n posts varies like p(1-p)/n times factor·(1 + correlation·n).

    It is learned from the differences between consecutive windows, which a lasting change touches once.
    The correlation is fitted to all streams together; each area, ailment and cell then earns a factor.
    """

    sums: Floats  # weight, and weighted z², posts and p(1-p); each by area and ailment
    largest: Floats  # the largest term of the weighted z²
    factor: Floats
    correlation: float = 0.0
    exponent: float = 0.0
    windows: int = 0

    @classmethod
    def empty(cls, areas: int, ailments: int) -> Self:
        cells = np.zeros((areas, ailments), np.float32)
        return cls(np.stack([cells] * 4), cells, cells + 1)

    def inflation(self, areas: Ints, shares: Floats, posts: Floats) -> Floats:
        """The variance of `shares` over the multinomial one, in windows of so many `posts`."""
        shape = (shares * (1 - shares) / _TYPICAL_SHARE) ** self.exponent
        return np.maximum(self.factor[areas] * (1 + self.correlation * shape * posts), 1)

    def freedom(self, areas: Ints) -> tuple[Floats, Floats]:
        """The degrees of freedom behind each cell's inflation, and behind each area's."""
        weight = self.sums[0]
        doubt = 2 / (weight.sum() + TINY)
        cells: Floats = 1 / (1 / (_PRIOR_WINDOWS + weight[areas]) + doubt)
        return cells, 1 / (1 / (_PRIOR_WINDOWS + weight[areas].sum(axis=-1)) + doubt)

    def learn(self, areas: Ints, previous: Floats, posts: Floats, usual: Floats) -> None:
        """Take in two consecutive windows of the `areas` that have posts in both, and their usual shares."""
        if not len(areas):
            return
        size = 2 / (1 / previous.sum(axis=1, keepdims=True) + 1 / posts.sum(axis=1, keepdims=True))
        variance = np.maximum(usual * (1 - usual), 0)
        squared = (shares_of(posts) - shares_of(previous)) ** 2 * size / (2 * variance + TINY)
        if self.windows > 1:
            squared = np.minimum(squared, _OUTLIER * self.inflation(areas, usual, size))
        weight = size * variance / (size * variance + 0.5)
        self.sums *= retention(self.windows)
        self.sums[:, areas] += [weight, weight * squared, weight * size, weight * variance]
        self.largest *= retention(self.windows)
        self.largest[areas] = np.maximum(self.largest[areas], weight * squared)
        self.windows += 1
        self._fit()

    def _fit(self) -> None:
        weight = self.sums[0]
        seen = weight > 0.01
        if not seen.any():
            return
        squared, size, variance = self.sums[1:] / (weight + np.float32(TINY))
        if self.windows < 32 or self.windows % 8 == 0:
            shapes = size[seen] * (variance[seen] / _TYPICAL_SHARE) ** _EXPONENTS[:, None]
            models = 1 + _CORRELATIONS[:, None, None] * shapes
            loss = (np.log(models) + squared[seen] / models) @ weight[seen]
            row, column = np.unravel_index(loss.argmin(), loss.shape)
            self.correlation, self.exponent = float(_CORRELATIONS[row]), float(_EXPONENTS[column])
        model = 1 + self.correlation * size * (variance / _TYPICAL_SHARE) ** self.exponent
        # A cell's one largest jump may be the very change that is under test, and must not excuse it.
        excess = self.sums[1] / model - np.maximum(self.largest / model - _ORDINARY_JUMP, 0)
        self.factor[:] = 1
        for axes in ((0, 1), (1,), (0,), ()):
            self.factor *= (_PRIOR_WINDOWS + (excess / self.factor).sum(axes, keepdims=True)) / (
                _PRIOR_WINDOWS + weight.sum(axes, keepdims=True)
            )

    def relabel(self, spread: Floats) -> None:
        self.sums = (self.sums @ spread).astype(np.float32)
        self.largest = (self.largest @ spread).astype(np.float32)
        self.factor = np.ones_like(self.largest)
        self._fit()


@dataclass
class MixRhythm:
    """How the whole area's mix follows the weekday, or the hour where mix windows are shorter than a day."""

    period: int
    posts: Floats  # the last cycles, newest first, by phase and ailment
    effects: Floats  # by phase and ailment
    doubt: Floats  # by ailment: the variance of the log effects that are not known well enough to remove
    origin: int | None = None
    cycle: int = 0

    @classmethod
    def empty(cls, step: int, ailments: int) -> Self:
        period = WEEK if step == DAY else DAY
        phases = 1 if period % step else period // max(step, HOUR)
        doubt = np.full(ailments, UNSEEN_PHASE**2 * (phases > 1))
        return cls(period, np.zeros((_CYCLES, phases, ailments)), np.ones((phases, ailments)), doubt)

    @property
    def phases(self) -> int:
        return len(self.effects)

    def _phase(self, times: Ints | int) -> Ints:
        return np.asarray(times % self.period * self.phases // self.period)

    def learn(self, time: int, posts: Floats) -> None:
        """Take in a window's posts by area. The largest area stands for the whole."""
        if self.origin is None:
            self.origin = time
        if (cycle := (time - self.origin) // self.period) != self.cycle:
            self.cycle = cycle
            self._fit()
            self.posts = np.roll(self.posts, 1, axis=0)
            self.posts[0] = 0
        self.posts[0, self._phase(time)] += posts[posts.sum(axis=1).argmax()]

    def level(self, times: Ints, posts: Floats) -> Floats:
        """Windows of posts by area and ailment, as they would divide on an average day."""
        effects = self.effects[self._phase(times), None]
        level: Floats = shares_of(posts / effects) * posts.sum(axis=-1, keepdims=True)
        return level

    def _fit(self) -> None:
        """An analysis of variance: each ailment's effects shrink by as much as noise would explain them."""
        seen = self.posts.any(axis=2)
        phases = seen.any(axis=0).sum()
        if phases < max(2, self.phases / 2):
            return
        expected = self.posts.sum(axis=2, keepdims=True) * shares_of(self.posts.sum(axis=1, keepdims=True))
        raw = (self.posts.sum(axis=0) + 1) / (expected.sum(axis=0) + 1)
        between = ((raw - 1) ** 2 * expected.sum(axis=0)).sum(axis=0) / (phases - 1) + TINY
        spare = seen.sum() - phases - np.any(seen, axis=1).sum() + 1
        if spare < phases / 2:
            # One cycle cannot tell a rhythm from an accident, but it bounds both.
            self.doubt = np.ptp(np.log(raw), axis=0) ** 2 / 4 * np.maximum(1 - 1.5 / between, 0)
            return
        within = ((self.posts - expected * raw) ** 2 / (expected * raw + 0.5)).sum(axis=(0, 1)) / spare
        self.effects = 1 + (raw - 1) * np.maximum(1 - 1.5 * np.maximum(within, 1) / between, 0)
        self.doubt = self.doubt / 10

    def relabel(self, spread: Floats) -> None:
        usual = self.posts.sum(axis=(0, 1)) + 1
        origins = usual[:, None] * spread / (usual @ spread + TINY)
        self.effects = 1 + (self.effects - 1) @ origins
        self.posts, self.doubt = self.posts @ spread, self.doubt @ origins
