"""Decodes many CDR messages at once.

Most of a run's messages hold the same strings and array lengths, so each number sits at the same
place in all of them. One is walked, and NumPy cuts the others' numbers out as columns.
"""

from collections.abc import Iterator, Sequence
from types import SimpleNamespace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from rosbags.interfaces import Nodetype
from rosbags.typesys.store import Typestore

from so_bench.arrays import Ints

_HEADER_BYTES = 4  # alignment counts from after it
_DTYPES = {"bool": "uint8", "byte": "uint8", "char": "uint8"}


def decode_columns(
    payloads: Sequence[bytes], type_name: str, store: Typestore
) -> Iterator[tuple[Ints, Any]]:
    """Yields the places in `payloads` of messages that are laid out alike, and their fields.

    Numbers gain a first axis, with a row a message. Strings are common to all of those rows.
    Raises ValueError for a message that does not fit its definition.
    """
    lengths = np.fromiter(map(len, payloads), np.int64, len(payloads))
    for length in np.unique(lengths).tolist():
        places = np.flatnonzero(lengths == length)
        joined = b"".join([payloads[k] for k in places.tolist()])
        rows = np.frombuffer(joined, np.uint8).reshape(len(places), length)
        while len(places):
            first = _Walk(rows[:1], store)
            first.message(type_name)
            is_alike = (rows[:, first.layout] == rows[0, first.layout]).all(axis=1)
            yield places[is_alike], _Walk(rows[is_alike], store).message(type_name)
            places, rows = places[~is_alike], rows[~is_alike]


class _Walk:
    """Follows the first row through a definition. `layout` lists the bytes that it went by."""

    def __init__(self, rows: NDArray[np.uint8], store: Typestore) -> None:
        self._rows, self._store, self._offset = rows, store, 0
        self.layout: list[int] = []
        is_little_endian = self._layout_bytes(_HEADER_BYTES)[1] & 1
        self._byte_order: Literal["little", "big"] = "little" if is_little_endian else "big"

    def message(self, type_name: str) -> SimpleNamespace:
        _, fields = self._store.fielddefs[type_name]
        return SimpleNamespace(**{name: self._field(*field) for name, field in fields})

    def _field(self, kind: Nodetype, detail: Any) -> Any:
        if kind == Nodetype.NAME:
            return self.message(detail)
        if kind == Nodetype.BASE and detail[0] == "string":
            return self._layout_bytes(self._length())[:-1].decode()
        if kind == Nodetype.BASE:
            return self._numbers(detail[0], 1)[:, 0]
        (item_kind, item), length = detail
        if kind == Nodetype.SEQUENCE:
            length = self._length()
        if item_kind == Nodetype.BASE and item[0] != "string":
            return self._numbers(item[0], length)
        return [self._field(item_kind, item) for _ in range(length)]

    def _numbers(self, name: str, length: int) -> NDArray[Any]:
        dtype = np.dtype(_DTYPES.get(name, name)).newbyteorder(self._byte_order)
        if length:
            self._offset += -(self._offset - _HEADER_BYTES) % dtype.itemsize
        return np.ascontiguousarray(self._take(length * dtype.itemsize)).view(dtype)

    def _length(self) -> int:
        self._offset += -self._offset % 4
        return int.from_bytes(self._layout_bytes(4), self._byte_order)

    def _layout_bytes(self, size: int) -> bytes:
        content: bytes = self._take(size)[0].tobytes()
        self.layout += range(self._offset - size, self._offset)
        return content

    def _take(self, size: int) -> NDArray[np.uint8]:
        start, self._offset = self._offset, self._offset + size
        if self._offset > self._rows.shape[1]:
            raise ValueError("a message is shorter than its definition")
        return self._rows[:, start : self._offset]
