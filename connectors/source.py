"""The contract that every source of posts keeps."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from threading import Event
from typing import Any, Literal, Protocol

from socioscope.connectors.times import DateOrder
from socioscope.models.errors import UserError
from socioscope.models.records import Batch

Field = Literal[
    "id",
    "time",
    "author",
    "text",
    "location",
    "lat",
    "lon",
    "place",
    "lang",
    "count",
    "total",
    "signal",
    "region",
]


class NotRecords(UserError):
    """A file that is plainly neither posts nor counts, which a reader of its folder may pass over."""


@dataclass(frozen=True)
class ReadOptions:
    """What a user can say about records whose content does not explain itself."""

    columns: Mapping[Field, str] = field(default_factory=dict)  # a header, or a dotted path into JSON
    encoding: str | None = None
    date_order: DateOrder | None = None


class Source(Protocol):
    @property
    def name(self) -> str:
        """Stable across restarts, since positions are stored under it, and free of secrets."""

    @property
    def can_wait(self) -> bool:
        """Whether records stay available while nobody reads, as in a file or a topic."""

    @property
    def keyword_filtered(self) -> bool:
        """Whether we ask for matching posts only, which leaves the signals no denominator."""

    def read(self, position: Any, stop: Event) -> Iterator[Batch]:
        """Yield batches from a stored `Progress.position`, or from the beginning for None.

        Delivery is at least once. A live source yields about every second, with an empty batch if
        need be, retries by itself while reporting `down`, and returns soon after `stop` is set. A
        finite one returns at its end. A bad record is a reject, never an exception; a fault that
        no retry can mend raises UserError. The caller may pause between batches for back-pressure.
        """
