"""Durations, window boundaries and the written form of times. All times are epoch seconds in UTC."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from socioscope.models.arrays import Floats, Ints

MINUTE, HOUR, DAY, WEEK = 60, 3600, 86400, 604800
MONTH = 2629800  # stands for the calendar month: the mean length of one
_UNITS = {"y": 365 * DAY, "mo": MONTH, "d": DAY, "w": WEEK, "h": HOUR, "m": MINUTE, "s": 1}
_FIRST_MONDAY = 4 * DAY


def parse_duration(text: str) -> int:
    match = re.fullmatch(rf"(\d+(?:\.\d+)?)\s*({'|'.join(_UNITS)})", text.strip().lower())
    if not match:
        raise ValueError(f"{text!r} is not a duration such as 30s, 15m, 1h, 7d or 1mo")
    return round(float(match[1]) * _UNITS[match[2]])


def format_duration(seconds: int) -> str:
    unit = next(unit for unit, length in _UNITS.items() if seconds % length == 0)
    return f"{seconds // _UNITS[unit]}{unit}" if seconds else "0s"


def parse_time(text: str) -> float:
    """ISO 8601, in UTC unless it says otherwise."""
    try:
        time = datetime.fromisoformat(text)
    except ValueError:
        raise ValueError(f"{text!r} is not a time such as 2021-04-05 or 2021-04-05T12:00Z") from None
    return time.replace(tzinfo=time.tzinfo or UTC).timestamp()


def format_time(time: float) -> str:
    """RFC 3339, to the second."""
    return datetime.fromtimestamp(time, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


@dataclass(frozen=True)
class Grid:
    """Windows of one length, counted from a Monday at midnight, or calendar months for MONTH."""

    seconds: int

    def index(self, time: float) -> int:
        """The number of the window that holds `time`."""
        if self.seconds == MONTH:
            date = datetime.fromtimestamp(time, UTC)
            return date.year * 12 + date.month - 1
        return int((time - _FIRST_MONDAY) // self.seconds)

    def start(self, index: int) -> int:
        if self.seconds == MONTH:
            return int(datetime(index // 12, index % 12 + 1, 1, tzinfo=UTC).timestamp())
        return index * self.seconds + _FIRST_MONDAY

    def floor(self, time: float) -> int:
        return self.start(self.index(time))

    def floors(self, times: "Floats") -> "Ints":
        """`floor` for an array, in windows of a fixed length."""
        indices: Ints = ((times - _FIRST_MONDAY) // self.seconds).astype("int64")
        return indices * self.seconds + _FIRST_MONDAY

    def end(self, time: float) -> int:
        return self.start(self.index(time) + 1)
