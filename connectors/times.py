"""Times as services, programs and people write them. A time with no zone is UTC."""

import re
from collections import Counter
from collections.abc import Callable
from datetime import UTC, datetime
from functools import lru_cache
from typing import Literal

from socioscope.models.windows import DAY, HOUR

DateOrder = Literal["dmy", "mdy", "ymd"]

_EARLIEST, _LATEST = -2208988800, 7258118400  # 1900 and 2200
_SPREADSHEET_EPOCH = 25569  # the serial number of 1970-01-01
_SNOWFLAKE_EPOCH_MS = 1288834974657
MONTH_NAMES = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_MONTHS = {name: f"{number:02}" for number, name in enumerate(MONTH_NAMES, 1)}
# Abbreviations that several countries share, such as IST, are left out and so refused.
_ZONE_HOURS = {
    **{"UTC": 0, "GMT": 0, "Z": 0, "BST": 1, "CET": 1, "CEST": 2, "JST": 9, "AEST": 10, "AEDT": 11},
    **{"EDT": -4, "EST": -5, "CDT": -5, "CST": -6, "MDT": -6, "MST": -7, "PDT": -7, "PST": -8},
}
_NUMBER = re.compile(r"\d+([.,]\d+)?|\d[.,]\d{9,}[eE]\+?\d\d?")
_DAY_AND_MONTH = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?!\d)[\sT,]*(.*)", re.DOTALL)
_CLOCK = re.compile(r"(\d\d?)(?:[:.h]?(\d\d)(:\d\d)?)?\s*(?:([ap])\.?m\.?|h)?", re.IGNORECASE)
_BARE_CLOCK = re.compile(r"((^|[ T])\d\d?(:\d\d){1,2}([.,]\d+)?|\d ?[ap]\.?m\.?)$", re.IGNORECASE)
_PART_OF_A_DAY = re.compile(r"0[.,](\d|\d{3,})")  # as a spreadsheet holds a time; 0.30 is half past midnight
_MIDNIGHT = re.compile(r"[ T]0?0:00(:00(\.0+)?)?$")
# dateutil reads GMT+2 with the POSIX sign, which is the opposite of what people mean.
_NOISE = re.compile(r"(GMT|UTC)(?=[+-]\d)|\(.*\)|\[.*\]")


class AmbiguousDateError(ValueError):
    """Either number of a date could be its month."""


@lru_cache(maxsize=4096)
def parse_time(text: str) -> float:
    """Epoch seconds of a time whose day and month cannot be confused. Raises ValueError."""
    if len(text) == 30 and text[4:7] in _MONTHS and text[20] in "+-":
        text = f"{text[26:]}-{_MONTHS[text[4:7]]}-{text[8:10]}T{text[11:19]}{text[20:25]}"
    if len(text) > 80:
        raise ValueError("too long for a time")
    if text[4:5] != "-" and _NUMBER.fullmatch(text):
        time = _from_number(text)
    else:
        try:
            moment = datetime.fromisoformat(text)
        except ValueError:
            moment = _from_words(text)
        time = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    if not _EARLIEST <= time < _LATEST:
        raise ValueError("outside the years 1900 to 2199")
    return time


def header_offset(header: str) -> int:
    """Seconds east of UTC, if a header such as `Time (EST)` names a zone."""
    zones = (word for word in re.findall("[A-Z]{3,}", header.upper()) if word in _ZONE_HOURS)
    signed = re.search(r"(?:UTC|GMT) ?([+-])(\d\d?):?(\d\d)?", header.upper())
    if signed:
        return int(f"{signed[1]}1") * (int(signed[2]) * HOUR + int(signed[3] or 0) * 60)
    return _ZONE_HOURS[next(zones, "UTC")] * HOUR


def lacks_zone(text: str) -> bool:
    """Whether it ends in a time of day. A date alone is in no zone."""
    return bool(_BARE_CLOCK.search(text))


def snowflake_ms(post_id: int) -> int:
    return (post_id >> 22) + _SNOWFLAKE_EPOCH_MS


def snowflake_time(post_id: str) -> float:
    """The second at which X issued an id. Raises ValueError for ids from before it put times in them."""
    if not (17 <= len(post_id) <= 19 and post_id.isdecimal()):
        raise ValueError("the id holds no time")
    return float(snowflake_ms(int(post_id)) // 1000)


class TimeReader:
    """Reads the times of one source, which has one order of day and month.

    The order is the user's, or else what most dates so far show. `settle` is asked, once, when a
    date needs the order before any has shown it; it may look ahead in the source.
    """

    def __init__(self, order: DateOrder | None, settle: Callable[[], DateOrder | None] | None = None) -> None:
        self._given = order
        self._settle = settle
        self._votes: Counter[DateOrder] = Counter()
        self._ends: tuple[set[str], set[str]] = set(), set()  # of dates whose year has two digits
        self.ambiguous = ""  # the day and month of the latest date that could not be read
        self.year_unclear = False

    @property
    def shown_order(self) -> DateOrder | None:
        return max(self._votes, key=self._votes.__getitem__, default=None)

    def read(self, text: str) -> float:
        """Epoch seconds. Raises ValueError, which may be an AmbiguousDateError."""
        if not (match := _DAY_AND_MONTH.match(text)):
            return parse_time(text)
        first, mark, second, year, clock = match.groups()
        if len(first) == len(year) == 2:
            if self._given == "ymd":
                first, year = year, first
            elif not self._given:
                self._check_year_is_last(first, year, text[: match.end(4)])
        order = self._given or self._order(int(first), int(second), mark)
        day, month = (second, first) if order == "mdy" else (first, second)
        if len(year) == 2:
            year = ("20" if year < "70" else "19") + year
        return parse_time(f"{year}-{month:0>2}-{day:0>2} {_iso_clock(clock)}".rstrip())

    def read_apart(self, date: str, clock: str) -> float:
        """A time from two cells. Either may hold the whole of it."""
        if ":" in (date := _MIDNIGHT.sub("", date)) or not re.search(r"\d", clock):
            return self.read(date)
        if _PART_OF_A_DAY.fullmatch(clock):
            seconds = float(round(float(clock.replace(",", ".")) * DAY))
        elif _CLOCK.fullmatch(clock):
            seconds = parse_time(f"1970-01-01 {_iso_clock(clock)}")
        else:
            return self.read(f"{date} {clock}" if re.match(r"\d\d?:", clock) else clock)
        day = self.read(date)
        return day if day % DAY else day + seconds

    def _check_year_is_last(self, first: str, last: str, date: str) -> None:
        """24-03-15, 24-03-16 and 24-03-17 are more likely three days than three years."""
        firsts, lasts = self._ends
        firsts.add(first)
        lasts.add(last)
        if len(lasts) > 2 * len(firsts) and max(firsts) > "12" and max(lasts) <= "31":
            self.ambiguous, self.year_unclear = date, True
            raise AmbiguousDateError(date)

    def _order(self, first: int, second: int, mark: str) -> DateOrder:
        if first == second or min(first, second) > 12 or max(first, second) > 31:
            return "dmy"  # the same date, or none, either way
        if max(first, second) > 12:
            order: DateOrder = "dmy" if first > 12 else "mdy"
            self._votes[order] += 1
            return order
        if not self._votes and self._settle:
            settle, self._settle = self._settle, None
            self._votes.update(filter(None, [settle()]))
        if shown := self.shown_order:
            return shown
        if mark == ".":
            return "dmy"  # the countries that write dots put the day first
        self.ambiguous = f"{first:02}{mark}{second:02}"
        raise AmbiguousDateError(self.ambiguous)


def _iso_clock(clock: str) -> str:
    if not (match := _CLOCK.fullmatch(clock)):
        return clock
    hour = int(match[1])
    if match[4]:
        hour = hour % 12 + 12 * (match[4] in "pP")
    return f"{hour:02}:{match[2] or '00'}{match[3] or ''}"


def _from_number(text: str) -> float:
    if len(text) in (8, 12, 14) and text.isdecimal() and text.startswith(("19", "20")):
        return parse_time(f"{text[:4]}-{text[4:6]}-{text[6:8]}T{text[8:] or '00'}")
    number = float(text.replace(",", "."))
    if _SPREADSHEET_EPOCH <= number < 80_000:
        return float(round((number - _SPREADSHEET_EPOCH) * DAY))
    for unit in (1, 1e3, 1e6, 1e9):
        if 1e8 <= number / unit < 1e11:
            return number / unit
    raise ValueError("not an epoch time")


def _zone(name: str | None, offset: int | None) -> int | None:
    if offset is None and name is not None:
        return _ZONE_HOURS[name] * HOUR
    return offset


def _from_words(text: str) -> datetime:
    from dateutil import parser

    if _DAY_AND_MONTH.search(text) and not re.match(r"\d{4}", text):
        raise ValueError("the order of day and month is unknown")
    text = _NOISE.sub("", text)
    try:
        # Whatever the text leaves out comes from the default, so the two then differ.
        one, other = (
            parser.parse(text, default=datetime(2000 + n, n, n, tzinfo=UTC), tzinfos=_zone) for n in (1, 3)
        )
    except (ArithmeticError, LookupError, TypeError) as error:
        raise ValueError("not a time") from error
    if one != other:
        raise ValueError("not a whole date")
    return one
