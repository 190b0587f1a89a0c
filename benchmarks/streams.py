"""Simulated count streams, and a way to run any counts through the surge and incident stages."""

import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from socioscope.daemon.identity import create_context
from socioscope.daemon.incidents import IncidentStage, read_incidents
from socioscope.daemon.results import Counts
from socioscope.daemon.settings import Settings
from socioscope.daemon.stage import ClosedWindow, Context, SignalWindow
from socioscope.daemon.surges import SurgeStage
from socioscope.models.alerts import Incident
from socioscope.models.arrays import Floats
from socioscope.models.bins import Bins
from socioscope.models.windows import DAY, WEEK, Grid

MONDAY = Grid(WEEK).floor(1_700_000_000)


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


def analyse(context: Context, windows: Iterable[ClosedWindow]) -> list[Incident]:
    """Run the two stages as the analysis loop does, and return every incident in the store."""
    stages = SurgeStage(context), IncidentStage(context)
    for window in windows:
        for stage in stages:
            stage.step(window)
    with context.store.transaction():
        for stage in stages:
            stage.save()
    return read_incidents(context.store)


def incidents_of(
    counts: Floats, seconds: int, totals: Floats | None = None, start: int = MONDAY, **settings: object
) -> list[Incident]:
    """The incidents of one signal's counts, in a store of their own."""
    with tempfile.TemporaryDirectory() as folder:
        context = create_context(Settings(state=Path(folder), **settings), seconds)
        with context.store:
            return analyse(context, closed_windows(context.regions.bins, seconds, counts, totals, start))
