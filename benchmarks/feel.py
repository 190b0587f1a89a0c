"""What a user waits for, by the clock. Each command is timed on a later run than the first, unless said.

For the delay of alerts, the daemon follows a file that gains 100 simulated posts a second as their times
come, in 10-second windows, with the default signals and a webhook on this machine. The delay runs from the
end of a window and its `lateness` to the arrival of each alert that the window raised.
"""

import json
import os
import shutil
import statistics
import tempfile
import threading
import time
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from benchmarks import sample_stream
from benchmarks.commands import Cost, cost_of
from benchmarks.common import DATA, Row
from socioscope.connectors.scenario import Outbreak, Scenario
from socioscope.connectors.simulator import Simulator
from socioscope.models.windows import HOUR, parse_time
from tests import post_files
from tests.streams import running

WINDOW, LATENESS, PAST_WINDOWS = 10, 1, 72
OUTBREAKS = {"flu": "US-TX", "stomach": "US-CA", "allergies": "US-NY"}


def _replay(folder: Path, *arguments: object, **options: object) -> Cost:
    shutil.rmtree(folder / "replayed", ignore_errors=True)
    return cost_of("replay", *arguments, "--state", folder / "replayed", **options)


def _within(measure: str, cost: Cost, seconds: float) -> Row:
    return Row(
        measure, f"{cost.wall:.2f} s ({cost.cpu:.2f} s of CPU)", "", f"≤ {seconds} s", cost.wall <= seconds
    )


def _timed_lines(now: float) -> list[tuple[float, bytes]]:
    """A simulated hour for each window. Each window from the next on has an outbreak."""
    outbreaks = tuple(
        Outbreak(ailment, (state,), (PAST_WINDOWS + number) * HOUR, HOUR, 200)
        for number, (ailment, state) in enumerate(OUTBREAKS.items())
    )
    length = (PAST_WINDOWS + len(outbreaks) + 1) * HOUR
    scenario = Scenario(length=length, posts_per_hour=100 * WINDOW, ill=0.05, outbreaks=outbreaks)
    first = (now // WINDOW + 2 - PAST_WINDOWS) * WINDOW
    lines = []
    for _, drafts in Simulator(scenario).hours():
        for draft in drafts:
            moment = first + (draft.post.time - scenario.start) * WINDOW / HOUR
            lines.append(
                (moment, post_files.json_lines([post_files.plain_row(draft.post) | {"time": moment}]))
            )
    return lines


def _alert_delays(folder: Path) -> list[float]:
    delays, began = [], time.time()

    class Webhook(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            alert = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["data"]
            if (closed := parse_time(alert["updated"]) + LATENESS) > began + 2 * WINDOW:
                delays.append(time.time() - closed)
            self.send_response_only(204)
            self.end_headers()

    lines, feed, config = _timed_lines(began), folder / "feed.jsonl", folder / "socioscope.toml"
    options = "--config", config, "--window", f"{WINDOW}s", "--lateness", f"{LATENESS}s"
    with ThreadingHTTPServer(("127.0.0.1", 0), Webhook) as server, feed.open("wb", buffering=0) as file:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        config.write_text(f'[[subscribers]]\nurl = "http://127.0.0.1:{server.server_port}/"\n')
        file.writelines(line for moment, line in lines if moment < began)
        with running(folder, "run", feed, *options) as daemon:
            for moment, line in lines:
                if moment >= began:
                    time.sleep(max(moment - time.time(), 0))
                    file.write(line)
            daemon.stop()
        server.shutdown()
    return delays


def run() -> Iterator[Row]:
    yield _within("`--help`", min(cost_of("--help") for _ in range(3)), 0.3)
    with tempfile.TemporaryDirectory() as name:
        folder, geocov = Path(name), DATA / "posts/geocov19"
        few = sample_stream.write_lines(folder / "few.jsonl", sample_stream.tweets(200))
        yield _within("a replay of 100 posts", min(_replay(folder, few) for _ in range(3)), 3)
        weekly = geocov, "--window", "7d"
        first = _replay(folder, *weekly, env=os.environ | {"NUMBA_CACHE_DIR": str(folder / "numba")})
        again = _replay(folder, *weekly)
        yield _within("`posts/geocov19` in weekly windows", again, 20)
        yield Row("compiling, on the first run only", f"{first.wall - again.wall:.0f} s")
        yield _within("`posts/geocov19` in hourly windows", _replay(folder, geocov, "--window", "1h"), 180)
        delays = _alert_delays(folder)
        figures = f"median {statistics.median(delays):.2f} s, longest {max(delays):.2f} s of {len(delays)}"
        yield Row("from a window's close to its alert's arrival", figures, "", "< 1 s", max(delays) < 1)
