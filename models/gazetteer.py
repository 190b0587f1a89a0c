"""The bundled list of the world's named places: countries, their subdivisions, districts and towns."""

from bisect import bisect_left
from functools import cache, lru_cache
from typing import Any

import numpy as np
from msgspec import Struct

from socioscope.models.arrays import Floats, Ints
from socioscope.models.bundled import GAZETTEER, read_entry

COUNTRY, SUBDIVISION, DISTRICT, TOWN = range(4)
# How a name refers to its place. A code is a subdivision's ("TX"); a hint only confirms another name.
NAME, ALIAS, CODE, HINT = range(4)
DEGREE = 1000  # coordinates are stored in thousandths
_PART_OF_A_NAME, _NO_NAME = -1, -2
_REMEMBERED_KEYS = 30_000

# Words that say where in a place, or nothing at all. None is a name by itself.
FILLERS = frozenset(
    """
    the in of at on near from to by around outside somewhere currently now based living live lives born
    raised made im i am a via beautiful sunny greater metro area region city town state county suburbs
    north south east west northern southern eastern western central northeast northwest southeast
    southwest northeastern northwestern southeastern southwestern upstate downstate downtown uptown
    midtown upper lower mid middle rural coastal coast side northside southside eastside westside n s e w
    nw sw ne se de del en em da do und et y
    """.split()  # noqa: SIM905
)


class GazetteerTable(Struct):
    """Places are numbered with the areas first. Entries follow each other in the order of their keys."""

    codes: list[str]  # of the areas
    level: Any
    within: Any  # n x 3: each place's country, subdivision and district, which may be itself, or -1
    position: Any  # n x 2: longitude and latitude
    population: Any
    time_zones: list[str]
    time_zone: Any  # of each town, as an index into time_zones
    keys: str  # every `name_key`, sorted, one a line
    is_word: Any  # whether the key is also an ordinary word
    entry_counts: Any
    entry_place: Any
    entry_usage: Any


class Entry(Struct, gc=False):
    """One place that a name may mean."""

    place: int
    usage: int
    level: int
    population: int
    within: tuple[int, int, int]


class Gazetteer:
    def __init__(self, table: GazetteerTable) -> None:
        self.table = table
        self.codes = table.codes
        self.area = {code: place for place, code in enumerate(table.codes)}
        self._keys = (*table.keys.split("\n"), "\U0010ffff")  # the collector skips a tuple of strings
        self._look_up = lru_cache(_REMEMBERED_KEYS)(self._search)
        # Single items come out of a memoryview several times faster than out of an array.
        self._ends = memoryview(table.entry_counts.cumsum())
        self._place, self._usage = memoryview(table.entry_place), memoryview(table.entry_usage)
        self._level, self._population = memoryview(table.level), memoryview(table.population)
        self._within, self._position = memoryview(table.within.ravel()), memoryview(table.position.ravel())
        self.is_word = memoryview(table.is_word)

    def longest_name(self, words: list[str], start: int) -> tuple[int, int]:
        """The longest name that the words spell from `start` on, or -1, and the index after it."""
        key, found = "", (-1, start + 1)
        for end in range(start, len(words)):
            key += words[end]
            name = self._look_up(key)
            if name >= 0 and words[end]:  # "and" is left out of names, so none ends with it
                found = name, end + 1
            elif name == _NO_NAME:
                break
        return found

    def begins_a_name(self, key: str) -> bool:
        return self._look_up(key) != _NO_NAME

    def _search(self, key: str) -> int:
        name = bisect_left(self._keys, key)
        nearest = self._keys[name]
        return name if nearest == key else _PART_OF_A_NAME if nearest.startswith(key) else _NO_NAME

    def entries(self, name: int) -> list[Entry]:
        span = range(self._ends[name - 1] if name else 0, self._ends[name])
        return [self.entry(self._place[index], self._usage[index]) for index in span]

    def entry(self, place: int, usage: int = NAME) -> Entry:
        within, row = self._within, 3 * place
        areas = within[row], within[row + 1], within[row + 2]
        return Entry(place, usage, self._level[place], self._population[place], areas)

    def position(self, place: int) -> tuple[float, float]:
        return self._position[2 * place] / DEGREE, self._position[2 * place + 1] / DEGREE

    def nearest_towns(self, points: Floats) -> Ints:
        if not len(points):
            return np.zeros(0, int)
        from scipy.spatial import KDTree

        first = len(self.codes)
        nearest: Ints = KDTree(self.table.position[first:], balanced_tree=False).query(points * DEGREE)[1]
        return nearest + first


@cache
def load_gazetteer() -> Gazetteer:
    return Gazetteer(read_entry(GAZETTEER, "places", GazetteerTable))
