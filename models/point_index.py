"""Which polygon holds each of many points."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import shapely

from socioscope.models.arrays import Bools, Floats, Ints
from socioscope.models.shapes import Shapes, typical_size

# How far outside a drawn outline a point still belongs to it, in degrees. Ciudad Juárez begins
# within 0.01 of Texas, whereas piers, beaches and roughly drawn coasts reach much further.
BORDER_REACH, COAST_REACH = 0.005, 0.05
_MOST_CELLS = 100_000


def _ranges(starts: Ints, sizes: Ints) -> tuple[Ints, Ints]:
    """Every index of every range, and the range that it came from."""
    source = np.repeat(np.arange(len(sizes)), sizes)
    return np.arange(len(source)) + (starts - np.cumsum(sizes) + sizes)[source], source


class PointIndex:
    """A sparse grid gives each point the few polygons whose boxes reach it; GEOS tests those exactly."""

    def __init__(self, shapes: Shapes) -> None:
        self._parts, self._owners = shapely.get_parts(shapes, return_index=True)
        shapely.prepare(self._parts)
        size = typical_size(shapes)
        self._border_reach, self._coast_reach = min(BORDER_REACH, size / 50), min(COAST_REACH, size / 5)
        boxes = shapely.bounds(self._parts) + self._coast_reach * np.array([-1, -1, 1, 1])
        self._sides = np.ascontiguousarray(boxes.T)
        self._cell = max(size / 8, np.sqrt(np.prod(boxes[:, 2:] - boxes[:, :2], axis=1).sum() / _MOST_CELLS))
        west, south, east, north = np.floor(boxes / self._cell).astype(np.int64).T
        width = east - west + 1
        step, part = _ranges(np.zeros_like(width), width * (north - south + 1))
        cells = self._key(west[part] + step % width[part], south[part] + step // width[part])
        # Where polygons overlap, the smallest has the point: an enclave drawn over its surroundings.
        order = np.lexsort((-shapely.area(self._parts)[part], cells))
        self._cells, self._starts, self._sizes = np.unique(
            cells[order], return_index=True, return_counts=True
        )
        self._candidates = part[order]

    @staticmethod
    def _key(column: Ints, row: Ints) -> Ints:
        return (column << 32) + row

    def _pairs(self, points: Floats) -> tuple[Ints, Ints]:
        """Each point with each polygon whose box is within a coast's reach of it."""
        keys = self._key(*np.floor(points / self._cell).astype(np.int64).T)
        cell = np.minimum(np.searchsorted(self._cells, keys), len(self._cells) - 1)
        index, point = _ranges(self._starts[cell], self._sizes[cell] * (self._cells[cell] == keys))
        part = self._candidates[index]
        (x, y), (west, south, east, north) = points.take(point, 0).T, self._sides.take(part, 1)
        near = np.flatnonzero((x >= west) & (x <= east) & (y >= south) & (y <= north))
        return point[near], part[near]

    def _holders(self, points: Floats, point: Ints, part: Ints) -> Ints:
        inside = np.flatnonzero(shapely.intersects_xy(self._parts[part], *points.take(point, 0).T))
        found = np.full(len(points), -1)
        found[point[inside]] = self._owners[part[inside]]
        return found

    def containing(self, points: Floats) -> Ints:
        """The shape that holds each row of longitude and latitude, or -1."""
        return self._holders(points, *self._pairs(points))

    def touching(self, west: float, south: float, east: float, north: float) -> set[int]:
        """The shapes that a box meets. Its east side may lie beyond 180 degrees."""
        boxes = np.array([shapely.box(west - turn, south, east - turn, north) for turn in (0, 360)])
        box, part = self._tree.query(boxes)
        return set(self._owners[part[shapely.intersects(self._parts[part], boxes[box])]].tolist())

    @cached_property
    def _tree(self) -> shapely.STRtree:
        return shapely.STRtree(self._parts)

    def nearest(self, points: Floats, on_other_land: Callable[[Floats], Bools] | None = None) -> Ints:
        """As `containing`, but forgiving outlines: a little beside other land, and more at sea."""
        point, part = self._pairs(points)
        found = self._holders(points, point, part)
        loose = found[point] < 0
        point, part, reach = point[loose], part[loose], self._coast_reach
        gap = np.zeros(len(points))
        # The reach is narrowed in steps, since GEOS tests a distance far faster than it measures one.
        while len(point) and reach >= self._border_reach / 10:
            close = shapely.dwithin(self._parts[part], shapely.points(points[point]), reach)
            point, part = point[close], part[close]
            found[point], gap[point] = self._owners[part], reach
            reach = reach / 3 if reach <= self._border_reach else max(reach / 4, self._border_reach)
        far = np.flatnonzero(gap > self._border_reach)
        if on_other_land and len(far):
            found[far[on_other_land(points[far])]] = -1
        return found
