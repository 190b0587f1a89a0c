"""Turns areas, cities and nicknames into the bundled gazetteer."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import phonenumbers
from phonenumbers.geodata import GEOCODE_DATA

from scripts.place_sources import Area, City, World
from socioscope.models.gazetteer import (
    ALIAS,
    CODE,
    COUNTRY,
    DEGREE,
    DISTRICT,
    FILLERS,
    HINT,
    NAME,
    SUBDIVISION,
    TOWN,
    GazetteerTable,
)
from socioscope.models.place_names import name_key
from socioscope.models.shapes import centres

NICKNAMES = Path(__file__).with_name("place_nicknames.txt")
ALIASES_FROM = 30_000  # people; smaller towns go by their own name alone
FAMOUS = 600_000
PROMINENT = 300_000  # from here a town's names in other scripts count as much as its own


def build_gazetteer(world: World, word_lists: list[Path]) -> GazetteerTable:
    areas = [*world.countries, *world.subdivisions, *world.districts]
    levels = [COUNTRY] * len(world.countries) + [SUBDIVISION] * len(world.subdivisions)
    levels += [DISTRICT] * len(world.districts)
    number = {area.code: place for place, area in enumerate(areas)}
    cities = sorted(world.cities, key=lambda city: (city.countrycode, city.subdivision, city.name))

    within = [[-1] * 3 for _ in areas]
    for place, (area, level) in enumerate(zip(areas, levels, strict=True)):
        within[place][:level] = within[number[area.parent]][:level] if area.parent else []
        within[place][level] = place
    for city in cities:
        # New York City is five counties, so it lies in none.
        district = "" if city.name == "New York City" else city.district
        within.append([number.get(code, -1) for code in (city.countrycode, city.subdivision, district)])
    # Puerto Rico is both a country and one of the US regions.
    for row in within:
        if number["PR"] == row[COUNTRY] or number["US-PR"] == row[SUBDIVISION]:
            row[:DISTRICT] = number["PR"], number["US-PR"]

    usages: dict[str, dict[int, int]] = defaultdict(dict)
    named = [*map(_area_names, areas, levels), *map(_city_names, cities)]
    for place, names in enumerate(named):
        for name, usage in names:
            key = name_key(name)
            if (
                len(key) > 1
                and not key.isdigit()
                and (key not in FILLERS or (usage >= CODE and len(key) == 2))
            ):
                usages[key][place] = min(usage, usages[key].get(place, HINT))
    words = {
        name_key(word)
        for path in word_lists
        for word in path.read_text("utf-8").split()
        if word.islower() and "'" not in word
    }
    population = [round(place.population) for place in (*areas, *cities)]
    _demote_borrowed_names(usages, population, len(areas))
    famous = {
        name_key(place.name): index
        for index, place in enumerate((*areas, *cities))
        if (place.population >= FAMOUS if isinstance(place, City) else place.parent in ("", "US"))
    }
    words -= famous.keys()  # "Florida" is a Spanish word, but seldom in a profile
    _add_misspellings(usages, words, famous)
    _add_nicknames(usages, words, number, cities)
    _add_area_codes(usages, world, number)

    keys = sorted(usages)
    entries = [entry for key in keys for entry in sorted(usages[key].items())]
    zones = sorted({city.timezone for city in cities})
    position = [
        *centres(np.array([area.shape for area in areas])),
        *((c.longitude, c.latitude) for c in cities),
    ]
    return GazetteerTable(
        codes=list(number),
        level=np.array(levels + [TOWN] * len(cities), np.int8),
        within=np.array(within, np.int16),
        position=np.rint(np.array(position) * DEGREE).astype(np.int32),
        population=np.array(population, np.int32),
        time_zones=zones,
        time_zone=np.searchsorted(zones, [zones[0]] * len(areas) + [c.timezone for c in cities]).astype(
            np.int16
        ),
        keys="\n".join(keys),
        is_word=np.array([key in words for key in keys], np.int8),
        entry_counts=np.array([len(usages[key]) for key in keys], np.int16),
        entry_place=np.array([place for place, _ in entries], np.int32),
        entry_usage=np.array([usage for _, usage in entries], np.int8),
    )


def _area_names(area: Area, level: int) -> Iterator[tuple[str, int]]:
    if level == COUNTRY:
        yield from ((name, NAME) for name in (area.name, *area.other_names))
        yield from ((code, HINT) for code in (area.code, *area.other_codes))
    elif level == DISTRICT and area.parent.startswith("US-"):
        yield from ((area.name, NAME), (area.other_names[0], HINT))
    else:
        for name in (area.name, *area.other_names):
            # "Western" or "North East" is a region of many countries, and a direction in all.
            direction = all(word in FILLERS for word in name.lower().replace("-", " ").split())
            own = name == area.name or not _is_latin(name) or area.parent == "US"
            yield name, HINT if direction else NAME if own else ALIAS
        yield from ((code, CODE) for code in area.other_codes if code.isalpha())


def _is_latin(name: str) -> bool:
    return name_key(name) < "\u0370"


def _city_names(city: City) -> Iterator[tuple[str, int]]:
    yield city.name, NAME
    if city.name.endswith(" City"):
        yield city.name.removesuffix(" City"), ALIAS
    if city.population >= ALIASES_FROM:
        for name in city.alternatenames:
            if not _is_latin(name):
                yield name, NAME if city.population >= PROMINENT else ALIAS
            # Names in lower case are machine transliterations, and those in capitals are airport codes.
            elif len(name) > 3 and not name.islower() and not name.isupper():
                yield name, ALIAS


def _demote_borrowed_names(usages: dict[str, dict[int, int]], population: list[int], first_town: int) -> None:
    """Huntsville was once called Twickenham, but the name now means the town that still has it."""
    for places in usages.values():
        owners = [population[place] for place, usage in places.items() if usage == NAME]
        for place, usage in places.items():
            if usage == ALIAS and place >= first_town and max(owners, default=0) * 10 > population[place]:
                places[place] = HINT


def _add_misspellings(usages: dict[str, dict[int, int]], words: set[str], famous: dict[str, int]) -> None:
    """Long famous names with one inner letter dropped, doubled or swapped with the next."""
    for key, place in famous.items():
        for at in range(2, len(key) - 2) if 8 <= len(key) <= 13 else ():
            head, letter, tail = key[:at], key[at], key[at + 1 :]
            for slip in (head + tail, head + letter * 2 + tail, head + tail[0] + letter + tail[1:]):
                if slip not in usages and slip not in words:
                    usages[slip][place] = NAME


def _add_nicknames(
    usages: dict[str, dict[int, int]], words: set[str], number: dict[str, int], cities: list[City]
) -> None:
    for line in NICKNAMES.read_text("utf-8").splitlines():
        if line.startswith("#"):
            continue
        target, names = line.split(": ")
        town, _, area = target.rpartition("@")
        if town:
            _, place = max(
                (city.population, len(number) + index)
                for index, city in enumerate(cities)
                if city.name == town and area in (city.subdivision, city.countrycode)
            )
        for name in names.split(", "):
            key = name_key(name)
            if zip_codes := re.fullmatch(r"zip (\d+)-(\d+)", name):
                for prefix in range(int(zip_codes[1]), int(zip_codes[2]) + 1):
                    usages[f"zip{prefix:03}"][number[area]] = ALIAS
            elif target == "none":
                # Kept as hints, so that "Paradise, NV" is still a town.
                usages[key] = dict.fromkeys(usages[key], HINT)
                words.add(key)
            else:
                usages[key] = {other: max(usage, ALIAS) for other, usage in usages[key].items()}
                usages[key][place if town else number[area]] = NAME
                (words.add if name.startswith("~") else words.discard)(key)


def _add_area_codes(usages: dict[str, dict[int, int]], world: World, number: dict[str, int]) -> None:
    """Telephone area codes as people write them: "the 901", or "901" unless that dials a country."""
    states = {area.name: area.code for area in world.subdivisions if area.parent == "US"}
    states |= {code[3:]: code for code in states.values()} | {"Washington State": "US-WA"}
    states["Washington D.C."] = "US-DC"
    for prefix, names in GEOCODE_DATA.items():
        if len(prefix) == 4 and prefix[0] == "1" and (state := states.get(names["en"].split(", ")[-1])):
            usages[f"the{prefix[1:]}"][number[state]] = ALIAS
            if int(prefix[1:]) not in (404, *phonenumbers.COUNTRY_CODE_TO_REGION_CODE):
                usages[prefix[1:]][number[state]] = ALIAS
