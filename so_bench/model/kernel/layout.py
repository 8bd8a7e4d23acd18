"""Annotations that tell the compiler, and the check before each call, what an argument is."""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

from so_bench.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class Array:
    """A C-contiguous NumPy array."""

    dtype: Any
    ndim: int


@dataclass(frozen=True)
class Pointer:
    """The address of a NumPy scalar type, or of another pointer."""

    target: Any


@dataclass(frozen=True)
class Function:
    """The address of a C function that returns nothing."""

    parameters: tuple[Any, ...]


Floats1 = Annotated[Floats, Array(np.float64, 1)]
Floats2 = Annotated[Floats, Array(np.float64, 2)]
Floats3 = Annotated[Floats, Array(np.float64, 3)]
Floats4 = Annotated[Floats, Array(np.float64, 4)]
Ints1 = Annotated[Ints, Array(np.int64, 1)]
Ints2 = Annotated[Ints, Array(np.int64, 2)]
Bools1 = Annotated[Bools, Array(np.bool_, 1)]
Bools2 = Annotated[Bools, Array(np.bool_, 2)]
