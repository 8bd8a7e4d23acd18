"""Finds reply frames, `FF FF id length error data checksum`, in a damaged stream of bytes."""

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
        return self._skipped_bytes + len(self._buffer)

    @property
    def is_inside_frame(self) -> bool:
        return bool(self._buffer) and self.unconfirmed is None

    def expect_echo(self, request: bytes) -> None:
        """Some adapters hand back what they send, and a request is shaped like a reply."""
        self._unechoed.append(request)

    def forget_echoes(self) -> None:
        """The latest request was answered, so every echo has come or never will."""
        self._unechoed.clear()

    def clear(self) -> None:
        self._buffer = bytearray()
        self._skipped_bytes = 0
        self.unconfirmed: Frame | None = None
        self.has_met_echo = False

    def take_unconfirmed(self) -> Frame | None:
        """Accept that frame, if there is one, once it is clear that nothing follows it."""
        frame, self.unconfirmed = self.unconfirmed, None
        if frame is not None:
            self._buffer.clear()
        return frame

    def feed(self, received: bytes) -> list[Frame]:
        """Take more bytes and return the frames they complete."""
        buffer = self._buffer
        buffer += received
        frames = []
        self.unconfirmed = None
        while len(buffer) >= 4:
            if not buffer.startswith(HEADER):
                self._skip()
                continue
            size = buffer[3] + 4
            candidate = bytes(buffer[:size])
            maybe_echo = any(sent.startswith(candidate) for sent in self._unechoed)
            if not maybe_echo and not self._is_possible(buffer[2], size - FRAME_OVERHEAD):
                self._skip()
            elif len(buffer) < size:
                break
            elif maybe_echo:
                self._unechoed.remove(candidate)
                self.has_met_echo = True
                del buffer[:size]
            elif sum(candidate[2:]) & 0xFF != 0xFF:
                self._skip()
            else:
                frame = Frame(candidate[2], candidate[4], candidate[5:-1])
                following = bytes(buffer[size : size + 2])
                if candidate[-1] == 0xFF and following in (b"", b"\xff"):
                    self.unconfirmed = None if following else frame
                    break
                if _has_slipped(candidate, following):
                    self._skip()
                else:
                    frames.append(frame)
                    del buffer[:size]
        return frames

    def _skip(self) -> None:
        del self._buffer[0]
        self._skipped_bytes += 1


def _has_slipped(frame: bytes, following: bytes) -> bool:
    """Whether a good checksum could be the accident of one lost or one repeated byte.

    A frame that loses an FF borrows the next header's, and its sum does not change. Nor does it
    when a repeated byte equals the checksum that it pushes out of the frame.
    """
    if following in (HEADER, b"", b"\xff"):
        return False
    return frame[-1] == 0xFF or following[:1] * 2 in frame[3:]
