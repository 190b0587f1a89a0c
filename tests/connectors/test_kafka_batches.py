import random

import pytest
from kafka.errors import CorruptRecordError
from kafka.record import MemoryRecords
from kafka.record.default_records import DefaultRecordBatchBuilder

from socioscope.connectors.kafka_batches import _Batches

draw = random.Random(0)
VALUES = [None if n % 7 == 3 else draw.randbytes(draw.choice([0, 1, 63, 64, 20_000])) for n in range(200)]


def built(values, codec=0):
    """With gaps between the offsets, as compaction leaves them."""
    builder = DefaultRecordBatchBuilder(2, codec, False, -1, -1, -1, 1 << 30)
    for n, value in enumerate(values):
        key, headers = [None, b"", b"k" * 300][n % 3], [("name", b"value"), ("none", None)][: n % 3]
        builder.append(2 * n, 10**12 - n * 10**9, key, value, headers)
    return builder.build()


def split(data, first_wanted=0):
    return _Batches(MemoryRecords(bytes(data)), first_wanted).next_batch().values()


@pytest.mark.parametrize("codec", range(5))
def test_values_are_those_written_from_the_offset_asked_for(codec):
    data = built(VALUES, codec)
    assert split(data) == VALUES
    assert split(data, first_wanted=21) == VALUES[11:]


def test_a_damaged_batch_is_refused_or_read_within_its_bounds():
    sound, refused = built([b"abc", None, b"x" * 70, b""]), 0
    for at in range(57, len(sound)):  # from the count of records on
        for byte in (0, 1, 0x7E, 0x7F, 0x80, 0xFF):
            data = sound[:at] + bytes([byte]) + sound[at + 1 :]
            try:
                assert all(value is None or value in data for value in split(data))
            except CorruptRecordError:
                refused += 1
    assert refused > 50
