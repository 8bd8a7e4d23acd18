"""Little-endian CDR: a number is aligned to its size, and a length precedes text or a sequence."""

import functools
import struct
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from so_bench.state import NS_PER_S

LITTLE_ENDIAN = b"\x00\x01\x00\x00"  # begins a message; alignment counts from after it
LENGTH, STAMP = struct.Struct("<I"), struct.Struct("<iI")

_Value = TypeVar("_Value")
_latest: dict[object, tuple[bytes, Any]] = {}  # by what read it: the bytes, and their value


def header(time_ns: int, frame: str = "") -> bytearray:
    return bytearray(STAMP.pack(*divmod(time_ns, NS_PER_S)) + string(frame))


def put(out: bytearray, alignment: int, data: bytes) -> None:
    out += bytes(-len(out) % alignment) + data


def put_bytes(out: bytearray, values: Sequence[int]) -> None:
    put(out, 4, LENGTH.pack(len(values)) + bytes(values))


def put_floats(out: bytearray, values: Sequence[float]) -> None:
    out += _float_sequence(len(out) % 8, len(values)).pack(len(values), *values)


@functools.lru_cache(maxsize=256)
def _float_sequence(offset: int, count: int) -> struct.Struct:
    before = -offset % 4
    between = -(offset + before + 4) % 8 if count else 0
    return struct.Struct(f"<{before}xI{between}x{count}d")


@functools.lru_cache(maxsize=256)
def string(text: str) -> bytes:
    data = text.encode(errors="replace")  # a path need not be valid Unicode
    return LENGTH.pack(len(data) + 1) + data + b"\0"


@functools.lru_cache(maxsize=256)
def strings(texts: tuple[str, ...]) -> bytes:
    out = bytearray(LENGTH.pack(len(texts)))
    for text in texts:
        put(out, 4, string(text))
    return bytes(out)


class Reader:
    """Takes a message's fields in order."""

    def __init__(self, serialized: bytes) -> None:
        self._data, self._at = bytearray(serialized[len(LITTLE_ENDIAN) :]), 0

    def take(self, layout: struct.Struct, alignment: int) -> tuple[Any, ...]:
        start = self._at + -self._at % alignment
        self._at = start + layout.size
        return layout.unpack_from(self._data, start)

    def byte(self) -> int:
        self._at += 1
        return self._data[self._at - 1]

    def length(self) -> int:
        self._at += -self._at % 4 + 4
        count: int = LENGTH.unpack_from(self._data, self._at - 4)[0]
        return count

    def stamp(self) -> int:
        seconds, nanoseconds = self.take(STAMP, 4)
        return int(seconds * NS_PER_S + nanoseconds)

    def string(self) -> str:
        size = self.length()
        self._at += size
        return self._data[self._at - size : self._at - 1].decode(errors="replace")

    def array(self, kind: np.dtype[Any]) -> NDArray[Any]:
        count = self.length()
        start = self._at + (-self._at % kind.itemsize if count else 0)
        self._at = start + count * kind.itemsize
        return np.frombuffer(self._data, kind, count, start)

    def as_before(self, read: Callable[["Reader"], _Value]) -> _Value:
        """`read(self)`, skipped if the bytes are those it last read.

        For fields that begin with a length, hold nothing wider, and seldom change.
        """
        start = self._at = self._at + -self._at % 4
        if read not in _latest or not self._data.startswith(_latest[read][0], start):
            fresh = read(self)
            _latest[read] = bytes(self._data[start : self._at]), fresh
        value: _Value
        data, value = _latest[read]
        self._at = start + len(data)
        return value
