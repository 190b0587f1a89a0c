"""Small hand-made streams, and the results that a run leaves behind."""

import csv
import io
import json
import subprocess
import urllib.request
from contextlib import contextmanager

from socioscope.daemon.identity import open_context
from socioscope.daemon.settings import Settings
from socioscope.daemon.tables import TABLES, Selection
from socioscope.models.windows import HOUR, format_time, parse_time
from tests.support import COMMAND, eventually, free_port, socioscope

MONDAY = int(parse_time("2024-01-01"))
HOMES = ("Austin, TX", "Chicago, IL", "Miami, FL", "London, UK", "")
WATCH = ("--watch", "smoke=smoke")


def post(time, author, text="a quiet day", location="Austin, TX", id=None):
    return {
        "id": id or f"post-{author}-{time:.0f}",
        "time": format_time(time),
        "author": f"author-{author}",
        "text": text,
        "location": location,
    }


def hours(first, last, authors=200, smoky=10, start=MONDAY):
    """Each hour, every author posts once, and the first `smoky` of them about smoke."""
    return [
        post(
            start + hour * HOUR + (author * 37 % authors) * HOUR // authors,
            author,
            f"smoke over street {author}" if author < smoky else "a quiet day",
            HOMES[author % len(HOMES)],
        )
        for hour in range(first, last)
        for author in sorted(range(authors), key=lambda author: author * 37 % authors)
    ]


def lines(posts):
    return "".join(json.dumps(record) + "\n" for record in posts)


def replay(folder, posts, *options, state="state"):
    """Replay posts into folder/state, and return the summary."""
    (folder / f"{state}.jsonl").write_text(lines(posts))
    return socioscope("replay", folder / f"{state}.jsonl", "--state", folder / state, *options).stdout


def table(state, name, **wanted):
    """The rows that `export` would write, as dicts, without starting a process."""
    context = open_context(Settings(state=state))
    with context.store:
        rows = [
            dict(zip(TABLES[name].columns, row, strict=True))
            for row in TABLES[name].rows(context, Selection())
        ]
    return [row for row in rows if wanted.items() <= row.items()]


def exported(state, *arguments):
    return list(csv.DictReader(io.StringIO(socioscope("export", *arguments, "--state", state).stdout)))


def ledger(state):
    return {row["outcome"]: row["records"] for row in table(state, "ledger") if row["records"]}


class Running:
    def __init__(self, process, address, log):
        self.process, self.url, self.log = process, f"http://{address}", log

    def get(self, path):
        assert self.process.poll() is None, self.log.read_text()
        try:
            with urllib.request.urlopen(self.url + path, timeout=30) as response:
                return response.read().decode()
        except OSError:
            return ""

    def metric(self, start):
        """The sum of the series whose name and labels start so."""
        found = [line for line in self.get("/metrics").splitlines() if line.startswith(f"socioscope_{start}")]
        return sum(float(line.rpartition(" ")[2]) for line in found)

    def stop(self):
        self.process.terminate()
        assert self.process.wait(60) == 0, self.log.read_text()


@contextmanager
def running(folder, *arguments, **options):
    """A daemon on a free port with its state in folder/state, once it is alive."""
    address, log = f"127.0.0.1:{free_port()}", folder / "log"
    command = [*COMMAND, *map(str, arguments), "--state", str(folder / "state"), "--listen", address]
    with log.open("a") as errors, subprocess.Popen(command, stderr=errors, **options) as process:
        try:
            daemon = Running(process, address, log)
            eventually(lambda: daemon.get("/healthz"))
            yield daemon
        finally:
            process.kill()
