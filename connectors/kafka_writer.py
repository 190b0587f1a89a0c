"""Writing values to a Kafka topic, and knowing when they are safe there."""

from collections.abc import Iterable
from threading import Event
from typing import Any

import structlog
from kafka import errors

from socioscope.connectors.access import KafkaSettings
from socioscope.connectors.kafka_clients import (
    TIMEOUT_MS,
    Topic,
    Unavailable,
    open_producer,
    raise_if_refused,
)
from socioscope.connectors.rejects import MAX_RECORD_BYTES

log = structlog.get_logger()

_TOO_LARGE = (errors.MessageSizeTooLargeError, errors.RecordListTooLargeError)


class TopicWriter:
    """It keeps each value until the brokers have it, and sends it again through any outage."""

    def __init__(self, topic: Topic, settings: KafkaSettings) -> None:
        self._topic = topic
        self._settings = settings
        self._producer: Any = None
        self._failing = False
        self.written = 0
        self.too_large = 0  # values that the topic will never take

    def write(self, values: Iterable[bytes], stop: Event) -> bool:
        """Return True once all are written, or False if told to stop during an outage."""
        unsent = list(values)
        while True:
            try:
                self._send(unsent)
            except (Unavailable, errors.KafkaError) as error:
                raise_if_refused(error, self._topic, self._settings)
                if not self._failing:
                    log.warning("cannot write to the topic; trying on", topic=self._topic.url, why=str(error))
                self._failing = True
                self.close()
                if stop.wait(1):
                    return False
            else:
                if self._failing:
                    log.info("writing to the topic again", topic=self._topic.url)
                self._failing = False
                return True

    def close(self) -> None:
        if self._producer:
            self._producer.close(timeout=0)
            self._producer = None

    def _send(self, unsent: list[bytes]) -> None:
        """Leaves in `unsent` what has to be sent again."""
        if not self._producer:
            self._producer = open_producer(
                self._topic, self._settings, max_block_ms=TIMEOUT_MS, max_request_size=2 * MAX_RECORD_BYTES
            )
            try:
                self._producer.partitions_for(self._topic.name)
            except errors.KafkaTimeoutError:
                raise Unavailable(f"the topic {self._topic.name!r} does not exist") from None
        sent = [(value, self._producer.send(self._topic.name, value)) for value in unsent]
        try:
            self._producer.flush(timeout=2 * TIMEOUT_MS / 1000)
        finally:
            failed = [(value, future.exception) for value, future in sent if not future.succeeded()]
            again = [(value, error) for value, error in failed if not isinstance(error, _TOO_LARGE)]
            unsent[:] = [value for value, _ in again]
            self.written += len(sent) - len(failed)
            self.too_large += len(failed) - len(again)
        if again:
            raise again[0][1] or Unavailable("the brokers do not answer")
