"""The parts of a post, cleaned alike whichever format they came in."""

import html
import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from msgspec import Struct

Point = tuple[float, float]
Box = tuple[float, float, float, float]

_MISSING_WORDS = ("", "na", "n/a", "#n/a", "<na>", "nan", "nat", "none", "null", "\\n", "-", "[deleted]")
MISSING = frozenset(
    form for word in _MISSING_WORDS for form in (word, word.upper(), word.title(), "NaN", "NaT")
)

_ENTITY = re.compile(r"&#?\w{1,10};")
_character = lru_cache(maxsize=256)(html.unescape)
_GUARDED_ID = re.compile(r"""(?:x|'|="|ID:\s*)?(\d{3,})"?|(\d{1,15})[.,]0+""")
_MANGLED_ID = re.compile(r"\d([.,]\d+)?[eE]\+\d+|\d[.,]\d+[eE]\d+|\d{16,}[.,]0+|\d{6,}0{10}")
_NUMBERS = re.compile(r"-?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?")
_DECIMAL_COMMAS = re.compile(r"\d,\d{1,20},?[ ;|]|[ ;|]-?\d{1,3},\d")
_NO_LANGUAGE = frozenset({"und", "zxx", "qam", "qct", "qht", "qme", "qst", "art"})
_LANGUAGE_NAMES = {
    "id": "in",
    "he": "iw",
    "en": "eng english",
    "es": "spa spanish",
    "fr": "fra fre french",
    "de": "deu ger german",
    "pt": "por portuguese",
}
_RENAMED_LANGUAGES = {name: tag for tag, names in _LANGUAGE_NAMES.items() for name in names.split()}


class Skipped(Struct, gc=False):
    """A JSON object whose presence is all that matters, so that its body is never built."""


def unescape(text: str) -> str:
    """Resolve HTML entities, but only closed ones: `&copy=1` in a link is not one."""
    return _ENTITY.sub(lambda match: _character(match[0]), text) if "&" in text else text


@lru_cache(maxsize=1024)
def language(tag: str | None) -> str:
    if tag is None or tag in MISSING:
        return ""
    primary = re.split("[-_,]", tag.lower())[0].strip("[]'\" ")
    primary = _RENAMED_LANGUAGES.get(primary, primary)
    return primary if 2 <= len(primary) <= 3 and primary.isalpha() and primary not in _NO_LANGUAGE else ""


def identifier(cell: str) -> str:
    """An id without what guards it from spreadsheets, or empty if one has already rounded it."""
    if cell.isdecimal() and cell[-10:] != "0000000000":
        return cell
    if match := _GUARDED_ID.fullmatch(cell):
        cell = match[1] or match[2]
    return "" if _MANGLED_ID.fullmatch(cell) else cell


def numbers(cell: str) -> list[float]:
    """The numbers in `-97.7,30.2`, `[-97.7, 30.2]`, `POINT (-97.7 30.2)` or `-97,7 30,2`."""
    if "." not in cell and _DECIMAL_COMMAS.search(cell):
        cell = re.sub(r"(?<=\d),(?=\d)", ".", cell)
    return list(map(float, _NUMBERS.findall(cell)))


def point(pair: Sequence[float] | None) -> Point | None:
    """Longitude and latitude, unless they are impossible or the 0,0 that stands for unknown."""
    if not pair or len(pair) < 2:
        return None
    lon, lat = pair[0], pair[1]
    return (lon, lat) if abs(lon) <= 180 and abs(lat) <= 90 and (lon or lat) else None


def box(lons: Sequence[float], lats: Sequence[float]) -> Box | None:
    if not (lons and lats):
        return None
    west, south, east, north = min(lons), min(lats), max(lons), max(lats)
    return (west, south, east, north) if point((west, south)) and point((east, north)) else None


def cell_text(value: Any) -> str:
    """A typed value of JSON, Parquet or a spreadsheet, as CSV would hold it."""
    if value is None:
        return ""
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        return str(int(value))
    return str(value)
