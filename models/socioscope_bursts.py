"""What a smooth map leaves out: noise beyond Poisson, and short sharp departures."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from socioscope.models.arrays import Floats
from socioscope.models.socioscope_objective import Observations

# The states of a hidden Markov chain: how many times the smooth map a series runs at. State 0 is calm.
_LEVELS = np.array([1, 1 / 8, 1 / 2.5, 1.7, 3, 6, 12, 25, 60, 200])[:, None]
_LEVEL_SHAPE = 8.0  # within a state the multiplier is a gamma variable, so the levels can be coarse
_ENTER, _LEAVE, _SHIFT = 3e-4, 0.15, 0.1
_FEWEST_COUNTS = 4
_ROWS_AT_ONCE = 256
_NOTABLE = 0.2  # in log intensity


class Excess(NamedTuple):
    """Overdispersion, of the places' series and of their sum."""

    places: float
    overall: float


@dataclass(frozen=True)
class Bursts:
    multiplier: Floats  # on the smooth map, by place and window
    doubt: Floats  # the variance of its logarithm

    @property
    def notable(self) -> bool:
        return bool(np.abs(np.log(self.multiplier)).max() > _NOTABLE)

    def differ_from(self, other: "Bursts") -> bool:
        return Bursts(self.multiplier / other.multiplier, self.doubt).notable


def excess_variances(data: Observations, inside: slice) -> Excess:
    counts, exposure = (
        values[:-1].reshape(-1, *data.population.shape).sum(axis=0)[inside]
        for values in (data.counts, data.expected(np.ones(data.population.shape)))
    )
    all_counts = counts.sum(axis=0) + data.counts[-1]
    all_exposure = exposure.sum(axis=0) + data.unlocated_exposure.sum(axis=0)
    return Excess(
        _excess_variance(counts, exposure, data.shares),
        _excess_variance(all_counts[None], all_exposure[None], data.shares),
    )


def find_bursts(data: Observations, inside: slice, smooth: Floats, before: Bursts, excess: Excess) -> Bursts:
    """Each place's own bursts, and those that only the places together can show."""
    located, unlocated = data.attributed(smooth * before.multiplier)
    together = (located + unlocated)[inside].sum(axis=0, keepdims=True)

    def common(own: Floats | int) -> tuple[Floats, Floats]:
        return _follow(
            together, (smooth * own * data.exposure)[inside].sum(axis=0, keepdims=True), excess.overall
        )

    expected = smooth * data.located_exposure
    multiplier, doubt = _follow(located, expected, excess.places)
    shared, shared_doubt = common(multiplier)
    if (broad := np.abs(np.log(shared)) > _NOTABLE).any():
        # The large places took a general rise for their own: offer them the general one first.
        expected[inside] *= np.where(broad, common(1)[0], 1)
        multiplier, doubt = _follow(located, expected, excess.places)
        shared, shared_doubt = common(multiplier)
    multiplier[inside] *= shared
    doubt[inside] += shared_doubt
    return Bursts(multiplier, doubt)


def _excess_variance(counts: Floats, exposure: Floats, shares: bool) -> float:
    """v in variance = mean + v mean², from each window against the line through its two neighbours.

    A trend therefore adds nothing, and no one outbreak can add much.
    """
    thirds = (np.s_[:, :-2], np.s_[:, 1:-1], np.s_[:, 2:])
    usable = sum(counts[third] for third in thirds) >= 3
    for third in thirds:
        usable &= exposure[third] > 0
    if np.count_nonzero(usable) < 8:
        return 0.0
    seen, exposed = (np.stack([values[third][usable] for third in thirds]) for values in (counts, exposure))
    bend = np.array([-0.5, 1, -0.5])
    rate = seen.sum(axis=0) / exposed.sum(axis=0)
    squares = (bend @ (seen / exposed)) ** 2
    sampling = rate * (bend**2 @ (1 / exposed)) * (np.maximum(1 - rate, 0.05) if shares else 1)
    per_excess = rate**2 * (bend @ bend)
    excess = 0.0
    for _ in range(8):
        variance = sampling + excess * per_excess
        leverage = per_excess / variance
        surprise = np.minimum(squares / variance, 9) - 1
        excess = min(max(excess + leverage @ surprise / (leverage @ leverage), 0.0), 1.0)
    # Less one standard error, so that Poisson counts mostly give none.
    return max(float(excess - np.sqrt(2 / (leverage @ leverage))), 0.0)


def _follow(counts: Floats, expected: Floats, excess: float) -> tuple[Floats, Floats]:
    """For each series (a row), the multiplier on `expected` and the variance of its logarithm."""
    multiplier, variance = np.ones(counts.shape), np.zeros(counts.shape)
    rows = np.flatnonzero(np.maximum(counts.sum(axis=1), expected.sum(axis=1)) >= _FEWEST_COUNTS)
    shape = np.minimum(np.full(_LEVELS.shape, _LEVEL_SHAPE), 1 / max(excess, 1e-6))
    shape[0] = 1 / max(excess, 1e-6)
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        some = rows[start : start + _ROWS_AT_ONCE]
        # Windows by states by series.
        grown = counts[some].T[:, None] + shape
        log_grown = np.log(grown)
        log_rate = np.log(expected[some].T[:, None] + shape / _LEVELS)
        # The negative binomial's likelihood, with Stirling's series for its gamma functions.
        fit = (grown - 0.5) * log_grown - grown * log_rate + 1 / (12 * grown)
        fit += np.log(shape) / 2 - shape * np.log(_LEVELS) - 1 / (12 * shape)
        chances = _smooth(np.exp(np.maximum(fit - fit.max(axis=1, keepdims=True), -100)))[:, 1:]
        levels = (log_grown - log_rate)[:, 1:]
        mean = (chances * levels).sum(axis=1)
        multiplier[some] = np.exp(mean).T
        variance[some] = np.maximum((chances * (levels**2 + 1 / grown[:, 1:])).sum(axis=1) - mean**2, 0).T
    return multiplier, variance


def _smooth(likelihood: Floats) -> Floats:
    """Each state's posterior chance. The chain is reversible, so one pass runs both ways."""
    others = len(_LEVELS) - 1
    moves = np.full((others + 1, others + 1), _SHIFT / (others - 1))  # to, from
    np.fill_diagonal(moves, 1 - _LEAVE - _SHIFT)
    moves[0], moves[:, 0], moves[0, 0] = _LEAVE, _ENTER / others, 1 - _ENTER
    usual = np.append(_LEAVE, np.full(others, _ENTER / others))[:, None]
    both = np.concatenate([likelihood, likelihood[::-1]], axis=2)
    before = usual
    for window in both:
        window *= before
        before = moves @ window
        before /= before[0]
    forward, backward = np.split(both, 2, axis=2)
    chances = forward * backward[::-1] / (likelihood * usual)
    return np.asarray(chances / chances.sum(axis=1, keepdims=True))
