"""Puts posts in detector bins, by their point, tagged place, profile or text, in that order."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property, lru_cache
from itertools import chain, compress, islice, repeat
from typing import Literal

import numpy as np

from socioscope.models.arrays import Ints
from socioscope.models.bins import GPS, PROFILE, TEXT
from socioscope.models.place_reader import PlaceReader, typed_point
from socioscope.models.place_scope import UNKNOWN, scope_of
from socioscope.models.records import Post
from socioscope.models.regions import COUNTRIES, Regions, load_regions
from socioscope.models.text_places import text_place

LONGEST_NAME = 200  # characters of a profile or a place's name that are read
REMEMBERED_PROFILES, REMEMBERED_PLACES = 200_000, 50_000

_UNSEEN = -2
_VENUE_DEGREES = 0.02  # a box no larger is as good as a point
_STEPS = np.linspace(0.1, 0.9, 5)
_GRID = np.stack(np.meshgrid(_STEPS, _STEPS), axis=-1).reshape(-1, 2)

Box = tuple[float, float, float, float]


class Locator:
    """Answers are places of `Bins` (a region, or elsewhere) or -1. None depends on what came before."""

    def __init__(self, regions: Regions) -> None:
        self.regions = regions
        self._scope = scope_of(regions)
        self._profiles: dict[str, int] = {}
        self._tagged = lru_cache(REMEMBERED_PLACES)(self._read_tagged)

    def locate(
        self, posts: Sequence[Post], text_places: Literal["auto", "on", "off"] = "auto"
    ) -> tuple[Ints, Ints]:
        """Each post's bin and, for those in a gps bin, the place that their profile gives, else -1."""
        bins = self.regions.bins
        profiles = self.profiles([post.profile for post in posts])
        found = np.where(profiles < 0, bins.unlocated, bins.of(PROFILE, 0) + profiles)
        gps = self._geotags(posts)
        found = np.where(gps < 0, found, bins.of(GPS, 0) + gps)
        if text_places != "off":
            for index in np.flatnonzero(found == bins.unlocated).tolist():
                post = posts[index]
                if (text_places == "on" or not post.has_location_fields) and (
                    place := text_place(self._reader, post.text)
                ) >= 0:
                    found[index] = bins.of(TEXT, place)
        return found, np.where(gps < 0, UNKNOWN, profiles)

    def profiles(self, texts: Sequence[str]) -> Ints:
        """The place that each profile string gives."""
        known = self._profiles
        places = np.fromiter(map(known.get, texts, repeat(_UNSEEN)), np.int64, len(texts))
        if unseen := np.flatnonzero(places == _UNSEEN).tolist():
            short = [texts[index][:LONGEST_NAME] for index in unseen]
            read = self._read_profiles(set(short))
            places[unseen] = [read[text] for text in short]
            # Forgetting everything at once is far cheaper than tracking use, and the common soon return.
            if len(known) + len(read) > REMEMBERED_PROFILES:
                known.clear()
            known.update(islice(read.items(), REMEMBERED_PROFILES))
        return places

    @cached_property
    def _reader(self) -> PlaceReader:
        return PlaceReader(self._scope)

    def _geotags(self, posts: Sequence[Post]) -> Ints:
        places = np.full(len(posts), UNKNOWN)
        points = [post.point for post in posts]
        if given := list(filter(None, points)):
            degrees = np.fromiter(chain.from_iterable(given), float, 2 * len(given)).reshape(-1, 2)
            places[np.fromiter(map(bool, points), bool, len(points))] = self._scope.of_points(degrees)
        tagged = [at for at, post in enumerate(posts) if post.place or post.place_box or post.place_country]
        for index in compress(tagged, (places[tagged] < 0).tolist()):
            post = posts[index]
            places[index] = self._tagged(post.place[:LONGEST_NAME], post.place_country, post.place_box)
        return places

    def _read_profiles(self, texts: set[str]) -> dict[str, int]:
        points = {text: point for text in texts if "." in text and (point := typed_point(text))}
        places = self._scope.of_points(np.array([*points.values()]).reshape(-1, 2)).tolist()
        named = {
            text: self._or_own_name(text, self._reader.profile(text)) if text else UNKNOWN
            for text in texts.difference(points)
        }
        return named | dict(zip(points, places, strict=True))

    def _or_own_name(self, text: str, place: int) -> int:
        """A user's regions may go by names that the gazetteer lacks: "Ward 3", "Kreuzberg, Berlin"."""
        if self.regions.document is None:
            return place
        name, comma, _ = text.partition(",")
        own = self.regions.find_name(name)
        return own if own is not None and (place == UNKNOWN or not comma) else place

    def _read_tagged(self, name: str, country: str, box: Box | None) -> int:
        world = load_regions(COUNTRIES)
        known = world.find(country)
        country = "" if known is None or known >= len(world.codes) else world.codes[known]
        if country and (place := self._scope.of_country(country)) != UNKNOWN:
            return place
        named = self._or_own_name(name, self._reader.tagged(name, country)) if name else UNKNOWN
        if box is not None and any(box) and np.all(np.abs(box) <= (180, 90, 180, 90)):
            return self._in_box(box, named)
        return named

    def _in_box(self, box: Box, named: int) -> int:
        """A box is larger than its place, so the name decides where the box allows more than one answer."""
        west, south, east, north = box
        corner, size = np.array([west, south]), np.array([(east - west) % 360, north - south])
        if np.abs(size).max() <= _VENUE_DEGREES:
            return int(self._scope.of_points((corner + size / 2)[None])[0])
        touched = self._scope.index.touching(west, south, west + size[0], north)
        if not touched:
            return self._scope.elsewhere
        if named in touched or named == self._scope.elsewhere:
            return named
        points = corner + size * _GRID
        points[:, 0] = (points[:, 0] + 180) % 360 - 180
        inside = Counter(place for place in self._scope.index.containing(points).tolist() if place >= 0)
        for place, count in inside.most_common(1):
            if count >= max(len(_GRID) / 2, 0.8 * inside.total()):
                return int(place)
        return UNKNOWN
