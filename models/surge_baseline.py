"""A stream's baseline: exposure x level x rhythm, moved by what persists of recent residuals."""

import math
from typing import NamedTuple

from socioscope.models.arrays import Floats
from socioscope.models.surge_noise import (
    dispersion_of,
    hold_dispersion,
    hold_persistence,
    hold_tail,
    persistence_of,
)
from socioscope.models.surge_rhythm import close_cycle, learn_rhythm, rhythm
from socioscope.models.surge_state import (
    DRIFT_GAIN,
    LAST_LAST,
    PEAK,
    PEAKS,
    SHIFTS,
    SPIKE,
    SPIKES,
    SUMS,
    WARM_UP,
    Pace,
    Stream,
    inner,
)

_DROP = 9.0  # the evidence of a fall at which the level is learned again
_RARE = 0.1  # expected counts a window


class Prediction(NamedTuple):
    """What a stream expects of one window."""

    exposure: float
    daily: float
    weekly: float
    exposed: float  # the exposure times the rhythm
    level: float  # the long-run count per unit of it
    rate: float  # the level with its present drift
    mean: float  # the expected count, with what carries over from the last window too
    unit: float  # of residuals: relative ones, damped where counts are sparse
    dispersion: float
    doubt: float  # the relative variance of `mean` itself
    freedom: float
    carried: float
    drifting: float


@inner
def clear_evidence(stream: Stream) -> None:
    stream.peak = 0
    for index in range(len(SHIFTS)):
        stream.evidence[index] = stream.age[index] = 0


@inner
def restart(stream: Stream) -> None:
    stream.last = stream.drift = stream.fall = stream.trough = 0
    clear_evidence(stream)


@inner
def _shorten_level(stream: Stream, windows: float) -> None:
    keep = min(1.0, windows / stream.windows)
    stream.counts *= keep
    stream.exposure *= keep
    stream.windows *= keep


@inner
def predict(
    stream: Stream, pooled: Floats, pace: Pace, hour: float, exposure: float, prior: float
) -> Prediction:
    level = (stream.counts + 0.5) / (stream.exposure + prior)
    dispersion, freedom = dispersion_of(stream.noise, pooled, level * exposure)
    carried, drifting = persistence_of(stream.noise, pooled)
    persistent = carried + drifting
    daily, weekly, doubt = rhythm(stream, pace, hour, dispersion, persistent)
    doubt += (1 / (stream.counts + 0.5) + dispersion / max(stream.windows, 1)) * (1 - persistent)
    exposed = exposure * daily * weekly
    base = level * exposed
    unit = base + min(1.0, 10 * base)
    mean = max(base + unit * (carried * stream.last + drifting * stream.drift), 0.05 * base)
    rate = max(base + unit * persistent * stream.drift, 0.05 * base) / exposed
    return Prediction(
        exposure,
        daily,
        weekly,
        exposed,
        level,
        rate,
        mean,
        unit,
        dispersion,
        doubt,
        freedom,
        carried,
        drifting,
    )


@inner
def hold_noise(stream: Stream, ahead: Prediction, count: float, z: float, deviation: float) -> None:
    if z > 0:
        hold_tail(stream.held, z * z / 2 - SPIKE, SPIKES)
    hold_dispersion(stream.held, count, ahead.mean, min(ahead.doubt, ahead.dispersion + 1 / ahead.mean))
    scale, residual = ahead.unit / deviation, (count - ahead.level * ahead.exposed) / deviation
    hold_persistence(stream.held, stream.last * scale, stream.drift * scale, residual)


@inner
def learn(stream: Stream, pace: Pace, hour: float, ahead: Prediction, count: float) -> None:
    """Take a window into the rhythm, the recent residuals and the level."""
    lasting = ahead.level if pace.day else ahead.rate  # within a day, drift would hide the rhythm
    learn_rhythm(
        stream,
        pace,
        hour,
        count,
        ahead.exposure,
        ahead.daily * lasting,
        ahead.weekly * lasting,
        ahead.daily,
    )
    base = ahead.level * ahead.exposed
    # Where counts are rare, one is a huge relative residual, and the next must not be expected for it.
    stream.last = min((count - base) / ahead.unit, 1.0 if base < _RARE else math.inf)
    stream.drift += DRIFT_GAIN * (stream.last - stream.drift)
    memory = max(6, 0.5 / pace.hours) if stream.seen < pace.day else pace.level_memory
    stream.counts += count - stream.counts / memory
    stream.exposure += ahead.exposed - stream.exposure / memory
    stream.windows += 1 - stream.windows / memory
    stream.former += (ahead.rate - stream.former) / min(2 * pace.settle, stream.known / 2 + 1)


@inner
def watch_range(stream: Stream, pace: Pace, ahead: Prediction, count: float, z: float) -> None:
    """Follow how high the stream goes by itself, and notice if it grows far steadier than its record."""
    gap = (count - math.sqrt(count)) / ahead.exposure - stream.high_water
    stream.high_water += gap / 3 if gap > 0 else (ahead.level - stream.high_water) / pace.recurrence
    if ahead.dispersion * ahead.mean > 2:
        stream.roughness += (z * z - stream.roughness) / 6
        if stream.roughness < 0.12:
            for at in range(SPIKES):
                stream.noise[at] *= 0.7


@inner
def watch_falls(stream: Stream, z: float) -> None:
    stream.fall = max(stream.fall + min(-z, 4.0) - 0.5, 0.0)
    stream.trough = max(stream.trough, stream.fall)
    if not PEAK / 2 < stream.fall < _DROP:
        # No outbreak makes a dip, so dips show how far this stream wanders by itself.
        hold_tail(stream.held, stream.trough - PEAK, PEAKS)
        stream.trough = 0
    if stream.fall >= _DROP:
        _shorten_level(stream, 0.5)
        restart(stream)


@inner
def grow_older(stream: Stream, pace: Pace) -> None:
    """Count a window as seen. What a first cycle took for noise and persistence was partly rhythm."""
    stream.seen += 1
    stream.known += 1
    stream.alarms -= stream.alarms / pace.recurrence
    stream.since += stream.since > 0
    stream.wary = max(stream.wary - 1, 0)
    if stream.seen == pace.day:
        rate = close_cycle(stream.hour_counts, stream.hour_expected)
    elif stream.seen == pace.week:
        rate = close_cycle(stream.day_counts, stream.day_expected)
    else:
        return
    if stream.exposure > 0 and stream.counts > 8 and not stream.lasted:
        stream.counts = rate * stream.exposure
        restart(stream)
    for at in range(LAST_LAST, SUMS):
        stream.noise[at] *= 0.1 if at < SPIKES else 0.0
        stream.held[at] = 0


@inner
def return_from_gap(stream: Stream, pace: Pace) -> None:
    """The level may have moved unseen during a gap, so for a while only a gross rise counts."""
    if stream.missed >= min(pace.settle, WARM_UP):
        stream.wary = WARM_UP
    if stream.missed >= pace.settle and stream.windows:
        stream.lasted = 0
        restart(stream)
        _shorten_level(stream, max(1.0, 10 * stream.windows / (stream.counts + 1)))
    stream.missed = 0
