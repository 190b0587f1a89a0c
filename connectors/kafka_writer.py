"""Writing values to a Kafka topic, and knowing when they are safe there."""

from collections.abc import Iterable
from contextlib import suppress
from itertools import compress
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
                self._send(unsent, stop)
            except _TOO_LARGE:
                # The producer gives up on every value with this same error, so halving finds the cause.
                self.close()
                if half := len(unsent) // 2:
                    return self.write(unsent[:half], stop) and self.write(unsent[half:], stop)
                self.too_large += 1
                return True
            except (Unavailable, errors.KafkaError) as error:
                raise_if_refused(error, self._topic, self._settings)
                self._complain(error)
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
            with suppress(errors.KafkaError):  # raised where values are still on their way
                self._producer.close(timeout=0)
            self._producer = None

    def _complain(self, why: object) -> None:
        if not self._failing:
            log.warning("cannot write to the topic; trying on", topic=self._topic.url, why=str(why))
        self._failing = True

    def _send(self, unsent: list[bytes], stop: Event) -> None:
        """Leaves in `unsent` what has to be sent again."""
        if not self._producer:
            self._producer = open_producer(
                self._topic, self._settings, max_block_ms=TIMEOUT_MS, max_request_size=2 * MAX_RECORD_BYTES
            )
            try:
                self._producer.partitions_for(self._topic.name)
            except errors.KafkaTimeoutError:
                raise Unavailable(f"the topic {self._topic.name!r} does not exist") from None
        futures = []
        try:
            for value in unsent:
                futures.append(self._producer.send(self._topic.name, value))
        finally:
            outcomes = [self._await(future, stop) for future in futures]
            self.written += outcomes.count(None)
            unsent[: len(outcomes)] = compress(unsent, outcomes)
            if error := next(filter(None, outcomes), None):
                raise error

    def _await(self, future: Any, stop: Event) -> Exception | None:
        # The producer's flush() fails on a batch that it had to split, so each value is waited for.
        while not future.is_done:
            with suppress(errors.KafkaError):
                future.get(TIMEOUT_MS / 1000)
            if not future.is_done:
                self._complain(silence := Unavailable("the brokers do not answer"))
                if stop.is_set():
                    raise silence
        error: Exception | None = future.exception
        return error
