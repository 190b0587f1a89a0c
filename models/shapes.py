"""Polygons in longitude and latitude: their storage, neighbours, centres and display form."""

from typing import Any, TypeAlias

import numpy as np
import shapely
from msgspec import Struct
from numpy.typing import NDArray

from socioscope.models.arrays import Floats, Ints

Shapes: TypeAlias = NDArray[Any]  # a Polygon or MultiPolygon for each region

_MOST_BORDER_POINTS = 4e6


class PackedShapes(Struct):
    """Coordinates as steps on a grid, split into byte planes, which compress well."""

    unit: float
    planes: Any
    offsets: list[Any]


def pack_shapes(shapes: Shapes, unit: float) -> PackedShapes:
    parts, owners = shapely.get_parts(shapes, return_index=True)
    _, points, offsets = shapely.to_ragged_array(np.asarray(shapely.multipolygons(parts, indices=owners)))
    steps = np.diff(np.rint(points / unit).astype("<i4"), axis=0, prepend=np.zeros((1, 2), "<i4"))
    unsigned = (steps << 1) ^ (steps >> 31)
    return PackedShapes(unit, np.ascontiguousarray(unsigned).view(np.uint8).T, list(offsets))


def unpack_shapes(packed: PackedShapes) -> Shapes:
    unsigned = np.ascontiguousarray(packed.planes.T).view("<i4")
    points = np.cumsum((unsigned >> 1) ^ -(unsigned & 1), axis=0) * packed.unit
    return shapely.from_ragged_array(shapely.GeometryType.MULTIPOLYGON, points, packed.offsets)


def typical_size(shapes: Shapes) -> float:
    """The side, in degrees, of a square as large as the median shape."""
    return float(np.sqrt(np.median(shapely.area(shapes))))


def centres(shapes: Shapes) -> Floats:
    """A point inside each shape's largest part: its centroid, unless that lies outside."""
    largest = np.array([max(shapely.get_parts(shape), key=shapely.area) for shape in shapes])
    middle = shapely.centroid(largest)
    outside = ~shapely.contains(largest, middle)
    middle[outside] = shapely.point_on_surface(largest[outside])
    return shapely.get_coordinates(middle)


def shared_borders(shapes: Shapes) -> Ints:
    """The pairs i < j whose outlines run together. Slivers between them are bridged; a corner is no border.

    Outlines are drawn on a fine grid, and neighbours are those that share more than one cell.
    """
    cell = max(typical_size(shapes) / 200, 2 * shapely.length(shapes).sum() / _MOST_BORDER_POINTS)
    points, owners = shapely.get_coordinates(
        shapely.segmentize(shapely.boundary(shapes), cell / 2), return_index=True
    )
    # The odd offset keeps round coordinates off the grid's lines.
    column, row = ((points - points.min(axis=0)) / cell + 0.371).astype(np.int64).T
    _, cells = np.unique(column * (row.max() + 1) + row, return_inverse=True)
    cells, owners = np.divmod(np.unique(cells * len(shapes) + owners), len(shapes))
    pairs = [np.zeros(0, np.int64)]
    for gap in range(1, min(len(shapes), 8)):
        together = cells[gap:] == cells[:-gap]
        pairs.append(owners[:-gap][together] * len(shapes) + owners[gap:][together])
    pair, shared = np.unique(np.concatenate(pairs), return_counts=True)
    return np.column_stack(np.divmod(pair[shared > 1], len(shapes)))


def for_display(shapes: Shapes) -> list[dict[str, Any]]:
    """GeoJSON geometries, with detail finer than a pixel of the whole map left out."""
    areas = shapely.area(shapes)
    tolerance = np.minimum(np.sqrt(areas.sum()) / 1500, np.sqrt(areas) / 25)
    parts, owners = shapely.get_parts(shapes, return_index=True)
    part_areas = shapely.area(parts)
    largest = np.zeros(len(shapes))
    np.maximum.at(largest, owners, part_areas)
    seen = part_areas >= np.minimum(largest, 6 * tolerance**2)[owners]
    parts, owners = parts[seen], owners[seen]
    simple = shapely.simplify(parts, tolerance[owners], preserve_topology=False)
    broken = shapely.is_empty(simple) | (shapely.get_type_id(simple) != shapely.GeometryType.POLYGON)
    simple[broken] = shapely.simplify(parts[broken], tolerance[owners][broken])
    digits = int(np.ceil(-np.log10(np.median(tolerance)))) + 2
    rounded = shapely.transform(shapely.orient_polygons(simple), lambda points: points.round(digits))
    return [dict(shape.__geo_interface__) for shape in shapely.multipolygons(rounded, indices=owners)]
