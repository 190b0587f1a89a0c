"""A warm refit against SciPy, on simulated counts.

The horizon moves on by one window, and each solver starts from the last optimum shifted by one. All call
the same objective. L-BFGS-B and the dense BFGS are stopped as soon as they come within 0.001 of our
optimum's log-likelihood, so they pay nothing to detect convergence; our time includes building the
preconditioner. The weights are the daemon's untuned ones. Times are CPU time.
"""

import resource
import subprocess
import sys
from collections.abc import Iterator

import numpy as np
from scipy import optimize

from benchmarks.common import ROOT, Row, cpu_seconds
from benchmarks.map_scenes import TARGET_POSTS, two_gaussians
from socioscope.models.arrays import Floats
from socioscope.models.regions import load_regions
from socioscope.models.socioscope import Mislocation, Socioscope, Weights, transition_matrix

WEIGHTS = Weights()


class Refit:
    def __init__(self, spec: str, windows: int, paper: bool = False) -> None:
        regions = load_regions(spec)
        kept = np.unique(regions.edges) if paper else np.arange(len(regions.codes))
        scene = two_gaussians(
            regions, kept, windows + 1, TARGET_POSTS * windows / 24 * (len(kept) / 49) ** 0.5
        )
        # One profile in seven or so names a neighbour.
        pairs = np.concatenate([scene.edges, scene.edges[:, ::-1]])
        mislocation = Mislocation(len(kept)).updated(np.column_stack([pairs, np.full(len(pairs), 0.3)]))
        transition = transition_matrix(mislocation.matrix())
        counts, totals = scene.draw(transition, 0)
        self.model = Socioscope(transition, scene.edges, paper=paper)
        before = self.model.solve(self.model.observe(counts[:-1], totals=totals[:-1]), WEIGHTS).point
        self.start = np.column_stack([before[:, 1:], before[:, -1]])
        self.data = self.model.observe(counts[1:], totals=totals[1:])

    def row(self, method: str, repeats: int, target: int | None) -> Row:
        ours = self.model.solve(self.data, WEIGHTS, self.start)
        seconds = cpu_seconds(lambda: self.model.solve(self.data, WEIGHTS, self.start), repeats)
        objective, results = self.model.objective(self.data, WEIGHTS), []

        def flat(theta: Floats) -> tuple[float, Floats]:
            value, gradient = objective(theta.reshape(self.start.shape))
            return value, gradient.ravel()

        def arrived(intermediate_result: optimize.OptimizeResult) -> None:
            if intermediate_result.fun <= ours.value + 1e-3:
                raise StopIteration

        options = {"gtol": 0, "maxiter": 5000} | ({"ftol": 0} if method == "L-BFGS-B" else {})
        theirs = cpu_seconds(
            lambda: results.append(
                optimize.minimize(
                    flat, self.start.ravel(), method=method, jac=True, callback=arrived, options=options
                )
            ),
            repeats if target else 1,
        )
        gap = results[0].fun - ours.value
        return Row(
            "warm refit, {:,} regions by {} windows".format(*self.start.shape),
            f"{seconds * 1e3:,.1f} ms, {ours.iterations} iterations: {theirs / seconds:,.0f}x",
            f"SciPy {method} {theirs * 1e3:,.0f} ms, {results[0].nfev} evaluations, to within {abs(gap):.4f}",
            f"{target}x" if target else "",
            theirs / seconds >= target and abs(gap) < 0.01 if target else None,
        )


def run() -> Iterator[Row]:
    # First, while this process is small: a child's peak starts from its parent's.
    subprocess.run([sys.executable, "-m", "benchmarks.maps_speed"], cwd=ROOT, check=True)
    megabytes = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
    yield Refit("us-states", 168).row("L-BFGS-B", 5, 5)
    yield Refit("us-counties", 168).row("L-BFGS-B", 1, 10)
    yield Row(
        "peak memory of a process that fits the counties, with intervals",
        f"{megabytes:,.0f} MB",
        target="1,000 MB",
        met=megabytes <= 1000,
    )
    yield Refit("us-states", 24, paper=True).row("BFGS", 5, None)


if __name__ == "__main__":
    refit = Refit("us-counties", 168)
    refit.model.fit(refit.data, WEIGHTS, refit.start.T)
