"""A user's own regions, from GeoJSON."""

import hashlib
import json
import re
from collections import Counter
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
import shapely

from socioscope.models.arrays import Floats, Ints
from socioscope.models.bins import ALL, ELSEWHERE
from socioscope.models.errors import UserError
from socioscope.models.gazetteer import DEGREE, load_gazetteer
from socioscope.models.place_names import name_key
from socioscope.models.point_index import PointIndex
from socioscope.models.regions import RegionTable
from socioscope.models.shapes import Shapes, centres, shared_borders

MOST_BYTES = 200_000_000
MOST_REGIONS = 20_000  # a detector bin's number has 16 bits

# Properties in order of preference, as `name_key` spells them. A year may follow: GEOID20.
_CODE = ("id", "code", "geoid", "fips", "iso31662", "isoa2", "iso", "nutsid", "shapeiso", "shapeid")
_NAME = ("name", "namelsad", "nameen", "shapename", "nom", "nombre", "nome", "naam", "label", "title")
_POPULATION = ("population", "pop", "popest", "totalpop", "totpop")
_TIME_ZONE = ("timezone", "tz", "tzid")
_REPROJECT = "convert it with `ogr2ogr -t_srs EPSG:4326 out.geojson in.geojson`"
_HARMLESS_REPAIR = 0.001  # of a shape's area


def read_document(path: str) -> bytes:
    try:
        with Path(path).expanduser().open("rb") as file:
            document = file.read(MOST_BYTES + 1)
    except OSError as error:
        raise UserError(
            f"regions: {path!r} is not us-states, us-counties, countries or admin1:XX, "
            f"nor a GeoJSON file ({error.strerror})"
        ) from None
    if len(document) > MOST_BYTES:
        raise UserError(f"{path} is over {MOST_BYTES // 10**6} MB; simplify its shapes")
    return document


def parse_regions(path: str, document: bytes) -> tuple[RegionTable, Shapes]:
    try:
        return _parse(document)
    except UserError as error:
        raise UserError(f"{path}: {error}") from None


def _parse(document: bytes) -> tuple[RegionTable, Shapes]:
    features = _features(document)
    properties = [_properties(feature) for feature in features]
    codes = _codes(features, properties)
    shapes = np.array([_shape(code, feature) for code, feature in zip(codes, features, strict=True)])
    middles = centres(shapes)
    gazetteer = load_gazetteer()
    towns, nearest = gazetteer.table, gazetteer.nearest_towns(middles)
    names = _column(properties, _NAME) or codes
    zones = _column(properties, _TIME_ZONE) or [""] * len(codes)
    populations = _column(properties, _POPULATION)
    table = RegionTable(
        codes,
        [name or code for name, code in zip(names, codes, strict=True)],
        np.array([*map(_population, codes, populations)]) if populations else _townspeople(shapes),
        shared_borders(shapes),
        middles,
        [
            _time_zone(code, zone or towns.time_zones[towns.time_zone[town]])
            for code, zone, town in zip(codes, zones, nearest, strict=True)
        ],
        outline_hash=hashlib.sha256(shapely.get_coordinates(shapes).tobytes()).hexdigest(),
    )
    return table, shapes


def _features(document: bytes) -> list[dict[str, Any]]:
    try:
        root = json.loads(document)
    except UnicodeDecodeError:
        raise UserError("it is not UTF-8 text; save it as GeoJSON in UTF-8") from None
    except (ValueError, RecursionError) as error:
        raise UserError(f"it is not JSON ({error})") from None
    kind = root.get("type") if isinstance(root, dict) else None
    if kind == "Topology":
        raise UserError("it is TopoJSON; convert it to GeoJSON")
    if kind not in ("Feature", "FeatureCollection"):
        raise UserError("it is not a GeoJSON FeatureCollection")
    features = [root] if kind == "Feature" else root.get("features")
    if not (features and isinstance(features, list) and all(isinstance(item, dict) for item in features)):
        raise UserError("it has no list of features")
    if len(features) > MOST_REGIONS:
        raise UserError(f"it has {len(features):,} features, and the limit is {MOST_REGIONS:,}")
    system = json.dumps(root.get("crs"))
    # Degrees on the common datums: WGS 84, NAD83, ETRS89, GDA, SIRGAS, JGD and the EPSG 4000s at large.
    if (code := re.search(r"EPSG\D+(\d+)", system)) and not re.fullmatch(r"4[1-7]\d\d|7844|6668", code[1]):
        raise UserError(f"its coordinates are projected (EPSG:{code[1]}), not degrees; {_REPROJECT}")
    return features


def _text(value: Any) -> str:
    return "" if value is None else str(value).strip()


def _properties(feature: dict[str, Any]) -> dict[str, str]:
    given = feature.get("properties")
    return {name_key(key): _text(value) for key, value in given.items()} if isinstance(given, dict) else {}


def _column(properties: list[dict[str, str]], wanted: tuple[str, ...]) -> list[str]:
    """The values of the first wanted property that any feature has, or nothing."""
    present = sorted({key for row in properties for key, value in row.items() if value}, reverse=True)
    for name in wanted:
        for key in present:
            if re.fullmatch(rf"{name}(\d\d|\d{{4}})?", key):
                return [row.get(key, "") for row in properties]
    return []


def _codes(features: list[dict[str, Any]], properties: list[dict[str, str]]) -> list[str]:
    ids = [_text(feature.get("id")) for feature in features]
    # GeoPandas writes row numbers as ids.
    if ids == [str(row) for row in range(len(ids))] or not any(ids):
        ids = _column(properties, _CODE) or (ids if any(ids) else _column(properties, _NAME) or ids)
    if "" in ids:
        raise UserError(
            f"feature {ids.index('') + 1} has no id; give each an `id`, or a `code` or `name` property"
        )
    codes = ["_".join(code.split()) for code in ids]  # lists of regions are separated by spaces
    code, count = Counter(codes).most_common(1)[0]
    if count > 1:
        raise UserError(f"the id {code!r} is repeated in {count} features; merge them or give each its own")
    if reserved := [code for code in codes if code.lower() in (ALL, ELSEWHERE)]:
        raise UserError(f"the id {reserved[0]!r} is reserved")
    return codes


def _shape(code: str, feature: dict[str, Any]) -> shapely.Geometry:
    if not feature.get("geometry"):
        raise UserError(f"feature {code!r} has no geometry")
    try:
        drawn = shapely.force_2d(shapely.geometry.shape(feature["geometry"]))
    except (shapely.errors.ShapelyError, ValueError, TypeError, LookupError, AttributeError) as error:
        raise UserError(f"feature {code!r} has an invalid geometry ({error})") from None
    parts = shapely.get_parts(shapely.get_parts(drawn))
    polygons = parts[(shapely.get_dimensions(parts) == 2) & ~shapely.is_empty(parts)]
    if not len(polygons):
        found = "empty" if drawn.is_empty else f"a {drawn.geom_type}"
        raise UserError(f"the geometry of feature {code!r} is {found}; a region must be a polygon")
    shape = shapely.MultiPolygon(list(polygons))
    longitude, latitude = np.abs(shapely.get_coordinates(shape)).max(axis=0)
    if longitude <= 90 < latitude <= 180:
        raise UserError(f"feature {code!r} has latitude first; GeoJSON coordinates are longitude, latitude")
    if not (longitude <= 360 and latitude <= 90.001):
        raise UserError(f"feature {code!r} has projected coordinates, not degrees; {_REPROJECT}")
    if shape.is_valid:
        return shape
    # Simplified outlines often touch themselves in ways that change nothing.
    repaired = shapely.make_valid(shape, method="structure", keep_collapsed=False)
    if abs(repaired.area - shape.area) >= _HARMLESS_REPAIR * repaired.area:
        raise UserError(f"feature {code!r} has an invalid shape: {shapely.is_valid_reason(shape)}")
    return repaired


def _population(code: str, text: str) -> float:
    if not re.fullmatch(r"\d{1,3}([, ]\d{3})+|\d{1,11}(\.\d*)?", text):
        raise UserError(
            f"the population of feature {code!r} is {text or 'missing'!r}, not a number of people"
        )
    return max(1.0, float(re.sub("[, ]", "", text)))


def _townspeople(shapes: Shapes) -> Floats:
    """A stand-in for populations: the people of each shape's towns, and a village for the rest."""
    gazetteer = load_gazetteer()
    towns = slice(len(gazetteer.codes), None)
    held: Ints = PointIndex(shapes).containing(gazetteer.table.position[towns] / DEGREE)
    return np.bincount(held + 1, gazetteer.table.population[towns], len(shapes) + 1)[1:] + 500.0


def _time_zone(code: str, name: str) -> str:
    try:
        return ZoneInfo(name).key
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise UserError(f"the time zone of feature {code!r} is {name!r}, not one like Europe/Paris") from None
