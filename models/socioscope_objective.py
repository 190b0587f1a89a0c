"""The penalised Poisson likelihood, equation 8 of Xu, Bhargava, Nowak and Zhu (2013)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from socioscope.models.arrays import Floats
from socioscope.models.socioscope_graph import Matrix, Penalty

TINY = 1e-200


@dataclass(frozen=True)
class Observations:
    """Counts x with mean scale * P (f g). Build them with `Socioscope.observe`."""

    transition: Matrix  # P: bins by places; the last bin holds the unlocated
    counts: Floats  # x: bins by windows
    population: Floats  # g: places by windows
    scale: Floats  # bins by windows; zero where a bin is missing
    shares: bool  # the counts are part of known totals, so no intensity exceeds 1

    @cached_property
    def exposure(self) -> Floats:
        """What each source bin would add to the counts at an intensity of 1."""
        return np.asarray(self.population * (self.transition.T @ self.scale))

    @cached_property
    def located_exposure(self) -> Floats:
        return np.asarray(self.population * (self.transition[:-1].T @ self.scale[:-1]))

    @cached_property
    def unlocated_exposure(self) -> Floats:
        return np.asarray(self.population * (self.transition[-1:].T @ self.scale[-1:]))

    @cached_property
    def squared_transition(self) -> Matrix:
        return (self.transition[:-1] * self.transition[:-1]).T

    def expected(self, intensity: Floats) -> Floats:
        """h, by bin and window."""
        return np.asarray(self.scale * (self.transition @ (intensity * self.population)))

    def attributed(self, intensity: Floats) -> tuple[Floats, Floats]:
        """The located and the unlocated counts, shared out among the places that they came from."""
        sent = intensity * self.population
        ratio = self.counts / (self.transition @ sent + TINY)
        return sent * (self.transition[:-1].T @ ratio[:-1]), sent * (self.transition[-1:].T @ ratio[-1:])

    def information(self, intensity: Floats) -> Floats:
        """The diagonal of the located bins' Fisher information on log intensity."""
        sent = intensity * self.population
        received = self.transition[:-1] @ sent + TINY
        return np.asarray(sent * sent * (self.squared_transition @ (self.scale[:-1] / received)))


class Objective:
    """Value and gradient at a log intensity, up to a constant that keeps the value small."""

    def __init__(self, data: Observations, penalty: Penalty, pseudo_count: float) -> None:
        self.data, self.penalty = data, penalty
        # Only the bins that hold a count need their mean.
        rows = np.flatnonzero(data.counts.any(axis=1))
        self._transition = data.transition[rows]
        self._cells = np.flatnonzero(data.counts[rows])
        self._counts = data.counts[rows].ravel()[self._cells]
        self._total = self._counts.sum()
        self._saturated = self._counts / data.scale[rows].ravel()[self._cells]
        self._prior = data.exposure * (pseudo_count / data.exposure.sum())

    def __call__(self, theta: Floats) -> tuple[float, Floats]:
        intensity = np.exp(theta)
        sent = intensity * self.data.population
        received = self._transition @ sent
        means = received.ravel()[self._cells]
        ratio = np.zeros(received.size)
        ratio[self._cells] = self._counts / means
        expected = intensity * self.data.exposure
        centred = theta - theta.sum() / theta.size
        gradient = self.penalty.times(centred)
        value = (
            expected.sum()
            - self._total
            - self._counts @ np.log(means / self._saturated)
            - np.vdot(self._prior, theta)
            + np.vdot(centred, gradient) / 2
        )
        gradient += expected
        gradient -= self._prior
        gradient -= sent * (self._transition.T @ ratio.reshape(received.shape))
        return float(value), gradient
