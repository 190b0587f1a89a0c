"""Posts and ready-made counts from rows of text cells: a table's, or a house JSON record's."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from itertools import pairwise
from operator import itemgetter

from socioscope.connectors import rejects
from socioscope.connectors.headers import COUNT_FIELDS, LOCATION_FIELDS, POST_FIELDS
from socioscope.connectors.reference_periods import week_exists, week_rule, week_start, year_of_week
from socioscope.connectors.rejects import add_post, reject
from socioscope.connectors.times import AmbiguousDateError, TimeReader, header_offset, lacks_zone
from socioscope.connectors.values import (
    MISSING,
    Box,
    Point,
    box,
    identifier,
    language,
    numbers,
    point,
    unescape,
)
from socioscope.models.records import Batch, Count, Post
from socioscope.models.windows import DAY, WEEK, format_time

_FIRST_WEEK = 978307200  # Monday 2001-01-01, where a series that only numbers its weeks is put
_TIME_PARTS = ("clock", "year", "month")
_FALSE_WORDS = ("false", "0", "0.0", "f", "no", "n", "original", "falsch", "nein", "faux", "non", "falso")
_FALSE = MISSING | {form for word in _FALSE_WORDS for form in (word, word.upper(), word.title())}
_NOBODY = frozenset({"anonymous", "anon", "unknown", "redacted", "[redacted]", "[removed]"})
_REPOST_TYPE = re.compile(r"^(retweet|repost|reblog|rt$)|type['\"]: ?['\"]re(tweet|post)ed", re.IGNORECASE)
_YEAR = re.compile(r"\s*(19|20|21)\d\d\s*")
_COMPASS = re.compile(r"([\d.,]+)\s*[°º]?\s*([NSEW])", re.IGNORECASE)
_AS_IN_ACCOUNTS = re.compile(r"\(([\d.,]+)\)|([\d.,]+)-")
_SOUTHMOST_TOWN = -60
_GROUPED = re.compile(r"[1-9]\d{0,2}(?:([, '\u00a0\u202f])\d{3})(?:\1\d{3})*(\.\d+)?")
_GROUPED_BY_DOTS = re.compile(r"[1-9]\d{0,2}(\.\d{3})+(,\d+)?")


class RowReader:
    """Reads rows that share one header. Each row ends with a spare empty cell, for absent fields."""

    def __init__(
        self, header: Sequence[str], fields: Mapping[str, int], times: TimeReader, decimal_comma: bool = False
    ) -> None:
        self._fields = fields
        self._times = times
        self._decimal_comma = decimal_comma
        self._is_counts = "count" in fields
        self._names = COUNT_FIELDS if self._is_counts else POST_FIELDS
        self._cells = itemgetter(*(fields.get(name, -1) for name in self._names))
        self.located = not LOCATION_FIELDS.isdisjoint(fields)
        self._time_header = header[fields["time"]].lower() if "time" in fields else ""
        self._offset = header_offset(" ".join(header[fields[f]] for f in ("time", "clock") if f in fields))
        self.weekly = self._time_header.endswith("week")
        self._season = (0, 0)  # the first and the highest of weeks that have no year and start again at 1
        self._week_rule = week_rule(self._time_header, [], iso_spelling=False, in_us=False)
        self._columns = ", ".join(f"{field}={header[index]}" for field, index in fields.items())
        self._note = ""

    @property
    def description(self) -> str:
        return f"{'counts ' * self._is_counts}({self._columns}{self._note})"

    def learn_weeks(self, rows: Iterable[Sequence[str]]) -> None:
        """Tell ISO from MMWR weeks by the years that have a week 53, and see whether they cross New Year."""
        cells = dict.fromkeys((row[self._fields.get("year", -1)], row[self._fields["time"]]) for row in rows)
        weeks = [(year, int(week)) for year, week in cells if re.fullmatch(r"\s*\d\d?\s*", week)]
        years = [year_of_week(year, week) for year, week in weeks if week == 53]
        long_years = [(int(year), 53) for year in years if _YEAR.fullmatch(year)]
        self._week_rule = week_rule(self._time_header, long_years, iso_spelling=False, in_us=False)
        for (_, last), (_, following) in pairwise(weeks):
            if last in (52, 53) and following == 1:
                self._season = weeks[0][1], last

    def read(self, rows: Iterable[Sequence[str]], batch: Batch) -> None:
        read_cells = self._read_count if self._is_counts else self._read_post
        for row in rows:
            try:
                read_cells(self._cells(row), batch)
            except AmbiguousDateError:
                batch.rejects.append(reject(rejects.AMBIGUOUS_DATE, self._record(row)))
            except ValueError:
                batch.rejects.append(reject(rejects.NO_TIME, self._record(row)))

    def portable(self, row: Sequence[str]) -> dict[str, str]:
        """The row's fields as a house JSON record that reads the same with no option given."""
        record = self._record(row)
        try:
            time = self._time(record["time"], *(record.get(field, "") for field in _TIME_PARTS))
        except ValueError:
            return record
        record["time"] = (
            format_time(time) if time.is_integer() else datetime.fromtimestamp(time, UTC).isoformat()
        )
        for field in record.keys() & {"count", "total"}:
            record[field] = str(self._quantity(record[field]))
        return {field: cell for field, cell in record.items() if field not in _TIME_PARTS}

    def _record(self, row: Sequence[str]) -> dict[str, str]:
        return {field: row[index] for field, index in self._fields.items()}

    def _time(self, time: str, clock: str, year: str = "", month: str = "") -> float:
        time, clock = time.strip(), clock.strip()
        if month and time.isdecimal():
            time = f"{year}-{month:0>2}-{time:0>2}"
        if self.weekly and time.isdecimal() and len(time) == 6:
            year, time = time[:4], time[4:]
        if self.weekly and time.isdecimal() and len(time) <= 4:
            if year := year_of_week(year, int(time)):
                if not (_YEAR.fullmatch(year) and week_exists(int(year), int(time), self._week_rule)):
                    raise ValueError("no such week")
                self._note = f"; {self._week_rule.upper()} weeks"
                # An MMWR week starts on Sunday, and has its other six days in the next day's window.
                return float(
                    week_start(int(year), int(time), self._week_rule) + DAY * (self._week_rule == "mmwr")
                )
            self._note = "; the weeks have no dates, so week 1 is put at 2001-01-01"
            first, highest = self._season
            return float(_FIRST_WEEK + (int(time) - 1 + highest * (int(time) < first)) * WEEK)
        moment = self._times.read(time) if clock in MISSING else self._times.read_apart(time, clock)
        return moment - self._offset if self._offset and lacks_zone(clock or time) else moment

    def _read_post(self, cells: Sequence[str], batch: Batch) -> None:
        (first_id, post_id, time, clock, author, handle, long_text, text, location, lat, lon, lon_lat,
         lat_lon, place, city, county, state, zip_code, country, outline, lang, repost, post_type) = [
            raw and ("" if (cell := raw.strip()) in MISSING else cell) for raw in cells
        ]  # fmt: skip
        text = long_text or text
        if repost not in _FALSE or text.startswith("RT @") or (post_type and _REPOST_TYPE.search(post_type)):
            batch.reposts += 1
            return
        if first_id and (edit := re.search(r"\d+", first_id)):
            post_id = edit[0]
        post = Post(
            identifier(post_id),
            self._time(time, clock),
            identifier(author) or _handle(handle),
            unescape(text).replace("\\n", "\n"),  # as twarc2 writes a line break
            language(lang),
            location or (zip_code and zip_code.zfill(5)),  # a spreadsheet drops the leading zero
            _point(lon, lat, lon_lat, lat_lon) if lat or lon_lat or lat_lon else None,
            place,
            country.upper() if len(country) == 2 else "",
            _box(outline) if outline else None,
            self.located,
        )
        if not place and (city or state or country):
            post.place = _address(city, county, state, "" if post.place_country else country)
        add_post(batch, post)

    def _read_count(self, cells: Sequence[str], batch: Batch) -> None:
        time, clock, year, month, count, total, signal, region, kind, exposure = map(str.strip, cells)
        start, value = self._time(time, clock, year, month), self._quantity(count)
        out_of = self._quantity(total)
        if value is None or (out_of is None and total not in MISSING):
            batch.rejects.append(reject(rejects.NO_COUNT, {"time": time, "count": count, "total": total}))
        elif max(len(signal), len(region), len(kind)) > 200:
            batch.rejects.append(
                reject(rejects.TOO_LARGE, {"signal": signal, "region": region, "kind": kind})
            )
        else:
            signal = "count" if signal in MISSING else signal
            region = "" if region in MISSING and region != "NA" else region  # NA may be Namibia
            kind = kind.lower() if kind.lower() in ("gps", "profile", "text", "none") else ""
            batch.counts.append(Count(start, value, out_of, signal, region, kind, exposure == "population"))

    def _quantity(self, cell: str) -> float | None:
        """A count, in which a mark before exactly three digits groups thousands."""
        if not cell.isdecimal():
            if match := _GROUPED.fullmatch(cell):
                cell = cell.replace(match[1], "")
            elif _GROUPED_BY_DOTS.fullmatch(cell) and (self._decimal_comma or cell.count(".") > 1):
                cell = cell.replace(".", "")
        number = _decimal(cell)
        return number if 0 <= number < 1e15 else None


def mark_dates_only(batch: Batch) -> Batch:
    records: Sequence[Post | Count] = batch.posts or batch.counts
    batch.dates_only = bool(records) and not any(record.time % DAY for record in records)
    return batch


def _decimal(cell: str) -> float:
    try:
        return float(cell.replace(",", ".").replace("−", "-"))
    except ValueError:
        return math.nan


def _handle(cell: str) -> str:
    handle = identifier(cell).removeprefix("@").lower()
    return "" if handle in _NOBODY else handle


def _address(city: str, county: str, state: str, country: str) -> str:
    if len(code := state.upper().removeprefix("US-")) == 2:
        state = "Louisiana" if code == "LA" else code  # in free text, LA is Los Angeles
    if county and state:
        city = county if county.lower().endswith(("county", "parish", "borough")) else f"{county} County"
    return ", ".join(filter(None, (city, state, country)))


def _degrees(cell: str) -> float:
    if match := _COMPASS.fullmatch(cell):
        return _decimal(match[1]) * (-1 if match[2] in "SWsw" else 1)
    if match := _AS_IN_ACCOUNTS.fullmatch(cell):
        return -_decimal(match[1] or match[2])
    return _decimal(cell.rstrip("°º"))


def _point(lon: str, lat: str, lon_lat: str, lat_lon: str) -> Point | None:
    pair = numbers(lon_lat) or numbers(lat_lon)[::-1]
    if len(pair) != 2:
        pair = [_degrees(lon), _degrees(lat)]
    # The wrong way round, the Americas are off the globe or in Antarctica.
    swapped = not _SOUTHMOST_TOWN < pair[1] <= 90 and _SOUTHMOST_TOWN < pair[0] <= 90
    return point(pair[::-1] if swapped else pair)


def _box(cell: str) -> Box | None:
    edges = numbers(cell)
    if len(edges) == 8 and "[[" not in cell:  # rtweet: four longitudes, then four latitudes
        return box(edges[:4], edges[4:])
    return box(edges[::2], edges[1::2])
