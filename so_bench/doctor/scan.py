"""Finds which IDs answer at which baud rate, looking no further than it has to."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from so_bench.bus import requests
from so_bench.bus.bus import Bus
from so_bench.bus.port import Port, PortError
from so_bench.bus.registers import BAUD_RATES, ID
from so_bench.bus.telemetry import TELEMETRY_ADDRESS, TELEMETRY_SIZE
from so_bench.bus.timing import listen, wire_ns
from so_bench.notes import Progress

_ALL_IDS = range(requests.BROADCAST_ID)
_ARM_IDS = range(1, 7)
_BLOCK_IDS = 32
_ROUND_TRIP_BYTES = 16  # a request for one byte, and its reply
_SLACK_NS = 2_000_000  # a USB frame and the longest return delay
_TRIES = 8
_SILENT_TRIES = 4
_GOOD_REPLIES = 2  # overlapping replies pass a checksum now and then


@dataclass
class Scan:
    """Who is on the bus: the baud rate of each ID."""

    answering: dict[int, int] = field(default_factory=dict)
    garbled: dict[int, int] = field(default_factory=dict)  # something replies, never intact
    has_late_replies: bool = False

    @property
    def heard(self) -> dict[int, int]:
        return dict(sorted((self.garbled | self.answering).items()))


def scan_bus(port: Port, expected: Sequence[int], is_guess: bool, progress: Progress) -> Scan:
    """Ask `expected` at the port's rate, then every ID at every rate until they are accounted for.

    If `expected` is only a guess, a lone servo counts as a whole rig.
    """
    scan = Scan()

    def is_explained() -> bool:
        is_lone = is_guess and len(scan.heard) == 1
        return is_lone or bool(scan.garbled) or len(scan.heard) >= len(expected)

    # Whatever the rig is said to be, an arm on the bus must not go unnoticed.
    _identify(port, dict.fromkeys((*expected, *_ARM_IDS)), scan)
    if is_explained() or (scan.has_late_replies and not scan.heard):
        return scan
    rates = list(dict.fromkeys((port.baud, *BAUD_RATES)))
    for done, baud in enumerate(rates):
        if not switch_baud(port, baud):
            continue
        for first in _ALL_IDS[::_BLOCK_IDS]:
            progress(f"Scanning at {baud} baud", (done + first / len(_ALL_IDS)) / len(rates))
            block = _ALL_IDS[first : first + _BLOCK_IDS]
            unheard = [each for each in block if scan.heard.get(each) != baud]
            if _anyone_among(port, unheard):
                _identify(port, unheard, scan)
        if is_explained():
            break
    return scan


def switch_baud(port: Port, baud: int) -> bool:
    """False, with the port as it was, if the adapter does not have that rate."""
    previous = port.baud
    if baud != previous:
        port.baud = baud
        try:
            port.reopen()
        except PortError:
            port.baud = previous
            port.reopen()  # raises if the trouble was not the rate
    return port.baud == baud


def _anyone_among(port: Port, ids: Iterable[int]) -> bool:
    """Whether any of `ids` sends anything. The adapter's latency is waited out only once.

    A sync read or a broadcast ping would be quicker still, but sources disagree on both.
    """
    asked = [requests.read(each, ID.address, 1) for each in ids]
    heard = b""
    for request in asked:
        port.write(request)
        heard += listen(port, wire_ns(_ROUND_TRIP_BYTES, port.baud) + _SLACK_NS)
    heard += listen(port)
    for request in asked:
        heard = heard.replace(request, b"", 1)  # its echo
    return bool(heard)


def _identify(port: Port, ids: Iterable[int], scan: Scan) -> None:
    """Ask each ID in turn. Any intact reply counts, whatever its error byte says."""
    bus = Bus.over(port)
    for servo_id in ids:
        good, corrupt_before = 0, bus.stats.corrupt
        for tries in range(1, _TRIES + 1):
            # Two servos with one ID may send the same settings cleanly, but not the same telemetry.
            good += bus.read(servo_id, TELEMETRY_ADDRESS, TELEMETRY_SIZE) is not None
            corrupt = bus.stats.corrupt - corrupt_before
            if good == _GOOD_REPLIES or (tries == _SILENT_TRIES and not good and not corrupt):
                break
        if good < _GOOD_REPLIES and corrupt > _TRIES // 2:
            scan.garbled.setdefault(servo_id, port.baud)
        elif good:
            scan.answering.setdefault(servo_id, port.baud)
    scan.has_late_replies |= bus.stats.stale > 0
