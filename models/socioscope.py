"""Socioscope: an intensity by place and window, recovered from biased, mislocated and scarce counts.

The model is that of Xu, Bhargava, Nowak and Zhu, "Socioscope: Spatio-Temporal Signal Recovery from
Social Media" (IJCAI 2013). Arrays given and returned have one row for each window.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from socioscope.models.arrays import Floats
from socioscope.models.bfgs import Minimum, minimise
from socioscope.models.socioscope_bursts import excess_variance, find_bursts
from socioscope.models.socioscope_curvature import Curvature
from socioscope.models.socioscope_detectors import (
    Mislocation,
    estimate_population,
    least_squares,
    transition_matrix,
)
from socioscope.models.socioscope_graph import Matrix, Penalty, Space, Weights, time_axis
from socioscope.models.socioscope_objective import TINY, Objective, Observations
from socioscope.models.socioscope_tuning import CrossValidation

__all__ = ["Estimate", "Fit", "Mislocation", "Observations", "Socioscope", "Weights", "transition_matrix"]

_PSEUDO_COUNT = 0.5  # Jeffreys' prior on the level, without which zeros have no optimum
_Z = 1.959964
_WIDEST = 3.0  # a standard deviation of log intensity past which an interval says no more
_NOTABLE_BURST = 0.2


@dataclass(frozen=True)
class Estimate:
    """Intensities with their 95% intervals."""

    intensity: Floats
    low: Floats
    high: Floats


@dataclass(frozen=True)
class Fit:
    places: Estimate  # windows by places
    overall: Estimate  # by window, for everything not known to be outside
    theta: Floats  # the smooth log intensity, to start the next fit from
    iterations: int
    converged: bool


class Socioscope:
    """The model over one set of places.

    `transition` is P, from `transition_matrix`, and `edges` lists the pairs of neighbouring places.
    `paper` selects the published objective, start and tuning with nothing added. `cyclic` joins the
    last window to the first. With `outside`, the last place stands for everywhere else.
    """

    def __init__(
        self,
        transition: Matrix,
        edges: ArrayLike = (),
        *,
        paper: bool = False,
        cyclic: bool = False,
        outside: bool = False,
    ) -> None:
        if (
            transition.ndim != 2
            or transition.shape[1] <= outside
            or (transition.shape[0] - 1) % transition.shape[1]
        ):
            raise ValueError("transition must have a block of rows for each located kind, then one more row")
        places = transition.shape[1]
        pairs = _checked("edges", edges if np.size(edges) else np.zeros((0, 2)), (None, 2))
        if (pairs >= places).any() or (pairs % 1).any() or (pairs[:, 0] == pairs[:, 1]).any():
            raise ValueError(f"edges must join two different places, numbered from 0 to {places - 1}")
        self.transition, self.paper, self.cyclic = transition, paper, cyclic
        self.space = Space(places, np.unique(np.sort(pairs.astype(np.int64)), axis=0), outside)

    def observe(
        self,
        counts: ArrayLike,
        *,
        totals: ArrayLike | None = None,
        population: ArrayLike | None = None,
        coverage: ArrayLike | None = None,
    ) -> Observations:
        """Check counts by window and detector bin, and pair them with their exposure.

        Give `totals` (all posts, shaped like the counts) or `population` (g, by place or by window and
        place). With both, the population is only a first guess at where the totals come from.
        `coverage` multiplies each bin's exposure; 0 marks it as missing.
        """
        bins, places = self.transition.shape
        x = np.ascontiguousarray(_checked("counts", counts, (None, bins)).T)
        if not (windows := x.shape[1]):
            raise ValueError("counts must hold at least one window")
        scale = (
            np.ones(x.shape) if coverage is None else _checked("coverage", coverage, (windows, bins)).T.copy()
        )
        if population is None and totals is None:
            raise ValueError("give totals or population")
        shape = (windows, places) if np.ndim(population) == 2 else (places,)  # type: ignore[arg-type]
        g = _checked("population", np.ones(places) if population is None else population, shape)
        g = np.broadcast_to(g, (windows, places)).T.copy()
        if totals is not None:
            z = np.ascontiguousarray(_checked("totals", totals, (windows, bins)).T) * scale
            if x[z == 0].any():
                raise ValueError("counts has a count where totals or coverage is zero")
            g = estimate_population(self.transition, z, scale > 0, g.mean(axis=1) + 1e-9)
            modelled = self.transition @ g
            # A bin's own total is known, and is a better exposure than the total that P expects of it.
            scale = (
                (scale > 0) * z.any(axis=0) * 1.0 if self.paper else z * (modelled > 0) / (modelled + TINY)
            )
        if x[scale * (self.transition @ g) == 0].any():
            raise ValueError("counts has a count where population, coverage or the kind's share is zero")
        return Observations(self.transition, x, g, scale, shares=totals is not None)

    def objective(self, data: Observations, weights: Weights) -> Objective:
        """The function that `fit` minimises. It takes log intensity as places by windows."""
        penalty = Penalty(self.space, time_axis(data.counts.shape[1], self.cyclic), weights, not self.paper)
        return Objective(data, penalty, 0.0 if self.paper and data.counts.any() else _PSEUDO_COUNT)

    def start(self, data: Observations) -> Floats:
        """The paper's least-squares start; otherwise a flat map, which is nearer on sparse counts."""
        flat = np.full(data.population.shape, (data.counts.sum() + _PSEUDO_COUNT) / data.exposure.sum())
        if self.paper:
            sent = np.maximum(least_squares(self.transition, data.counts), 1e-4)
            np.divide(sent, data.population, out=flat, where=data.exposure > 0)
        return np.log(flat)

    def solve(
        self, data: Observations, weights: Weights, start: Floats | None = None, tolerance: float = 1e-3
    ) -> Minimum:
        """Minimise the objective, to about `tolerance` in log-likelihood. Points are places by windows."""
        objective = self.objective(data, weights)
        return minimise(
            objective,
            lambda theta: Curvature(data, objective.penalty, theta),
            self.start(data) if start is None else start,
            tolerance,
        )

    def tune(
        self,
        data: Observations,
        start: Weights | None = None,
        *,
        folds: int = 5,
        seed: int = 0,
        stop: Callable[[], bool] = bool,
    ) -> Weights:
        """Choose the weights by cross-validation, holding out up to five fifths of the events in turn.

        The paper's model tries its whole grid. Otherwise the search climbs from `start`, until it can
        go no higher or `stop()` is true.
        """
        if not 1 <= folds <= 5:
            raise ValueError(f"folds must be from 1 to 5, not {folds}")
        if not data.counts.any():
            return start or Weights()
        trial = CrossValidation(
            data, lambda *problem: self.solve(*problem, tolerance=0.03).point, folds, seed
        )
        return trial.search_grid() if self.paper else trial.climb(start or Weights(), stop)

    def fit(self, data: Observations, weights: Weights | None = None, start: ArrayLike | None = None) -> Fit:
        """Estimate every place in every window. The weights are tuned if none are given."""
        places, windows = data.population.shape
        if start is not None:
            start = _checked("start", start, (windows, places), signed=True).T.copy()
        if not data.exposure.any():
            return _unknown(places, windows, 1.0 if data.shares else np.inf)
        weights = weights or self.tune(data)
        found = self.solve(data, weights, start)
        iterations = found.iterations
        excess = self._excess(data)
        burst, doubt = np.ones(found.point.shape), np.zeros(found.point.shape)
        adjusted = data
        for rounds_left in () if self.paper else (2, 1, 0):
            before = burst
            burst, doubt = self._bursts(data, np.exp(found.point), before, excess)
            if not rounds_left or np.abs(np.log(burst / before)).max() < _NOTABLE_BURST:
                break
            # Fit again with the bursts as given, so that they do not leak into their neighbours.
            adjusted = replace(data, population=data.population * burst)
            found = self.solve(adjusted, weights, found.point)
            iterations += found.iterations

        intensity = np.exp(found.point) * burst
        weight = self._overall_weights(data)
        overall = (weight * intensity).sum(axis=0)
        mix = weight * intensity / overall
        curvature = Curvature(adjusted, self.objective(adjusted, weights).penalty, found.point)
        variance, overall_variance = curvature.variances(mix.mean(axis=1))
        variance = variance * _dispersion(intensity, data.located_exposure, excess[0], data.shares) + doubt
        overall_variance *= _dispersion(
            overall, data.exposure[self.space.inside].sum(axis=0), excess[1], data.shares
        )
        overall_variance += (mix * np.sqrt(doubt)).sum(axis=0) ** 2
        return Fit(
            _estimate(intensity.T, variance.T, data.shares),
            _estimate(overall, overall_variance, data.shares),
            found.point.T,
            iterations,
            found.converged,
        )

    def _excess(self, data: Observations) -> tuple[float, float]:
        """The overdispersion of the places' series, and of their sum."""
        counts, exposure = (
            values[:-1].reshape(-1, *data.population.shape).sum(axis=0)[self.space.inside]
            for values in (data.counts, data.expected(np.ones(data.population.shape)))
        )
        whole = (
            counts.sum(axis=0) + data.counts[-1],
            exposure.sum(axis=0) + data.unlocated_exposure.sum(axis=0),
        )
        return (
            excess_variance(counts, exposure, data.shares),
            excess_variance(whole[0][None], whole[1][None], data.shares),
        )

    def _bursts(
        self, data: Observations, smooth: Floats, before: Floats, excess: tuple[float, float]
    ) -> tuple[Floats, Floats]:
        """Each place's own bursts, then those that only the places together can show."""
        inside = self.space.inside
        located, unlocated = data.attributed(smooth * before)
        burst, doubt = find_bursts(located, smooth * data.located_exposure, excess[0])
        seen, expected = located + unlocated, smooth * burst * data.exposure
        common, common_doubt = find_bursts(
            seen[inside].sum(axis=0)[None], expected[inside].sum(axis=0)[None], excess[1]
        )
        burst[inside] *= common
        doubt[inside] += common_doubt
        return burst, doubt

    def _overall_weights(self, data: Observations) -> Floats:
        """How the places make up the bins that are not known to be outside."""
        places, windows = data.population.shape
        inside = self.space.inside
        scale = data.scale.copy()
        scale[:-1].reshape(-1, places, windows)[:, inside.stop :] = 0
        weight = data.population * (self.transition.T @ scale)
        # One author's worth of the usual spread decides a window that has none.
        usual = weight[inside].sum(axis=1) + TINY
        weight[inside] += (usual / usual.sum() * (1 if data.shares else 1e-9))[:, None]
        return np.asarray(weight / (weight if data.shares else weight[inside]).sum(axis=0))


def _dispersion(intensity: Floats, exposure: Floats, excess: float, shares: bool) -> Floats:
    """A count's variance over its mean. Part of a known total varies less than a Poisson count."""
    sampling = np.maximum(1 - intensity, 1 / (2 + exposure)) if shares else 1
    return np.asarray(sampling + excess * intensity * exposure)


def _estimate(intensity: Floats, variance: Floats, shares: bool) -> Estimate:
    factor = np.exp(_Z * np.minimum(np.sqrt(variance), _WIDEST))
    most = 1 if shares else np.inf
    intensity = np.minimum(intensity, most)
    return Estimate(intensity, intensity / factor, np.minimum(intensity * factor, most))


def _unknown(places: int, windows: int, most: float) -> Fit:
    """The answer where nothing at all was observed."""
    each, whole = (
        Estimate(np.zeros(shape), np.zeros(shape), np.full(shape, most))
        for shape in ((windows, places), windows)
    )
    return Fit(each, whole, np.zeros((windows, places)), 0, True)


def _checked(name: str, values: ArrayLike, shape: tuple[int | None, ...], signed: bool = False) -> Floats:
    try:
        array = np.asarray(values, float)
    except (TypeError, ValueError):
        raise ValueError(f"{name} must be an array of numbers") from None
    if array.ndim != len(shape) or any(
        want not in (None, got) for want, got in zip(shape, array.shape, strict=True)
    ):
        raise ValueError(f"{name} must have shape {shape}, not {array.shape}".replace("None", "any"))
    if not np.isfinite(array).all():
        raise ValueError(f"{name} must be finite")
    if not signed and (array < 0).any():
        raise ValueError(f"{name} must not be negative")
    return array
