"""A stored signal and official figures, brought to the same periods and compared."""

import calendar
import re
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np

from socioscope.connectors.reference import Reference
from socioscope.daemon.given import weekday_of_counts
from socioscope.daemon.identity import read_identity
from socioscope.daemon.intake import read_sources
from socioscope.daemon.map_inputs import spread
from socioscope.daemon.results import Counts, Coverage, Intensity
from socioscope.daemon.stage import Context
from socioscope.models.arrays import Floats, Ints
from socioscope.models.comparison import FEWEST_PAIRS, Correlation, Nowcast, correlate, earlier, nowcast
from socioscope.models.errors import UserError
from socioscope.models.windows import DAY, MONTH, WEEK, Grid

LEADS = range(-6, 7)

_FEWEST_WEEKS = 12  # with a shorter overlap, daily figures are compared by day
_ENOUGH_OF_A_PERIOD = 0.5


@dataclass(frozen=True)
class Comparison:
    signal: str
    area: str
    unit: str
    reference: Reference
    period: str  # "week", "day" and so on
    dates: list[str]
    observed: Floats
    official: Floats
    by_lead: dict[int, Correlation]
    of_changes: Correlation | None
    of_map: Correlation | None
    nowcast: Nowcast | None

    @property
    def best_lead(self) -> int:
        return max(self.by_lead, key=lambda lead: (self.by_lead[lead].r, -abs(lead)))


def compare(context: Context, signal: str, area: int, reference: Reference) -> Comparison:
    """The signal is taken as observed: the smoothed map has seen later windows, which would flatter it."""
    window = context.grid.seconds
    starts, counts, exposed, mapped, seen, unit = _signal(context, signal, area)
    name = context.regions.area_names[area]
    if not len(starts):
        raise UserError(f"{signal} has no counts for {name}")
    overlap = min(starts[-1], reference.starts[-1]) - max(starts[0], reference.starts[0])
    seconds = max(window, reference.seconds)
    if seconds == DAY and overlap >= _FEWEST_WEEKS * WEEK:
        seconds = WEEK
    # The coarser of the two sets the periods, and the other's go where their middles fall.
    grid = Grid(seconds)
    offset = 0
    if seconds == reference.seconds != MONTH:
        offset = int(
            np.median(reference.starts - np.array([grid.floor(start) for start in reference.starts]))
        )
    ours, theirs = (
        np.array([grid.index(time + length / 2 - offset) for time in times.tolist()])
        for times, length in ((starts, window), (reference.starts, reference.seconds))
    )
    first, size = ours[0], ours[-1] - ours[0] + 1

    def mean(periods: Ints, values: Floats, weights: Floats, lengths: Floats) -> Floats:
        known = np.isfinite(values) & (periods >= first) & (periods < first + size)
        length, total, weight = (
            np.bincount(periods[known] - first, part[known], size)
            for part in (lengths, values * weights, weights)
        )
        return np.asarray(total / np.where(length >= _ENOUGH_OF_A_PERIOD * seconds, weight, np.nan))

    observed = mean(ours, counts / exposed, exposed, seen * window)
    official = mean(theirs, reference.values, np.ones(len(theirs)), np.full(len(theirs), reference.seconds))
    official *= 1 if reference.is_rate else seconds / reference.seconds
    shared = np.flatnonzero(np.isfinite(observed + official))
    period = {DAY: "day", WEEK: "week", MONTH: "month"}.get(seconds, f"{seconds // DAY}-day period")
    if len(shared) < FEWEST_PAIRS:
        raise UserError(
            f"{signal} ({_date(starts[0])} to {_date(starts[-1])}) and the reference "
            f"({_date(reference.starts[0])} to {_date(reference.starts[-1])}) have {len(shared)} {period}s "
            f"in common; at least {FEWEST_PAIRS} are needed"
        )
    span = slice(shared[0], shared[-1] + 1)
    observed, official = observed[span], official[span]
    # A lead that loses over a third of the pairs is not comparable with the others.
    leads = [lead for lead in LEADS if 3 * abs(lead) <= len(observed)]
    by_lead = {lead: found for lead in leads if (found := correlate(observed, official, lead))}
    if 0 not in by_lead:
        still = signal if np.nanmax(observed) == np.nanmin(observed) else reference.name
        raise UserError(
            f"{still} does not vary in {name} over the shared {period}s, so nothing can follow it"
        )
    return Comparison(
        signal,
        name,
        unit,
        reference,
        period,
        [_date(grid.start(index) + offset) for index in range(first, first + size)[span]],
        observed,
        official,
        by_lead,
        correlate(observed - earlier(observed, 1), official - earlier(official, 1)),
        correlate(mean(ours, mapped, exposed, seen * window)[span], official),
        nowcast(observed, official),
    )


def _signal(context: Context, signal: str, area: int) -> tuple[Ints, Floats, Floats, Floats, Floats, str]:
    """By closed window: its start, count, exposure, map estimate and the part seen. Then the unit."""
    store, bins = context.store, context.regions.bins
    latest = store.latest(Counts, signal)
    exposure = latest[1].exposure if latest else "authors"
    covered = {start: coverage.fraction for start, coverage in store.results(Coverage, "")}
    mapped = {start: found.estimate[area] for start, found in store.results(Intensity, signal)}
    mine = bins.area != bins.elsewhere if area == bins.all else bins.area == area
    rows = []
    for start, record in store.results(Counts, signal):
        window = spread({0: record}, 1, exposure, bins)
        if start in covered and (exposed := window.exposed[0, mine]).any():
            # Against population the series is the count itself, made up for lost time.
            size = exposed.sum() if exposure == "authors" else exposed.max()
            rows.append(
                (start, window.counts[0, mine].sum(), size, mapped.get(start, np.nan), covered[start])
            )
    starts, counts, sizes, estimates, seen = np.array(rows).reshape(-1, 5).T
    unit = f"share of {read_identity(store).unit}" if exposure == "authors" else "count per window"
    if latest and not latest[1].complete and exposure == "authors":
        unit = "share of the total"
    if latest and not latest[1].complete:
        starts += _days_into_window(context) * DAY
    return starts.astype(np.int64), counts, sizes, estimates, seen, unit


def _days_into_window(context: Context) -> int:
    """Where the weeks of ready-made counts truly start, by the rule that the reference is read by."""
    weekday = weekday_of_counts(context)
    formats = [name for status in read_sources(context.store).values() for name in status.formats]
    ending = weekday == calendar.SATURDAY or any(re.search(r"(?i)time=[^,]*end", name) for name in formats)
    return weekday - 6 * ending


def _date(time: float) -> str:
    return datetime.fromtimestamp(time, UTC).date().isoformat()
