"""The format of the bundled geography: a file of named entries, each compressed by itself."""

from collections.abc import Mapping
from pathlib import Path
from typing import TypeVar

import msgspec
import zstandard

from socioscope.models.codec import pack, unpack

T = TypeVar("T")

DATA = Path(__file__).parent / "data"
TABLES = "region_tables.v1.msgpack"
SHAPES = "region_shapes.v1.msgpack"
GAZETTEER = "gazetteer.v1.msgpack"


def read_entry(file: str, name: str, kind: type[T]) -> T:
    """Raises KeyError where the file has no such entry."""
    entries = msgspec.msgpack.decode((DATA / file).read_bytes(), type=dict[str, memoryview])
    return unpack(zstandard.decompress(entries[name]), kind)


def encode_entries(entries: Mapping[str, object]) -> bytes:
    return pack({name: zstandard.compress(pack(value), 17) for name, value in entries.items()})
