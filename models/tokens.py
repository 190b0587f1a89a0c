"""The tokeniser. It rewrites a batch of texts as one buffer of folded tokens with a space on each side.

    "I’m SICK, @bob #Flu http://t.co/x"  ->  " i ' m sick , <mention> # flu <link> \\n"

A whole word or phrase is then a plain substring, and nothing inside a link or a mention can be found.
"""

import unicodedata
from collections.abc import Sequence
from typing import Any, NamedTuple

import numba
import numpy as np

from socioscope.models.alphabet import COMBINES, FOLDED, KIND, LETTER, SIGN, SILENT, SPACE, UNSPACED, register
from socioscope.models.arrays import Ints

LINK, MENTION, GAP = 1, 2, 32
_END, _QUOTE, _APOSTROPHE, _HYPHEN, _DOT, _SLASH, _COLON, _AT, _UNDERSCORE = b"\n\"'-./:@_"
_WWW = int.from_bytes(b"www")
_DOMAINS = tuple(int.from_bytes(ending) for ending in (b"com", b"org", b"gov", b"net", b"edu"))
_LONGEST_HOST = 100
_MOST_BYTES_A_CHARACTER = 9


class Tokens(NamedTuple):
    buffer: Ints  # UTF-8 bytes
    starts: Ints  # where each text starts in it, and where the last one ends

    def text(self, index: int) -> bytes:
        return self.buffer[self.starts[index] : self.starts[index + 1]].tobytes()


def tokenise(texts: Sequence[str]) -> Tokens:
    codes, ends = _code_points(texts)
    wide = np.flatnonzero(codes > 127)
    if len(wide):
        register(codes[wide])
        if len(detached := wide[COMBINES[codes[wide]]]):
            texts = list(texts)
            for index in set(np.searchsorted(ends, detached).tolist()):
                texts[index] = _compose(texts[index])
            codes, ends = _code_points(texts)
            register(codes[codes > 127])
    buffer = np.empty(_MOST_BYTES_A_CHARACTER * len(codes), np.uint8)
    starts = np.zeros(len(texts) + 1, np.int64)
    _rewrite(codes, ends, KIND, FOLDED, buffer, starts)
    return Tokens(buffer[: starts[-1]], starts)


def _compose(text: str) -> str:
    """Attach detached accents. Half-width kana carry theirs apart too, and only NFKC joins those."""
    return unicodedata.normalize("NFKC" if "ﾞ" in text or "ﾟ" in text else "NFC", text)


def _code_points(texts: Sequence[str]) -> tuple[Ints, Ints]:
    """The texts with a newline after each, so that looking ahead always stops, and those newlines' places."""
    joined = "\n".join([*texts, ""]).encode("utf-32-le", "surrogatepass")
    lengths = np.fromiter(map(len, texts), np.int64, len(texts))
    return np.frombuffer(joined, np.uint32), (lengths + 1).cumsum() - 1


@numba.njit(cache=True, nogil=True)
def _name_end(codes: Any, kind: Any, at: int, limit: int) -> tuple[int, int]:
    """Where a handle or host name such as a_b.c-d ends, and its last dot or -1."""
    dot = -1
    while at < limit:
        code = codes[at]
        if (code == _DOT or code == _HYPHEN) and kind[codes[at + 1]] == LETTER:  # noqa: SIM109
            dot = at if code == _DOT else dot
        elif kind[code] != LETTER and code != _UNDERSCORE:
            break
        at += 1
    return at, dot


@numba.njit(cache=True, nogil=True)
def _address_end(codes: Any, kind: Any, folded: Any, at: int, word: int, end: int) -> int:
    """Where the link, mention or e-mail address that the sign at `at` gives away ends, or else 0.

    `word` is the number of letters just before the sign.
    """
    sign = folded[codes[at]]
    if sign == _AT:
        stop, dot = _name_end(codes, kind, at + 1, end)
        if stop == at + 1 or (word and dot < 0):
            return 0
        return _name_end(codes, kind, stop + 1, end)[0] if codes[stop] == _AT else stop
    if sign == _COLON:
        if codes[at + 1] != _SLASH or codes[at + 2] != _SLASH:
            return 0
    else:
        stop, dot = _name_end(codes, kind, at, min(end, at + _LONGEST_HOST))
        if dot < 0:
            return 0
        first = last = 0
        if word == 3:
            first = folded[codes[at - 3]] << 16 | folded[codes[at - 2]] << 8 | folded[codes[at - 1]]
        if stop - dot == 4:
            last = folded[codes[dot + 1]] << 16 | folded[codes[dot + 2]] << 8 | folded[codes[dot + 3]]
        has_path = codes[stop] == _SLASH and stop - dot > 2 and 96 < codes[dot + 1] < 123
        if first != _WWW and not has_path:
            return stop if last in _DOMAINS else 0
    # Where a script has no spaces the text runs straight on, unless it is the next part of the path.
    while codes[at] > GAP:
        code, before = codes[at], codes[at - 1]
        in_path = kind[code] == UNSPACED and (before == _SLASH or before > 127)
        if code > 127 and kind[code] != LETTER and not in_path:
            break
        at += 1
    return at


@numba.njit(cache=True, nogil=True)
def _rewrite(codes: Any, ends: Any, kind: Any, folded: Any, out: Any, starts: Any) -> None:
    at = size = 0
    now: Any
    for index in range(len(ends)):
        end = ends[index]
        out[size] = GAP
        size += 1
        previous = SPACE
        name = size  # where the output of the current run such as a.b-c began, should it be an address
        while at < end:
            first = at
            if previous == UNSPACED and kind[codes[at]] == LETTER:
                out[size] = GAP
                size += 1
                previous, name = SPACE, size
            # Most of the time is spent in this loop. Unsigned indices spare the test for negative ones.
            while True:
                code = codes[np.uint64(at)]
                if code > 127 or kind[code] != LETTER:
                    break
                out[np.uint64(size)] = folded[code]
                size += 1
                at += 1
            if at > first:
                previous = LETTER
                if code == GAP:
                    out[np.uint64(size)] = GAP
                    size += 1
                    at += 1
                    previous, name = SPACE, size
                    continue
                if at == end:
                    break
            now, value = np.int64(kind[codes[at]]), folded[codes[at]]
            inner = previous == LETTER and kind[codes[at + 1]] == LETTER
            joins = inner and (value == _DOT or value == _UNDERSCORE or codes[at] == _HYPHEN)  # noqa: SIM109
            if value == _AT or (previous == LETTER and (value == _COLON or (inner and value == _DOT))):
                stop = _address_end(codes, kind, folded, at, at - first, end)
                if stop:
                    if previous == LETTER:
                        size = name if value != _COLON else size - (at - first)
                        previous = SPACE if out[size - 1] == GAP else LETTER
                    now, value, joins = SIGN, MENTION if value == _AT else LINK, False
                    at = stop - 1
            elif value == _UNDERSCORE and inner:
                now = LETTER
            elif value == _APOSTROPHE and not inner:
                value = _QUOTE
            at += 1
            if now == SILENT:
                continue
            if previous != SPACE and now != previous:
                out[size] = GAP
                size += 1
                name = name if joins else size
            while value:
                out[size] = value & 255
                size += 1
                value >>= 8
            if now == SIGN:
                out[size] = GAP
                size += 1
                name = name if joins else size
                now = SPACE
            previous = now
        if previous != SPACE:
            out[size] = GAP
            size += 1
        out[size] = _END
        size += 1
        at = end + 1
        starts[index + 1] = size
