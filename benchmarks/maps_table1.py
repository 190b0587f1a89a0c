"""The paper's Table 1, on simulated counts: the median relative error over 20 seeds.

49 regions by 24 hours hold about 2,200 target posts, from an intensity of two Gaussians. The paper's own
intensity, population and M are not published, so the errors compare in size only. M is estimated from the
profile pairs by this package's locator. Estimators iii to vi use the paper's objective, start and grid,
with one fifth of the events held out. The last rows take M as the identity, and go through `replay` and
`export` as ready-made counts, on 5 seeds.
"""

import csv
import gzip
import io
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.common import DATA, Row
from benchmarks.map_scenes import Scene, paper_scene, write_counts
from socioscope.models.arrays import Floats
from socioscope.models.locator import Locator
from socioscope.models.records import Post
from socioscope.models.regions import load_regions
from socioscope.models.socioscope import Socioscope, transition_matrix

SEEDS, REPLAYED_SEEDS = 20, 5
PUBLISHED = {
    "(i) scaled x1": 14.11,
    "(ii) scaled x1/z1": 46.73,
    "(iii) Socioscope with x1": 0.17,
    "(iv) Socioscope with x1 + x2": 1.83,
    "(v) Socioscope with x1, x2": 0.16,
    "(vi) Socioscope with x1, x2, x3": 0.12,
}


def mislocation(scene: Scene) -> Floats:
    regions = load_regions("us-states")
    with gzip.open(DATA / "geo/profile_pairs.csv.gz", "rt", encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if f"US-{row['true_state']}" in scene.codes]
    posts = [Post("", 0, "", "", profile=row["profile_location"]) for row in rows]
    declared = regions.bins.area[Locator(regions).locate(posts, "off")[0]]
    users = np.zeros((len(scene.codes),) * 2)
    for row, area in zip(rows, declared, strict=True):
        if (code := regions.area_codes[area]) in scene.codes:
            users[scene.codes.index(code), scene.codes.index(f"US-{row['true_state']}")] += 1
    return users / users.sum(axis=0)


def estimates(scene: Scene, chances: Floats, seed: int) -> Iterator[Floats]:
    """The six estimators in order, and then the daemon's model."""
    places = len(scene.codes)
    x, z = scene.draw(transition_matrix(chances), seed)
    x1, x2, z1 = x[:, :places], x[:, places:-1], z[:, :places]

    def fitted(shares: tuple[float, ...], counts: Floats) -> Floats:
        model = Socioscope(transition_matrix(chances, shares), scene.edges, paper=True, cyclic=True)
        counts = np.pad(counts, ((0, 0), (0, x.shape[1] - counts.shape[1])))
        data = model.observe(counts, population=z1 / 0.03)
        return model.fit(data, model.tune(data, folds=1, seed=seed)).places.intensity

    yield x1 / z1.mean()
    yield x1 / np.maximum(z1, 1)
    yield fitted((0.03, 0, 0), x1)
    yield fitted((0.5, 0, 0), x1 + x2)
    yield fitted((0.03, 0.47, 0), x[:, :-1])
    yield fitted((0.03, 0.47, 0.5), x)
    model = Socioscope(transition_matrix(chances), scene.edges)
    yield model.fit(model.observe(x, totals=z)).places.intensity


def replayed(scene: Scene, seed: int) -> tuple[float, float]:
    """The relative error, and how often the intervals cover the truth."""
    with tempfile.TemporaryDirectory() as folder:
        write_counts(Path(folder, "counts.csv"), scene, seed)
        for arguments in (["replay", "counts.csv", "--window=1h"], ["export", "intensity"]):
            command = [sys.executable, "-m", "socioscope.daemon", *arguments, "--state=state"]
            output = subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout
    return scene.score(csv.DictReader(io.StringIO(output)))


def run() -> Iterator[Row]:
    scene = paper_scene()
    chances = mislocation(scene)
    yield Row("M's mean diagonal", f"{chances.diagonal().mean():.2f}")
    errors = np.median(
        [list(map(scene.error, estimates(scene, chances, seed))) for seed in range(SEEDS)], axis=0
    )
    for (name, published), error in zip(PUBLISHED.items(), errors, strict=False):
        full = name.startswith("(vi)")
        yield Row(
            name, f"{error:.3f}", f"the paper {published}", "0.12" * full, error <= 0.12 if full else None
        )
    yield Row("the daemon's model", f"{errors[-1]:.3f}", target="0.06", met=errors[-1] <= 0.06)
    errors, covered = np.array([replayed(scene, seed) for seed in range(REPLAYED_SEEDS)]).T
    yield Row("through `replay`", f"{np.median(errors):.3f}", target="0.06", met=np.median(errors) <= 0.06)
    yield Row(
        "its intervals cover the truth",
        f"{covered.mean():.1%} (by seed, {covered.min():.0%} to {covered.max():.0%})",
        target="90% to 98%",
        met=0.9 <= covered.mean() <= 0.98,
    )
