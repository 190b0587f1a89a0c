"""Reads a place out of a profile's location or a tagged place's name.

Mentions that fit inside one another ("Paris, Texas") become one address. Each address or believable
mention votes among the places that it may mean. Those that disagree give no answer.
"""

import re

from socioscope.models.gazetteer import ALIAS, CODE, COUNTRY, NAME, SUBDIVISION, TOWN, Entry, load_gazetteer
from socioscope.models.place_mentions import (
    FAMOUS,
    KNOWN,
    PROMINENT,
    Candidates,
    Mention,
    MentionFinder,
    Name,
    heaviest,
)
from socioscope.models.place_scope import UNKNOWN, Scope

_COORDINATES = re.compile(r"(?<![\d.])(-?\d{1,2}\.\d+)°?\s*([NS]?)\s*[,\s]\s*(-?\d{1,3}\.\d+)°?\s*([EW]?)")
_LINKS = re.compile(r"https?://\S*|www\.\S*|\S+\.(?:com|org|net|tv)\b\S*|@\w+")
_FLAGS = re.compile("[\U0001f1e6-\U0001f1ff]{2}")
_FLAG_LETTERS = {0x1F1E6 + letter: ord("A") + letter for letter in range(26)}
# Where a string tells home from origin: "Denver via Ohio", "Ohio born, living in Denver".
_ORIGIN = re.compile(r"\b(?:via|by way of|originally|formerly|previously)\b.*", re.IGNORECASE)
_HOME = re.compile(
    r"\b(?:(?:liv(?:e|es|ing)|based|residing)\b.*?\bin|now(?=\W+\w)|currently(?=\W+\w))\b([^,;|/]+)"
    r"|\b(?:born|raised|bred|native|grown|made)\b(?! in\b| and\b| &| n\b)(.+)",
    re.IGNORECASE,
)
_DENIAL = re.compile(r"\b(?:not|never|no longer) in [^,;|/]*", re.IGNORECASE)
_WORD_CODES = frozenset(
    """
    act al am as at by co de do es go hi id in is it la ma me mi my ne no of oh ok on or pa se so to un up
    us we
    """.split()  # noqa: SIM905
)
_MAJORITY = 0.6
_BORROWED = 3
_SUBURB_DEGREES = 0.4


def typed_point(text: str) -> tuple[float, float] | None:
    """The longitude and latitude of "iPhone: 40.76,-73.98" or "40.7° N, 74.0° W"."""
    if point := _COORDINATES.search(text):
        latitude, south, longitude, west = point.groups()
        return float(longitude) * (-1 if west == "W" else 1), float(latitude) * (-1 if south == "S" else 1)
    return None


class PlaceReader:
    """Answers are places of `Bins` (a region, or elsewhere) or UNKNOWN."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._gazetteer = load_gazetteer()
        self._usa, self._puerto_rico = self._gazetteer.area["US"], self._gazetteer.area["PR"]
        # Where most of the world is watched, the platforms' largest country is home.
        home = scope.countries if len(scope.countries) < 100 else {"US"}
        self.finder = MentionFinder({self._gazetteer.area[code] for code in home})

    def profile(self, text: str) -> int:
        if "." in text or "@" in text:
            text = _LINKS.sub(",", text)
        if " in " in text:
            text = _DENIAL.sub("", text)
        places = self._places(text)
        if not text.isascii() and len(flags := set(_FLAGS.findall(text))) == 1:
            country = self._gazetteer.area.get(flags.pop().translate(_FLAG_LETTERS))
            if country is not None:
                places = [self._in_country(place, country) or place for place in places]
                places = places or [[(1.0, self._gazetteer.entry(country))]]
        answer = self.agree(places)
        if answer == UNKNOWN and len(places) > 1:
            home = _HOME.search(text)
            present = (home[1] or home[2]) if home else _ORIGIN.sub("", text)
            if present != text:
                return self.agree(self._places(present))
        return answer

    def tagged(self, name: str, country: str) -> int:
        """A platform's name for a place, every part of which counts: "Texas Roadhouse" is not Texas."""
        _, comma, area = name.rpartition(",")
        if comma and not (country or self._places(area, names_only=True)) and len(area.strip()) > 3:
            return UNKNOWN  # "Chelmsford, East" is not the Chelmsford that we would guess
        places = self._places(name, names_only=True)
        if country:
            places = [self._in_country(place, self._gazetteer.area[country]) for place in places]
        return self.agree([place for place in places if place])

    def _in_country(self, candidates: Candidates, country: int) -> Candidates:
        within = (country, self._puerto_rico if country == self._usa else country)
        return [candidate for candidate in candidates if candidate[1].within[COUNTRY] in within]

    def _places(self, text: str, *, names_only: bool = False) -> list[Candidates]:
        """What each address or believable mention may mean."""
        mentions, shouted = self.finder.find(text), text.isupper()
        places: list[Candidates] = []
        previous, index = None, 0  # the mention behind the last place, unless that was an address
        while index < len(mentions):
            mention = mentions[index]
            place, index = self.address(mentions, index)
            lone = None if place else mention
            if lone:
                if (names_only and not lone.alone) or not _is_believed(lone, shouted):
                    continue
                place = lone.name.believable
                if lone.opener == "," and lone.is_short and not places:
                    # An unknown town's ", LA" is Louisiana.
                    codes = [c for c in lone.name.candidates if c[1].usage == CODE and c[0] >= place[0][0]]
                    place = heaviest(codes) or place
            if previous and previous.adjoins(mention) and _overrules(place, mention, previous):
                places.pop()
            places.append(place)
            previous = lone
        return places

    def address(self, mentions: list[Mention], index: int) -> tuple[Candidates, int]:
        """Narrow a mention by those right after it. Gives nothing if none fits, and the next index."""
        fitted: Candidates = []
        while index + 1 < len(mentions):
            this, following = mentions[index], mentions[index + 1]
            if not (this.adjoins(following) and _may_follow(this, following)):
                break
            candidates = fitted or this.name.candidates
            narrowed = _inside(candidates, following.name) or self._suburbs(candidates, following.name)
            if not (narrowed or fitted or this.is_short) and this.alone and this.name.believable:
                narrowed = _inside(following.name.candidates, this.name)  # "Texas, Paris"
            if not narrowed:
                break
            fitted, index = narrowed, index + 1
        return fitted, index + 1

    def _suburbs(self, candidates: Candidates, name: Name) -> Candidates:
        """The candidates that are a quarter or suburb of the city named: "Venice, Los Angeles"."""
        city = next(
            (entry for weight, entry in name.believable if entry.level == TOWN and weight > PROMINENT), None
        )
        if city is None:
            return []
        x, y = self._gazetteer.position(city.place)

        def near(entry: Entry) -> bool:
            east, north = self._gazetteer.position(entry.place)
            return max(abs(east - x), abs(north - y)) < _SUBURB_DEGREES

        return heaviest(
            [
                c
                for c in candidates
                if c[1].level == TOWN and c[1].within[:2] == city.within[:2] and near(c[1])
            ]
        )

    def agree(self, places: list[Candidates]) -> int:
        """The one answer that the places give. An area around another place adds nothing to it."""
        if len(places) < 2:
            return self._vote(places[0]) if places else UNKNOWN
        around = {area for (_, best), *_ in places for area in best.within[: best.level]}
        if any(best.within[COUNTRY] == self._puerto_rico for (_, best), *_ in places):
            around.add(self._usa)
        places = [place for place in places if place[0][1].place not in around]
        answers = set(map(self._vote, places))
        if len(answers) > 1:
            # One name can settle another: in "Kent / Cuyahoga Falls" both are in Ohio.
            answers.intersection_update(*({self._scope.of_entry(e) for _, e in place} for place in places))
            answers.discard(self._scope.elsewhere)
        return answers.pop() if len(answers) == 1 else UNKNOWN

    def _vote(self, candidates: Candidates) -> int:
        if len(candidates) == 1:
            return self._scope.of_entry(candidates[0][1])
        votes: dict[int, float] = {}
        for weight, entry in candidates:
            place = self._scope.of_entry(entry)
            if place != UNKNOWN or not _is_namesake(entry, candidates):
                votes[place] = votes.get(place, 0) + weight
        best = max(votes, key=votes.__getitem__)
        return best if votes[best] >= _MAJORITY * sum(votes.values()) else UNKNOWN


def _is_namesake(area: Entry, candidates: Candidates) -> bool:
    """Whether the area is a province named after its own city, which is then what people mean."""
    return area.level != COUNTRY and any(
        town.level == TOWN and area.place in town.within and town.population * 10 > area.population
        for _, town in candidates
    )


def _overrules(place: Candidates, mention: Mention, town: Mention) -> bool:
    """In "Oakwood, Idaho" the state holds, though no Oakwood that we know is in it.

    A famous name is a second place, unless many towns have borrowed it: "Berlin, CT".
    """
    weight, area = place[0]
    if town.name.weight < FAMOUS and town.name.believable[0][1].level > SUBDIVISION:
        return area.level <= SUBDIVISION or weight >= FAMOUS
    if mention.opener == "," and area.level == SUBDIVISION and town.after and mention.alone:
        return True  # the name was only the start of a town's: "Mo City, TX"
    if area.usage != CODE or mention.opener != "," or not town.begins or town.is_short:
        return False
    home = area.within[COUNTRY]
    return sum(e.level == TOWN and e.within[COUNTRY] == home for _, e in town.name.candidates) >= _BORROWED


def _inside(candidates: Candidates, name: Name) -> Candidates:
    if not (areas := name.as_area):
        return []
    apart = areas.keys().isdisjoint
    fitting = [
        (weight * areas[area], entry)
        for weight, entry in candidates
        if not apart(entry.within)
        for area in entry.within
        if area in areas and area != entry.place
    ]
    return heaviest(fitting)


def _may_follow(narrow: Mention, wide: Mention) -> bool:
    """Whether two names side by side can be an address, and not a phrase such as "love me"."""
    if wide.opener:
        return wide.alone or wide.written.isupper() or not (wide.name.is_word or wide.is_short)
    if wide.written.lower() in _WORD_CODES:
        ends = not wide.following or wide.following.isdigit() or wide.following.upper() in ("US", "USA")
        marked = wide.written.isupper() and not narrow.written.isupper()
        return marked or (ends and (not narrow.name.is_word or (narrow.name.weight > 0 and narrow.begins)))
    return not (wide.name.is_word and narrow.name.is_word and wide.following)


def _is_believed(mention: Mention, shouted: bool) -> bool:
    name, written = mention.name, mention.written
    if name.weight < KNOWN:
        return False
    usage = name.believable[0][1].usage
    if usage == CODE or (mention.is_short and name.is_word):
        if usage == CODE and written.lower() not in _WORD_CODES:
            return mention.alone or not mention.following or (written.isupper() and not shouted)
        if mention.alone:
            return name.weight >= PROMINENT and not (usage == CODE and written.islower() and mention.begins)
        return written.isupper() and not shouted and not mention.following
    if name.is_word:
        return mention.alone and usage != ALIAS and name.weight >= PROMINENT
    return mention.alone or (name.weight >= PROMINENT and (usage == NAME or written.istitle()))
