"""The API of `serve`, over a replay with one planted surge."""

import csv
import io
import json
import shutil
import socket
import sqlite3
import threading
from contextlib import closing

import httpx
import pytest
from fastapi.testclient import TestClient
from prometheus_client import CollectorRegistry

from socioscope.daemon import api_status
from socioscope.daemon.identity import open_context
from socioscope.daemon.ownership import owning
from socioscope.daemon.settings import Settings
from socioscope.daemon.supervisor import Supervisor
from socioscope.daemon.web_access import Access
from socioscope.daemon.web_app import web_app
from socioscope.daemon.web_jobs import Jobs
from socioscope.models.windows import HOUR, format_time
from tests.smoke import GAP, HOURS, SURGE, smoky_state
from tests.streams import MONDAY, running, table
from tests.support import eventually, socioscope


@pytest.fixture
def state(tmp_path, tmp_path_factory):
    return shutil.copytree(smoky_state(tmp_path_factory.getbasetemp()), tmp_path / "state")


def client_of(state, *, loopback=True, token=None):
    """In this process. Only the app is told of an open address: nothing listens on one."""
    context = open_context(Settings(state=state, token=token))
    with context.store, socket.create_server(("127.0.0.1", 0)) as listener:
        access = Access(loopback, context.settings.token)
        assert Access.of(listener, context.settings.token).loopback
        app = web_app(context, access, Supervisor(), CollectorRegistry(), live=False)
    return TestClient(app, base_url="http://localhost:8750/api/v1")


@pytest.fixture
def api(state):
    return client_of(state)


def surge(api):
    (alert,) = api.get("alerts", params={"kind": "surge", "signal": "smoke"}).json()["alerts"]
    return alert


def sql(state, statement):
    with closing(sqlite3.connect(state / "socioscope.db")) as db, db:
        return db.execute(statement).fetchall()


def test_alerts_are_those_exported_and_come_in_pages(api, state):
    exported, paged, path = table(state, "alerts"), [], "/api/v1/alerts?order=oldest&limit=1"
    while path:
        page = api.get(f"http://localhost:8750{path}").json()
        paged, path = paged + page["alerts"], page["next"]
    assert len(paged) == page["total"] == len(exported) > 1
    for alert, row in zip(paged, exported, strict=True):
        assert {**alert, "regions": " ".join(alert["regions"]), "words": row["words"]}.items() >= row.items()
    assert api.get("alerts", params={"region": "texas"}).json()["alerts"] == [surge(api)]
    assert api.get("alerts", params={"since": "2030-01-01"}).json()["alerts"] == []


def test_evidence_shows_the_surge_and_leaves_the_gap_missing(api):
    evidence = api.get(f"alerts/{surge(api)['id']}/evidence").json()
    at = evidence["windows"].index
    during, gap = (at(format_time(MONDAY + hours[0] * HOUR)) for hours in (SURGE, GAP))
    assert evidence["regions"] == ["US-TX"]
    assert evidence["observed"][during] > 5 * evidence["expected"][during] > 0
    assert evidence["observed"][gap] is None


def test_maps_and_series_agree_with_the_exports(api, state):
    window = format_time(MONDAY + SURGE[1] * HOUR)
    wanted = {"window": window, "signal": "smoke", "region": "US-TX"}
    (fitted,), (counted,) = table(state, "intensity", **wanted), table(state, "counts", **wanted)
    drawn = api.get("map", params=wanted).json()
    series = api.get("series", params=wanted).json()
    for answer, at in (drawn, drawn["regions"].index("US-TX")), (series, series["windows"].index(window)):
        for name in ("intensity", "low", "high", "count", "total"):
            assert answer[name][at] == pytest.approx((fitted | counted)[name], rel=1e-5)
    thin = dict(zip(drawn["regions"], drawn["thin"], strict=True))
    assert thin["US-WY"] and not thin["US-TX"]


def test_pages_of_a_series_join_up(api):
    windows, more = [], {}
    while True:
        page = api.get("series", params={"signal": "smoke", "limit": 25, **more}).json()
        windows, more = page["windows"] + windows, {"until": page["earlier"]}
        if not page["earlier"]:
            break
    assert windows == [format_time(MONDAY + hour * HOUR) for hour in range(HOURS)]


def test_the_ailments_of_a_region(api, state):
    mixes = api.get("mixes", params={"region": "US-IL"}).json()
    rows = table(state, "ailments", region="US-IL", ailment="flu")
    assert mixes["shares"]["flu"] == pytest.approx([row["share"] for row in rows], rel=1e-5)
    assert api.get("forecast", params={"region": "US-IL"}).json()["shares"]["flu"] > 0.3
    assert api.get("mixes", params={"region": "US-WY"}).json()["shares"] == {}
    posts = api.get("posts", params={"signal": "health:flu"}).json()
    assert posts["signal"] == "health" and posts["posts"]
    assert all("flu" in post["text"] for post in posts["posts"])


def test_a_review_changes_only_what_it_names(api):
    path = f"alerts/{surge(api)['id']}"
    waiting = api.get("status").json()["to_review"]
    api.patch(path, json={"silenced": True})
    said = api.patch(path, json={"verdict": False}).json()
    assert (said["acknowledged"], said["silenced"], said["verdict"]) == (False, True, False)
    assert api.get("alerts", params={"state": "review"}).json()["total"] == waiting - 1
    api.patch(path, json={"verdict": None, "silenced": False})
    assert api.get("status").json()["to_review"] == waiting


def test_a_repeated_label_is_stored_once(api, state):
    path = f"alerts/{surge(api)['id']}/posts"
    post = api.get(path).json()["posts"][0]
    for _ in range(2):
        assert api.post("labels", json={"signal": "smoke", "post": post["id"], "label": False}).is_success
    assert sql(state, "SELECT signal, post, label FROM labels") == [("smoke", int(post["id"]), 0)]
    assert api.get(path).json()["posts"][0] == post | {"label": False}


def test_erased_texts_leave_posts_and_themes(api, state):
    path = f"alerts/{surge(api)['id']}"
    assert "smoke" in eventually(lambda: api.get(f"{path}/themes").json()["themes"])[0]
    sql(state, "UPDATE samples SET text = ''")
    assert api.get(f"{path}/themes").json()["themes"] == api.get(f"{path}/posts").json()["posts"] == []


def test_a_download_is_the_export_or_a_refusal(api, state, monkeypatch):
    wanted = {"signal": "smoke", "region": "Texas", "since": "2024-01-02"}
    options = [part for name, value in wanted.items() for part in (f"--{name}", value)]
    text = api.get("tables/counts", params=wanted).text
    assert text == socioscope("export", "counts", "--state", state, *options).stdout
    assert {row["region"] for row in csv.DictReader(io.StringIO(text))} == {"US-TX"}
    monkeypatch.setattr(api_status, "MAX_ROWS", 10)
    for _ in range(3):
        assert "socioscope export" in api.get("tables/counts").json()["detail"]


@pytest.mark.parametrize(
    ("path", "status", "told"),
    [
        ("series?signal=fog", 400, "there is no signal 'fog'"),
        ("mixes?region=Atlantis", 400, "'Atlantis' is not a region"),
        ("alerts/unknown", 404, "no such incident"),
        ("alerts?limit=5000", 422, "1000"),
        ("map?signal=smoke&window=soon", 422, "datetime"),
        ("map?signal=smoke&window=0001-01-01T00:00:00%2B05:00", 200, "null"),
        ("series?signal=smoke&until=9999-12-31", 200, "2024"),
        ("tables/rejects", 422, "pattern"),
    ],
)
def test_odd_requests_are_answered_in_words(api, path, status, told):
    answer = api.get(path)
    assert (answer.status_code, told in answer.text) == (status, True)


def test_other_sites_pages_are_turned_away(api):
    path, body = f"alerts/{surge(api)['id']}", {"silenced": True}
    for headers in (
        {"Host": "rebound.example:8750"},
        {"Host": "localhost.example"},
        {"Origin": "http://other.example"},
        {"Origin": "http://localhost:3000"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
    ):
        assert api.get(path, headers=headers).status_code == 403
        assert api.patch(path, json=body, headers=headers).status_code == 403
    assert not surge(api)["silenced"]
    assert api.patch(path, json=body, headers={"Origin": "http://localhost:8750"}).json()["silenced"]
    assert api.get(path, headers={"Host": "[::1]:9000"}).is_success
    assert api.patch(path, json={"silenced": "x" * 5000}).status_code == 413


@pytest.mark.parametrize(
    ("loopback", "token", "offered", "status"),
    [
        (False, None, None, 403),
        (False, None, "sesame", 403),
        (False, "", "", 403),
        (False, "sesame", None, 401),
        (False, "sesame", "barley", 401),
        (False, "sesame", "sesame", 200),
        (True, "sesame", None, 401),
    ],
)
def test_posts_and_writes_need_the_token(state, loopback, token, offered, status):
    api = client_of(state, loopback=loopback, token=token)
    if offered is not None:
        api.headers["Authorization"] = f"Bearer {offered}"
    path = f"alerts/{surge(api)['id']}"
    answers = api.get(f"{path}/posts"), api.get("posts?signal=smoke"), api.patch(path, json={})
    assert {answer.status_code for answer in answers} == {status}
    (reject,) = api.get("sources").json()["rejects"]
    assert (reject["sample"] is not None) == (status == 200)
    if status != 200:
        assert api.get(f"{path}/themes").status_code == api.post("labels", json={}).status_code == status
    for name in ("metrics", "healthz"):
        assert api.get(f"http://elsewhere.example/{name}").is_success


def test_openapi_types_every_answer(api):
    paths = api.get("openapi.json").json()["paths"]
    untyped = {
        path.removeprefix("/api/v1")
        for path, methods in paths.items()
        for operation in methods.values()
        if path.startswith("/api") and "$ref" not in json.dumps(min(operation["responses"].items()))
    }
    assert untyped == {"/regions", "/tables/{name}"}


def events(url, count, **headers):
    """The first ids and alerts of the stream, its opening id included."""
    found = []
    with httpx.stream("GET", url, headers=headers, timeout=60) as response:
        for line in response.iter_lines():
            if line.startswith("id: "):
                found.append([int(line[4:]), None])
            elif line.startswith("data: "):
                found[-1][1] = json.loads(line[6:])
            elif not line and len(found) == count:
                break
    return found


def test_serve_resumes_events_and_leaves_an_owned_store_its_texts(state):
    stored = sql(state, "SELECT seq, id FROM outbox ORDER BY seq")
    sql(state, "UPDATE samples SET stored = 0")
    with owning(state), running(state.parent, "serve") as server:
        url = f"{server.url}/api/v1/events"
        whole = events(f"{url}?after=0", len(stored) + 1)[1:]
        assert [(seq, event["id"]) for seq, event in whole] == stored
        assert events(url, len(stored), **{"Last-Event-ID": str(stored[0][0])})[1:] == whole[1:]
        assert events(url, 1) == [[stored[-1][0], None]]
        assert server.metric("windows_total") == HOURS
        server.stop()
    assert sql(state, "SELECT count(*) > 0 FROM samples") == [(1,)]
    with running(state.parent, "serve"):
        assert sql(state, "SELECT count(*) FROM samples") == [(0,)]


def test_slow_work_never_holds_a_request():
    jobs, release = Jobs(), threading.Event()
    assert eventually(lambda: jobs.answer("key", 1, lambda: "first")) == "first"
    assert jobs.answer("key", 2, lambda: release.wait() and "second") == "first"
    assert jobs.answer("other", 1, lambda: "not started") is None
    release.set()
    eventually(lambda: jobs.answer("key", 2, list) == "second")
    with pytest.raises(ZeroDivisionError):
        eventually(lambda: jobs.answer("other", 1, lambda: 1 / 0))
    assert eventually(lambda: jobs.answer("other", 1, lambda: "mended")) == "mended"
