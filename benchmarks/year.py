"""A simulated year in hourly windows, through the whole daemon with its web server, in a process of its own.

The source hands over a week of posts at a time and waits until they are analysed and mapped. The process's
clock is the stream's, so texts age as they would. Results are kept for 90 days, not 400, so that a year
shows the store level off. A tenth of the posts are about illness, as many as in a sample stream 16 times
as large. Memory is the resident set; the store is its file, once the log is folded in.
"""

import multiprocessing
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from statistics import median
from threading import Event
from typing import NamedTuple

from benchmarks.common import Row
from benchmarks.fleet import megabytes, scenario
from socioscope.connectors.simulator import Simulator
from socioscope.daemon import mapping
from socioscope.daemon.configuration import Configuration
from socioscope.daemon.feeds import SourceFeed
from socioscope.daemon.launch import launch
from socioscope.daemon.retention import expire
from socioscope.daemon.settings import Settings
from socioscope.daemon.store import Store
from socioscope.models.records import Batch
from socioscope.models.windows import HOUR
from tests.support import free_port


class Reading(NamedTuple):
    memory: float
    peak: float
    store: float


class _Seasons:
    name, can_wait, keyword_filtered = "simulated", True, False

    def __init__(self, settings: Settings, steps: int, hours: int, rate: int) -> None:
        self._settings, self._hours, self._scenario = settings, hours, scenario(steps * hours, rate, ill=0.1)
        self.now, self.readings = float(self._scenario.start), []

    def read(self, _position: object, stop: Event) -> Iterator[Batch]:
        with Store(self._settings.state) as store:
            for number, (start, drafts) in enumerate(Simulator(self._scenario).hours(), 1):
                self.now = start + HOUR
                deleted = [f"{start}-{n}" for n in range(len(drafts) // 5)]
                yield Batch([draft.post for draft in drafts], notices=len(deleted), deleted=deleted)
                if number % self._hours:
                    continue
                while not (maps := store.get(mapping.KEY, mapping.MapState)) or maps.closed_until < start:
                    if stop.wait(0.1):
                        return
                    yield Batch()
                expire(store, self._settings)
                urllib.request.urlopen(f"http://{self._settings.listen}/metrics").close()
                size = store.path.stat().st_size / 1e6
                self.readings.append(Reading(megabytes("self", "VmRSS"), megabytes("self", "VmHWM"), size))


def _live(steps: int, hours: int, rate: int, options: dict[str, object]) -> list[Reading]:
    with tempfile.TemporaryDirectory() as state:
        fixed = {"state": state, "listen": f"127.0.0.1:{free_port()}", "log_level": "warning"}
        configuration = Configuration(None, fixed | options)
        source = _Seasons(settings := configuration.load(), steps, hours, rate)
        time.time = lambda: source.now
        launch(configuration, settings, lambda *made: [SourceFeed(source, *made)], simulated=True)
    return source.readings


def live(steps: int, hours: int, rate: int, **options: object) -> list[Reading]:
    """A reading after each step of so many hours."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(_live, steps, hours, rate, options).result()


def growth(what: str, before: list[float], after: list[float]) -> Row:
    first, last = median(before), median(after)
    return Row(what, f"{first:,.0f} MB, {last:,.0f} MB", target="at most 10% more", met=last <= 1.1 * first)


def run() -> Iterator[Row]:
    memory, peak, store = zip(*live(53, 168, 200, keep_results="90d"), strict=True)
    yield growth("memory in the second month and the twelfth, at 200 posts an hour", memory[4:9], memory[-5:])
    yield growth("the store in the fifth month and the twelfth", store[17:22], store[-5:])
    yield Row("peak memory in the year", f"{peak[-1]:,.0f} MB", target="under 600 MB", met=peak[-1] < 600)
    busier = live(5, 168, 2000)[-1].peak
    ratio = busier / peak[4]
    measure = "peak memory after five weeks, at ten times the posts"
    yield Row(measure, f"{busier:,.0f} MB, {ratio:.2f}x", target="at most 1.5x", met=ratio <= 1.5)
