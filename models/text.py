"""A post's words, the text that is safe to store, and what makes two posts copies."""

import re
from collections.abc import Iterator, Sequence

from socioscope.models.alphabet import KIND, UNSPACED
from socioscope.models.tokens import tokenise

COPY_WORDS = 12

_TOKENISED_AT_ONCE = 2_000
_KINDS = KIND.data  # single items come out of a memoryview several times faster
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
    return words_of([text])[0]


def words_of(texts: Sequence[str]) -> list[list[str]]:
    """`words` of each text, several times faster than asking one by one."""
    return list(map(_words, _spaced(texts)))


def mask(text: str) -> str:
    """The text with mentions, e-mail addresses and links to profiles masked."""
    if "/" in text or "@" in text or "did:" in text or "＠" in text:
        # None spans a space, and the patterns are slow over plain words.
        return " ".join([part if part.isalpha() else _mask_part(part) for part in text.split(" ")])
    return text


def _mask_part(text: str) -> str:
    if "/" in text or "did:" in text:
        text = _PROFILE_LINK.sub("[link]", text)
    if "@" in text or "＠" in text:
        text = _ADDRESS.sub("[e-mail]", _MENTION.sub("@user", text))
    return text


def copy_keys(texts: Sequence[str]) -> list[str | None]:
    """What copies of each text share, links, mentions and tags aside; None if many could write it alike."""
    return list(map(_copy_key, _spaced(texts)))


def _copy_key(spaced: str) -> str | None:
    body = _words(_HASHTAG.sub("", spaced))
    key = " ".join(body)
    # Overlapping pairs of characters outnumber the words that they spell about two to one.
    pairs = 0 if key.isascii() else sum(_KINDS[ord(word[0])] == UNSPACED for word in body)
    return key if len(body) - pairs / 2 >= COPY_WORDS else None


def _spaced(texts: Sequence[str]) -> Iterator[str]:
    for first in range(0, len(texts), _TOKENISED_AT_ONCE):
        tokens = tokenise(texts[first : first + _TOKENISED_AT_ONCE])
        yield from tokens.buffer.tobytes().decode().replace(" ' ", "'").split("\n")[:-1]


def _words(spaced: str) -> list[str]:
    if spaced.isascii():
        return [token for token in spaced.split() if token[0].isalnum()]
    found = []
    for token in spaced.split():
        unspaced = _KINDS[ord(first := token[0])] == UNSPACED
        if first.isalnum() and (not unspaced or "가" <= first <= "힣"):
            found.append(token)
        elif unspaced:
            found += [token[at : at + 2] for at in range(max(1, len(token) - 1))]
    return found
