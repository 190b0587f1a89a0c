"""Which definition of the signals holds in which window."""

from bisect import bisect_right

from msgspec import Struct

from socioscope.models.signals import Signal

_EARLIER_EDITIONS = 7  # each holds its classifiers' weights


class Edition(Struct):
    start: int  # the first window that it counts
    signals: list[Signal]
    configured: dict[str, str]  # each signal's version before any label changed it
    labels: int = 0  # the last label that it has learned


class Schedule(Struct):
    """Editions by rising start. The first also holds for everything before it."""

    editions: list[Edition]

    def index(self, window: int) -> int:
        return max(bisect_right(self.editions, window, key=lambda edition: edition.start) - 1, 0)

    def at(self, window: int) -> list[Signal]:
        return self.editions[self.index(window)].signals

    def followed_by(self, edition: Edition, needed_from: int) -> "Schedule":
        """Add an edition in place of any not yet begun, and drop those that ended before `needed_from`."""
        kept = self.editions[self.index(needed_from) :][-_EARLIER_EDITIONS:]
        return Schedule([*(earlier for earlier in kept if earlier.start < edition.start), edition])
