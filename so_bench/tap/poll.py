"""The tap's own requests, which are all reads: building them, and collecting their replies."""

import statistics
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field

from so_bench.bus import requests
from so_bench.bus.exchange import GRACE_NS
from so_bench.bus.ledger import Ledger
from so_bench.bus.parser import FRAME_OVERHEAD, ReplyParser
from so_bench.bus.registers import TABLE_SIZE
from so_bench.bus.telemetry import TELEMETRY_ADDRESS, TELEMETRY_SIZE
from so_bench.tap.client import Expected
from so_bench.tap.records import Sample, Table

# Longer than an FTDI adapter's 16 ms, shorter than the 34 ms that a client may be kept waiting.
_PATIENCE_NS = 25_000_000
# Only its length tells a reply from the client's, so these are lengths that clients rarely read.
_TELEMETRY_LENGTHS = range(TELEMETRY_SIZE + 1, TABLE_SIZE - TELEMETRY_ADDRESS + 1)
_TABLE_LENGTHS = range(TABLE_SIZE - 4, TABLE_SIZE)
_FIRST_GUESS_NS = 4_000_000


@dataclass
class _Open:
    """A poll that is still collecting. The client may talk again from `wire_free_ns`."""

    expected: Expected
    believable: set[int]
    sent_ns: int
    replies_ns: int  # how long they take on the wire
    wire_free_ns: int
    deadline_ns: int
    received_bytes: int = 0
    replies: dict[int, bytes] = field(default_factory=dict)


class Poller:
    """One poll at a time, never waiting: the caller brings the bytes and the time.

    Attributes:
        client_lengths: reply lengths that the client uses, and polls therefore avoid.
        silent: the servos that did not answer last time.
        heard_ns: when the latest byte of a poll arrived.
    """

    def __init__(self, ids: Sequence[int]) -> None:
        self.ids = tuple(ids)
        self.client_lengths: set[int] = set()
        self.silent: set[int] = set()
        self.heard_ns = 0
        self._ledger = Ledger()
        self._parser = ReplyParser(self._ledger.is_taken)
        self._open: _Open | None = None
        self._owed: list[tuple[int, int]] = []  # (ID, length), in the order they would come
        self._durations_ns = deque([_FIRST_GUESS_NS], maxlen=9)

    @property
    def is_open(self) -> bool:
        return self._open is not None

    @property
    def wire_free_ns(self) -> int:
        return 0 if self._open is None else self._open.wire_free_ns

    @property
    def duration_ns(self) -> int:
        """How long a poll has been taking."""
        return statistics.median_high(self._durations_ns)

    def is_settled(self, now_ns: int) -> bool:
        """Whether nothing more can come of any poll, not even a doubled reply."""
        return not self._owed and now_ns - self.heard_ns >= GRACE_NS

    def owing(self, length: int) -> list[int]:
        """The servos whose reply of `length` data bytes may yet come."""
        return [servo_id for servo_id, owed in self._owed if owed == length]

    def start(self, sent_ns: int, byte_ns: int, table_of: int | None = None) -> bytes:
        """The request for everyone's telemetry, or else for one servo's table."""
        ids = self.ids if table_of is None else (table_of,)
        lengths = _TELEMETRY_LENGTHS if table_of is None else _TABLE_LENGTHS
        unused = [each for each in lengths if each not in self.client_lengths]
        self._ledger.forget_old(sent_ns)
        length = self._ledger.choose(ids, (unused or lengths)[:8], self.silent)
        if table_of is None:
            request = requests.sync_read(ids, TELEMETRY_ADDRESS, length)
        else:
            request = requests.read(table_of, TABLE_SIZE - length, length)
        self._parser.clear()
        self._parser.forget_echoes()
        self._parser.expect_echo(request)
        expected, believable = Expected(ids, length), self._ledger.sent(ids, length, sent_ns)
        replies_ns = (len(request) + expected.wire_bytes) * byte_ns
        deadline_ns = sent_ns + replies_ns + _PATIENCE_NS
        self._open = _Open(expected, believable, sent_ns, replies_ns, deadline_ns, deadline_ns)
        self._owed = [*self._owed[-8 * len(self.ids) :], *((each, length) for each in ids)]
        return request

    def feed(self, received: bytes, now_ns: int) -> None:
        self.heard_ns, poll = now_ns, self._open
        frames = self._parser.feed(received)
        held = self._parser.held  # nothing follows the last reply to vouch for it
        if held is not None and poll is not None and held.servo_id == poll.expected.ids[-1]:
            frames.append(held)
            self._parser.clear()
        for servo_id, _, data in frames:
            if not self._ledger.is_taken(servo_id, len(data)):
                continue
            self._ledger.received(servo_id, len(data))
            self.silent.discard(servo_id)
            if (servo_id, len(data)) in self._owed:
                del self._owed[: self._owed.index((servo_id, len(data))) + 1]
            if poll is not None and len(data) == poll.expected.length:
                self._take(poll, servo_id, data, now_ns)
        if poll is not None:
            self._count(poll, len(received), now_ns)

    def close(self, now_ns: int, *, overtaken: bool = False) -> Sample | Table | None:
        """End the poll if it is over, or was `overtaken` by the client's replies."""
        if overtaken:
            self._owed.clear()
        poll = self._open
        if poll is None or not (overtaken or now_ns >= poll.deadline_ns):
            return None
        self._open = None
        ids, length = poll.expected
        replies = {each: data for each, data in poll.replies.items() if each in poll.believable}
        if length in _TABLE_LENGTHS:
            return Table(ids[0], TABLE_SIZE - length, replies[ids[0]]) if replies else None
        self.silent.update(each for each in ids if each not in poll.replies)
        return Sample(poll.sent_ns, {each: data[:TELEMETRY_SIZE] for each, data in replies.items()})

    def _count(self, poll: _Open, byte_count: int, now_ns: int) -> None:
        """Replies that came damaged have come too, which only the number of bytes can tell."""
        ids, length = poll.expected
        poll.received_bytes += byte_count
        is_all_there = poll.received_bytes >= len(ids) * (length + FRAME_OVERHEAD - 1)
        if is_all_there and all(owed == length for _, owed in self._owed):
            self._owed.clear()
            poll.wire_free_ns = min(poll.wire_free_ns, now_ns + poll.replies_ns + GRACE_NS)

    def _take(self, poll: _Open, servo_id: int, data: bytes, now_ns: int) -> None:
        ids = poll.expected.ids
        if servo_id not in ids:
            return
        poll.replies.setdefault(servo_id, data)
        if servo_id not in poll.believable:  # it may answer an earlier poll, and so proves nothing
            return
        behind = ids[ids.index(servo_id) + 1 :]
        if not behind:
            self._durations_ns.append(now_ns - poll.sent_ns)
            self._owed.clear()
        # Servos answer in timed slots, so this reply says when the last slot ends.
        rest_ns = poll.replies_ns * len(behind) // len(ids) + GRACE_NS if behind else 0
        poll.wire_free_ns = min(poll.wire_free_ns, now_ns + rest_ns)
        if self.silent.issuperset(behind):
            poll.deadline_ns = poll.wire_free_ns
