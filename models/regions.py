"""A set of regions: their codes, people, neighbours and clocks. Shapes are loaded only when used."""

import hashlib
import re
from collections.abc import Callable
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from socioscope.models.arrays import Floats, Ints
from socioscope.models.bins import ALL, ELSEWHERE, Bins
from socioscope.models.bundled import SHAPES, TABLES, read_entry
from socioscope.models.errors import UserError
from socioscope.models.place_names import name_key

if TYPE_CHECKING:
    from socioscope.models.shapes import Shapes

US_STATES, US_COUNTIES, COUNTRIES, ADMIN1 = "us-states", "us-counties", "countries", "admin1:"

# A FIPS code as spreadsheets and the Census Bureau write it: 1001, 01001.0, US-01001, 0500000US01001.
_NUMBER = re.compile(r"(?:(?:\d{7})?US-?)?0*(\d+)(?:\.0+)?", re.IGNORECASE)
_WHOLE = {
    name_key(name) for name in ("total", "grand total", "national", "nationwide", "overall", "all states")
}


class RegionTable(Struct):
    codes: list[str]
    names: list[str]
    population: Any
    edges: Any
    centroids: Any
    time_zones: list[str]
    aliases: dict[str, int] = {}  # other unambiguous codes and names, by `region_key`
    outline_hash: str = ""  # of a user's shapes, which may change under the same codes


def region_key(code_or_name: str) -> str:
    number = _NUMBER.fullmatch(code_or_name.strip())
    return number[1] if number else name_key(code_or_name)


class Regions:
    def __init__(
        self, spec: str, table: RegionTable, shapes: Callable[[], "Shapes"], document: bytes | None = None
    ) -> None:
        self.spec = spec
        self.document = document
        self.codes = table.codes
        self.names = table.names
        self.population: Floats = table.population
        self.edges: Ints = table.edges
        self.centroids: Floats = table.centroids
        self.time_zones = table.time_zones
        self.bins = Bins(len(self.codes))
        self.area_codes = [*self.codes, ELSEWHERE, ALL]
        self.area_names = [*self.names, "Elsewhere", "All regions"]
        self.fingerprint = hashlib.sha256("\n".join([*self.codes, table.outline_hash]).encode()).hexdigest()
        self._aliases = table.aliases
        self._load_shapes = shapes

    def __reduce__(self) -> tuple[Any, ...]:
        return load_regions, (self.spec, self.document)

    def find(self, code_or_name: str) -> int | None:
        """The area with this code or name, however it is spelled. A name that two share finds neither."""
        exact = self._by_code.get(code_or_name)
        return self._by_key.get(region_key(code_or_name)) if exact is None else exact

    def find_row(self, label: str) -> int | None:
        """The area of a row of official figures, where `Total` or the country's own name is the whole."""
        for spelling in (label, label.removesuffix(" State")):
            if (area := self.find(spelling)) is not None:
                return area
        if region_key(label) in _WHOLE:
            return self.bins.all
        nation = _bundled(COUNTRIES).find(label) if self.country else None
        return (
            self.bins.all
            if nation is not None and _bundled(COUNTRIES).area_codes[nation] == self.country
            else None
        )

    @cached_property
    def country(self) -> str:
        """The code of the one country that the regions divide, or empty."""
        countries = {code.partition("-")[0] for code in self.codes}
        return "US" if self.spec == US_COUNTIES else countries.pop() if len(countries) == 1 else ""

    def find_name(self, name: str) -> int | None:
        """The region with this name. Unlike `find` it takes no code, which in free text means little."""
        area = self.find(name)
        named = area is not None and area < len(self.names) and name_key(self.names[area]) == name_key(name)
        return area if named and len(name) > 3 else None

    @cached_property
    def shapes(self) -> "Shapes":
        return self._load_shapes()

    def geojson(self) -> dict[str, Any]:
        """A FeatureCollection simplified for display. Each feature's id is its region's code."""
        features = [
            {"type": "Feature", "id": code, "properties": {"name": name}, "geometry": outline}
            for code, name, outline in zip(self.codes, self.names, self._outlines, strict=True)
        ]
        return {"type": "FeatureCollection", "features": features}

    @cached_property
    def _outlines(self) -> list[dict[str, Any]]:
        from socioscope.models.shapes import for_display

        return for_display(self.shapes)

    @cached_property
    def _by_code(self) -> dict[str, int]:
        return {code: area for area, code in enumerate(self.area_codes)}

    @cached_property
    def _by_key(self) -> dict[str, int | None]:
        found: dict[str, int | None] = dict(self._aliases)
        for spellings in (self.area_names, self.area_codes):
            keyed: dict[str, int | None] = {}
            for area, key in enumerate(map(region_key, spellings)):
                keyed[key] = None if key in keyed else area
            found |= keyed
        return found | {"": None}


def load_regions(spec: str, geojson: bytes | None = None) -> Regions:
    """Bundled regions by name, or a user's from the file `spec` or from `geojson`, its stored copy."""
    if geojson is None:
        name = spec.strip().lower().replace("_", "-")
        if name.startswith(ADMIN1):
            country = _bundled(COUNTRIES).find(name.removeprefix(ADMIN1))
            code = "" if country is None else _bundled(COUNTRIES).area_codes[country]
            try:
                return _bundled(US_STATES if code == "US" else ADMIN1 + code)
            except KeyError:
                raise UserError(
                    f"regions: {spec!r} names no country with subdivisions; use an ISO code, as in admin1:GB"
                ) from None
        if name in (US_STATES, US_COUNTIES, COUNTRIES):
            return _bundled(name)
        from socioscope.models.region_file import read_document

        geojson = read_document(spec)
    return _users(spec, geojson)


@lru_cache(maxsize=8)
def _bundled(name: str) -> Regions:
    def shapes() -> "Shapes":
        from socioscope.models.shapes import PackedShapes, unpack_shapes

        return unpack_shapes(read_entry(SHAPES, name, PackedShapes))

    return Regions(name, read_entry(TABLES, name, RegionTable), shapes)


@lru_cache(maxsize=2)
def _users(spec: str, document: bytes) -> Regions:
    from socioscope.models.region_file import parse_regions

    table, shapes = parse_regions(spec, document)
    return Regions(spec, table, lambda: shapes, document)
