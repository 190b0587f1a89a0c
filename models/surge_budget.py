"""Sharing the false-alarm budget among signals, and among each signal's streams."""

import math

import numpy as np

from socioscope.models.arrays import Bools, Floats, Ints
from socioscope.models.surge_state import Stream, Streams, kernel

# The budget is a ceiling. Where it spans few windows, a test that spent it would flag ordinary ones.
LOOSEST = 1 / 50
_GROUP_SHARES = (0.35, 0.45, 0.2)  # the whole area, the regions, the clusters


@kernel
def activity(stream: Stream) -> float:
    """A stream's claim on the budget: full from one count a window, and slight where it has had none."""
    return min(1.0, math.sqrt(stream.counts / max(stream.windows, stream.known / 50, 1.0)) + 0.003)


@kernel
def share_out(streams: Streams, group: Ints, tested: Bools, budget: float, allowances: Floats) -> None:
    """Fill in each stream's false alarms per window, which add up to at most the signal's `budget`."""
    claims = np.zeros(len(_GROUP_SHARES))
    for index in range(len(streams)):
        allowances[index] = activity(streams[index]) if tested[index] else 0.0
        claims[group[index]] += allowances[index]
    most = max(claims[0], claims[1], claims[2], 1e-9)
    whole = 1e-9
    for index, share in enumerate(_GROUP_SHARES):
        whole += share * min(claims[index] / min(most, 1.0), 1.0)
    for index in range(len(streams)):
        share = _GROUP_SHARES[group[index]] / whole / max(claims[group[index]], min(most, 1.0))
        allowances[index] = min(allowances[index] * share * budget, LOOSEST)
