"""Rows of CSV and its relatives, in which one broken row costs no other."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from socioscope.connectors.rejects import BROKEN_ROW, MAX_RECORD_BYTES, TOO_LARGE, reject
from socioscope.connectors.streams import Stream
from socioscope.models.records import Reject

DELIMITERS = ",\t;|"
MAX_CELL_CHARS = 1 << 20
MAX_OPEN_LINES = 100  # that a live source may leave inside a quote before the quote is taken as stray
_TIME_OR_ID = re.compile(r"(\w+ ){0,2}\d[\d/.:, -]{5}")

csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARS))


def text_lines(data: bytes) -> list[str]:
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    # Decoded one by one, most lines stay ASCII, which is the fastest to split.
    return [line.decode(errors="replace") for line in io.BytesIO(data)]


def first_rows(lines: Iterable[str], delimiter: str, limit: int) -> Iterator[tuple[list[str], int]]:
    """Each of the first rows, with the number of lines up to its end."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    try:
        for row in islice(filter(any, reader), limit):
            yield row, reader.line_num
    except csv.Error:
        return


def split_rows(
    stream: Stream, encoding: str, delimiter: str, width: int, skip_lines: int
) -> Iterator[list[list[str] | Reject]]:
    """Blocks of rows, each of `width` cells and a spare empty one."""
    held: list[str] = []
    typed = True  # until a doubled quote shows that a program wrote it, whose quotes are never stray
    for run in stream.whole_lines(encoding):
        typed = typed and b'""' not in run
        lines = text_lines(run)
        stream.misfit |= any("\ufffd" in line for line in lines) and "\ufffd".encode() not in run
        lines, skip_lines = held + lines[skip_lines:], max(0, skip_lines - len(lines))
        rows, held = _split(lines, delimiter, width, typed, final=not run and len(held) > MAX_OPEN_LINES)
        if rows or not run:
            yield rows
    if held and not stream.cut_short:
        yield _split(held, delimiter, width, typed, final=True)[0]


def _split(
    lines: list[str], delimiter: str, width: int, typed: bool, *, final: bool
) -> tuple[list[list[str] | Reject], list[str]]:
    """The rows, and the lines of a last one whose quote may yet close."""
    rows: list[list[str] | Reject] = []
    done = reread = 0
    while done < len(lines):
        start = done
        remaining = map(lines.__getitem__, range(start, len(lines)))
        reader = csv.reader(remaining, delimiter=delimiter, strict=True, skipinitialspace=True)
        try:
            for row in reader:
                end = start + reader.line_num
                if len(row) != width:
                    if any(row[width:]) or (len(row) < width and end > done + 1):
                        break
                    row = (row + [""] * width)[:width]
                elif typed and end > done + 1 and _are_rows(lines[done], lines[end - 1], delimiter, width):
                    break
                done = end
                if any(map(str.strip, row)):
                    row.append("")
                    rows.append(row)
            else:
                break
        except csv.Error as error:
            if not final and "end of data" in str(error) and sum(map(len, lines[done:])) <= MAX_RECORD_BYTES:
                return rows, lines[done:]
        # The lines that a stray quote swallowed are read again, unless that keeps happening.
        reread += start + reader.line_num - done
        end = done + 1 if reread < 10 * len(lines) else start + reader.line_num
        rows += [_mend(line, delimiter, width) for line in lines[done:end] if not line.isspace()]
        done = end
    return rows, []


def _are_rows(first: str, last: str, delimiter: str, width: int) -> bool:
    """Whether the ends of one quoted row are each a whole row, with a time or an id in the same column."""
    one, other = (_mend(line, delimiter, width) for line in (first, last))
    if isinstance(one, Reject) or isinstance(other, Reject):
        return False
    return any(_TIME_OR_ID.match(a) and _TIME_OR_ID.match(b) for a, b in zip(one, other, strict=True))


def _mend(line: str, delimiter: str, width: int) -> list[str] | Reject:
    """Read alone a line whose quotes are missing, stray, unescaped or escaped with backslashes."""
    line = line.rstrip("\n")
    escaped: list[dict[str, Any]] = [{"escapechar": "\\"}] if '\\"' in line else []
    for dialect in (*escaped, {}, {"quoting": csv.QUOTE_NONE}):
        try:
            row = next(csv.reader([line], delimiter=delimiter, **dialect))
        except csv.Error:
            return reject(TOO_LARGE, line[:200].encode())
        if len(row) == width:
            return [*row, ""]
    # People put a space after a comma in what they write, and none after one that ends a cell.
    if '"' not in line and len(row := re.split(f"{re.escape(delimiter)}(?! )", line)) == width:
        return [*row, ""]
    return reject(BROKEN_ROW, line[:200].encode())
