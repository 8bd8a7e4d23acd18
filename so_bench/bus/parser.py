"""Finds reply frames, `FF FF id length error data checksum`, in a damaged stream of bytes.

The checksum has only 8 bits. It cannot catch every frame with two or more damaged bytes, nor a byte
repeated inside a frame whose real last byte has yet to arrive.
"""

from collections import deque
from collections.abc import Callable
from typing import NamedTuple

HEADER = b"\xff\xff"
FRAME_OVERHEAD = 6  # bytes around the data
_REMEMBERED_REQUESTS = 4096  # more than fit in the time for which a reply is expected


class Frame(NamedTuple):
    """A reply without its header, length and checksum."""

    servo_id: int
    error: int
    data: bytes


class ReplyParser:
    """Yields only frames that are whole, well framed, asked for, and not our own echo.

    `is_possible(id, data length)` says which frames were asked for. Anything else is skipped a
    byte at a time, so a damaged length byte cannot swallow the replies behind it.

    Attributes:
        unconfirmed: a last frame that ends in FF. That may be its checksum or, if it lost a byte,
            the next frame's header, so it is sound only if nothing follows.
        has_met_echo: whether an echo was dropped since `clear`.
    """

    def __init__(self, is_possible: Callable[[int, int], bool]) -> None:
        self._is_possible = is_possible
        self._unechoed: deque[bytes] = deque(maxlen=_REMEMBERED_REQUESTS)
        self.clear()

    @property
    def unused_bytes(self) -> int:
        """How many of the bytes since `clear` were skipped, or wait for more."""
        return self._skipped_bytes + len(self._unparsed)

    @property
    def is_inside_frame(self) -> bool:
        return bool(self._unparsed) and self.unconfirmed is None

    def expect_echo(self, request: bytes) -> None:
        """Some adapters hand back what they send, and a request is shaped like a reply."""
        self._unechoed.append(request)

    def forget_echoes(self) -> None:
        """The latest request was answered, so every echo has come or never will."""
        self._unechoed.clear()

    def clear(self) -> None:
        self._unparsed = b""
        self._skipped_bytes = 0
        self.unconfirmed: Frame | None = None
        self.has_met_echo = False

    def take_unconfirmed(self) -> Frame | None:
        """Accept that frame, if there is one, once it is clear that nothing follows it."""
        frame, self.unconfirmed = self.unconfirmed, None
        if frame is not None:
            self._unparsed = b""
        return frame

    def feed(self, received: bytes) -> list[Frame]:
        """Take more bytes and return the frames they complete."""
        data, start, frames = self._unparsed + received, 0, []
        self.unconfirmed = None
        while len(data) - start >= 4:
            end = start + data[start + 3] + 4
            frame = data[start:end]
            is_asked_for = frame[:2] == HEADER and self._is_possible(frame[2], frame[3] - 2)
            if end > len(data):
                if is_asked_for or any(sent.startswith(frame) for sent in self._unechoed):
                    break
            elif frame in self._unechoed:
                self._unechoed.remove(frame)
                self.has_met_echo, start = True, end
                continue
            elif is_asked_for and sum(frame[2:]) & 0xFF == 0xFF:
                reply, following = Frame(frame[2], frame[4], frame[5:-1]), data[end : end + 2]
                if frame[-1] == 0xFF and following in (b"", b"\xff"):
                    self.unconfirmed = None if following else reply
                    break
                if not _has_slipped(frame, following):
                    frames.append(reply)
                    start = end
                    continue
            start += 1
            self._skipped_bytes += 1
        self._unparsed = data[start:]
        return frames


def _has_slipped(frame: bytes, following: bytes) -> bool:
    """Whether a good checksum could be the accident of one lost or one repeated byte.

    A frame that loses an FF borrows the next header's, and its sum does not change. Nor does it
    when a repeated byte equals the checksum that it pushes out of the frame.
    """
    if following in (HEADER, b"", b"\xff"):
        return False
    return frame[-1] == 0xFF or following[:1] * 2 in frame[3:]
