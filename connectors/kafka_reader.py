"""The values of a Kafka topic, partition by partition, with an honest account of how far they go."""

import time
from collections.abc import Generator, Iterable, Iterator, Mapping
from contextlib import suppress
from threading import Event
from typing import Any

import structlog
from kafka import OffsetAndMetadata, TopicPartition, errors

from socioscope.connectors.access import KafkaSettings
from socioscope.connectors.delivery import Delivery, RawSource
from socioscope.connectors.kafka_batches import take_whole_batches, values_of
from socioscope.connectors.kafka_clients import (
    TIMEOUT_MS,
    Topic,
    Unavailable,
    open_consumer,
    raise_if_refused,
)
from socioscope.models.records import Progress

log = structlog.get_logger()

_POLL_MS = 500
_SURVEY_SECONDS = 1.0
_ENDS_HOLD_SECONDS = 3.0  # older end offsets, as after a pause, prove nothing
_PATIENCE_SECONDS = 30.0  # then the client is rebuilt, in case the brokers have moved
_JOIN_POLLS = 20
_DELIVERED_AT_ONCE = 2_000
_MOST_LEAD_MS = 600_000


class TopicReader(RawSource):
    """Lanes are partition numbers. A position reads {"topic_id": ..., "offsets": {lane: next offset}}.

    Alone, it reads every partition from the given position, and the group's offsets only report lag.
    When `shared`, the group deals out the partitions and its committed offsets are the position.
    """

    def __init__(self, topic: Topic, settings: KafkaSettings, *, shared: bool = False) -> None:
        self._topic = topic
        self._settings = settings
        self._shared = shared
        self._silence = f"the brokers at {','.join(topic.servers)} do not answer"
        self._acknowledged: Mapping[str, int] = {}
        self._committed: Mapping[str, int] = {}
        self._consumer: Any = None
        self._cluster: Any = None
        self._topic_id: str | None = None
        self._offsets: dict[str, int] = {}
        self._stamps: dict[str, int] = {}
        self._ends: dict[str, int] = {}
        self._surveyed = self._answered = 0.0
        self._down = ""
        self.partitions: tuple[str, ...] = ()  # all the topic's, whoever reads them
        self.skipped: set[str] = set()  # lanes that lost records; whoever reports a loss removes it

    def acknowledge(self, position: Any) -> None:
        """Have a durable position committed to the group. Any thread may call this."""
        if position:
            self._acknowledged = position["offsets"]

    def deliveries(self, position: Any, stop: Event) -> Generator[Delivery, None, None]:
        stored = position if position and not self._shared else {}
        self._topic_id, self._offsets = stored.get("topic_id"), dict(stored.get("offsets", {}))
        while not stop.is_set():
            try:
                self._consumer, self._cluster = open_consumer(
                    self._topic, self._settings, group_id=self._settings.group
                )
                take_whole_batches(self._consumer)
                try:
                    yield from self._consume(stop)
                finally:
                    self._close()
            except (Unavailable, errors.KafkaError) as error:
                raise_if_refused(error, self._topic, self._settings)
                self._down = str(error)
                yield Delivery([], self._progress())
                stop.wait(1)

    def _consume(self, stop: Event) -> Iterator[Delivery]:
        self._ends, self._surveyed, self._answered = {}, 0.0, time.monotonic()
        described = Event()
        self._cluster.add_topic(self._topic.name).add_both(lambda _: described.set())
        if not described.wait(TIMEOUT_MS / 1000):
            raise Unavailable(self._silence)
        if self._shared:
            self._consumer.subscribe([self._topic.name])
        due = 0.0
        while not stop.is_set():
            if time.monotonic() >= due:
                self._survey()
                due = time.monotonic() + _SURVEY_SECONDS
            fetched = self._poll(stop)
            for partition, records in fetched.items():
                yield from self._deliver(str(partition.partition), records)
            if not fetched:
                yield Delivery([], self._progress())
            self._keep_abreast()

    def _deliver(self, lane: str, batches: list[Any]) -> Iterator[Delivery]:
        values: list[bytes | None] = []
        for batch in batches:
            values += values_of(batch)
            if len(values) >= _DELIVERED_AT_ONCE or batch is batches[-1]:
                self._offsets[lane], self._stamps[lane] = batch.offset + 1, batch.timestamp
                messages = [value for value in values if value is not None]
                yield Delivery(messages, self._progress(lane), notices=len(values) - len(messages))
                values = []

    def _progress(self, lane: str = "") -> Progress:
        lanes = tuple(self._offsets) or (() if self._shared else ("",))
        sure = not self._down and time.monotonic() - self._surveyed < _ENDS_HOLD_SECONDS
        return Progress(
            lane=lane or next(iter(lanes), ""),
            lanes=lanes,
            caught_up=tuple(filter(self._at_end, self._offsets)) if sure else (),
            down=self._down,
            position={"topic_id": self._topic_id, "offsets": dict(self._offsets)},
        )

    def _at_end(self, lane: str) -> bool:
        # An offset past the end is not caught up but out of range.
        return self._ends.get(lane) == self._offsets[lane] or (
            lane in self._stamps and self._ends.get(lane, 1 << 63) < self._offsets[lane]
        )

    def _survey(self) -> None:
        """Ask the brokers where each partition ends, which also shows whether they are there."""
        began = time.monotonic()
        try:
            self._follow_topic()
            self._ends = _by_lane(self._consumer.end_offsets(self._consumer.assignment(), TIMEOUT_MS))
            short = [lane for lane, end in self._ends.items() if self._offsets.get(lane, -1) < end]
            for partition in self._partitions(short):
                # Transaction markers and compaction move the position without a record.
                with suppress(errors.NoOffsetForPartitionError, errors.IllegalStateError):
                    if (offset := self._consumer.position(partition, _POLL_MS)) is not None:
                        self._offsets[str(partition.partition)] = offset
            self._commit()
            self._down, self._surveyed, self._answered = "", began, time.monotonic()
        except errors.KafkaTimeoutError:
            self._down = self._silence
            if began - self._answered > _PATIENCE_SECONDS:
                raise Unavailable(self._down) from None

    def _follow_topic(self) -> None:
        """Take up new partitions, and notice a topic that is missing or was made anew."""
        name = self._topic.name
        numbers = self._cluster.partitions_for_topic(name)
        if name in self._cluster.unauthorized_topics:
            raise errors.TopicAuthorizationFailedError(name)
        if not numbers:
            raise Unavailable(f"the topic {name!r} does not exist at {','.join(self._topic.servers)}")
        self.partitions = tuple(map(str, sorted(numbers)))
        known_id, self._topic_id = self._topic_id, str(self._cluster.topic_id(name) or "") or None
        if known_id and self._topic_id and known_id != self._topic_id:
            log.warning("the topic was made anew, so it is read from its beginning", topic=name)
            self.skipped.update(set(self._offsets) & set(map(str, numbers)))
            self._offsets, self._stamps = dict.fromkeys(map(str, numbers), 0), {}
            raise Unavailable(f"the topic {name!r} was made anew")
        partitions = set(self._partitions(map(str, numbers)))
        if not self._shared and partitions - self._consumer.assignment():
            new = [partition for partition in partitions if str(partition.partition) not in self._offsets]
            self._offsets |= self._first_offsets(new, resumed=bool(self._offsets))
            self._consumer.assign(sorted(partitions))
            self._seek({str(number): self._offsets[str(number)] for number in numbers})

    def _first_offsets(self, partitions: list[Any], *, resumed: bool) -> dict[str, int]:
        """Where to begin partitions that have no position. Those added to a topic in use are read whole."""
        start = "earliest" if resumed else self._settings.start
        ask = self._consumer.end_offsets if start == "latest" else self._consumer.beginning_offsets
        offsets = _by_lane(ask(partitions, TIMEOUT_MS))
        return offsets | (self._group_offsets(partitions) if start == "committed" else {})

    def _group_offsets(self, partitions: Iterable[Any]) -> dict[str, int]:
        found = {each: self._consumer.committed(each, timeout_ms=TIMEOUT_MS) for each in partitions}
        return _by_lane({partition: offset for partition, offset in found.items() if offset is not None})

    def _poll(self, stop: Event) -> dict[Any, list[Any]]:
        fetched: dict[Any, list[Any]] = {}
        try:
            fetched = self._consumer.poll(_POLL_MS)
            # The client throws away a join that ends between two polls, so they follow closely until then.
            for _ in range(_JOIN_POLLS if self._shared else 0):
                if fetched or self._consumer.assignment() or stop.is_set():
                    break
                fetched = self._consumer.poll(_POLL_MS)
        except errors.NoOffsetForPartitionError as error:
            resumed = bool(self._group_offsets(self._consumer.assignment()))
            self._seek(self._first_offsets(list(error.args[0]), resumed=resumed))
        except errors.OffsetOutOfRangeError as error:
            self._skip_lost(error.args[0])
        except errors.LogTruncationError as error:
            # After an unclean election, other records have taken the offsets since the divergence.
            diverged = error.divergent_offsets.items()
            self._seek(_by_lane({partition: at.offset if at else 0 for partition, at in diverged}))
        if self._shared:
            self._follow_assignment()
        if fetched:
            self._down, self._answered = "", time.monotonic()
        return fetched

    def _follow_assignment(self) -> None:
        lanes = sorted(str(partition.partition) for partition in self._consumer.assignment())
        if lanes != sorted(self._offsets):
            # Minus one stands for an offset that the next survey or record will tell.
            self._offsets = {lane: self._offsets.get(lane, -1) for lane in lanes}

    def _skip_lost(self, wanted: Mapping[Any, int]) -> None:
        beginnings = _by_lane(self._consumer.beginning_offsets(list(wanted), TIMEOUT_MS))
        for lane, offset in _by_lane(wanted).items():
            log.warning(
                "records are gone from the topic",
                topic=self._topic.name,
                partition=lane,
                wanted=offset,
                earliest=beginnings[lane],
            )
        self.skipped.update(beginnings)
        self._seek(beginnings)

    def _seek(self, offsets: Mapping[str, int]) -> None:
        for partition, offset in zip(self._partitions(offsets), offsets.values(), strict=True):
            self._consumer.seek(partition, offset)
        self._offsets |= offsets

    def _keep_abreast(self) -> None:
        """Hold back the partitions that run ahead in time, since windows wait for the slowest."""
        stamps = {lane: self._stamps[lane] for lane in self._offsets if lane in self._stamps}
        behind = [stamp for lane, stamp in stamps.items() if not self._at_end(lane)]
        ahead = [lane for lane, stamp in stamps.items() if behind and stamp > min(behind) + _MOST_LEAD_MS]
        hold, held = set(self._partitions(ahead)) & self._consumer.assignment(), self._consumer.paused()
        self._consumer.pause(*hold - held)
        self._consumer.resume(*held - hold)

    def _unreported(self) -> dict[Any, Any]:
        """The acknowledged offsets of the partitions held now, unless the group has them already."""
        offsets = self._acknowledged
        if offsets == self._committed:
            return {}
        self._committed = offsets
        return {
            partition: OffsetAndMetadata(offset)
            for partition in self._consumer.assignment()
            if (offset := offsets.get(str(partition.partition), -1)) >= 0
        }

    def _commit(self) -> None:
        def check(_: Any, outcome: Any) -> None:
            if isinstance(outcome, Exception):
                self._committed = {}
                log.debug("offsets were not committed", group=self._settings.group, error=str(outcome))

        if offsets := self._unreported():
            self._consumer.commit_async(offsets, check)

    def _close(self) -> None:
        self._committed = {}
        with suppress(errors.KafkaError):
            if not self._down and (offsets := self._unreported()):
                self._consumer.commit(offsets, timeout_ms=TIMEOUT_MS)
        self._consumer.close(autocommit=False, timeout_ms=_POLL_MS)

    def _partitions(self, lanes: Iterable[str]) -> list[Any]:
        return [TopicPartition(self._topic.name, int(lane)) for lane in lanes]


def _by_lane(offsets: Mapping[Any, int]) -> dict[str, int]:
    return {str(partition.partition): offsets[partition] for partition in sorted(offsets)}
