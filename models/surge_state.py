"""What the surge test remembers of each stream: one record of fixed size, so that state never grows."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from socioscope.models.windows import DAY, HOUR, WEEK

Streams: TypeAlias = NDArray[np.void]
Stream: TypeAlias = Any  # one record of STREAM

WARM_UP = 6  # windows of history before a stream can alert
SHIFTS = (0.6, 1.2, 2.2, 4.0)  # the rises that the CUSUMs look for, in standard deviations
LARGEST_RATIOS = (2.0, 4.0, 10.0, 50.0)  # their limits, which bind where counts are sparse
TAIL_SHAPES = (0.0, 0.08, 0.2, 0.4, 0.8, 1.5)  # generalised Pareto shapes, from normal to very heavy

# Positions among the sums that describe a stream's noise. The last ones are a log likelihood per tail shape.
WINDOWS, WEIGHT, EXCESS, LAST_LAST, LAST_DRIFT, DRIFT_DRIFT, LAST_NEXT, DRIFT_NEXT, EXTREMES, TAIL = range(10)
SUMS = TAIL + len(TAIL_SHAPES)


def _floats(names: str, *shape: int) -> list[tuple[str, str, tuple[int, ...]]]:
    return [(name, "<f4", shape) for name in names.split()]


STREAM = np.dtype(
    [
        *_floats("seen known"),  # windows that were not missing, and those since the level was begun
        *_floats("missed wary"),  # the length of a gap, and the windows of caution left after one
        *_floats("counts exposure windows"),  # fading sums whose ratio is the level
        *_floats("hour_counts hour_expected", 24),
        *_floats("day_counts day_expected", 7),
        *_floats("last drift"),  # the latest relative residual, and a running mean of them
        *_floats("fall roughness"),  # a downward CUSUM, and a running mean of squared scores
        *_floats("noise held", SUMS),  # `held` waits until it is known not to come from a surge
        # Each CUSUM, with its age in windows, its totals and the rates that held when it left zero.
        *_floats("evidence age observed exposed level_before rate_before", len(SHIFTS)),
        # The alarm. `lasted` counts windows since the onset, and is 0 while there is none.
        *_floats("lasted high calm rate score threshold strength total total_expected"),
        *_floats("shown shown_expected"),  # the totals up to the last window that was still raised
        *_floats("plateau_counts plateau_exposure plateau_windows plateau_drift"),
    ]
)


class Pace(NamedTuple):
    """The window's length as the test sees it. Every span is in windows."""

    hours: float  # the length of one
    day: float  # the end of the first daily cycle, or 0 where windows are too long to have one
    week: float  # likewise for the weekly cycle, which is learned after the daily one
    level_memory: float
    noise_memory: float
    settle: float  # how long a raised level must hold to become the baseline

    @classmethod
    def of(cls, seconds: int) -> "Pace":
        day = DAY / seconds if seconds < DAY else 0.0
        return cls(
            hours=seconds / HOUR,
            day=day,
            week=day + WEEK / seconds if seconds <= DAY else 0.0,
            level_memory=float(np.clip(max(3 * WEEK / seconds, min(150, 52 * WEEK / seconds)), 1, 20_000)),
            noise_memory=float(np.clip(8 * WEEK / seconds, 400, 20_000)),
            settle=float(np.clip(max(2 * DAY / seconds, min(14, 8 * WEEK / seconds)), 1, 360)),
        )


def new_streams(count: int) -> Streams:
    streams = np.zeros(count, STREAM)
    streams["roughness"] = 1
    return streams
