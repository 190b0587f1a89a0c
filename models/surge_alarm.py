"""One stream's alarm: its baseline is frozen until counts come back to it or settle above it."""

import math

from socioscope.models.arrays import Floats
from socioscope.models.surge_baseline import (
    restart,
)
from socioscope.models.surge_evidence import is_wild
from socioscope.models.surge_noise import (
    hold_tail,
    log_ratio,
    release,
    score,
)
from socioscope.models.surge_state import (
    MANIFOLD,
    PEAK,
    PEAKS,
    ROOM_TO_SETTLE,
    SMALLEST_RISE,
    SPIKES,
    Pace,
    Stream,
    inner,
)


@inner
def raise_alarm(stream: Stream, pooled: Floats, pace: Pace, best: int, ratio: float) -> None:
    """Start an alarm from a CUSUM, and take its windows back out of the level."""
    stream.lasted, stream.rate = stream.age[best], stream.rate_before[best]
    stream.total = stream.shown = stream.observed[best]
    stream.total_expected = stream.shown_expected = stream.exposed[best] * stream.rate
    stream.strength, stream.score = stream.evidence[best], ratio
    stream.threshold = stream.strength / ratio
    # What comes back at the same hour or weekday is rhythm, and a wild stream's alarms are mostly its noise.
    apart, cycle = stream.since - stream.lasted, pace.day or pace.week
    again = cycle > 0 and stream.since > 0 and cycle / 2 < apart < pace.recurrence
    again = again and abs((apart / cycle + 0.5) % 1 - 0.5) <= max(0.1, 0.5 / cycle)
    stream.wild = is_wild(stream, pooled)
    stream.alarms += 1
    stream.habit, stream.since = again or stream.wild > 0, stream.lasted
    stream.high, stream.calm, stream.low = 1, 0, 0
    stream.plateau_counts = stream.plateau_exposure = stream.plateau_windows = stream.plateau_drift = 0
    stream.counts = max(stream.level_before[best] * stream.exposure - 0.5, 0.0)


@inner
def follow_alarm(stream: Stream, pace: Pace, count: float, exposure: float, dispersion: float) -> None:
    """End an alarm once counts are back at the frozen baseline, or have settled above it."""
    mean = stream.rate * exposure
    spread = math.sqrt(1 / mean + dispersion)
    rise = min(0.85 * (stream.total / stream.total_expected - 1), 3 * max(spread, SMALLEST_RISE))
    gain = log_ratio(count, mean, mean * (1 + max(rise, min(spread, 1.0))), dispersion)
    stream.lasted += 1
    stream.total += count
    stream.total_expected += mean
    stream.calm = max(stream.calm - gain, 0.0)
    stream.low = 0 if gain > 0 else stream.low + 1
    if gain > 0:
        stream.high += 1
        stream.strength += gain
    if not stream.calm:
        stream.shown, stream.shown_expected = stream.total, stream.total_expected
        stream.score = max(stream.score, stream.strength / stream.threshold)

    # A level that was slow to come may still be rising, so it must hold for that much longer.
    settle = min(pace.settle + stream.lasted - stream.plateau_windows - 2, pace.slow_settle)
    if stream.plateau_windows:
        usual = (stream.plateau_counts + 0.5) / stream.plateau_exposure * exposure
        stream.plateau_drift += 0.3 * (score(count, usual, dispersion) - stream.plateau_drift)
        rising = stream.plateau_drift > (0.25 if stream.plateau_windows >= settle - 1 else 1.5)
        falling = stream.plateau_drift < -1.5 and stream.lasted < 3 * pace.settle
        if falling or (rising and stream.lasted < 6 * pace.slow_settle):
            keep = 0.5 if 0 < stream.plateau_drift < 1.5 else 0.0
            stream.plateau_counts *= keep
            stream.plateau_exposure *= keep
            stream.plateau_windows *= keep
            stream.plateau_drift *= keep
    stream.plateau_counts += count
    stream.plateau_exposure += exposure
    stream.plateau_windows += 1

    # Less proof will do after a lull that is long for this alarm. A sparse surge is full of short ones.
    lull = stream.low >= max(3, stream.lasted / 4)
    over = stream.calm > (4.5 if not lull else 2.5 if stream.high > 1 else 1.0)
    ebbing = (1 - stream.shown_expected / stream.total_expected) * stream.lasted  # in windows
    over = over or ebbing > pace.settle
    if over or stream.plateau_windows >= settle:
        usual = stream.rate * stream.plateau_exposure
        if not over and score(stream.plateau_counts, usual, dispersion / stream.plateau_windows) > 2:
            stream.settled = stream.plateau_counts / usual
            stream.counts, stream.exposure = stream.plateau_counts, stream.plateau_exposure
            stream.windows = stream.plateau_windows
            stream.former = ROOM_TO_SETTLE * stream.counts / stream.exposure
        hold_tail(stream.held, stream.peak - PEAK, PEAKS)
        if stream.high >= 3 and stream.shown > MANIFOLD * stream.shown_expected and not stream.wild:
            # Its first windows would swamp a sparse stream's dispersion, and hide the next one like it.
            for at in range(SPIKES):
                stream.held[at] = 0
        release(stream, pace, stream.wild > 0 or stream.high < pace.confirm)
        restart(stream)
        stream.lasted = 0
