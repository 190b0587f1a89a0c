"""An approximate inverse of the objective's Hessian: the preconditioner, and the intervals' variances.

With each place's information averaged over time, the Hessian splits into one small spatial matrix
for each temporal frequency. The unlocated bin and the common trend each add a term of rank one, and
the information's real course in time is put back by scaling.
"""

from typing import Any

import numpy as np

from socioscope.models.arrays import Floats
from socioscope.models.socioscope_graph import Penalty
from socioscope.models.socioscope_objective import TINY, Observations

_JITTER = 1e-9
_BAND_RATIO = 4.0


class _Eigenbasis:
    """Solves every frequency's spatial system through one eigendecomposition."""

    def __init__(self, penalty: Penalty, mass: Floats) -> None:
        spatial = np.diag(mass + penalty.diagonal) - penalty.weights.space * penalty.space.borders
        root = penalty.stiffness[:, None] ** -0.5
        values, vectors = np.linalg.eigh(root * spatial * root.T)
        self._vectors = root * vectors
        floor = 1e-14 * values[-1]
        self._gains = 1 / (np.maximum(values, floor)[:, None] + penalty.time.eigenvalues)

    def solve(self, values: Floats) -> Floats:
        return np.asarray(self._vectors @ (self._gains * (self._vectors.T @ values)))

    def solve_each(self, vector: Floats) -> Floats:
        return self.solve(vector[:, None])

    def variances(self) -> Floats:
        return np.asarray(self._vectors**2 @ self._gains.mean(axis=1))


class _Bands:
    """For many places: frequencies that are alike share a sparse factorisation, and high ones need none."""

    def __init__(self, penalty: Penalty, mass: Floats) -> None:
        from scipy.sparse import diags_array
        from scipy.sparse.linalg import splu

        self._penalty = penalty
        eigenvalues = penalty.time.eigenvalues
        self._mass = (mass + penalty.ties)[:, None] + np.outer(penalty.stiffness, eigenvalues)
        self._diagonal = self._mass + penalty.weights.space * penalty.space.degree[:, None]
        typical = np.median(mass + penalty.ties) + penalty.weights.time * eigenvalues
        band = np.floor(np.log(typical / typical[0]) / np.log(_BAND_RATIO))
        band[0] = -1  # the level is the softest mode, and must be exact
        coupled = typical < penalty.weights.space * penalty.space.degree.mean()
        coupled[0] = True
        self._bands: list[tuple[Any, Any]] = []
        for number in np.unique(band[coupled]):
            columns = np.flatnonzero(coupled & (band == number))
            system = diags_array(self._diagonal[:, columns].mean(axis=1))
            system = (system - penalty.weights.space * penalty.space.borders).tocsc()
            factors = splu(system, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
            self._bands.append((columns, factors))

    def solve(self, values: Floats) -> Floats:
        solution = values / self._diagonal
        for columns, factors in self._bands:
            solution[:, columns] = factors.solve(values[:, columns])
        return solution

    def solve_each(self, vector: Floats) -> Floats:
        solution = vector[:, None] / self._diagonal
        for columns, factors in self._bands:
            solution[:, columns] = factors.solve(vector)[:, None]
        return solution

    def variances(self) -> Floats:
        """A neighbour lends its precision through a border, as conductances do in series."""
        space, weight = self._penalty.space, self._penalty.weights.space
        shared = weight * np.maximum(space.degree[:, None] / 2, 1)
        precision = self._mass
        for _ in range(6):
            precision = self._mass + weight * (space.borders @ (precision / (precision + shared)))
        return np.asarray((1 / precision).mean(axis=1))


class Curvature:
    """Call it to multiply by the approximate inverse Hessian at `theta`."""

    def __init__(self, data: Observations, penalty: Penalty, theta: Floats) -> None:
        self._penalty, self._time = penalty, penalty.time
        intensity = np.exp(theta)
        self._information = data.information(intensity) + _JITTER
        self._mass = mass = self._information.mean(axis=1)
        stiffness = (penalty.diagonal + penalty.stiffness * self._time.eigenvalues.mean())[:, None]
        self._scaling = np.sqrt((mass[:, None] + stiffness) / (self._information + stiffness))
        dense = isinstance(penalty.space.borders, np.ndarray)
        self._spatial = (_Eigenbasis if dense else _Bands)(penalty, mass)

        unlocated = intensity * data.unlocated_exposure
        pooled = unlocated.mean(axis=1)
        self._pool = self._spatial.solve_each(pooled)
        self._pool_gain = 1 / (pooled.sum() + pooled @ self._pool + TINY)
        overall = self._information.sum(axis=0) + unlocated.sum(axis=0)
        self._course = overall / overall.mean()
        if penalty.common_trend:
            # How much of a move in the trend each place follows, and what the data then say against it.
            self._follow = 1 - self._solve_each(mass + pooled)
            resistance = np.maximum((mass + pooled) @ self._follow, _JITTER * overall.mean())
            bending = penalty.weights.trend * self._time.eigenvalues
            self._trend_gain = 1 / (bending + resistance)
            self._trend_mass = self._course * resistance.max()
            self._trend_filter = np.sqrt((bending + resistance.max()) * self._trend_gain)
            self._trend_chain = _Chain(self._trend_mass, penalty.weights.trend)

    def _solve_each(self, vector: Floats) -> Floats:
        return np.asarray(
            self._spatial.solve_each(vector) - self._pool * (self._pool_gain * (vector @ self._pool))
        )

    def __call__(self, gradient: Floats) -> Floats:
        time = self._time
        spectrum = time.to_frequencies(gradient * self._scaling)
        solved = self._spatial.solve(spectrum)
        solved -= self._pool * (self._pool_gain * np.einsum("sk,sk->k", self._pool, spectrum))
        step = time.to_windows(solved) * self._scaling
        if self._penalty.common_trend:
            push = np.einsum("sk,sk->k", self._follow, time.to_frequencies(gradient))
            trend = self._trend_chain.solve(time.to_windows(push * self._trend_filter))
            step += time.to_windows(self._follow * (time.to_frequencies(trend) * self._trend_filter))
        return np.asarray(step)

    def variances(self, mix: Floats) -> tuple[Floats, Floats]:
        """Of log intensity: by place and window, and by window for the places' average weighted by `mix`."""
        penalty = self._penalty
        own = self._spatial.variances() - (self._pool**2 * self._pool_gain).mean(axis=1)
        whole = (mix @ self._solve_each(mix)).mean()
        # One chain in time for each place, one for the whole and one for the trend. Each one's variance,
        # over what it would be with steady information, says how thin a window is.
        masses = [self._information + penalty.diagonal[:, None] / 2, self._course * self._mass.sum()]
        weights = [penalty.stiffness, penalty.stiffness.sum()]
        if penalty.common_trend:
            masses.append(self._trend_mass)
            weights.append(penalty.weights.trend)
        mass, weight = np.vstack(masses), np.hstack(weights)
        steady = (1 / (mass.mean(axis=1)[:, None] + np.outer(weight, self._time.eigenvalues))).mean(axis=1)
        thinness = self._time.variances(mass, weight) / steady[:, None]
        places = np.maximum(own, 0)[:, None] * thinness[: len(own)]
        whole = max(whole, 0) * thinness[len(own)]
        if penalty.common_trend:
            places += np.outer((self._follow**2 * self._trend_gain).mean(axis=1), thinness[-1])
            whole += ((mix @ self._follow) ** 2 * self._trend_gain).mean() * thinness[-1]
        return places, whole


class _Chain:
    """Solves diag(mass) + weight * (a path's Laplacian). One short series is quickest in plain Python."""

    def __init__(self, mass: Floats, weight: float) -> None:
        self._weight = weight
        self._pivots = []
        lent = 0.0
        for own in mass.tolist():
            self._pivots.append(own + lent + weight)
            lent = weight * (own + lent) / self._pivots[-1]
        self._pivots[-1] = max(self._pivots[-1] - weight, _JITTER)

    def solve(self, values: Floats) -> Floats:
        solution, last = [], 0.0
        for value, pivot in zip(values.tolist(), self._pivots, strict=True):
            last = (value + self._weight * last) / pivot
            solution.append(last)
        for at in range(len(solution) - 2, -1, -1):
            solution[at] += self._weight * solution[at + 1] / self._pivots[at]
        return np.array(solution)
