"""Where the gazetteer's places, points and boxes fall among one set of regions."""

from abc import ABC, abstractmethod
from collections import Counter
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from socioscope.models.arrays import Bools, Floats, Ints
from socioscope.models.gazetteer import COUNTRY, DEGREE, DISTRICT, SUBDIVISION, TOWN, Entry, load_gazetteer
from socioscope.models.regions import ADMIN1, COUNTRIES, US_COUNTIES, Regions, load_regions

if TYPE_CHECKING:
    from socioscope.models.point_index import PointIndex

UNKNOWN = -1  # nowhere, several regions, or a place that is coarser than the regions

_KM_PER_DEGREE = 111.2
_PEOPLE_PER_KM2 = 2000  # to guess how far a town spreads
_NEARLY_ALL = 0.9
_RING = np.array([(0, 0), *((np.cos(turn), np.sin(turn)) for turn in np.arange(8) * np.pi / 4)])


class Scope(ABC):
    """Answers are places of `Bins` (a region, or elsewhere) or UNKNOWN."""

    def __init__(self, regions: Regions) -> None:
        self.regions = regions
        self.elsewhere = regions.bins.elsewhere

    @property
    @abstractmethod
    def countries(self) -> frozenset[str]:
        """The countries that the regions lie in."""

    @cached_property
    def _whole_countries(self) -> frozenset[str]:
        return self.countries

    @abstractmethod
    def of_entry(self, entry: Entry) -> int: ...

    @abstractmethod
    def of_country(self, code: str) -> int: ...

    @cached_property
    def index(self) -> "PointIndex":
        from socioscope.models.point_index import PointIndex

        return PointIndex(self.regions.shapes)

    @cached_property
    def _other_land(self) -> "PointIndex | None":
        from socioscope.models.point_index import PointIndex

        world = load_regions(COUNTRIES)
        others = world.shapes[[code not in self._whole_countries for code in world.codes]]
        return PointIndex(others) if len(others) else None

    def _on_other_land(self, points: Floats) -> Bools:
        return self._other_land.nearest(points) >= 0 if self._other_land else np.zeros(len(points), bool)

    def of_points(self, points: Floats) -> Ints:
        """Rows of longitude and latitude. 0,0 and anything off the globe are UNKNOWN."""
        longitude, latitude = np.abs(points.T)
        real = np.flatnonzero((longitude <= 180) & (latitude <= 90) & (longitude + latitude > 0))
        places = np.full(len(points), UNKNOWN)
        if len(real):
            found = self.index.nearest(points.take(real, 0), self._on_other_land)
            places[real] = np.where(found < 0, self.elsewhere, found)
        return places


class BundledScope(Scope):
    """The gazetteer already files each place under the bundled regions, so names need no shapes."""

    def __init__(self, regions: Regions) -> None:
        super().__init__(regions)
        self._level = {COUNTRIES: COUNTRY, US_COUNTIES: DISTRICT}.get(regions.spec, SUBDIVISION)
        self._region = {code: region for region, code in enumerate(regions.codes)}

    @cached_property
    def countries(self) -> frozenset[str]:
        spec = self.regions.spec
        if spec == COUNTRIES:
            return frozenset(self.regions.codes)
        return frozenset([spec.removeprefix(ADMIN1)] if spec.startswith(ADMIN1) else ["US", "PR"])

    @cached_property
    def _by_area(self) -> dict[int, int]:
        gazetteer = load_gazetteer()
        found = {gazetteer.area[code]: UNKNOWN for code in self.countries}
        for region, code in enumerate(self.regions.codes):
            *above, area = gazetteer.table.within[gazetteer.area[code], : self._level + 1].tolist()
            found[area] = region
            # An area above the regions is one of them only where it has no other: DC has one county.
            for wider in above[1:]:
                found[wider] = UNKNOWN if wider in found else region
        return found

    def of_entry(self, entry: Entry) -> int:
        by_area = self._by_area
        for area in entry.within[self._level :: -1]:
            if area in by_area:
                return by_area[area]
        return self.elsewhere

    def of_country(self, code: str) -> int:
        region = self._region.get(code, self._region.get(f"US-{code}") if code == "PR" else None)
        return region if region is not None else UNKNOWN if code in self.countries else self.elsewhere


class UserScope(Scope):
    """A user's shapes are compared with the gazetteer's towns, and an area is taken as its towns."""

    def __init__(self, regions: Regions) -> None:
        super().__init__(regions)
        self._table = load_gazetteer().table
        self._towns = np.flatnonzero(self._table.level == TOWN)
        self._known: dict[int, int] = {}

    @cached_property
    def _town_regions(self) -> Ints:
        return self.index.containing(self._table.position[self._towns] / DEGREE)

    @cached_property
    def _overlapping(self) -> set[int]:
        """The areas that hold some of the regions, even where no town's centre is in those."""
        empty = np.setdiff1d(np.arange(len(self.regions.codes)), self._town_regions)
        nearby = load_gazetteer().nearest_towns(self.regions.centroids[empty])
        towns = np.concatenate([self._towns[self._town_regions >= 0], nearby])
        return set(np.unique(self._table.within[towns]).tolist()) - {-1}

    @cached_property
    def countries(self) -> frozenset[str]:
        codes = self._table.codes
        return frozenset(codes[area] for area in self._overlapping if self._table.level[area] == COUNTRY)

    @cached_property
    def _whole_countries(self) -> frozenset[str]:
        area = load_gazetteer().area
        return frozenset(code for code in self.countries if self._shares(area[code])[0] < 1 - _NEARLY_ALL)

    def _shares(self, area: int) -> Floats:
        """The share of an area's townspeople outside the regions, then in each."""
        held = self._table.within[self._towns, self._table.level[area]] == area
        people = self._table.population[self._towns[held]] + 1
        totals = np.bincount(self._town_regions[held] + 1, people, len(self.regions.codes) + 1)
        shares: Floats = totals / max(totals.sum(), 1)
        return shares

    def of_entry(self, entry: Entry) -> int:
        if entry.within[COUNTRY] not in self._overlapping:
            return self.elsewhere
        if entry.place not in self._known:
            self._known[entry.place] = (
                self._of_town(entry) if entry.level == TOWN else self._of_area(entry.place)
            )
        return self._known[entry.place]

    def _of_area(self, area: int) -> int:
        if area not in self._overlapping:
            return self.elsewhere
        shares = self._shares(area)[1:]
        return int(shares.argmax()) if shares.max() >= _NEARLY_ALL else UNKNOWN

    def _of_town(self, town: Entry) -> int:
        """A ring halfway out to the town's edge tells whether it spreads over several regions."""
        centre = np.array(load_gazetteer().position(town.place))
        radius = np.sqrt(town.population / _PEOPLE_PER_KM2 / np.pi) / 2 / _KM_PER_DEGREE
        stretch = 1 / np.cos(np.radians(centre[1]))
        middle, *ring = self.of_points(centre + radius * _RING * (stretch, 1)).tolist()
        inside = Counter(place for place in (middle, *ring) if place != self.elsewhere)
        if middle == self.elsewhere:
            return UNKNOWN if inside.total() > 2 else self.elsewhere
        large_enough = self.regions.shapes[middle].area > radius**2 * stretch
        return int(middle) if large_enough and 2 * inside[middle] > inside.total() else UNKNOWN

    def of_country(self, code: str) -> int:
        gazetteer = load_gazetteer()
        return self.of_entry(gazetteer.entry(gazetteer.area[code]))


def scope_of(regions: Regions) -> Scope:
    return BundledScope(regions) if regions.document is None else UserScope(regions)
