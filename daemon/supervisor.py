"""The daemon's threads. One that dies or sticks ends the process, so that its supervisor starts afresh."""

import faulthandler
import signal
import sqlite3
import threading
import time
from collections.abc import Callable
from typing import TypeVar

import structlog

from socioscope.daemon.store import is_disk_full

T = TypeVar("T")
STUCK_AFTER = 600.0  # seconds without a beat
_RETRY_EVERY, _STOP_WITHIN, _EXIT_WITHIN = 2.0, 20.0, 5.0
_STANDARD_ERROR = 2
log = structlog.get_logger()


class StuckError(RuntimeError):
    pass


class Supervisor:
    def __init__(self) -> None:
        self.stop = threading.Event()
        self.ready = False
        self.disk_full: set[str] = set()  # the threads that are waiting for room
        self.failure: BaseException | None = None
        self._threads: list[threading.Thread] = []
        self._beats: dict[str, float] = {}

    def start(self, name: str, work: Callable[[], None]) -> threading.Thread:
        """Run `work`, which calls `beat` as it goes and returns soon after `stop` is set."""

        def run() -> None:
            try:
                work()
            except BaseException as error:
                self.fail(name, error)
            finally:
                del self._beats[name]

        self._beats[name] = time.monotonic()
        self._threads.append(thread := threading.Thread(target=run, name=name, daemon=True))
        thread.start()
        return thread

    def stop_on_signals(self) -> None:
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: self.stop.set())

    def beat(self) -> bool:
        """Say that this thread is alive, and learn whether to go on."""
        if (name := threading.current_thread().name) in self._beats:
            self._beats[name] = time.monotonic()
        return not self.stop.is_set()

    def fail(self, name: str, error: BaseException) -> None:
        self.failure = self.failure or error
        self.stop.set()
        log.error("stage failed", stage=name, error=type(error).__name__)

    def stuck(self) -> list[str]:
        now = time.monotonic()
        return [name for name, beat in list(self._beats.items()) if now - beat > STUCK_AFTER]

    @property
    def healthy(self) -> bool:
        return self.failure is None and not self.stuck()

    def wait(self) -> None:
        """Watch the threads until told to stop, let them finish, and raise the first failure."""
        suspects: set[str] = set()
        while not self.stop.wait(1):
            _exit_unless_heard_from(2 * STUCK_AFTER)  # for a stage that sticks with the interpreter's lock
            # Twice in a row, since every thread looks stuck just after the machine was suspended.
            if stuck := suspects.intersection(now := self.stuck()):
                faulthandler.dump_traceback(_STANDARD_ERROR)
                self.fail(min(stuck), StuckError(f"{min(stuck)} made no progress for {STUCK_AFTER:.0f} s"))
            suspects = set(now)
        self.ready = False
        faulthandler.cancel_dump_traceback_later()
        deadline = time.monotonic() + _STOP_WITHIN
        for thread in self._threads:
            thread.join(max(deadline - time.monotonic(), 0))
        if self._beats:
            _exit_unless_heard_from(_EXIT_WITHIN)  # Python would wait for a stuck stage's thread pool
        if self.failure:
            raise self.failure

    def until_stored(self, write: Callable[[], T]) -> T:
        """Try `write` for as long as the disk is full. Meanwhile the bounded queues stop the readers."""
        name = threading.current_thread().name
        try:
            while True:
                try:
                    return write()
                except sqlite3.OperationalError as error:
                    if not is_disk_full(error) or not self.beat():
                        raise
                    if name not in self.disk_full:
                        log.error("the disk is full", stage=name, cause=str(error))
                    self.disk_full.add(name)
                    self.stop.wait(_RETRY_EVERY)
        finally:
            self.disk_full.discard(name)


def _exit_unless_heard_from(seconds: float) -> None:
    faulthandler.dump_traceback_later(seconds, exit=True, file=_STANDARD_ERROR)
