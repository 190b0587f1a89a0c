"""The loop that every streaming service shares: connect, notice a stall, back off, connect again.

A connection is a coroutine on a private event loop that runs only while the caller waits for a batch.
So there is no thread to strand, a pause is back-pressure on the socket, and stopping closes at once.
"""

import asyncio
import time
from abc import abstractmethod
from collections import Counter
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from threading import Event
from typing import Any, Generic, Literal, TypeVar

import msgspec

from socioscope.connectors.decoder import Decoder
from socioscope.connectors.delivery import Delivery, RawSource
from socioscope.connectors.source import ReadOptions
from socioscope.models.records import Batch, Progress

Failure = Literal["network", "http", "limit"]

_BATCH_MESSAGES = 1_000
_BATCH_BYTES = 16 << 20
_USUAL_DELAY_SECONDS = 15  # posts older than this are a backlog
# Only a connection that lasted this long resets the back-off: X allows 50 in 15 minutes.
_STEADY_SECONDS = 20
# This many deletes with no post among them, for as long as a stall, is a feed that was switched off.
_MOST_DELETES = 50
_ONLY_DELETES = "the stream carries only deletes, so its feed of posts may be switched off"


def back_off(failure: Failure, earlier: int) -> float:
    """X's published schedule, given the earlier failures of the same kind. The others publish none."""
    if failure == "network":
        return min(0.25 * earlier, 16)
    first, most = (5, 320) if failure == "http" else (60, 960)
    return float(min(first << min(earlier, 10), most))


class Interruption(Exception):
    """The connection is over, and another may do better after the back-off and at least `wait` seconds."""

    def __init__(self, reason: str, failure: Failure = "network", wait: float = 0) -> None:
        super().__init__(reason)
        self.failure = failure
        self.wait = wait


@dataclass(frozen=True)
class Pace:
    """The passing of time, which tests replace."""

    tick: float = 1.0  # real seconds between batches
    now: Callable[[], float] = time.time
    wait: Callable[[Event, float], object] = Event.wait


class Position(msgspec.Struct):
    heard: float | None = None  # the event time up to which the stream was received or reported lost


P = TypeVar("P", bound=Position)


class LiveStream(RawSource, Generic[P]):
    """A service supplies `_listen`, which hands over what it hears and keeps `_position` in step."""

    name: str
    can_wait = False
    keyword_filtered = False

    def __init__(self, position: P, stall: float, pace: Pace | None) -> None:
        self.stall = stall
        self._position = position
        self._pace = pace or Pace()
        self._pending = Delivery([], Progress())
        self._pending_bytes = 0
        self._full: asyncio.Future[None] | None = None
        self._down = ""
        self._silent = 0.0  # seconds of listening, so pauses aside, since the last sign of life
        self._postless = 0.0  # likewise, since the first delete after the last post
        self._deletes = 0

    @abstractmethod
    async def _listen(self) -> None:
        """Follow one connection to its end. Raise Interruption or OSError, or UserError to give up."""

    def _interrupted(self) -> None:
        """Called between connections."""

    def read(self, position: Any, stop: Event) -> Iterator[Batch]:
        decoder = Decoder(ReadOptions())
        with closing(self.deliveries(position, stop)) as deliveries:
            for delivery in deliveries:
                yield delivery.decode(decoder)

    def deliveries(self, position: Any, stop: Event) -> Generator[Delivery, None, None]:
        self._position = msgspec.convert(position or {}, type(self._position))
        self._pending = Delivery([], Progress())
        failures: Counter[Failure] = Counter()
        with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
            while not stop.is_set():
                began = self._pace.now()
                end = yield from self._follow(runner.get_loop(), stop)
                if end is None:
                    return
                if self._pace.now() - began >= _STEADY_SECONDS and not self._down:
                    failures.clear()
                self._down = str(end)
                self._interrupted()
                resume = self._pace.now() + max(back_off(end.failure, failures[end.failure]), end.wait)
                failures[end.failure] += 1
                yield self._take()
                while (left := resume - self._pace.now()) > 0 and not stop.is_set():
                    self._pace.wait(stop, min(left, 1))
                    yield self._take()

    def _follow(
        self, loop: asyncio.AbstractEventLoop, stop: Event
    ) -> Generator[Delivery, None, Interruption | None]:
        """Yield what one connection brings, close it, and return why, or None if told to stop."""
        self._silent = self._postless = 0.0
        task = loop.create_task(self._listen())
        try:
            while not stop.is_set():
                began, self._full = loop.time(), loop.create_future()
                signs = asyncio.wait(
                    (task, self._full), timeout=self._pace.tick, return_when=asyncio.FIRST_COMPLETED
                )
                loop.run_until_complete(signs)
                if task.done():
                    return _ending(task)
                if self._silent > self.stall:
                    return Interruption(f"nothing came for {self.stall:g} s")
                if self._deletes >= _MOST_DELETES and self._postless > self.stall:
                    return Interruption(_ONLY_DELETES, "http")
                listened = min(loop.time() - began, self._pace.tick)
                self._silent += listened
                self._postless += listened if self._deletes else 0
                yield self._take(drained=not self._full.done())
            return None
        finally:
            task.cancel()
            loop.run_until_complete(asyncio.gather(task, return_exceptions=True))

    def _take(self, *, drained: bool = False) -> Delivery:
        delivery, self._pending, self._pending_bytes = self._pending, Delivery([], Progress()), 0
        heard, allowed = self._position.heard, _USUAL_DELAY_SECONDS if delivery.messages else self.stall
        current = heard is not None and self._pace.now() - heard <= allowed
        delivery.progress.caught_up = ("",) if drained and current and not self._down else ()
        delivery.progress.down = self._down
        delivery.progress.position = msgspec.to_builtins(self._position)
        return delivery

    def _post(self, message: bytes, time: float | None) -> None:
        self._deletes, self._postless = 0, 0.0
        self._reach(time)
        self._notice(message)

    def _delete(self, message: bytes) -> None:
        self._deletes += 1
        self._notice(message)

    def _notice(self, message: bytes) -> None:
        self._alive()
        self._pending.messages.append(message)
        self._pending_bytes += len(message)
        full = len(self._pending.messages) >= _BATCH_MESSAGES or self._pending_bytes >= _BATCH_BYTES
        if full and self._full and not self._full.done():
            self._full.set_result(None)

    def _alive(self) -> None:
        self._silent = 0.0
        if self._deletes < _MOST_DELETES:
            self._down = ""

    def _keep_alive(self) -> None:
        """The service says that it has nothing to send."""
        self._alive()
        # One read after a pause may be old, so each vouches for no more than the time between two.
        if self._position.heard is not None and self._deletes < _MOST_DELETES:
            self._reach(self._position.heard + self.stall)

    def _reach(self, time: float | None) -> None:
        if time is not None:
            self._position.heard = max(self._position.heard or 0, min(time, self._pace.now()))

    def _lose(self, start: float, end: float) -> None:
        if start < end:
            self._pending.progress.gaps += ((start, end),)
            self._reach(end)


def _ending(task: asyncio.Task[None]) -> Interruption:
    try:
        task.result()
    except Interruption as interruption:
        return interruption
    except OSError as error:
        return Interruption(f"the connection failed ({error})")
    return Interruption("the service closed the connection")
