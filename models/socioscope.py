"""Socioscope: an intensity by place and window, recovered from biased, mislocated and scarce counts.

The model is that of Xu, Bhargava, Nowak and Zhu, "Socioscope: Spatio-Temporal Signal Recovery from
Social Media" (IJCAI 2013). Arrays given and returned have one row for each window.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from socioscope.models.arrays import Floats
from socioscope.models.bfgs import Minimum, Preconditioner, minimise
from socioscope.models.socioscope_bursts import Bursts, Excess, excess_variances, find_bursts
from socioscope.models.socioscope_curvature import Curvature
from socioscope.models.socioscope_detectors import (
    Mislocation,
    estimate_population,
    least_squares,
    transition_matrix,
)
from socioscope.models.socioscope_graph import Matrix, Penalty, Space, Weights, time_axis
from socioscope.models.socioscope_intervals import Estimate, estimates, unknown, unplaced
from socioscope.models.socioscope_objective import TINY, Objective, Observations
from socioscope.models.socioscope_tuning import CrossValidation

__all__ = ["Estimate", "Fit", "Mislocation", "Observations", "Socioscope", "Weights", "transition_matrix"]

_PSEUDO_COUNT = 0.5  # Jeffreys' prior on the level, without which zeros have no optimum
_ROUGHER = 4.0
_SUREST = 100.0  # however alike neighbours have been, an interval lets their levels differ by a tenth
_BURST_ROUNDS = 4
_OUTBREAK = 2.0


@dataclass(frozen=True)
class Fit:
    places: Estimate  # windows by places
    overall: Estimate  # by window, for everything not known to be outside
    theta: Floats  # the smooth log intensity, to start the next fit from
    iterations: int = 0
    converged: bool = True

    def misfit(self, data: Observations) -> float:
        """The most standard errors by which a place's own counts depart from its estimates."""
        intensity = self.places.intensity.T
        expected = intensity * data.located_exposure
        variance = expected * (np.maximum(1 - intensity, 0.05) if data.shares else 1)
        excess = (data.attributed(intensity)[0] - expected).sum(axis=1)
        return float((np.abs(excess) / np.sqrt(variance.sum(axis=1) + 1)).max())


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
        if not hasattr(transition, "nnz"):
            transition = _checked("transition", transition, (None, None))
        bins, places = transition.shape
        if places <= outside or bins <= places or (bins - 1) % places:
            raise ValueError("transition must have a block of rows for each located kind, then one more row")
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
        pseudo_count = 0.0 if self.paper and data.counts.any() else _PSEUDO_COUNT
        return Objective(data, self._penalty(data, weights), pseudo_count)

    def start(self, data: Observations) -> Floats:
        """The paper's least-squares start; otherwise a flat map, which is nearer on sparse counts."""
        flat = np.full(data.population.shape, (data.counts.sum() + _PSEUDO_COUNT) / data.exposure.sum())
        if self.paper:
            sent = np.maximum(least_squares(self.transition, data.counts), 1e-4)
            np.divide(sent, data.population, out=flat, where=data.exposure > 0)
        return np.asarray(np.log(flat))

    def solve(
        self,
        data: Observations,
        weights: Weights,
        start: Floats | None = None,
        tolerance: float = 1e-3,
        borrowed: Preconditioner | None = None,
    ) -> Minimum:
        """Minimise the objective, to about `tolerance` in log-likelihood. Points are places by windows."""
        objective = self.objective(data, weights)
        return minimise(
            objective,
            lambda theta: Curvature(data, objective.penalty, theta),
            self.start(data) if start is None else start,
            tolerance,
            borrowed=borrowed,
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
        if self._nothing_located(data):
            model, pooled = self._pooled(data)
            return model.tune(pooled, start, folds=folds, seed=seed, stop=stop)
        if not self.paper:
            # One outbreak would otherwise loosen the whole map.
            burst = self._separate(data, Weights(), None, excess_variances(data, self.space.inside))[
                1
            ].multiplier
            data = replace(data, population=data.population * np.where(burst > _OUTBREAK, burst, 1))
        trial = CrossValidation(
            data,
            lambda part, weights, near, borrowed: self.solve(part, weights, near, 0.03, borrowed),
            folds,
            seed,
        )
        return trial.search_grid() if self.paper else trial.climb(start or Weights(), stop)

    def fit(self, data: Observations, weights: Weights | None = None, start: ArrayLike | None = None) -> Fit:
        """Estimate every place in every window. The weights are tuned if none are given."""
        places, windows = data.population.shape
        if start is not None:
            start = _checked("start", start, (windows, places), signed=True).T.copy()
        if not data.exposure.any():
            most = 1.0 if data.shares else np.inf
            return Fit(unknown((windows, places), most), unknown(windows, most), np.zeros((windows, places)))
        weights = weights or self.tune(data)
        if self._nothing_located(data):
            model, pooled = self._pooled(data)
            fit = model.fit(pooled, weights, None if start is None else start[:1].T)
            return replace(
                fit, places=unplaced(fit.overall, places, data.shares), theta=fit.theta.repeat(places, 1)
            )
        excess = excess_variances(data, self.space.inside)
        found, bursts = self._separate(data, weights, start, excess)
        # The weights that predict best pull thin places towards their neighbours by more than the
        # variance admits, so the intervals are those of a rougher map.
        space = min(weights.space / _ROUGHER, _SUREST / windows)
        rougher = replace(weights, space=space, trend=weights.trend / _ROUGHER)
        given = bursts.allowed_for(data)
        centre = self.solve(given, rougher, found.point, 0.05).point if data.counts.any() else found.point
        curvature = Curvature(given, self._penalty(data, rougher), centre)
        each, overall = estimates(data, self.space.inside, found.point, centre, bursts, curvature, excess)
        return Fit(each, overall, found.point.T, found.iterations, found.converged)

    def _penalty(self, data: Observations, weights: Weights) -> Penalty:
        return Penalty(self.space, time_axis(data.counts.shape[1], self.cyclic), weights, not self.paper)

    def _separate(
        self, data: Observations, weights: Weights, start: Floats | None, excess: Excess
    ) -> tuple[Minimum, Bursts]:
        """Fit the smooth map and its bursts in turn, so that a burst does not leak into its neighbours."""
        found = self.solve(data, weights, start)
        bursts = Bursts.none(found.point.shape)
        if self.paper or not data.counts.any():
            return found, bursts
        for rounds_left in reversed(range(_BURST_ROUNDS)):
            before, bursts = bursts, find_bursts(data, self.space.inside, np.exp(found.point), bursts, excess)
            if not rounds_left or not bursts.differ_from(before):
                break
            again = self.solve(bursts.allowed_for(data), weights, found.point)
            found = replace(again, iterations=found.iterations + again.iterations)
        return found, bursts

    def _nothing_located(self, data: Observations) -> bool:
        return self.space.places > 1 and not self.paper and not data.located_exposure.any()

    def _pooled(self, data: Observations) -> tuple["Socioscope", Observations]:
        """The unlocated counts as the series of one place, since they cannot tell the places apart."""
        model = Socioscope(np.array([[1.0], [0.0]]), cyclic=self.cyclic)
        exposure = data.exposure[slice(None) if data.shares else self.space.inside].sum(axis=0)
        counts, scale = (
            np.stack([values, 0 * values]) for values in (data.counts[-1], exposure / exposure.max())
        )
        population = np.full((1, len(exposure)), exposure.max())
        return model, Observations(model.transition, counts, population, scale, data.shares)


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
