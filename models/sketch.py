"""Bounded sets of authors for every bin, as one sorted array of `bin << 48 | hash`.

Each bin keeps its LIMIT smallest hashes, so its size is exact below LIMIT and about 0.8% off above.
Union is commutative and idempotent, which is why order and repeats cannot change a count.
"""

from collections.abc import Sequence

import numpy as np

from socioscope.models.arrays import Floats, Ints

LIMIT = 16_384
HASH_BITS = 48
_SHIFT = np.uint64(HASH_BITS)
_HASH = np.uint64((1 << HASH_BITS) - 1)
EMPTY: Ints = np.empty(0, np.uint64)


def keys(bins: Ints, hashes: Ints) -> Ints:
    return bins.astype(np.uint64) << _SHIFT | hashes.astype(np.uint64, copy=False) & _HASH


def bins_of(sketch: Ints) -> Ints:
    return (sketch >> _SHIFT).astype(np.intp)


def build(unsorted: Ints) -> Ints:
    if len(unsorted) < 2:
        return unsorted
    ordered = np.sort(unsorted)
    distinct: Ints = ordered[np.concatenate(([True], ordered[1:] != ordered[:-1]))]
    if len(distinct) <= LIMIT:
        return distinct
    bins = distinct >> _SHIFT
    return distinct.compress(np.concatenate((np.ones(LIMIT, bool), bins[LIMIT:] != bins[:-LIMIT])))


def union(sketches: Sequence[Ints]) -> Ints:
    if len(sketches) < 2:
        return sketches[0] if sketches else EMPTY
    return build(np.concatenate(sketches))


def sizes(sketch: Ints, bins: int) -> Floats:
    """The number of distinct hashes in each bin."""
    held = np.bincount(bins_of(sketch), minlength=bins)
    found = held.astype(float)
    if len(sketch) >= LIMIT:
        full = held == LIMIT
        largest = sketch[np.cumsum(held)[full] - 1] & _HASH
        found[full] = np.maximum(np.round((LIMIT - 1) * 2.0**HASH_BITS / largest), LIMIT)
    return found
