"""What is behind a port. It is real until it proves to be our own virtual rig.

Nothing on the wire can be that proof: registers can be copied, and real servos must get no
invented packets. So the virtual rig holds a lock named after its terminal while it serves it.

A virtual rig behind a bridge, or in a container that shares neither /run/lock nor /tmp, cannot show
that lock. It counts as "relayed", and is treated as hardware.
"""

import contextlib
import os
import re
import sys
from pathlib import Path
from typing import Literal

from so_bench import locks

# "relayed" is any other program's terminal, such as the tap's link or a serial bridge.
Source = Literal["hardware", "relayed", "virtual"]

_PSEUDO_TERMINAL = re.compile(r"/dev/(pts/\d+|ttys\d{3,})")
_LINUX_PTY_MAJORS = range(136, 144)


def port_source(path: str | Path) -> Source:
    """The kind of port at `path`. It opens nothing, since that would disturb its user."""
    if not is_pseudo_terminal(path):
        return "hardware"
    with contextlib.suppress(OSError):
        if locks.is_held(_lock_name(path)):
            return "virtual"
    return "relayed"


def claim_as_virtual(terminal: str) -> contextlib.AbstractContextManager[None]:
    """Mark a terminal as our virtual rig. End this before closing it, as its number is reused."""
    return locks.holding(_lock_name(terminal))


def is_pseudo_terminal(path: str | Path) -> bool:
    if _PSEUDO_TERMINAL.fullmatch(os.path.realpath(path)):
        return True
    with contextlib.suppress(OSError):  # one bound into a container can have any name
        return sys.platform == "linux" and os.major(Path(path).stat().st_rdev) in _LINUX_PTY_MAJORS
    return False


def _lock_name(path: str | Path) -> str:
    found = Path(path).stat()  # each container numbers its terminals from 0, on a device of its own
    return f"virtual rig {found.st_dev} {found.st_rdev}"
