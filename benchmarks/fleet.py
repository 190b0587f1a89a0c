"""What the robustness benchmarks share: a simulated stream, processes to kill, and results to compare."""

import json
import multiprocessing
import os
import random
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from socioscope.connectors.scenario import Outbreak, Scenario
from socioscope.connectors.simulator import Simulator
from socioscope.daemon.analysis import read_cursor
from socioscope.daemon.cli import main
from socioscope.daemon.store import FILE_NAME, Store
from socioscope.models.windows import HOUR
from tests.streams import Running, table
from tests.support import eventually, free_port

HASH_KEY = "a key for benchmarks alone"
_OUTBREAKS = (
    Outbreak("flu", ("US-TX", "US-OK"), 20 * HOUR, 6 * HOUR, 12, every=41 * HOUR),
    Outbreak("stomach", ("US-NY", "US-NJ"), 40 * HOUR, 6 * HOUR, 12, every=53 * HOUR),
)


def scenario(hours: int, posts_per_hour: int, ill: float = 0.15) -> Scenario:
    return Scenario(length=hours * HOUR, posts_per_hour=posts_per_hour, ill=ill, outbreaks=_OUTBREAKS)


def messages(hours: int, posts_per_hour: int, disorder: float = 0, ill: float = 0.15) -> list[bytes]:
    """JSON posts in order of time, each delayed by up to `disorder` seconds."""
    chance = random.Random(0)
    posts = [d.post for _, drafts in Simulator(scenario(hours, posts_per_hour, ill)).hours() for d in drafts]
    posts.sort(key=lambda post: post.time + chance.uniform(0, disorder))
    return [
        json.dumps(
            {"id": p.id, "time": p.time, "author": p.author, "text": p.text, "location": p.profile}
        ).encode()
        for p in posts
    ]


def _command(arguments: list[str], log: Path) -> None:
    os.environ["SOCIOSCOPE_HASH_KEY"] = HASH_KEY
    with log.open("a") as file:
        for descriptor in (1, 2):
            os.dup2(file.fileno(), descriptor)
    main(arguments)


class Member(Running):
    """One `socioscope` process, forked from one that has its libraries loaded."""

    def __init__(self, log: Path, *arguments: object) -> None:
        address = f"127.0.0.1:{free_port()}"
        listen = ["--listen", address] if arguments[0] == "run" else []
        forking = multiprocessing.get_context("forkserver")
        forking.set_forkserver_preload(["benchmarks.warm", __name__])
        process = forking.Process(target=_command, args=([*map(str, arguments), *listen], log))
        process.start()
        process.poll = lambda: process.exitcode
        super().__init__(process, address, log)

    def kill(self) -> bool:
        """SIGKILL. False if it had already ended, which it must have done well."""
        self.process.kill()
        self.process.join()
        assert self.process.exitcode <= 0, self.log.read_text()[-3000:]
        return bool(self.process.exitcode)

    def cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


class Fleet:
    def __init__(self, folder: Path) -> None:
        self.folder, self.members = folder, []

    def start(self, *arguments: object) -> Member:
        self.members.append(Member(self.folder / "log", *arguments))
        return self.members[-1]


@contextmanager
def fleet(folder: Path) -> Iterator[Fleet]:
    started = Fleet(folder)
    try:
        yield started
    finally:
        for member in started.members:
            member.process.kill()


def megabytes(pid: int | str, field: str) -> float:
    """A process's VmRSS or VmHWM."""
    return int(Path(f"/proc/{pid}/status").read_text().partition(f"{field}:")[2].split()[0]) * 1024 / 1e6


def await_writes(member: Member, state: Path, writes: int, seconds: float = 10) -> None:
    """Return just after the store's log has changed so many times, which is often inside a commit."""
    log, last, deadline = state / f"{FILE_NAME}-wal", None, time.monotonic() + seconds
    while writes and member.process.is_alive() and time.monotonic() < deadline:
        try:
            now = log.stat().st_mtime_ns
        except FileNotFoundError:
            now = None
        writes, last = writes - (now != last), now
        time.sleep(0.002)


def await_windows(member: Member, state: Path, windows: int) -> None:
    def reached() -> bool:
        assert member.process.is_alive(), member.log.read_text()[-3000:]
        if not (state / FILE_NAME).exists():
            return False
        with Store(state) as store:
            return read_cursor(store).windows >= windows

    eventually(reached, 600)


def outcome(state: Path, windows: int) -> dict[str, list[dict[str, object]]]:
    """The counts of the first windows, and the incidents, with every column."""
    counts = table(state, "counts")
    closed = set(sorted({row["window"] for row in counts})[:windows])
    return {"counts": [row for row in counts if row["window"] in closed], "alerts": table(state, "alerts")}


def differing(found: list[dict[str, object]], expected: list[dict[str, object]]) -> int:
    return len(set(map(str, found)) ^ set(map(str, expected)))
