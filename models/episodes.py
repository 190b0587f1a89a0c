"""Which change points are news. Every one starts a period, but the end of an outbreak is no alert."""

from dataclasses import dataclass, field

from socioscope.models.arrays import Floats
from socioscope.models.changes import Change
from socioscope.models.mixes import bhattacharyya

_HELD_WINDOWS = 4  # a change is reported for this long, so that the steps of a ramp make one incident
_RETURN_WINDOWS = 56  # within this, a move towards the former mix ends a change and is no new one


@dataclass
class _Episode:
    change: Change | None  # until it is over
    former: Floats  # the mix before it
    window: int


@dataclass
class Episodes:
    """Each area's latest change."""

    areas: dict[int, _Episode] = field(default_factory=dict)

    def update(self, window: int, changes: list[Change]) -> list[Change]:
        """Take in the changes found in the window of this number, and give those to report at its close."""
        for change in changes:
            last = self.areas.get(change.area)
            if last and bhattacharyya(change.after, last.former) < bhattacharyya(change.before, last.former):
                last.change = None
            else:
                former = last.former if last and last.change else change.before
                self.areas[change.area] = _Episode(change, former, window)
        self.areas = {
            area: it for area, it in sorted(self.areas.items()) if window - it.window <= _RETURN_WINDOWS
        }
        for episode in self.areas.values():
            if window - episode.window >= _HELD_WINDOWS:
                episode.change = None
        return [episode.change for episode in self.areas.values() if episode.change]

    def dismiss(self, area: int) -> None:
        """Stop reporting an area's change. Its end will still be no news."""
        self.areas[area].change = None

    def relabel(self, spread: Floats) -> None:
        for episode in self.areas.values():
            episode.former = episode.former @ spread
