"""Copying a source's messages into a topic, at least once, across restarts."""

import os
import time
from collections.abc import Iterator
from pathlib import Path
from threading import Event
from typing import Any, Protocol

import msgspec
import structlog

from socioscope.connectors.kafka_writer import TopicWriter
from socioscope.models.errors import UserError
from socioscope.models.records import Progress
from socioscope.models.windows import format_time

log = structlog.get_logger()

_FORMAT = 1
_REPORT_SECONDS = 60


class Relayable(Protocol):
    @property
    def name(self) -> str: ...

    def messages(self, position: Any, stop: Event) -> Iterator[tuple[list[bytes], Progress]]: ...


class _Bookmark(msgspec.Struct):
    format: int
    position: Any


def relay(source: Relayable, writer: TopicWriter, bookmark: Path, stop: Event, *, once: bool) -> None:
    """The bookmark moves only past messages that the brokers have acknowledged."""
    position, down, reported, too_large = _load(bookmark), "", time.monotonic(), 0
    # The topic comes first, so that nothing is taken from a billed stream with nowhere to go.
    if not writer.write([], stop):
        return
    for messages, progress in source.messages(position, stop):
        if messages and not writer.write(messages, stop):
            return
        if progress.position != position:
            _save(bookmark, position := progress.position)
            if acknowledge := getattr(source, "acknowledge", None):
                acknowledge(position)
        for start, end in progress.gaps:
            log.warning("posts were lost", source=source.name, start=format_time(start), end=format_time(end))
        if progress.down and progress.down != down:
            log.warning("the source is down", why=progress.down)
        elif down and not progress.down:
            log.info("the source is back")
        down = progress.down
        if writer.too_large > too_large:
            log.warning(
                "messages are over the topic's max.message.bytes", skipped=writer.too_large - too_large
            )
            too_large = writer.too_large
        if time.monotonic() - reported > _REPORT_SECONDS:
            log.info("relaying", written=writer.written)
            reported = time.monotonic()
        if once and set(progress.caught_up) >= set(progress.lanes):
            stop.set()


def _load(bookmark: Path) -> Any:
    if not bookmark.exists():
        return None
    try:
        stored = msgspec.json.decode(bookmark.read_bytes(), type=_Bookmark)
    except ValueError:
        raise UserError(f"{bookmark} is damaged: delete it to relay from the beginning") from None
    if stored.format != _FORMAT:
        raise UserError(f"{bookmark} was written by a newer socioscope")
    return stored.position


def _save(bookmark: Path, position: Any) -> None:
    partial = bookmark.with_suffix(".partial")
    with partial.open("wb") as file:
        file.write(msgspec.json.encode(_Bookmark(_FORMAT, position)))
        file.flush()
        os.fsync(file.fileno())
    partial.replace(bookmark)
