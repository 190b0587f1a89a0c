"""The sequential surge test: a bank of negative binomial CUSUMs on each stream's one-step prediction.

The prediction is exposure x level x rhythm, moved by what persists of recent residuals. Each window's
excess is discounted for doubt about the dispersion and for the stream's own tail before it is scored.
"""

import math

from numba import njit

from socioscope.models.arrays import Floats
from socioscope.models.surge_noise import (
    allow_for_doubt,
    allow_for_tail,
    dispersion_of,
    hold_dispersion,
    hold_persistence,
    hold_tail,
    log_ratio,
    persistence_of,
    release,
    score,
)
from socioscope.models.surge_rhythm import close_cycle, learn_rhythm, rhythm, unlearned_rise
from socioscope.models.surge_state import (
    EXTREMES,
    LARGEST_RATIOS,
    LAST_LAST,
    SHIFTS,
    SUMS,
    WARM_UP,
    WINDOWS,
    Pace,
    Stream,
    Streams,
)

FEWEST_VOICES = 3  # fewer never make a surge
_DRIFT_GAIN = 1 / 6
_SMALLEST_RISE = 0.04  # per standard deviation of SHIFTS, so that huge counts do not alert on a trifle
_BANK = 2.0  # how many independent tests the CUSUMs amount to
_CONFIRMING = 6  # raised windows after which an alarm is a real event, and teaches nothing about noise


@njit(cache=True, nogil=True, error_model="numpy")
def _restart(stream: Stream) -> None:
    stream.last = stream.drift = stream.fall = 0
    for index in range(len(SHIFTS)):
        stream.evidence[index] = stream.age[index] = 0


@njit(cache=True, nogil=True, error_model="numpy")
def _shorten_level(stream: Stream, windows: float) -> None:
    keep = min(1.0, windows / stream.windows)
    stream.counts *= keep
    stream.exposure *= keep
    stream.windows *= keep


@njit(cache=True, nogil=True, error_model="numpy")
def _raise_alarm(stream: Stream, best: int, ratio: float) -> None:
    """Start an alarm from a CUSUM, and take its windows back out of the level."""
    stream.lasted, stream.rate = stream.age[best], stream.rate_before[best]
    stream.total = stream.shown = stream.observed[best]
    stream.total_expected = stream.shown_expected = stream.exposed[best] * stream.rate
    stream.strength, stream.score = stream.evidence[best], ratio
    stream.threshold = stream.strength / ratio
    stream.high, stream.calm = 1, 0
    stream.plateau_counts = stream.plateau_exposure = stream.plateau_windows = stream.plateau_drift = 0
    stream.counts = max(stream.level_before[best] * stream.exposure - 0.5, 0.0)


@njit(cache=True, nogil=True, error_model="numpy")
def _follow_alarm(stream: Stream, pace: Pace, count: float, exposure: float, dispersion: float) -> None:
    """End an alarm once counts are back at the frozen baseline, or have settled above it."""
    mean = stream.rate * exposure
    spread = math.sqrt(1 / mean + dispersion)
    rise = min(0.85 * (stream.total / stream.total_expected - 1), 3 * max(spread, _SMALLEST_RISE))
    gain = log_ratio(count, mean, mean * (1 + max(rise, min(spread, 1.0))), dispersion)
    stream.lasted += 1
    stream.total += count
    stream.total_expected += mean
    stream.calm = max(stream.calm - gain, 0.0)
    if gain > 0:
        stream.high += 1
        stream.strength += gain
    if not stream.calm:
        stream.shown, stream.shown_expected = stream.total, stream.total_expected
        stream.score = max(stream.score, stream.strength / stream.threshold)

    if stream.plateau_windows:
        usual = (stream.plateau_counts + 0.5) / stream.plateau_exposure * exposure
        stream.plateau_drift += 0.3 * (score(count, usual, dispersion) - stream.plateau_drift)
        if abs(stream.plateau_drift) > 1.5 and stream.lasted < 3 * pace.settle:  # still on the move
            stream.plateau_counts = stream.plateau_exposure = stream.plateau_windows = 0
            stream.plateau_drift = 0
    stream.plateau_counts += count
    stream.plateau_exposure += exposure
    stream.plateau_windows += 1

    over = stream.calm > 4.5
    if over or stream.plateau_windows >= pace.settle:
        usual = stream.rate * stream.plateau_exposure
        if not over and score(stream.plateau_counts, usual, dispersion / stream.plateau_windows) > 2:
            stream.counts, stream.exposure = stream.plateau_counts, stream.plateau_exposure
            stream.windows = stream.plateau_windows
        release(stream, pace, stream.high < _CONFIRMING)
        _restart(stream)
        stream.lasted = 0


@njit(cache=True, nogil=True, error_model="numpy")
def _step(
    stream: Stream,
    pooled: Floats,
    pace: Pace,
    hour: float,
    count: float,
    exposure: float,
    prior_exposure: float,
    allowance: float,
    of_authors: bool,
) -> tuple[float, float]:
    """Test one window and learn from it. Returns the expected count and its variance."""
    if stream.exposure + prior_exposure <= 0:
        stream.counts, stream.exposure, stream.windows = count, exposure, 1
        learn_rhythm(stream, pace, hour, count, exposure, count / exposure, 1.0, 1.0)
        return math.nan, math.nan
    level = (stream.counts + 0.5) / (stream.exposure + prior_exposure)
    dispersion, freedom = dispersion_of(stream.noise, pooled, level * exposure)
    carried, drifting = persistence_of(stream.noise, pooled)
    persistent = carried + drifting
    daily, weekly, doubt = rhythm(stream, pace, hour, dispersion)
    exposed = exposure * daily * weekly
    doubt += (1 / (stream.counts + 0.5) + dispersion / max(stream.windows, 1)) * (1 - persistent)
    width = dispersion + doubt
    if stream.lasted:
        mean, width = stream.rate * exposed, width / (1 - min(persistent, 0.8) ** 2)
        _follow_alarm(stream, pace, count, exposed, width)
        return mean, mean + width * mean**2

    base = level * exposed
    unit = base + min(1.0, 10 * base)  # of residuals: relative ones, damped where counts are sparse
    mean = max(base + unit * (carried * stream.last + drifting * stream.drift), 0.05 * base)
    rate = max(base + unit * persistent * stream.drift, 0.05 * base) / exposed
    deviation = math.sqrt(mean + width * mean**2)
    raw = score(count, mean, width)
    z = allow_for_doubt(raw, freedom)
    credited = count
    if raw > 0.1:
        credited = mean + (count - mean) * allow_for_tail(z, stream.noise, pooled) / raw

    best, ratio, most = 0, 0.0, 0.0
    if stream.known >= WARM_UP and allowance > 0:
        for index, shift in enumerate(SHIFTS):
            spread = max(deviation / mean, _SMALLEST_RISE)
            rise = min(shift * spread * (1 + 0.25 * shift * min(spread, 1)), LARGEST_RATIOS[index] - 1)
            fresh = log_ratio(credited, mean, mean * (1 + rise), width)
            going, age = 0.0, stream.age[index]
            if age:
                # The prediction has taken in part of a rise that began earlier.
                left = 1 - carried - drifting * (1 - (1 - _DRIFT_GAIN) ** age)
                left *= max(1 - age / (stream.windows + 1), 0.1)
                going = stream.evidence[index] + log_ratio(credited, mean, mean * (1 + rise * left), width)
            if fresh >= going:
                stream.age[index] = stream.observed[index] = stream.exposed[index] = 0
                stream.level_before[index], stream.rate_before[index] = level, rate
            stream.evidence[index] = evidence = max(fresh, going, 0.0)
            stream.age[index] = stream.age[index] + 1 if evidence else 0
            stream.observed[index] += count
            stream.exposed[index] += exposed
            if evidence > 1:
                # A CUSUM passes h about `pace * exp(-h)` times a window, and sparse ones move slowly.
                speed = min(-log_ratio(mean, mean, mean * (1 + rise), width), 0.17)
                ratio = max(ratio, evidence / max(math.log(_BANK * speed / allowance), 3.0))
            if evidence > most:
                best, most = index, evidence

    ceiling = mean + (4 + 40 / freedom) * deviation + 2
    kept = min(count, ceiling) if stream.known >= WARM_UP else count
    hold_tail(stream.held, z)
    hold_dispersion(stream.held, kept, mean, min(doubt, dispersion + 1 / mean))
    scale = unit / deviation
    hold_persistence(stream.held, stream.last * scale, stream.drift * scale, (kept - base) / deviation)
    if ratio >= 1 and stream.observed[best] >= FEWEST_VOICES:
        usual = stream.exposed[best] * stream.rate_before[best]
        explained = 3.0 if stream.wary else unlearned_rise(stream, pace, stream.age[best], of_authors)
        if stream.observed[best] > usual * explained:
            _raise_alarm(stream, best, ratio)
            mean = stream.rate * exposed
            return mean, mean + width * mean**2
        most, kept = 0.0, count
        for index in range(len(SHIFTS)):
            stream.evidence[index] = stream.age[index] = 0

    if most < 2 or stream.held[WINDOWS] >= 24:
        release(stream, pace, True)
    learn_rhythm(stream, pace, hour, kept, exposure, rate, daily, weekly)
    stream.last = (kept - base) / unit
    stream.drift += _DRIFT_GAIN * (stream.last - stream.drift)
    memory = max(6, 0.5 / pace.hours) if stream.seen < pace.day else pace.level_memory
    stream.counts += kept - stream.counts / memory
    stream.exposure += exposed - stream.exposure / memory
    stream.windows += 1 - stream.windows / memory
    stream.fall = max(stream.fall - z - 0.6, 0.0)
    if stream.fall > 7:  # the level has dropped
        _shorten_level(stream, 1.0)
        _restart(stream)
    if dispersion * mean > 2:
        stream.roughness += (raw * raw - stream.roughness) / 6
        if stream.roughness < 0.12:  # the stream has grown far steadier than its record
            for at in range(EXTREMES):
                stream.noise[at] *= 0.7
    return rate * exposed, deviation**2


@njit(cache=True, nogil=True, error_model="numpy")
def _age(stream: Stream, pace: Pace) -> None:
    """Count a window as seen. What a first cycle took for noise and persistence was partly rhythm."""
    stream.seen += 1
    stream.known += 1
    stream.wary = max(stream.wary - 1, 0)
    if stream.seen == pace.day:
        rate = close_cycle(stream.hour_counts, stream.hour_expected)
    elif stream.seen == pace.week:
        rate = close_cycle(stream.day_counts, stream.day_expected)
    else:
        return
    if stream.exposure > 0 and stream.counts > 8 and not stream.lasted:
        stream.counts = rate * stream.exposure
        _restart(stream)
        for at in range(LAST_LAST, EXTREMES):
            stream.noise[at] *= 0.1 if stream.seen == pace.day else 0.5


@njit(cache=True, nogil=True, error_model="numpy")
def _return_from_gap(stream: Stream, pace: Pace) -> None:
    """The level may have moved unseen during a long gap, so for a while only a gross rise counts."""
    if stream.missed >= pace.settle and stream.windows:
        stream.lasted, stream.wary = 0, WARM_UP
        _restart(stream)
        _shorten_level(stream, max(1.0, 10 * stream.windows / (stream.counts + 1)))
    stream.missed = 0


@njit(cache=True, nogil=True, error_model="numpy")
def advance(
    streams: Streams,
    pooled: Floats,
    pace: Pace,
    hour: float,
    counts: Floats,
    exposures: Floats,
    allowances: Floats,
    of_authors: bool,
    expected: Floats,
    variance: Floats,
) -> int:
    """Advance one signal's streams, the first of which is the whole area. Returns how many are in alarm.

    An exposure of NaN is a missing window. `allowances` are false alarms per window. `pooled` is
    brought up to date, and `expected` and `variance` are filled in.
    """
    whole = streams[0]
    # A region's share starts from the whole area's, so that a small one can be tested at once.
    prior_exposure = 0.5 * whole.exposure / (whole.counts + 0.5) if of_authors else 0.0
    alarms = 0
    for index in range(len(streams)):
        stream = streams[index]
        expected[index] = variance[index] = 0.0 if exposures[index] == 0 else math.nan
        if math.isnan(exposures[index]):
            stream.missed += 1
        elif stream.missed:
            _return_from_gap(stream, pace)
        if exposures[index] > 0:
            prior = min(prior_exposure, 4 * exposures[index]) if index and stream.counts < 3 else 0.0
            expected[index], variance[index] = _step(
                stream,
                pooled,
                pace,
                hour,
                counts[index],
                exposures[index],
                prior,
                allowances[index],
                of_authors,
            )
        elif stream.lasted:
            # Nothing to test on: an alarm must not outlive its evidence.
            stream.calm += 4.5 / pace.settle
            stream.lasted = 0 if stream.calm > 4.5 else stream.lasted + 1
            if not stream.lasted:
                _restart(stream)
        if exposures[index] >= 0:
            _age(stream, pace)
        alarms += stream.lasted > 0
    for at in range(SUMS):
        pooled[at] = 0
    for stream in streams:
        for at in range(SUMS):
            pooled[at] += stream.noise[at]
    return alarms
