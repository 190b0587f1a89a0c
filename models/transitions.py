"""TM-ATAM's transition matrices, one for each area's homogeneous period, kept up to date step by step.

Only the sums of least squares are kept: G = AᵀA, H = AᵀB and the diagonal of BᵀB, where each row of A is
a window's mix and the same row of B is the next one's. Mixes sum to 1, so G and H hold the means too.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from socioscope.models.arrays import Floats, Ints
from socioscope.models.mixes import TINY, shares_of, surprise

_HALF_WEIGHT_POSTS = 25  # a step between windows of this size counts half
_PRIOR_STEPS = 3.0  # what the prior counts for, for each ailment in use
_BORROWED_STEPS = 0.3
_FALSE_DISCOVERIES = 0.01  # the chance that a matrix without transitions reports one
_FEWEST_POSTS_A_STEP = 3
_FEWEST_STEPS = 5


def step_weight(earlier: Floats, later: Floats) -> Floats:
    """How much the step between two windows of posts counts: near 1 for full ones, 0 if one is empty."""
    first, second = earlier.sum(axis=-1), later.sum(axis=-1)
    size = 2 * first * second / (first + second + TINY)
    weight: Floats = size / (size + _HALF_WEIGHT_POSTS)
    return weight


def _outer(rows: Floats, columns: Floats) -> Floats:
    return rows[..., :, None] * columns[..., None, :]


def _diagonal(matrices: Floats) -> Floats:
    return np.diagonal(matrices, axis1=-2, axis2=-1)


@dataclass
class TransitionSums:
    """The sums for each area. Every method that takes `areas` answers in their order."""

    gram: Floats
    cross: Floats
    squares: Floats
    steps: Ints
    posts: Floats  # by area and ailment, in the later window of each step

    @classmethod
    def empty(cls, areas: int, ailments: int) -> Self:
        gram, posts = np.zeros((areas, ailments, ailments)), np.zeros((areas, ailments))
        return cls(gram, gram.copy(), posts.copy(), np.zeros(areas, np.int64), posts)

    def add(self, areas: Ints, earlier: Floats, later: Floats, sign: int = 1) -> None:
        """Take in one step from each area's `earlier` posts to its `later` ones, or take it out again."""
        weight = sign * step_weight(earlier, later)[:, None]
        first, second = shares_of(earlier), shares_of(later)
        self.gram[areas] += _outer(weight * first, first)
        self.cross[areas] += _outer(weight * first, second)
        self.squares[areas] += weight * second**2
        self.steps[areas] += sign * (weight[:, 0] != 0)
        self.posts[areas] += sign * (weight != 0) * later

    def clear(self, areas: Ints) -> None:
        for sums in (self.gram, self.cross, self.squares, self.steps, self.posts):
            sums[areas] = 0

    def relabel(self, spread: Floats) -> None:
        """Restate the sums in a new model's ailments. BᵀB borrows its off-diagonal from G."""
        extra = (self.squares - _diagonal(self.gram)) @ spread**2
        self.gram, self.cross = spread.T @ self.gram @ spread, spread.T @ self.cross @ spread
        self.squares, self.posts = _diagonal(self.gram) + extra, self.posts @ spread

    def _centred(self, areas: Ints) -> tuple[Floats, Floats, Floats, Floats, Floats]:
        """The total weight, the mean earlier and later mixes, and G and H about those means."""
        gram, cross = self.gram[areas], self.cross[areas]
        earlier, later = gram.sum(axis=2), cross.sum(axis=1)
        weight = np.maximum(earlier.sum(axis=1, keepdims=True), 0)
        first, second = earlier / (weight + 1e-9), later / (weight + 1e-9)
        return weight, first, second, gram - _outer(earlier, first), cross - _outer(earlier, second)

    def means(self, areas: Ints, latest: Floats) -> Floats:
        """Each period's mean mix, which is the `latest` one until there are steps."""
        steps = self.gram[areas].sum(axis=2) + self.cross[areas].sum(axis=1)
        return shares_of(np.maximum(steps / 2, 0) + _BORROWED_STEPS * latest)

    def matrices(self, areas: Ints, latest: Floats, prior_steps: float = _PRIOR_STEPS) -> Floats:
        """Matrices whose rows sum to 1, such that `mix @ matrix` is the next window's mix.

        Each shrinks to the one fitted on all `areas` together, and that to a plain persistence, which
        without data is "no change". As `prior_steps` falls to 0 they become the least-squares solutions.
        """
        weight, first, second, gram, cross = self._centred(areas)
        identity = np.eye(latest.shape[1])
        in_use = 1 / ((latest.mean(axis=0) ** 2).sum() + TINY)
        prior = prior_steps * in_use
        # A period's first step only fixes its means.
        free = weight * np.maximum(1 - 1 / np.maximum(self.steps[areas, None], 1), 0)
        shared_gram, shared_cross = gram.sum(axis=0), cross.sum(axis=0)
        variance = np.maximum(_diagonal(shared_gram), 0) / (free.sum() + TINY)
        variance = variance + 0.01 * variance.mean() + 1e-9
        own = (np.maximum(_diagonal(gram), 0) + variance) / (free + 1)
        persistence = (np.trace(shared_cross) + variance.sum()) / (np.trace(shared_gram) + variance.sum())
        slopes = np.clip(persistence, 0, 1) * identity
        for sums, targets, scale in ((shared_gram, shared_cross, variance), (gram, cross, own)):
            ridge = prior * scale[..., None] * identity
            slopes = np.linalg.solve(sums + ridge, targets + ridge @ slopes)
        # Until a period is long, its drift is more likely noise and both means are taken to be one.
        trust = weight / (weight + prior)
        centre = (1 - trust) * self.means(areas, latest)
        first, second = centre + trust * first, centre + trust * second
        matrices: Floats = slopes + (second[:, None, :] - first[:, None, :] @ slopes)
        return matrices

    def notable(self, area: int, matrix: Floats) -> Ints:
        """The (from, to) pairs over the paper's μ + 2σ threshold that the area's own data also bear out."""
        steps = int(self.steps[area])
        used = np.flatnonzero(self.posts[area] >= _FEWEST_POSTS_A_STEP * steps)
        if steps < _FEWEST_STEPS or len(used) < 2:
            return np.zeros((0, 2), np.int64)
        weight, _, second, gram, cross = (part[0] for part in self._centred(np.array([area])))
        block, own = np.ix_(used, used), np.eye(len(used), dtype=bool)
        earlier = np.sqrt(np.maximum(_diagonal(gram), TINY))
        later = np.sqrt(np.maximum(self.squares[area] - weight * second**2, TINY))
        lagged = np.clip(cross / _outer(earlier, later), -0.999, 0.999)[block]
        together = np.clip(gram / _outer(earlier, earlier), -0.999, 0.999)[block]
        # Off the diagonal, the source must say more about the target than the target's own past does.
        staying = _diagonal(lagged)
        partial = (lagged - together * staying) / np.sqrt((1 - together**2) * (1 - staying**2))
        correlation = np.clip(np.where(own, lagged, partial), 0, 0.999)
        nats = surprise(-(steps - 3.5) * np.log1p(-(correlation**2)))
        weights = matrix[block]
        large = weights > weights[~own].mean() + 2 * weights[~own].std()
        pairs: Ints = used[np.argwhere(large & (nats > np.log(weights.size / 2 / _FALSE_DISCOVERIES)))]
        return pairs


def forecast(latest: Floats, matrices: Floats) -> Floats:
    """The next mixes. Least squares can give a negative share, so they are clipped and scaled again."""
    return shares_of(np.maximum((latest[:, None, :] @ matrices)[:, 0], 0))
