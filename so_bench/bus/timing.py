"""How long bytes take on the wire, and how long to wait for them."""

from so_bench.bus.parser import FRAME_OVERHEAD
from so_bench.bus.port import Port
from so_bench.bus.registers import BITS_PER_BYTE

TIMEOUT_NS = 30_000_000  # outlasts an FTDI adapter's 16 ms, and a busy host's scheduling
GRACE_NS = 2_000_000  # for bytes that, if they come at all, are right behind the last ones
_SLOT_GAP_BYTES = 3  # between two servos' replies


def wire_ns(byte_count: int, baud: int) -> int:
    return byte_count * BITS_PER_BYTE * 1_000_000_000 // baud


def slot_bytes(length: int) -> int:
    """The byte times that each servo gets, when several answer with `length` data bytes."""
    return length + FRAME_OVERHEAD + _SLOT_GAP_BYTES


def listen(port: Port, duration_ns: int = TIMEOUT_NS) -> bytes:
    """Wait that long on the port's clock, and return the raw bytes that arrived meanwhile."""
    deadline_ns = port.now_ns() + duration_ns
    heard = b""
    while (left_ns := deadline_ns - port.now_ns()) > 0:
        heard += port.read(left_ns)
    return heard


def ask_raw(port: Port, request: bytes, reply_bytes: int) -> bytes:
    """Send `request`, and return every byte that comes back, its echo and damaged ones too."""
    port.write(request)
    return listen(port, wire_ns(len(request) + reply_bytes, port.baud) + TIMEOUT_NS)
