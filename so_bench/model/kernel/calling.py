"""Calls a compiled function. Each takes one pointer, to its arguments as 64-bit words."""

import functools
import struct
from collections.abc import Callable, Sequence
from typing import Any, get_type_hints

from so_bench.model.kernel import library
from so_bench.model.kernel.layout import Array


@functools.cache
def kinds_in(annotated: Any) -> tuple[Any, ...]:
    """Of a function's parameters or a NamedTuple's fields: int, float, a NamedTuple or a layout."""
    hints = get_type_hints(annotated, include_extras=True)
    hints.pop("return", None)
    return tuple(getattr(hint, "__metadata__", (hint,))[0] for hint in hints.values())


class Entry:
    """Decorates a function that Python calls. Compiled code cannot call it in turn.

    The types of its arguments are checked. Their lengths are the caller's to get right.
    """

    def __init__(self, function: Callable[..., None]) -> None:
        self.function = function
        self.symbol = f"{function.__module__}.{function.__name__}".replace(".", "_")

    def __call__(self, *arguments: Any) -> None:
        library.function(self.symbol)(_packed(kinds_in(self.function), arguments))

    def bind(self, *leading: Any) -> Callable[..., None]:
        """The function of its remaining arguments. The `leading` ones are checked only once."""
        kinds, compiled = kinds_in(self.function), library.function(self.symbol)
        head, rest = _packed(kinds[: len(leading)], leading), kinds[len(leading) :]
        pack: Callable[..., bytes] = lambda *trailing: _packed(rest, trailing)  # noqa: E731
        if all(kind is float for kind in rest):
            pack = struct.Struct(f"{len(rest)}d").pack

        def call(*trailing: Any, _kept_alive: object = leading) -> None:
            compiled(head + pack(*trailing))

        return call


def _packed(kinds: Sequence[Any], values: Sequence[Any]) -> bytes:
    return b"".join([_words(kind, value) for kind, value in zip(kinds, values, strict=True)])


def _words(kind: Any, value: Any) -> bytes:
    if isinstance(kind, Array):
        if value.dtype != kind.dtype or value.ndim != kind.ndim or not value.flags.c_contiguous:
            raise TypeError(f"expected a contiguous {kind}, got {value.dtype} {value.shape}")
        # Numba's array: two owners, which stay empty, and then these.
        words = (value.size, value.itemsize, value.ctypes.data, *value.shape, *value.strides)
        return struct.pack(f"16x{len(words)}q", *words)
    if hasattr(kind, "_fields"):
        return _packed(kinds_in(kind), value)
    return struct.pack("d" if kind is float else "q", value)
