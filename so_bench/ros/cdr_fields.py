"""Little-endian CDR: a number is aligned to its size, and a length precedes text or a sequence."""

import functools
import itertools
import struct
from collections.abc import Callable, Sequence, Sized
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from so_bench.state import NS_PER_S

LITTLE_ENDIAN = b"\x00\x01\x00\x00"  # begins a message; alignment counts from after it
LENGTH, _STAMP = struct.Struct("<I"), struct.Struct("<iI")

_Value = TypeVar("_Value")
_latest: dict[object, tuple[bytes, Any]] = {}  # by what read it: the bytes, and their value


class Field(NamedTuple):
    """Bytes that are packed already, or with an `item_size`, the items of a sequence."""

    alignment: int
    item_size: int = 0


UNALIGNED, ALIGNED_4, ALIGNED_8 = Field(1), Field(4), Field(8)
BYTE_SEQUENCE, FLOAT_SEQUENCE = Field(4, 1), Field(4, 8)


class Encoder:
    """Joins a message's fields. Its padding and lengths are worked out once for each shape.

    Args:
        repeated: the fields of each element of a sequence that ends the message.
    """

    def __init__(self, *fields: Field, repeated: Sequence[Field] = ()) -> None:
        self._fields, self._repeated = fields, repeated
        self._template_for = functools.lru_cache(maxsize=64)(self._template)

    def __call__(self, *values: Sized) -> bytes:
        """Each value is bytes, or an array of the sequence's own type."""
        template, size = self._template_for(*map(len, values))
        if len(message := template % values) != size:
            raise TypeError("an array's items are not of the size that its field has")
        return message

    def _template(self, *lengths: int) -> tuple[bytes, int]:
        template, offset = LITTLE_ENDIAN, 0
        fields = itertools.chain(self._fields, itertools.cycle(self._repeated))
        for length, (alignment, item_size) in zip(lengths, fields, strict=False):
            before = bytes(-offset % alignment)
            if item_size:
                before += LENGTH.pack(length)
                before += bytes(-(offset + len(before)) % item_size if length else 0)
            template += before.replace(b"%", b"%%") + b"%b"
            offset += len(before) + length * (item_size or 1)
        return template, len(LITTLE_ENDIAN) + offset


def stamp(time_ns: int) -> bytes:
    return _STAMP.pack(*divmod(time_ns, NS_PER_S))


def header(time_ns: int, frame: str = "") -> bytes:
    return stamp(time_ns) + string(frame)


def joined(*parts: bytes) -> bytes:
    """Of parts that each begin with a length, and hold nothing wider."""
    return b"".join([*(part + bytes(-len(part) % 4) for part in parts[:-1]), *parts[-1:]])


@functools.lru_cache(maxsize=256)
def string(text: str) -> bytes:
    data = text.encode(errors="replace")  # a path need not be valid Unicode
    return LENGTH.pack(len(data) + 1) + data + b"\0"


@functools.lru_cache(maxsize=256)
def strings(texts: tuple[str, ...]) -> bytes:
    return joined(LENGTH.pack(len(texts)), *map(string, texts))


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
        seconds, nanoseconds = self.take(_STAMP, 4)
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

    def arrays(self, kinds: tuple[np.dtype[Any], ...], count: int) -> Sequence[NDArray[Any]]:
        """An array of each kind. Quick if they all have `count` items."""
        layout = _layout(kinds, count, self._at % 8)
        if count and self._at + layout.itemsize <= len(self._data):
            values = np.frombuffer(self._data, layout, 1, self._at).item()
            if values[::2] == (count,) * len(kinds):
                self._at += layout.itemsize
                return values[1::2]  # type: ignore[no-any-return]
        return [self.array(kind) for kind in kinds]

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


@functools.lru_cache(maxsize=64)
def _layout(kinds: tuple[np.dtype[Any], ...], count: int, start: int) -> np.dtype[Any]:
    """A length and `count` items for each of `kinds`, beginning at offset `start`."""
    formats, offsets, at = list[Any](), [], start
    for kind in kinds:
        length_at = at + -at % 4
        items_at = length_at + 4 + -(length_at + 4) % kind.itemsize
        formats += ["<u4", (kind, (count,))]
        offsets += [length_at - start, items_at - start]
        at = items_at + count * kind.itemsize
    names = [f"f{k}" for k in range(len(formats))]
    return np.dtype({"names": names, "formats": formats, "offsets": offsets})
