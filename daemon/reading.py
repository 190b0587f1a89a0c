"""Reading one source into tallies, each with the position and the event time that it reaches."""

import time
from collections.abc import Iterator
from threading import Event
from typing import Any

import numpy as np

from socioscope.connectors.source import Source
from socioscope.models import sketch
from socioscope.models.counter import Counter, hash_names
from socioscope.models.records import Batch
from socioscope.models.schedule import Schedule
from socioscope.models.schema_guard import SchemaGuard
from socioscope.models.tally import EVERYONE, Mark, Tally, edition_layer, merge
from socioscope.models.watermark import LaneClocks, Now, Patience

_SECONDS_A_TALLY, _POSTS_A_TALLY = 0.5, 50_000
_POSTS_WITHHELD = 200_000


class Reader:
    def __init__(
        self, source: Source, counter: Counter, patience: Patience, marks: dict[str, Mark], name: str = ""
    ) -> None:
        """The tallies go by `name` where several sources, such as an archive's files, count as one."""
        self.source, self._counter, self.name = source, counter, name or source.name
        self.adopt(counter.schedule)
        self._clocks = LaneClocks(patience, source.can_wait, marks)
        self._reached: dict[str, float] = {}

    def adopt(self, schedule: Schedule) -> None:
        """Count by this schedule from the next batch on. Any thread may call it."""
        versions = ({signal.name: signal.version for signal in it.signals} for it in schedule.editions)
        self._adopted = schedule, list(map(edition_layer, versions))

    def tallies(self, position: Any, stop: Event, *, guarded: bool = False) -> Iterator[Tally]:
        """A guarded source that can wait makes no progress while its records have stopped making sense."""
        guard, held, due = SchemaGuard(), list[Tally](), 0.0
        withheld: list[Tally] = []
        for batch in self.source.read(position, stop):
            tally = self._count(batch)
            trouble = guard.observe(tally) if guarded else ""
            if trouble and self.source.can_wait:
                # Reading on shows whether sense returns. Until then the stored position stays behind.
                withheld = [merge([*withheld, tally])]
                tally = self._paused(tally, trouble)
            else:
                held += withheld
                withheld, tally.down = [], tally.down or trouble
            held.append(tally)
            if time.monotonic() >= due or sum(part.posts for part in held) >= _POSTS_A_TALLY:
                yield merge(held)
                held, due = [], time.monotonic() + _SECONDS_A_TALLY
            while withheld and withheld[0].posts > _POSTS_WITHHELD and not stop.wait(1):
                yield merge([*held, tally])
                held = []
        if held:
            yield merge(held)

    def _count(self, batch: Batch) -> Tally:
        now, progress = Now(time.time(), time.monotonic()), batch.progress
        times = np.array([post.time for post in batch.posts], float)
        latest = self._clocks.latest_plausible(progress.lane, times, now)
        self._counter.schedule, editions = self._adopted
        tally = self._counter.count(self.name, batch, times, latest)
        # A new edition reaches the readers after the store has it, so each window says what counted it.
        for window, layers in tally.sets.items():
            if EVERYONE in layers:
                layers[editions[self._counter.schedule.index(window)]] = sketch.EMPTY
        tally.deleted += hash_names(self._counter.rules.hash_key, batch.departed).tolist()
        if batch.counts:
            times = np.concatenate((times, [row.time for row in batch.counts]))
        tally.marks = self._clocks.observe(progress, times, now)
        tally.lanes, tally.down = progress.lanes, progress.down
        tally.keyword_filtered = self.source.keyword_filtered
        if progress.position is not None:
            tally.positions = {self.source.name: progress.position}
        for lane, mark in tally.marks.items():
            if mark.time is not None:
                if progress.down and mark.state == "idle":
                    self._counter.mark_lost(tally, self._reached.get(lane, mark.time), mark.time)
                self._reached[lane] = mark.time
        return tally

    def _paused(self, tally: Tally, trouble: str) -> Tally:
        down = f"{trouble}, so it is paused: mend the source or the settings, and restart"
        return Tally(self.name, rejects=tally.rejects, down=down, keyword_filtered=tally.keyword_filtered)
