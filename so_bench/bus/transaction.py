"""One request and the wait for its replies: how long to wait, and which replies to accept.

Beyond the time that the bytes take on the wire, it waits:
- not at all, once the last servo's reply is in;
- 2 ms if that reply ends in FF, if all the bytes are in but some are damaged, or if only servos
  that were silent last time remain;
- 30 ms for a servo that answered last time or was never asked, and up to 60 ms while bytes come;
- 2 ms plus 1.5 times the adapter's recent latency, if every servo asked was silent last time.

So a servo that dies costs one long wait, and after that the reads fit a 10 ms tick again.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from so_bench.bus.parser import FRAME_OVERHEAD, Frame, ReplyParser
from so_bench.bus.pending_replies import PendingReplies
from so_bench.bus.port import Port
from so_bench.bus.timing import GRACE_NS, TIMEOUT_NS, slot_bytes, wire_ns

_NEXT_PACKET_NS = 20_000_000  # an FTDI adapter can hold the rest of a reply for another 16 ms
_LATENCY_SMOOTHING = 0.2


@dataclass
class Stats:
    """Totals since the bus was first opened. All but `requests` count replies."""

    requests: int = 0
    lost: int = 0  # never came
    corrupt: int = 0  # came damaged
    stale: int = 0  # came late or twice, or could not be told from one that did


@dataclass
class Transaction:
    """One request, which `ids` answer in that order with `length` data bytes each."""

    ids: Sequence[int]
    length: int
    unambiguous: set[int]  # the servos whose reply cannot belong to an earlier request
    replies: dict[int, Frame] = field(default_factory=dict)  # those that were accepted
    heard: set[int] = field(default_factory=set)  # sent the right length, accepted or not
    echoed: bool = False


class Transceiver:
    """Sends requests down a half-duplex wire and collects what is certain to answer them."""

    def __init__(self, port: Port) -> None:
        self.port = port
        self.pending = PendingReplies()
        self.stats = Stats()
        self.last_request_ns = 0
        self._parser = ReplyParser(self.pending.is_pending)
        self._wire_free_ns = 0
        self._latency_ns: float | None = None

    def drain(self) -> None:
        """Account for whatever arrived since the last transaction. Call it before the next."""
        for frame in self._parser.feed(self.port.read(0)):
            self.pending.received(frame.servo_id, len(frame.data))
            self.stats.stale += 1
        self.pending.forget_old(self.port.now_ns())

    def send(self, request: bytes) -> None:
        """Send without waiting for a reply."""
        self._parser.expect_echo(request)
        self.stats.requests += 1
        self.last_request_ns = self.port.now_ns()
        self.port.write(request)
        starts_ns = max(self._wire_free_ns, self.last_request_ns)
        self._wire_free_ns = starts_ns + wire_ns(len(request), self.port.baud)

    def transact(
        self, request: bytes, ids: Sequence[int], length: int, wait_for: Collection[int] = ()
    ) -> Transaction:
        """Send `request` and collect its replies.

        A servo that was silent last time gets only a short wait, unless it is in `wait_for`.
        """
        parser, silent = self._parser, self.pending.silent
        parser.clear()
        transaction = Transaction(ids, length, self.pending.sent(ids, length, self.port.now_ns()))
        self.send(request)
        awaited = [each for each in ids if each not in silent or each in wait_for]
        self._collect(transaction, awaited)
        transaction.echoed = parser.has_met_echo
        if missing := [each for each in ids if each not in transaction.heard]:
            corrupt = min(len(missing), round(parser.unused_bytes / (length + FRAME_OVERHEAD)))
            self.stats.corrupt += corrupt
            self.stats.lost += len(missing) - corrupt
            if corrupt < sum(each in awaited for each in missing):  # a garbled one is not silent
                silent.update(missing)
        if transaction.replies:
            parser.forget_echoes()
        return transaction

    def _collect(self, transaction: Transaction, awaited: Sequence[int]) -> None:
        """Read until the last servo has answered or the wait is over."""
        port, parser, ids = self.port, self._parser, transaction.ids
        slot_ns = wire_ns(slot_bytes(transaction.length), port.baud)
        # Until then a servo may be talking, and a request would collide with it.
        due_ns = self._wire_free_ns + len(ids) * slot_ns
        deadline_ns = due_ns + (TIMEOUT_NS if awaited else self._short_wait_ns())
        limit_ns = due_ns + 2 * TIMEOUT_NS
        last_awaited = awaited[-1] if awaited else ids[-1]
        tail_ns = GRACE_NS + (len(ids) - 1 - ids.index(last_awaited)) * slot_ns
        is_over = False
        while not is_over:
            # Read even past the deadline: if this process was stalled, bytes may be waiting.
            received = port.read(deadline_ns - port.now_ns())
            heard_ns = port.now_ns()
            is_over = heard_ns >= (limit_ns if received else deadline_ns)
            for frame in parser.feed(received):
                self._take(frame, transaction)
            if ids[-1] in transaction.replies:
                self._learn_latency(heard_ns - due_ns)
                return
            if not received:
                continue
            if self._has_all_come(transaction, len(awaited), last_awaited):
                deadline_ns = max(heard_ns + tail_ns, due_ns)
            elif awaited or parser.is_inside_frame:
                deadline_ns = max(due_ns + TIMEOUT_NS, heard_ns + _NEXT_PACKET_NS)
            deadline_ns = min(deadline_ns, limit_ns)
        if last := parser.take_unconfirmed():
            self._take(last, transaction)

    def _has_all_come(self, transaction: Transaction, awaited: int, last_awaited: int) -> bool:
        """Whether the `awaited` replies seem to be in, even if damaged or one byte short."""
        parser, reply_bytes = self._parser, transaction.length + FRAME_OVERHEAD
        missing_bytes = (awaited - len(transaction.heard)) * reply_bytes - parser.unused_bytes
        return (
            (last_awaited in transaction.replies and not parser.is_inside_frame)
            or (parser.unconfirmed is not None and parser.unconfirmed.servo_id == last_awaited)
            or (awaited > 0 and 0 <= missing_bytes <= 1)
        )

    def _take(self, frame: Frame, transaction: Transaction) -> None:
        servo_id, length = frame.servo_id, len(frame.data)
        self.pending.received(servo_id, length)
        if servo_id in transaction.ids and length == transaction.length:
            transaction.heard.add(servo_id)
            if servo_id in transaction.unambiguous and servo_id not in transaction.replies:
                transaction.replies[servo_id] = frame
                return
        self.stats.stale += 1

    def _learn_latency(self, latency_ns: int) -> None:
        known_ns = latency_ns if self._latency_ns is None else self._latency_ns
        self._latency_ns = known_ns + _LATENCY_SMOOTHING * (latency_ns - known_ns)

    def _short_wait_ns(self) -> int:
        """About as long as this adapter has been taking."""
        if self._latency_ns is None:
            return TIMEOUT_NS
        return min(GRACE_NS + round(1.5 * max(self._latency_ns, 0)), TIMEOUT_NS)
