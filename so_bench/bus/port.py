"""The serial port: opened exclusively, read with blocking waits, with errors that name a remedy.

Exclusion has three parts: a lock, TIOCEXCL, and a look in /proc for programs that take no lock.
Root ignores TIOCEXCL, and only root sees other users' programs in /proc.
"""

import contextlib
import errno
import fcntl
import os
import select
import sys
import termios
import time
from pathlib import Path
from typing import Protocol

import serial

from so_bench.bus.holders import port_holders
from so_bench.bus.source import Source, is_pseudo_terminal, port_source
from so_bench.errors import BenchError

_BUSY_ATTEMPTS = 4
_BUSY_PAUSE_S = 0.05
_SETTLE_S = 0.02  # longer than an FTDI adapter holds bytes back
_WRITE_WAIT_S = 0.03


class PortError(BenchError):
    """The serial port cannot be used."""


class PortMissingError(PortError):
    """There is no serial port at that path."""


class PortBusyError(PortError):
    """Another program has the port open."""


class PortPermissionError(PortError):
    """This user may not open the port."""


class PortLostError(PortError):
    """The port went away while it was open."""


class Port(Protocol):
    """What a `Bus` needs: a stream of bytes, and the clock that times it."""

    baud: int
    source: Source

    def now_ns(self) -> int: ...

    def write(self, data: bytes) -> None: ...

    def read(self, timeout_ns: int) -> bytes:
        """Whatever has arrived, waiting up to `timeout_ns` for the first byte."""

    def close(self) -> None: ...

    def reopen(self) -> None: ...


class SerialPort:
    """A serial device or pseudo-terminal that no other program has open."""

    now_ns = staticmethod(time.monotonic_ns)

    def __init__(self, path: str | Path, baud: int) -> None:
        self.path = Path(path)
        self.baud = baud
        self._serial: serial.Serial | None = None
        self.reopen()

    def reopen(self) -> None:
        """Open the path afresh; it may lead to another device than it did before."""
        self.close()
        self._serial = device = self._open_when_free()
        self.source: Source = port_source(self.path)  # once open, the terminal keeps its number
        with contextlib.suppress(ValueError, NotImplementedError, AttributeError):
            device.set_low_latency_mode(True)  # few drivers have it; FTDI's needs it
        time.sleep(_SETTLE_S)  # replies to the previous user may still be on their way
        try:
            fcntl.ioctl(device.fileno(), termios.TIOCEXCL)  # for programs that take no lock
            device.reset_input_buffer()
        except (OSError, termios.error) as error:
            raise self._lost() from error

    def close(self) -> None:
        device, self._serial = self._serial, None
        if device is not None:
            with contextlib.suppress(OSError):  # a pseudo-terminal would stay exclusive
                fcntl.ioctl(device.fileno(), termios.TIOCNXCL)
            with contextlib.suppress(OSError):
                device.close()

    def write(self, data: bytes) -> None:
        descriptor = self.fileno()
        try:
            while data:
                # Ask first: a write alone would succeed until the driver had queued many goals.
                if not select.select([], [descriptor], [], _WRITE_WAIT_S)[1]:
                    # The adapter takes nothing. Drop the request, or it would be obeyed late.
                    termios.tcflush(descriptor, termios.TCOFLUSH)
                    return
                with contextlib.suppress(BlockingIOError):
                    data = data[os.write(descriptor, data) :]
        except (OSError, termios.error) as error:
            raise self._lost() from error

    def read(self, timeout_ns: int) -> bytes:
        descriptor = self.fileno()
        try:
            if not select.select([descriptor], [], [], max(timeout_ns, 0) / 1e9)[0]:
                return b""
            data = os.read(descriptor, 4096)
        except BlockingIOError:
            return b""
        except OSError as error:
            raise self._lost() from error
        if not data:  # readable yet empty is how a vanished device shows
            raise self._lost()
        return data

    def set_baud(self, baud: int) -> None:
        """Change speed at once. An adapter that lacks this rate stays at its old one."""
        self.baud = baud
        if self._serial is not None:
            with contextlib.suppress(ValueError, OSError, termios.error):
                self._serial.baudrate = baud

    def fileno(self) -> int:
        if self._serial is None:
            raise self._lost()
        return self._serial.fileno()

    def _lost(self) -> PortLostError:
        # An adapter plugged back in gets its old name only if nobody still holds that.
        self.close()
        return PortLostError(
            f"{self.path}: the port is gone. Check the USB cable. Servos that still have power "
            "keep holding their last goal."
        )

    def _open_when_free(self) -> serial.Serial:
        for _ in range(_BUSY_ATTEMPTS - 1):  # the last user may be just closing it
            try:
                return self._open()
            except PortBusyError:
                time.sleep(_BUSY_PAUSE_S)
        return self._open()

    def _open(self) -> serial.Serial:
        # Look first: merely opening a port resets its speed and drops the other program's input.
        if holders := port_holders(self.path):
            raise self._busy(" and ".join(holders))
        # A pseudo-terminal on macOS refuses the higher rates, and has no use for one.
        baud = 38_400 if sys.platform == "darwin" and is_pseudo_terminal(self.path) else self.baud
        try:
            return serial.Serial(str(self.path), baud, timeout=0, exclusive=True)
        except (OSError, termios.error) as error:
            raise self._explain(error) from None
        except ValueError as error:
            raise PortError(f"{self.path}: cannot run at {self.baud} baud ({error})") from None

    def _explain(self, error: Exception) -> PortError:
        code = getattr(error, "errno", None)
        if code in (errno.EBUSY, errno.EAGAIN):
            return self._busy("another program")
        if code in (errno.EACCES, errno.EPERM):
            return PortPermissionError(
                f"{self.path}: no permission to open it. Join the group that owns it, usually "
                "with `sudo usermod -aG dialout $USER`, then log out and in again."
            )
        absent = code in (errno.ENOENT, errno.ENODEV, errno.ENXIO, errno.EIO)
        return PortMissingError(
            f"{self.path}: {'no such port' if absent else 'not a serial port'}. Plug in the "
            "adapter's USB cable; `so-bench doctor` lists the ports it finds."
        )

    def _busy(self, holder: str) -> PortBusyError:
        return PortBusyError(
            f"{self.path}: in use by {holder}. Stop that program first: two programs on one bus "
            "garble each other's commands."
        )
