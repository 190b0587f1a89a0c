"""MessagePack for typed records that hold numpy arrays. Decoding never runs stored code."""

from functools import cache
from typing import Any, TypeVar

import msgspec
import numpy as np

T = TypeVar("T")

_ARRAY = 1


def _encode_numpy(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        parts = (value.dtype.str, value.shape, value.tobytes())
        return msgspec.msgpack.Ext(_ARRAY, msgspec.msgpack.encode(parts))
    raise NotImplementedError(f"cannot store a {type(value).__name__}")


def _decode_array(_code: int, data: memoryview) -> Any:
    dtype, shape, raw = msgspec.msgpack.decode(data)
    return np.frombuffer(raw, dtype).reshape(shape).copy()


@cache
def _decoder(kind: Any) -> msgspec.msgpack.Decoder[Any]:
    return msgspec.msgpack.Decoder(kind, ext_hook=_decode_array, dec_hook=lambda _, value: value)


def pack(value: object) -> bytes:
    """Encode structs, dataclasses, containers, scalars and arrays."""
    return msgspec.msgpack.encode(value, enc_hook=_encode_numpy)


def unpack(data: bytes, kind: type[T]) -> T:
    """Decode what `pack` wrote, checked against `kind`."""
    value: T = _decoder(kind).decode(data)  # type: ignore[arg-type]
    return value
