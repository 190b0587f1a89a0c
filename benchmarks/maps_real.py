"""Maps and `compare` on real data.

Held-out likelihood: the authors of each state and week of GeoCOV19 (or a thinned sample of ILINet's
visits, its last 168 weeks) are split at random in two. Each estimator is tuned and fitted on one half, and
scored by the Poisson log-likelihood of the other half's counts, as a gain over one constant rate. The raw
rate gets half a count of the constant rate, since a zero would score minus infinity.
"""

import csv
import gzip
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.common import DATA, Row
from socioscope.connectors.reference import ReferenceOptions, read_reference
from socioscope.daemon.comparison import compare
from socioscope.daemon.identity import open_context
from socioscope.daemon.results import Counts
from socioscope.daemon.settings import Settings
from socioscope.daemon.stage import Context
from socioscope.models.arrays import Floats
from socioscope.models.regions import load_regions
from socioscope.models.socioscope import Socioscope, transition_matrix

SIGNALS = {
    "vaccine": "vaccin*,vaxx*,pfizer,moderna",
    "testing": "test,tests,tested,testing",
    "mask": "mask*",
    "storm": "snow*,freez*,blizzard",
}
REFERENCES = {"vaccine": ("covid_vaccinations", 0.84), "testing": ("covid_cases", 0.75)}


def held_out(name: str, counts: Floats, totals: Floats) -> Row:
    """Both arrays are windows by states."""
    random = np.random.default_rng(0)
    x, rest = random.binomial(counts.astype(int), 0.5), random.binomial((totals - counts).astype(int), 0.5)
    z = x + rest
    constant = x.sum() / z.sum()

    def gain(rate: Floats) -> float:
        return float(((counts - x) * np.log(rate / constant) - (totals - z) * (rate - constant)).sum())

    def fitted(paper: bool) -> float:
        transition = transition_matrix(np.eye(x.shape[1]), (1, 0, 0))
        model = Socioscope(transition, load_regions("us-states").edges, paper=paper)
        other_kinds = ((0, 0), (0, x.shape[1] + 1))
        data = model.observe(np.pad(x, other_kinds), totals=np.pad(z, other_kinds))
        return gain(model.fit(data, model.tune(data)).places.intensity)

    ours, paper, raw = fitted(False), fitted(True), gain((x + 0.5) / (z + 0.5 / constant))
    return Row(
        f"held-out log-likelihood, {name} ({counts.sum():,.0f} counts)",
        f"{ours:+.1f}",
        f"paper's objective {paper:+.1f}; raw rate {raw:+.1f}",
        "above both",
        ours > max(paper, raw),
    )


def by_state(context: Context, signal: str) -> tuple[Floats, Floats]:
    bins = context.regions.bins
    records = [record for _, record in context.store.results(Counts, signal)]
    both = np.array(
        [(record.dense(record.count, bins), record.dense(record.total, bins)) for record in records]
    )
    counts, totals = bins.by_area(both).swapaxes(0, 1)[..., : bins.regions]
    return counts, totals


def flu_visits(kept: float) -> tuple[Floats, Floats]:
    regions = load_regions("us-states")
    with gzip.open(DATA / "series/ilinet_states.csv.gz", "rt") as file:
        rows = [row for row in csv.DictReader(file) if row["ili"].isdigit() and row["patients"].isdigit()]
    weeks = sorted({(int(row["year"]), int(row["week"])) for row in rows})[-168:]
    numbers = {week: number for number, week in enumerate(weeks)}
    visits = np.zeros((2, len(weeks), len(regions.codes)), int)
    for row in rows:
        week, state = numbers.get((int(row["year"]), int(row["week"]))), regions.find(row["region"])
        if week is not None and state is not None:
            visits[:, week, state] = int(row["ili"]), int(row["patients"]) - int(row["ili"])
    ill, others = np.random.default_rng(0).binomial(visits, kept)
    return ill, ill + others


def run() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        watched = [f"--watch={name}={words}" for name, words in SIGNALS.items()]
        replay = ["replay", str(DATA / "posts/geocov19"), "--state", folder, "--window=7d", *watched]
        subprocess.run([sys.executable, "-m", "socioscope.daemon", *replay], check=True, capture_output=True)
        context = open_context(Settings(state=Path(folder)))
        everywhere = context.regions.bins.all
        for signal in SIGNALS:
            yield held_out(f"GeoCOV19 {signal}", *by_state(context, signal))
        for signal, (series, target) in REFERENCES.items():
            path = DATA / f"series/{series}_states.csv.gz"
            reference = read_reference(path, context.regions, everywhere, ReferenceOptions())
            found = compare(context, signal, everywhere, reference)
            same, best = found.by_lead[0].r, found.by_lead[found.best_lead].r
            yield Row(
                f"`compare`, {signal} against {reference.name}, by week",
                f"r = {same:.2f}; {best:.2f} at a lead of {found.best_lead}",
                target=f"r = {target} in the same week",
                met=round(same, 2) >= target,
            )
    for kept in (1e-4, 1e-3):
        yield held_out(f"ILINet thinned to {kept:.2%}", *flu_visits(kept))
