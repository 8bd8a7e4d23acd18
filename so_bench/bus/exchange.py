"""One request and the wait for its replies: how long to wait, and which replies to believe."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from so_bench.bus.doze import Doze
from so_bench.bus.parser import FRAME_OVERHEAD, Frame, Replies, ReplyParser
from so_bench.bus.pending_replies import PendingReplies
from so_bench.bus.port import Port
from so_bench.bus.registers import BITS_PER_BYTE

PATIENCE_NS = 30_000_000  # outlasts an FTDI adapter's 16 ms, and a busy host's scheduling
GRACE_NS = 2_000_000  # for bytes that, if they come at all, are right behind the last ones
_NEXT_PACKET_NS = 20_000_000  # an FTDI adapter can hold the rest of a reply for another 16 ms
_SLOT_GAP_BYTES = 3  # between two servos' replies to a sync read
_TWO_PACKETS_BYTES = 64
_LATENCY_SMOOTHING = 0.2


@dataclass
class Stats:
    """Totals since the bus was first opened. All but `requests` count replies."""

    requests: int = 0
    lost: int = 0  # never came
    corrupt: int = 0  # came damaged
    stale: int = 0  # came late or twice, or could not be told from one that did


@dataclass(slots=True)
class Outcome:
    """What one request brought back."""

    replies: Replies
    heard: set[int]  # sent the right length, believed or not
    echoed: bool = False


class _Due(NamedTuple):
    """The replies to one request."""

    ids: Sequence[int]
    awaited: Sequence[int]  # those worth the full wait
    believable: set[int]
    length: int
    due_ns: int  # when the last one leaves the wire


class Exchanger:
    """Sends requests down a half-duplex wire and collects what is certain to answer them."""

    def __init__(self, port: Port, doze: Doze | None = None) -> None:
        self.port = port
        self._doze = doze
        self.pending = PendingReplies()
        self.stats = Stats()
        self.silent: set[int] = set()  # did not answer last time
        self.last_request_ns = 0
        self.meanwhile: Callable[[], None] | None = None  # to do once while replies are due
        self._parser = ReplyParser(self.pending.is_taken)
        self._wire_free_ns = 0
        self._latency_ns: float | None = None

    def catch_up(self) -> None:
        """Account for whatever arrived since the last exchange, before choosing the next."""
        if (received := self.port.read(0)) or self._parser.unparsed_bytes:
            for frame in self._parser.feed(received):
                self._note(frame.servo_id, len(frame.data))
                self.stats.stale += 1
        self.pending.forget_old(self.port.now_ns())

    def send(self, request: bytes) -> None:
        """Send without waiting for a reply."""
        self._parser.expect_echo(request)
        self.stats.requests += 1
        self.last_request_ns = self.port.now_ns()
        self.port.write(request)
        starts_ns = max(self._wire_free_ns, self.last_request_ns)
        self._wire_free_ns = starts_ns + self._wire_ns(len(request))

    def exchange(
        self, request: bytes, ids: Sequence[int], length: int, patient: Collection[int] = ()
    ) -> Outcome:
        """Send `request`, which `ids` answer in that order with `length` data bytes each.

        Servos in `patient` are given the full wait even if they were silent last time.
        """
        self._parser.clear()
        believable = self.pending.sent(ids, length, self.port.now_ns())
        self.send(request)
        if job := self.meanwhile:
            self.meanwhile = None
            job()
        reply_bytes = length + FRAME_OVERHEAD
        # Until then a servo may be talking, and a request would collide with it.
        due_ns = self._wire_free_ns + len(ids) * self._wire_ns(reply_bytes + _SLOT_GAP_BYTES)
        received, heard_ns = b"", 0
        if len(believable) == len(ids) and self.silent.isdisjoint(ids):
            received, heard_ns = self._gather(ids, reply_bytes, due_ns)
            if replies := self._parser.take_whole(received, ids, length):
                self.pending.all_received(ids, length)
                self._parser.forget_echoes()
                self._learn_latency(heard_ns - due_ns)
                return Outcome(replies, believable)

        awaited = [each for each in ids if each not in self.silent or each in patient]
        skipped_before, echoes_before = self._parser.skipped_bytes, self._parser.echoes
        outcome = self._collect(_Due(ids, awaited, believable, length, due_ns), received, heard_ns)
        outcome.echoed = self._parser.echoes > echoes_before
        if missing := [each for each in ids if each not in outcome.heard]:
            skipped_bytes = self._parser.skipped_bytes - skipped_before
            damaged_bytes = skipped_bytes + self._parser.unparsed_bytes
            corrupt = min(len(missing), round(damaged_bytes / reply_bytes))
            self.stats.corrupt += corrupt
            self.stats.lost += len(missing) - corrupt
            if corrupt < sum(each in awaited for each in missing):  # a garbled one is still there
                self.silent.update(missing)
        if outcome.replies:
            self._parser.forget_echoes()
        return outcome

    def _gather(self, ids: Sequence[int], reply_bytes: int, due_ns: int) -> tuple[bytes, int]:
        """The bytes that come for as long as all looks well, and when the last of them came."""
        port, whole_bytes, received = self.port, len(ids) * reply_bytes, b""
        if self._doze and whole_bytes > _TWO_PACKETS_BYTES:
            self._doze.until_nearly(due_ns)
            received = port.read(0)
            self._doze.learn(has_overslept=len(received) >= whole_bytes)
        heard_ns, in_order = port.now_ns(), bytes(ids)
        # One byte short may be all there is, and `_collect` knows not to wait that out.
        while len(received) < whole_bytes - 1 and in_order.startswith(received[2::reply_bytes]):
            if not (more := port.read(due_ns + PATIENCE_NS - heard_ns)):
                break
            received, heard_ns = received + more, port.now_ns()
        return received, heard_ns

    def _collect(self, due: _Due, received: bytes, heard_ns: int) -> Outcome:
        """Frame by frame, starting with `received`, which came at `heard_ns`."""
        ids, awaited, _, length, due_ns = due
        parser, outcome = self._parser, Outcome({}, set())
        reply_bytes = length + FRAME_OVERHEAD
        slot_ns = self._wire_ns(reply_bytes + _SLOT_GAP_BYTES)
        deadline_ns = due_ns + (PATIENCE_NS if awaited else self._short_wait_ns())
        limit_ns = due_ns + 2 * PATIENCE_NS
        last_awaited = awaited[-1] if awaited else ids[-1]
        tail_ns = GRACE_NS + (len(ids) - 1 - ids.index(last_awaited)) * slot_ns
        skipped_before, is_over = parser.skipped_bytes, False
        while True:
            for frame in parser.feed(received):
                self._take(frame, due, outcome)
            if ids[-1] in outcome.replies:
                self._learn_latency(heard_ns - due_ns)
                return outcome
            if received:
                byte_count = len(outcome.heard) * reply_bytes + parser.unparsed_bytes
                byte_count += parser.skipped_bytes - skipped_before
                between_frames = parser.unparsed_bytes == 0 or parser.held is not None
                if (
                    (last_awaited in outcome.replies and between_frames)
                    or (parser.held is not None and parser.held.servo_id == last_awaited)
                    or (awaited and 0 <= len(awaited) * reply_bytes - byte_count <= 1)
                ):
                    deadline_ns = max(heard_ns + tail_ns, due_ns)
                elif awaited or not between_frames:
                    deadline_ns = max(due_ns + PATIENCE_NS, heard_ns + _NEXT_PACKET_NS)
                deadline_ns = min(deadline_ns, limit_ns)
            if is_over:
                if parser.held is not None:
                    self._take(parser.held, due, outcome)
                    parser.clear()
                return outcome
            # Even past the deadline: after a stall of ours, bytes may be waiting.
            received = self.port.read(deadline_ns - self.port.now_ns())
            heard_ns = self.port.now_ns()
            is_over = heard_ns >= (limit_ns if received else deadline_ns)

    def _take(self, frame: Frame, due: _Due, outcome: Outcome) -> None:
        servo_id, error, data = frame
        self._note(servo_id, len(data))
        if servo_id in due.ids and len(data) == due.length:
            outcome.heard.add(servo_id)
            if servo_id in due.believable and servo_id not in outcome.replies:
                outcome.replies[servo_id] = error, data
                return
        self.stats.stale += 1

    def _note(self, servo_id: int, length: int) -> None:
        self.pending.received(servo_id, length)
        self.silent.discard(servo_id)  # even a late reply earns it patience again

    def _learn_latency(self, latency_ns: int) -> None:
        known_ns = latency_ns if self._latency_ns is None else self._latency_ns
        self._latency_ns = known_ns + _LATENCY_SMOOTHING * (latency_ns - known_ns)

    def _short_wait_ns(self) -> int:
        """About as long as this adapter has been taking."""
        if self._latency_ns is None:
            return PATIENCE_NS
        return min(GRACE_NS + round(1.5 * max(self._latency_ns, 0)), PATIENCE_NS)

    def _wire_ns(self, byte_count: int) -> int:
        return byte_count * BITS_PER_BYTE * 1_000_000_000 // self.port.baud
