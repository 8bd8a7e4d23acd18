"""The client's side of the bus: its requests, and the replies that are due to it."""

from collections.abc import Collection
from typing import NamedTuple

from so_bench.bus.parser import FRAME_OVERHEAD, HEADER, ReplyParser
from so_bench.bus.registers import TABLE_SIZE
from so_bench.bus.servo_side.request_parser import BROADCAST_ID, Instruction, Request, RequestParser

_SLOT_GAP_BYTES = 3  # between two servos' replies
_PATIENCE_NS = 60_000_000  # LeRobot gives a reply up after 50 ms, and Feetech's SDK after 34
_EVERY_ID = tuple(range(BROADCAST_ID))


class Expected(NamedTuple):
    """The servos that answer a request, in order, with `length` data bytes each."""

    ids: tuple[int, ...] = ()
    length: int = 0

    @property
    def wire_bytes(self) -> int:
        return len(self.ids) * (self.length + FRAME_OVERHEAD + _SLOT_GAP_BYTES)


def expected_replies(request: Request) -> Expected:
    servo_id, instruction, parameters = request
    if instruction in (Instruction.READ, Instruction.SYNC_READ) and len(parameters) >= 2:
        ids = (servo_id,) if instruction == Instruction.READ else tuple(parameters[2:])
        return Expected(ids, max(min(parameters[1], TABLE_SIZE - parameters[0]), 0))
    if servo_id == BROADCAST_ID:
        return Expected(_EVERY_ID if instruction == Instruction.PING else ())
    is_unanswered = instruction in (Instruction.SYNC_WRITE, Instruction.REBOOT)
    return Expected(() if is_unanswered else (servo_id,))


class Splitter:
    """Cuts the client's bytes where frames end, and keeps an unfinished frame back.

    Half a frame on the wire would take the first bytes of our next poll for its own last ones.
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


class Replies:
    """Knows whether replies are due to the client, and where in the stream they begin.

    Replies arrive in the order of their requests. So after a poll of ours, everything before the
    first reply that the client asked for is ours, and nothing after it is.

    Attributes:
        are_next: whatever arrives now is the client's.
        due_until_ns: when they will be given up, or 0 once the last has come.
        has_answer: some servo answered the latest request.
    """

    def __init__(self) -> None:
        self.are_next = True
        self.due_until_ns = 0
        self.has_answer = False
        self._expected = Expected()
        self._impostors: set[int] = set()
        self._unsorted = bytearray()
        self._parser = ReplyParser(self._is_expected)

    def expect(
        self, sent: bytes, expected: Expected, wire_free_ns: int, impostors: Collection[int]
    ) -> None:
        """`impostors` still owe us a reply that looks just like the one the client asks for."""
        self._expected, self._impostors = expected, set(impostors)
        self.due_until_ns, self.has_answer = wire_free_ns + _PATIENCE_NS, False
        self._parser.clear()
        self._parser.forget_echoes()
        self._parser.expect_echo(sent)

    def give_way(self) -> None:
        """A poll of ours goes out."""
        self.are_next = False
        self._expected = Expected()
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
                if servo_id not in self._impostors:
                    self.are_next = True
                    return bytes(unsorted[start:])
                self._impostors.remove(servo_id)
            del unsorted[: start + 1]
        del unsorted[:-3]
        return b""

    def note(self, delivered: bytes) -> None:
        """Follow what the client was given."""
        for frame in (*self._parser.feed(delivered), self._parser.held):
            if frame is not None:
                self.has_answer = True
                if frame.servo_id == self._expected.ids[-1]:
                    self.due_until_ns = 0

    def _is_expected(self, servo_id: int, length: int) -> bool:
        return length == self._expected.length and servo_id in self._expected.ids
