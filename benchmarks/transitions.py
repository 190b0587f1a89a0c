"""TM-ATAM beside its baselines, and a change in one state found through a whole replay.

Perplexity is what `socioscope evaluate` reports, as a geometric mean over its rows. The simulated stream
has 60 days in six states, where 80% of each of five ailments passes to the next one every day. TM-LDA
is the published one, by plain least squares. TM-LDA+ is given our estimator, and is no part of the target.
The replay is of simulated posts on default settings:
100 ill people a day in each of twelve states, with one of five ailments doubling in Ohio on day 15.
"""

import csv
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.common import DATA, Row
from socioscope.connectors.archive import find_pieces
from socioscope.connectors.scenario import Outbreak, Scenario, Transition
from socioscope.connectors.simulator import Simulator
from socioscope.daemon.evaluation import MODELS, evaluate
from socioscope.daemon.incidents import read_incidents
from socioscope.daemon.replay import replay
from socioscope.daemon.settings import Settings
from socioscope.models.windows import DAY, format_time

AILMENTS = ("flu", "cold", "allergies", "stomach", "headache")
STATES = tuple(
    f"US-{code}" for code in ("TX", "CA", "NY", "FL", "OH", "WA", "IL", "GA", "AZ", "CO", "MA", "MN")
)
_ALL_ILL = Scenario(
    ill=1, mentions=0, abroad=0, gps=0, places=1, ailments=AILMENTS, bots=0, campaigns_per_day=0
)
TRANSITIONS = replace(
    _ALL_ILL,
    seed=1,
    length=60 * DAY,
    posts_per_hour=25,
    regions=STATES[:6],
    transitions=tuple(Transition(AILMENTS[k - 1], AILMENTS[k], 0.8) for k in range(len(AILMENTS))),
)
DOUBLING = replace(
    _ALL_ILL,
    length=21 * DAY,
    posts_per_hour=50,
    regions=STATES,
    outbreaks=(Outbreak("stomach", ("US-OH",), 14 * DAY, 7 * DAY, 2),),
)


def write_archive(scenario: Scenario, folder: Path) -> Path:
    with (path := folder / "posts.csv").open("w", encoding="utf-8", newline="") as file:
        table = csv.writer(file)
        table.writerow(["time", "author", "text", "location"])
        for _, drafts in Simulator(scenario).hours():
            table.writerows(
                (format_time(it.post.time), it.post.author, it.post.text, it.post.place) for it in drafts
            )
    return path


def _perplexity_row(name: str, archive: Path, *, must_win: bool = False, every_post: bool = False) -> Row:
    evaluation = evaluate([archive], Settings(), every_post=every_post)
    ours, *others = np.exp(np.log([region.perplexities for region in evaluation.regions]).mean(axis=0))
    return Row(
        f"Held-out perplexity, {name} ({evaluation.posts:,} posts)",
        f"{ours:.1f}",
        ", ".join(f"{model} {score:.1f}" for model, score in zip(MODELS[1:], others, strict=True)),
        "below ATAM, TM-LDA and LDA" if must_win else "",
        bool(ours < min(others[:3])) if must_win else None,
    )


def _replay_row(folder: Path) -> Row:
    archive, settings = write_archive(DOUBLING, folder), Settings(state=folder / "state")
    context, _ = replay(settings, find_pieces([archive], settings.read_options), [archive], lambda *_: None)
    with context.store as store:
        changes = [incident for incident in read_incidents(store) if incident.kind == "change"]
    (outbreak,) = DOUBLING.outbreaks
    days = [
        (incident.raised - DOUBLING.start - outbreak.start) / DAY
        for incident in changes
        if "US-OH" in incident.regions and incident.shifts[0].ailment == outbreak.ailment
    ]
    return Row(
        "Days to a change alert that names the doubled ailment and its state, simulated replay",
        f"{min(days):g}, with {len(changes) - len(days)} other change alerts" if days else "none",
        target="within 7",
        met=bool(days) and 0 < min(days) <= 7,
    )


def run() -> Iterator[Row]:
    with TemporaryDirectory() as name:
        yield _replay_row(Path(name))
        yield _perplexity_row("simulated transitions", write_archive(TRANSITIONS, Path(name)), must_win=True)
    if (archive := DATA / "posts" / "geocov19").exists():
        yield _perplexity_row("geocov19's health posts", archive)
        yield _perplexity_row("all of geocov19's US posts", archive, every_post=True)
