"""The exported tables: their columns, and their rows from the store."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import repeat
from typing import Any, TypeVar

import numpy as np

from socioscope.daemon.identity import read_identity
from socioscope.daemon.incidents import read_incidents
from socioscope.daemon.results import Counts, Distances, Forecast, Intensity, Mix, Periods, Result
from socioscope.daemon.stage import Context
from socioscope.daemon.store import FOREVER, Store
from socioscope.models.arrays import Floats, Ints
from socioscope.models.bins import KINDS
from socioscope.models.errors import UserError
from socioscope.models.tally import OUTCOMES
from socioscope.models.windows import format_duration, format_time

R = TypeVar("R", bound=Result)
Rows = Iterator[tuple[Any, ...]]


@dataclass(frozen=True)
class Selection:
    """Empty means all. Times select the windows that start in [start, end)."""

    signals: tuple[str, ...] = ()
    areas: tuple[int, ...] = ()
    start: int = -FOREVER
    end: int = FOREVER


@dataclass(frozen=True)
class Table:
    columns: dict[str, type]
    rows: Callable[[Context, Selection], Rows]


def select(
    context: Context, signals: tuple[str, ...], regions: tuple[str, ...], start: int, end: int
) -> Selection:
    """A selection from the names that a user typed."""
    known = context.store.signals(Counts)
    if unknown := [name for name in signals if name not in known]:
        raise UserError(f"there is no signal {unknown[0]!r}; there are {', '.join(known) or 'none yet'}")
    areas = {name: context.regions.find(name) for name in regions}
    if unknown := [name for name, area in areas.items() if area is None]:
        raise UserError(f"{unknown[0]!r} is not a region of {context.regions.spec}")
    return Selection(signals, tuple(area for area in areas.values() if area is not None), start, end)


def read_ledger(store: Store) -> dict[str, int]:
    found = dict(store.db.execute("SELECT outcome, sum(records) FROM ledger GROUP BY outcome"))
    return {outcome: found.get(outcome, 0) for outcome in OUTCOMES}


def _records(context: Context, chosen: Selection, kind: type[R]) -> Iterator[tuple[str, str, R]]:
    for signal in context.store.signals(kind):
        if not chosen.signals or signal in chosen.signals:
            for start, record in context.store.results(kind, signal, chosen.start, chosen.end):
                yield format_time(start), signal, record


def _wanted(chosen: Selection, areas: Ints) -> Ints:
    return np.flatnonzero(np.isin(areas, chosen.areas)) if chosen.areas else np.arange(len(areas))


def _short(values: Floats) -> list[Any]:
    """To six significant digits, which is all that is stored."""
    size = np.where(np.isfinite(values) & (values != 0), np.abs(values), 1).astype(float)
    scale = 10.0 ** np.clip(5 - np.floor(np.log10(size)), 0, 22)
    return (np.round(values * scale) / scale).tolist()  # type: ignore[no-any-return]


def _whole(values: Floats) -> list[Any]:
    return values.astype(np.int64).tolist() if (values % 1 == 0).all() else _short(values)


def _counts(context: Context, chosen: Selection) -> Rows:
    bins, length = context.regions.bins, format_duration(context.grid.seconds)
    regions = np.array([*context.regions.area_codes[:-1], ""], object)[bins.area]
    kinds, counted = np.array(KINDS, object)[bins.kind], read_identity(context.store).unit
    if bins.all in chosen.areas:  # it has no rows of its own
        chosen = replace(chosen, areas=(*chosen.areas, *range(bins.regions)))
    for window, signal, record in _records(context, chosen, Counts):
        rows = _wanted(chosen, bins.area[record.bins])
        held = record.bins[rows]
        unit = counted if record.complete else "given"
        count, total = _whole(record.count[rows]), _whole(record.total[rows])
        about = repeat(unit), repeat(length), repeat(record.exposure)
        yield from zip(repeat(window), repeat(signal), regions[held], kinds[held], count, total, *about)


def _intensity(context: Context, chosen: Selection) -> Rows:
    areas = _wanted(chosen, np.arange(context.regions.bins.areas))
    regions = [context.regions.area_codes[area] for area in areas]
    exposures = {(window, signal): r.exposure for window, signal, r in _records(context, chosen, Counts)}
    for window, signal, record in _records(context, chosen, Intensity):
        values = _short(np.stack((record.estimate, record.low, record.high))[:, areas])
        yield from zip(
            repeat(window), repeat(signal), regions, *values, repeat(exposures.get((window, signal)))
        )


def _ailments(context: Context, chosen: Selection) -> Rows:
    for window, _, mix in _records(context, chosen, Mix):
        shares, posts = _short(mix.shares), _short(mix.posts)
        for row in _wanted(chosen, mix.areas):
            region = context.regions.area_codes[mix.areas[row]]
            yield from zip(repeat(window), repeat(region), mix.ailments, shares[row], posts[row])


def _distances(context: Context, chosen: Selection) -> Rows:
    for window, _, record in _records(context, chosen, Distances):
        rows = _wanted(chosen, record.areas)
        regions = [context.regions.area_codes[area] for area in record.areas[rows]]
        values = _short(np.stack((record.distance, record.score, record.threshold))[:, rows])
        yield from zip(repeat(window), regions, *values)


def _transitions(context: Context, chosen: Selection) -> Rows:
    for start, _, periods in _records(context, chosen, Periods):
        for matrix in periods.matrices:
            if chosen.areas and matrix.area not in chosen.areas:
                continue
            region, notable = (
                context.regions.area_codes[matrix.area],
                set(map(tuple, matrix.notable.tolist())),
            )
            for i, weights in enumerate(_short(matrix.weights)):
                for j, weight in enumerate(weights):
                    kind = "" if (i, j) not in notable else "stable" if i == j else "one-way"
                    ends = periods.ailments[i], periods.ailments[j]
                    yield region, start, *ends, weight, kind, matrix.windows, round(matrix.posts)


def _forecasts(context: Context, chosen: Selection) -> Rows:
    for window, _, forecast in _records(context, chosen, Forecast):
        shares = _short(forecast.shares)
        for row in _wanted(chosen, forecast.areas):
            region = context.regions.area_codes[forecast.areas[row]]
            yield from zip(repeat(window), repeat(region), forecast.ailments, shares[row])


def _alerts(context: Context, chosen: Selection) -> Rows:
    codes = {context.regions.area_codes[area] for area in chosen.areas}
    for it in read_incidents(context.store, start=chosen.start, end=chosen.end):
        of_signal = not chosen.signals or {it.signal, it.signal.partition(":")[0]} & set(chosen.signals)
        if of_signal and (not codes or codes.intersection(it.regions)):
            times = [
                None if time is None else format_time(time) for time in (it.onset, it.raised, it.resolved)
            ]
            figures = _short(np.array([it.observed, it.expected, it.score], float))
            named = it.id, it.kind, it.signal, " ".join(it.regions)
            yield *named, *times, *figures, it.summary, it.severity, " ".join(it.words)


def _rhythm(context: Context, chosen: Selection) -> Rows:
    from socioscope.daemon.rhythm import rhythm_rows

    codes = {context.regions.area_codes[area] for area in chosen.areas}
    for signal in chosen.signals or context.store.signals(Intensity):
        for region, hour, *values in rhythm_rows(context, signal):
            if not codes or region in codes:
                yield signal, region, hour, *_short(np.array(values))


def _rejects(context: Context, _: Selection) -> Rows:
    return context.store.db.execute(
        "SELECT ledger.source, ledger.reason, records, sample FROM ledger LEFT JOIN rejects USING "
        "(source, reason) WHERE outcome = 'rejected' ORDER BY 1, 2"
    )


def _columns(names: str, **others: type) -> dict[str, type]:
    """Text, unless named among the others."""
    return {name: others.get(name, str) for name in names.split()}


_INTERVAL = dict.fromkeys(("intensity", "low", "high"), float)
TABLES = {
    "ledger": Table(
        _columns("outcome records", records=int), lambda c, _: iter(read_ledger(c.store).items())
    ),
    "counts": Table(
        _columns("window signal region kind count total unit length exposure", count=float, total=float),
        _counts,
    ),
    "intensity": Table(_columns("window signal region intensity low high exposure", **_INTERVAL), _intensity),
    "ailments": Table(_columns("window region ailment share posts", share=float, posts=float), _ailments),
    "distances": Table(
        _columns("window region distance score threshold", distance=float, score=float, threshold=float),
        _distances,
    ),
    "transitions": Table(
        _columns(
            "region period_start from to weight kind windows posts", weight=float, windows=int, posts=int
        ),
        _transitions,
    ),
    "forecasts": Table(_columns("window region ailment share", share=float), _forecasts),
    "alerts": Table(
        _columns(
            "id kind signal regions onset raised resolved observed expected score summary severity words",
            observed=float,
            expected=float,
            score=float,
        ),
        _alerts,
    ),
    "rhythm": Table(_columns("signal region hour intensity low high", hour=int, **_INTERVAL), _rhythm),
    "rejects": Table(_columns("source reason records sample", records=int), _rejects),
}
