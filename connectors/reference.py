"""Official figures as they are published: a table with a time, a number and perhaps a region."""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import compress, islice
from pathlib import Path

import numpy as np

from socioscope.connectors.headers import header_key
from socioscope.connectors.reference_periods import Periods, WeekRule, read_periods, year_of_week
from socioscope.connectors.tables import Table, read_table
from socioscope.connectors.times import AmbiguousDateError, DateOrder
from socioscope.models.arrays import Bools, Floats, Ints
from socioscope.models.errors import UserError
from socioscope.models.regions import Regions

MAX_ROWS = 5_000_000
MAX_CELLS = 50_000_000  # areas times periods

_DATES, _WEEKS, _YEARS, _PLACES, _VALUES = map(
    str.split,
    (
        """date weekendingdate weekending weekend weekstart weekbeginning weekcommencing enddate startdate
        reportdate submissiondate daterep day window time datum fecha period yearweek yearmonth""",
        "mmwrweek epiweek isoweek week weeknumber weeknum wk month",
        "mmwryear epiyear isoyear year yr season",
        """region state county fips location jurisdiction area areaname areacode reportingarea province
        country countrycode isocode geovalue geography entity code name""",
        "value newcases cases count ili weightedili admissions hospitalizations doses rate",
    ),
)
_RATE = re.compile(r"%|percent|pct|(?<![a-z])(rate|share|per)(?![a-z])|incidence|positivity|per ?100", re.I)
_NUMBER = re.compile(r"-?\d[\d.,]*(e[-+]?\d+)?|-?[.,]\d+", re.IGNORECASE)
_PADDING = re.compile(r"[\s'’%*†]")
_ALL_GROUPS = re.compile(r"all( \w+)?|total|overall|both( sexes)?", re.IGNORECASE)
_ID = re.compile(r"(^|[\W_])id$", re.IGNORECASE)


@dataclass(frozen=True)
class ReferenceOptions:
    """What the user says of the file. Whatever is None is worked out."""

    value: str | None = None
    per: str | None = None
    cumulative: bool | None = None
    weeks: WeekRule | None = None
    date_order: DateOrder | None = None
    encoding: str | None = None


@dataclass(frozen=True)
class Reference:
    """One area's figures, each for its own period."""

    name: str
    starts: Ints
    seconds: int
    values: Floats  # NaN where there is none
    is_rate: bool  # periods are averaged, not added
    notes: list[str]  # how the file was read


def read_reference(path: Path, regions: Regions, area: int, options: ReferenceOptions) -> Reference:
    table = read_table(
        path, expected=[*_DATES, *_WEEKS, *_YEARS, *_PLACES, *_VALUES], encoding=options.encoding
    )
    rows = Counter(map(tuple, islice(table.rows, MAX_ROWS + 1)))  # a repeated row counts once
    if not 0 < rows.total() <= MAX_ROWS:
        raise UserError(f"{path} must have from 1 to {MAX_ROWS:,} rows under its header")
    columns = list(zip(*rows, strict=True))
    time_columns = _time_columns(table, path)
    times = list(map(_time, *(columns[at] for at in time_columns)))
    others = {at: cells for at, cells in enumerate(columns) if at not in time_columns and any(cells)}
    areas, left_out = _areas(table, others, regions, area)
    value = _value_column(table, others, options.value, path)
    name, repeats = table.header[value], rows.total() - len(rows)
    if repeats and set(columns[value]) == {"1"}:
        raise UserError(f"{path} seems to have a row for each case: add them up for each period first")
    if not (areas == area).any() and (area != regions.bins.all or not _inside(areas, regions).any()):
        raise UserError(f"{path} has no rows for {regions.area_names[area]}" + _listed("; it has", left_out))

    def periods(ending: bool) -> Periods:
        header = " ".join(table.header[at] for at in time_columns)
        try:
            found = read_periods(
                list(dict.fromkeys(times)),
                header,
                options.weeks,
                regions.country == "US",
                options.date_order,
                ending,
            )
        except AmbiguousDateError as error:
            raise UserError(
                f"{path}: {error} may be day first or month first, or start with its year: give --date-order"
            ) from None
        if not found.starts:
            raise UserError(
                f"{path}: {times[0]!r} under {header!r} is not a date, a week such as 2021-W05 or a month"
            )
        return found

    # A row for the whole is believed over the sum of its regions.
    chosen = areas == area if (areas == area).any() else _inside(areas, regions)
    labels = {
        table.header[at]: cells
        for at, cells in others.items()
        if not any(map(_NUMBER.fullmatch, cells[:: 1 + len(cells) // 500])) and at != value
    }
    chosen, groups = _without_double_counts(chosen, list(zip(areas.tolist(), times, strict=True)), labels)

    def figures(column: int, found: Periods) -> tuple[Ints, Ints, Floats]:
        starts = np.array([found.starts.get(time, math.nan) for time in times])
        return _gather(
            areas[chosen], starts[chosen], _numbers(columns[column], table.decimal_comma)[chosen], path
        )

    found = periods(ending=False)
    members, starts, values = figures(value, found)
    cumulative = _is_cumulative(name, values) if options.cumulative is None else options.cumulative
    if cumulative:
        found = periods(ending=True)
        members, starts, values = figures(value, found)
        values = _increments(values, starts, found.seconds)
    is_rate = bool(_RATE.search(name.replace("_", " "))) or any("%" in cell for cell in columns[value][:100])
    if is_rate and groups is not None and not options.per:
        raise UserError(
            f"{path} has several rates for one period and region{_listed(', by', groups)}, and rates do not "
            "add up: keep one group's rows, or give --value and --per the counts and their denominator"
        )
    if options.per:
        per = _value_column(table, others, options.per, path)
        base = figures(per, found)[2]
        base = _increments(base, starts, found.seconds) if cumulative else base
        both = np.isfinite(values + base)
        top, bottom = (np.where(both, part, 0).sum(axis=0) for part in (values, base))
        series, name, is_rate = (
            top / np.where(bottom > 0, bottom, np.nan),
            f"{name} / {table.header[per]}",
            True,
        )
    else:
        series = _combine(
            values, np.append(np.maximum(regions.population, 1), [1, 1])[members] if is_rate else None
        )
    running = "cumulative and so differenced" if cumulative else "not cumulative"
    notes = [f"column {name}, by {found.reading}, {running}"]
    if len(members) > 1:
        notes.append(f"{len(members):,} regions combined" + _listed(", leaving out", left_out))
    elif members[0] != area:
        notes.append(f"only {regions.area_names[members[0]]}" + _listed(", leaving out", left_out))
    if groups is not None:
        notes.append("rows of one period and region added" + _listed(", over", groups))
    if repeats:
        notes.append(f"{repeats:,} of {rows.total():,} rows dropped as repeats")
    if blank := int(np.isnan(series).sum()) - cumulative:
        notes.append(f"{blank:,} of {len(starts):,} periods without a figure")
    if partial := int((np.isnan(values).any(axis=0) & np.isfinite(series)).sum()):
        notes.append(f"{partial:,} of {len(starts):,} periods estimated from the regions that reported")
    if untimed := sum(time not in found.starts for time in times):
        notes.append(f"{untimed:,} of {len(times):,} rows skipped for want of a readable time")
    return Reference(name, starts, found.seconds, series, is_rate, notes)


def _time(*parts: str) -> str:
    if len(parts) == 2 and len(parts[1]) <= 2 and parts[1].isdecimal():
        return f"{year_of_week(parts[0], int(parts[1]))}-{parts[1]}"
    return "-".join(parts)


def _without_double_counts(
    chosen: Bools, cells: Sequence[tuple[int, str]], labels: Mapping[str, Sequence[str]]
) -> tuple[Bools, list[str] | None]:
    """The rows to add, where `All ages` stands for its groups, and the columns that still split a figure."""

    def figures(*split_by: Sequence[str]) -> int:
        return len(set(compress(zip(cells, *split_by, strict=True), chosen)))

    for column in labels.values():
        if totals := set(filter(_ALL_GROUPS.fullmatch, set(column))):
            is_total = np.array([label in totals for label in column])
            totalled = set(compress(cells, chosen & is_total))
            chosen = chosen & (is_total | np.array([cell not in totalled for cell in cells]))
    if (distinct := figures()) == chosen.sum():
        return chosen, None
    return chosen, [header for header, column in labels.items() if figures(column) > distinct]


def _time_columns(table: Table, path: Path) -> list[int]:
    date, week, year = table.column(*_DATES), table.column(*_WEEKS), table.column(*_YEARS)
    if date is None and week is None:
        date = next((at for at, name in enumerate(table.header) if re.search("date|week", name, re.I)), None)
    if date is not None and not (year is not None and header_key(table.header[date]) == "day"):
        return [date]
    month = table.column("month")
    if date is not None and year is not None and month is not None:
        return [year, month, date]
    if week is None:
        raise UserError(
            f"{path} needs a row for each period, with a column named date or week (and year)"
            + _listed("; it has", table.header)
        )
    return [week] if year is None else [year, week]


def _areas(
    table: Table, columns: dict[int, tuple[str, ...]], regions: Regions, default: int
) -> tuple[Ints, list[str]]:
    """Each row's area (-1 if unknown) by the column that places the most, and the names not known."""
    readings = []
    for at, cells in columns.items():
        named = header_key(table.header[at]) in _PLACES
        labels = set(cells)
        if named or not any(map(_NUMBER.fullmatch, labels)):
            found = {label: -1 if (area := regions.find_row(label)) is None else area for label in labels}
            known = set(found.values()) - {-1}
            vague = header_key(table.header[at]) in ("code", "name") and not known
            if (named and not vague) or 2 * len(known) > len(labels):
                unknown = sorted(label for label, area in found.items() if area < 0)
                areas = np.array([found[cell] for cell in cells])
                readings.append(((int(_inside(areas, regions).sum()), len(known)), -at, areas, unknown))
    if not readings:
        return np.full(len(next(iter(columns.values()), ())), default), []
    _, at, areas, unknown = max(readings, key=lambda reading: reading[:2])
    del columns[-at]
    return areas, unknown


def _inside(areas: Ints, regions: Regions) -> Bools:
    return np.asarray((areas >= 0) & (areas < regions.bins.regions))


def _value_column(table: Table, columns: dict[int, tuple[str, ...]], wanted: str | None, path: Path) -> int:
    not_figures = (*_PLACES, *_YEARS, *_WEEKS, *_DATES, "", "unnamed0", "age")
    numeric = [
        at
        for at, cells in columns.items()
        if np.isfinite(_numbers(cells[:: 1 + len(cells) // 500], table.decimal_comma)).mean() > 0.2
        and (wanted or not (header_key(table.header[at]) in not_figures or _ID.search(table.header[at])))
    ]
    at = table.column(wanted) if wanted else table.column(*_VALUES)
    if at not in numeric and not wanted and len(numeric) == 1:
        at = numeric[0]
    if at is None or at not in numeric:
        problem = (
            f"has no column of numbers named {wanted!r}"
            if wanted
            else "needs --value to name the figures' column"
        )
        raise UserError(
            f"{path} {problem}" + _listed("; it has", [table.header[at] for at in numeric] or table.header)
        )
    return at


def _numbers(cells: Sequence[str], decimal_comma: bool) -> Floats:
    """A column's numbers, NaN where suppressed. A mark groups thousands only if it can in every cell."""
    written = {cell: _PADDING.sub("", cell).replace("−", "-") for cell in set(cells)}
    written = {cell: text for cell, text in written.items() if _NUMBER.fullmatch(text)}
    for mark, other in (",.", ".,"):
        marked = [text for text in written.values() if mark in text]
        grouped = re.compile(rf"-?[1-9]\d{{0,2}}([{mark}]\d{{3}})+([{other}]\d+)?")
        likely = mark == "," or decimal_comma or any(text.count(".") + text.count(",") > 1 for text in marked)
        if likely and all(map(grouped.fullmatch, marked)):
            written = {cell: text.replace(mark, "") for cell, text in written.items()}
    plain = {cell: text.replace(",", ".") for cell, text in written.items()}
    numbers = {cell: float(text) for cell, text in plain.items() if text.count(".") < 2}
    values = np.array([numbers.get(cell, math.nan) for cell in cells])
    return np.where(np.abs(values) < 1e18, values, np.nan)


def _gather(areas: Ints, starts: Floats, values: Floats, path: Path) -> tuple[Ints, Ints, Floats]:
    """Areas, period starts and a table of the two. Rows that share both, such as age groups, are added."""
    timed = np.isfinite(starts)
    members, row = np.unique(areas[timed], return_inverse=True)
    periods, column = np.unique(starts[timed].astype(np.int64), return_inverse=True)
    if not 0 < len(members) * len(periods) <= MAX_CELLS:
        raise UserError(f"{path} must have from 1 to {MAX_CELLS:,} figures, as regions times periods")
    known = np.isfinite(values[timed])
    table = np.full((len(members), len(periods)), np.nan)
    table[row[known], column[known]] = 0
    np.add.at(table, (row[known], column[known]), values[timed][known])
    return members, periods, table


def _is_cumulative(name: str, values: Floats) -> bool:
    if re.search(r"cum|ytd|to.?date", name, re.IGNORECASE) and not re.search(
        "incumb|docum", name, re.IGNORECASE
    ):
        return True
    steps = np.diff(values)
    moves = steps[np.isfinite(steps) & (steps != 0)]
    said_new = re.search("new|daily|weekly", name, re.IGNORECASE)
    return not said_new and len(moves) >= 8 and bool((moves > 0).mean() >= 0.95)


def _increments(totals: Floats, starts: Ints, seconds: int) -> Floats:
    """A total that falls below a fifth and stays down has begun a new season. Other falls are corrections."""
    steps = np.diff(totals, prepend=np.nan)
    restarted = (totals < (totals - steps) / 5) & (
        np.nan_to_num(np.roll(totals, -1, axis=1)) < (totals - steps) * 0.9
    )
    steps = np.where(restarted, totals, steps)
    steps[:, 1:][:, np.diff(starts) > 1.5 * seconds] = np.nan
    return steps


def _combine(values: Floats, population: Floats | None) -> Floats:
    """Add the regions' counts, making up for absent ones by their usual part; or average their rates."""
    known, present = np.isfinite(values), np.nan_to_num(values)
    if population is not None:
        weight, present = population, present * (population / population.sum())[:, None]
    else:
        weight = np.abs(present).sum(axis=1) / np.maximum(known.sum(axis=1), 1) + 1e-12
    part = weight @ known / weight.sum()
    return np.asarray(present.sum(axis=0) / np.where(part >= 0.5, part, np.nan))


def _listed(lead: str, names: Sequence[str]) -> str:
    more = f" and {len(names) - 8:,} more" if len(names) > 8 else ""
    return f"{lead} {', '.join(name[:40] or '(blank)' for name in names[:8])}{more}" if names else ""
