"""From a file's stored bytes to whole lines of UTF-8, a chunk at a time.

An empty chunk means that a live source has nothing more for now, and every step passes it on.
"""

import codecs
import sys
from collections.abc import Callable, Iterable, Iterator
from importlib import import_module
from io import BufferedReader
from itertools import chain
from pathlib import Path
from typing import Any

from charset_normalizer import from_bytes

from socioscope.connectors.rejects import MAX_RECORD_BYTES
from socioscope.models.errors import UserError

CHUNK_BYTES = 1 << 18  # larger chunks are slower, as each then needs fresh pages from the system
HEAD_BYTES = 1 << 20
MAX_EXPANSION = 500  # real posts compress about tenfold
FREE_EXPANSION_BYTES = 64 << 20
# What each kind of file may be in. More candidates would only be mistaken for these.
JSON_ENCODINGS = ["utf_8", "utf_16", "utf_32"]
LINE_ENCODINGS = [*JSON_ENCODINGS, "cp1252"]
TABLE_ENCODINGS = [*LINE_ENCODINGS, "utf_16_le", "utf_16_be"]

# Each decompressor, and how much it is fed at once so that no single step can fill the memory.
# They are imported on use, since Python can be built without bz2 and lzma.
_CODECS: dict[tuple[bytes, ...], tuple[Callable[[], Any], int]] = {
    (b"\x1f\x8b",): (lambda: import_module("isal.isal_zlib").decompressobj(31), 4096),
    (b"\x28\xb5\x2f\xfd", b"\x50\x2a\x4d\x18"): (
        lambda: import_module("zstandard").ZstdDecompressor(max_window_size=1 << 31).decompressobj(),
        2048,
    ),
    tuple(b"BZh%d1AY" % level for level in range(1, 10)): (
        lambda: import_module("bz2").BZ2Decompressor(),
        64,
    ),
    (b"\xfd7zXZ\0",): (lambda: import_module("lzma").LZMADecompressor(), 4096),
}


def read_chunks(path: Path, start: int = 0, size: int = sys.maxsize) -> Iterator[bytes]:
    try:
        with path.open("rb") as file:
            file.seek(start)
            while chunk := file.read(min(CHUNK_BYTES, size)):
                size -= len(chunk)
                yield chunk
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from error


class Stream:
    """The content of stored bytes, decompressed if need be, whose head can be seen before it is read."""

    def __init__(self, stored: Iterable[bytes], label: str) -> None:
        self.label = label
        self.stored_bytes = 0  # used so far
        self.compressed = False
        self.cut_short = False  # the compressed data broke off, so its last line is not whole
        self.misfit = False  # a table had bytes that are no letters in its encoding
        self.head = b""
        self.ended = False  # the head is all there is
        self._chunks = self._unpack(iter(stored))

    def grow_head(self) -> bool:
        """Read until the head is full or all there is, and say so, or until the source is idle."""
        for chunk in self._chunks:
            self.head += chunk
            if len(self.head) >= HEAD_BYTES or not chunk:
                return len(self.head) >= HEAD_BYTES
        self.ended = True
        return True

    def refuse(self, fault: str) -> UserError:
        return UserError(f"{self.label} {fault}")

    def chunks(self) -> Iterator[bytes]:
        return chain([self.head], self._chunks)

    def encoding(self, named: str | None, candidates: list[str]) -> str:
        if named:
            return _known_encoding(named)
        end = len(self.head) if self.ended else max(0, *map(self.head.rfind, b"\n\r,"))
        whole_letters = self.head[: end + end % 2]
        best = from_bytes(whole_letters, cp_isolation=candidates).best()
        return codecs.lookup(best.encoding if best else "utf-8").name

    def utf8(self, encoding: str) -> Iterator[bytes]:
        if encoding == "utf-8":
            yield from (chunk.removeprefix(codecs.BOM_UTF8) for chunk in self.chunks())
            return
        decoder = codecs.getincrementaldecoder(encoding)("replace")
        try:
            for chunk in self.chunks():
                yield decoder.decode(chunk).encode(errors="replace")
        except UnicodeError as error:
            raise self.refuse(f"is not in the encoding {encoding}") from error

    def whole_lines(self, encoding: str) -> Iterator[bytes]:
        """Runs of whole lines. Of a line over the size limit, only enough is kept to show that it is."""
        rest = b""
        for chunk in self.utf8(encoding):
            end = chunk.rfind(b"\n") + 1 or chunk.rfind(b"\r") + 1
            if end:
                lines, rest = rest + memoryview(chunk)[:end], chunk[end:]
                yield lines
            elif not chunk:
                yield chunk
            elif len(rest) <= MAX_RECORD_BYTES:
                rest += chunk
        if rest and not self.cut_short:
            yield rest

    def _unpack(self, stored: Iterator[bytes]) -> Iterator[bytes]:
        first = b""
        for chunk in stored:
            first += chunk
            if len(first) >= 8:
                break
            yield b""
        stored = chain([first], stored)
        for marks, (start, step) in _CODECS.items():
            if first.startswith(marks):
                self.compressed = True
                yield from self._decompress(stored, start, step)
                return
        for chunk in stored:
            self.stored_bytes += len(chunk)
            yield chunk

    def _decompress(self, stored: Iterator[bytes], start: Callable[[], Any], step: int) -> Iterator[bytes]:
        member, expanded, content = None, 0, bytearray()
        for chunk in stored:
            for offset in range(0, len(chunk), step):
                data = chunk[offset : offset + step]
                self.stored_bytes += len(data)
                while data := data if member else data.lstrip(b"\0"):  # members may be padded
                    member = member or start()
                    try:
                        content += member.decompress(data)
                    except Exception:  # each library has its own error for corrupt data
                        self.cut_short = True
                        yield bytes(content)
                        return
                    member, data = (None, member.unused_data) if member.eof else (member, b"")
                if expanded + len(content) > max(FREE_EXPANSION_BYTES, MAX_EXPANSION * self.stored_bytes):
                    raise self.refuse(
                        f"expands more than {MAX_EXPANSION}-fold, as no file of posts does. "
                        "If it is sound, decompress it first"
                    )
                # While the ratio is suspect nothing is handed on, so that a bomb is refused unread.
                while CHUNK_BYTES <= len(content) <= MAX_EXPANSION * self.stored_bytes - expanded:
                    yield bytes(content[:CHUNK_BYTES])
                    del content[:CHUNK_BYTES]
                    expanded += CHUNK_BYTES
            if content or not chunk:
                yield bytes(content)
                expanded += len(content)
                content.clear()
        self.cut_short = member is not None


def arriving_lines(file: BufferedReader, encoding: str | None) -> Iterator[list[str]]:
    """The lines of a text file or a pipe in runs, so that a person typing is answered at once."""
    reads = iter(lambda: file.read1(CHUNK_BYTES), b"")
    stream = Stream((part for chunk in reads for part in (chunk, b"")), "the input")
    while not (stream.grow_head() or stream.head):
        continue
    for run in filter(None, stream.whole_lines(stream.encoding(encoding, LINE_ENCODINGS))):
        yield [line.decode(errors="replace") for line in run.splitlines()]


def _known_encoding(name: str) -> str:
    try:
        "a".encode(name)
    except (LookupError, ValueError) as error:
        raise UserError(f"--encoding {name} is not known: try utf-8, utf-16 or windows-1252") from error
    return codecs.lookup(name).name
