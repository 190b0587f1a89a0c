"""Posts from JSON messages, in whichever format each one is."""

import json
from collections.abc import Sequence
from types import ModuleType
from typing import Any

import msgspec

from socioscope.connectors import format_bluesky, format_mastodon, format_twitter, format_x
from socioscope.connectors.format_house import HouseReader
from socioscope.connectors.rejects import MAX_RECORD_BYTES, NO_TEXT, NOT_JSON, TOO_DEEP, TOO_LARGE, reject
from socioscope.connectors.source import ReadOptions
from socioscope.connectors.times import TimeReader
from socioscope.models.records import Batch

EXPECTED = (
    "Expected posts as JSON (Twitter v1.1, X v2, Bluesky Jetstream, Mastodon, or objects with a time and a "
    "text, whose paths --column can name), or a CSV, Parquet or xlsx table with a time and a text or a count"
)

# A format's `read(message, batch)` adds the message to the batch and returns True, or leaves the batch
# alone and returns False or raises ValueError. These keys only say which formats are worth trying.
_FORMATS: dict[ModuleType, set[str]] = {
    format_twitter: {"id_str", "delete", "status_withheld", *format_twitter.NOTICES},
    format_x: {
        *("data", "meta", "errors", "title", "action", "author_id", "__twarc"),
        *("edit_history_tweet_ids", "edit_history_post_ids"),
    },
    format_bluesky: {"time_us", "$type", "payload"},
    format_mastodon: {"account", "event"},
}
_WIRE_KEYS = set[str]().union(*_FORMATS.values())
_LISTS = {"statuses", "tweets", "posts", "results", "records", "items", "data"}


class Decoder:
    """Decodes the messages of one source. It is not safe to share between threads."""

    def __init__(self, options: ReadOptions, times: TimeReader | None = None) -> None:
        self._named = options.columns
        self._house = HouseReader(options.columns, times or TimeReader(options.date_order))
        self._usual: ModuleType | None = None  # tried first, on the bytes
        self._latest: ModuleType | HouseReader | None = None

    def decode(self, messages: Sequence[bytes], batch: Batch | None = None) -> Batch:
        """Never raises. A blank message is no record, and a page or a list is one for each post."""
        batch = batch or Batch()
        for message in messages:
            if len(message) > MAX_RECORD_BYTES:
                batch.rejects.append(reject(TOO_LARGE, message))
                continue
            try:
                if self._usual is not None and self._usual.read(message, batch):
                    continue
            except (ValueError, RecursionError):
                pass
            if message and not message.isspace():
                try:
                    self._recognise(message, batch)
                except RecursionError:
                    batch.rejects.append(reject(TOO_DEEP, message))
        if isinstance(self._latest, HouseReader):
            self._latest.finish(batch)
        elif self._latest:
            batch.format = self._latest.NAME
        return batch

    def _recognise(self, message: bytes, batch: Batch) -> None:
        try:
            record = msgspec.json.decode(message)
        except ValueError:
            self._repair(message, batch)
        else:
            self._read(record, message, batch)

    def _repair(self, message: bytes, batch: Batch) -> None:
        """Read server-sent events, and JSON with a stray byte, half an emoji, a raw tab or a NaN."""
        text = message.decode("utf-8-sig", "replace").lstrip("\0").strip()
        if text.startswith(("event:", ":thump", ":)")):
            return
        try:
            record = json.loads(text.removeprefix("data:"), strict=False, parse_constant=lambda _: None)
            if text.startswith("data:") and type(record) is int:
                record = {"event": "delete", "payload": str(record)}
            message = json.dumps(record, ensure_ascii=False).encode(errors="replace")
            record = json.loads(message)
        except ValueError:
            batch.rejects.append(reject(NOT_JSON, message))
        else:
            self._read(record, message, batch)

    def _read(self, record: Any, message: bytes, batch: Batch) -> None:
        if isinstance(record, dict):
            if not _WIRE_KEYS.isdisjoint(record) and self._read_wire(record, message, batch):
                return
            listed = (
                None if _LISTS.isdisjoint(record) or self._house.fits(record) else _listed_records(record)
            )
            if not listed:
                if self._house.read(record, batch):
                    self._usual, self._latest = None, self._house
                return
            record = format_x.flattened(record, listed)
        for item in record if isinstance(record, list) else [record]:
            if isinstance(item, dict):
                self._read(item, msgspec.json.encode(item), batch)
            else:
                batch.rejects.append(reject(NO_TEXT, item))

    def _read_wire(self, record: dict[str, Any], message: bytes, batch: Batch) -> bool:
        if self._named and self._house.has_named_paths(record):
            return False
        for wire, keys in _FORMATS.items():
            try:
                if not keys.isdisjoint(record) and wire.read(message, batch):
                    self._usual, self._latest = None if self._named else wire, wire
                    return True
            except ValueError:
                continue
        return False


def _listed_records(record: dict[str, Any]) -> list[Any]:
    """The records inside a wrapper such as a search response's {"statuses": [...]}."""
    for key in sorted(_LISTS):
        if type(items := record.get(key)) is list and items and type(items[0]) is dict:
            return items
    return []
