"""Timelines of who is told what, with a real store and webhook and a clock of the test's own."""

import json
import time
from collections import Counter

import pytest

from socioscope.daemon.analysis import Cursor
from socioscope.daemon.courier import Courier, open_subscriber
from socioscope.daemon.identity import create_context
from socioscope.daemon.intake import Frontier, SourceStatus
from socioscope.daemon.outbox import write_incidents
from socioscope.daemon.release import Gate, last_step
from socioscope.daemon.samples import add_samples, erase_posts
from socioscope.daemon.settings import Settings
from socioscope.daemon.subscribers import Subscriber
from socioscope.models.alerts import Event, Shift
from socioscope.models.codec import pack
from socioscope.models.tally import Mark, Match
from socioscope.models.windows import DAY, HOUR
from tests.receivers import Hook, alertmanager, incident
from tests.streams import MONDAY
from tests.support import free_port


class Office:
    def __init__(self, folder, hook):
        self.context = create_context(Settings(state=folder), HOUR)
        self.store, self.hook, self.now = self.context.store, hook, time.time()
        self.gate, self.steps, self.outcomes = Gate(self.context), Counter(), Counter()

    def subscribe(self, **settings):
        """Also a restart, if the name is known."""
        subscriber = Subscriber(**{"name": "a", "url": self.hook.url, **settings})
        route = open_subscriber(subscriber, self.context.settings, self.context.regions)
        self.gate = Gate(self.context)
        return Courier(self.context, *route, self.outcomes, last_step(self.store))

    def tell(self, id, step="opened", at=None, **changes):
        at = at or int(time.time())
        it = incident(id, at, resolved=at if step == "resolved" else None, **changes)
        self.steps[id] += 1
        event = Event(f"{id}-{self.steps[id]}", step, it)
        write_incidents(self.store, [it], [(event.id, id, pack(event))])

    def source(self, *, drained, analysed=True, records=10**7, name="feed"):
        mark = Mark(MONDAY, "reading", made=self.now, drained=(self.now + DAY) * drained)
        self.store.db.execute("INSERT INTO ledger VALUES (?, 'counted', ?, ?)", (name, self.now, records))
        self.store.put("sources", {name: SourceStatus({"": mark})})
        self.store.put("frontier", Frontier(closed=MONDAY, sources=[name]))
        reached = MONDAY if analysed else MONDAY - HOUR
        self.store.put("cursor", Cursor(reached, reached - HOUR))

    def work(self, courier, after=0, final=False):
        self.now += after
        if self.gate.advance(self.now):
            self.gate.save()
        while courier.step(self.gate.release, self.now, final=final):
            pass


@pytest.fixture
def office(tmp_path):
    with Hook() as hook:
        office = Office(tmp_path / "state", hook)
        with office.store:
            yield office


def test_a_new_subscriber_hears_what_is_open_and_not_the_past(office):
    for id, step in [("over", "opened"), ("open", "opened"), ("over", "resolved"), ("open", "escalated")]:
        office.tell(id, step)
    courier = office.subscribe()
    office.work(courier)
    office.tell("open", "resolved")
    office.work(office.subscribe())
    assert office.hook.steps == [("open-2", "opened"), ("open-3", "resolved")]


def test_a_backlog_pages_only_for_what_is_still_going_and_a_record_gets_all(office, tmp_path):
    courier, record = office.subscribe(), office.subscribe(name="b", url=str(tmp_path / "all.jsonl"))
    office.tell("heard")
    office.work(courier)
    for id, step in [("over", "opened"), ("going", "opened"), ("heard", "resolved")]:
        office.tell(id, step, MONDAY)
    for drained, analysed in [(False, True), (True, False)]:
        office.source(drained=drained, analysed=analysed)
        office.work(courier, 60)
    assert office.hook.steps == [("heard-1", "opened")]
    office.tell("over", "resolved", MONDAY)
    office.tell("going", "escalated", MONDAY)
    office.now += 1
    office.source(drained=True)
    office.work(courier := office.subscribe())
    office.work(record)
    assert office.hook.steps[1:] == [("heard-2", "resolved"), ("going-2", "opened")]
    assert len((tmp_path / "all.jsonl").read_text().splitlines()) == 6


@pytest.mark.parametrize(
    ("name", "records", "heard"), [("stdin", 300, 1), ("stdin", 30_000, 0), ("feed", 0, 0)]
)
def test_a_trickle_of_old_posts_is_no_backlog(office, name, records, heard):
    courier = office.subscribe()
    office.tell("a", at=MONDAY)
    for _ in range(3):
        office.source(drained=False, records=records, name=name)
        office.work(courier, 1)
    assert len(office.hook.steps) == heard


def test_a_daemon_that_never_catches_up_speaks_in_the_end(office):
    courier = office.subscribe()
    office.source(drained=False)
    office.tell("a", at=MONDAY)
    office.work(courier)
    assert not office.hook.steps
    office.work(courier, HOUR)
    assert office.hook.steps == [("a-1", "opened")]


@pytest.mark.parametrize("at", [None, MONDAY])
def test_an_alert_raised_in_time_arrives_after_a_dead_week_and_a_restart(office, at):
    courier = office.subscribe()
    office.hook.answer = lambda _: (503, {})
    office.source(drained=True)
    office.tell("a", at=at)
    for _ in range(120):
        office.work(courier, 1)
    assert 5 < len(office.hook.requests) < 20
    assert {headers["webhook-id"] for headers, _ in office.hook.requests} == {"a-1"}
    office.tell("a", "resolved", at)
    office.work(courier, 7 * DAY)
    office.hook.answer = lambda _: (200, {})
    office.work(office.subscribe())
    assert office.hook.steps == [("a-1", "opened"), ("a-2", "resolved")]


def test_retry_after_is_kept_even_for_a_new_alert(office):
    courier = office.subscribe()
    office.hook.answer = lambda _: (429, {"Retry-After": "100"})
    for id in "ab":
        office.tell(id)
        office.work(courier, 60)
    assert len(office.hook.requests) == 1
    office.work(courier, 60)
    assert len(office.hook.requests) == 2


@pytest.mark.parametrize("status", [400, 500])
def test_one_bad_message_blocks_no_other_and_arrives_once_mended(office, status):
    courier = office.subscribe()
    office.hook.answer = lambda event: (status if event["subject"] == "bad" else 200, {})
    for id, step in [("bad", "opened"), ("good", "opened"), ("bad", "resolved")]:
        office.tell(id, step)
    for _ in range(60):
        office.work(courier, 10)
    assert office.hook.steps == [("good-1", "opened")]
    assert office.outcomes["refused" if status == 400 else "failed"] > 1
    office.hook.answer = lambda _: (200, {})
    office.work(courier, HOUR)
    assert office.hook.steps[1:] == [("bad-1", "opened"), ("bad-2", "resolved")]


def test_a_refused_opening_is_given_up_with_its_resolution(office):
    courier = office.subscribe()
    office.hook.answer = lambda event: (400 if event["id"] == "a-1" else 200, {})
    office.tell("a")
    office.tell("a", "resolved")
    office.work(courier)
    office.work(courier, 4 * DAY)
    assert (office.hook.steps, courier.mailbox.letters) == ([], [])


FLU = [Shift("flu", 0.1, 0.4), Shift("allergy", 0.3, 0.1)]


@pytest.mark.parametrize(
    ("wanted", "changes", "heard"),
    [
        ({"signals": "health"}, {"signal": "health:flu"}, True),
        ({"signals": "health"}, {"signal": "healthy"}, False),
        ({"signals": "health:flu"}, {"signal": "health", "shifts": FLU}, True),
        ({"signals": "health:allergy"}, {"signal": "health", "shifts": FLU}, False),
        ({"regions": "texas"}, {"regions": ["all", "US-TX"]}, True),
        ({"regions": "US-CA"}, {"regions": ["all", "US-TX"]}, True),
        ({"regions": "US-CA"}, {"regions": ["US-TX"]}, False),
        ({"regions": "US-CA"}, {"regions": ["all"]}, True),
        ({"regions": "US-CA", "signals": "health"}, {"kind": "outage", "signal": "bluesky"}, True),
        ({"kinds": "surge, change"}, {"kind": "outage"}, False),
        ({"severity": "critical"}, {}, False),
    ],
)
def test_filters(office, wanted, changes, heard):
    courier = office.subscribe(**wanted)
    office.tell("a", **changes)
    office.tell("a", "resolved", **changes)
    office.work(courier)
    assert office.hook.steps == [("a-1", "opened"), ("a-2", "resolved")] * heard


def test_the_escalation_that_crosses_the_filter_is_the_opening(office):
    courier = office.subscribe(severity="critical")
    office.tell("a")
    office.tell("a", "escalated", severity="critical")
    office.tell("a", "escalated", severity="critical")
    office.work(courier)
    assert office.hook.steps == [("a-2", "opened"), ("a-3", "escalated")]


def test_a_silenced_incident_is_heard_no_more(office):
    courier = office.subscribe()
    office.tell("a")
    office.work(courier)
    office.store.db.execute("UPDATE incidents SET silenced = 1")
    office.tell("a", "escalated")
    office.tell("a", "resolved")
    office.work(courier)
    assert (office.hook.steps, courier.mailbox.heard) == ([("a-1", "opened")], set())


def test_a_digest_waits_for_its_period_and_repeats_unchanged(office):
    courier = office.subscribe(digest="7d")
    for id, step, score in [
        ("a", "opened", 2),
        ("b", "opened", 3),
        ("a", "escalated", 4),
        ("b", "resolved", 9),
    ]:
        office.tell(id, step, score=score)
    office.work(courier)
    assert not office.hook.requests
    office.hook.answer = lambda _: (503, {})
    office.work(courier, 7 * DAY)
    office.hook.answer = lambda _: (200, {})
    office.work(courier := office.subscribe(digest="7d"))
    office.work(courier, 7 * DAY)
    first, repeat = office.hook.requests
    assert first[1] == repeat[1]
    alerts = office.hook.events[0]["data"]["alerts"]
    assert [(it["id"], it["step"], it["score"]) for it in alerts] == [
        ("a", "opened", 4),
        ("b", "resolved", 9),
    ]


def test_example_posts_need_an_opt_in_and_a_deleted_one_stays_behind(office):
    plain, curious = office.subscribe(), office.subscribe(name="b", examples=True)
    texas, hour = office.context.regions.find("US-TX"), int(time.time()) - HOUR
    posts = [Match(hour + 60, "smoke", texas, n, n, n, hour, f"smoke number {n}") for n in (1, 2)]
    add_samples(office.store, posts, office.now)
    office.tell("a")
    office.work(plain)
    erase_posts(office.store, [1], office.now)
    office.work(curious)
    assert "number" not in json.dumps(office.hook.events[0])
    assert office.hook.events[1]["data"]["examples"] == ["smoke number 2"]
    kept = office.store.db.execute("SELECT body FROM outbox UNION SELECT value FROM state")
    assert not any(b"number" in value for (value,) in kept)


def test_alerts_leave_on_a_full_disk_and_are_recorded_later(office):
    courier = office.subscribe()
    for number in range(300):
        office.tell(f"{number:032}")
    office.gate.advance(0)
    db = office.store.db
    db.execute(f"PRAGMA max_page_count = {db.execute('PRAGMA page_count').fetchone()[0]}")
    office.work(courier)
    assert len(office.hook.events) == 300
    assert not office.subscribe().mailbox.heard
    db.execute("PRAGMA max_page_count = 1000000")
    office.work(courier)
    assert len(office.subscribe().mailbox.heard) == 300


def test_alertmanager_is_reminded_after_it_forgets_until_an_analyst_silences(office, tmp_path):
    port = free_port()
    courier = office.subscribe(url=f"http://127.0.0.1:{port}/api/v2/alerts")
    with alertmanager(tmp_path, port) as firing:
        office.tell("a")
        office.work(courier)
        [before] = firing()
    with alertmanager(tmp_path, port) as firing:
        office.work(courier, 61)
        assert [alert["labels"] for alert in firing()] == [before["labels"]]
        office.store.db.execute("UPDATE incidents SET silenced = 1")
        office.work(courier, 61)
        assert firing() == []
