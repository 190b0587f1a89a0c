"""Simulated ailment counts, for the tests and the benchmark of change points."""

from collections.abc import Sequence

import numpy as np

from socioscope.models.arrays import Floats
from socioscope.models.changes import ChangeDetector
from socioscope.models.windows import DAY

ONE_INCIDENT = 5  # alarms this many windows apart or fewer count once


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
    """The day of each alarm that a new detector raises, in any area."""
    detector = ChangeDetector.empty(*stream.shape[1:], DAY)
    days, latest = [], {}
    for day, posts in enumerate(stream):
        for change in detector.step(day * DAY, posts, false_alarms)[2]:
            if day - latest.get(change.area, -np.inf) > ONE_INCIDENT:
                days.append(day)
            latest[change.area] = day
    return days
