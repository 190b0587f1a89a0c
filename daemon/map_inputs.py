"""From stored counts to Socioscope's model and observations."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from socioscope.daemon.results import Counts, Exposure
from socioscope.models.arrays import Floats
from socioscope.models.bins import KINDS, Bins
from socioscope.models.regions import Regions
from socioscope.models.socioscope import Mislocation, Observations, Socioscope, transition_matrix


@dataclass(frozen=True)
class Tallies:
    """A signal's counts as rows of windows by detector bins."""

    exposure: Exposure
    counts: Floats
    # Authors, or for a population exposure the windows' worth of it. Zero where a bin is missing.
    exposed: Floats


def spread(records: Mapping[int, Counts], rows: int, exposure: Exposure, bins: Bins) -> Tallies:
    """Lay records out by their row numbers. Other rows, and records of another exposure, are missing."""
    counts, exposed, scale = (
        np.zeros((rows, bins.size)),
        np.zeros((rows, bins.size)),
        np.zeros((rows, len(KINDS))),
    )
    for row, record in records.items():
        if record.exposure == exposure:
            scale[row] = record.scale
            counts[row][record.bins] = record.count
            if exposure == "authors":
                exposed[row][record.bins] = record.total
            else:
                exposed[row][slice(None) if record.complete else record.bins] = 1
    if exposure == "authors":
        # A count and its total are estimated apart once their sets are full, so they may cross.
        exposed = np.maximum(exposed, counts)
    exposed *= scale[:, bins.kind]
    seen = exposed > 0  # false too where a total is NaN
    return Tallies(exposure, np.where(seen, counts, 0), np.where(seen, exposed, 0))


def build_model(
    tallies: Tallies, regions: Regions, mislocation: Mislocation, *, cyclic: bool = False
) -> tuple[Socioscope, Observations]:
    """The model, with P's shares of each kind learned from these same windows."""
    bins = regions.bins
    people = np.maximum(regions.population, 1.0)
    if tallies.exposure == "authors":
        population = np.append(people, people.mean() / 100)
        shares = np.bincount(bins.kind, tallies.exposed.sum(axis=0)).astype(float)
    else:
        # Nobody knows how many live elsewhere, so its figure is per head of the regions too.
        abroad = tallies.counts[:, bins.area == bins.elsewhere].any()
        population = np.append(people, people.sum() * abroad)
        reach = tallies.exposed.sum(axis=0) * np.append(population, population.sum())[bins.area]
        reached = np.bincount(bins.kind, reach).astype(float)
        counts = np.bincount(bins.kind, tallies.counts.sum(axis=0))
        shares = counts / np.maximum(reached, 1) if counts.any() else reached
    shares = shares / shares.sum() if shares.any() else np.full(len(KINDS), 1 / len(KINDS))
    transition = transition_matrix(mislocation.matrix(), shares)
    model = Socioscope(transition, regions.edges, cyclic=cyclic, outside=True)
    if tallies.exposure == "authors":
        return model, model.observe(tallies.counts, totals=tallies.exposed, population=population)
    return model, model.observe(tallies.counts, population=population, coverage=tallies.exposed)
