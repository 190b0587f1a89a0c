"""The analyser's feed: the tallies that counting workers have published."""

import time
from collections.abc import Iterator
from threading import Event
from typing import Any

from socioscope.daemon.intake import read_position
from socioscope.daemon.store import Store
from socioscope.daemon.tally_topic import TallyTopic
from socioscope.models.errors import UserError
from socioscope.models.schedule import Schedule
from socioscope.models.tally import Tally, merge

_UNATTENDED_AFTER = 60.0  # longer than a group takes to notice a dead worker
_LONGEST_TICK = 1.0  # seconds between a worker's tallies


class TallyFeed:
    def __init__(self, name: str, topic: TallyTopic, store: Store, schedule: Schedule) -> None:
        """`name` is that of the posts' topic, so that a store can move between one process and many."""
        self.name, self._topic, self._reader = name, topic, topic.reader()
        self._position = read_position(store, topic.topic.url)
        self._unpublished: list[Schedule] = [schedule]
        self._attended = {"": time.monotonic()}
        self._cause = ""
        self._clock = 0.0
        self._heard: dict[str, tuple[float, float]] = {}  # a lane's last mark, by our clock and its worker's

    def tallies(self, stop: Event) -> Iterator[Tally]:
        for delivery in self._reader.deliveries(self._position, stop):
            if len(self._reader.partitions) > 1:
                raise UserError(f"{self._topic.topic.url} must have one partition, to keep tallies in order")
            while self._unpublished and not delivery.progress.down:
                self._topic.join(stop)  # refuses the topic of another deployment
                self._topic.publish(self._unpublished.pop(0), stop)
            parts = [self._topic.decode(message) for message in delivery.messages]
            tally = merge([self._note(part) for part in parts if part] or [Tally(self.name)])
            if refused := parts.count(None):
                tally.rejected["tally of another deployment"] = refused
            tally.source, tally.positions = self.name, {self._topic.topic.url: delivery.progress.position}
            tally.down = delivery.progress.down or self._unattended()
            yield tally

    def stored(self, positions: dict[str, Any]) -> None:
        self._reader.acknowledge(positions.get(self._topic.topic.url))

    def adopt(self, schedule: Schedule) -> None:
        self._unpublished.append(schedule)

    def _restamp(self, tally: Tally) -> None:
        """Put the marks on one clock, which ticks as the workers' do, however far apart theirs are set.

        A tally may wait long for the brokers. All that is sure is that it was made after the one before.
        """
        for lane, mark in tally.marks.items():
            arrived, tick = self._heard.get(lane, (self._clock, mark.tick))
            self._clock = max(self._clock, arrived + min(mark.tick - tick, _LONGEST_TICK))
            self._heard[lane], mark.tick = (self._clock, mark.tick), arrived
            if mark.state == "away":  # its posts wait in the topic, so the other lanes must too
                mark.state = "reading"

    def _note(self, tally: Tally) -> Tally:
        self._restamp(tally)
        now = time.monotonic()
        if tally.lanes:
            self._attended = {lane: self._attended.get(lane, now) for lane in tally.lanes}
        if tally.down:
            self._cause = tally.down
        else:
            self._attended |= {lane: now for lane in tally.marks if lane in self._attended}
        return tally

    def _unattended(self) -> str:
        now = time.monotonic()
        if lanes := [lane for lane, seen in self._attended.items() if now - seen > _UNATTENDED_AFTER]:
            return self._cause or f"no counting worker is reading partitions {', '.join(lanes) or 'at all'}"
        self._cause = ""
        return ""
