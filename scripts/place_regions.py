"""Turns areas into the bundled tables and shapes of each set of regions."""

from collections import Counter, defaultdict

import numpy as np

from scripts.place_sources import Area, World
from socioscope.models.regions import ADMIN1, COUNTRIES, US_COUNTIES, US_STATES, RegionTable, region_key
from socioscope.models.shapes import PackedShapes, centres, pack_shapes, shared_borders

# The grid that coordinates are rounded to, in degrees: well within each source's own accuracy.
CENSUS_UNIT, NATURAL_EARTH_UNIT = 1e-4, 1e-3
SPELLINGS = {"US-DC": ["Washington DC", "Washington, District of Columbia"], "US": ["America"]}
SPELLINGS |= {"GB": ["Great Britain", "Britain"], "TR": ["Turkey"], "CZ": ["Czech Republic"]}


def region_sets(world: World) -> dict[str, list[Area]]:
    sets = defaultdict(list, {COUNTRIES: world.countries})
    for area in world.subdivisions:
        sets[US_STATES if area.parent == "US" else ADMIN1 + area.parent].append(area)
    sets[US_COUNTIES] = [area for area in world.districts if area.parent.startswith("US-")]
    return {name: areas for name, areas in sets.items() if len(areas) > 1}


def build_regions(world: World) -> tuple[dict[str, RegionTable], dict[str, PackedShapes]]:
    states = {area.code: area.name for area in world.subdivisions if area.parent == "US"}
    towns = np.array([(city.longitude, city.latitude) for city in world.cities])

    def time_zone(area: Area, centre: np.ndarray) -> str:
        votes = Counter()
        for city in area.cities or [world.cities[np.abs(towns - centre).sum(axis=1).argmin()]]:
            votes[city.timezone] += city.population
        return votes.most_common(1)[0][0]

    tables, packed = {}, {}
    for name, areas in region_sets(world).items():
        shapes = np.array([area.shape for area in areas])
        middles = centres(shapes)
        tables[name] = RegionTable(
            [area.code for area in areas],
            [f"{area.name}, {area.parent[3:]}" if name == US_COUNTIES else area.name for area in areas],
            np.array([area.population for area in areas], float),
            shared_borders(shapes),
            middles.round(4),
            [time_zone(area, centre) for area, centre in zip(areas, middles, strict=True)],
            _aliases(areas, states),
        )
        packed[name] = pack_shapes(shapes, CENSUS_UNIT if name.startswith("us-") else NATURAL_EARTH_UNIT)
    return tables, packed


def _aliases(areas: list[Area], states: dict[str, str]) -> dict[str, int]:
    owners = defaultdict(set)
    for index, area in enumerate(areas):
        names = [area.name, *area.other_names, *area.other_codes, *SPELLINGS.get(area.code, [])]
        if area.parent in states:
            names += [f"{name} {state}" for name in names for state in (area.parent[3:], states[area.parent])]
        for name in names:
            owners[region_key(name)].add(index)
    return {key: indices.pop() for key, indices in sorted(owners.items()) if len(indices) == 1}
