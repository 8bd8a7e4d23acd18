"""What the forwarder reports to the tracker, in the order in which it happened on the wire."""

from typing import NamedTuple

from so_bench.bus.servo_side.request_parser import Request


class Command(NamedTuple):
    """A request of the client's that may change a servo. Times are on the monotonic clock."""

    time_ns: int
    request: Request


class Sample(NamedTuple):
    """Addresses 56-70, by the ID of each servo that answered."""

    time_ns: int
    telemetry: dict[int, bytes]


class Table(NamedTuple):
    """One servo's registers from the address `start` to the end, as read back."""

    servo_id: int
    start: int
    data: bytes


class Notice(NamedTuple):
    """`kind` is ready, connected, disconnected, crowded, port_lost, port_back or failed."""

    kind: str
    text: str


Record = Command | Sample | Table | Notice
