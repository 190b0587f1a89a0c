"""A counting worker. It keeps no state: it publishes each tally, and only then commits its offsets."""

from collections import Counter as Totals
from contextlib import closing

from socioscope.connectors.kafka_source import KafkaSource
from socioscope.daemon.metrics import Readings
from socioscope.daemon.reading import Reader
from socioscope.daemon.supervisor import Supervisor
from socioscope.daemon.tally_topic import TallyTopic
from socioscope.models.counter import Counter
from socioscope.models.errors import UserError
from socioscope.models.watermark import Patience


class Worker:
    def __init__(
        self,
        source: KafkaSource,
        topic: TallyTopic,
        counter: Counter,
        patience: Patience,
        supervisor: Supervisor,
    ) -> None:
        self._source, self._topic, self._supervisor = source, topic, supervisor
        counter.warm_up()  # before it joins the group, so that no partition waits for it
        self._reader = Reader(source, counter, patience, {})
        self._records: Totals[str] = Totals()
        self._lanes, self._up = 0, True

    def count(self) -> None:
        source, supervisor = self._source, self._supervisor
        with closing(self._topic.writer()) as writer:
            for tally in self._reader.tallies(None, supervisor.stop, guarded=True):
                position, tally.positions = tally.positions.get(source.name), {}
                tally.lanes = source.partitions
                tally.marks.pop("", None)  # stands for a topic not yet found
                self._up = False  # for as long as the brokers keep the tally waiting
                if not writer.write(self._topic.encode(tally), supervisor.stop):
                    return
                if writer.too_large:
                    raise UserError(f"{self._topic.topic.url} refuses a tally: raise its max.message.bytes")
                source.acknowledge(position)
                self._records.update(tally.outcomes, counted=sum(tally.records.values()))
                self._records.update(rejected=sum(tally.rejected.values()))
                self._lanes, self._up = len(tally.marks), not tally.down
                supervisor.ready = supervisor.beat()

    def follow_signals(self) -> None:
        for schedule in self._topic.schedules(self._supervisor.stop):
            self._supervisor.beat()
            if schedule:
                self._reader.adopt(schedule)

    def readings(self) -> Readings:
        yield from (("worker_records_total", (outcome,), n) for outcome, n in list(self._records.items()))
        yield "worker_partitions", (), self._lanes
        yield "worker_up", (), self._up
