"""The pseudo-terminal that stands in for the USB adapter's serial device."""

import contextlib
import errno
import fcntl
import os
import select
import struct
import sys
import termios
import time
import tty

_TCGETS2 = 0x802C542A  # Linux: termios with the speeds as plain numbers
_TERMIOS2 = struct.Struct("40xI")
_UNSET_SPEED = termios.B50  # no servo rate, so it shows that no client has chosen one
_UNSET_BAUD = 50


class Terminal:
    """Holds only the master end, so that it can tell when the last client has gone.

    Attributes:
        had_client: whether a client had it open at the last `read`.
    """

    def __init__(self) -> None:
        self._master, client_end = os.openpty()
        self.path = os.ttyname(client_end)
        tty.setraw(client_end)
        attributes = termios.tcgetattr(client_end)
        attributes[4] = attributes[5] = _UNSET_SPEED
        termios.tcsetattr(client_end, termios.TCSANOW, attributes)
        os.close(client_end)
        os.set_blocking(self._master, False)
        self.had_client = False

    @property
    def baud(self) -> int | None:
        """The rate that the client chose, if it did and the system tells."""
        if sys.platform == "linux":
            with contextlib.suppress(OSError):
                (baud,) = _TERMIOS2.unpack(
                    fcntl.ioctl(self._master, _TCGETS2, bytes(_TERMIOS2.size))
                )
                return None if baud in (0, _UNSET_BAUD) else int(baud)
        return None

    def fileno(self) -> int:
        return self._master

    def read(self, timeout_s: float) -> bytes:
        """What the client has written, waiting up to `timeout_s`."""
        if not select.select([self._master], [], [], timeout_s)[0]:
            self.had_client = True
            return b""
        try:
            data = os.read(self._master, 4096)
        except BlockingIOError:
            return b""
        except OSError:
            data = b""
        self.had_client = bool(data)
        if not data:  # with no client the master is always readable, so select cannot wait
            time.sleep(timeout_s)
        return data

    def write(self, data: bytes) -> None:
        with contextlib.suppress(OSError):  # a client that does not read loses bytes
            os.write(self._master, data)

    def reset(self) -> bool:
        """Undo what the last client left behind. False if only a new terminal will do.

        A real port forgets its exclusive flag on the last close. A pseudo-terminal keeps it, and
        then only root can open it to clear the flag.
        """
        try:
            client_end = os.open(self.path, os.O_RDWR | os.O_NOCTTY | os.O_NONBLOCK)
        except OSError as error:
            return error.errno != errno.EBUSY or self.is_open_elsewhere()
        with contextlib.suppress(OSError, termios.error):
            fcntl.ioctl(client_end, termios.TIOCNXCL)
            termios.tcflush(client_end, termios.TCIFLUSH)
        os.close(client_end)
        return True

    def close(self) -> None:
        os.close(self._master)

    def is_open_elsewhere(self) -> bool:
        """Whether a client has it open: the master is readable, yet empty, only without one."""
        if not select.select([self._master], [], [], 0)[0]:
            return True
        waiting = fcntl.ioctl(self._master, termios.FIONREAD, bytes(4))
        return any(waiting)
