"""Where the records of a JSON file begin and end."""

import io
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Literal

import msgspec
import numpy as np

from socioscope.connectors.rejects import MAX_RECORD_BYTES
from socioscope.connectors.streams import Stream

_OPENING = re.compile(r'\s*(\[\s*[\[{\]]|\{\s*["}])')
_COMMENTS = re.compile(r"\A(?:(?:#|//|```).*\n)+")
_LINES_TRIED = 200


def json_layout(head: str) -> Literal["lines", "objects"] | None:
    """Whether a file that starts so has a record a line, records in an array or laid out, or no JSON."""
    head, line_end = _COMMENTS.sub("", head, count=1), "\n" if "\n" in head else "\r"
    opening = _OPENING.match(head)
    first = head.lstrip().partition(line_end)[0].rstrip()
    is_spread = bool(opening) and (first.startswith("[") or first.endswith(("{", "[", ",")))
    lines = head.split(line_end, _LINES_TRIED)[:_LINES_TRIED]
    records = (line for line in lines if is_record(line.removeprefix("data:").removeprefix(" ")))
    # In an array, only the last record has no comma after it.
    if next(islice(records, is_spread, None), None):
        return "lines"
    if not opening:
        return None
    return "objects" if is_spread or "}{" in first else "lines"


def split_lines(runs: Iterable[bytes]) -> Iterator[list[bytes]]:
    for run in runs:
        # readlines is several times faster than split.
        yield io.BytesIO(run).readlines() if b"\n" in run else run.splitlines()


def split_objects(stream: Stream, encoding: str) -> Iterator[list[bytes]]:
    """The outermost objects, in an array or not, and whatever else stands between them."""
    rest = b""
    for chunk in stream.utf8(encoding):
        rest += chunk
        messages, done = [], 0
        for start, end in _object_spans(rest) if chunk else ():
            messages += [*_strays(rest[done:start]), rest[start:end]]
            done = end
        rest = rest[done:]
        if len(rest) > MAX_RECORD_BYTES:
            raise stream.refuse(
                f"has a JSON value over {MAX_RECORD_BYTES >> 20} MB, or an unclosed quote or brace. "
                "Write it with one post a line"
            )
        if messages or not chunk:
            yield messages
    if not stream.cut_short:
        yield [rest.lstrip(b"[], \t\r\n")] if b"{" in rest else _strays(rest)


def _strays(gap: bytes) -> list[bytes]:
    return re.findall(rb'"(?:[^"\\]|\\.)*+"?|[^\[\],\s]+', gap)


def _object_spans(data: bytes) -> Iterator[tuple[int, int]]:
    codes = np.frombuffer(data.replace(b"\\\\", b"__").replace(b'\\"', b"__"), np.uint8)
    quotes = np.flatnonzero(codes == ord('"'))
    braces = np.flatnonzero((codes == ord("{")) | (codes == ord("}")))
    braces = braces[np.searchsorted(quotes, braces) % 2 == 0]
    opens = codes[braces] == ord("{")
    depth = np.cumsum(np.where(opens, 1, -1))
    outer = depth - np.minimum.accumulate(np.minimum(depth, 0))  # a stray closing brace closes nothing
    before = np.concatenate([[0], outer])[:-1]
    starts, ends = braces[opens & (before == 0)], braces[~opens & (before == 1)] + 1
    return zip(starts.tolist(), ends.tolist(), strict=False)


def is_record(line: str) -> bool:
    if not line.startswith(('{"', '{ "')):
        return False
    try:
        msgspec.json.decode(line)
    except (ValueError, RecursionError):
        return False
    return True
