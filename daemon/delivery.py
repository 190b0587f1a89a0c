"""Delivery: a thread that releases the outbox's steps, and one for each subscriber that sends them."""

import dataclasses
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import closing
from typing import TYPE_CHECKING, TypeAlias

import structlog

from socioscope.connectors.destination import Destination
from socioscope.daemon.courier import Courier, open_subscriber
from socioscope.daemon.intake import read_frontier, read_sources
from socioscope.daemon.mailbox import Filter
from socioscope.daemon.release import Gate, Release, last_step
from socioscope.daemon.settings import DEFAULT_SIGNAL, Settings
from socioscope.daemon.stage import Context
from socioscope.daemon.store import Store
from socioscope.models.errors import UserError
from socioscope.models.regions import Regions

if TYPE_CHECKING:
    from socioscope.daemon.metrics import Readings
    from socioscope.daemon.runtime import Daemon

Routes: TypeAlias = dict[str, tuple[Destination, Filter]]  # by the subscriber's name
OUTCOMES = ("sent", "failed", "refused", "skipped")
_GATE_POLL, _COURIER_POLL = 0.1, 0.25
_PARTING_SECONDS, _REPLAY_PATIENCE = 5.0, 15.0
log = structlog.get_logger()


def open_routes(settings: Settings, regions: Regions) -> Routes:
    return {str(it.name): open_subscriber(it, settings, regions) for it in settings.subscribers}


def unknown_signals(settings: Settings) -> Iterator[str]:
    """These are no error, since ready-made counts bring their own signals."""
    known = {DEFAULT_SIGNAL, "count", *settings.watch, *settings.signals}
    for subscriber in settings.subscribers:
        for name in subscriber.signals:
            if name.partition(":")[0] not in known:
                yield (
                    f"the subscriber {subscriber.name} asks for {name!r}, which is no configured signal; "
                    f"an ailment reads {settings.ailment_signal}:flu"
                )


class _Round(threading.Thread):
    """Unsupervised, so that a destination that hangs neither fails the health check nor delays a stop."""

    def __init__(
        self, context: Context, route: tuple[Destination, Filter], outcomes: Counter[str], joined: int
    ) -> None:
        super().__init__(name=f"deliver {route[1].subscriber.name}", daemon=True)
        self._store, self._destination = Store(context.store.folder), route[0]
        self.courier = Courier(dataclasses.replace(context, store=self._store), *route, outcomes, joined)
        self.error: BaseException | None = None
        self._release, self._wake = Release(), threading.Event()
        self._until, self._final = float("inf"), False
        self._patience: float | None = None

    def offer(self, release: Release) -> None:
        self._release = release
        self._wake.set()

    def finish(self, patience: float, *, final: bool = False) -> None:
        """Send what is due and end, or end once nothing has gone through for `patience` seconds."""
        self.courier.hurry()
        self._final, self._until, self._patience = final, time.monotonic() + patience, patience
        self._wake.set()

    def run(self) -> None:
        try:
            with self._store, closing(self._destination):
                self._go_round()
        except BaseException as error:
            self.error = error

    def _go_round(self) -> None:
        courier = self.courier
        while time.monotonic() < self._until:
            self._wake.clear()
            patience = self._patience
            if courier.step(self._release, time.time(), final=self._final):
                if patience and not courier.failure:
                    self._until = time.monotonic() + patience
            elif patience is not None and not courier.mailbox.letters:
                return
            else:
                self._wake.wait(_COURIER_POLL)


class Delivery:
    """Build it before analysis starts, so that a new subscriber misses nothing of this run."""

    def __init__(self, daemon: "Daemon", context: Context, *, notify: bool = True) -> None:
        self._daemon, self._context, self._notify = daemon, context, notify
        self._outcomes: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self._rounds: dict[str, _Round] = {}
        self._retired: dict[str, _Round] = {}
        self._waiting: Routes = {}  # for the round that they replace to end
        self._adopt(daemon.settings)
        self._start_rounds(context.store, Release())

    def run(self) -> None:
        daemon, supervisor = self._daemon, self._daemon.supervisor
        with daemon.own_context() as context:
            gate, going = Gate(context), True
            self._offer(gate.release)
            while going:
                going = supervisor.beat()
                if gate.advance(time.monotonic()):
                    self._offer(gate.release)
                    supervisor.until_stored(gate.save)
                if daemon.settings is not self._settings:
                    self._reload()
                self._start_rounds(context.store, gate.release)
                if error := next(filter(None, (it.error for it in self._rounds.values())), None):
                    raise error
                with daemon.analysed:
                    daemon.analysed.wait(_GATE_POLL * going)
            self._part(final=_input_ended(context.store))

    def readings(self) -> "Readings":
        now = time.time()
        for name, it in (self._retired | self._rounds).items():
            letters = list(it.courier.mailbox.letters)
            yield from (("deliveries_total", (name, kind), self._outcomes[name][kind]) for kind in OUTCOMES)
            yield "delivery_backlog", (name,), sum(len(letter.steps) for letter in letters)
            yield "delivery_oldest_seconds", (name,), max([0, *(now - letter.due for letter in letters)])

    def _offer(self, release: Release) -> None:
        for it in self._rounds.values():
            it.offer(release)

    def _reload(self) -> None:
        try:
            self._adopt(self._daemon.settings)
        except UserError as error:
            log.error("reload refused; the running subscribers stay", cause=str(error))

    def _adopt(self, settings: Settings) -> None:
        self._settings = settings
        self._waiting = open_routes(settings, self._context.regions) if self._notify else {}
        for note in unknown_signals(settings):
            log.warning(note)
        self._retired, self._rounds = self._retired | self._rounds, {}
        for it in self._retired.values():
            it.finish(0)

    def _start_rounds(self, store: Store, release: Release) -> None:
        # The page stays where the daemon started, whatever a reload says of `listen`.
        settings = self._context.settings.model_copy(update={"page_url": self._settings.page_url})
        self._retired = {name: it for name, it in self._retired.items() if it.is_alive()}
        for name in self._waiting.keys() - self._retired.keys():
            context = dataclasses.replace(self._context, settings=settings)
            started = _Round(context, self._waiting.pop(name), self._outcomes[name], last_step(store))
            started.offer(release)
            started.start()
            self._rounds = self._rounds | {name: started}

    def _part(self, final: bool) -> None:
        deadline = time.monotonic() + _PARTING_SECONDS
        for it in self._rounds.values():
            it.finish(_PARTING_SECONDS / 2, final=final)
        for name, it in self._rounds.items():
            it.join(max(deadline - time.monotonic(), 0))
            if owed := len(it.courier.mailbox.letters):
                log.warning("alerts wait for the next start", subscriber=name, messages=owed)


def _input_ended(store: Store) -> bool:
    sources = read_sources(store)
    marks = [mark for name in read_frontier(store).sources for mark in sources[name].marks.values()]
    return bool(marks) and all(mark.state == "ended" for mark in marks)


def deliver_replay(context: Context, routes: Routes) -> None:
    """Send each subscriber every step that it has not had, since the past is what was asked for."""
    rounds = {name: _Round(context, route, Counter(), joined=0) for name, route in routes.items()}
    for it in rounds.values():
        it.offer(Release(last_step(context.store)))
        it.finish(_REPLAY_PATIENCE, final=True)
        it.start()
    for it in rounds.values():
        it.join()
        if it.error:
            raise it.error
    if owed := [
        f"{name} ({it.courier.failure})" for name, it in rounds.items() if it.courier.mailbox.letters
    ]:
        raise UserError(
            f"alerts did not reach {', '.join(owed)}. To send the rest, replay again with --notify and "
            f"--state {context.store.folder}"
        )
