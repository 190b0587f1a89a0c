"""What a year of running brings: bad records, wrong clocks, uneven lanes and stages that fail."""

import json
import math
import resource
import subprocess
import sys
import threading
import time
import urllib.error
import urllib.request
from contextlib import closing

import pytest

from benchmarks.fleet import messages
from socioscope.daemon import analysis, runtime
from socioscope.daemon.analysis import Analysis
from socioscope.daemon.editions import configure_signals, read_schedule
from socioscope.daemon.intake import read_frontier, read_sources
from socioscope.daemon.mapping import Mapper
from socioscope.daemon.retention import expire
from socioscope.daemon.sealing import read_redefinitions
from socioscope.daemon.signals import define_signals
from socioscope.daemon.store import Store
from socioscope.daemon.surges import SurgeStage
from socioscope.models.errors import UserError
from socioscope.models.windows import DAY, HOUR, WEEK, format_time, parse_time
from tests.inside import Scripted, analysed, command, daemon_on, query, replayed
from tests.streams import HOMES, MONDAY, WATCH, hours, ledger, lines, post, running, table
from tests.support import eventually, free_port

SMOKE = {"watch": ["smoke=smoke"]}
OUTBREAK = hours(0, 20) + hours(20, 22, smoky=90) + hours(22, 24)


@pytest.fixture
def state(tmp_path):
    return tmp_path / "state"


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    return replayed(tmp_path_factory.mktemp("undisturbed") / "state", OUTBREAK, *WATCH, "--window", "1h")


def outcome(state):
    return table(state, "counts", signal="smoke"), [(a["id"], a["raised"]) for a in table(state, "alerts")]


def comes_to(state, expected):
    eventually(lambda: analysed(state) >= 23 and outcome(state)[0] == outcome(expected)[0], 60)
    assert outcome(state)[1] == outcome(expected)[1] != []


def status(daemon, path):
    try:
        return urllib.request.urlopen(daemon.url + path).status
    except urllib.error.HTTPError as error:
        return error.code


def test_a_full_disk_stops_consumption_and_loses_nothing(tmp_path, state, undisturbed):
    (feed := tmp_path / "feed.jsonl").write_text(lines(OUTBREAK[:2000]))
    with running(tmp_path, "run", feed, *WATCH) as daemon:
        eventually(lambda: analysed(state) == 9)
        room = resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (20_000, room[1]))
        with feed.open("a") as file:
            file.write(lines(OUTBREAK[2000:]))
        eventually(lambda: daemon.metric("disk_full"))
        assert (status(daemon, "/healthz"), status(daemon, "/readyz")) == (200, 503)
        assert ledger(state) == {"counted": 2000}
        resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, room)
        comes_to(state, undisturbed)
        eventually(lambda: status(daemon, "/readyz") == 200)
        daemon.stop()
    assert ledger(state) == {"counted": len(OUTBREAK)}


@pytest.mark.parametrize("step", [900 * DAY, -3 * HOUR, -900 * DAY])
def test_a_clock_step_moves_no_window_and_wipes_no_result(state, undisturbed, monkeypatch, step):
    source, real, clock = Scripted(), time.time, [MONDAY + 10 * HOUR - time.time()]
    monkeypatch.setattr(time, "time", lambda: real() + clock[0])
    with daemon_on(state, source, **SMOKE) as daemon:
        source.send(OUTBREAK[:2000])
        eventually(lambda: analysed(state) == 9)
        source.caught_up = ("",)
        clock[0] += step
        for first in range(2000, len(OUTBREAK), 200):
            source.send(OUTBREAK[first : first + 200])
        comes_to(state, undisturbed)
        with daemon.own_context() as context:
            expire(context.store, daemon.settings)
    assert (outcome(state), ledger(state)) == (outcome(undisturbed), {"counted": len(OUTBREAK)})


def test_posts_from_the_future_or_the_far_past_make_no_other_post_late(state, undisturbed):
    source, now = Scripted(), time.time()
    with daemon_on(state, source, **SMOKE):
        source.send(OUTBREAK[:2000])
        eventually(lambda: analysed(state) == 9)
        source.send([post(now + 20 * HOUR, "one")])
        source.send([post(now + 9000 * DAY, number) for number in range(300)])
        source.send([post(MONDAY - 3000 * DAY, number) for number in range(100)])
        source.send(OUTBREAK[2000:])
        eventually(lambda: analysed(state) == 23)
    counts, alerts = outcome(state)
    assert [row for row in counts if parse_time(row["window"]) < MONDAY + 23 * HOUR] == [
        row for row in outcome(undisturbed)[0] if parse_time(row["window"]) < MONDAY + 23 * HOUR
    ]
    assert alerts == outcome(undisturbed)[1]
    assert ledger(state)["late"] == 100


def test_poison_records_are_accounted_for_and_stop_nothing(state):
    good = post(MONDAY + 1800, "poison", "smoke")
    odd = [None, True, -1, 1e308, 10**30, "", "\0", "\ud800", "9" * 400, "9999-12-31T23:59:59-23:59", [], {}]
    fields = [*good, "lat", "lon", "lang", "place", "count"]
    poison = [good | {"lat": 30, "lon": -97} | {field: value} for field in fields for value in odd]
    poison += [good | {"text": f"smoke {text}"} for text in ("\0", "\ud800", "@" * 90_000, "a/" * 45_000)]
    poison += [b"\xff\xfe", b"[" * 100_000, b'{"time": NaN}', json.dumps(good).encode()[:-9]]
    source = Scripted()
    with daemon_on(state, source, **SMOKE):
        for record in poison:
            source.send([record])
        source.send(hours(0, 4))
        eventually(lambda: sum(ledger(state).values()) == len(poison) + 800 and analysed(state) >= 3, 60)
    last = table(state, "counts", signal="smoke", window=format_time(MONDAY + 2 * HOUR))
    assert sum(row["total"] for row in last) == 200


def test_no_window_is_scored_before_a_lagging_or_seemingly_idle_lane_has_filled_it(state, undisturbed):
    source = Scripted(lanes=("0", "1", "empty"))
    source.caught_up = source.lanes
    with daemon_on(state, source, **SMOKE):

        def lanes_idle():
            with Store(state) as store:
                marks = read_sources(store)[source.name].marks.values()
            return [mark.state for mark in marks] == ["idle"] * 3

        eventually(lanes_idle)
        source.send(OUTBREAK[::2], "0")  # while the news that lane 1 is empty is still fresh
        eventually(lambda: ledger(state))
        source.caught_up = ("0", "empty")
        assert analysed(state) == 0
        source.send(OUTBREAK[1::2], "1")
        source.caught_up = source.lanes
        comes_to(state, undisturbed)
    assert ledger(state) == {"counted": len(OUTBREAK)}


def test_a_source_that_is_refused_loses_nothing_while_another_runs_on(state):
    steady, refused = Scripted("steady"), Scripted("refused", lanes=("0",))
    theirs = [record | {"author": f"other-{record['author']}"} for record in hours(0, 20)]
    with daemon_on(state, steady, refused, **SMOKE):
        refused.send(theirs[:400], "0")
        eventually(lambda: ledger(state))
        refused.send(UserError("the password has expired"))
        steady.send(hours(0, 20))
        eventually(lambda: analysed(state) == 19)
    with daemon_on(state, steady, refused, **SMOKE):
        refused.send(theirs[400:], "0")
        eventually(lambda: sum(row["total"] for row in table(state, "counts", signal="smoke")) == 8000, 60)


def test_reading_goes_on_while_a_model_is_fitting(state, monkeypatch):
    fitting, done = threading.Event(), threading.Event()
    monkeypatch.setattr(Mapper, "refit", lambda *_, **__: fitting.set() or done.wait(60))
    source = Scripted()
    with daemon_on(state, source):
        source.send(hours(0, 2))
        eventually(fitting.is_set)
        for hour in range(2, 42):
            source.send(hours(hour, hour + 1))
        eventually(lambda: ledger(state) == {"counted": 8400}, 50)
        assert analysed(state) == 1
        done.set()


def test_a_signal_added_during_a_backlog_has_no_false_zeros_and_raises_nothing(state, monkeypatch):
    source = Scripted()
    with daemon_on(state, source) as daemon:
        source.send(hours(0, 2, smoky=90))
        eventually(lambda: analysed(state) == 1)
        with daemon.own_context() as context:  # the store has the new signal, and the reader not yet
            settings = context.settings.model_copy(update={"watch": {"smoke": ["smoke"]}})
            configure_signals(context, define_signals(settings))
        source.send(hours(2, 20, smoky=90))
        eventually(lambda: analysed(state) == 19)
    with daemon_on(state, source, **SMOKE):
        source.send(hours(20, 30, smoky=90))
        eventually(lambda: analysed(state) == 29)
    assert min(row["window"] for row in table(state, "counts", signal="smoke")) == format_time(
        MONDAY + 20 * HOUR
    )
    assert table(state, "alerts") == []


def test_labels_that_double_a_signal_raise_no_surge(state, monkeypatch):
    monkeypatch.setattr(runtime, "_LABELS_EVERY", 0.1)
    source = Scripted()

    def stream(first, last):
        posts = hours(first, last, smoky=100)
        for record in posts:
            if int(record["author"].removeprefix("author-")) in range(30, 100):
                record["text"] = "holy smoke what a goal"
        source.send(posts)
        eventually(lambda: analysed(state) == last - 1)
        return sum(
            row["count"] for row in table(state, "counts", window=format_time(MONDAY + (last - 2) * HOUR))
        )

    def teach(label):
        sql = "SELECT 'smoke', id, ? OR text NOT LIKE 'holy%', ? FROM samples WHERE window = ?"
        query(state, f"INSERT INTO labels (signal, post, label, stored) {sql}", label, time.time(), MONDAY)
        ((given,),) = query(state, "SELECT max(seq) FROM labels")
        with Store(state) as store:
            eventually(lambda: read_schedule(store).editions[-1].labels == given)

    with daemon_on(state, source, **SMOKE):
        assert stream(0, 10) == 100
        teach(False)
        assert stream(10, 40) == 30
        teach(True)
        assert stream(40, 55) == 100
    assert table(state, "alerts") == []
    with Store(state) as store:
        assert read_redefinitions(store)["smoke"] == [MONDAY + 10 * HOUR, MONDAY + 40 * HOUR]


def test_a_stage_that_dies_ends_the_daemon_and_a_restart_loses_nothing(state, undisturbed, monkeypatch):
    source = Scripted()
    with monkeypatch.context() as broken:
        broken.setattr(SurgeStage, "save", lambda _: 1 / 0)
        with pytest.raises(ZeroDivisionError), daemon_on(state, source, **SMOKE) as daemon:
            source.send(OUTBREAK)
            eventually(daemon.supervisor.stop.is_set)
            assert not daemon.supervisor.healthy
    assert (analysed(state), table(state, "alerts")) == (0, [])
    with daemon_on(state, source, **SMOKE):
        comes_to(state, undisturbed)


STUCK = """
import threading
from concurrent.futures import ThreadPoolExecutor
from socioscope.daemon import cli, runtime, supervisor

def stick(*_):
    supervisor.STUCK_AFTER, supervisor._STOP_WITHIN, supervisor._EXIT_WITHIN = 3, 1, 1
    ThreadPoolExecutor().submit(threading.Event().wait).result()

runtime.Analysis = stick
cli.main()
"""


def test_a_stuck_stage_fails_the_health_check_and_ends_the_process(tmp_path, state):
    (feed := tmp_path / "feed.jsonl").touch()
    address, seen = f"127.0.0.1:{free_port()}", set()
    arguments = [sys.executable, "-c", STUCK, "run", feed, "--state", state, "--listen", address]
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True) as process:

        def ended():
            try:
                urllib.request.urlopen(f"http://{address}/healthz", timeout=5)
            except OSError as error:
                seen.add(getattr(error, "code", None))
            return process.poll() is not None

        try:
            eventually(ended)
        finally:
            process.kill()
        assert "analyse made no progress" in process.stderr.read()
    assert (process.returncode, 503 in seen) == (1, True)


def test_weeks_run_through_week_53_and_hours_through_a_clock_change(tmp_path):
    first = int(parse_time("2020-12-21"))
    daily = [post(first + day * DAY, f"{day}-{n}", "smoke") for day in range(21) for n in range(3)]
    weeks = table(replayed(tmp_path / "weeks", daily, *WATCH, "--window", "7d"), "counts", signal="smoke")
    assert [(parse_time(row["window"]) - first, row["count"]) for row in weeks] == [
        (n * WEEK, 21) for n in range(3)
    ]

    twice = [post(0, zone, "smoke") | {"time": f"2021-11-07T01:30:00{zone}"} for zone in ("-05:00", "-06:00")]
    rows = table(replayed(tmp_path / "hours", twice, *WATCH, "--window", "1h"), "counts", signal="smoke")
    assert [row["window"] for row in rows] == ["2021-11-07T06:00:00Z", "2021-11-07T07:00:00Z"]


def test_posts_with_one_timestamp_all_count(state):
    source = Scripted()
    with daemon_on(state, source, **SMOKE):
        for batch in range(5):
            source.send([post(MONDAY, f"{batch}-{n}", location=HOMES[n % 5]) for n in range(100)])
        eventually(lambda: sum(row["total"] for row in table(state, "counts", signal="smoke")) == 500, 60)


@pytest.mark.parametrize(
    ("series", "onsets"),
    [
        ([0] * 60, []),
        ([40] * 60, []),
        ([0] * 30 + [1] + [0] * 29, []),
        ([0] * 7 + [500] + [0] * 7, [7]),
        ([40] * 30 + [10**12] + [40] * 40 + [400] * 2 + [40] * 5, [30, 71]),
        ([40] * 30 + [120] * 150, [30]),
    ],
    ids=["zeros", "constant", "one post", "burst after nothing", "one huge value", "one step"],
)
def test_degenerate_series_give_finite_results_and_one_alert_for_one_event(tmp_path, state, series, onsets):
    rows = "".join(f"{format_time(MONDAY + day * DAY)},{count}\n" for day, count in enumerate(series))
    (tmp_path / "counts.csv").write_text(f"window,count\n{rows}")
    command("replay", tmp_path / "counts.csv", "--state", state)
    assert [(parse_time(alert["onset"]) - MONDAY) / DAY for alert in table(state, "alerts")] == onsets
    values = [row[column] for row in table(state, "intensity") for column in ("intensity", "low", "high")]
    assert values
    assert all(map(math.isfinite, values))


def test_analysis_that_is_restarted_at_every_window_stores_the_same_bytes(tmp_path, monkeypatch):
    (archive := tmp_path / "posts.jsonl").write_bytes(b"\n".join(messages(55, 700)))
    command("replay", archive, "--state", tmp_path / "whole", "--window", "1h")

    def restarting(first, _go_on):
        while True:
            with closing(Analysis(first._context)) as again:
                if not again._analyse_some(read_frontier(again._store)):
                    first.cursor = again.cursor
                    return

    monkeypatch.setattr(analysis, "_SECONDS_A_COMMIT", 0)
    monkeypatch.setattr(Analysis, "catch_up", restarting)
    command("replay", archive, "--state", tmp_path / "restarted", "--window", "1h")
    for sql in ("SELECT * FROM results ORDER BY 1, 2, 3", "SELECT id, body FROM outbox ORDER BY seq"):
        assert query(tmp_path / "restarted", sql) == query(tmp_path / "whole", sql) != []
