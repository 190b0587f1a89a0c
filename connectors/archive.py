"""Files and folders that are read to their end, in pieces that separate processes can take."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from threading import Event
from typing import Any, ClassVar

import structlog
from isal.isal_zlib import crc32

from socioscope.connectors.content import Content
from socioscope.connectors.decoder import EXPECTED
from socioscope.connectors.source import ReadOptions
from socioscope.connectors.streams import CHUNK_BYTES, read_chunks
from socioscope.models.errors import UserError
from socioscope.models.records import Batch, Progress

PIECE_BYTES = 32 << 20

_DATA_NAME = re.compile(r".*\.(jsonl?|ndjson|[ct]sv|parquet|xlsx?|ods)(\.(gz|zstd?|bz2|xz))?", re.IGNORECASE)
_NOT_DATA_NAME = re.compile(
    r"(\.|~\$|__MACOSX|_SUCCESS).*|(readme|licen[cs]e|copying|changelog)\b.*|.*\.(md|rst|py|ipynb|r|sh|html|toml)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Piece:
    """A whole file, a stripe of one, or a range of whole lines of a large JSON-lines file."""

    path: Path
    options: ReadOptions
    name: str
    size: int  # in bytes as stored
    start: int | None = None  # of a range
    stripe: tuple[int, int] = (0, 1)  # (k, n) takes the k-th of every n records

    can_wait: ClassVar[bool] = True
    keyword_filtered: ClassVar[bool] = False

    def stripes(self, count: int) -> list["Piece"]:
        """For a file that cannot be cut. Each stripe unpacks all of it, but decodes only its own records."""
        if count == 1:
            return [self]
        return [
            replace(self, name=f"{self.name}%{k}/{count}", size=(self.size + k) // count, stripe=(k, count))
            for k in range(count)
        ]

    def read(self, position: Any, stop: Event) -> Iterator[Batch]:
        """The position is the number of records read. The batches' `bytes_read` add up to `size`."""
        content, reported = self._content(), 0
        for batch in content.batches(position or 0):
            used = min(self.size, content.stream.stored_bytes // self.stripe[1])
            batch.progress, reported = Progress(position=content.records, bytes_read=used - reported), used
            yield batch
            if stop.is_set():
                return
        if reported < self.size:
            yield Batch(progress=Progress(position=content.records, bytes_read=self.size - reported))

    def messages(self, position: Any, stop: Event) -> Iterator[tuple[list[bytes], Progress]]:
        """The records as JSON messages, for a relay."""
        content = self._content()
        for messages in content.messages(position or 0):
            yield messages, Progress(position=content.records)
            if stop.is_set():
                return

    def _content(self) -> Content:
        if self.start is None:
            return Content(
                read_chunks(self.path), str(self.path), self.options, self.path, stripe=self.stripe
            )
        content = Content(
            read_chunks(self.path, self.start, self.size), str(self.path), self.options, self.path
        )
        content.start_within_lines()
        return content


def find_pieces(paths: Iterable[Path | str], options: ReadOptions) -> list[Piece]:
    """The pieces of these files and of the data files anywhere in these folders, each file once."""
    paths = [Path(path) for path in paths]
    files: dict[Path, Path] = {}
    for path in paths:
        if not path.exists():
            raise UserError(f"{path} does not exist")
        for file in _data_files(path, options) if path.is_dir() else [path]:
            files.setdefault(file.resolve(), file)
    try:
        pieces = [piece for file in files.values() for piece in _pieces(file, options)]
    except OSError as error:
        raise UserError(f"cannot read {error.filename}: {error.strerror}") from error
    if not any(piece.size for piece in pieces):
        raise UserError(f"there is no data in {', '.join(map(str, paths[:5]))}. {EXPECTED}")
    return pieces


def _data_files(folder: Path, options: ReadOptions) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise UserError(f"cannot read {error.filename}: {error.strerror}")

    seen = set()
    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        if (real := Path(parent).resolve()) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__MACOSX")))
        for path in sorted(Path(parent, name) for name in names if not _NOT_DATA_NAME.fullmatch(name)):
            if path.is_file() and (_DATA_NAME.fullmatch(path.name) or _holds_records(path, options)):
                yield path


def _holds_records(path: Path, options: ReadOptions) -> bool:
    try:
        _recognised(path, options)
    except UserError:
        structlog.get_logger().warning("skipped a file that is not data", path=str(path))
        return False
    return True


def _recognised(path: Path, options: ReadOptions) -> Content:
    content = Content(read_chunks(path), str(path), options, path)
    while not content.recognise():
        continue
    return content


def _pieces(path: Path, options: ReadOptions) -> Iterator[Piece]:
    if not path.is_file():
        raise UserError(f"{path} is not a regular file. Give - to read standard input")
    size = path.stat().st_size
    with path.open("rb") as file:
        cuts = [0]
        if size > PIECE_BYTES * 3 // 2 and _recognised(path, options).is_plain_lines:
            while cuts[-1] + PIECE_BYTES * 3 // 2 < size:
                file.seek(cuts[-1] + PIECE_BYTES)
                while (line := file.readline(CHUNK_BYTES)) and not line.endswith(b"\n"):
                    continue
                cuts.append(file.tell())
        ranges = list(pairwise(sorted({*cuts, size}))) or [(0, 0)]
        for start, end in ranges:
            # Samples stand for the whole, so that the file is not read twice.
            digest = crc32(b"%d" % (end - start))
            for offset in [
                *range(start, end, max(1 << 14, (end - start) // 64)),
                max(start, end - (1 << 14)),
            ]:
                file.seek(offset)
                digest = crc32(file.read(min(1 << 14, end - offset)), digest)
            name = f"file:{path.resolve()}@{start}#{digest:08x}"
            yield Piece(path, options, name, end - start, start if len(ranges) > 1 else None)
