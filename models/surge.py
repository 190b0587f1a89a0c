"""The sequential surge test, one window at a time."""

import math

from socioscope.models.arrays import Floats
from socioscope.models.surge_alarm import follow_alarm, raise_alarm
from socioscope.models.surge_baseline import (
    clear_evidence,
    grow_older,
    hold_noise,
    learn,
    predict,
    restart,
    return_from_gap,
    watch_falls,
    watch_range,
)
from socioscope.models.surge_evidence import credit, grossest_run, grossness, stands_out, weigh
from socioscope.models.surge_noise import (
    allow_for_doubt,
    hold_tail,
    release,
    score,
)
from socioscope.models.surge_rhythm import learn_rhythm
from socioscope.models.surge_state import (
    PEAK,
    PEAKS,
    SUMS,
    WARM_UP,
    WINDOWS,
    Pace,
    Stream,
    Streams,
    inner,
    kernel,
)

FEWEST_VOICES = 3  # fewer never make a surge
_BAR_JUMP = 0.15


@inner
def _step(
    stream: Stream,
    pooled: Floats,
    pace: Pace,
    hour: float,
    count: float,
    exposure: float,
    prior: float,
    allowance: float,
    bar: float,
    of_authors: bool,
) -> tuple[float, float]:
    """Test one window and learn from it. Returns the expected count and its variance."""
    if stream.exposure + prior <= 0:
        stream.counts, stream.exposure, stream.windows = count, exposure, 1
        learn_rhythm(stream, pace, hour, count, exposure, count / exposure, count / exposure, 1.0)
        return math.nan, math.nan
    ahead = predict(stream, pooled, pace, hour, exposure, prior)
    mean, width = ahead.mean, ahead.dispersion + ahead.doubt
    lasting_width = width / (1 - min(ahead.carried + ahead.drifting, 0.8) ** 2)
    deviation = math.sqrt(mean + width * mean**2)
    raw = score(count, mean, width)
    z = allow_for_doubt(raw, ahead.freedom)
    warm, alarmed = stream.known >= WARM_UP, stream.lasted > 0
    reach = (4 + 40 / ahead.freedom) * deviation + 2 if warm else math.inf
    kept = min(max(count, mean - reach), mean + reach)  # what is learned from: one odd window teaches little
    if not alarmed:
        hold_noise(stream, ahead, kept, z, deviation)
        most = 0.0
        if warm and allowance > 0:
            best, ratio = weigh(
                stream, pooled, ahead, count, credit(stream, pooled, mean, count, raw, z), allowance
            )
            run, run_size = grossest_run(stream)
            gross = grossness(stream, pooled, pace, ahead, count, raw)
            if ratio < 1 and gross <= bar < run_size:
                best = run
            gross = max(gross, run_size)
            stream.gross = gross * (ratio < 1)  # what the CUSUMs found anyway does not raise the bar
            if gross > bar:
                ratio = max(ratio, gross / bar)
            if ratio >= 1 and stream.age[best] and stream.observed[best] >= FEWEST_VOICES:
                if stands_out(stream, pace, hour, best, lasting_width, of_authors):
                    raise_alarm(stream, pooled, pace, best, ratio)
                else:
                    kept = count
                    clear_evidence(stream)
            most = stream.evidence[best]
        stream.peak = max(stream.peak, most)
        if most < PEAK / 2:
            hold_tail(stream.held, stream.peak - PEAK, PEAKS)
            stream.peak = 0
        if not stream.lasted and (most < PEAK or stream.held[WINDOWS] >= 24):
            release(stream, pace, True)

    if stream.lasted:
        mean = stream.rate * ahead.exposed
        if stream.habit:
            learn(stream, pace, hour, ahead, min(count, max(kept, 4 * ahead.mean)))
        if alarmed:
            follow_alarm(stream, pace, count, ahead.exposed, lasting_width)
        return mean, mean + lasting_width * mean**2
    learn(stream, pace, hour, ahead, kept if stream.windows >= WARM_UP else min(count, kept))
    watch_range(stream, pace, ahead, kept, raw)
    watch_falls(stream, z + 0.5 / math.sqrt(1 + mean))  # a sparse stream's zeros score below 0
    return ahead.rate * ahead.exposed, deviation**2


@kernel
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
    alarms, budget, largest, bar = 0, 0.0, 0.0, math.exp(whole.bar)
    for index in range(len(streams)):
        stream = streams[index]
        stream.settled = stream.gross = 0
        expected[index] = variance[index] = 0.0 if exposures[index] == 0 else math.nan
        if math.isnan(exposures[index]):
            stream.missed += 1
        elif stream.missed:
            return_from_gap(stream, pace)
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
                bar,
                of_authors,
            )
        elif stream.lasted:
            # Nothing to test on: an alarm must not outlive its evidence.
            stream.calm += 4.5 / pace.settle
            stream.lasted = 0 if stream.calm > 4.5 else stream.lasted + 1
            if not stream.lasted:
                restart(stream)
        if exposures[index] >= 0:
            grow_older(stream, pace)
        alarms += stream.lasted > 0 or stream.settled > 0
        budget, largest = budget + allowances[index], max(largest, stream.gross)
    # No tail is so heavy that nothing stands out of it. The bar for that sinks at a part of the budget's
    # pace and jumps whenever it is needed, so it cannot raise alarms more often.
    if largest > bar:
        whole.bar += _BAR_JUMP + min(math.log(largest / bar), _BAR_JUMP)
    whole.bar = max(whole.bar - 0.5 * budget * _BAR_JUMP, 0.0)
    for at in range(SUMS):
        pooled[at] = 0
    for stream in streams:
        for at in range(SUMS):
            pooled[at] += stream.noise[at]
    return alarms
