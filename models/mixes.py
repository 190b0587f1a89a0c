"""Ailment mixes: shares from counts, and distances between them. The last axis is always the ailment."""

import numpy as np

from socioscope.models.arrays import Floats

TINY = 1e-12
BORROWED_POSTS = 10


def shares_of(posts: Floats) -> Floats:
    """Rows that sum to 1, or to 0 where there are no posts."""
    shares: Floats = posts / np.maximum(posts.sum(axis=-1, keepdims=True), TINY)
    return shares


def borrow(posts: Floats, whole: Floats) -> Floats:
    """Each area's shares, as if it had a few more posts with the mix of the `whole`."""
    return shares_of(posts + BORROWED_POSTS * shares_of(whole))


def bhattacharyya(first: Floats, second: Floats) -> Floats:
    """-log Σ√(pq). Mixes with nothing in common get -log TINY instead of infinity."""
    distance: Floats = np.abs(np.log(np.clip(np.sqrt(first * second).sum(axis=-1), TINY, 1)))
    return distance


def cosine(first: Floats, second: Floats) -> Floats:
    lengths = np.linalg.norm(first, axis=-1) * np.linalg.norm(second, axis=-1)
    distance: Floats = np.maximum(1 - (first * second).sum(axis=-1) / np.maximum(lengths, TINY), 0)
    return distance


DISTANCES = {"bhattacharyya": bhattacharyya, "cosine": cosine}


def surprise(squared: Floats) -> Floats:
    """-log of the chance that a standard normal's square is this large, to within 0.1 in the tail."""
    nats: Floats = (squared + np.log1p(np.pi / 2 * squared)) / 2
    return nats
