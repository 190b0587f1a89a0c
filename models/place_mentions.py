"""Finds the gazetteer's names in free text, each with the places that it may mean."""

import re
from collections.abc import Set
from dataclasses import dataclass
from functools import lru_cache

from socioscope.models.gazetteer import (
    ALIAS,
    CODE,
    COUNTRY,
    FILLERS,
    HINT,
    NAME,
    TOWN,
    Entry,
    load_gazetteer,
)
from socioscope.models.place_names import SHORT_FORMS, WORD, plain

# A candidate's weight is its population, scaled by how likely the name is to be used for it.
_USAGE = {NAME: 1.0, ALIAS: 0.1, CODE: 1.0, HINT: 0.002}
_AT_HOME = 5.0
_METROPOLIS, _METROPOLIS_ABROAD = 500_000, 3.0
_FOREIGN_CODE = 0.05  # "PA" is Pennsylvania more often than Pará
_AREA_ABROAD = 0.2  # a province is named less often than a town of its size

# The weights from which a name is believed: by itself, among other words, and against a contrary address.
KNOWN, PROMINENT, FAMOUS = 5_000, 250_000, 1_000_000
MOST_CANDIDATES = 8

# Scripts written without spaces are read a character at a time.
_WORDS = re.compile(rf"[\u3040-\u30ff\u3400-\u9fff]|(?:(?![\u3040-\u30ff\u3400-\u9fff]){WORD[:-1]})+")
_ASCII_WORDS = re.compile(r"[A-Za-z0-9]+")
_BREAKS = re.compile(r"([^-.&\w\s\u0900-\u0eff\u1000-\u109f\u3099\u309a]|\s[-.]|-\s|\.\.)")
_JOINED_WORDS = re.compile(r"[A-Z][a-z]+|[A-Z]+(?![a-z])|[a-z]+|\d+")

Candidates = list[tuple[float, Entry]]  # heaviest first


@dataclass(slots=True)
class Name:
    candidates: Candidates
    believable: Candidates  # those that need no other name beside them
    weight: float  # of the first of those
    as_area: dict[int, float]  # how well the name serves as the end of an address, for each area
    is_word: bool  # it is an ordinary word too


@dataclass(slots=True)
class Mention:
    name: Name
    written: str
    start: int  # in words, from the start of the text
    end: int
    opener: str  # the mark before it, such as a comma, if it begins a clause
    following: str  # the next word of its clause
    alone: bool = True  # its clause holds nothing but names and fillers

    @property
    def is_short(self) -> bool:
        return len(self.written) <= 3 and self.written.isascii()

    @property
    def is_plainly_a_name(self) -> bool:
        if self.is_short:
            return self.name.weight > 0 and (self.written.isupper() or not self.name.is_word)
        return self.name.weight >= PROMINENT and not self.name.is_word


class MentionFinder:
    """`home` holds the countries whose places are preferred, as numbered in the gazetteer."""

    def __init__(self, home: Set[int]) -> None:
        self._gazetteer = load_gazetteer()
        self._home = home
        # Only Americans sign with a bare state code wherever they are read.
        self._code_countries = home | {self._gazetteer.area["US"], self._gazetteer.area["PR"]}
        self._reads_zip_codes = self._gazetteer.area["US"] in home
        self._name = lru_cache(maxsize=30_000)(self._weigh)

    def find(self, text: str, *, leading: bool = False) -> list[Mention]:
        """The longest names, from left to right. With `leading`, none unless the text begins with one."""
        text = plain(text)
        split = (_ASCII_WORDS if text.isascii() else _WORDS).findall
        longest_name = self._gazetteer.longest_name
        found: list[Mention] = []
        pieces = _BREAKS.split(text)
        offset = 0
        for index in range(0, len(pieces), 2):
            written = split(pieces[index])
            words = [SHORT_FORMS.get(word, word) for word in map(str.casefold, written)]
            first, count, start, strays = len(found), len(words), 0, 0
            while start < count:
                word = words[start]
                name, end = longest_name(words, start) if word else (-1, start + 1)
                if name < 0 and len(word) == 5 and word.isdigit() and self._reads_zip_codes:
                    name = longest_name([f"zip{word[:3]}"], 0)[0]
                if word in FILLERS and end == start + 1 < count and not (start == 0 < index and word == "in"):
                    pass  # "NE Portland", but not "Gary, IN 46402"
                elif name >= 0:
                    opener = pieces[index - 1] if index and not start else ""
                    following = written[end] if end < count else ""
                    spelling = "".join(written[start:end])
                    found.append(
                        Mention(self._name(name), spelling, offset + start, offset + end, opener, following)
                    )
                elif (
                    len(word) > 5
                    and word.isascii()
                    and len(parts := _JOINED_WORDS.findall(written[start])) > 1
                ):
                    written[start:end] = parts  # "#NewHavenCT"
                    words[start:end] = [SHORT_FORMS.get(part, part) for part in map(str.lower, parts)]
                    count = len(words)
                    continue
                elif word and word not in FILLERS and not word.isdigit():
                    if leading and not found:
                        return []
                    strays += 1
                start = end
            if strays or len(found) > first + 1:
                doubtful = [not mention.is_plainly_a_name for mention in found[first:]]
                for mention, own in zip(found[first:], doubtful, strict=True):
                    mention.alone = strays + sum(doubtful) == own
            offset += count
        return found

    def _weigh(self, name: int) -> Name:
        candidates, as_area = [], {}
        for entry in self._gazetteer.entries(name):
            place, usage, level, population, within = entry
            if within[COUNTRY] in self._home:
                scale = _AT_HOME
            elif level == TOWN:
                scale = _METROPOLIS_ABROAD if population >= _METROPOLIS else 1.0
            else:
                scale = 1.0 if level == COUNTRY else _AREA_ABROAD
            weight = (population + 100) * scale * _USAGE[usage]
            candidates.append((max(weight, FAMOUS) if (level, usage) == (COUNTRY, NAME) else weight, entry))
            if level != TOWN:
                foreign_code = usage == CODE and within[COUNTRY] not in self._code_countries
                as_area[place] = _USAGE[HINT] if usage == HINT else _FOREIGN_CODE if foreign_code else 1.0
        candidates.sort(reverse=True)
        believable = [
            (weight, entry)
            for weight, entry in candidates
            if entry.usage < CODE or (entry.usage == CODE and entry.within[COUNTRY] in self._code_countries)
        ]
        if believable and believable[0][1].usage == CODE:
            # "LA" by itself is the city, not the state.
            believable = [c for c in believable if c[1].usage == NAME and c[0] > FAMOUS] or believable
        weight = believable[0][0] if believable else 0
        believable = [c for c in believable[:MOST_CANDIDATES] if c[0] * 20 > weight]
        return Name(candidates, believable, weight, as_area, bool(self._gazetteer.is_word[name]))
