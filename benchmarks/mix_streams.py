"""Simulated ailment counts, for the tests and the benchmark of change points."""

from collections.abc import Sequence

import numpy as np

from socioscope.models.arrays import Floats
from socioscope.models.changes import ChangeDetector
from socioscope.models.episodes import Episodes
from socioscope.models.windows import DAY


def usual_mix(ailments: int) -> Floats:
    """Zipf's law, softened: of 20 ailments the commonest has 15% and the rarest 2%."""
    weights = 1 / (np.arange(ailments) + 3.0)
    return weights / weights.sum()


def counts(
    rng: np.random.Generator,
    days: int,
    sizes: Sequence[float],
    ailments: int = 20,
    *,
    spread: float = 0,
    memory: float = 0,
    dirichlet: float = 0,
    weekend: float = 0,
    factors: Floats | float = 1,
) -> Floats:
    """Posts by day, area and ailment. Several areas are followed by their sum, as in the daemon.

    `spread` is the standard deviation of each log rate and `memory` its autocorrelation. `dirichlet` is
    the concentration of another kind of noise. `weekend` is the spread of the ailments' weekend effects.
    """
    noise = rng.normal(size=(days, len(sizes), ailments))
    for day in range(1, days):
        noise[day] = memory * noise[day - 1] + np.sqrt(1 - memory**2) * noise[day]
    weekends = (np.arange(days) + rng.integers(7)) % 7 >= 5
    effects = weekend * (rng.normal(size=ailments) - 1) * weekends[:, None, None]
    mix = usual_mix(ailments) * np.exp(spread * noise + effects) * factors
    if dirichlet:
        mix = rng.gamma(dirichlet * mix) / dirichlet
    posts = rng.poisson(mix * np.array(sizes)[:, None]).astype(float)
    return np.concatenate([posts, posts.sum(axis=1, keepdims=True)], axis=1) if len(sizes) > 1 else posts


def alarm_days(stream: Floats, false_alarms: float) -> list[int]:
    """The day on which each alert opens, in any area, for a new detector."""
    detector, episodes = ChangeDetector.empty(*stream.shape[1:], DAY), Episodes()
    days, alerting = [], set()
    for day, posts in enumerate(stream):
        changes = episodes.update(day, detector.step(day * DAY, posts, false_alarms)[2])
        days += [day for change in changes if change.area not in alerting]
        alerting = {change.area for change in changes}
    return days


def named_within_a_week(history: int, runs: int) -> float:
    """How often it is named, on the default budget, when one of five equal ailments doubles in one area.

    There are twelve areas of 100 posts a day, and `history` quiet days.
    """
    named = 0
    for run in range(runs):
        factors = np.ones((history + 7, 12, 5)) * 0.2 / usual_mix(5)
        factors[history:, 0, run % 5] *= 2
        stream = counts(np.random.default_rng([history, run]), history + 7, [100] * 12, 5, factors=factors)
        detector = ChangeDetector.empty(13, 5, DAY)
        found = [detector.step(day * DAY, posts, 1 / 90)[2] for day, posts in enumerate(stream)]
        named += any((it.area, it.moved[0]) == (0, run % 5) for day in found[history:] for it in day)
    return named / runs
