"""The records stored for each signal and window. Arrays are numbered as in `models.bins`.

These are part of the store's format: a new field needs a default, and any other change a migration.
"""

from typing import Literal

import numpy as np
from msgspec import Struct

from socioscope.models.arrays import Floats, Ints
from socioscope.models.bins import Bins

Exposure = Literal["authors", "population"]


class Coverage(Struct):
    """How much of a closed window was seen. Its signal is empty; a wholly missing window has none."""

    fraction: float
    pairs: Ints  # rows of (place by position, place by profile, authors who gave both)


class Counts(Struct):
    """Authors by detector bin, for the bins that have any. Open windows have them too."""

    bins: Ints
    count: Floats
    total: Floats  # NaN where ready-made counts came without one
    exposure: Exposure
    complete: bool = True  # an absent bin is zero; among ready-made counts it is missing instead
    # By kind, what to multiply the exposure by for lost time or for a source that dropped out.
    scale: tuple[float, ...] = (1.0, 1.0, 1.0, 1.0)

    def dense(self, values: Floats, bins: Bins) -> Floats:
        """Spread `count` or `total` over every bin."""
        spread = np.zeros(bins.size)
        spread[self.bins] = values
        return spread


class Intensity(Struct):
    """The latest Socioscope estimate by area, with its 95% interval."""

    estimate: Floats
    low: Floats
    high: Floats


class Expectation(Struct):
    """What the surge test saw and expected at close, by area. NaN where it had no expectation."""

    observed: Floats
    expected: Floats


class Mix(Struct):
    """The ailment mix of one mix window, for the areas that had posts."""

    ailments: list[str]
    areas: Ints
    posts: Floats  # areas by ailments
    shares: Floats  # the same, where sparse areas borrow from the whole


class Distances(Struct):
    """How far each area's mix moved in one mix window, and the test on it."""

    areas: Ints
    distance: Floats
    score: Floats
    threshold: Floats


class Forecast(Struct):
    """The mix expected in this mix window, made at the close of the one before."""

    ailments: list[str]
    areas: Ints
    shares: Floats


class Transitions(Struct):
    """One area's transition matrix for the homogeneous period that starts at this window."""

    area: int
    windows: int  # the steps that it was fitted on
    posts: float
    weights: Floats  # from, to
    notable: Ints  # rows of (from, to): stable on the diagonal, one-way off it


class Periods(Struct):
    """The matrices of every area whose homogeneous period starts at this mix window."""

    ailments: list[str]
    matrices: list[Transitions]


Result = Coverage | Counts | Intensity | Expectation | Mix | Distances | Forecast | Periods
