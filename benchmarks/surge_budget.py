"""Surge incidents on quiet simulated streams, as a multiple of the false-alarm budget.

Each figure covers means of 0.1, 2, 20, 500 and 10,000 counts a window, in that order, from a cold start
and with the warm-up included. Budgets are shortened so that each figure rests on about 40 budgeted alarms
(15 with regions); chance alone moves it by about 0.15 (0.25).
Rhythm is a daily wave of 50% with weekends at 70%.
"""

from collections.abc import Iterator

import numpy as np

from benchmarks.common import Row
from benchmarks.streams import incidents_of, rhythm, simulate
from socioscope.models.windows import DAY, HOUR

MEANS = (0.1, 2, 20, 500, 10_000)
NOISES = {  # size, autocorrelation, rhythm
    "Poisson": (np.inf, 0.0, False),
    "size 3": (3, 0.0, False),
    "size 20, rhythm": (20, 0.0, True),
    "size 10, rhythm, autocorrelation 0.6": (10, 0.6, True),
}
DEPLOYMENTS = {  # window, windows in a run, windows in the budget, regions, runs
    "one daily stream": (DAY, 730, 180, 1, 10),
    "one hourly stream": (HOUR, 1440, 360, 1, 10),
    "51 hourly regions": (HOUR, 1200, 240, 51, 3),
}


def run() -> Iterator[Row]:
    random = np.random.default_rng(7)
    for deployment, (seconds, windows, every, regions, runs) in DEPLOYMENTS.items():
        for noise, (size, persistence, rhythmic) in NOISES.items():
            spent = np.zeros(len(MEANS))
            for index, _ in np.ndindex(len(MEANS), runs):
                shape = rhythm(windows, seconds, phase=random.random()) if rhythmic else np.ones(windows)
                sizes = random.lognormal(0, 0.7 * (regions > 1), regions)
                counts = simulate(random, MEANS[index] * np.outer(shape, sizes), size, persistence)
                spent[index] += len(incidents_of(counts, seconds, false_alarm_every=f"{every * seconds}s"))
            spent /= runs * windows / every
            shown = ", ".join(f"{times:.2f}" for times in spent)
            yield Row(
                f"{deployment}; {noise}", shown, target="each at most 1.5", met=bool(spent.max() <= 1.5)
            )
