"""Finds reply frames, `FF FF id length error data checksum`, in a damaged stream of bytes."""

from collections import deque
from collections.abc import Callable, Sequence
from typing import NamedTuple

HEADER = b"\xff\xff"
FRAME_OVERHEAD = 6  # bytes around the data
_REMEMBERED_REQUESTS = 4096  # more than fit in the time for which a reply is expected

Replies = dict[int, tuple[int, bytes]]  # by ID: the error byte and the data


class Frame(NamedTuple):
    """A reply without its header, length and checksum."""

    servo_id: int
    error: int
    data: bytes


class ReplyParser:
    """Yields only frames that are whole, well framed, asked for, and not our own echo.

    `is_possible(id, data length)` says which frames were asked for. Anything else is skipped a
    byte at a time, so a damaged length byte cannot swallow the replies behind it.
    """

    def __init__(self, is_possible: Callable[[int, int], bool]) -> None:
        self._is_possible = is_possible
        self._buffer = bytearray()
        self._unechoed: deque[bytes] = deque(maxlen=_REMEMBERED_REQUESTS)
        self.skipped_bytes = 0
        self.echoes = 0
        self.held: Frame | None = None  # whole, but sound only if nothing follows it

    @property
    def unparsed_bytes(self) -> int:
        return len(self._buffer)

    def expect_echo(self, request: bytes) -> None:
        """Some adapters hand back what they send, and a request is shaped like a reply."""
        self._unechoed.append(request)

    def forget_echoes(self) -> None:
        """The latest request was answered, so every echo has come or never will."""
        self._unechoed.clear()

    def clear(self) -> None:
        self._buffer.clear()
        self.held = None

    def take_whole(self, received: bytes, ids: Sequence[int], length: int) -> Replies | None:
        """A short cut: what `feed` would find, if that is plainly a reply from each of `ids`."""
        size = length + FRAME_OVERHEAD
        if self._buffer or len(received) != len(ids) * size or received[-1] == 0xFF:
            return None
        for sent in self._unechoed:
            if sent[2] in ids:
                return None
        replies, start = {}, 0
        for servo_id in ids:
            frame = received[start : start + size]
            start += size
            if not frame[0] == frame[1] == 0xFF or frame[2] != servo_id or frame[3] != size - 4:
                return None
            if (sum(frame) - 2 * 0xFF) & 0xFF != 0xFF:
                return None
            replies[servo_id] = frame[4], frame[5:-1]
        return replies

    def feed(self, received: bytes) -> list[Frame]:
        """Take more bytes and return the frames they complete."""
        buffer = self._buffer
        buffer += received
        frames = []
        self.held = None
        while len(buffer) >= 4:
            if not buffer.startswith(HEADER):
                self._skip()
                continue
            size = buffer[3] + 4
            candidate = bytes(buffer[:size])
            maybe_echo = False
            for sent in self._unechoed:  # any() would take twice as long
                maybe_echo = maybe_echo or sent.startswith(candidate)
            if not maybe_echo and not self._is_possible(buffer[2], size - FRAME_OVERHEAD):
                self._skip()
            elif len(buffer) < size:
                break
            elif maybe_echo:
                self._unechoed.remove(candidate)
                self.echoes += 1
                del buffer[:size]
            elif sum(candidate[2:]) & 0xFF != 0xFF:
                self._skip()
            else:
                frame = Frame(candidate[2], candidate[4], candidate[5:-1])
                following = bytes(buffer[size : size + 2])
                if candidate[-1] == 0xFF and following in (b"", b"\xff"):
                    self.held = None if following else frame
                    break
                if _has_slipped(candidate, following):
                    self._skip()
                else:
                    frames.append(frame)
                    del buffer[:size]
        return frames

    def _skip(self) -> None:
        del self._buffer[0]
        self.skipped_bytes += 1


def _has_slipped(frame: bytes, following: bytes) -> bool:
    """Whether a good checksum could be the accident of one lost or one repeated byte.

    A frame that loses an FF borrows the next header's, and its sum does not change. Nor does it
    when a repeated byte equals the checksum that it pushes out of the frame.
    """
    if following in (HEADER, b"", b"\xff"):
        return False
    return frame[-1] == 0xFF or following[:1] * 2 in frame[3:]
