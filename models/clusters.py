"""The streams that each signal is tested on: the whole area, each region, and clusters of neighbours."""

import numpy as np

from socioscope.models.arrays import Ints
from socioscope.models.bins import Bins

_WIDE = 3  # borders crossed from the centre of a wide cluster
_MANY = 200  # regions, above which wide clusters are tested too


def neighbours_of(regions: int, edges: Ints) -> list[set[int]]:
    """Each region with those that border it."""
    around = [{region} for region in range(regions)]
    for one, other in edges.tolist():
        around[one].add(other)
        around[other].add(one)
    return around


def _wide_clusters(around: list[set[int]]) -> list[set[int]]:
    """Overlapping balls, so that every region is well inside one."""
    clusters, near = [], set[int]()
    for centre, ball in enumerate(around):
        if centre not in near:
            for reach in range(2, _WIDE + 1):
                ball = set().union(*(around[region] for region in ball))
                if reach == _WIDE - 1:
                    near |= ball
            clusters.append(ball)
    return clusters


class Layout:
    """Stream 0 is `all`, stream r + 1 is region r, and the rest are clusters."""

    def __init__(self, regions: int, edges: Ints) -> None:
        self.bins = Bins(regions)
        around = neighbours_of(regions, edges)
        balls = around + (_wide_clusters(around) if regions > _MANY else [])
        clusters = sorted({tuple(sorted(ball)) for ball in balls if 1 < len(ball) < regions})
        self.streams = 1 + regions + len(clusters)
        # By area, laid end to end. For the whole area, `all` stands for the unlocated bin.
        members = [(*range(regions), self.bins.all), *((region,) for region in range(regions)), *clusters]
        self.starts = np.cumsum([0, *map(len, members)])
        self.members = np.concatenate(members)
        self.group = np.repeat([0, 1, 2], [1, regions, len(clusters)])
        # `elsewhere` is never tested, so it points past the last stream.
        self.of_area = np.array([*range(1, regions + 1), self.streams, 0])

    def regions_in(self, stream: int) -> Ints:
        return self.members[self.starts[stream] : self.starts[stream + 1] - (stream == 0)]
