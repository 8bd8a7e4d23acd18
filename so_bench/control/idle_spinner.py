"""A program that keeps its CPUs from halting, until its standard input closes.

It runs as a script, without the package or `site`, so that it starts at once and stays small.
"""

import contextlib
import ctypes
import os
import sys
import threading
from pathlib import Path


def main() -> None:
    with contextlib.suppress(OSError):  # sessions get equal shares, whatever their threads' policy
        Path("/proc/self/autogroup").write_text("19")
    os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
    # A loop in Python would slow the core's other hardware thread. A spin lock pauses as it waits.
    libc, never_free = ctypes.CDLL(None), ctypes.pointer(ctypes.c_int())
    libc.pthread_spin_init(never_free, 0)
    libc.pthread_spin_lock(never_free)

    def spin(cpu: int) -> None:
        os.sched_setaffinity(0, {cpu})
        libc.pthread_spin_lock(never_free)

    for cpu in os.sched_getaffinity(0):
        threading.Thread(target=spin, args=(cpu,), daemon=True).start()
    sys.stdin.read()


if __name__ == "__main__":
    main()
