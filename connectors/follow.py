"""Sources that go on as they are written to: a growing file, and standard input."""

import os
import select
import time
import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from threading import Event
from typing import IO, Any, TypeVar

import msgspec
import structlog

from socioscope.connectors.content import Content
from socioscope.connectors.json_splitting import is_record
from socioscope.connectors.source import ReadOptions
from socioscope.connectors.streams import CHUNK_BYTES
from socioscope.connectors.tables import BINARY_MARKS
from socioscope.models.errors import UserError
from socioscope.models.records import Batch, Progress

POLL_SECONDS = 0.25
_CHECKED_BYTES = 4096

T = TypeVar("T")
Reading = Callable[[Content, int], Iterator[T]]


class _Position(msgspec.Struct):
    size: int = 0  # the bytes read so far
    check: int = 0  # of the first and last of those, by which the file is known under any name
    offset: int = 0  # in JSON lines, where the first unread line starts
    records: int = 0  # in any other format, how many have been read


class _TruncatedError(Exception):
    """What was read from a file is no longer in it."""


class _Live(ABC):
    keyword_filtered = False

    def read(self, position: Any, stop: Event) -> Iterator[Batch]:
        for batch, progress in self._follow(position, stop, Content.batches):
            yield msgspec.structs.replace(batch or Batch(), progress=progress)

    def messages(self, position: Any, stop: Event) -> Iterator[tuple[list[bytes], Progress]]:
        """The records as JSON messages, for a relay."""
        for messages, progress in self._follow(position, stop, Content.messages):
            yield messages or [], progress

    @abstractmethod
    def _follow(self, position: Any, stop: Event, reading: Reading[T]) -> Iterator[tuple[T | None, Progress]]:
        """What `reading` makes of the content, or None where there is only progress to report."""


class StandardInput(_Live):
    """It ends when the pipe closes. Silence in a pipe says nothing, so it never reports being caught up."""

    name = "stdin"
    can_wait = False

    def __init__(self, options: ReadOptions, descriptor: int = 0) -> None:
        self._options, self._descriptor = options, descriptor

    def _follow(self, position: Any, stop: Event, reading: Reading[T]) -> Iterator[tuple[T | None, Progress]]:
        for records in reading(Content(self._chunks(), "standard input", self._options, live=True), 0):
            yield records, Progress()
            if stop.is_set():
                return

    def _chunks(self) -> Iterator[bytes]:
        """Hands on what has come whenever the pipe pauses, and at least twice a second."""
        due = time.monotonic() + 0.5
        while True:
            if self._ready(POLL_SECONDS):
                if not (chunk := os.read(self._descriptor, CHUNK_BYTES)):
                    return
                yield chunk
                if time.monotonic() < due and self._ready(0.02):
                    continue
            yield b""
            due = time.monotonic() + 0.5

    def _ready(self, seconds: float) -> bool:
        return bool(select.select([self._descriptor], [], [], seconds)[0])


class FollowedFile(_Live):
    """Reads a file from its start and then as it grows, through rotation by renaming or by truncation."""

    can_wait = True

    def __init__(self, path: Path, options: ReadOptions) -> None:
        if path.is_dir():
            raise UserError(f"{path} is a folder: follow one file, or read the folder with socioscope replay")
        if path.exists() and not path.is_file():
            raise UserError(f"{path} is not a regular file: pipe it in and give - as the source")
        self.path, self._options = path, options
        self.name = f"file:{path.absolute()}"

    def _follow(self, position: Any, stop: Event, reading: Reading[T]) -> Iterator[tuple[T | None, Progress]]:
        at = msgspec.convert(position or {}, _Position)
        while not stop.is_set():
            try:
                for path, start in self._unread(at):
                    with path.open("rb", buffering=0) as file:
                        tail = _Tail(file, self.path if path == self.path else None, start, stop)
                        for records, at in tail.read(self._options, reading):
                            caught_up = ("",) if tail.idle and not tail.down else ()
                            mark = msgspec.structs.asdict(at)
                            yield records, Progress(caught_up=caught_up, down=tail.down, position=mark)
                            if stop.is_set():
                                return
            except _TruncatedError:
                continue
            except OSError as error:
                yield None, Progress(down=f"cannot read {self.path}: {error.strerror}")
                stop.wait(1)

    def _unread(self, at: _Position) -> list[tuple[Path, _Position]]:
        """The file that `at` is in, under whatever name it now has, and those that took its place."""
        if not at.size or _is_in(self.path, at):
            return [(self.path, at)]
        stem = self.path.name.partition(".")[0]
        kin = [path for path in self.path.parent.iterdir() if path.name.startswith(stem) and path.is_file()]
        rotated = next((path for path in kin if _is_in(path, at)), None)
        if rotated is None:
            structlog.get_logger().warning(
                "the followed file was replaced: reading it anew", path=str(self.path)
            )
            return [(self.path, _Position())]
        later = [
            (path.stat().st_mtime_ns, path)
            for path in kin
            if path.name.startswith((f"{self.path.name}.", f"{self.path.name}-"))
            and path.name[len(self.path.name) + 1 :][:1].isdecimal()
            and path.stat().st_mtime_ns > rotated.stat().st_mtime_ns
        ]
        return [(rotated, at), *((path, _Position()) for _, path in sorted(later)), (self.path, _Position())]


class _Tail:
    """One open file. It is waited on for as long as it is the one at `followed`."""

    def __init__(self, file: IO[bytes], followed: Path | None, start: _Position, stop: Event) -> None:
        self._file, self._followed, self._start, self._stop = file, followed, start, stop
        self._size = self._line_end = start.offset
        self._check = _check(file, self._size)
        self.idle = False
        self.down = ""

    def read(self, options: ReadOptions, reading: Reading[T]) -> Iterator[tuple[T | None, _Position]]:
        path, start = Path(str(self._file.name)), self._start
        if os.pread(self._file.fileno(), 4, 0) in BINARY_MARKS:
            raise UserError(f"{path} cannot be followed as it grows: read it with socioscope replay")
        content = Content(self._chunks(), str(path), options, path, live=True)
        if start.offset:
            content.start_within_lines()
        for records in reading(content, start.records):
            if content.is_plain_lines and content.records >= start.records:
                yield records, _Position(self._size, self._check, offset=self._line_end)
            else:
                yield records, _Position(self._size, self._check, records=max(start.records, content.records))

    def _chunks(self) -> Iterator[bytes]:
        while True:
            superseded = self._is_superseded()  # asked first, so that nothing written before is missed
            chunk = os.pread(self._file.fileno(), CHUNK_BYTES, self._size)
            if _check(self._file, self._size) != self._check:
                yield b""
                raise _TruncatedError
            if not chunk and superseded:
                self._line_end = self._size
                return
            if end := chunk.rfind(b"\n") + 1 or chunk.rfind(b"\r") + 1:
                self._line_end = self._size + end
            elif not chunk and self._ends_in_whole_record():
                self._line_end = self._size
                yield b"\n"
            self._size += len(chunk)
            self._check, self.idle = _check(self._file, self._size), not chunk
            yield chunk
            if not chunk:
                self.idle = False
                self._stop.wait(POLL_SECONDS)

    def _ends_in_whole_record(self) -> bool:
        """A JSON object that closes cannot be half-written, so it need not wait for its line end."""
        length = min(self._size - self._line_end, CHUNK_BYTES)
        return is_record(os.pread(self._file.fileno(), length, self._line_end).decode(errors="replace"))

    def _is_superseded(self) -> bool:
        """A writer may keep to the renamed file for a while, so the new one counts once it has content."""
        if self._followed is None:
            return True
        try:
            now = self._followed.stat()
        except FileNotFoundError:
            self.down = f"{self._followed} is gone"
            return False
        self.down = ""
        return now.st_size > 0 and not os.path.samestat(now, os.fstat(self._file.fileno()))


def _check(file: IO[bytes], size: int) -> int:
    span = min(size, _CHECKED_BYTES)
    return zlib.crc32(os.pread(file.fileno(), span, 0) + os.pread(file.fileno(), span, size - span))


def _is_in(path: Path, at: _Position) -> bool:
    with suppress(OSError), path.open("rb") as file:
        return _check(file, at.size) == at.check
    return False
