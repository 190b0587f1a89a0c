"""Which regions made a cluster or the whole area rise.

`sums` has rows of count, expected and variance, and a column for the whole area and then for each region.
`claimed` marks the regions that already have an alarm.
"""

import numpy as np

from socioscope.models.arrays import Bools, Floats, Ints

_STRIKING, _PLAIN = 3.5, 2.5  # standard deviations


def _scores(sums: Floats) -> Floats:
    scores: Floats = (sums[0] - sums[1]) / np.sqrt(sums[2] + 1)
    return scores


def _accounts_for(part: Floats, whole: Floats) -> bool:
    """Whether what is left of a rise without `part` is small, or could be chance."""
    rest = whole - part
    return bool(rest[0] - rest[1] < max((whole[0] - whole[1]) / 3, _PLAIN * np.sqrt(max(rest[2], 0) + 1)))


def is_widespread(sums: Floats, claimed: Bools, *, was_local: bool = False) -> bool:
    """Whether the whole area's rise is more than that of a few regions."""
    own = sums[:, 1:]
    few = claimed | (_scores(own) > _STRIKING)
    if not 0 < few.sum() <= max(2, (own[2] > 0).sum() / 3):
        return True
    part, whole, located = own[:, few].sum(axis=1), sums[:, 0], own[1].sum()
    if few.sum() > 2 and part[1] > located / 2:
        return True
    if _accounts_for(part, whole):
        return False
    with_unlocated = part * whole[1] / (located + 1e-9)
    if was_local and _scores(own[:, ~few].sum(axis=1)) < _STRIKING:
        return bool(with_unlocated[0] - with_unlocated[1] < (whole[0] - whole[1]) / 4)
    # Regions that plainly outran the whole area are behind their share of its unlocated posts too.
    evenly = part * [1, *[whole[0] / (whole[1] + 1e-9)] * 2]
    return not (_scores(evenly) > _PLAIN and _accounts_for(with_unlocated, whole))


def behind_whole(sums: Floats, claimed: Bools) -> list[Ints]:
    """The regions to report, one by one, for a rise of the whole area that is not widespread."""
    return [] if claimed.any() else list(np.argwhere(_scores(sums[:, 1:]) > _STRIKING))


def behind_cluster(sums: Floats, regions: Ints, claimed: Bools) -> list[Ints]:
    """The group of a cluster's regions to report, unless it adds nothing to the alarms there are."""
    own, taken = sums[:, regions + 1], claimed[regions]
    whole, scores = own.sum(axis=1), _scores(own)
    few = taken | (scores > _STRIKING)
    if few.any() and _accounts_for(own[:, few].sum(axis=1), whole):
        named = few & ~taken
    else:
        # Without a rise against their own expectations, its regions have made it their baseline.
        named = ~taken & (scores >= min(1.5, scores.max())) & (_scores(whole) > 1.5)
    return [regions[named]] if named.any() else []
