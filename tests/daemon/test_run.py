import gzip
import json
import signal
import subprocess
import time

import pytest

from socioscope.daemon.sealing import read_redefinitions
from socioscope.daemon.store import Store
from socioscope.models.windows import DAY, HOUR, format_time
from tests.streams import MONDAY, WATCH, hours, ledger, lines, post, replay, running, table
from tests.support import eventually, public_data, socioscope

COUNTED = "records_total"


def append(path, posts):
    with path.open("a") as file:
        file.write(lines(posts))


def authors(state, hour, signal="smoke", column="total"):
    return sum(
        row[column] for row in table(state, "counts", signal=signal, window=format_time(MONDAY + hour * HOUR))
    )


@pytest.fixture
def feed(tmp_path):
    (tmp_path / "feed.jsonl").touch()
    return tmp_path / "feed.jsonl"


def test_standard_input_gives_what_a_replay_gives(tmp_path):
    posts = hours(0, 20) + hours(20, 22, smoky=90)
    replay(tmp_path, posts, *WATCH, state="replayed")
    socioscope(
        "run", "-", *WATCH, "--state", tmp_path / "state", "--listen", "127.0.0.1:0", input=lines(posts)
    )
    for name in ("counts", "alerts", "ledger"):
        assert table(tmp_path / "state", name) == table(tmp_path / "replayed", name) != []


def test_real_tweets_through_kafka_give_the_counts_of_their_file(tmp_path, broker):
    path = public_data("wire/twitter_v1/geotagged_2019.jsonl.gz")
    tweets = sorted(
        filter(None, gzip.decompress(path.read_bytes()).splitlines()), key=lambda line: json.loads(line)["id"]
    )
    socioscope("replay", path, "--window", "1h", "--watch", "a=the", "--state", tmp_path / "replayed")
    broker.produce(topic := broker.create_topic(partitions=3), tweets)
    with running(tmp_path, "run", broker.url(topic), "--watch", "a=the") as daemon:
        expected = table(tmp_path / "replayed", "counts", signal="a")
        eventually(lambda: daemon.metric(COUNTED) == len(tweets))
        eventually(lambda: table(tmp_path / "state", "counts", signal="a") == expected)
        daemon.stop()
    assert ledger(tmp_path / "state") == ledger(tmp_path / "replayed")


def test_late_posts_amend_within_the_grace_and_strays_close_nothing(tmp_path, feed):
    state = tmp_path / "state"
    append(feed, [*hours(0, 10), post(MONDAY + 60 * DAY, "stray"), post(time.time() + 900 * DAY, "stray")])
    with running(tmp_path, "run", feed, *WATCH) as daemon:
        eventually(lambda: daemon.metric("windows_total") == 9 and authors(state, 9) == 200)
        append(feed, [post(MONDAY + 7 * HOUR, "late"), post(MONDAY, "too late"), *hours(10, 11)])
        eventually(lambda: authors(state, 7) == 201 and authors(state, 10) == 200)
        assert daemon.get("/readyz") == "ok\n"
        second = socioscope("run", feed, "--state", state, check=False)
        assert "another socioscope is writing" in second.stderr
        daemon.stop()
    assert ledger(state) == {"counted": 2202, "late": 1, "rejected": 1}
    assert authors(state, 0) == 200


def test_sighup_changes_the_signals_at_a_boundary_and_a_bad_file_changes_nothing(tmp_path, feed):
    state, config = tmp_path / "state", tmp_path / "socioscope.toml"
    config.write_text('watch = ["smoke=smoke"]')
    append(feed, hours(0, 15))
    with running(tmp_path, "run", feed, "--config", config) as daemon:
        eventually(lambda: daemon.metric(COUNTED) == 3000)
        config.write_text('wach = ["smoke=smoke"]')
        daemon.process.send_signal(signal.SIGHUP)
        eventually(lambda: "did you mean watch" in daemon.log.read_text())
        config.write_text('[[subscribers]]\nurl = "http://127.0.0.1:9/"\nregions = ["Atlantis"]')
        daemon.process.send_signal(signal.SIGHUP)
        eventually(lambda: daemon.log.read_text().count("running signals and subscribers stay") == 2)
        config.write_text('watch = ["smoke=street 1, street 2"]\n[signals.health]\nkeywords = "quiet"')
        daemon.process.send_signal(signal.SIGHUP)
        eventually(lambda: "reloaded" in daemon.log.read_text())
        append(feed, hours(15, 20))
        eventually(lambda: daemon.metric("windows_total") == 19)
        daemon.stop()
    assert [authors(state, hour, column="count") for hour in (14, 15)] == [10, 2]
    assert table(state, "alerts", kind="surge") == []
    with Store(state) as store:
        assert read_redefinitions(store)["smoke"] == [MONDAY + 15 * HOUR]


def test_a_changed_schema_pauses_the_source_and_loses_nothing(tmp_path, feed):
    state = tmp_path / "state"
    append(feed, hours(0, 2))
    with running(tmp_path, "run", feed, "--down-after", "1s") as daemon:
        eventually(lambda: daemon.metric(COUNTED) == 400)
        append(feed, [{"zeit": p["time"], "inhalt": p["text"]} for p in hours(2, 5)])
        (outage,) = eventually(lambda: table(state, "alerts", kind="outage"))
        assert "rejected" in outage["summary"]
        daemon.stop()
    with running(tmp_path, "run", feed, "--column", "time=zeit", "--column", "text=inhalt") as daemon:
        eventually(lambda: ledger(state) == {"counted": 1000})
        eventually(lambda: table(state, "alerts", kind="outage")[0]["resolved"])


def test_the_demo_raises_its_planted_outbreak_and_its_metrics_move(tmp_path):
    with running(tmp_path, "demo", "--pace", "1", stdout=subprocess.DEVNULL) as daemon:
        (first, *_) = eventually(lambda: table(tmp_path / "state", "alerts", kind="surge"), 300)
        assert "US-TX" in first["regions"].split()
        assert "flu" in first["summary"]
        before = daemon.metric(COUNTED)
        eventually(lambda: daemon.metric(COUNTED) > before)
        assert 'simulated="true"' in daemon.get("/metrics")
        daemon.stop()
