"""What the daemon stores tallies from: a source that it counts itself, or a topic of workers' tallies."""

from collections.abc import Iterator
from threading import Event
from typing import Any, Protocol

from socioscope.connectors.source import Source
from socioscope.daemon.identity import read_identity
from socioscope.daemon.intake import SourceStatus, read_position, read_sources
from socioscope.daemon.reading import Reader
from socioscope.daemon.settings import Settings
from socioscope.daemon.stage import Context
from socioscope.daemon.store import Store
from socioscope.models.counter import Counter, Rules
from socioscope.models.schedule import Schedule
from socioscope.models.tally import Tally
from socioscope.models.watermark import Patience


class Feed(Protocol):
    @property
    def name(self) -> str:
        """The `source` of its tallies."""

    def tallies(self, stop: Event) -> Iterator[Tally]:
        """From its stored position, about once a second. UserError ends this feed alone."""

    def stored(self, positions: dict[str, Any]) -> None:
        """Called from another thread once tallies up to these positions are durable."""

    def adopt(self, schedule: Schedule) -> None:
        """Called from another thread when the signals change."""


def counting_rules(store: Store, settings: Settings) -> Rules:
    identity = read_identity(store)
    return Rules(identity.window, identity.unit, identity.hash_key, settings.text_places)


def patience(settings: Settings, window: int) -> Patience:
    return Patience(window, settings.lateness, settings.grace, settings.down_after)


class SourceFeed:
    def __init__(self, source: Source, context: Context, schedule: Schedule) -> None:
        self.name = source.name
        settings, store = context.settings, context.store
        counter = Counter(counting_rules(store, settings), context.regions, schedule)
        marks = read_sources(store).get(self.name, SourceStatus()).marks
        self._reader = Reader(source, counter, patience(settings, context.grid.seconds), marks)
        self._position = read_position(store, self.name)

    def tallies(self, stop: Event) -> Iterator[Tally]:
        return self._reader.tallies(self._position, stop, guarded=True)

    def stored(self, positions: dict[str, Any]) -> None:
        acknowledge = getattr(self._reader.source, "acknowledge", None)
        if acknowledge and self.name in positions:
            acknowledge(positions[self.name])

    def adopt(self, schedule: Schedule) -> None:
        self._reader.adopt(schedule)
