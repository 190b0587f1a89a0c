"""Counting an archive's pieces, on every core when it is large."""

import multiprocessing
import os
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from threading import Event
from typing import Any

from msgspec import Struct

from socioscope.connectors.archive import Piece
from socioscope.connectors.source import NotRecords
from socioscope.daemon.cli import collect_seldom
from socioscope.daemon.intake import read_position
from socioscope.daemon.reading import Reader
from socioscope.daemon.store import Store
from socioscope.models.codec import pack, unpack
from socioscope.models.counter import Counter, Rules
from socioscope.models.errors import UserError
from socioscope.models.regions import load_regions
from socioscope.models.schedule import Schedule
from socioscope.models.tally import Tally
from socioscope.models.watermark import Patience

ARCHIVE = "files"  # all of an archive is one source
_BYTES_A_PROCESS = 60 << 20  # enough work to repay starting one
_EXPANSION = 8  # the work in a compressed or binary byte, against a byte of JSON
_MOST_STRIPES = 8  # beyond that, unpacking the file takes most of each one's time
_TALLIES_AHEAD = 3


class Job(Struct):
    rules: Rules
    regions: str
    geojson: bytes | None
    schedule: Schedule
    patience: Patience


class Counted(Struct):
    path: str
    tally: Tally | None = None
    refusal: str = ""  # why the file cannot be read
    skippable: bool = False  # it holds something other than records


def striped(pieces: Sequence[Piece], store: Store) -> list[Piece]:
    """Spread each piece that is more than one core's share. A resumed replay keeps the first choice."""
    total, found = sum(map(_work, pieces)), []
    for piece in pieces:
        wanted = min(round(_cores() * _work(piece) / total), _work(piece) // _BYTES_A_PROCESS, _MOST_STRIPES)
        stripes = store.get(key := f"stripes:{piece.name}", int) or 1
        if stripes == 1 < wanted and piece.start is None and read_position(store, piece.name) is None:
            store.put(key, stripes := wanted)
        found += piece.stripes(stripes)
    return found


def count_pieces(job: Job, pieces: Sequence[tuple[Piece, Any]]) -> Iterator[Counted]:
    """Count each piece from its stored position."""
    processes = min(_cores(), len(pieces), sum(_work(piece) for piece, _ in pieces) // _BYTES_A_PROCESS)
    if processes < 2:
        yield from _count(job, pieces)
        return
    shares: list[list[tuple[Piece, Any]]] = [[] for _ in range(processes)]
    loads = [0] * processes
    for piece, position in sorted(pieces, key=lambda pair: -_work(pair[0])):
        lightest = loads.index(min(loads))
        shares[lightest].append((piece, position))
        loads[lightest] += _work(piece)
    yield from _count_apart(job, shares)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _work(piece: Piece) -> int:
    return piece.size * (1 if "json" in piece.path.suffix else _EXPANSION)


def _count(job: Job, pieces: Sequence[tuple[Piece, Any]]) -> Iterator[Counted]:
    counter = Counter(job.rules, load_regions(job.regions, job.geojson), job.schedule)
    for piece, position in pieces:
        try:
            for tally in Reader(piece, counter, job.patience, {}, ARCHIVE).tallies(position, Event()):
                tally.marks, tally.lanes = {}, ()  # an archive closes no window until all of it is read
                yield Counted(str(piece.path), tally)
        except UserError as error:
            yield Counted(str(piece.path), refusal=str(error), skippable=isinstance(error, NotRecords))


def _count_apart(job: Job, shares: list[list[tuple[Piece, Any]]]) -> Iterator[Counted]:
    # Spawned, so that a worker holds neither the store's lock nor a pipe's other end, and dies with us.
    spawning = multiprocessing.get_context("spawn")
    workers: dict[Any, BaseProcess] = {}
    for share in shares[:-1]:
        receiver, sender = spawning.Pipe(duplex=False)
        workers[receiver] = spawning.Process(target=_serve, args=(pack(job), share, sender), daemon=True)
        workers[receiver].start()
        sender.close()
    # This process counts a share too, which spares starting another.
    for counted in _count(job, shares[-1]):
        yield counted
        yield from _received(workers, 0)
    yield from _received(workers, None)


def _received(workers: dict[Any, BaseProcess], patience: float | None) -> Iterator[Counted]:
    receiver: Any
    while workers and (ready := wait(list(workers), patience)):
        for receiver in ready:
            try:
                yield unpack(receiver.recv_bytes(), Counted)
            except EOFError:
                (worker := workers.pop(receiver)).join()
                if worker.exitcode:
                    raise RuntimeError(f"a counting process ended with status {worker.exitcode}") from None


def _serve(job: bytes, pieces: list[tuple[Piece, Any]], sender: Connection) -> None:
    """A thread does the sending, so that counting goes on until the busy parent looks."""
    collect_seldom()
    sent: deque[Future[None]] = deque()
    with suppress(BrokenPipeError, KeyboardInterrupt), ThreadPoolExecutor(1) as sending:
        for counted in _count(unpack(job, Job), pieces):
            sent.append(sending.submit(sender.send_bytes, pack(counted)))
            while sent and (sent[0].done() or len(sent) > _TALLIES_AHEAD):
                sent.popleft().result()
