"""What a smooth map leaves out: noise beyond Poisson, and short sharp departures."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from socioscope.models.arrays import Floats
from socioscope.models.socioscope_objective import TINY, Observations

# The states of a hidden Markov chain: how many times the smooth map a series runs at. State 0 is calm.
_LEVELS = np.array([1, 1 / 8, 1 / 2.5, 1.7, 3, 6, 12, 25, 60, 200])[:, None]
_LEVEL_SHAPE = 8.0  # within a state the multiplier is a gamma variable, so the levels can be coarse
_LEVEL_ODDS = np.array([0.05, 0.15, 0.3, 0.3, 0.12, 0.05, 0.02, 0.007, 0.003])  # among the states but calm
_ENTER, _LEAVE, _SHIFT = 4e-3, 0.3, 0.1
_IGNORED, _BELIEVED = 0.1, 0.4  # chances of a burst; in between, it is taken in part
_FEWEST_COUNTS = 4
_ROWS_AT_ONCE = 256
_DISCOUNT = 0.95
_NOTABLE = 0.2  # in log intensity


class Excess(NamedTuple):
    """Overdispersion, of the places' series and of their sum."""

    places: float
    overall: float


@dataclass(frozen=True)
class Bursts:
    multiplier: Floats  # on the smooth map, by place and window
    doubt: Floats  # the variance of its logarithm
    chance: Floats  # that the place has a burst of its own

    @classmethod
    def none(cls, shape: tuple[int, ...]) -> "Bursts":
        return cls(np.ones(shape), np.zeros(shape), np.zeros(shape))

    @property
    def notable(self) -> bool:
        return bool(np.abs(np.log(self.multiplier)).max() > _NOTABLE)

    def allowed_for(self, data: Observations) -> Observations:
        """The data with the bursts as given. Bins in a burst say little of the smooth map, and count less."""
        if not self.notable:
            return data
        population = data.population * self.multiplier
        bursting = np.minimum(np.abs(np.log2(self.multiplier)), 1)
        part = data.transition @ (population * bursting) / (data.transition @ population + TINY)
        kept = 1 - _DISCOUNT * part
        return replace(data, counts=data.counts * kept, population=population, scale=data.scale * kept)

    def differ_from(self, other: "Bursts") -> bool:
        return replace(self, multiplier=self.multiplier / other.multiplier).notable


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

    def common(own: Floats | int) -> Bursts:
        expected = (smooth * own * data.exposure)[inside].sum(axis=0, keepdims=True)
        return _follow(together, expected, excess.overall)

    expected = smooth * data.located_exposure
    own = _follow(located, expected, excess.places)
    shared = common(own.multiplier)
    if (broad := np.abs(np.log(shared.multiplier)) > _NOTABLE).any():
        # The large places took a general rise for their own: offer them the general one first.
        expected[inside] *= np.where(broad, common(1).multiplier, 1)
        own = _follow(located, expected, excess.places)
        shared = common(own.multiplier)
    own.multiplier[inside] *= shared.multiplier
    own.doubt[inside] += shared.doubt
    return own


def _excess_variance(counts: Floats, exposure: Floats, shares: bool) -> float:
    """v in variance = mean + v mean², from each window against the line through its two neighbours.

    A trend therefore adds nothing. The few wildest windows are left out, or an outbreak would hide itself.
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
    excess, spared = 0.0, max(3, len(rate) // 50)
    for _ in range(8):
        variance = sampling + excess * per_excess
        ratios = squares / variance
        wild = ratios >= max(np.partition(ratios, -spared)[-spared], 9)
        leverage = np.where(wild, 1e-9, per_excess / variance)
        surprise = np.minimum(ratios, 9) - 1
        excess = min(max(excess + leverage @ surprise / (leverage @ leverage), 0.0), 1.0)
    # Less one standard error, so that Poisson counts mostly give none.
    return max(float(excess - np.sqrt(2 / (leverage @ leverage))), 0.0)


def _follow(counts: Floats, expected: Floats, excess: float) -> Bursts:
    """The bursts of each series (a row) against what was expected of it."""
    bursts = Bursts.none(counts.shape)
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
        chances *= np.clip((chances.sum(axis=1, keepdims=True) - _IGNORED) / (_BELIEVED - _IGNORED), 0, 1)
        levels = (log_grown - log_rate)[:, 1:]
        mean = (chances * levels).sum(axis=1)
        bursts.multiplier[some] = np.exp(mean).T
        bursts.doubt[some] = np.maximum((chances * (levels**2 + 1 / grown[:, 1:])).sum(axis=1) - mean**2, 0).T
        bursts.chance[some] = np.minimum(chances.sum(axis=1), 1).T
    return bursts


def _smooth(likelihood: Floats) -> Floats:
    """Each state's posterior chance. The chain is reversible, so one pass runs both ways."""
    moves = np.eye(len(_LEVELS)) * (1 - _LEAVE - _SHIFT)  # to, from
    moves[1:, 1:] += _SHIFT * _LEVEL_ODDS[:, None]
    moves[0], moves[1:, 0], moves[0, 0] = _LEAVE, _ENTER * _LEVEL_ODDS, 1 - _ENTER
    usual = np.append(_LEAVE, _ENTER * _LEVEL_ODDS)[:, None]
    both = np.concatenate([likelihood, likelihood[::-1]], axis=2)
    before = usual
    for window in both:
        window *= before
        before = moves @ window
        before /= before[0]
    forward, backward = np.split(both, 2, axis=2)
    chances = forward * backward[::-1] / (likelihood * usual)
    return np.asarray(chances / chances.sum(axis=1, keepdims=True))
