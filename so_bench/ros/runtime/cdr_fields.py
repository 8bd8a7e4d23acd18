"""Little-endian CDR: a number is aligned to its size, and a length precedes text or a sequence."""

import functools
import itertools
import struct
from collections.abc import Callable, Sequence, Sized
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from so_bench.state import NS_PER_S

LITTLE_ENDIAN = b"\x00\x01\x00\x00"  # begins a message; alignment counts from after it
LENGTH, STAMP = struct.Struct("<I"), struct.Struct("<iI")

_BODY = len(LITTLE_ENDIAN)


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
        return template, _BODY + offset


def stamp(time_ns: int) -> bytes:
    return STAMP.pack(*divmod(time_ns, NS_PER_S))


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
    """Takes a message's fields in order.

    What `numbers` and `view` return follows the message, through every `refill`.
    """

    def __init__(self, serialized: bytes) -> None:
        self._data, self._at = bytearray(serialized), _BODY
        self._fixed_bits = (1 << 8 * len(serialized)) - 1  # all but those of numbers and views
        self._first = int.from_bytes(serialized, "little")

    def refill(self, serialized: bytes) -> bool:
        """Take another message, if it differs only in what `numbers` and `view` have read."""
        differences = int.from_bytes(serialized, "little") ^ self._first
        if len(serialized) != len(self._data) or differences & self._fixed_bits:
            return False
        self._data[:] = serialized
        return True

    def numbers(self, layout: struct.Struct, alignment: int) -> Callable[[], tuple[Any, ...]]:
        start = self._loosen(self._skip(layout.size, alignment))
        return functools.partial(layout.unpack_from, self._data, start)

    def view(self, kind: np.dtype[Any]) -> NDArray[Any]:
        """A sequence of numbers."""
        start, count = self._sequence(kind)
        return np.frombuffer(self._data, kind, count, self._loosen(start))

    def items(self, kind: np.dtype[Any]) -> tuple[Any, ...]:
        """A sequence of numbers that seldom change."""
        start, count = self._sequence(kind)
        return tuple(np.frombuffer(self._data, kind, count, start).tolist())

    def byte(self) -> int:
        return self._data[self._skip(1, 1)]

    def length(self) -> int:
        count: int = LENGTH.unpack_from(self._data, self._skip(4, 4))[0]
        return count

    def string(self) -> str:
        start = self._skip(self.length(), 1)
        return self._data[start : self._at - 1].decode(errors="replace")

    def strings(self) -> tuple[str, ...]:
        return tuple(self.string() for _ in range(self.length()))

    def _sequence(self, kind: np.dtype[Any]) -> tuple[int, int]:
        count = self.length()
        return self._skip(count * kind.itemsize, kind.itemsize if count else 1), count

    def _skip(self, size: int, alignment: int) -> int:
        """Returns where the field starts."""
        start = self._at + (_BODY - self._at) % alignment
        self._at = start + size
        return start

    def _loosen(self, start: int) -> int:
        """Let the field just passed differ in a refill."""
        end = min(self._at, len(self._data))  # a damaged length can be anything
        self._fixed_bits &= ~((1 << 8 * end) - (1 << 8 * min(start, end)))
        return start
