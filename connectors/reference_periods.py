"""The periods of official figures: days, ISO or MMWR weeks, months, or dates that stand for any of them."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from itertools import pairwise
from statistics import median_low
from typing import Literal

from socioscope.connectors.times import MONTH_NAMES, AmbiguousDateError, DateOrder, TimeReader
from socioscope.models.windows import DAY, MONTH, WEEK, Grid

WeekRule = Literal["iso", "mmwr"]

_WEEK = re.compile(r"(\d{4})(?:\.0)?[-_/ ]*(w|wk|week|ew|kw|s)?[-_ ]*(\d\d?)(?:\.0)?", re.IGNORECASE)
_WEEK_FIRST = re.compile(r"(?:w|wk|week|ew|kw) ?(\d\d?)[-/, ]+(\d{4})", re.IGNORECASE)
_SEASON = re.compile(r"(\d{4})[-/–](?:\d\d){1,2}")
_NAMED_MONTH = re.compile(
    rf"(?:(\d{{4}})\W+)?({'|'.join(MONTH_NAMES)})[a-z]*(?:\W+(\d{{4}}|\d\d))?", re.IGNORECASE
)
_EPOCH = date(1970, 1, 1)
_SATURDAY = 2  # in days from a Thursday, which the epoch was


@dataclass(frozen=True)
class Periods:
    starts: dict[str, int]  # by the cell as written; cells that are no time are absent
    seconds: int  # MONTH for calendar months
    reading: str  # how the cells were understood, for people


def read_periods(
    cells: Sequence[str],
    header: str,
    rule: WeekRule | None,
    in_us: bool,
    order: DateOrder | None,
    ending: bool,
) -> Periods:
    """`cells` are the distinct times. With `ending`, a date closes its period unless the header says not."""
    header = header.casefold()
    numbered = {cell: parts for cell in cells if (parts := _year_and_number(cell))}
    if len(numbered) * 2 <= len(cells):
        return _dates(cells, header, order, ending)
    lettered = any(letter for _, letter, _ in numbered.values())
    weekly = lettered or re.search("week|wk|woche|sema", header) or max(n for *_, n in numbered.values()) > 12
    if not weekly:
        months = {cell: year * 12 + month - 1 for cell, (year, _, month) in numbered.items() if month}
        return Periods({cell: Grid(MONTH).start(month) for cell, month in months.items()}, MONTH, "months")
    weeks = {cell: (year, week) for cell, (year, _, week) in numbered.items()}
    rule = rule or week_rule(header, list(weeks.values()), "w" in "".join(numbered).lower(), in_us)
    starts = {cell: week_start(*week, rule) for cell, week in weeks.items() if week_exists(*week, rule)}
    return Periods(starts, WEEK, f"{rule.upper()} weeks")


def _year_and_number(cell: str) -> tuple[int, str, int] | None:
    if match := _WEEK_FIRST.fullmatch(cell):
        cell = f"{match[2]}-W{match[1]}"
    elif (match := _NAMED_MONTH.fullmatch(cell)) and bool(match[1]) != bool(match[3]):
        year = match[1] or f"20{match[3]}"[-4:]
        cell = f"{year}-{MONTH_NAMES.index(match[2].title()) + 1}"
    match = _WEEK.fullmatch(cell)
    return (int(match[1]), match[2], int(match[3])) if match and 1900 <= int(match[1]) < 2200 else None


def year_of_week(year: str, week: int) -> str:
    """A season such as 2021/22 turns at midsummer. Anything else is returned as it is."""
    match = _SEASON.fullmatch(year.strip())
    return str(int(match[1]) + (week <= 26)) if match else year


def week_rule(header: str, weeks: list[tuple[int, int]], iso_spelling: bool, in_us: bool) -> WeekRule:
    if "iso" in header:
        return "iso"
    if "mmwr" in header or "epi" in header:
        return "mmwr"
    iso, mmwr = (sum(week_exists(*week, rule) for week in weeks) for rule in ("iso", "mmwr"))
    if iso != mmwr:  # the two have a week 53 in different years
        return "iso" if iso > mmwr else "mmwr"
    return "mmwr" if in_us and not iso_spelling else "iso"


def week_start(year: int, week: int, rule: str) -> int:
    """Week 1 holds the 4th of January. ISO weeks begin on Monday and MMWR weeks on Sunday."""
    fourth = date(year, 1, 4)
    into_week = fourth.weekday() if rule == "iso" else fourth.isoweekday() % 7
    return ((fourth - _EPOCH).days - into_week) * DAY + (week - 1) * WEEK


def week_exists(year: int, week: int, rule: str) -> bool:
    return week >= 1 and week_start(year, week, rule) < week_start(year + 1, 1, rule)


def _dates(cells: Sequence[str], header: str, order: DateOrder | None, ending: bool) -> Periods:
    reader, days = TimeReader(order), {}
    for cell in cells:  # only to let every date vote on the order of day and month
        with suppress(ValueError):
            reader.read(cell)
    for cell in cells:
        try:
            days[cell] = int(reader.read(cell) // DAY)
        except AmbiguousDateError:
            raise
        except ValueError:
            continue
    spacing = median_low([after - before for before, after in pairwise(sorted(set(days.values())))] or [1])
    if spacing == 1:
        return Periods({cell: day * DAY for cell, day in days.items()}, DAY, "days")
    if 28 <= spacing <= 31:
        return Periods({cell: Grid(MONTH).floor(day * DAY) for cell, day in days.items()}, MONTH, "months")
    on_saturdays = spacing == 7 and all(day % 7 == _SATURDAY for day in days.values())
    ending = not re.search("start|begin|commenc", header) and (ending or on_saturdays or "end" in header)
    starts = {cell: (day - (spacing - 1) * ending) * DAY for cell, day in days.items()}
    length = "weeks" if spacing == 7 else f"periods of {spacing} days"
    return Periods(starts, spacing * DAY, f"{length} {'ending' if ending else 'starting'} on the date")
