"""`socioscope relay`, and the opening of sources."""

import gzip
import os
import subprocess
import threading
from contextlib import closing

import pytest

from socioscope.connectors.access import KafkaSettings
from socioscope.connectors.kafka_clients import Topic
from socioscope.connectors.kafka_reader import TopicReader
from socioscope.connectors.kafka_writer import TopicWriter
from socioscope.daemon.settings import Settings
from socioscope.daemon.sources import open_sources
from socioscope.models.errors import UserError
from tests import services
from tests.support import COMMAND, eventually, free_port, public_data, socioscope


def values(url):
    found = []
    reader = TopicReader(Topic.parse(url), KafkaSettings(group="inspector"))
    with closing(reader.messages(None, threading.Event())) as stream:
        for messages, progress in stream:
            assert not progress.down
            found += messages
            if progress.caught_up == progress.lanes:
                return found
    return None


def test_a_file_is_copied_unchanged_and_a_restart_adds_only_what_is_new(broker, tmp_path):
    capture = gzip.decompress(public_data("wire/twitter_v1/geotagged_2019.jsonl.gz").read_bytes())
    lines = [line for line in capture.splitlines() if line]
    url, file = broker.url(broker.create_topic()), tmp_path / "tweets.jsonl"
    for count in (100, len(lines)):
        file.write_bytes(b"\n".join(lines[:count]) + b"\n")
        done = socioscope("relay", file, url, "--once", "--state", tmp_path / "state")
    assert f"Relayed {len(lines) - 100:,} messages" in done.stderr
    assert values(url) == lines


def test_jetstream_is_copied_through_disconnections_until_sigterm(broker, tmp_path):
    world = services.World([(30, "cut"), (30, "close")])
    world.now += 100
    url = broker.url(broker.create_topic())
    with services.Jetstream(world) as server:
        settings = {"SOCIOSCOPE_BLUESKY__HOSTS": server.url, "SOCIOSCOPE_BLUESKY__HISTORY": "36500d"}
        command = [*COMMAND, "relay", "bluesky", url, "--state", tmp_path]
        with subprocess.Popen(command, env=os.environ | settings) as relay:
            try:
                eventually(lambda: len(values(url)) > 100)
            finally:
                relay.terminate()
    assert relay.returncode == 0
    assert values(url)[1:] == [server.event(number).encode() for number in range(1, 101)]


def test_a_message_that_the_topic_refuses_does_not_stop_the_rest(broker):
    url = broker.url(broker.create_topic(max_message_bytes=10_000))
    small = [b"%d" % number for number in range(20)]
    with closing(TopicWriter(Topic.parse(url), KafkaSettings())) as writer:
        assert writer.write([*small[:10], os.urandom(50_000), *small[10:15]], threading.Event())
        assert writer.write(small[15:], threading.Event())
    assert (writer.written, writer.too_large) == (20, 1)
    assert values(url) == small


def test_nothing_counts_as_written_while_the_broker_is_away():
    stop = threading.Event()
    stop.set()
    writer = TopicWriter(Topic.parse(f"kafka://127.0.0.1:{free_port()}/posts"), KafkaSettings())
    assert not writer.write([b"post"], stop)
    assert writer.written == 0


@pytest.mark.parametrize(
    ("specs", "settings", "words"),
    [
        (["bluesky", "bluesky"], {}, "given twice"),
        (["x:sample"], {}, "SOCIOSCOPE_X__TOKEN"),
        (["blusky"], {}, "neither a file nor a known source"),
        (["amqp://me:horse@host"], {}, "amqp:// is neither"),
        (["mastodon://horse@one.test"], {}, "mastodon://HOST"),
        (["mastodon://one.test", "mastodon://two.test"], {"mastodon": {"token": "horse"}}, "several servers"),
    ],
)
def test_sources_that_cannot_work_are_refused_before_any_is_read(specs, settings, words):
    with pytest.raises(UserError, match=words) as caught:
        open_sources(specs, Settings(**settings), [])
    assert "horse" not in str(caught.value)
