"""Delivery through the commands, from posts to receivers."""

import json
import signal
import threading

from socioscope.daemon.analysis import read_cursor
from socioscope.daemon.store import Store
from socioscope.models.windows import HOUR
from tests.receivers import SECRET, Hook
from tests.streams import MONDAY, WATCH, hours, lines, replay, running
from tests.support import eventually, free_port, socioscope

OVER = hours(0, 20) + hours(20, 22, smoky=90) + hours(22, 40)
GOING = hours(40, 43, smoky=150)


def configure(folder, **subscribers):
    tables = [f'[[subscribers]]\nname = "{name}"\n{keys}\n' for name, keys in subscribers.items()]
    (folder / "config.toml").write_text("".join(tables))
    return "--config", folder / "config.toml"


def told(events):
    return [(event["data"]["step"], event["data"]["onset"]) for event in events]


def test_a_backlog_a_hung_subscriber_a_kill_and_a_reload(tmp_path):
    feed, record, free = tmp_path / "feed.jsonl", tmp_path / "all.jsonl", threading.Event()
    feed.write_text(lines(OVER + GOING))
    with Hook() as hook, Hook() as hung, Hook() as added:
        hung.answer = lambda _: (free.wait(), (200, {}))[1]
        subscribers = {
            "hung": f'url = "{hung.url}"',
            "dead": f'url = "http://127.0.0.1:{free_port()}/hidden"',
            "hook": f'url = "{hook.url}"\nsecret = "{SECRET}"',
            "record": f'url = "{record}"',
        }
        command = "run", feed, *WATCH, *configure(tmp_path, **subscribers)
        with running(tmp_path, *command) as daemon:
            eventually(lambda: hook.events and hung.requests)
            eventually(lambda: daemon.metric('deliveries_total{outcome="failed",subscriber="dead"}'))
            assert daemon.metric('delivery_backlog{subscriber="dead"}') > 0
            assert daemon.get("/healthz")
            assert "hidden" not in daemon.get("/metrics")
        free.set()
        with running(tmp_path, *command) as daemon:
            eventually(lambda: len(hung.requests) > 1)
            assert hung.requests[0][0]["webhook-id"] == hung.requests[1][0]["webhook-id"]
            configure(tmp_path, added=f'url = "{added.url}"', **subscribers)
            daemon.process.send_signal(signal.SIGHUP)
            eventually(lambda: added.events)
            with feed.open("a") as file:
                file.write(lines(hours(43, 60)))
            eventually(lambda: told(hook.events)[-1][0] == told(added.events)[-1][0] == "resolved")
            daemon.stop()
    second = "2024-01-02T16:00:00Z"
    for receiver in (hook, added):
        assert {onset for _, onset in told(receiver.events)} == {second}
        assert told(receiver.events)[0][0] == "opened"
    assert len(hook.steps) == len(set(hook.steps))
    with Store(tmp_path / "state") as store:
        outbox = [id for (id,) in store.db.execute("SELECT id FROM outbox ORDER BY seq")]
    assert list(dict.fromkeys(json.loads(line)["id"] for line in record.read_text().splitlines())) == outbox
    assert len(outbox) > len(hook.events)
    assert not any(word in daemon.log.read_text() for word in ("hidden", SECRET))


def test_old_posts_that_come_at_a_pace_are_news(tmp_path):
    feed = tmp_path / "feed.jsonl"
    feed.write_text(lines(hours(0, 20)))

    def analysed():
        with Store(tmp_path / "state") as store:
            return read_cursor(store).analysed

    def drip():
        with feed.open("a") as file:
            file.write(lines(next(later) for _ in range(20)))
        return hook.events

    later = iter(hours(20, 200, smoky=90))
    with (
        Hook() as hook,
        running(tmp_path, "run", feed, *WATCH, *configure(tmp_path, a=f'url = "{hook.url}"')),
    ):
        eventually(lambda: analysed() >= MONDAY + 19 * HOUR)
        eventually(drip)
    assert told(hook.events)[0] == ("opened", "2024-01-01T20:00:00Z")


def test_the_end_of_standard_input_delivers_first_digests_too(tmp_path):
    with Hook() as hook, Hook() as daily:
        config = configure(tmp_path, a=f'url = "{hook.url}"', b=f'url = "{daily.url}"\ndigest = "7d"')
        options = "--state", tmp_path / "state", "--listen", "127.0.0.1:0"
        socioscope("run", "-", *WATCH, *config, *options, input=lines(hours(0, 20) + hours(20, 21, smoky=90)))
    assert told(hook.events) == [("opened", "2024-01-01T20:00:00Z")]
    assert [event["data"]["alerts"] for event in daily.events] == [[hook.events[0]["data"]]]


def test_a_replay_notifies_only_when_asked_and_only_once(tmp_path):
    with Hook() as hook:
        config = configure(tmp_path, a=f'url = "{hook.url}"')
        replay(tmp_path, OVER, *WATCH, *config)
        assert not hook.requests
        for _ in range(2):
            replay(tmp_path, OVER, *WATCH, *config, "--notify")
    steps = [step for step, _ in told(hook.events) if step != "escalated"]
    assert steps == ["opened", "resolved"]
