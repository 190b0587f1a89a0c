"""Daily and weekly rhythm: a factor for each hour and weekday, shrunk to 1 unless the data insist."""

import math

from numba import njit

from socioscope.models.arrays import Floats
from socioscope.models.surge_state import Pace, Stream

_DAYS_REMEMBERED = 42
_WEEKS_REMEMBERED = 26


@njit(cache=True, nogil=True, error_model="numpy")
def _factor(
    counts: Floats, expected: Floats, position: float, dispersion: float, smooth: bool
) -> tuple[float, float]:
    """The empirical Bayes factor at a position in a cycle, and its relative variance.

    `dispersion` is that of one slot's whole record.
    """
    total = whole = squares = slots = 0.0
    for slot in range(len(counts)):
        if expected[slot] > 0:
            total += counts[slot]
            whole += expected[slot]
            squares += counts[slot] ** 2 / expected[slot]
            slots += 1
    if total < 8 or slots < 2:
        return 1.0, 0.0
    mean = total / whole
    chance = (slots - 1) / total + dispersion
    spread = max(squares / (mean * total) - 1 - 0.8 * chance, 0.1 * chance)
    if smooth:
        position += len(counts) - 0.5
    factor = variance = 0.0
    beyond = position % 1 if smooth else 0.0
    for step, weight in ((0, 1 - beyond), (1, beyond)):
        slot = (int(position) + step) % len(counts)
        usual = mean * expected[slot]
        trust = spread * usual / (spread * usual + 1 + dispersion * usual)
        factor += weight * (1 + trust * (counts[slot] / usual - 1) if usual > 0 else 1.0)
        variance += weight * spread * (1 - trust)
    return max(factor, 1e-3), variance


@njit(cache=True, nogil=True, error_model="numpy")
def rhythm(stream: Stream, pace: Pace, hour: float, dispersion: float) -> tuple[float, float, float]:
    """The daily factor, the weekly one and their variance. `hour` counts from Monday, to mid-window."""
    daily = weekly = 1.0
    daily_variance = weekly_variance = 0.0
    if 0 < pace.day <= stream.seen:
        visits = min(stream.seen / pace.day, _DAYS_REMEMBERED) * max(1.0, 1 / pace.hours)
        daily, daily_variance = _factor(
            stream.hour_counts, stream.hour_expected, hour % 24, dispersion / visits, pace.hours < 1
        )
    if 0 < pace.week <= stream.seen:
        visits = min((stream.seen - pace.day) / (pace.week - pace.day), _WEEKS_REMEMBERED)
        weekly, weekly_variance = _factor(
            stream.day_counts,
            stream.day_expected,
            hour / 24,
            dispersion / visits / min(24 / pace.hours, 8),
            False,
        )
    return daily, weekly, daily_variance + weekly_variance


@njit(cache=True, nogil=True, error_model="numpy")
def learn_rhythm(
    stream: Stream,
    pace: Pace,
    hour: float,
    count: float,
    exposure: float,
    rate: float,
    daily: float,
    weekly: float,
) -> None:
    """Add a window to its hour and weekday. A first cycle records exposure, since no level is known yet."""
    if pace.day:
        slot, keep = int(hour % 24), 1 - min(pace.hours, 1) / _DAYS_REMEMBERED
        usual = exposure * (weekly * rate if stream.seen >= pace.day else 1.0)
        stream.hour_counts[slot] = keep * stream.hour_counts[slot] + count
        stream.hour_expected[slot] = keep * stream.hour_expected[slot] + usual
    if pace.week and stream.seen >= pace.day:
        slot, keep = int(hour / 24), 1 - pace.hours / 24 / _WEEKS_REMEMBERED
        usual = exposure * daily * (rate if stream.seen >= pace.week else 1.0)
        stream.day_counts[slot] = keep * stream.day_counts[slot] + count
        stream.day_expected[slot] = keep * stream.day_expected[slot] + usual


@njit(cache=True, nogil=True, error_model="numpy")
def close_cycle(counts: Floats, expected: Floats) -> float:
    """Turn a first cycle's exposures into expected counts, and return its mean rate."""
    total = whole = 0.0
    for slot in range(len(counts)):
        total += counts[slot]
        whole += expected[slot]
    rate = total / whole if whole > 0 else 0.0
    for slot in range(len(counts)):
        expected[slot] *= rate
    return rate


@njit(cache=True, nogil=True, error_model="numpy")
def unlearned_rise(stream: Stream, pace: Pace, windows: float, of_authors: bool) -> float:
    """The ratio that a rhythm not yet seen could explain over so many windows. Shares have less rhythm."""
    swing = math.sqrt(windows * pace.hours)
    if stream.seen < pace.day:
        ratio = min(math.exp(0.8 * swing), 3.5)
    elif stream.seen < pace.week:
        ratio = 1.6 if pace.day else 2.0
    else:
        ratio = 1.0
    return math.sqrt(ratio) if of_authors else ratio
