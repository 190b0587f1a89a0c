"""What the surge test remembers of each stream: one record of fixed size, so that state never grows."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np
from numba import njit
from numpy.typing import NDArray

from socioscope.models.windows import DAY, HOUR, WEEK

Streams: TypeAlias = NDArray[np.void]
Stream: TypeAlias = Any  # one record of STREAM

F = TypeVar("F", bound=Callable[..., Any])
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}
_EDITION = zlib.crc32(b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.glob("surge*.py")))))


def kernel(function: F) -> F:
    """Compile and cache. numba checks only a function's own file, so its name stands for the others."""
    function.__qualname__ += f"_{_EDITION:08x}"
    compiled: F = njit(cache=True, nogil=True, **_OPTIONS)(function)
    return compiled


# For what only kernels call: it is cached as part of them, which shortens the first start.
inner: Callable[[F], F] = njit(**_OPTIONS)

WARM_UP = 6  # windows of history before a stream can alert
SHIFTS = (0.6, 1.2, 2.2, 4.0)  # the rises that the CUSUMs look for, in standard deviations
LARGEST_RATIOS = (2.0, 4.0, 10.0, 50.0)  # their limits, which bind where counts are sparse
SMALLEST_RISE = 0.04  # per standard deviation of SHIFTS, so that huge counts do not alert on a trifle
MANIFOLD = 6.0  # times the expected count: a gross rise
ROOM_TO_SETTLE = 1.25  # a new level may creep this much further without being a new surge
DRIFT_GAIN = 1 / 6  # the weight of a residual in their running mean
SPIKE = 1.5**2 / 2  # where the tail of single windows begins, as half a squared score
PEAK = 2.0  # and that of the CUSUMs' peaks
TAIL_SHAPES = (0.0, 0.03, 0.1, 0.25, 0.6, 1.3)  # of generalised Pareto tails, from exponential to very heavy

# Positions among the sums that describe a stream's noise. There are two tails, of single windows and of
# the CUSUMs' peaks. Each is a number of extremes followed by a log likelihood for each shape.
WINDOWS, WEIGHT, EXCESS, LAST_LAST, LAST_DRIFT, DRIFT_DRIFT, LAST_NEXT, DRIFT_NEXT, SPIKES = range(9)
PEAKS = SPIKES + 1 + len(TAIL_SHAPES)
SUMS = PEAKS + 1 + len(TAIL_SHAPES)


def _floats(names: str, *shape: int) -> list[tuple[str, str, tuple[int, ...]]]:
    return [(name, "<f4", shape) for name in names.split()]


STREAM = np.dtype(
    [
        *_floats("seen known"),  # windows that were not missing, and those since the level was begun
        *_floats("missed wary"),  # the length of a gap, and the windows of caution left after one
        *_floats("counts exposure windows"),  # fading sums whose ratio is the level
        *_floats("former"),  # the rate of late, which a dip is slow to lower
        *_floats("gross"),  # how gross this window was, unless the CUSUMs alerted anyway
        *_floats("bar"),  # of the whole area's stream: how far the score that is gross has been raised
        *_floats("high_water"),  # a fading maximum of the rate outside alarms
        *_floats("alarms"),  # a fading count of them
        *_floats("since habit wild"),  # windows since the last onset, and why an alarm is learned from
        *_floats("hour_counts hour_expected", 24),
        *_floats("day_counts day_expected", 7),
        *_floats("last drift"),  # the latest relative residual, and a running mean of them
        *_floats("fall roughness"),  # a downward CUSUM, and a running mean of squared scores
        *_floats("noise held", SUMS),  # `held` waits until it is known not to come from a surge
        *_floats("peak trough"),  # the most evidence, upward and downward, since each was last low
        # Each CUSUM, with its age in windows, its totals and the rates that held when it left zero.
        *_floats("evidence age observed exposed level_before rate_before", len(SHIFTS)),
        # The alarm. `lasted` counts windows since the onset, and is 0 while there is none.
        *_floats("lasted high calm low rate score threshold strength total total_expected"),
        *_floats("settled"),  # how far the level has just been moved up, as a ratio; otherwise 0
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
    recurrence: float  # the span within which repeated alarms are taken for the stream's habit
    confirm: float  # how long an alarm must stay raised to be an event, which teaches nothing about noise
    settle: float  # how long a raised level must hold to become the baseline
    slow_settle: float  # the most for one that came slowly. Any longer, and it would hide the next wave

    @classmethod
    def of(cls, seconds: int) -> "Pace":
        day = DAY / seconds if seconds < DAY else 0.0
        settle = float(np.clip(max(2 * DAY / seconds, min(14, 5 * WEEK / seconds)), 1, 360))
        return cls(
            hours=seconds / HOUR,
            day=day,
            week=day + WEEK / seconds if seconds <= DAY else 0.0,
            level_memory=float(np.clip(max(3 * WEEK / seconds, min(150, 52 * WEEK / seconds)), 1, 20_000)),
            noise_memory=float(np.clip(8 * WEEK / seconds, 400, 20_000)),
            recurrence=max(2 * WEEK / seconds, 8.0),
            confirm=float(np.clip(12 * HOUR / seconds, 6 if seconds <= DAY else 3, 60)),
            settle=settle,
            slow_settle=float(np.clip(5 * WEEK / seconds, settle, 3 * settle)),
        )


def new_streams(count: int) -> Streams:
    streams = np.zeros(count, STREAM)
    streams["roughness"] = 1
    return streams
