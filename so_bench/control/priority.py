"""Real-time priority and CPU pinning, where the system permits them."""

import contextlib
import os
import threading
from collections.abc import Collection
from pathlib import Path

from so_bench.errors import BenchError

# Below the kernel's interrupt threads, at 50. The virtual rig stands in for hardware, which waits
# for nobody.
PRIORITIES = {"virtual": 37, "driver": 35, "shadow": 33, "recorder": 31}

_THREADS = Path("/proc/self/task")
_NOT_PERMITTED = (
    "real-time priority is not permitted, so the run goes on without it. To allow it, put "
    "`USER - rtprio 40` in /etc/security/limits.conf and log in again"
)


def check_cpu(cpu: int) -> None:
    if not hasattr(os, "sched_getaffinity"):
        raise BenchError("--pin needs Linux; leave it out")
    if cpu not in (allowed := os.sched_getaffinity(0)):
        choices = ", ".join(map(str, sorted(allowed)))
        raise BenchError(f"cannot pin to CPU {cpu}; choose from {choices}")


def cpus_for(process: str, pinned_cpu: int) -> list[int]:
    """The driver gets the pinned CPU, and the other processes keep off it if they can."""
    others = sorted(os.sched_getaffinity(0) - {pinned_cpu})
    return [pinned_cpu] if process == "driver" or not others else others


def hurry(priority: int, cpus: Collection[int]) -> str | None:
    """Set this process's priority, unless it is 0, and CPUs, if any. Returns what was refused.

    The other threads get one less than the caller's. Left behind altogether, one that holds
    Python's lock would hold the caller up.
    """
    with contextlib.suppress(OSError):  # Linux's default lets every sleep overrun by 50 µs
        Path("/proc/self/timerslack_ns").write_text("1000")
    if priority and not _THREADS.is_dir():
        return "real-time priority needs Linux, so the run goes on without it"
    if priority:
        _keep_cpus_awake()
    refusal = None
    for thread in _threads() if cpus else ():
        try:
            os.sched_setaffinity(thread, cpus)
        except ProcessLookupError:  # it has just ended
            continue
        except OSError as error:
            refusal = f"cannot pin to a CPU ({error.strerror}), so the run goes on without it"
    for thread in _threads() if priority else ():
        level = priority if thread == threading.get_native_id() else priority - 1
        try:
            os.sched_setscheduler(thread, os.SCHED_RR, os.sched_param(level))
        except ProcessLookupError:
            continue
        except OSError:
            return _NOT_PERMITTED
    return refusal


def _keep_cpus_awake() -> None:
    """Waking an idle CPU can take milliseconds. The request lapses when this process ends."""
    with contextlib.suppress(OSError):  # usually only root may
        os.write(os.open("/dev/cpu_dma_latency", os.O_WRONLY), bytes(4))


def stop_hurrying() -> None:
    """Before tidying up, where a thread may spin until one of a lower priority has finished."""
    for thread in _threads():
        with contextlib.suppress(OSError):
            os.sched_setscheduler(thread, os.SCHED_OTHER, os.sched_param(0))


def _threads() -> list[int]:
    return [int(entry.name) for entry in _THREADS.iterdir()] if _THREADS.is_dir() else []
