"""Answers that take too long for a request: worked out aside, one at a time, and kept."""

import threading
from collections.abc import Callable, Hashable
from concurrent.futures import Future, wait
from dataclasses import dataclass
from typing import Generic, TypeVar

T = TypeVar("T")
_KEPT = 32
_PATIENCE = 0.05  # seconds


@dataclass
class _Job(Generic[T]):
    version: Hashable
    future: Future[T]
    earlier: T | None


class Jobs(Generic[T]):
    def __init__(self) -> None:
        self._jobs: dict[Hashable, _Job[T]] = {}
        self._lock = threading.Lock()
        self._running: Future[T] | None = None

    def answer(self, key: Hashable, version: Hashable, work: Callable[[], T]) -> T | None:
        """The answer for this version, or until it is ready the last one, or None: ask again.

        Nothing queues. Work starts when it is asked for and no other is under way.
        """
        with self._lock:
            job = self._jobs.pop(key, None)
            if (job is None or job.version != version) and (self._running is None or self._running.done()):
                job = _Job(version, Future(), job.future.result() if job and not _failed(job) else None)
                self._running = job.future
                # Not an executor's thread, which the process would wait for when it stops.
                threading.Thread(target=_run, args=(job.future, work), daemon=True).start()
            if job is None:
                return None
            if not _failed(job):  # a failure is told once, and then tried again
                self._jobs[key] = job
            if len(self._jobs) > _KEPT:
                del self._jobs[next(iter(self._jobs))]
        return job.future.result() if wait([job.future], _PATIENCE).done else job.earlier


def _failed(job: _Job[T]) -> bool:
    return job.future.done() and job.future.exception() is not None


def _run(future: Future[T], work: Callable[[], T]) -> None:
    try:
        future.set_result(work())
    except Exception as error:
        future.set_exception(error)
