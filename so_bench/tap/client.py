"""The client's side of the bus: its requests, and the replies that are due to it."""

from collections.abc import Collection
from typing import NamedTuple

from so_bench.bus.parser import HEADER, ReplyParser
from so_bench.bus.registers import TABLE_SIZE
from so_bench.bus.servo_side.request_parser import BROADCAST_ID, Instruction, Request, RequestParser
from so_bench.bus.timing import slot_bytes

_TIMEOUT_NS = 60_000_000  # LeRobot gives a reply up after 50 ms, and Feetech's SDK after 34
_EVERY_ID = tuple(range(BROADCAST_ID))


class ExpectedReplies(NamedTuple):
    """The servos that answer a request, in order, with `length` data bytes each."""

    ids: tuple[int, ...] = ()
    length: int = 0

    @property
    def wire_bytes(self) -> int:
        return len(self.ids) * slot_bytes(self.length)


def expected_replies(request: Request) -> ExpectedReplies:
    servo_id, instruction, parameters = request
    if instruction in (Instruction.READ, Instruction.SYNC_READ) and len(parameters) >= 2:
        ids = (servo_id,) if instruction == Instruction.READ else tuple(parameters[2:])
        return ExpectedReplies(ids, max(min(parameters[1], TABLE_SIZE - parameters[0]), 0))
    if servo_id == BROADCAST_ID:
        return ExpectedReplies(_EVERY_ID if instruction == Instruction.PING else ())
    is_unanswered = instruction in (Instruction.SYNC_WRITE, Instruction.REBOOT)
    return ExpectedReplies(() if is_unanswered else (servo_id,))


class RequestSplitter:
    """Cuts the client's bytes where frames end, and keeps an unfinished frame back.

    Half a frame on the wire would take the first bytes of the next poll for its own last ones.
    """

    def __init__(self) -> None:
        self._parser = RequestParser()
        self._unfinished = bytearray()

    def feed(self, data: bytes) -> list[tuple[bytes, Request | None]]:
        """Each piece with the request it ends in, or with None if no servo would obey it."""
        pieces: list[tuple[bytes, Request | None]] = []
        piece, junk_bytes = self._unfinished, 0
        for byte in data:
            piece.append(byte)
            if (request := self._parser.feed(byte)) is not None:
                pieces.append((bytes(piece), request))
                piece.clear()
                junk_bytes = 0
            elif self._parser.is_between_frames:
                junk_bytes = len(piece)
        if junk_bytes:
            pieces.append((bytes(piece[:junk_bytes]), None))
            del piece[:junk_bytes]
        return pieces


class ClientReplies:
    """Knows whether replies are due to the client, and where in the stream they begin.

    Replies arrive in the order of their requests. So after a poll, everything before the first
    reply that the client asked for is the tap's, and nothing after it is.

    Attributes:
        are_next: whatever arrives now is the client's.
        due_until_ns: when they will be given up, or 0 once the last has come.
        has_answer: some servo answered the latest request.
    """

    def __init__(self) -> None:
        self.are_next = True
        self.due_until_ns = 0
        self.has_answer = False
        self._expected = ExpectedReplies()
        self._lookalikes: set[int] = set()
        self._unsorted = bytearray()
        self._parser = ReplyParser(self._is_expected)

    def expect(
        self, sent: bytes, expected: ExpectedReplies, wire_free_ns: int, lookalikes: Collection[int]
    ) -> None:
        """Note a request of the client's.

        The servos in `lookalikes` still owe the tap a reply of the same length, which comes first.
        """
        self._expected, self._lookalikes = expected, set(lookalikes)
        self.due_until_ns, self.has_answer = wire_free_ns + _TIMEOUT_NS, False
        self._parser.clear()
        self._parser.forget_echoes()
        self._parser.expect_echo(sent)

    def note_poll(self) -> None:
        """Note that a poll goes out, so that what arrives next is the tap's."""
        self.are_next = False
        self._expected = ExpectedReplies()
        self._unsorted.clear()

    def pick(self, received: bytes) -> bytes:
        """The client's share of what came off the bus."""
        if self.are_next:
            return received
        unsorted = self._unsorted
        unsorted += received
        while (start := unsorted.find(HEADER)) >= 0 and start + 4 <= len(unsorted):
            servo_id, length = unsorted[start + 2], unsorted[start + 3] - 2
            if self._is_expected(servo_id, length):
                if servo_id not in self._lookalikes:
                    self.are_next = True
                    return bytes(unsorted[start:])
                self._lookalikes.remove(servo_id)
            del unsorted[: start + 1]
        del unsorted[:-3]
        return b""

    def note(self, delivered: bytes) -> None:
        """Look for the expected replies in the bytes that the client was given."""
        for frame in (*self._parser.feed(delivered), self._parser.unconfirmed):
            if frame is not None:
                self.has_answer = True
                if frame.servo_id == self._expected.ids[-1]:
                    self.due_until_ns = 0

    def _is_expected(self, servo_id: int, length: int) -> bool:
        return length == self._expected.length and servo_id in self._expected.ids
