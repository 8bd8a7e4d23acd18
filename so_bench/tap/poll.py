"""The tap's own requests, which are all reads: building them, and collecting their replies."""

import statistics
from collections import Counter, deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from so_bench.bus import requests
from so_bench.bus.parser import FRAME_OVERHEAD, ReplyParser
from so_bench.bus.pending_replies import PendingReplies
from so_bench.bus.registers import FACTORY_ADDRESSES, MAIN_ADDRESSES, TABLE_SIZE
from so_bench.bus.telemetry import TELEMETRY_SIZE
from so_bench.bus.timing import GRACE_NS, wire_ns
from so_bench.tap.client import ExpectedReplies
from so_bench.tap.records import Sample, Table

# Longer than an FTDI adapter's 16 ms, shorter than the 34 ms that a client may be kept waiting.
_TIMEOUT_NS = 25_000_000
_FIRST_GUESS_NS = 4_000_000
_REFUSALS = 3  # of a read that the servo has never answered


class _Read(NamedTuple):
    """A read that stops before the address `end`, and may have any of `lengths` in bytes."""

    end: int
    lengths: range


# Only its length tells a reply from the client's, so these are lengths that clients rarely read.
_TELEMETRY = _Read(MAIN_ADDRESSES.stop, range(TELEMETRY_SIZE + 1, 2 * TELEMETRY_SIZE + 2))
_WHOLE = _Read(TABLE_SIZE, range(TABLE_SIZE - 4, TABLE_SIZE))
_MAIN = _Read(MAIN_ADDRESSES.stop, range(len(MAIN_ADDRESSES) - 4, len(MAIN_ADDRESSES)))
_FACTORY = _Read(TABLE_SIZE, range(len(FACTORY_ADDRESSES), len(FACTORY_ADDRESSES) + 1))


class _TableReader:
    """Gets one servo's table in one read or, if its firmware refuses that, in two.

    What it refuses altogether is given as 0, as `Bus.read_table` does.
    """

    def __init__(self) -> None:
        self._answered: set[_Read] = set()
        self._unanswered: Counter[_Read] = Counter()
        self._factory = b""  # read first, so that the settings which change most are the freshest

    @property
    def next_read(self) -> _Read:
        if self._unanswered[_WHOLE] < _REFUSALS:
            return _WHOLE
        return _MAIN if self._factory or self._unanswered[_FACTORY] >= _REFUSALS else _FACTORY

    def note_unanswered(self, read: _Read) -> None:
        self._unanswered[read] += read not in self._answered

    def take(self, read: _Read, data: bytes) -> bytes | None:
        """The table up to its end, once that is complete."""
        self._answered.add(read)
        if read is _FACTORY:
            self._factory = data
            return None
        factory, self._factory = self._factory, b""
        return data + factory.rjust(TABLE_SIZE - read.end, b"\0")


@dataclass
class _OpenPoll:
    """A poll whose replies are still due. The client may talk again from `wire_free_ns`."""

    read: _Read
    expected: ExpectedReplies
    unambiguous: set[int]
    sent_ns: int
    replies_ns: int  # how long they take on the wire
    wire_free_ns: int
    deadline_ns: int
    received_bytes: int = 0
    replies: dict[int, bytes] = field(default_factory=dict)


class Poller:
    """Runs one poll at a time. Unlike `Bus` it never waits: the caller brings bytes and times.

    Attributes:
        client_lengths: reply lengths that the client uses, and polls therefore avoid.
        silent: the servos that did not answer last time.
    """

    def __init__(self, ids: Sequence[int]) -> None:
        self.ids = tuple(ids)
        self.client_lengths: set[int] = set()
        self._pending = PendingReplies()
        self.silent = self._pending.silent
        self._heard_ns = 0  # when the latest byte of a poll arrived
        self._parser = ReplyParser(self._pending.is_pending)
        self._open: _OpenPoll | None = None
        self._owed: list[tuple[int, int]] = []  # (ID, length), in the order they would come
        self._tables = {each: _TableReader() for each in ids}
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
        return not self._owed and now_ns - self._heard_ns >= GRACE_NS

    def owing(self, length: int) -> list[int]:
        """The servos whose reply of `length` data bytes may yet come."""
        return [servo_id for servo_id, owed in self._owed if owed == length]

    def start(self, sent_ns: int, baud: int, table_of: int | None = None) -> bytes:
        """The request for everyone's telemetry, or else for one servo's table."""
        ids = self.ids if table_of is None else (table_of,)
        read = _TELEMETRY if table_of is None else self._tables[table_of].next_read
        lengths = read.lengths
        unused = [each for each in lengths if each not in self.client_lengths]
        self._pending.forget_old(sent_ns)
        length = self._pending.choose(ids, (unused or lengths)[:8])
        if table_of is None:
            request = requests.sync_read(ids, read.end - length, length)
        else:
            request = requests.read(table_of, read.end - length, length)
        self._parser.clear()
        self._parser.forget_echoes()
        self._parser.expect_echo(request)
        expected = ExpectedReplies(ids, length)
        unambiguous = self._pending.sent(ids, length, sent_ns)
        replies_ns = wire_ns(len(request) + expected.wire_bytes, baud)
        deadline_ns = sent_ns + replies_ns + _TIMEOUT_NS
        self._open = _OpenPoll(
            read, expected, unambiguous, sent_ns, replies_ns, deadline_ns, deadline_ns
        )
        self._owed = [*self._owed[-8 * len(self.ids) :], *((each, length) for each in ids)]
        return request

    def feed(self, received: bytes, now_ns: int) -> None:
        self._heard_ns, poll = now_ns, self._open
        frames = self._parser.feed(received)
        last = self._parser.unconfirmed
        if last is not None and poll is not None and last.servo_id == poll.expected.ids[-1]:
            frames.append(last)  # no reply is due after it, so none can confirm it
            self._parser.clear()
        for servo_id, _, data in frames:
            if not self._pending.is_pending(servo_id, len(data)):
                continue
            self._pending.received(servo_id, len(data))
            if (servo_id, len(data)) in self._owed:
                del self._owed[: self._owed.index((servo_id, len(data))) + 1]
            if poll is not None and len(data) == poll.expected.length:
                self._take(poll, servo_id, data, now_ns)
        if poll is not None:
            self._count_bytes(poll, len(received), now_ns)

    def close(self, now_ns: int, *, overtaken: bool = False) -> Sample | Table | None:
        """End the poll if it is over, or was `overtaken` by the client's replies."""
        if overtaken:
            self._owed.clear()
        poll = self._open
        if poll is None or not (overtaken or now_ns >= poll.deadline_ns):
            return None
        self._open = None
        ids = poll.expected.ids
        replies = {each: data for each, data in poll.replies.items() if each in poll.unambiguous}
        if poll.read is not _TELEMETRY:
            reads = self._tables[ids[0]]
            if not (poll.replies or overtaken or ids[0] in self.silent):
                reads.note_unanswered(poll.read)
            data = reads.take(poll.read, replies[ids[0]]) if replies else None
            return None if data is None else Table(ids[0], TABLE_SIZE - len(data), data)
        self.silent.update(each for each in ids if each not in poll.replies)
        telemetry = {each: data[-TELEMETRY_SIZE:] for each, data in replies.items()}
        return Sample(poll.sent_ns, telemetry)

    def _count_bytes(self, poll: _OpenPoll, byte_count: int, now_ns: int) -> None:
        """Free the wire once enough bytes are in, even if the replies in them are damaged."""
        ids, length = poll.expected
        poll.received_bytes += byte_count
        is_all_there = poll.received_bytes >= len(ids) * (length + FRAME_OVERHEAD - 1)
        if is_all_there and all(owed == length for _, owed in self._owed):
            self._owed.clear()
            poll.wire_free_ns = min(poll.wire_free_ns, now_ns + poll.replies_ns + GRACE_NS)

    def _take(self, poll: _OpenPoll, servo_id: int, data: bytes, now_ns: int) -> None:
        ids = poll.expected.ids
        if servo_id not in ids:
            return
        poll.replies.setdefault(servo_id, data)
        if servo_id not in poll.unambiguous:  # it may answer an earlier poll, and so proves nothing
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
