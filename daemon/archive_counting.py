"""Counting an archive's pieces, on every core when it is large."""

import multiprocessing
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from threading import Event
from typing import Any

from msgspec import Struct

from socioscope.connectors.archive import Piece
from socioscope.connectors.source import NotRecords
from socioscope.daemon.reading import Reader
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
    workers = {}
    for share in shares:
        receiver, sender = spawning.Pipe(duplex=False)
        workers[receiver] = spawning.Process(target=_serve, args=(pack(job), share, sender), daemon=True)
        workers[receiver].start()
        sender.close()
    while workers:
        for receiver in wait(list(workers)):  # type: ignore[assignment]
            try:
                yield unpack(receiver.recv_bytes(), Counted)
            except EOFError:
                (worker := workers.pop(receiver)).join()
                if worker.exitcode:
                    raise RuntimeError(f"a counting process ended with status {worker.exitcode}") from None


def _serve(job: bytes, pieces: list[tuple[Piece, Any]], sender: Connection) -> None:
    with suppress(BrokenPipeError, KeyboardInterrupt):
        for counted in _count(unpack(job, Job), pieces):
            sender.send_bytes(pack(counted))
