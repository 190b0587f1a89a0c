"""A Kafka topic whose values are posts."""

import time
from collections.abc import Iterator
from contextlib import closing
from statistics import median_high, median_low
from threading import Event
from typing import Any

from socioscope.connectors.access import KafkaSettings
from socioscope.connectors.decoder import Decoder
from socioscope.connectors.kafka_clients import Topic
from socioscope.connectors.kafka_reader import TopicReader
from socioscope.connectors.source import ReadOptions
from socioscope.models.records import Batch

# The ends of a loss are medians of this many posts, so that one wild time cannot stretch or hide it.
_WITNESSES = 3


class KafkaSource(TopicReader):
    """Adds to the position each lane's last event time, from which a loss to retention is measured."""

    can_wait = True
    keyword_filtered = False

    def __init__(
        self, topic: Topic, settings: KafkaSettings, options: ReadOptions, *, shared: bool = False
    ) -> None:
        super().__init__(topic, settings, shared=shared)
        self.name = topic.url
        self._options = options

    def read(self, position: Any, stop: Event) -> Iterator[Batch]:
        decoder = Decoder(self._options)
        stored = position or {}
        last_times: dict[str, float] = dict(stored.get("times", {}))
        self.skipped = set(stored.get("skipped", ()))
        with closing(self.deliveries(position, stop)) as deliveries:
            for delivery in deliveries:
                batch = delivery.decode(decoder)
                progress, records = batch.progress, batch.posts or batch.counts
                if self.skipped:
                    progress.gaps = self._losses(batch, last_times)
                if records:
                    last_times[progress.lane] = median_low(each.time for each in records[-_WITNESSES:])
                progress.position |= {"times": dict(last_times), "skipped": sorted(self.skipped)}
                yield batch

    def _losses(self, batch: Batch, last_times: dict[str, float]) -> tuple[tuple[float, float], ...]:
        """A loss runs to the lane's next record, or to the present if it has none."""
        ends = dict.fromkeys(batch.progress.caught_up, time.time())
        if records := batch.posts or batch.counts:
            ends[batch.progress.lane] = median_high(each.time for each in records[:_WITNESSES])
        lanes = self.skipped & ends.keys()
        self.skipped -= lanes
        spans = [(last_times[lane], ends[lane]) for lane in sorted(lanes & last_times.keys())]
        return tuple((start, end) for start, end in spans if start < end)
