"""Finds the gazetteer's names in free text, each with the places that it may mean."""

import re
from collections.abc import Set
from functools import lru_cache
from operator import itemgetter

from msgspec import Struct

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
from socioscope.models.place_names import SHORT_FORMS, WORD, name_key, plain

# A candidate's weight is its population, scaled by how likely the name is to be used for it.
_USAGE = {NAME: 1.0, ALIAS: 0.1, CODE: 1.0, HINT: 0.002}
_AT_HOME = 5.0
_METROPOLIS, _METROPOLIS_ABROAD = 500_000, 3.0
_FOREIGN_CODE = 0.05  # "PA" is Pennsylvania more often than Pará
_AREA_ABROAD = 0.2  # a province is named less often than a town of its size

# The weights from which a name is believed: by itself, among other words, and against a contrary address.
KNOWN, PROMINENT, FAMOUS = 5_000, 250_000, 1_000_000
_MOST_CANDIDATES = 8
_REMEMBERED = 30_000

# Scripts written without spaces are read a character at a time.
_WORDS = re.compile(rf"[\u3040-\u30ff\u3400-\u9fff]|(?:(?![\u3040-\u30ff\u3400-\u9fff]){WORD[:-1]})+")
_ASCII_WORDS = re.compile(r"[A-Za-z0-9]+")
_BREAKS = re.compile(r"([^-.&\w\s\u0900-\u0eff\u1000-\u109f\u3099\u309a]|\s[-.]|-\s|\.\.)")
_JOINED_WORDS = re.compile(r"[A-Z][a-z]+|[A-Z]+(?![a-z])|[a-z]+|\d+")
_SHORTENED = frozenset(SHORT_FORMS)

Candidates = list[tuple[float, Entry]]


def heaviest(candidates: Candidates) -> Candidates:
    """Those that could sway a vote, heaviest first."""
    if len(candidates) < 2:
        return candidates
    ranked = sorted(candidates, key=itemgetter(0), reverse=True)[:_MOST_CANDIDATES]
    return [candidate for candidate in ranked if candidate[0] * 20 > ranked[0][0]]


def _keys(written: list[str]) -> list[str]:
    folded = list(map(str.casefold, written))
    return folded if _SHORTENED.isdisjoint(folded) else [SHORT_FORMS.get(word, word) for word in folded]


class Name(Struct, gc=False):
    candidates: Candidates
    believable: Candidates  # those that need no other name beside them
    weight: float  # of the first of those
    as_area: dict[int, float]  # how well the name serves as the end of an address, for each area
    is_word: bool  # it is an ordinary word too


class Mention(Struct, gc=False):
    name: Name
    written: str
    is_short: bool  # it may be a code
    opener: str  # the mark before it, such as a comma, if it begins a clause
    begins: bool  # it begins the text
    following: str  # the next word of its clause
    before: int  # words since the last mention in its clause, or since the clause began
    after: int  # words until the next mention in its clause, or until the clause ends
    alone: bool = True  # its clause holds nothing but names and fillers

    def adjoins(self, following: "Mention") -> bool:
        return self.after <= 1 and following.before <= 1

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
        self._name = lru_cache(_REMEMBERED)(self._weigh)
        self._clause = lru_cache(_REMEMBERED)(self._read_clause)

    def find(self, text: str) -> list[Mention]:
        """The longest names in the text, from left to right."""
        pieces = _BREAKS.split(plain(text))
        found = self._clause("", pieces[0])
        for index in range(1, len(pieces), 2):
            found = found + self._clause(pieces[index], pieces[index + 1])
        return found

    def may_begin_a_name(self, word: str) -> bool:
        return self._gazetteer.begins_a_name(name_key(word))

    def _read_clause(self, opener: str, clause: str) -> list[Mention]:
        written = (_ASCII_WORDS if clause.isascii() else _WORDS).findall(clause)
        words = _keys(written)
        longest_name = self._gazetteer.longest_name
        found: list[Mention] = []
        count, start, last_end, strays = len(words), 0, 0, 0
        while start < count:
            word = words[start]
            name, end = longest_name(words, start) if word else (-1, start + 1)
            if name < 0 and len(word) == 5 and word.isdigit() and self._reads_zip_codes:
                name = longest_name([f"zip{word[:3]}"], 0)[0]
            if word in FILLERS and end == start + 1 < count and not (opener and written[0] == "IN"):
                pass  # "NE Portland", but not "Gary, IN 46402"
            elif name >= 0:
                spelling = "".join(written[start:end])
                if found:
                    found[-1].after = start - last_end
                mention = Mention(
                    name=self._name(name),
                    written=spelling,
                    is_short=len(spelling) <= 3 and spelling.isascii(),
                    opener="" if start else opener,
                    begins=not (start or opener),
                    following=written[end] if end < count else "",
                    before=start - last_end,
                    after=count - end,
                )
                found.append(mention)
                last_end = end
            elif len(word) > 5 and word.isascii() and len(parts := _JOINED_WORDS.findall(written[start])) > 1:
                written[start:end] = parts  # "#NewHavenCT"
                words[start:end] = _keys(parts)
                count = len(words)
                continue
            elif word and word not in FILLERS and not word.isdigit():
                strays += 1
            start = end
        if found and (strays or len(found) > 1):
            doubtful = [not mention.is_plainly_a_name for mention in found]
            for mention, own in zip(found, doubtful, strict=True):
                mention.alone = strays + sum(doubtful) == own
        return found

    def _weigh(self, name: int) -> Name:
        candidates, believable, as_area = [], [], {}
        for entry in self._gazetteer.entries(name):
            usage, level, country = entry.usage, entry.level, entry.within[COUNTRY]
            if country in self._home:
                scale = _AT_HOME
            elif level == TOWN:
                scale = _METROPOLIS_ABROAD if entry.population >= _METROPOLIS else 1.0
            else:
                scale = 1.0 if level == COUNTRY else _AREA_ABROAD
            weight = (entry.population + 100) * scale * _USAGE[usage]
            candidates.append((max(weight, FAMOUS) if level == COUNTRY and usage == NAME else weight, entry))
            foreign_code = usage == CODE and country not in self._code_countries
            if usage != HINT and not foreign_code:
                believable.append(candidates[-1])
            if level != TOWN:
                as_area[entry.place] = (
                    _USAGE[HINT] if usage == HINT else _FOREIGN_CODE if foreign_code else 1.0
                )
        believable = heaviest(believable)
        if believable and believable[0][1].usage == CODE:
            # "LA" by itself is the city, not the state.
            believable = [c for c in believable if c[1].usage == NAME and c[0] > FAMOUS] or believable
        weight = believable[0][0] if believable else 0
        return Name(candidates, believable, weight, as_area, bool(self._gazetteer.is_word[name]))
