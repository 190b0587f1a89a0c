"""The state folder: what it holds, what leaves it, and how it is refused."""

import re
import time
from typing import get_args

import pytest

from socioscope.daemon.analysis import read_cursor
from socioscope.daemon.identity import create_context, with_owners_retention
from socioscope.daemon.intake import Frontier
from socioscope.daemon.results import Result
from socioscope.daemon.retention import expire, expire_results, expire_texts
from socioscope.daemon.settings import Settings
from socioscope.daemon.store import FILE_NAME, FORMAT, Store
from socioscope.daemon.tables import TABLES
from socioscope.models.windows import DAY, HOUR, format_time
from tests import old_store
from tests.inside import Scripted, analysed, command, daemon_on, query, replayed
from tests.streams import MONDAY, WATCH, hours, ledger, table
from tests.support import eventually

SMOKE = {"watch": ["smoke=smoke"]}


@pytest.fixture
def state(tmp_path):
    return tmp_path / "state"


@pytest.fixture
def filled(state):
    return replayed(state, hours(0, 20) + hours(20, 22, smoky=90) + hours(22, 60), *WATCH, "--window", "1h")


def every_byte(folder):
    return b"".join(path.read_bytes() for path in folder.iterdir())


def texts(state):
    return query(state, "SELECT count(*) FROM samples WHERE text != ''")[0][0]


def test_the_folder_is_private_and_names_no_author(state):
    def tweet(number):
        return {
            "created_at": time.strftime("%a %b %d %H:%M:%S +0000 %Y", time.gmtime(MONDAY + 60 * number)),
            "id_str": str(7_700_000_000_000 + number),
            "text": "smoke here @hidden_friend hidden@example.org https://twitter.com/hidden_page/status/1",
            "user": {
                "id_str": f"5550123{number % 50}",
                "screen_name": "hidden_handle",
                "name": "Hidden Name",
            },
        }

    source = Scripted()
    with daemon_on(state, source, **SMOKE):
        source.send([*map(tweet, range(300)), {"hidden_key": {"author": "hidden_reject"}}, b"hidden bytes"])
        eventually(lambda: analysed(state) == 4)
        held = every_byte(state)
        assert {path.stat().st_mode & 0o077 for path in (state, *state.iterdir())} == {0}
    assert ledger(state) == {"counted": 300, "rejected": 2}
    assert b"smoke here @user" in held
    for name in (b"hidden", b"5550123", b"77000000", (55501231).to_bytes(4, "big")):
        assert name not in held.lower()


def test_forgotten_texts_leave_the_files_of_a_running_daemon_and_stay_out(state):
    def said(first, last):
        return [
            record | {"text": f"smoke <{record['author']}> <{record['id']}> " + "and more " * (number % 40)}
            for number, record in enumerate(hours(first, last))
        ]

    source, chosen = Scripted(), said(0, 1)[3]["id"]
    authors = [f"author-{number}" for number in range(100, 200, 2)]
    secrets = [f"<{name}>".encode() for name in (*authors, chosen)]
    with daemon_on(state, source, **SMOKE):
        source.send(said(0, 30))
        eventually(
            lambda: analysed(state) == 29 and table(state, "counts", window=format_time(MONDAY + 29 * HOUR))
        )
        assert all(secret in every_byte(state) for secret in secrets)
        counts = table(state, "counts")
        named = [part for author in authors for part in ("--author", author)]
        assert "Erased 1,501 stored texts" in command("forget", *named, "--post", chosen, "--state", state)
        held = every_byte(state)
        assert [secret for secret in secrets if secret in held] == []
        assert table(state, "counts") == counts
        source.send(said(28, 33))
        eventually(lambda: analysed(state) == 32)
    held = every_byte(state)
    assert [secret for secret in secrets if secret in held] == []
    assert b"<author-101>" in held


def test_a_deleted_post_and_a_deleted_account_lose_their_texts(state):
    def event(did, second, **rest):
        return {"did": did, "time_us": (MONDAY + second) * 10**6, "kind": next(iter(rest)), **rest}

    def commit(did, second, operation):
        record = {"text": f"smoke says {did[-4:]}"}
        fields = {"operation": operation, "collection": "app.bsky.feed.post", "rkey": "a", "record": record}
        return event(did, second, commit=fields)

    source = Scripted()
    with daemon_on(state, source, **SMOKE):
        source.send([commit(f"did:plc:{name}", 1, "create") for name in ("kept", "oops", "gone")])
        eventually(lambda: texts(state) == 3)
        source.send([commit("did:plc:oops", 2, "delete"), event("did:plc:kept", 3, account={"active": True})])
        source.send([event("did:plc:gone", 4, account={"active": False, "status": "deleted"})])
        eventually(lambda: ledger(state).get("notice") == 3)
    with Store(state) as store:
        expire(store, Settings())
    assert re.findall(rb"smoke says (....)", every_byte(state)) == [b"kept"]


def test_a_backup_of_a_running_daemon_is_whole_and_can_be_run_on(tmp_path, state):
    source, copy = Scripted(), tmp_path / "copy"
    posts = hours(0, 20) + hours(20, 22, smoky=90) + hours(22, 24)
    with daemon_on(state, source, **SMOKE):
        source.send(posts[:2000])
        eventually(lambda: analysed(state))
        source.send(posts[2000:])
        command("backup", copy, "--state", state)
        eventually(lambda: analysed(state) == 23)
    assert {path.stat().st_mode & 0o077 for path in (copy, *copy.iterdir())} == {0}
    assert "never overwritten" in command("backup", copy, "--state", state, status=78)
    assert "cannot write in" in command("backup", copy / FILE_NAME / "x", "--state", state, status=78)
    with daemon_on(copy, source, **SMOKE):
        source.send(posts[2000:])
        eventually(lambda: analysed(copy) == 23)
    for name in ("alerts", "counts"):
        closed = [
            [row for row in table(folder, name) if row.get("window", "") < format_time(MONDAY + 23 * HOUR)]
            for folder in (copy, state)
        ]
        assert closed[0] == closed[1] != []


@pytest.mark.parametrize("age", [8 * DAY, -8 * DAY])
def test_texts_leave_the_files_at_their_retention_and_counts_stay(filled, age):
    counts, stored = table(filled, "counts"), texts(filled)
    with Store(filled) as store:
        until = read_cursor(store).analysed
        expire_texts(store, Settings(), time.time() + 6 * DAY, until)
        assert texts(filled) == stored > 0
        expire_texts(store, Settings(), time.time() + age, until - HOUR)
        assert texts(filled) == 10  # those that analysis has yet to read
        expire_texts(store, Settings(), time.time() + age, until)
        assert b"smoke over street" not in every_byte(filled)
    assert table(filled, "counts") == counts


def test_texts_from_x_go_within_a_day_unless_the_user_says_otherwise(filled):
    with Store(filled) as store:
        store.put("frontier", Frontier(sources=["x:sample"]))
        expire_texts(store, Settings(keep_texts="7d"), time.time() + DAY, MONDAY + 99 * DAY)
        assert texts(filled)
        expire_texts(store, Settings(), time.time() + DAY, MONDAY + 99 * DAY)
        assert not texts(filled)


def test_a_reader_keeps_texts_as_long_as_the_owner_was_told_to(state):
    with create_context(Settings(state=state, keep_texts="30d"), HOUR).store as store:
        assert with_owners_retention(store, Settings()).keep_texts == 30 * DAY
        assert with_owners_retention(store, Settings(keep_texts="1d")).keep_texts == DAY


def test_results_and_resolved_incidents_go_at_their_retention(filled):
    assert table(filled, "alerts")[0]["resolved"]
    with Store(filled) as store:
        expire_results(store, Settings(keep_results="50h"), MONDAY + 60 * HOUR)
        assert table(filled, "alerts")
        expire_results(store, Settings(keep_results="2h"), MONDAY + 60 * HOUR)
    assert query(filled, "SELECT min(window) FROM results WHERE kind != 'Periods'") == [(MONDAY + 58 * HOUR,)]
    assert table(filled, "alerts") == query(filled, "SELECT * FROM outbox") == []


DAMAGE = {
    "emptied": lambda data: b"",
    "cut short": lambda data: data[: len(data) // 2],
    "another file": lambda data: b"window,count\n" * 500,
    "a hole": lambda data: data[: len(data) // 2] + bytes(len(data) // 4) + data[len(data) // 4 * 3 :],
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_store_is_named_and_left_as_it_is(tmp_path, state, damage):
    (state := old_store.unpacked(state)).joinpath("feed").touch()
    path = state / FILE_NAME
    path.write_bytes(damaged := DAMAGE[damage](path.read_bytes()))
    for arguments in (("run", state / "feed", "--listen", "127.0.0.1:0"), ("backup", tmp_path / "copy")):
        assert f"{path} cannot be read" in command(*arguments, "--state", state, status=78)
    assert path.read_bytes() == damaged
    assert list(tmp_path.glob("copy/*")) == []


def test_a_garbled_record_and_a_newer_format_are_refused_plainly(state):
    query(old_store.unpacked(state), "UPDATE results SET value = substr(value, 1, 9)")
    assert "cannot be read" in command("export", "counts", "--state", state, status=78)
    query(state, f"PRAGMA user_version = {FORMAT + 1}")
    assert "upgrade socioscope" in command("export", "counts", "--state", state, status=78)


def test_a_new_store_ignores_the_log_of_one_that_was_deleted(state):
    with Store(state, create=True) as store:
        store.put("old", 1)
        log = (state / f"{FILE_NAME}-wal").read_bytes()
    (state / FILE_NAME).unlink()
    (state / f"{FILE_NAME}-wal").write_bytes(log)
    with Store(state, create=True) as store:
        assert store.get("old", int) is None


def test_a_store_of_format_1_opens_whole_and_is_run_on(state):
    old_store.unpacked(state)
    assert query(state, "PRAGMA user_version") == [(1,)]
    with Store(state) as store:
        store.check()
        read = {
            kind.__name__: sum(1 for signal in store.signals(kind) for _ in store.results(kind, signal))
            for kind in get_args(Result)
        }
    assert read == dict(query(state, "SELECT kind, count(*) FROM results GROUP BY kind"))
    assert ledger(state) == {"counted": len(old_store.posts(0, old_store.HOURS))}
    assert [name for name in TABLES if not table(state, name)] == ["rejects"]
    source, before = Scripted("files"), table(state, "alerts")
    with daemon_on(state, source, **old_store.SETTINGS):
        source.send(old_store.posts(old_store.HOURS, old_store.HOURS + 26))
        eventually(lambda: analysed(state) == old_store.HOURS + 25)
    assert [alert["id"] for alert in table(state, "alerts")] == [alert["id"] for alert in before]


def test_large_state_is_stored_small(state):
    with Store(state, create=True) as store:
        store.put("large", sparse := [0.0] * 200_000 + [1.5])
        assert store.get("large", list[float]) == sparse
    assert query(state, "SELECT length(value) < 50000 FROM state WHERE key = 'large'") == [(1,)]
