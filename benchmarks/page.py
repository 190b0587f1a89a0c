"""The page's requests, over loopback, on simulated posts.

Each store is a replay of one simulated week, whose results and incidents are then copied back over a
year: in hourly windows for states, and in daily windows for counties. A view's figure is its slowest
request, as the median of five. Themes and rhythms are worked out aside, and are timed apart. For ingestion,
the daemon on the year of states follows a file that grows by equal parts. During every other part, a reader
opens another view each second. Times are by the wall clock unless marked, so run it on an idle machine.
"""

import json
import random
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import cycle
from pathlib import Path
from statistics import median

import httpx

from benchmarks.common import Row
from socioscope.daemon.store import Store
from socioscope.daemon.tables import read_ledger
from socioscope.models.windows import HOUR, WEEK, format_time, parse_time

COMMAND = [sys.executable, "-m", "socioscope.daemon"]
END = parse_time("2024-01-08")
PART, PARTS = 100_000, 7  # the first warms the daemon up


def waited(probe: Callable[[], object]) -> float:
    began = time.perf_counter()
    while not probe():
        assert time.perf_counter() - began < 300
        time.sleep(0.05)
    return time.perf_counter() - began


@contextmanager
def serving(*arguments: object) -> Iterator[tuple[httpx.Client, float]]:
    """A client of the command, and the seconds until it served its page."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"

    def up() -> bool:
        try:
            return client.get(f"http://{address}/").is_success
        except httpx.ConnectError:
            return False

    with (
        httpx.Client(base_url=f"http://{address}/api/v1", timeout=120) as client,
        subprocess.Popen(
            [*COMMAND, *map(str, arguments), "--listen", address], stderr=subprocess.DEVNULL
        ) as process,
    ):
        try:
            yield client, waited(up)
        finally:
            process.terminate()


def year_of(posts: Path, regions: str, window: str) -> Path:
    state = posts.with_name(regions)
    options = "--state", state, "--regions", regions, "--window", window
    subprocess.run([*COMMAND, "replay", posts, *options], check=True, capture_output=True)
    weeks = f"(SELECT value AS n FROM json_each('{list(range(1, 53))}'))"
    with Store(state) as store:
        store.db.executescript(
            f"""INSERT OR IGNORE INTO results
            SELECT kind, signal, window - n * {WEEK}, value FROM {weeks}, results;
            INSERT INTO incidents (id, kind, signal, raised, resolved, score, body)
            SELECT id || n, kind, signal, raised - n * {WEEK}, raised, score, body FROM {weeks}, incidents"""
        )
    return state


def views(client: httpx.Client, region: str) -> dict[str, list[str]]:
    incident = f"alerts/{client.get('alerts?kind=surge').json()['alerts'][0]['id']}"
    chosen, drawn = f"signal=health&region={region}", ["outline?signal=health", "map?signal=health"]
    return {
        "inbox": ["status", "alerts?limit=50", incident, f"{incident}/evidence", f"{incident}/posts", *drawn],
        "map": ["regions", "alerts?signal=health&kind=surge", *drawn],
        "trends": [f"series?{chosen}", f"alerts?{chosen}", f"posts?signal=health:flu&region={region}"],
        "ailments": [f"{name}?region={region}" for name in ("mixes", "forecast", "transitions")],
        "sources": ["sources"],
    }


def seconds(client: httpx.Client, path: str) -> float:
    return client.get(path).raise_for_status().elapsed.total_seconds()


def server_cpu(client: httpx.Client) -> float:
    metrics = client.get(client.base_url.join("/metrics")).text
    return float(metrics.partition("\nprocess_cpu_seconds_total ")[2].split()[0])


def slowest_of(measure: str, times: dict[str, list[float]]) -> Row:
    slowest, path = max((median(each), path) for path, each in times.items())
    name = path.partition("?")[0].rpartition("/")[2]
    return Row(measure, f"{slowest * 1000:.0f} ms ({name})", target="200 ms", met=slowest < 0.2)


def requests(state: Path, label: str, region: str) -> Iterator[Row]:
    with serving("serve", "--state", state) as (client, _):
        asked, before = views(client, region), server_cpu(client)
        for view, paths in asked.items():
            yield slowest_of(
                f"{label}: {view}", {it: [seconds(client, it) for _ in range(5)] for it in paths}
            )
        each = (server_cpu(client) - before) / (5 * len(asked))
        yield Row(f"{label}: the server's CPU time for a view, on average", f"{each * 1000:.0f} ms")
        aside = {"themes": f"{asked['inbox'][2]}/themes"}
        if client.get("status").json()["window_seconds"] <= HOUR:
            aside["rhythm"] = "rhythm?signal=health"
        for name, path in aside.items():
            took = waited(lambda path=path: client.get(path).raise_for_status().status_code == 200)
            yield Row(f"{label}: {name}, first time, worked out aside", f"{took:.1f} s")


def part(number: int) -> str:
    chance = random.Random(number)
    return "".join(
        json.dumps(
            {
                "id": f"{number}-{at}",
                "time": format_time(END + (number + at / PART) * HOUR / PARTS),
                "author": chance.randrange(10**6),
                "text": f"{'I have the flu' if at % 100 == 0 else 'a quiet day in town'} {chance.random()}",
                "location": chance.choice(("Austin, TX", "Chicago, IL", "Miami", "")),
            }
        )
        + "\n"
        for at in range(PART)
    )


def browse(
    client: httpx.Client, turns: Iterator[list[str]], done: threading.Event, times: dict[str, list[float]]
) -> None:
    for paths in turns:
        began = time.perf_counter()
        for path in paths:
            times.setdefault(path, []).append(seconds(client, path))
        if done.wait(max(began + 1 - time.perf_counter(), 0)):
            return


def ingestion(state: Path) -> Iterator[Row]:
    file, took = state.with_name("live.jsonl"), []
    file.touch()
    with serving("run", file, "--state", state) as (client, _), Store(state) as store, file.open("a") as tail:

        def has_read(records: int) -> bool:
            return sum(read_ledger(store).values()) >= records

        before = sum(read_ledger(store).values())
        turns, times = cycle(views(client, "US-TX").values()), {}
        for number in range(PARTS):
            text, done = part(number), threading.Event()
            if number % 2 == 0:
                (reader := threading.Thread(target=browse, args=(client, turns, done, times))).start()
            print(text, end="", file=tail, flush=True)
            took.append(waited(partial(has_read, before + PART * (number + 1))))
            done.set()
            reader.join()
    alone, watched = PART / median(took[1::2]), PART / median(took[2::2])
    figures = f"{watched:,.0f} posts/s with a reader, {alone:,.0f} without"
    yield slowest_of("states, any view while ingesting at full speed", times)
    yield Row(
        "ingestion while a view opens each second", figures, target="within 10%", met=watched > 0.9 * alone
    )


def run() -> Iterator[Row]:
    with serving("demo") as (client, took):
        yield Row("`demo` serves its page", f"{took:.1f} s", target="10 s", met=took < 10)
        took += waited(lambda: client.get("alerts").json()["alerts"])
        yield Row("`demo` shows its first incident", f"{took:.1f} s")
    with tempfile.TemporaryDirectory() as folder:
        posts = Path(folder) / "posts.jsonl"
        scene = (
            "--posts-per-hour 500 --ill 0.2 --gps 0.3 --reposts 0 --deletes 0 --outbreak flu:TX,OK:6d:1d:12"
        )
        subprocess.run([*COMMAND, "simulate", "-o", posts, *scene.split()], check=True, capture_output=True)
        states = year_of(posts, "us-states", "1h")
        yield from requests(states, "states, a year of hours", "US-TX")
        yield from ingestion(states)
        yield from requests(year_of(posts, "us-counties", "1d"), "counties, a year of days", "48201")
