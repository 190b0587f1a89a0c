"""The evidence of a rise: a bank of negative binomial CUSUMs, and what may overrule them."""

import math

from socioscope.models.arrays import Floats
from socioscope.models.surge_baseline import (
    Prediction,
)
from socioscope.models.surge_noise import (
    allow_for_tail,
    log_ratio,
    score,
)
from socioscope.models.surge_rhythm import unlearned_rise
from socioscope.models.surge_state import (
    DRIFT_GAIN,
    LARGEST_RATIOS,
    MANIFOLD,
    PEAK,
    PEAKS,
    SHIFTS,
    SMALLEST_RISE,
    SPIKE,
    SPIKES,
    WARM_UP,
    Pace,
    Stream,
    inner,
)

_DEBT = 3.0  # what each recent alarm adds to a wild stream's threshold
_LONG_RUN = 24  # windows


@inner
def is_wild(stream: Stream, pooled: Floats) -> bool:
    """Whether the CUSUMs run far more often than chance allows. After a recent alarm, less proof will do."""
    return allow_for_tail(6.0, stream.noise, pooled, PEAKS) < (5.2 if stream.alarms > 0.55 else 3.8)


@inner
def credit(stream: Stream, pooled: Floats, mean: float, count: float, raw: float, z: float) -> float:
    """The count that would be as rare under the model as this one is in this stream."""
    if z <= 0.1:
        return count
    rarity = SPIKE + allow_for_tail(z * z / 2 - SPIKE, stream.noise, pooled, SPIKES)
    return mean + (count - mean) * math.sqrt(2 * rarity) / raw


@inner
def weigh(
    stream: Stream, pooled: Floats, ahead: Prediction, count: float, credited: float, allowance: float
) -> tuple[int, float]:
    """Advance the CUSUMs. Returns the one with most evidence, and the highest ratio to a threshold."""
    mean, width = ahead.mean, ahead.dispersion + ahead.doubt
    spread = max(math.sqrt(1 / mean + width), SMALLEST_RISE)
    # Persistent noise is modelled only roughly, and a short record may hide some.
    caution = 1 + 0.25 * (ahead.carried + ahead.drifting + 2 / math.sqrt(stream.seen + 20))
    best, ratio = 0, 0.0
    for index, shift in enumerate(SHIFTS):
        rise = min(shift * spread * (1 + 0.25 * shift * min(spread, 1)), LARGEST_RATIOS[index] - 1)
        fresh = log_ratio(credited, mean, mean * (1 + rise), width)
        going, age = 0.0, stream.age[index]
        if age:
            # The prediction has taken in part of a rise that began earlier.
            left = 1 - ahead.carried - ahead.drifting * (1 - (1 - DRIFT_GAIN) ** age)
            left *= max(1 - age / (stream.windows + 1), 0.1)
            going = stream.evidence[index] + log_ratio(credited, mean, mean * (1 + rise * left), width)
        if fresh >= going:
            stream.age[index] = stream.observed[index] = stream.exposed[index] = 0
            stream.level_before[index], stream.rate_before[index] = ahead.level, ahead.rate
        stream.evidence[index] = evidence = max(fresh, going, 0.0)
        stream.age[index] = stream.age[index] + 1 if evidence else 0
        stream.observed[index] += count
        stream.exposed[index] += ahead.exposed
        if evidence > PEAK:
            # By chance a CUSUM passes h about `speed * exp(-h)` times a window. Sparse ones move slowly.
            speed = min(-log_ratio(mean, mean, mean * (1 + rise), width), 0.17)
            threshold = max(math.log(speed / allowance), 3.0) * caution
            rarity = PEAK + allow_for_tail(evidence - PEAK, stream.noise, pooled, PEAKS)
            if is_wild(stream, pooled):
                ratio = max(ratio, rarity / (threshold + _DEBT * stream.alarms))
            else:  # a single window has been discounted for its tail already
                ratio = max(ratio, max(rarity, fresh) / threshold)
        if evidence > stream.evidence[best]:
            best = index
    return best, ratio


@inner
def _manifold(count: float, usual: float, doubt: float) -> float:
    return score(count, usual, max(0.1, doubt)) / 7 if count > MANIFOLD * usual else 0.0


@inner
def grossest_run(stream: Stream) -> tuple[int, float]:
    """The CUSUM whose run stands furthest above the rate before it, which the prediction soon forgets."""
    grossest, size = 0, 0.0
    for index in range(len(SHIFTS)):
        if stream.age[index]:
            # The longer a run, the more it magnifies the error in a rate that was learned from a few counts.
            known = max(stream.level_before[index] * stream.exposure, 0.5)
            doubt = min(stream.age[index] / _LONG_RUN, 1.5) / known
            own = _manifold(stream.observed[index], stream.exposed[index] * stream.rate_before[index], doubt)
            if own > size:
                grossest, size = index, own
    return grossest, size


@inner
def grossness(stream: Stream, pooled: Floats, pace: Pace, ahead: Prediction, count: float, z: float) -> float:
    """Above 1 for a count many times the expected, or well out of the range that a wild stream wanders in."""
    usual, highest = ahead.rate * ahead.exposed, stream.high_water * ahead.exposure
    size = _manifold(count, usual, 0.0)
    if (
        count > 3 * usual and stream.known < 4 * WARM_UP
    ):  # too young for its own tail to be trusted either way
        size = max(size, min(z / 4, score(count, usual, 0.05) / 5))
    beyond = (
        count > max((1.8 + 0.4 * stream.alarms) * highest, 2.5 * ahead.level * ahead.exposed)
        and stream.seen > pace.week
    )
    if beyond and highest > 0 and is_wild(stream, pooled):
        size = max(size, score(count, highest, 0.02) / 3.5)
    return size


@inner
def stands_out(stream: Stream, pace: Pace, hour: float, best: int, width: float, of_authors: bool) -> bool:
    """Whether a rise is more than an unseen rhythm, a return from a gap or the end of a dip could explain."""
    observed, exposed, age = stream.observed[best], stream.exposed[best], stream.age[best]
    explained = 3.0 if stream.wary else unlearned_rise(stream, pace, hour, age, of_authors)
    rate = stream.rate_before[best]
    former = stream.former * (1.3 if stream.former > 1.3 * rate else 1.0)
    return bool(
        observed > exposed * rate * explained + 10 * (stream.wary > 0)
        and score(observed, exposed * former + 1e-9, width / age) > 1.5
    )
