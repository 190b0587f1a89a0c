"""The Kafka source against a real broker."""

import json
import threading
import time
import uuid
from contextlib import closing

import pytest
from kafka import KafkaProducer, TopicPartition

from socioscope.connectors.access import KafkaSettings
from socioscope.connectors.kafka_clients import Topic
from socioscope.connectors.kafka_source import KafkaSource
from socioscope.connectors.kafka_writer import TopicWriter
from socioscope.connectors.source import ReadOptions
from socioscope.models.errors import UserError
from tests.broker import PASSWORD, USERNAME
from tests.support import eventually, free_port

START = 1_700_000_000


def posts(numbers, padding=0):
    return [json.dumps({"id": n, "time": START + n, "text": "flu" + " " * padding}).encode() for n in numbers]


class Reading:
    def __init__(self, url, position=None, shared=False, **settings):
        self.settings = KafkaSettings(**{"group": uuid.uuid4().hex, **settings})
        self.source = KafkaSource(Topic.parse(url), self.settings, ReadOptions(), shared=shared)
        self.batches = []
        self._stream = self.source.read(position, threading.Event())

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._stream.close()

    def until(self, done):
        deadline = time.monotonic() + 90
        for batch in self._stream:
            self.batches.append(batch)
            if done(batch.progress):
                break
            assert time.monotonic() < deadline, batch.progress
        return self.batches[-1].progress

    def to_the_end(self, least=0):
        return self.until(lambda at: at.lanes and at.caught_up == at.lanes and len(self.numbers) >= least)

    @property
    def numbers(self):
        return sorted(round(post.time - START) for batch in self.batches for post in batch.posts)

    @property
    def gaps(self):
        return [(start - START, end - START) for batch in self.batches for start, end in batch.progress.gaps]


def committed(broker, group):
    with closing(broker.admin()) as admin:
        return sum(at.offset for at in admin.list_group_offsets(group)[group].values())


def test_every_codec_is_read_and_every_record_accounted_for(broker):
    topic = broker.create_topic(partitions=3)
    for n, codec in enumerate([None, "gzip", "snappy", "lz4", "zstd"]):
        broker.produce(topic, posts(range(100 * n, 100 * n + 100)), compression_type=codec)
    broker.produce(topic, [b"\xff{", None])
    with Reading(broker.url(topic)) as reading:
        assert reading.to_the_end().lanes == ("0", "1", "2")
    assert reading.numbers == list(range(500))
    assert sum(len(batch.rejects) for batch in reading.batches) == 1
    assert sum(batch.notices for batch in reading.batches) == 1


def test_the_stored_position_rules_and_the_group_shows_what_is_durable(broker):
    topic = broker.create_topic(partitions=2)
    broker.produce(topic, posts(range(10)))
    with Reading(broker.url(topic), group=topic) as reading:
        early = json.loads(json.dumps(reading.to_the_end().position))
        broker.produce(topic, posts(range(10, 20)))
        late = reading.to_the_end(20).position
        assert committed(broker, topic) == 0
        reading.source.acknowledge(late)
        reading.until(lambda _: committed(broker, topic) == 20)
    broker.produce(topic, posts(range(20, 24)))
    for position, start, first in [
        (early, "latest", 10),
        (None, "earliest", 0),
        (None, "committed", 20),
        (None, "latest", 24),
    ]:
        with Reading(broker.url(topic), position, group=topic, start=start) as reading:
            reading.to_the_end()
        assert reading.numbers == list(range(first, 24))


def test_partitions_of_unequal_rates_stay_abreast_in_time(broker):
    topic = broker.create_topic(partitions=2)
    with closing(KafkaProducer(bootstrap_servers=broker.address, batch_size=1 << 17)) as producer:
        for n, value in zip(range(0, 60_000, 20), posts(range(0, 60_000, 20), padding=32_000), strict=True):
            producer.send(
                topic, value, partition=int(n % 100 == 0), timestamp_ms=int(time.time() - 60_000 + n) * 1000
            )
    with Reading(broker.url(topic)) as reading:
        reading.to_the_end()
    assert len(reading.numbers) == 3_000
    times = [batch.progress.position["times"] for batch in reading.batches]
    # One fetch of the slow partition spans 13,000 s; left alone, it would lead by 45,000 s.
    assert max(abs(at["1"] - at["0"]) for at in times if len(at) == 2) < 20_000


def test_aborted_records_are_skipped_and_markers_do_not_hold_the_lane(broker):
    topic = broker.create_topic()
    with closing(KafkaProducer(bootstrap_servers=broker.address, transactional_id=topic)) as producer:
        producer.init_transactions()
        for value, end in zip(
            posts([1, 2]), [producer.commit_transaction, producer.abort_transaction], strict=True
        ):
            producer.begin_transaction()
            producer.send(topic, value).get()
            end()
    with Reading(broker.url(topic)) as reading:
        reading.until(lambda at: at.caught_up and at.position["offsets"] == {"0": 4})
    assert reading.numbers == [1]


def test_a_missing_topic_is_named_and_it_and_new_partitions_are_picked_up(broker):
    topic = uuid.uuid4().hex
    with Reading(broker.url(topic)) as reading:
        reading.until(lambda at: f"the topic '{topic}' does not exist" in at.down)
        broker.produce(broker.create_topic(topic), posts([0]))
        reading.to_the_end(1)
        with closing(broker.admin()) as admin:
            admin.create_partitions({topic: 2})
            eventually(lambda: len(admin.describe_topics([topic])[0]["partitions"]) == 2)
        broker.produce(topic, posts([1]), partition=1)
        assert reading.to_the_end(2).lanes == ("0", "1")
    assert reading.numbers == [0, 1]


def test_records_lost_to_retention_or_with_the_topic_are_gaps(broker):
    topic = broker.create_topic()
    broker.produce(topic, posts(range(10)))
    with Reading(broker.url(topic)) as reading:
        position = reading.to_the_end().position
    broker.produce(topic, posts(range(10, 100)))
    with closing(broker.admin()) as admin:
        admin.delete_records({TopicPartition(topic, 0): 60})
        with Reading(broker.url(topic), position) as reading:
            reading.to_the_end()
        assert (reading.numbers, reading.gaps) == (list(range(60, 100)), [(8, 61)])
        admin.delete_topics([topic])
        eventually(lambda: topic not in admin.list_topics())
    broker.produce(broker.create_topic(topic), posts(range(200, 300)))
    with Reading(broker.url(topic), position) as reading:
        reading.to_the_end()
    assert (reading.numbers, reading.gaps) == (list(range(200, 300)), [(8, 201)])


def test_a_hundred_restarts_read_every_record_once(broker):
    topic = broker.create_topic(partitions=2)
    position, numbers = None, []
    with closing(KafkaProducer(bootstrap_servers=broker.address, linger_ms=0)) as producer:
        for restart in range(100):
            # Enough bytes that the broker answers a fetch at once.
            for n, value in enumerate(posts(range(4 * restart, 4 * restart + 4), padding=40_000)):
                producer.send(topic, value, partition=n % 2)
            producer.flush()
            with Reading(broker.url(topic), position) as reading:
                position = reading.until(lambda _, reading=reading: reading.numbers).position
            numbers += reading.numbers
    with Reading(broker.url(topic), position) as reading:
        reading.to_the_end()
    assert sorted(numbers + reading.numbers) == list(range(400))


def test_a_dead_broker_is_down_and_reading_and_writing_resume_with_it(broker):
    url, stop = broker.url(broker.create_topic()), threading.Event()
    with Reading(url) as reading, closing(TopicWriter(Topic.parse(url), KafkaSettings())) as writer:
        writer.write(posts(range(10)), stop)
        reading.to_the_end()
        broker.kill()
        writing = threading.Thread(target=writer.write, args=(posts(range(10, 20)), stop), daemon=True)
        try:
            writing.start()
            assert not reading.until(lambda at: at.down).caught_up
            assert writer.written == 10
        finally:
            broker.start()
        writing.join(300)
        assert not reading.to_the_end(20).down
    assert reading.numbers == list(range(20))


def test_failed_attempts_are_down_and_leave_no_thread():
    with Reading(f"kafka://127.0.0.1:{free_port()}/posts") as reading:
        progress = reading.until(lambda _: True)
    assert "no broker answers" in progress.down
    assert not progress.caught_up
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("kafka-io-socioscope")]


def test_workers_share_partitions_and_hand_over_at_acknowledged_offsets(broker):
    topic = broker.create_topic(partitions=4)
    broker.produce(topic, posts(range(40)))
    with Reading(broker.url(topic), shared=True, group=topic) as first:
        first.source.acknowledge(first.to_the_end(40).position)
        first.until(lambda _: committed(broker, topic) == 40)
        with Reading(broker.url(topic), shared=True, group=topic) as second:
            joining = threading.Thread(target=second.to_the_end)
            joining.start()
            first.until(lambda at: len(at.lanes) == 2 and not joining.is_alive())
            broker.produce(topic, posts(range(40, 80)))
            halves = first.to_the_end(60).lanes, second.to_the_end(20).lanes
            assert sorted(halves[0] + halves[1]) == ["0", "1", "2", "3"]
            assert sorted(first.numbers + second.numbers) == list(range(80))
        # The second worker acknowledged nothing, so the first reads its share again.
        first.until(lambda at: len(at.caught_up) == 4 and set(first.numbers) == set(range(80)))


def test_certificates_and_passwords(broker):
    topic = broker.create_topic()
    broker.produce(topic, posts([0]))
    login = {"ca_file": broker.certificate, "username": USERNAME, "password": PASSWORD}
    for address, settings in [
        (
            broker.tls_address,
            {"ca_file": broker.certificate, "cert_file": broker.certificate, "key_file": broker.key},
        ),
        (broker.sasl_address, login),
        (broker.sasl_address, login | {"mechanism": "SCRAM-SHA-512"}),
    ]:
        with Reading(f"kafka://{address}/{topic}", **settings) as reading:
            reading.to_the_end()
        assert reading.numbers == [0]
    for change, words in [
        ({"password": "wrong-horse"}, "rejected kafka.username"),
        ({"ca_file": None}, "not trusted"),
        ({"mechanism": "SCRAM-SHA-256"}, "does not offer"),
    ]:
        reading = Reading(f"kafka://{broker.sasl_address}/{topic}", **login | change)
        with reading, pytest.raises(UserError, match=words) as caught:
            reading.to_the_end()
        assert "horse" not in str(caught.value)


@pytest.mark.parametrize("url", ["kafka://host:9092", "kafka://me:horse@host/posts", "kafka://host/a b"])
def test_a_wrong_url_is_explained_but_not_repeated(url):
    with pytest.raises(UserError, match="kafka://HOST:PORT") as caught:
        Topic.parse(url)
    assert "horse" not in str(caught.value)
