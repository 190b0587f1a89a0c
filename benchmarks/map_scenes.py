"""Simulated counts for the map benchmarks and tests, after the paper's synthetic experiment."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from socioscope.models.arrays import Floats, Ints
from socioscope.models.regions import Regions, load_regions
from socioscope.models.socioscope import transition_matrix
from socioscope.models.socioscope_graph import Matrix
from socioscope.models.windows import HOUR, format_time

TARGET_POSTS = 56 + 1106 + 1030  # the paper's three sums
ALL_POSTS = 20_000_000


@dataclass(frozen=True)
class Scene:
    codes: list[str]
    edges: Ints
    population: Floats  # g, windows by places
    truth: Floats  # f, the same

    def draw(self, transition: Matrix, seed: int) -> tuple[Floats, Floats]:
        """Target posts and all posts, by window and detector bin."""
        random = np.random.default_rng(seed)
        counts = random.poisson(transition @ (self.truth * self.population).T).T
        others = random.poisson(transition @ ((1 - self.truth) * self.population).T).T
        return counts.astype(float), (counts + others).astype(float)

    def error(self, estimate: Floats) -> float:
        return float(((estimate - self.truth) ** 2).sum() / (self.truth**2).sum())

    def score(self, exported: Iterable[Mapping[str, str]]) -> tuple[float, float]:
        """The error of exported intensity rows, and how often their intervals cover the truth."""
        rows = {(row["window"], row["region"]): row for row in exported}
        estimate, low, high = (
            np.array(
                [[float(rows[_hour(at), code][part]) for code in self.codes] for at in range(len(self.truth))]
            )
            for part in ("intensity", "low", "high")
        )
        return self.error(estimate), float(((low <= self.truth) & (self.truth <= high)).mean())


def write_counts(path: Path, scene: Scene, seed: int) -> None:
    """A draw in which every profile is right, as a table of ready-made hourly counts."""
    counts, totals = scene.draw(transition_matrix(np.eye(len(scene.codes))), seed)
    bins = [*(f"{code},{kind}" for kind in ("gps", "profile") for code in scene.codes), ",none"]
    rows = (
        f"{_hour(window)},target,{bins[at]},{counts[window, at]:.0f},{totals[window, at]:.0f}\n"
        for window, at in np.ndindex(counts.shape)
    )
    path.write_text("window,signal,region,kind,count,total\n" + "".join(rows))


def _hour(number: int) -> str:
    return format_time(1_700_006_400 + number * HOUR)


def two_gaussians(regions: Regions, kept: Ints, windows: int, posts: float = TARGET_POSTS) -> Scene:
    """An intensity that is constant in time, with a peak on Washington and one on New York."""
    lon, lat = regions.centroids[kept].T
    shape = sum(np.exp(-((lon - x) ** 2 + (lat - y) ** 2) / (2 * 7.0**2)) for x, y in ((-120, 47), (-75, 43)))
    awake = 1 + 0.7 * np.sin(2 * np.pi * (np.arange(windows) - 11) / 24)
    population = np.outer(awake, np.maximum(regions.population[kept], 1))
    population *= ALL_POSTS * windows / 24 / population.sum()
    shape = np.maximum(shape, 1e-3)
    truth = np.tile(shape * posts / (population @ shape).sum(), (windows, 1))
    number = np.full(len(regions.codes), -1)
    number[kept] = np.arange(len(kept))
    edges = number[regions.edges]
    return Scene([regions.codes[at] for at in kept], edges[(edges >= 0).all(axis=1)], population, truth)


def paper_scene() -> Scene:
    """The 48 adjoining states and the District of Columbia, by 24 hours."""
    regions = load_regions("us-states")
    return two_gaussians(regions, np.unique(regions.edges), 24)
