"""A stream's noise: its dispersion, its persistence and its far tail, each with what is not yet known of it.

`pooled` is the sum of the noise records of all of a signal's streams, which a short record borrows from.
"""

import math

from socioscope.models.arrays import Floats
from socioscope.models.surge_state import (
    DRIFT_DRIFT,
    DRIFT_NEXT,
    EXCESS,
    LAST_DRIFT,
    LAST_LAST,
    LAST_NEXT,
    SPIKES,
    SUMS,
    TAIL_SHAPES,
    WEIGHT,
    WINDOWS,
    Pace,
    Stream,
    inner,
)

_SKETCH_VARIANCE = 2 * 0.008**2  # of a ratio of two large counts, each estimated by a sketch
_TAIL_PRIOR = (0.72, 0.15, 0.08, 0.035, 0.012, 0.003)
_WIDENING = 2.0  # a heavier tail is wider too: its scale is 1 + this * its shape
_BORROWED_WINDOWS = 6.0
_BORROWED_EXTREMES = 1000.0
_BORROWED_PERSISTENCE = 60.0


@inner
def score(count: float, mean: float, dispersion: float) -> float:
    """The signed root of the negative binomial deviance, which is close to a standard normal."""
    size = 1 / dispersion
    half = -(count + size) * math.log1p((count - mean) / (mean + size))
    if count > 0:
        half += count * math.log(count / mean)
    return math.copysign(math.sqrt(max(2 * half, 0.0)), count - mean)


@inner
def log_ratio(count: float, mean: float, raised: float, dispersion: float) -> float:
    """The negative binomial log likelihood ratio of a raised mean."""
    size = 1 / dispersion
    return count * math.log(raised / mean) - (count + size) * math.log1p((raised - mean) / (mean + size))


@inner
def _weight(mean: float) -> float:
    """How much a window says about dispersion: a sparse one is nearly all Poisson noise."""
    return (mean / (mean + 10)) ** 2


@inner
def dispersion_of(own: Floats, pooled: Floats, mean: float) -> tuple[float, float]:
    """The `a` of variance = mean + a * mean**2, and the degrees of freedom behind it."""
    others = max(pooled[WEIGHT] - own[WEIGHT], 0.0)
    usual = max(pooled[EXCESS] - own[EXCESS], 0.0) / others if others > 1e-3 else 0.0
    weight = _weight(mean)
    borrowed = min(others, _BORROWED_WINDOWS * weight + 0.05)
    whole = own[WEIGHT] + borrowed + 0.01
    estimate = max((own[EXCESS] + borrowed * usual) / whole, 0.0)
    # Counts in the single digits hide their dispersion, so it is taken on the high side.
    doubt = 0.5 * math.sqrt(2 * weight / whole) / mean
    freedom = (3 + 1.5 * own[WINDOWS] + borrowed / weight) * (1 + 3 / mean)
    return max(estimate + min(doubt, 0.5), _SKETCH_VARIANCE), freedom


@inner
def persistence_of(own: Floats, pooled: Floats) -> tuple[float, float]:
    """How much of the last residual and of the drift carries into the next window: a ridge regression."""
    share = min(1.0, _BORROWED_PERSISTENCE / max(pooled[WINDOWS] - own[WINDOWS], 1.0))
    keep = 1 - share
    last_last = keep * own[LAST_LAST] + share * pooled[LAST_LAST] + 10
    last_drift = keep * own[LAST_DRIFT] + share * pooled[LAST_DRIFT]
    drift_drift = keep * own[DRIFT_DRIFT] + share * pooled[DRIFT_DRIFT] + 20
    last_next = keep * own[LAST_NEXT] + share * pooled[LAST_NEXT] + 2
    drift_next = keep * own[DRIFT_NEXT] + share * pooled[DRIFT_NEXT]
    drift = (last_last * drift_next - last_drift * last_next) / (last_last * drift_drift - last_drift**2)
    drift = min(max(drift, 0.0), 0.95)
    last = min(max((last_next - drift * last_drift) / last_last, 0.0), 0.95)
    return last, min(drift, 0.98 - last)


@inner
def allow_for_doubt(z: float, freedom: float) -> float:
    """The normal score as rare as a Student's t of `z`."""
    return math.copysign(math.sqrt((freedom - 0.5) * math.log1p(z * z / freedom)), z)


@inner
def _log_survival(excess: float, shape: float) -> float:
    return -math.log1p(shape * excess / (1 + _WIDENING * shape)) / shape if shape else -excess


@inner
def allow_for_tail(excess: float, own: Floats, pooled: Floats, tail: int) -> float:
    """The exponential excess that is as rare as this one, averaged over the shapes that the tail may have."""
    if excess <= 0:
        return excess
    share = min(1.0, _BORROWED_EXTREMES / max(pooled[tail] - own[tail], 1.0))
    best = -math.inf
    for at in range(tail + 1, tail + 1 + len(TAIL_SHAPES)):
        best = max(best, (1 - share) * own[at] + share * pooled[at])
    survival = whole = 0.0
    for index, shape in enumerate(TAIL_SHAPES):
        fit = (1 - share) * own[tail + 1 + index] + share * pooled[tail + 1 + index] - best
        whole += _TAIL_PRIOR[index] * math.exp(fit)
        survival += _TAIL_PRIOR[index] * math.exp(fit + _log_survival(excess, shape))
    return -math.log(max(survival / whole, 1e-300))


@inner
def hold_tail(held: Floats, excess: float, tail: int) -> None:
    if excess > 0:
        held[tail] += 1
        # Some extremes are real events, so a single one cannot prove a heavy tail.
        event = 0.01 / (1 + excess) ** 1.5
        for index, shape in enumerate(TAIL_SHAPES):
            density = math.exp(_log_survival(excess, shape)) / (1 + shape * (_WIDENING + excess))
            held[tail + 1 + index] += math.log(density + event)


@inner
def hold_dispersion(held: Floats, count: float, mean: float, doubt: float) -> None:
    """Record a window's variance beyond Poisson noise and the `doubt` about its mean."""
    weight = _weight(mean)
    squared = ((count - mean) ** 2 - count) / mean**2
    held[WINDOWS] += 1
    held[WEIGHT] += weight
    held[EXCESS] += weight * (squared - doubt)


@inner
def hold_persistence(held: Floats, last: float, drift: float, following: float) -> None:
    """Record a residual and the two that should predict it, all in standard deviations."""
    held[LAST_LAST] += last * last
    held[LAST_DRIFT] += last * drift
    held[DRIFT_DRIFT] += drift * drift
    held[LAST_NEXT] += last * following
    held[DRIFT_NEXT] += drift * following


@inner
def release(stream: Stream, pace: Pace, keep_them: bool) -> None:
    """Learn from the held windows, or drop them. The earliest fade fastest: they were judged worst."""
    if keep_them:
        fade = math.exp(-stream.held[WINDOWS] / min(pace.noise_memory, stream.seen + 4))
        slow_fade = math.exp(-stream.held[WINDOWS] / pace.noise_memory)
        for at in range(SUMS):
            stream.noise[at] = (fade if at < SPIKES else slow_fade) * stream.noise[at] + stream.held[at]
    for at in range(SUMS):
        stream.held[at] = 0
