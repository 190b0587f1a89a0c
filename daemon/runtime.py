"""The running daemon: a thread for each feed, one that stores tallies, one that analyses, and the chores."""

import dataclasses
import queue
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial

import structlog

from socioscope.daemon.analysis import Analysis
from socioscope.daemon.configuration import Configuration
from socioscope.daemon.courier import open_subscriber
from socioscope.daemon.editions import configure_signals, learn_labels
from socioscope.daemon.feeds import Feed
from socioscope.daemon.identity import note_retention
from socioscope.daemon.intake import Intake, read_sources
from socioscope.daemon.mapping import FitStats
from socioscope.daemon.metrics import Readings, stored_readings
from socioscope.daemon.outages import ReportedOutages
from socioscope.daemon.retention import expire
from socioscope.daemon.signals import define_signals
from socioscope.daemon.stage import Context
from socioscope.daemon.store import Store
from socioscope.daemon.supervisor import Supervisor
from socioscope.models.errors import UserError
from socioscope.models.schedule import Schedule
from socioscope.models.tally import Mark, Tally
from socioscope.models.windows import format_time

_QUEUED_TALLIES = 8
_LABELS_EVERY, _EXPIRE_EVERY = 5.0, 600.0
log = structlog.get_logger()


class Daemon:
    def __init__(self, configuration: Configuration, context: Context, feeds: Sequence[Feed]) -> None:
        self.supervisor = Supervisor()
        self.settings = context.settings  # as last reloaded
        self.analysed = threading.Condition()  # notified after each commit of analysis
        self._reload_failed = False
        self._configuration, self._context, self._feeds = configuration, context, feeds
        self._tallies: queue.Queue[Tally] = queue.Queue(_QUEUED_TALLIES)
        self._fits: dict[str, FitStats] = {}
        self._readers: list[threading.Thread] = []
        self._refusals: list[UserError] = []
        self._closed, self._reload, self._ended = threading.Event(), threading.Event(), threading.Event()

    def run(self, services: dict[str, Callable[[], None]]) -> None:
        """Until SIGTERM, a failure or the end of every feed. Each service gets a supervised thread."""
        supervisor = self.supervisor
        supervisor.stop_on_signals()
        signal.signal(signal.SIGHUP, lambda *_: self._reload.set())
        Intake(self._context).begin([feed.name for feed in self._feeds])
        self._readers = [supervisor.start(f"read {f.name}", partial(self._read, f)) for f in self._feeds]
        stages = {"store": self._store_tallies, "analyse": self._analyse, "chores": self._do_chores}
        for name, work in (stages | services).items():
            supervisor.start(name, work)
        supervisor.wait()
        log.info("stopped")

    @contextmanager
    def own_context(self) -> Iterator[Context]:
        """With a connection for the calling thread."""
        with Store(self._context.store.folder) as store:
            yield dataclasses.replace(self._context, store=store)

    def readings(self) -> Readings:
        with self.own_context() as context:
            yield from stored_readings(context)
        yield "disk_full", (), bool(self.supervisor.disk_full)
        yield "reload_ok", (), not self._reload_failed
        for name, fit in list(self._fits.items()):
            yield "refit_seconds", (name,), fit.seconds
            yield "refit_iterations", (name,), fit.iterations
            yield "refit_converged", (name,), fit.converged
            yield "refit_failures_total", (name,), fit.failures

    def _read(self, feed: Feed) -> None:
        farewell = Tally(feed.name, marks={"": Mark(state="ended")}, lanes=("",))
        try:
            for tally in feed.tallies(self.supervisor.stop):
                self._hand_over(tally)
        except UserError as error:
            log.error("source stopped", source=feed.name, cause=str(error))
            self._refusals.append(error)
            # Its lanes keep their times, so that its posts are not late once it has been mended.
            with self.own_context() as context:
                lanes = read_sources(context.store)[feed.name].marks or [""]
            farewell = Tally(feed.name, marks={lane: Mark(state="away") for lane in lanes}, down=str(error))
        if self.supervisor.beat():
            self._hand_over(farewell)

    def _hand_over(self, tally: Tally) -> None:
        """A tally dropped after a failure is read again on restart, since its position was never stored."""
        while self.supervisor.failure is None:
            self.supervisor.beat()
            try:
                self._tallies.put(tally, timeout=1)
            except queue.Full:
                continue
            return

    def _store_tallies(self) -> None:
        supervisor = self.supervisor
        with self.own_context() as context:
            intake, outages, closed = Intake(context), ReportedOutages(context), None
            while any(reader.is_alive() for reader in self._readers) or not self._tallies.empty():
                supervisor.beat()
                if tallies := self._waiting():
                    frontier = supervisor.until_stored(partial(intake.checkpoint, tallies))
                    positions = {name: place for tally in tallies for name, place in tally.positions.items()}
                    for feed in self._feeds:
                        feed.stored(positions)
                    supervisor.until_stored(outages.check)
                    supervisor.ready = not supervisor.stop.is_set()
                    if frontier.closed != closed:
                        closed = frontier.closed
                        self._closed.set()
            if self._refusals and supervisor.beat():
                raise self._refusals[0]
            if supervisor.beat():
                intake.end()
                self._ended.set()
                self._closed.set()

    def _waiting(self) -> list[Tally]:
        try:
            first = self._tallies.get(timeout=0.2)
        except queue.Empty:
            return []
        return [first, *(self._tallies.get() for _ in range(self._tallies.qsize()))]

    def _analyse(self) -> None:
        with self.own_context() as context:
            self.supervisor.until_stored(partial(self._analyse_from_store, context))
        self.supervisor.stop.set()

    def _analyse_from_store(self, context: Context) -> None:
        with closing(Analysis(context)) as analysis:
            self._fits, mapped, recount_at = analysis.mapper.fits, None, 0.0
            while self.supervisor.beat():
                self._closed.wait(0.5)
                self._closed.clear()
                ended = self._ended.is_set()
                analysis.catch_up(self._after_commit)
                if (began := time.monotonic()) >= recount_at or ended:
                    analysis.recount()
                    recount_at = began + max(1.0, 10 * (time.monotonic() - began))
                if (analysed := analysis.cursor.analysed) != mapped and analysis.cursor.windows:
                    if not self.supervisor.beat():
                        return
                    analysis.mapper.refit(mapped := analysed, live=not ended, go_on=self.supervisor.beat)
                    log.info("analysed", until=format_time(analysed))
                if ended:
                    return

    def _after_commit(self) -> bool:
        self.supervisor.disk_full.discard("analyse")
        with self.analysed:
            self.analysed.notify_all()
        return self.supervisor.beat()

    def _do_chores(self) -> None:
        supervisor, learn_at, expire_at = self.supervisor, 0.0, 0.0
        with self.own_context() as context:
            while supervisor.beat():
                if self._reload.wait(0.2):
                    self._reload.clear()
                    supervisor.until_stored(partial(self._reload_settings, context))
                if time.monotonic() >= learn_at:
                    learn_at = time.monotonic() + _LABELS_EVERY
                    if schedule := supervisor.until_stored(partial(learn_labels, context)):
                        self._adopt(schedule, "labels learned")
                if time.monotonic() >= expire_at:
                    expire_at = time.monotonic() + min(_EXPIRE_EVERY, self.settings.keep_texts / 10)
                    supervisor.until_stored(partial(expire, context.store, self.settings))

    def _reload_settings(self, context: Context) -> None:
        try:
            settings = self._configuration.load()
            signals = define_signals(settings)
            for subscriber in settings.subscribers:
                open_subscriber(subscriber, settings, context.regions)
        except UserError as error:
            self._reload_failed = True
            log.error("reload refused; the running signals and subscribers stay", cause=str(error))
            return
        note_retention(context.store, settings)
        self.settings, self._reload_failed = settings, False
        self._adopt(configure_signals(context, signals), "reloaded")

    def _adopt(self, schedule: Schedule, why: str) -> None:
        for feed in self._feeds:
            feed.adopt(schedule)
        edition = schedule.editions[-1]
        start = format_time(edition.start) if edition.start > 0 else "the first window"
        log.info(why, signals=[signal.name for signal in edition.signals], effective=start)
