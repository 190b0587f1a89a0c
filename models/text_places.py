"""The place that a post's own words put it in.

A third of ordinary posts hold a word that is also a town ("Best", "Most"), so a name counts only after a
cue ("in Denver") or as an address ("Waco, TX").
"""

import re

from socioscope.models.gazetteer import ALIAS, SUBDIVISION
from socioscope.models.place_mentions import FAMOUS, PROMINENT, Candidates
from socioscope.models.place_reader import PlaceReader

LONGEST_TEXT = 2000  # characters that are read

_NAME = r"[^\W\d_][\w'’-]*(?:\.(?:\w\.?)+|(?<=\b[SFM]t)\.)?"  # with the dots of "D.C." and "St. Paul"
_CUED = re.compile(
    r"[ (](?:[Ii]n|IN|near|around|across|throughout|[Ee][nm]|à|di|в|📍) "
    r"(?:(?:the|downtown|rural|central|(?:north|south|east|west)(?:ern)?) )?"
    rf"(?=#?({_NAME}(?:,? {_NAME}){{0,4}}))"
)
_ADDRESS_END = re.compile(r", [A-Z][A-Za-z]+(?: [A-Z][a-z]+)?\b")
_ADDRESS_START = re.compile(r"(?:[A-Z][\w.]+ ){0,2}[A-Z]\w+$")
_LONGEST_TOWN = 40


def text_place(reader: PlaceReader, text: str) -> int:
    """A place of `Bins`, or UNKNOWN where the text names none or several."""
    text = " " + text[:LONGEST_TEXT].replace("\n", " \n ").replace("📍", " 📍 ").replace("  ", " ")
    places = [place for phrase in _CUED.findall(text) if (place := _cued(reader, phrase))]
    for end in _ADDRESS_END.finditer(text):
        start = _ADDRESS_START.search(text, max(0, end.start() - _LONGEST_TOWN), end.start())
        if start and (place := _address(reader, start[0] + end[0])):
            places.append(place)
    return reader.agree(places)


def _cued(reader: PlaceReader, phrase: str) -> Candidates:
    if not reader.finder.may_begin_a_name(phrase.partition(" ")[0]):
        return []
    mentions = reader.finder.find(phrase)
    if not (mentions and mentions[0].begins):
        return []
    mention, name = mentions[0], mentions[0].name
    if len(mentions) > 1 and mentions[1].written[0].isupper() and (address := reader.address(mentions, 0)[0]):
        return address
    if name.weight < (3 * FAMOUS if name.is_word else PROMINENT):
        return []
    usage = name.believable[0][1].usage
    in_capitals = mention.written.isupper() or len(mention.written) > 2
    if not in_capitals or ((name.is_word or usage == ALIAS) and mention.written.islower()):
        return []
    # The name goes on, so it is not a place's: "in Washington Post".
    return [] if mention.following.istitle() and len(mention.following) > 1 else name.believable


def _address(reader: PlaceReader, phrase: str) -> Candidates:
    mentions = reader.finder.find(phrase)
    for index, area in enumerate(mentions[1:]):
        if area.opener and not mentions[index].following:
            named = area.name.weight > 0 and area.name.believable[0][1].level <= SUBDIVISION
            if area.written.isupper() if area.is_short else named:
                return reader.address(mentions[index : index + 2], 0)[0]
    return []
