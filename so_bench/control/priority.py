"""Real-time priority and CPU pinning, where the system permits them."""

import contextlib
import os
from collections.abc import Collection
from pathlib import Path

from so_bench.errors import BenchError

# SCHED_FIFO, below the kernel's interrupt threads at 50. The virtual rig stands in for hardware,
# which waits for nobody.
PRIORITIES = {"virtual": 32, "driver": 31, "shadow": 30}

_THREADS = Path("/proc/self/task")


def check_cpu(cpu: int) -> None:
    if not hasattr(os, "sched_getaffinity"):
        raise BenchError("--pin needs Linux; leave it out")
    if cpu not in (allowed := os.sched_getaffinity(0)):
        raise BenchError(
            f"cannot pin to CPU {cpu}; choose from {', '.join(map(str, sorted(allowed)))}"
        )


def cpus_for(process: str, pinned_cpu: int) -> list[int]:
    """The tick loop gets the pinned CPU, and the other processes keep off it if they can."""
    others = sorted(os.sched_getaffinity(0) - {pinned_cpu})
    return [pinned_cpu] if process == "driver" or not others else others


def hurry(priority: int, cpus: Collection[int]) -> str | None:
    """Set every thread of this process, since one that holds Python's lock holds up them all.

    Priority 0 and no CPUs change nothing. Returns what was refused, if anything.
    """
    if not (priority or cpus):
        return None
    if not _THREADS.is_dir():
        return "real-time priority needs Linux; going on without it"
    refusal = None
    for thread in (int(entry.name) for entry in _THREADS.iterdir()):
        with contextlib.suppress(ProcessLookupError):  # it has just ended
            try:
                if cpus:
                    os.sched_setaffinity(thread, cpus)
            except PermissionError:
                refusal = "pinning to a CPU is not permitted; going on without it"
            try:
                if priority:
                    os.sched_setscheduler(thread, os.SCHED_FIFO, os.sched_param(priority))
            except PermissionError:
                refusal = (
                    "real-time priority is not permitted, so the run goes on without it; allow it "
                    "with the line `USER - rtprio 40` in /etc/security/limits.conf and a new login"
                )
    return refusal
