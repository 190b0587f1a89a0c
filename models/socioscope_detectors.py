"""The transition matrix P, how it is learned, and the two projections back through it."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct, field

from socioscope.models.arrays import Bools, Floats, Ints
from socioscope.models.socioscope_graph import Matrix, matrix
from socioscope.models.socioscope_objective import TINY

PAPER_SHARES = (0.03, 0.47, 0.50)

_HONEST_AUTHORS = 10.0  # the prior: this many authors in each place whose profile is right
_FORGOTTEN = 0.02


def transition_matrix(mislocation: Matrix, shares: Sequence[float] | Floats = PAPER_SHARES) -> Matrix:
    """P for one window: a block of bins for each located kind, then the one unlocated bin.

    `mislocation[r, s]` is the chance that an author in s declares r. `shares` are those of position,
    profile and no location; a further kind before the last is taken at its word, like a position.
    """
    shares = np.asarray(shares, float)
    if shares.ndim != 1 or len(shares) < 3 or not (shares >= 0).all() or not 0 < shares.sum() < 1 + 1e-6:
        raise ValueError("shares must be three or more numbers, none negative, that add up to at most 1")
    if not hasattr(mislocation, "nonzero"):
        mislocation = np.asarray(mislocation, float)
    if mislocation.ndim != 2 or mislocation.shape[0] != mislocation.shape[1]:
        raise ValueError(f"mislocation must be square, not of shape {mislocation.shape}")
    declared, true = mislocation.nonzero()
    chances = np.ravel(mislocation[declared, true])
    places = mislocation.shape[0]
    if not (chances >= 0).all() or not np.allclose(np.bincount(true, chances, places), 1):
        raise ValueError("each column of mislocation must hold chances that add up to 1")
    each, ones = np.arange(places), np.ones(places)
    blocks = [(each + kind * places, each, share * ones) for kind, share in enumerate(shares[:-1])]
    blocks[1] = (declared + places, true, shares[1] * chances)
    unlocated = len(blocks) * places
    blocks.append((np.full(places, unlocated), each, shares[-1] * ones))
    rows, columns, values = map(np.concatenate, zip(*blocks, strict=True))
    return matrix(rows, columns, values, (unlocated + 1, places))


class Mislocation(Struct):
    """M, learned from the authors who give both a position and a profile."""

    places: int
    keys: Ints = field(default_factory=lambda: np.zeros(0, np.int64))  # true * places + declared
    authors: Floats = field(default_factory=lambda: np.zeros(0))

    def updated(self, pairs: Floats | Ints, keep: float = 1.0) -> "Mislocation":
        """Add rows of (true place, declared place, authors), after scaling the old evidence by `keep`."""
        true, declared = pairs[:, :2].astype(np.int64).T
        keys, at = np.unique(np.append(self.keys, true * self.places + declared), return_inverse=True)
        authors = np.bincount(at, np.append(keep * self.authors, pairs[:, 2]), len(keys)).astype(float)
        return Mislocation(self.places, keys[authors > _FORGOTTEN], authors[authors > _FORGOTTEN])

    def matrix(self) -> Matrix:
        each = np.arange(self.places)
        true, declared = (np.append(part, each) for part in np.divmod(self.keys, self.places))
        authors = np.append(self.authors, np.full(self.places, _HONEST_AUTHORS))
        return matrix(declared, true, authors / np.bincount(true, authors)[true], (self.places, self.places))


def estimate_population(transition: Matrix, totals: Floats, seen: Bools, guess: Floats) -> Floats:
    """g by expectation-maximisation from every kind of total. A thin window leans on the usual spread."""
    located, places = transition[:-1], transition.shape[1]
    guess = guess / guess.sum()
    usual, overall = np.full(places, 1 / places), totals[:-1].sum(axis=1)
    for _ in range(20):
        usual = usual * (located.T @ (overall / (located @ usual + TINY))) + guess
        usual /= usual.sum()
    size = totals.sum(axis=0) / ((transition @ usual) @ seen + TINY)
    # A window with no totals still needs a spread, to weigh its places by.
    size = np.maximum(size, 1e-9)
    population = np.outer(usual, size)
    reach = located.T @ seen[:-1].astype(float) + places / size
    for _ in range(4):
        placed = population * (located.T @ (totals[:-1] / (located @ population + TINY)))
        population = (placed + places * usual[:, None]) / reach
    return np.asarray(population)


def least_squares(transition: Matrix, counts: Floats) -> Floats:
    """The η that minimises |x - P η|, window by window."""
    if isinstance(transition, np.ndarray):
        return np.linalg.lstsq(transition, counts)[0]
    from scipy.sparse.linalg import lsqr

    return np.stack([lsqr(transition, window)[0] for window in counts.T], axis=1)
