"""Whether a signal follows official figures: correlation by lead, and its worth in a nowcast.

Series are evenly spaced, with NaN for a missing period.
"""

import math
from dataclasses import dataclass

import numpy as np

from socioscope.models.arrays import Floats

FEWEST_PAIRS = 6
FIRST_TRAINING = 12
FEWEST_NOWCASTS = 10


@dataclass(frozen=True)
class Correlation:
    r: float
    low: float
    high: float
    pairs: int


@dataclass(frozen=True)
class Nowcast:
    """Root mean squared errors of the log figure, each period predicted from earlier ones only."""

    periods: int
    repeated: float  # the last figure as it stands
    regressed: float  # a regression on the last two figures
    with_signal: float  # the same, with the signal of this period and the last
    p_value: float  # Clark and West's one-sided test of the two regressions

    @property
    def gain(self) -> float:
        """The part of the better baseline's error that the signal removes."""
        return 1 - self.with_signal / max(min(self.repeated, self.regressed), 1e-12)

    @property
    def adds(self) -> bool:
        return self.gain > 0 and self.p_value < 0.05


def earlier(series: Floats, periods: int) -> Floats:
    """Each position's value so many periods before."""
    source = np.arange(len(series)) - periods
    return np.where((source >= 0) & (source < len(series)), series.take(source, mode="clip"), np.nan)


def correlate(signal: Floats, official: Floats, lead: int = 0) -> Correlation | None:
    """Pearson's r with the signal `lead` periods ahead. None if there are too few pairs, or no variation.

    Smooth series hold fewer independent points than periods, which widens the 95% interval
    (Bartlett's formula, over lags up to a fifth of the series).
    """
    signal = earlier(signal, lead)
    both = np.isfinite(signal + official)
    signal, official = np.where(both, signal, np.nan), np.where(both, official, np.nan)
    if (r := _pearson(signal, official)) is None:
        return None
    pairs = int(both.sum())
    one, other = (np.nan_to_num(series - np.nanmean(series)) for series in (signal, official))
    memory = sum((one[lag:] @ one[:-lag]) * (other[lag:] @ other[:-lag]) for lag in range(1, pairs // 5 + 1))
    independent = pairs / max(1 + 2 * memory / (one @ one * (other @ other)), 1)
    reach = 1.96 / math.sqrt(max(independent - 3, 0.25))
    centre = math.atanh(min(max(r, -0.999999), 0.999999))
    return Correlation(r, math.tanh(centre - reach), math.tanh(centre + reach), pairs)


def nowcast(signal: Floats, official: Floats) -> Nowcast | None:
    """Predict each official figure with and without the signal. None if there are too few periods."""
    x, y = _logarithm(signal), _logarithm(official)
    # The baseline knows the last change too, so that the signal gets no credit for mere momentum.
    inputs = np.column_stack([np.ones(len(y)), earlier(y, 1), earlier(y, 2), x, earlier(x, 1)])
    usable = np.isfinite(inputs.sum(axis=1) + y)
    inputs, y = inputs[usable], y[usable]
    if len(y) < FIRST_TRAINING + FEWEST_NOWCASTS:
        return None
    tested = range(FIRST_TRAINING, len(y))
    without, with_signal = (
        np.array([y[at] - known[at] @ np.linalg.lstsq(known[:at], y[:at])[0] for at in tested])
        for known in (inputs[:, :3], inputs)
    )
    advantage = 2 * without * (without - with_signal)
    statistic = advantage.mean() / max(advantage.std(ddof=1) / math.sqrt(len(tested)), 1e-12)
    errors = ((y - inputs[:, 1])[FIRST_TRAINING:], without, with_signal)
    repeated, regressed, helped = (math.sqrt(np.mean(error**2)) for error in errors)
    return Nowcast(len(tested), repeated, regressed, helped, math.erfc(statistic / math.sqrt(2)) / 2)


def _pearson(one: Floats, other: Floats) -> float | None:
    both = np.isfinite(one + other)
    one, other = one[both], other[both]
    if len(one) < FEWEST_PAIRS or any(np.ptp(part) <= 1e-12 * np.abs(part).max() for part in (one, other)):
        return None
    return float(np.corrcoef(one, other)[0, 1])


def _logarithm(series: Floats) -> Floats:
    """Zeros and downward corrections stand at half the least positive value."""
    positive = series[series > 0]
    return np.log(np.maximum(series, positive.min() / 2 if len(positive) else 1))
