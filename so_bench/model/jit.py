"""Compiles the model's inner loops with numba, when their module is imported.

A function is compiled for the stated types alone, so it is never compiled again inside a tick.
numba keeps the result on disk, and later imports load it from there.
"""

import functools
import hashlib
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

# numba's cache notices a change to a compiled function's own file, but not to a file that it calls
# into. Only these files may be called into, and their checksum is part of the type `servo.SERVO`,
# so that a change to them gives every caller a new signature.
SHARED_SOURCES = [
    Path(__file__).with_name(name) for name in ("jit.py", "servo.py", "lone_joint.py", "vectors.py")
]
CHECKSUM = hashlib.sha256(b"".join(map(Path.read_bytes, SHARED_SOURCES))).hexdigest()[:16]

_OPTIONS = {"error_model": "numpy"}  # a division by zero gives inf or NaN, and does not raise


def reads(dtype: Any, dimensions: int = 1) -> Any:
    """The type of an array that a function only reads."""
    return numba.types.Array(numba.from_dtype(np.dtype(dtype)), dimensions, "A", readonly=True)


def writes(dtype: Any, dimensions: int = 1) -> Any:
    """The type of a contiguous array that a function changes."""
    return numba.types.Array(numba.from_dtype(np.dtype(dtype)), dimensions, "C")


def compiled(*arguments: Any, **options: bool) -> Callable[[Function], Function]:
    """Decorates a function that Python calls, given its arguments' types."""

    def compile_now(function: Function) -> Function:
        with event.install_listener("numba:compile", _Notice()):
            jit = numba.njit(arguments, cache=True, **_OPTIONS, **options)
            return cast(Function, jit(function))

    return compile_now


def inlined(function: Function) -> Function:
    """Decorates a function that compiled code calls. Called from Python, it runs as Python."""
    return cast(Function, register_jitable(forceinline=True, **_OPTIONS)(function))


class _Notice(event.Listener):
    def on_start(self, _: Any) -> None:
        _announce()

    def on_end(self, _: Any) -> None:
        pass


@functools.cache  # once a process
def _announce() -> None:
    print("so_bench: compiling the model; this happens once after an install", file=sys.stderr)
