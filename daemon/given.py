"""Ready-made counts, gathered into a window's Counts."""

from statistics import median

import numpy as np

from socioscope.daemon.results import Counts
from socioscope.daemon.stage import Context
from socioscope.models.bins import KINDS
from socioscope.models.tally import WHOLE_AREA

_SPACINGS = 64


def given_counts(context: Context, start: int) -> dict[str, Counts]:
    rows: dict[str, list[tuple[int, float, float | None, int]]] = {}
    for signal, *row in context.store.db.execute(
        """SELECT signal, bin, sum(count), iif(count(total) = count(*), sum(total), NULL), count(*)
        FROM given WHERE time >= ? AND time < ? GROUP BY signal, bin""",
        (start, context.grid.end(start)),
    ):
        rows.setdefault(signal, []).append(tuple(row))
    due = _rows_due(context, start) if rows else 1.0
    return {signal: _counts(context, np.array(table, float), due) for signal, table in rows.items()}


def _rows_due(context: Context, start: int) -> float:
    """How many rows a whole window has, where the counts are finer than it."""
    times = context.store.db.execute(
        "SELECT DISTINCT time FROM given WHERE time < ? ORDER BY time DESC LIMIT ?",
        (context.grid.end(start), _SPACINGS),
    ).fetchall()
    spacings = [later - earlier for (later,), (earlier,) in zip(times, times[1:], strict=False)]  # noqa: RUF007
    return max(context.grid.seconds / median(spacings), 1.0) if spacings else 1.0


def _counts(context: Context, table: np.ndarray, due: float) -> Counts:  # type: ignore[type-arg]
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
    chosen = context.settings.exposure
    if chosen != "population" and not np.isnan(total).any():
        return Counts(bins.astype(np.uint16), count, total, "authors", complete=False)
    scale = (min(float(table[:, 3].mean()) / due, 1.0),) * len(KINDS)
    return Counts(bins.astype(np.uint16), count, total, "population", complete=False, scale=scale)
