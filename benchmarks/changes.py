"""Change points in the ailment mix: delay beside river's detectors, and false alarms beside the budget.

All streams are simulated (`mix_streams`). For delay, one area has 20 ailments whose log rates vary by 0.15
from window to window. Each detector runs along one quiet stream and is copied at intervals onto a changed
one: a random ailment doubles, or every log rate shifts by a normal 0.25. Delay is the mean number of
windows to the first alarm, capped at 28. The peers' thresholds are tuned on that same quiet stream to one
false alarm in 365 windows, and Page-Hinkley is given standardised input and the best of three allowances.
Ours is only told the rate. For the budget, new detectors watch twelve quiet areas and their sum,
and are allowed 50 alarms in 1,000 windows.
"""

from collections.abc import Callable, Iterator
from copy import deepcopy
from functools import partial
from typing import Any

import numpy as np
from river import drift

from benchmarks.common import Row
from benchmarks.mix_streams import alarm_days, counts, named_within_a_week
from socioscope.models.arrays import Floats
from socioscope.models.changes import ChangeDetector
from socioscope.models.mixes import bhattacharyya, shares_of
from socioscope.models.windows import DAY

RATE, CAP, WINDOWS, TRIALS, SPREAD = 1 / 365, 28, 7300, 240, 0.15
ONE_INCIDENT = 4  # in the delay runs, any detector's alarms this many windows apart or fewer count once
CHANGES = ("one ailment doubles", "all ailments shift")
NOISES = {
    "multinomial": {},
    "Dirichlet noise": {"dirichlet": 100},
    "log-normal noise and a weekday rhythm": {"spread": 0.2, "weekend": 0.3},
    "autocorrelated noise": {"spread": 0.2, "memory": 0.5},
}


class Ours:
    def __init__(self, rate: float) -> None:
        self.detector, self.time, self.rate = ChangeDetector.empty(1, 20, DAY), 0, rate

    def alarms(self, posts: list[float]) -> bool:
        self.time += DAY
        return bool(self.detector.step(self.time, np.array([posts]), self.rate)[2])


class Peer:
    """One of river's detectors on each column of its input."""

    def __init__(self, make: Callable[[], Any], columns: int) -> None:
        self.detectors = [make() for _ in range(columns)]

    def alarms(self, values: list[float]) -> bool:
        found = False
        for detector, value in zip(self.detectors, values, strict=True):
            detector.update(value)
            found = found or detector.drift_detected
        return found


class Experiment:
    def __init__(self, posts: int, rate: float) -> None:
        rng, self.rate = np.random.default_rng(0), rate
        self.quiet = counts(rng, WINDOWS, [posts], spread=SPREAD)[:, 0]
        self.trials = {}
        for trial, start in enumerate(np.linspace(120, WINDOWS - 1, TRIALS).astype(int)):
            factors = (1 + np.eye(20)[trial % 20], np.exp(0.25 * rng.normal(size=20)))
            self.trials[start] = [counts(rng, CAP, [posts], spread=SPREAD, factors=f)[:, 0] for f in factors]

    def measure(self, detector: Any, view: Callable[[Floats], Floats], *, delays: bool = True) -> Floats:
        """False alarms over the budget, then the mean delay for each kind of change."""
        quiet, waits, alarms = view(self.quiet), [], [-ONE_INCIDENT]
        for day, values in enumerate(quiet.tolist()):
            for changed in self.trials.get(day, ()) if delays else ():
                copy, stream = deepcopy(detector), view(np.vstack([self.quiet[day - 1], changed]))[1:]
                waits.append(next((n for n, row in enumerate(stream.tolist(), 1) if copy.alarms(row)), CAP))
            if detector.alarms(values):
                alarms.append(day)
        spent = (np.diff(alarms) > ONE_INCIDENT).sum() / (WINDOWS * self.rate)
        return np.array([spent, *(np.reshape(waits, (-1, 2)).mean(axis=0) if delays else ())])

    def tuned(self, make: Callable[[float], Any], features: Callable[[Floats], Floats], top: float) -> Floats:
        """Measure a peer at the lowest threshold from 0 to `top` that keeps the budget."""
        usual = features(self.quiet)
        mean, deviation, low = usual.mean(axis=0), usual.std(axis=0), 0.0

        def attempt(threshold: float, *, delays: bool) -> Floats:
            peer = Peer(partial(make, threshold), len(mean))
            return self.measure(peer, lambda posts: (features(posts) - mean) / deviation, delays=delays)

        for _ in range(7):
            middle = (low + top) / 2
            low, top = (middle, top) if attempt(middle, delays=False)[0] > 1 else (low, middle)
        return attempt(top, delays=True)


def _consecutive(posts: Floats) -> Floats:
    shares = shares_of(posts)
    return bhattacharyya(shares, np.roll(shares, 1, axis=0))[:, None]


def _page_hinkley(allowance: float) -> Callable[[float], Any]:
    return lambda threshold: drift.PageHinkley(min_instances=5, delta=allowance, threshold=threshold)


def delay_rows(posts: int = 200, rate: float = RATE) -> Iterator[Row]:
    experiment = Experiment(posts, rate)
    ours = experiment.measure(Ours(rate), lambda posts: posts)
    on_distance = [experiment.tuned(_page_hinkley(delta), _consecutive, 32) for delta in (0.25, 0.5, 1)]
    on_distance.append(experiment.tuned(lambda t: drift.ADWIN(np.exp(-t), clock=1), _consecutive, 8))
    per_topic = [experiment.tuned(_page_hinkley(delta), shares_of, 24) for delta in (0.25, 0.5, 1)]
    yield Row(
        f"False alarms over the budget in the delay runs, {posts} posts a window",
        f"{ours[0]:.2f}x",
        f"{min(peer[0] for peer in on_distance + per_topic):.2f}x to 1x",
        "at most 1.5x",
        ours[0] <= 1.5,
    )
    for column, change in enumerate(CHANGES, 1):
        name, delay = f"Delay in windows, {change}, {posts} posts a window", ours[column]
        river, each = (min(peer[column] for peer in peers) for peers in (on_distance, per_topic))
        peer = f"river's best on the consecutive distance {river:.2f}"
        yield Row(name, f"{delay:.2f}", peer, "4x less", 4 * delay <= river)
        yield Row(name, f"{delay:.2f}", f"Page-Hinkley per topic {each:.2f}", "no slower", delay <= each)


def budget_rows(budget: float = 0.05, days: int = 500, runs: int = 2) -> Iterator[Row]:
    for name, noise in NOISES.items():
        rng = np.random.default_rng(1)
        spent = [
            sum(len(alarm_days(counts(rng, days, [size] * 12, **noise), budget)) for _ in range(runs))
            / (budget * days * runs)
            for size in (0.1, 2, 20, 200, 2000, 10_000)
        ]
        yield Row(
            f"False change alarms over the budget at 0.1, 2, 20, 200, 2,000 and 10,000 posts, {name}",
            ", ".join(f"{ratio:.2f}x" for ratio in spent),
            target="at most 1.5x",
            met=max(spent) <= 1.5,
        )


def run() -> Iterator[Row]:
    yield from delay_rows()
    yield from budget_rows()
    yield Row(
        "One of five ailments doubles in one of 12 areas: named within a week, after 4, 7, 14, 28 days",
        ", ".join(f"{named_within_a_week(history, runs=100):.0%}" for history in (4, 7, 14, 28)),
    )
