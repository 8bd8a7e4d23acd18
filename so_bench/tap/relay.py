"""Shares one half-duplex wire between the client, which goes first, and the tap's own reads."""

from collections import deque
from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

from so_bench.bus.servo_side.request_parser import Instruction, Request
from so_bench.bus.timing import GRACE_NS, wire_ns
from so_bench.tap.client import ClientReplies, RequestSplitter, expected_replies
from so_bench.tap.client_timing import ClientTiming
from so_bench.tap.poll import Poller
from so_bench.tap.read_queue import ReadQueue
from so_bench.tap.records import Command, Notice, Record, Sample, Table

_LOOK_AGAIN_NS = 1_000_000
_TOLERATED_INTERRUPTIONS = 25  # in a row: five seconds
_CROWDED = (
    "the client keeps the bus so busy that the tap can read the servos only five times a second, "
    "too seldom for a fit; lower the client's rate"
)
_READS = (Instruction.PING, Instruction.READ, Instruction.SYNC_READ)


class ServoPort(Protocol):
    """The servos' port, as far as the relay uses it."""

    baud: int

    def write(self, data: bytes) -> None: ...

    def set_baud(self, baud: int) -> None: ...


class _Piece(NamedTuple):
    """Bytes of the client's that wait to be forwarded."""

    data: bytes
    request: Request | None
    baud: int | None
    arrived_ns: int


class Relay:
    """Decides what goes on the wire, and who gets what comes off it.

    It never waits and has no clock. Call `advance` after each arrival, and when it asks.

    Attributes:
        records: what happened since the caller last emptied the list.
        is_polling: clear it to leave nothing but forwarding.
    """

    def __init__(
        self,
        port: ServoPort,
        to_client: Callable[[bytes], None],
        ids: Sequence[int],
        rate_hz: float,
        now_ns: int,
    ) -> None:
        self.records: list[Record] = []
        self.is_polling = True
        self._port, self._to_client = port, to_client
        self._splitter, self._client_timing = RequestSplitter(), ClientTiming()
        self._replies = ClientReplies()
        self._poller = Poller(ids)
        self._read_queue = ReadQueue(ids, round(1e9 / rate_hz), now_ns)
        self._waiting: deque[_Piece] = deque()
        self._behind_poll: list[Record] = []  # commands sent while a poll was still open
        self._servo_baud = port.baud  # the last at which a servo answered
        self._sent_until_ns = self._answered_until_ns = 0  # by the wire's speed alone
        self._held_ns = 0  # how long the client's latest piece was kept waiting
        self._has_client = False
        self._interruptions = 0

    def from_client(self, data: bytes, now_ns: int, baud: int | None = None) -> None:
        self._has_client = True
        for piece, request in self._splitter.feed(data):
            self._waiting.append(_Piece(piece, request, baud, now_ns))
            if request is not None:
                self._client_timing.note(request, now_ns)

    def from_bus(self, data: bytes, now_ns: int) -> None:
        replies, was_ours = self._replies, not self._replies.are_next
        if theirs := replies.pick(data):
            if self._has_client:
                self._to_client(theirs)
            replies.note(theirs)
            if replies.has_answer:
                self._servo_baud = self._port.baud
        if was_ours:
            self._poller.feed(data[: max(len(data) - len(theirs), 0)], now_ns)
            self._close_poll(now_ns, overtaken=bool(theirs))

    def client_left(self) -> None:
        """Drop the client's unfinished frame. Its whole requests still go out."""
        self._has_client = False
        self._splitter, self._client_timing = RequestSplitter(), ClientTiming()

    def advance(self, now_ns: int) -> int:
        """Send whatever may be sent now. Returns when to call again, if nothing arrives."""
        self._close_poll(now_ns)
        while self._waiting and self._may_forward(self._waiting[0], now_ns):
            self._forward(self._waiting.popleft(), now_ns)
        if self._waiting:
            return now_ns + _LOOK_AGAIN_NS // 4
        if self._poller.is_open or now_ns < self._replies.due_until_ns:
            return now_ns + 2 * _LOOK_AGAIN_NS
        if now_ns < self._answered_until_ns:
            return self._answered_until_ns
        if not self._has_client and self._port.baud != self._servo_baud:
            self._port.set_baud(self._servo_baud)
        if self.is_polling and self._port.baud == self._servo_baud:
            return self._poll(now_ns)
        return now_ns + 10 * _LOOK_AGAIN_NS

    def _may_forward(self, piece: _Piece, now_ns: int) -> bool:
        if now_ns < self._poller.wire_free_ns:
            return False
        if piece.baud not in (None, self._port.baud):  # what is under way needs the old rate
            return now_ns >= max(self._sent_until_ns, self._answered_until_ns) + GRACE_NS
        # Requests that piled up behind a poll keep their spacing, or they would collide.
        return now_ns >= self._replies.due_until_ns or now_ns >= piece.arrived_ns + self._held_ns

    def _forward(self, piece: _Piece, now_ns: int) -> None:
        if piece.baud is not None and piece.baud != self._port.baud:
            self._port.set_baud(piece.baud)
        sent_ns = self._transmit(piece.data, now_ns)
        self._held_ns = now_ns - piece.arrived_ns
        if not self._poller.is_open and self._poller.is_settled(now_ns):
            self._replies.are_next = True
        if (request := piece.request) is None:
            return
        if (expected := expected_replies(request)).ids:
            replies_ns = wire_ns(expected.wire_bytes, self._port.baud)
            self._answered_until_ns = self._sent_until_ns + replies_ns
            self._poller.client_lengths.add(expected.length)
            lookalikes = self._poller.owing(expected.length)
            self._replies.expect(piece.data, expected, self._answered_until_ns, lookalikes)
        if request.instruction not in _READS:
            self._read_queue.note(request, now_ns)
            records = self._behind_poll if self._poller.is_open else self.records
            records.append(Command(sent_ns, request))

    def _poll(self, now_ns: int) -> int:
        read_queue, poller = self._read_queue, self._poller
        is_starved = read_queue.is_starved(now_ns)
        table_of = None if is_starved else read_queue.wanted_table(now_ns, poller.silent)
        if table_of is None and now_ns < read_queue.telemetry_due_ns:
            return read_queue.telemetry_due_ns
        if self._client_timing.is_imminent(
            now_ns, poller.duration_ns, is_eager=read_queue.has_new_goal
        ):
            if not is_starved:
                return now_ns + _LOOK_AGAIN_NS
            self._interruptions += 1
            if self._interruptions == _TOLERATED_INTERRUPTIONS:
                self.records.append(Notice("crowded", _CROWDED))
        elif not is_starved:
            self._interruptions = 0
        self._replies.note_poll()
        read_queue.started(now_ns, table_of)
        request = poller.start(max(now_ns, self._sent_until_ns), self._port.baud, table_of)
        self._transmit(request, now_ns)
        return now_ns + 2 * _LOOK_AGAIN_NS

    def _close_poll(self, now_ns: int, *, overtaken: bool = False) -> None:
        record = self._poller.close(now_ns, overtaken=overtaken)
        if self._poller.is_open:
            return
        if isinstance(record, Sample):
            self._read_queue.mark_stale(self._poller.silent)  # they may be rebooting
        elif isinstance(record, Table) and not self._behind_poll:
            self._read_queue.mark_fresh(record.servo_id)
        if record is not None:
            self.records.append(record)
        self.records += self._behind_poll
        self._behind_poll.clear()

    def _transmit(self, data: bytes, now_ns: int) -> int:
        """Returns when `data` starts on the wire."""
        self._port.write(data)
        sent_ns = max(now_ns, self._sent_until_ns)
        self._sent_until_ns = sent_ns + wire_ns(len(data), self._port.baud)
        return sent_ns
