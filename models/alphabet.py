"""What each Unicode character is to the tokeniser, and what it folds to. Filled in as characters turn up."""

import unicodedata

import numpy as np

from socioscope.models.arrays import Ints

UNSEEN, LETTER, UNSPACED, SIGN, SPACE, SILENT = range(6)

_CODES = 0x110000
# Each character's kind, and its folded UTF-8 bytes with the first one lowest.
KIND = np.zeros(_CODES, np.uint8)
FOLDED = np.zeros(_CODES, np.int64)
# Whether it can merge with the character before it, as a detached accent does.
COMBINES = np.zeros(_CODES, np.bool_)

# Korean has spaces, but its particles are written onto the word.
_UNSPACED = ("CJK", "IDEOGRAPHIC", "HIRAGANA", "KATAKANA", "HANGUL", "THAI", "LAO", "KHMER", "MYANMAR")
_ORNAMENTS = ("VARIATION SELECTOR", "EMOJI MODIFIER", "ARABIC TATWEEL")
_APOSTROPHES = "’‘ʼ´`′＇"


def describe(character: str) -> tuple[int, str]:
    """A character's kind and its folded form."""
    if character in _APOSTROPHES:
        return SIGN, "'"
    category, name = unicodedata.category(character), unicodedata.name(character, "")
    if category in ("Cc", "Cs", "Pd") or category[0] == "Z" or character == "\u200b":
        return SPACE, ""
    vowel_point = category == "Mn" and name.startswith(("ARABIC", "HEBREW"))
    if category in ("Cf", "Me") or vowel_point or name.startswith(_ORNAMENTS):
        return SILENT, ""
    folded = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", character).casefold())
    if category[0] not in "LM" and category != "Nd":
        return SIGN, folded if len(folded) == 1 else character
    if character in "İı":  # Turkish pairs these with i and I the other way round
        folded = "i"
    elif name.startswith("GREEK"):  # capitals are written without their accents
        folded = unicodedata.normalize("NFD", folded)[0]
    if " " in folded or len(folded.encode()) > 7:
        folded = character
    return UNSPACED if unicodedata.name(folded[0], "").startswith(_UNSPACED) else LETTER, folded


def register(codes: Ints) -> None:
    """Fill the tables for these code points."""
    for code in set(codes[KIND[codes] == UNSEEN].tolist()):
        kind, folded = describe(chr(code))
        FOLDED[code] = int.from_bytes(folded.encode(), "little")
        COMBINES[code] = bool(folded) and (unicodedata.combining(folded[0]) or "\u1160" < folded < "\u11c3")
        # Readers of tokens look up what a character folded to, which no text need have held.
        if folded not in ("", chr(code)):
            register(np.array([ord(part) for part in folded if ord(part) != code], np.int64))
        KIND[code] = kind  # last, since it tells other threads that the entry is whole


register(np.arange(128))
