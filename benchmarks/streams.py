"""Simulated count streams, and a way to run any counts through the stages that raise alerts."""

import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from socioscope.daemon.identity import create_context
from socioscope.daemon.incidents import IncidentStage, read_incidents
from socioscope.daemon.mixes import MixStage
from socioscope.daemon.results import Counts
from socioscope.daemon.settings import Settings
from socioscope.daemon.stage import AilmentWindow, ClosedWindow, Context, SignalWindow
from socioscope.daemon.surges import SurgeStage
from socioscope.models.alerts import Incident
from socioscope.models.arrays import Floats
from socioscope.models.bins import Bins
from socioscope.models.regions import load_regions
from socioscope.models.windows import DAY, WEEK, Grid

MONDAY = Grid(WEEK).floor(1_700_000_000)
STATES = load_regions("us-states")


def simulate(
    random: np.random.Generator, means: Floats, size: float = np.inf, persistence: float = 0.0
) -> Floats:
    """Counts around `means` (windows first), with variance mean + mean**2 / size.

    The extra variance is gamma noise, or log-normal with a lag-1 autocorrelation of `persistence`.
    """
    if persistence:
        noise = random.standard_normal(np.shape(means))
        for at in range(1, len(noise)):
            noise[at] = persistence * noise[at - 1] + np.sqrt(1 - persistence**2) * noise[at]
        variance = np.log1p(1 / size)
        means = means * np.exp(np.sqrt(variance) * noise - variance / 2)
    elif np.isfinite(size):
        means = means * random.gamma(size, 1 / size, np.shape(means))
    return random.poisson(means).astype(float)


def rhythm(
    windows: int, seconds: int, daily: float = 0.5, weekend: float = 0.7, phase: float = 0.0
) -> Floats:
    """A factor for each window: a daily wave, where windows are short enough, and quieter weekends."""
    days = (np.arange(windows) + 0.5) * seconds / DAY
    wave = 1 + daily * np.sin(2 * np.pi * (days + phase)) * (seconds < DAY)
    return wave * np.where((days % 7 >= 5) & (seconds <= DAY), weekend, 1.0)


def signal_window(
    bins: Bins, counts: ArrayLike, totals: ArrayLike | None = None, *, complete: bool = False
) -> SignalWindow:
    """One count is the whole area's and several are the first regions'. NaN is a missing row."""
    counts = np.atleast_1d(np.asarray(counts, float))
    where = np.array([bins.unlocated]) if len(counts) == 1 else np.arange(len(counts))
    given = ~np.isnan(counts)
    exposure = "population" if totals is None else "authors"
    totals = np.broadcast_to(np.nan if totals is None else totals, counts.shape)
    record = Counts(where[given], counts[given], totals[given], exposure, complete)
    return SignalWindow(record, record.dense(record.count, bins), [])


def closed_windows(
    bins: Bins, seconds: int, counts: Floats, totals: Floats | None = None, start: int = MONDAY
) -> Iterator[ClosedWindow]:
    for at, row in enumerate(counts):
        missing = np.isnan(row).all()
        signals = (
            {} if missing else {"count": signal_window(bins, row, None if totals is None else totals[at])}
        )
        yield ClosedWindow(start + at * seconds, start + (at + 1) * seconds, signals)


def deployment_windows(
    seconds: int, ailments: Floats, watched: Floats, totals: Floats
) -> Iterator[ClosedWindow]:
    """Windows of `health`, its ailments and keyword signals named by their number.

    Counts are by window, region and signal. The `totals` broadcast to `watched`; `health` takes the first's.
    """
    bins, names = STATES.bins, [f"ailment{number}" for number in range(ailments.shape[2])]
    for at, total in enumerate(np.broadcast_to(totals, watched.shape)):
        signals = {"health": signal_window(bins, ailments[at].sum(axis=1), total[:, 0])}
        for name, counts in zip(names, ailments[at].T, strict=True):
            signals[f"health:{name}"] = signal = signal_window(bins, counts, total[:, 0])
            signal.parent = "health"
        mix = AilmentWindow(names, np.array([signals[f"health:{name}"].voices for name in names]))
        for number, counts in enumerate(watched[at].T):
            signals[str(number)] = signal_window(bins, counts, total[:, number])
        yield ClosedWindow(MONDAY + at * seconds, MONDAY + (at + 1) * seconds, signals, mix)


def analyse(context: Context, windows: Iterable[ClosedWindow]) -> list[Incident]:
    """Run the alert stages as the analysis loop does, and return every incident in the store."""
    stages = MixStage(context), SurgeStage(context), IncidentStage(context)
    for window in windows:
        for stage in stages:
            stage.step(window)
    with context.store.transaction():
        for stage in stages:
            stage.save()
    return read_incidents(context.store)


def incidents_in(windows: Iterable[ClosedWindow], seconds: int, **settings: object) -> list[Incident]:
    """The incidents of a new deployment over the US states, in a store of its own."""
    with tempfile.TemporaryDirectory() as folder:
        context = create_context(Settings(state=Path(folder), **settings), seconds)
        with context.store:
            return analyse(context, windows)


def incidents_of(
    counts: Floats, seconds: int, totals: Floats | None = None, start: int = MONDAY, **settings: object
) -> list[Incident]:
    """The incidents of one signal's counts."""
    return incidents_in(closed_windows(STATES.bins, seconds, counts, totals, start), seconds, **settings)
