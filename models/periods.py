"""Each area's homogeneous periods, their transition matrices, and the forecasts that come from them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from socioscope.models.arrays import Bools, Floats, Ints
from socioscope.models.changes import LONGEST_SPAN
from socioscope.models.mixes import shares_of
from socioscope.models.transitions import TransitionSums, forecast, step_weight

_SCORED_WINDOWS = 90


@dataclass
class Period:
    area: int
    start: int
    steps: int
    posts: float
    ailments: Ints  # those that any post has had; the matrix and its notable pairs are over these
    matrix: Floats
    notable: Ints


@dataclass
class ForecastScore:
    """The mean over recent windows and areas of Σ(expected share - share)², for three ways to expect."""

    windows: int = 0
    forecast: float = 0.0
    no_change: float = 0.0
    period_mean: float = 0.0

    @property
    def skill(self) -> float:
        """The part of the error of "no change" that the forecast removes: 1 is perfect, 0 no better."""
        return 1 - self.forecast / self.no_change if self.no_change else 0.0

    def add(self, errors: Floats) -> None:
        self.windows += 1
        means = np.array([self.forecast, self.no_change, self.period_mean])
        means += (errors - means) / min(self.windows, _SCORED_WINDOWS)
        self.forecast, self.no_change, self.period_mean = means.tolist()


@dataclass
class PeriodTracker:
    sums: TransitionSums
    # The latest windows, newest first. A change is found late, and these let its steps change period.
    recent: Floats
    times: Ints
    linked: Bools  # whether each directly follows the one before it
    latest: Floats  # each area's last shares, from when it last had posts
    seen: Bools
    used: Bools  # by ailment
    starts: Ints
    expected: Floats  # the forecast, "no change" and the period's mean, for the next window
    interrupted: bool = True
    score: ForecastScore = field(default_factory=ForecastScore)
    finished: list[Period] = field(default_factory=list)

    @classmethod
    def empty(cls, areas: int, ailments: int) -> Self:
        return cls(
            TransitionSums.empty(areas, ailments),
            np.zeros((LONGEST_SPAN + 1, areas, ailments), np.float32),
            np.zeros(LONGEST_SPAN + 1, np.int64),
            np.zeros(LONGEST_SPAN + 1, bool),
            np.zeros((areas, ailments)),
            np.zeros(areas, bool),
            np.zeros(ailments, bool),
            np.zeros(areas, np.int64),
            np.zeros((3, areas, ailments), np.float32),
        )

    def interrupt(self) -> None:
        """Start every area's next period with the next window."""
        self.interrupted = True

    def step(
        self, time: int, posts: Floats, shares: Floats, *, follows: bool, cuts: Mapping[int, int]
    ) -> None:
        """Take in a window. `cuts` says, by area, how many of the latest windows belong to a new period."""
        if self.interrupted:
            self.finished += self.current()
            self.sums.clear(np.flatnonzero(self.seen))
            self.starts[:], self.seen[:], self.interrupted, follows = time, False, False, False
        for ring, newest in ((self.recent, posts), (self.times, time), (self.linked, follows)):
            ring[1:] = ring[:-1]
            ring[0] = newest
        areas = np.flatnonzero(posts.any(axis=1))
        weights = step_weight(self.recent[1, areas], posts[areas])
        if follows and weights.any():
            errors = ((self.expected[:, areas] - shares_of(posts[areas])) ** 2).sum(axis=2)
            self.score.add(errors @ weights / weights.sum())
        self.used |= posts.any(axis=0)
        self._move(areas, 0, 1)
        if cuts:
            self._cut(cuts)
        self.latest[areas], self.seen[areas] = shares[areas], True
        known = np.flatnonzero(self.seen)
        latest = self.latest[known]
        matrices = self.sums.matrices(known, latest)
        self.expected[:, known] = forecast(latest, matrices), latest, self.sums.means(known, latest)

    def _move(self, areas: Ints, age: int, sign: int) -> None:
        """Add or remove the step into the window of this age."""
        if self.linked[age]:
            later, earlier = self.recent[age : age + 2, areas].astype(float)
            self.sums.add(areas, earlier, later, sign)

    def _cut(self, cuts: Mapping[int, int]) -> None:
        """The step across a change point belongs to neither period."""
        areas, spans = np.array([*cuts]), np.array([*cuts.values()])
        for age in range(spans.max()):
            self._move(areas[spans > age], age, -1)
        self.finished += self.current(areas)
        self.sums.clear(areas)
        self.starts[areas] = self.times[spans - 1]
        for age in range(spans.max() - 1):
            self._move(areas[spans - 1 > age], age, 1)

    def forecast(self) -> tuple[Ints, Floats]:
        """The areas that have had posts, and their expected shares in the next window."""
        known = np.flatnonzero(self.seen)
        return known, self.expected[0, known]

    def current(self, only: Ints | None = None) -> list[Period]:
        """The periods under way."""
        known, used, sums = np.flatnonzero(self.seen), np.flatnonzero(self.used), self.sums
        if not len(known):
            return []
        return [
            Period(
                area,
                int(self.starts[area]),
                int(sums.steps[area]),
                float(sums.posts[area].sum()),
                used,
                matrix[np.ix_(used, used)],
                np.searchsorted(used, sums.notable(area, matrix)),
            )
            for area, matrix in zip(known.tolist(), sums.matrices(known, self.latest[known]), strict=True)
            if only is None or area in only
        ]

    def take_finished(self) -> list[Period]:
        finished, self.finished = self.finished, []
        return finished

    def relabel(self, spread: Floats) -> None:
        self.sums.relabel(spread)
        self.recent = (self.recent @ spread).astype(np.float32)
        self.expected = (self.expected @ spread).astype(np.float32)
        self.latest, self.used = self.latest @ spread, self.used @ spread > 0
