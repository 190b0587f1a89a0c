"""A stream's noise: its dispersion, its persistence and its far tail, each with what is not yet known of it.

`pooled` is the sum of the noise records of all of a signal's streams, which a short record borrows from.
"""

import math

from numba import njit

from socioscope.models.arrays import Floats
from socioscope.models.surge_state import (
    DRIFT_DRIFT,
    DRIFT_NEXT,
    EXCESS,
    EXTREMES,
    LAST_DRIFT,
    LAST_LAST,
    LAST_NEXT,
    SUMS,
    TAIL,
    TAIL_SHAPES,
    WEIGHT,
    WINDOWS,
    Pace,
    Stream,
)

_SKETCH_VARIANCE = 2 * 0.008**2  # of a ratio of two large counts, each estimated by a sketch
_EXTREME = 1.5**2 / 2  # where the tail begins, as half a squared score
_TAIL_PRIOR = (0.7, 0.15, 0.08, 0.04, 0.02, 0.01)
_BORROWED_WINDOWS = 6.0
_BORROWED_EXTREMES = 300.0
_BORROWED_PERSISTENCE = 60.0


@njit(cache=True, nogil=True, error_model="numpy")
def score(count: float, mean: float, dispersion: float) -> float:
    """The signed root of the negative binomial deviance, which is close to a standard normal."""
    size = 1 / dispersion
    half = -(count + size) * math.log1p((count - mean) / (mean + size))
    if count > 0:
        half += count * math.log(count / mean)
    return math.copysign(math.sqrt(max(2 * half, 0.0)), count - mean)


@njit(cache=True, nogil=True, error_model="numpy")
def log_ratio(count: float, mean: float, raised: float, dispersion: float) -> float:
    """The negative binomial log likelihood ratio of a raised mean."""
    size = 1 / dispersion
    return count * math.log(raised / mean) - (count + size) * math.log1p((raised - mean) / (mean + size))


@njit(cache=True, nogil=True, error_model="numpy")
def _weight(mean: float) -> float:
    """How much a window says about dispersion: a sparse one is nearly all Poisson noise."""
    return (mean / (mean + 10)) ** 2


@njit(cache=True, nogil=True, error_model="numpy")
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
    freedom = 3 + 1.5 * own[WINDOWS] + borrowed / weight
    return max(estimate + min(doubt, 0.5), _SKETCH_VARIANCE), freedom


@njit(cache=True, nogil=True, error_model="numpy")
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


@njit(cache=True, nogil=True, error_model="numpy")
def allow_for_doubt(z: float, freedom: float) -> float:
    """The normal score as rare as a Student's t of `z`."""
    return math.copysign(math.sqrt((freedom - 0.5) * math.log1p(z * z / freedom)), z)


@njit(cache=True, nogil=True, error_model="numpy")
def _log_survival(excess: float, shape: float) -> float:
    return -math.log1p(shape * excess) / shape if shape else -excess


@njit(cache=True, nogil=True, error_model="numpy")
def allow_for_tail(z: float, own: Floats, pooled: Floats) -> float:
    """The normal score as rare as `z` is in this stream, averaged over the tail shapes that it may have."""
    excess = z * z / 2 - _EXTREME
    if z < 0 or excess <= 0:
        return z
    share = min(1.0, _BORROWED_EXTREMES / max(pooled[EXTREMES] - own[EXTREMES], 1.0))
    best = -math.inf
    for at in range(TAIL, SUMS):
        best = max(best, (1 - share) * own[at] + share * pooled[at])
    survival = whole = 0.0
    for index, shape in enumerate(TAIL_SHAPES):
        fit = (1 - share) * own[TAIL + index] + share * pooled[TAIL + index] - best
        whole += _TAIL_PRIOR[index] * math.exp(fit)
        survival += _TAIL_PRIOR[index] * math.exp(fit + _log_survival(excess, shape))
    return math.sqrt(2 * (_EXTREME - math.log(max(survival / whole, 1e-300))))


@njit(cache=True, nogil=True, error_model="numpy")
def hold_tail(held: Floats, z: float) -> None:
    excess = z * z / 2 - _EXTREME
    if z > 0 and excess > 0:
        held[EXTREMES] += 1
        # Some extremes are real events, so a single one cannot prove a heavy tail.
        event = 0.01 / (1 + excess) ** 1.5
        for index, shape in enumerate(TAIL_SHAPES):
            density = math.exp(_log_survival(excess, shape)) / (1 + shape * excess)
            held[TAIL + index] += math.log(density + event)


@njit(cache=True, nogil=True, error_model="numpy")
def hold_dispersion(held: Floats, count: float, mean: float, doubt: float) -> None:
    """Record a window's variance beyond Poisson noise and the `doubt` about its mean."""
    weight = _weight(mean)
    squared = ((count - mean) ** 2 - count) / mean**2
    held[WINDOWS] += 1
    held[WEIGHT] += weight
    held[EXCESS] += weight * (squared - doubt)


@njit(cache=True, nogil=True, error_model="numpy")
def hold_persistence(held: Floats, last: float, drift: float, following: float) -> None:
    """Record a residual and the two that should predict it, all in standard deviations."""
    held[LAST_LAST] += last * last
    held[LAST_DRIFT] += last * drift
    held[DRIFT_DRIFT] += drift * drift
    held[LAST_NEXT] += last * following
    held[DRIFT_NEXT] += drift * following


@njit(cache=True, nogil=True, error_model="numpy")
def release(stream: Stream, pace: Pace, keep_them: bool) -> None:
    """Learn from the held windows, or drop them. The earliest fade fastest: they were judged worst."""
    if keep_them:
        fade = math.exp(-stream.held[WINDOWS] / min(pace.noise_memory, stream.seen + 4))
        slow_fade = math.exp(-stream.held[WINDOWS] / pace.noise_memory)
        for at in range(SUMS):
            stream.noise[at] = (fade if at < EXTREMES else slow_fade) * stream.noise[at] + stream.held[at]
    for at in range(SUMS):
        stream.held[at] = 0
