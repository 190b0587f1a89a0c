"""Kafka's record batches, taken whole: an object for each record would cost more than decoding its post.

kafka-python still fetches, verifies checksums, drops aborted transactions and keeps positions. It is only
shown each batch as one record, whose value is split here. All use of its internals is in this file.
"""

import ssl
from collections.abc import Iterator
from typing import Any

import numpy as np
from kafka.consumer.fetcher import Fetcher
from kafka.errors import CorruptRecordError, KafkaConnectionError
from kafka.net.transport import KafkaSSLTransport, KafkaTCPTransport
from kafka.protocol import parser
from kafka.protocol.frame import KafkaBytes
from kafka.record.default_records import DefaultRecord, DefaultRecordBatch
from numba import njit

from socioscope.models.arrays import Ints

_RECEIVED_AT_ONCE = 1 << 20
_LARGE_FRAME = 1 << 16  # smaller ones stay bytes, which SASL needs
_LONGEST_VARINT = 10
_SHORTEST_RECORD = 7


def take_whole_batches(consumer: Any) -> None:
    consumer._fetcher.PartitionRecords = _PartitionBatches
    KafkaTCPTransport._sock_recv = KafkaSSLTransport._sock_recv = _receive
    parser.KafkaBytes = _Frame


def values_of(record: Any) -> list[bytes | None]:
    """The values behind one polled record. None is a tombstone."""
    return record.value.values() if isinstance(record.value, _Batch) else [record.value]


def _receive(transport: Any) -> tuple[bytes, Exception | None]:
    """The library's own takes 4 kB at a time, and after each waits its turn for the interpreter."""
    parts = []
    try:
        while part := transport._sock.recv(_RECEIVED_AT_ONCE):
            parts.append(part)
    except (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError):
        return b"".join(parts), None
    except Exception as error:
        return b"", KafkaConnectionError(error)
    return b"", KafkaConnectionError("socket disconnected")


class _Frame(KafkaBytes):  # type: ignore[misc]
    """The library's own copies a response twice on the way in and twice on the way out."""

    def write(self, data: bytes) -> None:
        start = self.tell()
        memoryview(self)[start : start + len(data)] = data
        self.seek(start + len(data))

    def read(self, nbytes: int | None = None) -> Any:
        if nbytes is not None or len(self) < _LARGE_FRAME:
            return super().read(nbytes)
        rest = memoryview(self)[self.tell() :]
        self.seek(len(self))
        return rest


class _PartitionBatches(Fetcher.PartitionRecords):  # type: ignore[misc]
    def __init__(self, fetch_offset: int, partition: Any, records: Any, **options: Any) -> None:
        super().__init__(fetch_offset, partition, _Batches(records, fetch_offset), **options)


class _Batches:
    def __init__(self, records: Any, first_wanted: int) -> None:
        self._records, self._first_wanted = records, first_wanted

    def next_batch(self) -> Any:
        """Transaction markers and the formats before Kafka 0.11 are left to the library."""
        batch = self._records.next_batch()
        if isinstance(batch, DefaultRecordBatch) and not batch.is_control_batch:
            return _Batch(batch, self._first_wanted)
        return batch


class _Batch:
    """Stays compressed until its values are wanted."""

    def __init__(self, batch: Any, first_wanted: int) -> None:
        self._batch, self._first_wanted = batch, first_wanted

    def __getattr__(self, name: str) -> Any:
        return getattr(self._batch, name)

    def __len__(self) -> int:
        return int(self._batch.size_in_bytes)

    def __iter__(self) -> Iterator[Any]:
        batch = self._batch
        yield DefaultRecord(len(self), batch.last_offset, batch.max_timestamp, 0, None, self, [])

    def values(self) -> list[bytes | None]:
        batch = self._batch
        batch._maybe_uncompress()
        data, batch._buffer = bytes(batch._buffer), None
        if not 0 <= batch.records_count <= len(data) // _SHORTEST_RECORD:
            raise CorruptRecordError(f"the batch at offset {batch.base_offset} cannot hold its records")
        spans = np.empty((batch.records_count, 2), np.int64)
        # A fetch begins with the whole batch that holds the offset asked for.
        found = _find_values(
            np.frombuffer(data, np.uint8), batch._pos, self._first_wanted - batch.base_offset, spans
        )
        if found < 0:
            raise CorruptRecordError(f"the batch at offset {batch.base_offset} has a malformed record")
        return [data[start:end] if start <= end else None for start, end in spans[:found].tolist()]


@njit(cache=True, nogil=True)
def _varint(data: Ints, at: int) -> tuple[int, int]:
    """A zigzag number and the place after it, which is past the data if it has no end."""
    value = 0
    for size in range(min(_LONGEST_VARINT, len(data) - at)):
        byte: Any = np.int64(data[at + size])
        value |= (byte & 127) << 7 * size
        if byte < 128:
            return value >> 1 ^ -(value & 1), at + size + 1
    return 0, len(data) + 1


@njit(cache=True, nogil=True)
def _find_values(data: Ints, at: int, first_delta: int, spans: Ints) -> int:
    """Fill in where each wanted value starts and ends. Returns how many there are, or -1 for bad data."""
    found = 0
    for _ in range(len(spans)):
        length, at = _varint(data, at)
        if not 0 < length <= len(data) - at:
            return -1
        end = at + length
        delta, at = _varint(data, _varint(data, at + 1)[1])  # after the attributes and the time
        key_size, at = _varint(data, at)
        if not -1 <= key_size < end - at:
            return -1
        size, at = _varint(data, at + max(key_size, 0))
        if not -1 <= size < end - at:
            return -1
        if delta >= first_delta:
            spans[found, 0], spans[found, 1] = at, at + size
            found += 1
        at = end
    return found if at == len(data) else -1
