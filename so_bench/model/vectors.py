"""Three-vectors as tuples, which compiled code handles without allocating."""

from so_bench.arrays import Floats
from so_bench.model.jit import inlined

Vector = tuple[float, float, float]

GRAVITY = (0.0, 0.0, -9.81)  # m/s^2


@inlined
def get(array: Floats) -> Vector:
    return array[0], array[1], array[2]


@inlined
def put(array: Floats, a: Vector) -> None:
    array[0], array[1], array[2] = a


@inlined
def add(a: Vector, b: Vector, scale: float) -> Vector:
    """a + scale * b."""
    return a[0] + scale * b[0], a[1] + scale * b[1], a[2] + scale * b[2]


@inlined
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inlined
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inlined
def times(matrix: Floats, a: Vector) -> Vector:
    return (
        matrix[0, 0] * a[0] + matrix[0, 1] * a[1] + matrix[0, 2] * a[2],
        matrix[1, 0] * a[0] + matrix[1, 1] * a[1] + matrix[1, 2] * a[2],
        matrix[2, 0] * a[0] + matrix[2, 1] * a[1] + matrix[2, 2] * a[2],
    )
