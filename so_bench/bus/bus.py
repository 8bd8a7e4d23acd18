"""Reading and writing STS3215 servos. A reading is fresh and intact, or it is absent.

`Bus` has no guard: writing GOAL_POSITION switches torque on and moves the servo.

Feetech's SDK only builds the requests, because its receiving side (feetech-servo-sdk 1.0.0):
- returns a late reply or acknowledgement as the answer to the next request,
- ends a sync read at the first silent servo, and drops the error bytes,
- takes an adapter's echo for a reply,
- checks only the checksum, which a frame that lost an FF still passes,
- spins on the wall clock while it waits, and takes no lock on the port.
"""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Self

from so_bench.bus import registers, requests
from so_bench.bus.parser import Frame
from so_bench.bus.port import Port, SerialPort
from so_bench.bus.registers import FACTORY_ADDRESSES, MAIN_ADDRESSES, TABLE_SIZE, Register
from so_bench.bus.source import Source
from so_bench.bus.telemetry import TELEMETRY_ADDRESS, TELEMETRY_SIZE, Telemetry, decode_telemetry
from so_bench.bus.transaction import Stats, Transceiver

__all__ = ["Bus", "Reply", "Stats"]

_LENGTH_CHOICES = 8  # a read may ask for up to 7 bytes more than it needs; see pending_replies.py
_LONGEST_READ = 64  # bytes; longer ones are split, to leave room for that choice
_MOST_IDS = 128  # in one sync read
_ACKNOWLEDGEMENT_LENGTH = 0
_REFUSED_READS = 6  # in a servo that answers other reads, so many unanswered are no bad luck


class Reply(NamedTuple):
    """`error` reports the servo's health. Whatever it says, `data` is valid."""

    error: int
    data: bytes


class Bus:
    """The servos behind one serial port. Not thread-safe.

    Opening raises `PortMissingError`, `PortBusyError` or `PortPermissionError`, and any call may
    raise `PortLostError`. A servo that is silent or garbled raises nothing.
    """

    def __init__(self, path: str | Path, baud: int = 1_000_000) -> None:
        self._wire = Transceiver(SerialPort(path, baud))

    @classmethod
    def over(cls, port: Port, doze: object = None) -> Self:  # noqa: ARG003
        """A bus on a port that is already open, timed by that port's clock. `doze` is ignored."""
        bus = cls.__new__(cls)
        bus._wire = Transceiver(port)
        return bus

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def source(self) -> Source:
        return self._wire.port.source

    @property
    def stats(self) -> Stats:
        return self._wire.stats

    @property
    def last_request_ns(self) -> int:
        """The monotonic time just before the latest request was handed to the port."""
        return self._wire.last_request_ns

    def close(self) -> None:
        self._wire.port.close()

    def reopen(self) -> None:
        """Open the same path again, as after `PortLostError`. Raises as opening does."""
        self._wire.port.reopen()
        self._wire.pending.silent.clear()

    def while_next_waiting(self, job: Callable[[], None]) -> None:
        """Run `job` at once. Programs written for the first release may call this."""
        job()

    def ping(self, servo_id: int) -> int | None:
        """The servo's error byte, or None if it does not answer."""
        request = requests.ping(servo_id)
        self._wire.drain()
        if not self._wire.pending.is_pending(servo_id, _ACKNOWLEDGEMENT_LENGTH):
            transaction = self._wire.transact(request, [servo_id], _ACKNOWLEDGEMENT_LENGTH)
            if transaction.replies or not transaction.echoed:
                return transaction.replies[servo_id].error if transaction.replies else None
            # A ping's echo and the answer of a servo with a voltage fault are the same bytes.
            self._wire.pending.silent.discard(servo_id)
        reply = self.read(servo_id, registers.ID.address, 1)
        return None if reply is None else reply.error

    def read(self, servo_id: int, address: int, count: int) -> Reply | None:
        """`count` bytes from one servo, or None."""
        return self._read([servo_id], address, count, sync=False).get(servo_id)

    def sync_read(self, ids: Iterable[int], address: int, count: int) -> dict[int, Reply]:
        """`count` bytes from each servo that answers, sampled at the same moment."""
        return self._read(list(ids), address, count, sync=True)

    def read_telemetry(self, ids: Iterable[int]) -> dict[int, Telemetry]:
        """Addresses 56-70 in one sync read. Silent and garbled servos are left out."""
        replies = self.sync_read(ids, TELEMETRY_ADDRESS, TELEMETRY_SIZE)
        return {servo_id: decode_telemetry(reply.data) for servo_id, reply in replies.items()}

    def read_register(
        self, ids: Iterable[int], register: Register, tries: int = 3
    ) -> dict[int, int]:
        """One register of each servo, asking those that do not answer up to `tries` times."""
        replies = self._read_with_retries(ids, register.address, register.size, tries, sync=True)
        return {servo_id: register.decode(reply.data) for servo_id, reply in replies.items()}

    def read_table(self, servo_id: int, tries: int = 4) -> bytes | None:
        """Addresses 0-86, for `Register.read_from`, or None.

        Those past 70 that the servo's firmware refuses to read are given as 0.
        """
        if whole := self._read_with_retries([servo_id], 0, TABLE_SIZE, tries, sync=False):
            return whole[servo_id].data
        main = self._read_with_retries([servo_id], 0, len(MAIN_ADDRESSES), tries, sync=False)
        factory = self._read_factory_settings(servo_id) if main else None
        return factory and main[servo_id].data.ljust(FACTORY_ADDRESSES.start, b"\0") + factory

    def write(self, servo_id: int, register: Register, value: int) -> int | None:
        """Write once. Returns the acknowledgement's error byte, or None if none surely came.

        Neither an error byte nor None means that the write was ignored: read it back to know.
        """
        request = requests.write(servo_id, register.address, register.encode(value))
        self._wire.drain()
        if self._wire.pending.is_pending(servo_id, _ACKNOWLEDGEMENT_LENGTH):
            # Acknowledgements all look alike. Once a read is answered, none is under way.
            self._read_with_retries([servo_id], registers.ID.address, 1, tries=2, sync=False)
        transaction = self._wire.transact(request, [servo_id], _ACKNOWLEDGEMENT_LENGTH)
        return transaction.replies[servo_id].error if transaction.replies else None

    def sync_write(self, register: Register, values: Mapping[int, int]) -> None:
        """Write a value per servo ID in one frame, which no servo acknowledges."""
        if data := {servo_id: register.encode(value) for servo_id, value in values.items()}:
            self._wire.send(requests.sync_write(register.address, data))

    def _read_factory_settings(self, servo_id: int) -> bytes | None:
        """Zeros if the servo refuses them, and None if the bus is too poor to tell."""
        refusals = 0
        for _ in range(2 * _REFUSED_READS):
            if self.read(servo_id, registers.ID.address, 1) is None:
                continue
            if reply := self.read(servo_id, FACTORY_ADDRESSES.start, len(FACTORY_ADDRESSES)):
                return reply.data
            if (refusals := refusals + 1) == _REFUSED_READS:
                return bytes(len(FACTORY_ADDRESSES))
        return None

    def _read_with_retries(
        self, ids: Iterable[int], address: int, count: int, tries: int, *, sync: bool
    ) -> dict[int, Reply]:
        wanted = list(dict.fromkeys(ids))
        wait_for = set(wanted) - self._wire.pending.silent
        replies: dict[int, Reply] = {}
        for _ in range(tries):
            missing = [each for each in wanted if each not in replies]
            replies |= self._read(missing, address, count, sync=sync, wait_for=wait_for)
        return {each: replies[each] for each in wanted if each in replies}

    def _read(
        self,
        ids: Sequence[int],
        address: int,
        count: int,
        *,
        sync: bool,
        wait_for: Collection[int] = (),
    ) -> dict[int, Reply]:
        if address < 0 or count < 1 or address + count > TABLE_SIZE:
            raise ValueError(
                f"cannot read {count} byte(s) at {address} of a {TABLE_SIZE}-byte table"
            )
        if count > _LONGEST_READ:
            split = registers.FIRST_RAM_ADDRESS  # no register lies across it
            head = self._read(ids, address, split - address, sync=sync, wait_for=wait_for)
            tail = self._read(
                list(head), split, address + count - split, sync=sync, wait_for=wait_for
            )
            return {
                each: Reply(end.error, head[each].data + end.data) for each, end in tail.items()
            }
        replies: dict[int, Reply] = {}
        unique = list(dict.fromkeys(ids))
        for first in range(0, len(unique), _MOST_IDS):
            batch = unique[first : first + _MOST_IDS]
            start, frames = self._read_padded(batch, address, count, sync, wait_for)
            for servo_id, error, data in frames.values():
                replies[servo_id] = Reply(error, data[address - start : address - start + count])
        return replies

    def _read_padded(
        self, ids: Sequence[int], address: int, count: int, sync: bool, wait_for: Collection[int]
    ) -> tuple[int, dict[int, Frame]]:
        """Read with spare bytes, so that the replies have a length that no stale one can have.

        Returns the address at which their data starts: at an area's end, the spare bytes go first.
        """
        wire, area = self._wire, _area_of(address, count)
        lengths = range(count, min(count + _LENGTH_CHOICES, len(area) + 1))
        for _ in range(2):
            wire.drain()
            length = wire.pending.choose(ids, lengths)
            if len(lengths) < _LENGTH_CHOICES and any(
                wire.pending.is_pending(each, length) for each in ids
            ):  # there is no room for another length, so a read in between frees this one
                self._read_padded(ids, 0, _LENGTH_CHOICES, sync, wait_for)
            start = min(address, area.stop - length)
            if sync:
                request = requests.sync_read(ids, start, length)
            else:
                request = requests.read(ids[0], start, length)
            transaction = wire.transact(request, ids, length, wait_for)
            # A servo back from a long silence has just freed a length, so a second try works.
            if len(transaction.heard) == len(transaction.replies):
                break
        return start, transaction.replies


def _area_of(address: int, count: int) -> range:
    """Where a read's spare bytes may lie. They stay out of 71-79, which a firmware may refuse."""
    if address + count <= MAIN_ADDRESSES.stop:
        return MAIN_ADDRESSES
    return FACTORY_ADDRESSES if address in FACTORY_ADDRESSES else range(TABLE_SIZE)
