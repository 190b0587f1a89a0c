"""The header and rows of a table as people save it: CSV in any dialect, Parquet or a spreadsheet."""

import io
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice, repeat
from pathlib import Path
from typing import IO, Any

from socioscope.connectors.delimited import DELIMITERS, first_rows, split_rows, text_lines
from socioscope.connectors.headers import header_key
from socioscope.connectors.rejects import CUT_SHORT
from socioscope.connectors.source import NotRecords
from socioscope.connectors.streams import (
    FREE_EXPANSION_BYTES,
    MAX_EXPANSION,
    TABLE_ENCODINGS,
    Stream,
    read_chunks,
)
from socioscope.connectors.values import cell_text
from socioscope.models.records import Reject

BLOCK_ROWS = 2_000
HEADER_ROWS = 30  # the header is among the first so many rows that are not empty
MAX_COLUMNS = 2_000
MAX_WHOLE_BYTES = 1 << 30  # of what must be held whole: a workbook, or Parquet that is piped or compressed
BINARY_MARKS = _PARQUET, _ZIP, _XLS = b"PAR1", b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
MAX_WORKBOOK_CELLS = 50_000_000
_CONVINCING_HEADERS = 4
_FILLED_CELL = re.compile(rb'<c r="([A-Z]{1,3})(\d{1,9})"[^<>/]*>')

Block = Sequence[Sequence[str] | Reject]


@dataclass
class Table:
    """It can be read once, through `rows` or `blocks`."""

    stream: Stream
    format: str
    header: list[str]
    # Given the columns that are wanted, yields rows of text cells, each with a spare empty one at its end.
    blocks: Callable[[Collection[int]], Iterator[Block]]
    decimal_comma: bool = False

    def column(self, *names: str) -> int | None:
        """The index of the first of these headers that is there, whatever its case and punctuation."""
        keys = [header_key(name) for name in self.header]
        return next((keys.index(key) for key in map(header_key, names) if key in keys), None)

    @property
    def rows(self) -> Iterator[list[str]]:
        """Stripped cells, as many as there are headers. A broken row raises UserError."""
        rows = (row for block in self.blocks(range(len(self.header))) for row in block)
        for number, row in enumerate(rows, 1):
            if isinstance(row, Reject):
                raise self.stream.refuse(f"is broken in row {number} under the header: {row.reason}")
            yield [cell.strip() for cell in row[:-1]]
        if self.stream.cut_short:
            raise self.stream.refuse("is cut short or corrupt")


def read_table(path: Path, *, expected: Iterable[str] = (), encoding: str | None = None) -> Table:
    """Open a table. `expected` are headers that it may have, which help to tell its header from a title."""
    stream = Stream(read_chunks(path), str(path))
    while not stream.grow_head():
        continue
    table = open_table(stream, path, {header_key(name) for name in expected}, encoding)
    if not table.header:
        raise stream.refuse("is empty: expected a table with a row of headers")
    return table


def open_table(stream: Stream, path: Path | None, known: Collection[str], encoding: str | None) -> Table:
    """The table whose head has been read. `path` is where it can be read out of order, if anywhere."""
    if stream.head.startswith(_PARQUET):
        table = _parquet(stream, path if path and not stream.compressed else _whole(stream))
    elif stream.head.startswith((_ZIP, _XLS)):
        table = _workbook(stream, _whole(stream), known)
    else:
        table = _delimited(stream, known, stream.encoding(encoding, TABLE_ENCODINGS))
    if len(table.header) > MAX_COLUMNS:
        raise stream.refuse(f"has more than {MAX_COLUMNS:,} columns")
    return table


def _find_header(rows: Sequence[Sequence[str]], known: Collection[str]) -> tuple[tuple[int, ...], int]:
    """How well the best of these rows would do as their header, and its index."""
    widths = Counter(map(len, rows))
    filled = [sum(map(bool, row)) for row in rows]

    def score(index: int) -> tuple[int, ...]:
        cells = [cell.strip() for cell in rows[index][:MAX_COLUMNS] if cell.strip()]
        names = {header_key(cell) for cell in cells if len(cell) < 100 and not cell.endswith(":")}
        below = max(filled[index + 1 :], default=0)
        spans = filled[index] >= min(below, max(2, below - 1))
        in_words = not any(cell.endswith(":") for cell in cells) and not all(
            c[0].isdigit() for c in cells[1:2]
        )
        hits = len(names.intersection(known))
        return hits * (hits > 1 or spans), spans and (in_words or len(cells) != 2), len(cells) > 1

    index = max(range(len(rows)), key=score)
    hits, *shape = score(index)
    return (hits, *shape, widths[len(rows[index])], -index), index


def _delimited(stream: Stream, known: Collection[str], encoding: str) -> Table:
    text = stream.head[: 1 << 18].decode(encoding, "replace")
    lines = text_lines(text.removeprefix("\ufeff").encode())
    if not stream.ended and len(lines) > 1:
        lines = [line for line in lines if line.endswith("\n")]
    if "\0" in "".join(lines[:1]):
        raise NotRecords(
            f"{stream.label} is not text. Expected JSON, CSV, Parquet or xlsx, plain or compressed"
        )
    readings = []
    for delimiter in DELIMITERS:
        if rows := list(first_rows(lines, delimiter, HEADER_ROWS)):
            score, index = _find_header([row for row, _ in rows], known)
            readings.append((score, delimiter, *rows[index]))
            if score[0] >= _CONVINCING_HEADERS:
                break
    _, delimiter, header, end = max(readings, key=lambda reading: reading[0], default=((), ",", [], 0))
    header = [name.strip() for name in header]
    return Table(
        stream,
        ("TSV" if delimiter == "\t" else "CSV") + f" in {encoding}" * (not encoding.startswith("utf")),
        header,
        lambda _: split_rows(stream, encoding, delimiter, len(header), end),
        decimal_comma=delimiter == ";",
    )


def _whole(stream: Stream) -> IO[bytes]:
    content = io.BytesIO()
    for chunk in stream.chunks():
        if content.write(chunk) and content.tell() > MAX_WHOLE_BYTES:
            raise stream.refuse(f"is over {MAX_WHOLE_BYTES >> 30} GB, too large to hold in memory")
    content.seek(0)
    return content


def _parquet(stream: Stream, source: Path | IO[bytes]) -> Table:
    import pyarrow as pa
    from pyarrow import parquet

    def flat(table: Any) -> Any:
        return (
            flat(table.flatten()) if any(pa.types.is_struct(kind) for kind in table.schema.types) else table
        )

    def cells(column: Any) -> list[str]:
        if pa.types.is_nested(column.type) or pa.types.is_floating(column.type):
            return list(map(cell_text, column.to_pylist()))
        if pa.types.is_timestamp(column.type):
            column = column.cast(pa.timestamp(column.type.unit))  # without its zone it is UTC
        return list(column.cast(pa.large_string()).fill_null("").to_pylist())

    def blocks(wanted: Collection[int]) -> Iterator[Block]:
        names = {header[index] for index in wanted}
        size = source.stat().st_size if isinstance(source, Path) else 0
        needed = [top for top in file.schema_arrow.names if any(f"{n}.".startswith(f"{top}.") for n in names)]
        done = 0
        try:
            for batch in file.iter_batches(BLOCK_ROWS, columns=needed, use_threads=False):
                part, done = flat(pa.table(batch)), done + len(batch)
                stream.stored_bytes = max(stream.stored_bytes, size * done // max(1, file.metadata.num_rows))
                columns = [cells(part[name]) if name in names else repeat("") for name in header]
                yield list(zip(*columns, repeat("", len(batch)), strict=False))
        except (pa.ArrowException, OSError, KeyError, ValueError):
            yield [Reject(CUT_SHORT, f"after row {done:,} of {file.metadata.num_rows:,}")]

    try:
        file = parquet.ParquetFile(source)
        header = list(flat(file.schema_arrow.empty_table()).column_names)
    except (pa.ArrowException, OSError, ValueError) as error:
        raise stream.refuse("is a Parquet file that is cut short or corrupt") from error
    return Table(stream, "Parquet", header, blocks)


def _workbook(stream: Stream, content: IO[bytes], known: Collection[str]) -> Table:
    """The sheet whose header is the most familiar, with any others that have the same header."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        if stream.head.startswith(_ZIP):
            _check_size(stream, zipfile.ZipFile(content))
        content.seek(0)
        book = CalamineWorkbook.from_filelike(content)
        sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names]
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise stream.refuse("is not a readable workbook. If it is a zip archive, unpack it first") from error
    found = []
    for sheet in filter(lambda sheet: sheet.height, sheets):
        texts = ([*map(cell_text, row), ""] for row in sheet.iter_rows())
        rows = (row for row in texts if any(map(str.strip, row)))
        if first := list(islice(rows, HEADER_ROWS)):
            score, index = _find_header(first, known)
            found.append(
                (score[0], [name.strip() for name in first[index][:-1]], chain(first[index + 1 :], rows))
            )
    header = max(found, key=lambda sheet: sheet[0])[1] if found else []
    body = chain.from_iterable(rest for _, names, rest in found if names == header)
    return Table(stream, "spreadsheet", header, lambda _: iter(lambda: list(islice(body, BLOCK_ROWS)), []))


def _check_size(stream: Stream, archive: zipfile.ZipFile) -> None:
    """A sheet is held as a full grid, so one value in a far corner could take all the memory."""
    expanded = sum(member.file_size for member in archive.infolist())
    if expanded > min(MAX_WHOLE_BYTES, max(FREE_EXPANSION_BYTES, MAX_EXPANSION * stream.stored_bytes)):
        raise stream.refuse(f"expands to {expanded >> 20:,} MB, too much for a workbook: save it as CSV")
    cells = 0
    for name in filter(lambda name: name.startswith("xl/worksheets/"), archive.namelist()):
        last_row, columns = 0, set()
        for cell in _FILLED_CELL.finditer(archive.read(name)):
            columns.add(cell[1])
            last_row = max(last_row, int(cell[2]))
        widths = (sum((letter - 64) * 26**n for n, letter in enumerate(column[::-1])) for column in columns)
        cells += last_row * max(widths, default=0)
    if cells > MAX_WORKBOOK_CELLS:
        raise stream.refuse(
            f"spans {cells:,} cells, over the limit of {MAX_WORKBOOK_CELLS:,}: save it as CSV"
        )
