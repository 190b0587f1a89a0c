"""How regions, areas and detector bins are numbered.

With n regions, a *place* is a region (0 to n-1) or `elsewhere` (n), and an *area* is a place or `all`
(n+1). A *detector bin* is a place seen by one kind of evidence, or the one bin of unlocated posts.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from socioscope.models.arrays import Floats, Ints

KINDS = ("gps", "profile", "text", "none")
GPS, PROFILE, TEXT, NONE = range(4)
ELSEWHERE = "elsewhere"
ALL = "all"


@dataclass(frozen=True)
class Bins:
    regions: int

    @property
    def elsewhere(self) -> int:
        return self.regions

    @property
    def all(self) -> int:
        return self.regions + 1

    @property
    def places(self) -> int:
        return self.regions + 1

    @property
    def areas(self) -> int:
        return self.regions + 2

    @property
    def unlocated(self) -> int:
        return NONE * self.places

    @property
    def size(self) -> int:
        return self.unlocated + 1

    def of(self, kind: int, place: int) -> int:
        return self.unlocated if kind == NONE else kind * self.places + place

    @cached_property
    def kind(self) -> Ints:
        """Each bin's index into KINDS."""
        return np.arange(self.size) // self.places

    @cached_property
    def area(self) -> Ints:
        """Each bin's narrowest area: its place, or `all` for the unlocated bin."""
        return np.append(np.arange(self.unlocated) % self.places, self.all)

    def by_area(self, values: Floats) -> Floats:
        """Sum a last axis of bins into one of areas. `all` is everything not known to be elsewhere."""
        places: Floats = values[..., :-1].reshape(*values.shape[:-1], NONE, self.places).sum(axis=-2)
        whole = places[..., :-1].sum(axis=-1, keepdims=True) + values[..., -1:]
        return np.concatenate([places, whole], axis=-1)
