"""Ready-made counts, gathered into a window's Counts."""

from itertools import pairwise
from statistics import median, mode

import numpy as np

from socioscope.daemon.results import Counts
from socioscope.daemon.stage import Context
from socioscope.daemon.store import Store
from socioscope.models.arrays import Floats
from socioscope.models.bins import KINDS
from socioscope.models.tally import BY_POPULATION, WHOLE_AREA
from socioscope.models.windows import DAY, WEEK

_SPACINGS = 64
_BLANK_WINDOWS = 4  # with no total, after which the series is taken to have none


def given_counts(context: Context, start: int) -> dict[str, Counts]:
    rows: dict[str, list[tuple[int, float, float | None, int, int]]] = {}
    for signal, *row in context.store.db.execute(
        """SELECT signal, bin, sum(count), iif(count(total) = count(*), sum(total), NULL), count(*),
        max(of_authors) FROM given WHERE time >= ? AND time < ? GROUP BY signal, bin""",
        (start, context.grid.end(start)),
    ):
        rows.setdefault(signal, []).append(tuple(row))
    due, found = _rows_due(context, start) if rows else 1.0, {}
    for signal, cells in rows.items():
        table, exposure = np.array(cells, float), context.settings.exposure
        if exposure == "auto" and (table[:, 4] == BY_POPULATION).any():
            exposure = "population"
        blank = np.isnan(table[:, 2])
        if exposure != "population" and blank.any():
            # One blank total must not change what the whole series is measured against.
            if _has_totals(context, signal, start):
                table = table[~blank]
            else:
                exposure = "population"
        if len(table):
            found[signal] = _counts(context, table, due, exposure == "population")
    return found


def spacing_of_counts(store: Store) -> int:
    """The usual step between ready-made counts, or 0."""
    times = [time for (time,) in store.db.execute("SELECT DISTINCT time FROM given ORDER BY time")]
    steps: list[int] = [round(later - earlier) for earlier, later in pairwise(times)]
    return mode(steps or [0])


def weekday_of_counts(context: Context) -> int:
    """How many days into their windows weekly counts are dated; 0 for any others."""
    if not context.grid.seconds == spacing_of_counts(context.store) == WEEK:
        return 0
    times = context.store.db.execute("SELECT DISTINCT time FROM given")
    return mode(int(time - context.grid.floor(time)) // DAY for (time,) in times)


def _has_totals(context: Context, signal: str, start: int) -> bool:
    return bool(
        context.store.db.execute(
            "SELECT 1 FROM given WHERE time >= ? AND time < ? AND signal = ? AND total NOT NULL LIMIT 1",
            (start - _BLANK_WINDOWS * context.grid.seconds, context.grid.end(start), signal),
        ).fetchone()
    )


def _rows_due(context: Context, start: int) -> float:
    """How many rows a whole window has, where the counts are finer than it."""
    times = context.store.db.execute(
        "SELECT DISTINCT time FROM given WHERE time < ? ORDER BY time DESC LIMIT ?",
        (context.grid.end(start), _SPACINGS),
    ).fetchall()
    spacings = [later - earlier for (later,), (earlier,) in pairwise(times)]
    return max(context.grid.seconds / median(spacings), 1.0) if spacings else 1.0


def _counts(context: Context, table: Floats, due: float, by_population: bool) -> Counts:
    numbering = context.regions.bins
    bins, values = table[:, 0].astype(np.intp), table[:, 1:3]
    if bins[0] == WHOLE_AREA:
        # The whole includes its regions, so only what they leave over is unlocated.
        whole, bins, values = values[0], bins[1:], values[1:]
        inside = numbering.area[bins] != numbering.elsewhere
        rest = np.maximum(whole - values[inside].sum(axis=0), 0)
        if numbering.unlocated not in bins and (not inside.any() or np.nansum(rest) > 0):
            bins, values = np.append(bins, numbering.unlocated), np.vstack((values, rest))
    count, total = values.T
    if not by_population:
        return Counts(bins.astype(np.uint16), count, total, "authors", complete=False)
    scale = (min(float(table[:, 3].mean()) / due, 1.0),) * len(KINDS)
    return Counts(bins.astype(np.uint16), count, total, "population", complete=False, scale=scale)
