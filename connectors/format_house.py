"""House JSON: any object whose keys, at any depth, are common names or are given by `--column`."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from socioscope.connectors.headers import find_fields, header_key, is_usable
from socioscope.connectors.rejects import NO_TEXT, NO_TIME, reject
from socioscope.connectors.rows import RowReader, mark_dates_only
from socioscope.connectors.source import Field
from socioscope.connectors.times import TimeReader
from socioscope.connectors.values import cell_text
from socioscope.models.records import Batch

MAX_DEPTH = 8  # of the keys that are looked at
MAX_KEYS = 2_000
_ENVELOPES = ("data.", "payload.", "post.", "tweet.", "record.", "value.", "_source.")


class HouseReader:
    def __init__(self, named: Mapping[Field, str], times: TimeReader) -> None:
        self._named = named
        self._times = times
        self._reader = lru_cache(maxsize=256)(self._new_reader)
        self._located = False  # in any record so far, since empty keys are often left out
        self._latest: RowReader | None = None

    def has_named_paths(self, record: dict[str, Any]) -> bool:
        keys = set(map(header_key, flatten(record, self._named)))
        return all(header_key(path) in keys for path in self._named.values())

    def fits(self, record: dict[str, Any]) -> bool:
        return self._reader(tuple(flatten(record, self._named)))[0] is not None

    def read(self, record: dict[str, Any], batch: Batch) -> bool:
        """Add the record to the batch, and say whether it had the keys of a post or a count."""
        cells = flatten(record, self._named)
        reader, text_column = self._reader(tuple(cells))
        row = [*cells.values(), ""]
        if reader is None or row[text_column] is None:
            batch.rejects.append(reject(NO_TIME if reader is None and text_column >= 0 else NO_TEXT, record))
            return False
        self._latest = reader
        self._located |= reader.located
        reader.read([[cell if type(cell) is str else cell_text(cell) for cell in row]], batch)
        return True

    def finish(self, batch: Batch) -> None:
        if self._latest:
            batch.format = f"JSON {self._latest.description}"
        for post in batch.posts if self._located else ():
            post.has_location_fields = True
        mark_dates_only(batch)

    def _new_reader(self, paths: tuple[str, ...]) -> tuple[RowReader | None, int]:
        """The reader of records with these keys, if there is one, and the column of their text."""
        fields = find_fields(paths, self._named)
        for envelope in _ENVELOPES:
            if any(path.startswith(envelope) for path in paths):
                named = {field: path.removeprefix(envelope) for field, path in self._named.items()}
                inner = find_fields([path.removeprefix(envelope) for path in paths], named)
                fields = inner if is_usable(inner) and len(inner) > len(fields) else fields
        reader = RowReader(paths, fields, self._times) if is_usable(fields) else None
        return reader, fields.get("text", fields.get("long_text", -1))


def flatten(record: dict[str, Any], named: Mapping[Field, str]) -> dict[str, Any]:
    """The record's values by dotted path. A list is one value, unless a named path leads into it."""
    if not named and len(record) < MAX_KEYS and dict not in map(type, record.values()):
        return record
    cells: dict[str, Any] = {}

    def visit(items: Any, prefix: str, depth: int) -> None:
        for key, value in items:
            if len(cells) >= MAX_KEYS:
                return
            path = f"{prefix}{key}"
            if type(value) is dict:
                if depth < MAX_DEPTH:
                    visit(value.items(), f"{path}.", depth + 1)
            elif type(value) is list and any(
                name.startswith((f"{path}.", f"{path}[")) for name in named.values()
            ):
                visit(enumerate(value[:10]), f"{path}.", depth + 1)
            else:
                cells[path] = value

    visit(record.items(), "", 1)
    return cells
