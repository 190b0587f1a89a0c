"""What counting workers and the analyser say to each other through Kafka.

Tallies travel in one topic, and the signals' schedule the other way in a second. Both have one
partition, since a worker's word that a lane has passed some time must follow all that it covers.
"""

from collections.abc import Iterator
from contextlib import closing
from hashlib import blake2s
from threading import Event
from typing import Any

import msgspec
import structlog
from kafka import errors
from msgspec import Raw, Struct

from socioscope.connectors.kafka_clients import Topic, Unavailable, create_topic, raise_if_refused
from socioscope.connectors.kafka_reader import TopicReader
from socioscope.connectors.kafka_writer import TopicWriter
from socioscope.daemon.settings import Settings
from socioscope.models.codec import pack, unpack
from socioscope.models.counter import Rules
from socioscope.models.errors import UserError
from socioscope.models.regions import Regions
from socioscope.models.schedule import Schedule
from socioscope.models.tally import Tally, halves

FORMAT = 1
_TALLY_BYTES, _LARGEST = 900_000, 16 << 20
_HALVINGS = 16
log = structlog.get_logger()


class _Envelope(Struct, array_like=True):
    stamp: bytes
    body: Raw


class TallyTopic:
    def __init__(self, topic: Topic, settings: Settings, rules: Rules, regions: Regions) -> None:
        self.topic, self._settings = topic, settings
        self._schedules = Topic(topic.servers, f"{topic.name}-signals")
        self._stamp = blake2s(pack((FORMAT, rules, regions.fingerprint)), digest_size=16).digest()
        # A group of its own, so that the workers' group holds only their offsets.
        self._kafka = settings.kafka.model_copy(
            update={"group": f"{settings.kafka.group}-analyser", "start": "earliest"}
        )

    def reader(self) -> TopicReader:
        return TopicReader(self.topic, self._kafka)

    def writer(self) -> TopicWriter:
        return TopicWriter(self.topic, self._kafka)

    def encode(self, tally: Tally, halvings: int = _HALVINGS) -> Iterator[bytes]:
        """In parts that a broker's default limit admits."""
        if len(message := self._seal(tally)) <= _TALLY_BYTES or not halvings:
            yield message
        else:
            for half in halves(tally):
                yield from self.encode(half, halvings - 1)

    def decode(self, message: bytes) -> Tally | None:
        """None for what another deployment wrote."""
        tally: Tally | None = self._open(message, Tally)
        return tally

    def join(self, stop: Event) -> Schedule | None:
        """Make the topics if need be, and return the latest schedule. Another deployment's is refused."""
        while not stop.is_set():
            try:
                self._create()
                break
            except (Unavailable, errors.KafkaError) as error:
                raise_if_refused(error, self.topic, self._kafka)
                log.warning("waiting for the brokers", topic=self.topic.url, why=str(error))
                stop.wait(2)
        with closing(self._latest_schedules(stop)) as latest:  # type: ignore[type-var]
            message = next(latest, None)
        if message and self._open(message, Raw) is None:
            raise UserError(
                f"{self.topic.url} belongs to a deployment with another window, count, regions, text_places "
                "or hash_key: give every process the same, or give --tallies another topic"
            )
        return self._open(message, Schedule) if message else None

    def schedules(self, stop: Event) -> Iterator[Schedule | None]:
        """About once a second: a new schedule, or None."""
        for message in self._latest_schedules(stop, while_down=True):
            yield self._open(message, Schedule) if message else None

    def publish(self, schedule: Schedule, stop: Event) -> None:
        with closing(TopicWriter(self._schedules, self._kafka)) as writer:
            writer.write([self._seal(schedule)], stop)
            if writer.too_large:
                raise UserError(f"{self._schedules.url} refuses the signals: raise its max.message.bytes")

    def _create(self) -> None:
        keep, size = self._settings.keep_texts * 1000, {"max.message.bytes": str(_LARGEST)}
        # Only whole segments expire, so their age is taken out of the texts' retention.
        expiry = {"retention.ms": str(keep - keep // 10), "segment.ms": str(keep // 10)}
        create_topic(self.topic, self._kafka, size | expiry)
        bounded = {"retention.ms": "-1", "retention.bytes": str(_LARGEST), "segment.bytes": str(2 * _LARGEST)}
        create_topic(self._schedules, self._kafka, size | bounded)

    def _latest_schedules(self, stop: Event, while_down: bool = False) -> Iterator[bytes | None]:
        latest = None
        with closing(TopicReader(self._schedules, self._kafka).deliveries(None, stop)) as deliveries:
            for delivery in deliveries:
                latest = delivery.messages[-1] if delivery.messages else latest
                if delivery.progress.caught_up or while_down:
                    yield latest
                    latest = None

    def _seal(self, value: object) -> bytes:
        return pack(_Envelope(self._stamp, Raw(pack(value))))

    def _open(self, message: bytes, kind: Any) -> Any:
        try:
            envelope = unpack(message, _Envelope)
            return unpack(bytes(envelope.body), kind) if envelope.stamp == self._stamp else None
        except (msgspec.DecodeError, ValueError):
            return None
