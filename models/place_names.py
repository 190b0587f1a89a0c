"""The one spelling under which a place's name is stored and looked up."""

import re
import unicodedata

# Indic and South-East Asian vowel signs, kana voicing marks: parts of a word that \w leaves out.
WORD = r"(?:[^\W_]|[\u0900-\u0963\u0966-\u0eff\u1000-\u109f\u3099\u309a])+"
_WORDS = re.compile(WORD)
_PLAIN = {
    **dict.fromkeys([*range(0x300, 0x370), *range(0x64B, 0x656), *map(ord, "'’‘`ʻʼ")]),
    **str.maketrans({"ø": "o", "Ø": "O", "ł": "l", "Ł": "L", "đ": "d", "Đ": "D", "ı": "i", "æ": "ae"}),
    **str.maketrans("ᴀʙᴄᴅᴇꜰɢʜɪᴊᴋʟᴍɴᴏᴘʀꜱᴛᴜᴠᴡʏᴢ", "abcdefghijklmnoprstuvwyz"),
}
SHORT_FORMS = {"saint": "st", "sainte": "ste", "fort": "ft", "mount": "mt", "and": ""}


def plain(text: str) -> str:
    """The text without accents, apostrophes or decorative alphabets, in its own letter case."""
    if text.isascii():
        return text.replace("'", "")
    return unicodedata.normalize("NFKD", text).translate(_PLAIN)


def name_key(name: str) -> str:
    """Lower case with no spaces or punctuation, so that "Saint Louis" and "#StLouis" agree."""
    return "".join([SHORT_FORMS.get(word, word) for word in _WORDS.findall(plain(name).casefold())])
