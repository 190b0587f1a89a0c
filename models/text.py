"""A post's words, the text that is safe to store, and what makes two posts copies."""

import re
from collections.abc import Sequence

from socioscope.models.alphabet import KIND, UNSPACED
from socioscope.models.tokens import tokenise

COPY_WORDS = 12

_HASHTAG = re.compile(r" # \S+")
_NETWORKS = (
    r"twitter\.com|x\.com|bsky\.app|instagram\.com|facebook\.com|fb\.com|threads\.net|threads\.com"
    r"|linkedin\.com|t\.me|snapchat\.com|twitch\.tv|linktr\.ee|venmo\.com|paypal\.me|cash\.app"
)
_PROFILE_LINK = re.compile(
    rf"(?<![a-z0-9.-])(?:https?://)?(?:(?:\w{{1,10}}\.)?(?:{_NETWORKS})/"
    r"|[a-z0-9.-]{1,100}\.[a-z]{2,20}/(?:@|u/|users?/|profile/))\S+|(?:at://)?\bdid:(?:plc|web):\S+",
    re.IGNORECASE,
)
_NAME = r"\w+(?:[.-]\w+)*"
_ADDRESS = re.compile(rf"(?<![\w.+-])[\w.+-]+@[\w-]+\.{_NAME}", re.ASCII)
_MENTION = re.compile(rf"(?<![A-Za-z0-9])[@＠][\wÀ-ɏЀ-ӿ]+(?:[.-]\w+)*(?:@{_NAME})?", re.ASCII)


def words(text: str) -> list[str]:
    """The folded words, without links, mentions or punctuation. A hashtag gives its word.

    A script without spaces gives its overlapping pairs of characters.
    """
    return _words(_spaced([text])[0])


def words_of(texts: Sequence[str]) -> list[list[str]]:
    """`words` of each text, several times faster than asking one by one."""
    return list(map(_words, _spaced(texts)))


def mask(text: str) -> str:
    """The text with mentions, e-mail addresses and links to profiles masked."""
    if "/" in text or "did:" in text:
        text = _PROFILE_LINK.sub("[link]", text)
    if "@" in text or "＠" in text:
        text = _ADDRESS.sub("[e-mail]", _MENTION.sub("@user", text))
    return text


def copy_key(text: str) -> str | None:
    """What copies of a text share, links, mentions and tags aside; None if many could write it alike."""
    body = _words(_HASHTAG.sub("", _spaced([text])[0]))
    # Overlapping pairs of characters outnumber the words that they spell about two to one.
    length = sum(0.5 if KIND[ord(word[0])] == UNSPACED else 1 for word in body)
    return " ".join(body) if length >= COPY_WORDS else None


def _spaced(texts: Sequence[str]) -> list[str]:
    return tokenise(texts).buffer.tobytes().decode().replace(" ' ", "'").split("\n")[:-1]


def _words(spaced: str) -> list[str]:
    if spaced.isascii():
        return [token for token in spaced.split() if token[0].isalnum()]
    found = []
    for token in spaced.split():
        if token[0].isalnum() and (KIND[ord(token[0])] != UNSPACED or "가" <= token[0] <= "힣"):
            found.append(token)
        elif KIND[ord(token[0])] == UNSPACED:
            found += [token[at : at + 2] for at in range(max(1, len(token) - 1))]
    return found
