"""Waiting on a port's own clock, and hearing the bytes that a `Bus` would hide."""

from so_bench.bus.port import Port
from so_bench.bus.registers import BITS_PER_BYTE


def listen(port: Port, duration_s: float) -> bytes:
    """Wait that long, and return whatever arrived meanwhile."""
    deadline_ns = port.now_ns() + round(duration_s * 1e9)
    heard = b""
    while (left_ns := deadline_ns - port.now_ns()) > 0:
        heard += port.read(left_ns)
    return heard


def now_s(port: Port) -> float:
    return port.now_ns() / 1e9


def wire_s(port: Port, byte_count: int) -> float:
    return byte_count * BITS_PER_BYTE / port.baud
