"""The space-time graph of Socioscope's penalty, kept as its two small factors.

Inside the model, arrays are places by windows.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np

from socioscope.models.arrays import Floats, Ints

Matrix: TypeAlias = Any  # a numpy array, or a SciPy sparse array where there are many places

_DENSE_PLACES = 300
_DENSE_WINDOWS = 400
# Ties to the common level, in units of one border.
_ISLAND_TIE, _OUTSIDE_TIE, _ALL_TIES = 0.5, 0.1, 2.0


@dataclass(frozen=True)
class Weights:
    """The penalty on a squared step in log intensity: 100 expects steps of about 10%."""

    space: float = 0.1  # the paper's w_s
    time: float = 100.0  # the paper's w_t
    trend: float = 10**1.5  # the common trend's; the paper's objective has none

    def __post_init__(self) -> None:
        if not all(0 < weight < np.inf for weight in (self.space, self.time, self.trend)):
            raise ValueError(f"weights must be positive and finite, not {self}")


def matrix(rows: Ints, columns: Ints, values: Floats, shape: tuple[int, int]) -> Matrix:
    """Sum entries into a matrix with a column for each place. Few places need no SciPy."""
    if shape[1] > _DENSE_PLACES:
        from scipy.sparse import csr_array

        return csr_array((values, (rows, columns)), shape)
    dense = np.zeros(shape)
    np.add.at(dense, (rows, columns), values)
    return dense


class Space:
    """The places and their borders. With `outside`, the last place is everywhere else."""

    def __init__(self, places: int, edges: Ints, outside: bool) -> None:
        self.places = places
        self.inside = slice(places - outside)
        one, other = np.concatenate([edges, edges[:, ::-1]]).T
        self.borders = matrix(one, other, np.ones(len(one)), (places, places))
        self.degree: Floats = np.bincount(one, minlength=places).astype(float)
        self.ties: Floats = np.where(self.degree, _ALL_TIES / places, _ISLAND_TIE)
        self.ties[self.inside.stop :] = _OUTSIDE_TIE


class Time:
    """A path of windows, or a ring. Its Laplacian is diagonal in the cosine or the Fourier basis."""

    def __init__(self, windows: int, cyclic: bool) -> None:
        self.windows, self.cyclic = windows, cyclic
        self._angles = np.pi * np.arange(windows) / windows * (2 if cyclic else 1)
        self.eigenvalues: Floats = 2 - 2 * np.cos(self._angles)
        self._by_matrix = cyclic or windows <= _DENSE_WINDOWS

    @cached_property
    def _basis(self) -> Floats:
        phases = np.outer(np.arange(self.windows) + 0.5, self._angles)
        basis = np.cos(phases) + (np.sin(phases) if self.cyclic else 0)
        return np.asarray(basis / np.linalg.norm(basis, axis=0))

    def to_frequencies(self, values: Floats) -> Floats:
        if self._by_matrix:
            return values @ self._basis
        from scipy.fft import dct

        return np.asarray(dct(values, norm="ortho"))

    def to_windows(self, values: Floats) -> Floats:
        if self._by_matrix:
            return values @ self._basis.T
        from scipy.fft import idct

        return np.asarray(idct(values, norm="ortho"))

    def laplacian(self, values: Floats) -> Floats:
        """Multiply the last axis by the Laplacian."""
        before, after = (-1, 0) if self.cyclic else (0, -1)
        product = 2 * values
        product[..., 1:] -= values[..., :-1]
        product[..., :-1] -= values[..., 1:]
        product[..., 0] -= values[..., before]
        product[..., -1] -= values[..., after]
        return product

    def variances(self, mass: Floats, weight: Floats) -> Floats:
        """Row by row, the diagonal of the inverse of diag(mass) + weight * Laplacian."""
        laps = np.tile(mass, 3) if self.cyclic else mass
        both = np.concatenate([laps, laps[:, ::-1]]).T.copy()
        softness = np.tile(1 / weight, 2)
        for earlier, later in pairwise(both):
            later += 1 / (softness + 1 / earlier)
        forward, backward = np.split(both.T, 2)
        variances: Floats = 1 / (forward + backward[:, ::-1] - laps)
        return variances[:, self.windows : -self.windows] if self.cyclic else variances


time_axis = lru_cache(maxsize=8)(Time)


class Penalty:
    """The quadratic form on log intensity.

    The paper's is w_s L_space + w_t L_time. With a common trend that form, plus weak ties to the
    trend, applies to the departures from it; the trend itself is minimised out.
    """

    def __init__(self, space: Space, time: Time, weights: Weights, common_trend: bool) -> None:
        self.space, self.time, self.weights, self.common_trend = space, time, weights, common_trend
        self.ties: Floats = weights.space * space.ties * common_trend
        self.diagonal: Floats = weights.space * space.degree + self.ties
        self.stiffness: Floats = np.full(space.places, weights.time, float)
        if common_trend:
            # The rest of the world may go its own way as freely as the trend does.
            self.stiffness[space.inside.stop :] = min(weights.time, weights.trend)
        self._trend_precision = self.ties.sum() + (self.stiffness.sum() + weights.trend) * time.eigenvalues
        self._trend_pulls = np.array([self.ties, self.stiffness]).T

    def times(self, theta: Floats) -> Floats:
        product: Floats = self.time.laplacian(theta)
        product *= self.stiffness[:, None]
        product += self.diagonal[:, None] * theta
        product -= self.weights.space * (self.space.borders @ theta)
        if self.common_trend:
            spectrum = self.time.to_frequencies(product.sum(axis=0)) / self._trend_precision
            trend = self.time.to_windows(spectrum)
            product -= self._trend_pulls @ np.array([trend, self.time.laplacian(trend)])
        return product
