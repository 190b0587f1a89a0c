"""Hashed features of tokenised texts. Training and scoring share this code, so they cannot disagree.

Every text gives its words and word pairs. With a lexicon of concepts it also gives patterns of those,
such as "own body hurts"; without one, runs of characters do the generalising, in any script.
Topics are kinds of text that are written so differently that each gets weights beside the shared ones.
A text of no topic is read only around its words in focus, so that unrelated words cannot outvote them.
Changing anything here changes the meaning of stored weights: raise classifier.FORMAT with it.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numba
import numpy as np

from socioscope.models.arrays import Floats, Ints
from socioscope.models.tokens import GAP, Tokens, tokenise

BITS = 18
SIZE = 1 << BITS
MOST_TOPICS = 2
MOST_WORDS = 8_000

_MIX = -0x61C8864680B583EB  # 2^64 over the golden ratio; products wrap around
_SLOTS = 1 << 14
_LONGEST = 4000  # bytes of a text that are read
_MOST_FEATURES = 32 * (_LONGEST + 2)  # a token of two bytes gives at most 28
_REACH = 3
_STEM = 5
_AROUND = 5  # tokens that are read on each side of a word in focus


class Features:
    def __init__(
        self, concepts: Mapping[str, Sequence[str]], topics: Sequence[Sequence[str]], focus: Sequence[str]
    ) -> None:
        """Words are folded tokens. A topic's words need a concept too; of two topics, the later wins."""
        topic_of = {word: number for number, words in enumerate(topics, 1) for word in words}
        # An open-addressed table of a word's hash, its concept, its topic and whether it is in focus.
        self._lexicon = np.zeros((_SLOTS if concepts else 0, 4), np.int64)
        for number, (concept, words) in enumerate(concepts.items(), 1):
            for word in words:
                key = 0
                for byte in word.encode():
                    key = ((key + byte) * _MIX + 2**63) % 2**64 - 2**63
                slot = key >> 50 & _SLOTS - 1
                while self._lexicon[slot, 1]:
                    slot = (slot + 1) % _SLOTS
                self._lexicon[slot] = key, number, topic_of.get(word, 0), concept in focus

    def extract(self, texts: Sequence[str]) -> list[Ints]:
        """Each text's feature indices. Each is worth one over the root of their number."""
        tokens, work, seen, out = tokenise(texts), *_scratch()
        spans = zip(tokens.starts[:-1], tokens.starts[1:], strict=True)
        return [
            out[: _extract(tokens.buffer, *span, self._lexicon, work, seen, out)].copy() for span in spans
        ]

    def weigh(self, tokens: Tokens, chosen: Ints, weights: Floats) -> Floats:
        """The weighted sum of the features of each chosen text."""
        sums = np.empty(len(chosen))
        starts, ends = tokens.starts[chosen], tokens.starts[chosen + 1]
        _weigh(tokens.buffer, starts, ends, self._lexicon, *_scratch(), weights, sums)
        return sums


def _scratch() -> tuple[Ints, Ints, Ints]:
    return (
        np.empty((5, _LONGEST + 2), np.int64),
        np.zeros(SIZE, np.uint8),
        np.empty(_MOST_FEATURES, np.uint32),
    )


@numba.njit(cache=True, nogil=True)
def _index(family: int, first: int, second: int) -> int:
    mixed = (first + family) * _MIX
    return (((mixed ^ mixed >> 32) + second) * _MIX >> 64 - BITS) & SIZE - 1


@numba.njit(cache=True, nogil=True)
def _narrow(work: Any, count: int, foci: int) -> int:
    """Drop the tokens that are far from every word in focus, and return the new count."""
    kept = unread = 1
    for number in range(foci):
        place = work[4, number]
        first, unread = max(unread, place - _AROUND), min(count, place + _AROUND + 1)
        for at in range(first, unread):
            for row in range(4):
                work[row, kept] = work[row, at]
            kept += 1
    return kept


@numba.njit(cache=True, nogil=True)
def _extract(buffer: Any, start: int, end: int, lexicon: Any, work: Any, seen: Any, out: Any) -> int:
    # Of each token: its hash, its concept or else its hash, its stem, and whether it has a concept.
    # The places are first those of the words in focus, and later of all that have a concept.
    words, meanings, stems, listed, places = work[0], work[1], work[2], work[3], work[4]
    words[0] = meanings[0] = 0
    count, foci, size, key, stem, length, run, topic = 1, 0, 0, 0, 0, 0, GAP, 0
    for at in range(start + 1, min(end - 1, start + _LONGEST)):
        byte = buffer[np.uint64(at)]
        if not len(lexicon):
            run = run << 8 | byte
            # Four bytes are four Latin letters; six are three Cyrillic or two Chinese characters.
            out[size] = _index(1, run & (0xFFFFFFFF if byte < 128 else 0xFFFFFFFFFFFF), 0)
            size += 1
        if byte != GAP:
            key = (key + byte) * _MIX
            length += 1
            stem = key if length <= _STEM else stem
            continue
        words[count], meanings[count], stems[count], listed[count] = key, key, stem, 0
        slot = key >> 50 & _SLOTS - 1
        while len(lexicon) and lexicon[slot, 1]:
            if lexicon[slot, 0] == key:
                meanings[count], listed[count], places[foci] = lexicon[slot, 1], 1, count
                topic = max(topic, lexicon[slot, 2])
                foci += lexicon[slot, 3]
                break
            slot = (slot + 1) & _SLOTS - 1
        count += 1
        key = length = 0
    if foci and not topic:
        count = _narrow(work, count, foci)
    words[count] = meanings[count] = known = 0
    for at in range(1, count):
        out[size] = _index(0, stems[at], 0)
        out[size + 1] = _index(2, words[at], 0)
        out[size + 2] = _index(3, words[at - 1], words[at])
        size += 3
        places[known] = at
        known += listed[at]
    out[size], out[size + 1] = _index(2, 0, 0), _index(3, words[count - 1], 0)  # the end of the text
    size += 2
    for number in range(known):
        at = places[number]
        meaning = meanings[at]
        out[size] = _index(4, meaning, 0)
        out[size + 1] = _index(5, meanings[at - 1], meaning)
        out[size + 2] = _index(6, meanings[at + 1], meaning)
        out[size + 3] = _index(7, meanings[at - 1] * _MIX + meaning, meanings[at + 1])
        size += 4
        for later in range(number + 1, min(known, number + 1 + _REACH)):
            out[size] = _index(8, meaning, meanings[places[later]])
            size += 1
        for near in range(max(0, at - 2), min(count, at + 2) + 1):
            if near != at:
                out[size] = _index(9 + (near > at), words[at], meanings[near])
                size += 1
    # A feature counts once, however often it is repeated.
    repeats, size = size, 0
    for at in range(repeats):
        index = out[np.uint64(size)] = out[at]
        size += 1 - seen[index]
        seen[index] = 1
    for at in range(size):
        seen[out[at]] = 0
    if not len(lexicon):
        return size
    # A second copy, for the text's topic alone, lies next to the shared one in the processor's cache.
    second = out[size:]
    for at in range(size):
        second[at] = out[at] ^ (1 + topic)
    return 2 * size


@numba.njit(cache=True, nogil=True)
def _weigh(
    buffer: Any, starts: Any, ends: Any, lexicon: Any, work: Any, seen: Any, out: Any, weights: Any, sums: Any
) -> None:
    for text in range(len(starts)):
        size = _extract(buffer, starts[text], ends[text], lexicon, work, seen, out)
        total = 0.0
        for at in range(size):
            total += weights[out[at]]
        sums[text] = total / size**0.5
