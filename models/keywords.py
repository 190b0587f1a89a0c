"""The keyword gate: any number of keyword lists, found in one pass over a batch's tokens."""

import re
from collections.abc import Sequence
from itertools import chain, product

import numpy as np
from ahocorasick_rs import BytesAhoCorasick, Implementation

from socioscope.models.alphabet import UNSPACED, describe
from socioscope.models.arrays import Ints
from socioscope.models.errors import UserError
from socioscope.models.tokens import LINK, MENTION, Tokens, tokenise

LONGEST_KEYWORD = 200
MOST_STARS = 3
# A phrase gets a spelling for each choice of hashtags among its first words.
_TAGGED_WORDS = 3
# Past this size the fastest automaton takes too much memory.
_MOST_DFA_BYTES = 200_000
# When all patterns begin with a space, the library stops to search for the next one after every word, which
# halves its speed. These never occur in UTF-8, and give it too many first bytes to try that.
_DECOYS = [bytes([code]) for code in range(0xF8, 0xFD)]
_STAR = "\ua66e"  # a letter that nobody uses stands in for * while a keyword is tokenised


def spellings(keyword: str) -> set[str]:
    """The token strings that a keyword stands for, with * for any letters."""
    if len(keyword) > LONGEST_KEYWORD or keyword.count("*") > MOST_STARS:
        raise UserError(
            f"the keyword {keyword[:40]!r} is over {LONGEST_KEYWORD} characters or {MOST_STARS} stars"
        )
    bare = keyword.strip().strip('"“”').replace("*", _STAR)
    tokens = tokenise([bare]).text(0).decode().replace(_STAR, "*").split()
    if chr(LINK) in tokens or chr(MENTION) in tokens:
        raise UserError(f"the keyword {keyword!r} holds a link or a mention, and those are never searched")
    if not "".join(tokens).strip("*#"):
        raise UserError(f"the keyword {keyword!r} has nothing to search for")
    choices = [[_spaces(token)] for token in tokens]
    for at in range(1, min(len(tokens), _TAGGED_WORDS)):
        if tokens[at][0].isalnum() and tokens[at - 1] not in "#'":
            choices[at].append(f" # {tokens[at]} ")
    found = {_join(parts) for parts in product(*choices)}
    plain = [token for token in tokens if token != "'"]
    if len(plain) > 1 and all(token.rstrip("*").isalnum() for token in plain):
        found.add(" #" + _spaces("".join(plain)))
    return {spelling.strip("*") for spelling in found}


def _spaces(token: str) -> str:
    return f" {token} "


def _join(parts: Sequence[str]) -> str:
    """One space between tokens, and none at an end where the word may run on."""
    text = "".join(parts).replace("  ", " ")
    inner = text.strip()
    if any(describe(character)[0] == UNSPACED for character in inner):
        inner = inner.removesuffix(" *").removeprefix("* ")
    left, right = (" " * (describe(edge)[0] != UNSPACED) for edge in (inner[0], inner[-1]))
    return left + inner + right


class Gate:
    def __init__(self, lists: Sequence[Sequence[str]]) -> None:
        owners: dict[bytes, set[int]] = {}
        for number, keywords in enumerate(lists):
            for spelling in chain.from_iterable(map(spellings, keywords)):
                owners.setdefault(spelling.removeprefix(" *").removesuffix("* ").encode(), set()).add(number)
        # With a star in the middle, the longest piece is searched for and the rest is checked after.
        pieces = [max(spelling.split(b"*"), key=len) for spelling in owners]
        self._checks = {
            number: re.compile(b"[^ ]{0,100}".join(map(re.escape, spelling.split(b"*"))))
            for number, spelling in enumerate(owners)
            if b"*" in spelling
        }
        self._checked = np.array([b"*" in spelling for spelling in owners], np.bool_)
        kind = Implementation.DFA if sum(map(len, pieces)) < _MOST_DFA_BYTES else None
        self._automaton = BytesAhoCorasick(pieces + _DECOYS, implementation=kind)
        self._owners = np.fromiter(chain.from_iterable(owners.values()), np.int64)
        self._counts = np.fromiter(map(len, owners.values()), np.int64)
        self._firsts = self._counts.cumsum() - self._counts

    def find(self, tokens: Tokens) -> tuple[Ints, Ints]:
        """Each pair of a list and a text that has one of its keywords, sorted by list and then text."""
        hits = self._automaton.find_matches_as_indexes(tokens.buffer.tobytes(), overlapping=True)
        table = np.fromiter(chain.from_iterable(hits), np.int64, 3 * len(hits))
        patterns, texts = table[::3], np.searchsorted(tokens.starts, table[1::3], "right") - 1
        size = len(tokens.starts)
        if self._checks:
            patterns, texts = np.divmod(_distinct(patterns * size + texts), size)
            keep = ~self._checked[patterns]
            for at in np.flatnonzero(~keep):
                keep[at] = bool(self._checks[patterns[at]].search(tokens.text(texts[at])))
            patterns, texts = patterns[keep], texts[keep]
        counts = self._counts[patterns]
        places = np.repeat(self._firsts[patterns] - counts.cumsum() + counts, counts) + np.arange(
            counts.sum()
        )
        return np.divmod(_distinct(self._owners[places] * size + np.repeat(texts, counts)), size)


def _distinct(values: Ints) -> Ints:
    """As np.unique, which is several times slower on small arrays."""
    values = np.sort(values)
    return values[np.diff(values, prepend=-1) > 0]
