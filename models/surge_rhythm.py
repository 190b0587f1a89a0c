"""Daily and weekly rhythm: a factor for each hour and weekday, shrunk to 1 unless the data insist."""

import math

from socioscope.models.arrays import Floats
from socioscope.models.surge_state import Pace, Stream, inner

_DAYS_REMEMBERED = 42
_WEEKS_REMEMBERED = 26


@inner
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


@inner
def rhythm(
    stream: Stream, pace: Pace, hour: float, dispersion: float, persistent: float
) -> tuple[float, float, float]:
    """The daily factor, the weekly one and their variance. `hour` counts from Monday, to mid-window."""
    daily = weekly = 1.0
    daily_variance = weekly_variance = 0.0
    alike = (1 + persistent) / (1 - persistent)  # consecutive windows that amount to one
    if 0 < pace.day <= stream.seen:
        visits = min(stream.seen / pace.day, _DAYS_REMEMBERED) * max(1.0, 1 / pace.hours / alike)
        daily, daily_variance = _factor(
            stream.hour_counts, stream.hour_expected, hour % 24, dispersion / visits, pace.hours < 1
        )
        daily_variance *= (1 - persistent) ** (2 if pace.hours < 1 else 1)
    if 0 < pace.week <= stream.seen:
        visits = min((stream.seen - pace.day) / (pace.week - pace.day), _WEEKS_REMEMBERED)
        visits *= min(max(24 / pace.hours / alike, 1.0), 12.0) * (1 - min(persistent, 0.95) ** 2)
        weekly, weekly_variance = _factor(
            stream.day_counts, stream.day_expected, hour / 24, dispersion / visits, False
        )
        # An error in a weekday's factor shows in its first window. After that the residuals carry it.
        weekly_variance *= 1 + persistent if hour % 24 < pace.hours else (1 - persistent) ** 2
    return daily, weekly, daily_variance + weekly_variance


@inner
def learn_rhythm(
    stream: Stream,
    pace: Pace,
    hour: float,
    count: float,
    exposure: float,
    but_weekday: float,
    but_hour: float,
    daily: float,
) -> None:
    """Add a window to its hour and weekday, against the rate expected but for each.

    A first cycle records exposure instead, since no level is known yet.
    """
    if pace.day:
        slot, keep = int(hour % 24), 1 - min(pace.hours, 1) / _DAYS_REMEMBERED
        usual = exposure * (but_hour if stream.seen >= pace.day else 1.0)
        stream.hour_counts[slot] = keep * stream.hour_counts[slot] + count
        stream.hour_expected[slot] = keep * stream.hour_expected[slot] + usual
    if pace.week and stream.seen >= pace.day:
        slot, keep = int(hour / 24), 1 - pace.hours / 24 / _WEEKS_REMEMBERED
        usual = exposure * (but_weekday if stream.seen >= pace.week else daily)
        stream.day_counts[slot] = keep * stream.day_counts[slot] + count
        stream.day_expected[slot] = keep * stream.day_expected[slot] + usual


@inner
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


@inner
def unlearned_rise(stream: Stream, pace: Pace, hour: float, windows: float, of_authors: bool) -> float:
    """The ratio that a rhythm not yet seen could explain over so many windows. Shares have less rhythm."""
    swing = math.sqrt(windows * pace.hours)
    if stream.seen < pace.day:
        ratio = min(math.exp(0.8 * swing), 3.5)
    elif stream.seen < pace.week:
        ratio = 3.0 if hour < 30 else 1.6 if pace.day else 2.0  # the first Monday follows a weekend
    else:
        ratio = 1.0
    return math.sqrt(ratio) if of_authors else ratio
