"""From one window's detector bins to the count and exposure of each stream."""

import math

import numpy as np

from socioscope.models.arrays import Bools, Floats, Ints
from socioscope.models.surge_state import Streams, kernel

_USUAL_WINDOWS = 50
_COUNT, _EXPOSURE, _USUAL, _JOINED, _PRESENT = range(5)


@kernel
def by_place(
    voices: Floats,
    bins: Ints,
    totals: Floats,
    scales: Floats,
    complete: bool,
    of_authors: bool,
    kind: Ints,
    area: Ints,
    usual: Floats,
) -> Floats:
    """Sum bins into areas, where `all` holds only the unlocated bin.

    Against a population, the exposure is the part of the area's usual count that was observed. `usual`
    holds each bin's mean count and the windows behind it, and is brought up to date.
    """
    places = np.zeros((area[-1] + 1, 5))
    if of_authors:
        for at, where in enumerate(bins):
            if totals[at] > 0 and scales[kind[where]] > 0:
                places[area[where], _COUNT] += voices[where]
                places[area[where], _EXPOSURE] += totals[at] * scales[kind[where]]
            if totals[at] >= 0:
                places[area[where], _PRESENT] = 1
        if complete:
            for place in places:
                place[_PRESENT] = 1
        return places
    given = np.full(len(voices), complete)
    for where in bins:
        given[where] = True
    for where in range(len(voices)):
        place, scale = places[area[where]], scales[kind[where]]
        mean, windows = usual[where, 0], usual[where, 1]
        if windows:
            place[_USUAL] += mean + 1e-6
        if given[where] and scale > 0:
            place[_PRESENT] = 1
            if windows:
                place[_COUNT] += voices[where]
                place[_EXPOSURE] += (mean + 1e-6) * scale
            else:
                place[_JOINED] += voices[where] / scale + 1e-6
            usual[where, 1] = min(windows + 1, _USUAL_WINDOWS)
            usual[where, 0] += (voices[where] / scale - mean) / usual[where, 1]
    return places


@kernel
def by_stream(
    places: Floats,
    starts: Ints,
    members: Ints,
    of_authors: bool,
    streams: Streams,
    counts: Floats,
    exposures: Floats,
    tested: Bools,
) -> None:
    """Fill in each stream's count and exposure (NaN if it is missing), and whether it is to be tested."""
    for index in range(len(streams)):
        count = exposure = usual = joined = present = 0.0
        for at in range(starts[index], starts[index + 1]):
            place = places[members[at]]
            count += place[_COUNT]
            exposure += place[_EXPOSURE]
            usual += place[_USUAL]
            joined += place[_JOINED]
            present += place[_PRESENT]
        if joined:
            # A bin that reports for the first time raises the baseline: it is no surge.
            count += joined
            exposure += joined
            streams[index].counts += joined * streams[index].exposure
            streams[index].rate += joined
        counts[index] = count
        exposures[index] = (exposure if of_authors else exposure / (usual + joined)) if present else math.nan
        # A wider stream with one region in it would only repeat that region's test.
        alone = starts[index + 1] - starts[index] == 1 or (index == 0 and places[-1, _PRESENT] > 0)
        tested[index] = present > 1 or (present == 1 and alone)
