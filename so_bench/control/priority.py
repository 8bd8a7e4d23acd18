"""Real-time priority and CPU pinning, where the system permits them."""

import contextlib
import ctypes
import os
import subprocess
import sys
import threading
from collections.abc import Collection
from pathlib import Path

from so_bench.control import idle_spinner
from so_bench.errors import BenchError

# Below the kernel's interrupt threads, at 50. The virtual rig stands in for hardware, which waits
# for nobody.
PRIORITIES = {"virtual": 37, "driver": 35, "shadow": 33, "recorder": 31}

_LOCK_PAGES_IN_USE = 1 | 4  # MCL_CURRENT | MCL_ONFAULT
_THREADS = Path("/proc/self/task")
_CPU_INFO = Path("/proc/cpuinfo")
_OWN_GROUPS, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
_NOT_PERMITTED = (
    "real-time priority is not permitted, so the run goes on without it. To allow it, put "
    "`USER - rtprio 40` in /etc/security/limits.conf and log in again"
)

_spinners: list[subprocess.Popen[bytes]] = []  # each runs for as long as we hold its input open


def check_cpu(cpu: int) -> None:
    if not hasattr(os, "sched_getaffinity"):
        raise BenchError("--pin needs Linux; leave it out")
    if cpu not in (allowed := os.sched_getaffinity(0)):
        choices = ", ".join(map(str, sorted(allowed)))
        raise BenchError(f"cannot pin to CPU {cpu}; choose from {choices}")


def priority_for(process: str, is_realtime: bool) -> int:
    """0 is the ordinary priority."""
    return PRIORITIES.get(process, 0) if is_realtime else 0


def cpus_for(process: str, pinned_cpu: int) -> list[int]:
    """The driver gets the pinned CPU, and the others keep off it if they can. -1 pins nothing."""
    if pinned_cpu == -1:
        return []
    others = sorted(os.sched_getaffinity(0) - {pinned_cpu})
    return [pinned_cpu] if process == "driver" or not others else others


def set_scheduling(
    priority: int, cpus: Collection[int], *, others: int | None = None
) -> str | None:
    """Set this process's real-time priority, unless it is 0, and its CPUs, if any are given.

    The other threads get `others`, by default one less than the caller's. At ordinary priority, one
    that held Python's lock would hold the caller up. Returns a warning if something was refused.
    """
    others = max(priority - 1, 0) if others is None else others
    with contextlib.suppress(OSError):  # Linux's default lets every sleep overrun by 50 µs
        Path("/proc/self/timerslack_ns").write_text("1000")
    if (priority or others) and not _THREADS.is_dir():
        return "real-time priority needs Linux, so the run goes on without it"
    refusal = None
    for thread in _thread_ids() if cpus else ():
        try:
            os.sched_setaffinity(thread, cpus)
        except ProcessLookupError:  # it has just ended
            continue
        except OSError as error:
            refusal = f"cannot pin to a CPU ({error.strerror}), so the run goes on without it"
    for thread in _thread_ids():
        if not (level := priority if thread == threading.get_native_id() else others):
            continue
        try:
            os.sched_setscheduler(thread, os.SCHED_RR, os.sched_param(level))
        except ProcessLookupError:
            continue
        except OSError:
            return _NOT_PERMITTED
    if priority:  # a page that the kernel has dropped takes milliseconds to come back
        ctypes.CDLL(None).mlockall(_LOCK_PAGES_IN_USE)  # refused, as a rule, unless for root
    return refusal


def is_permitted(priority: int) -> bool:
    """Whether the process may take `priority`.

    It has to try, since limits, capabilities and control groups all have a say.
    """
    try:
        os.sched_setscheduler(0, os.SCHED_RR, os.sched_param(priority))
        os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))
    except (OSError, AttributeError):  # the latter on other systems than Linux
        return False
    return True


def keep_cpus_awake() -> None:
    """Waking an idle CPU can take milliseconds. This lasts until the calling process ends."""
    with contextlib.suppress(OSError):  # usually only root may
        os.write(os.open("/dev/cpu_dma_latency", os.O_WRONLY), bytes(4))
    # A virtual CPU halts whatever that says, and its host then gives the core to someone else.
    if _is_virtual_machine() and not _has_cpu_quota():
        command, nowhere = [sys.executable, "-I", "-S", idle_spinner.__file__], subprocess.DEVNULL
        with contextlib.suppress(OSError):
            _spinners.append(
                subprocess.Popen(
                    command,
                    stdin=subprocess.PIPE,
                    stdout=nowhere,
                    stderr=nowhere,
                    start_new_session=True,
                )
            )


def reset_scheduling() -> None:
    """Call it before shutting down, when a thread may spin-wait for one of a lower priority."""
    for thread in _thread_ids():
        with contextlib.suppress(OSError):
            os.sched_setscheduler(thread, os.SCHED_OTHER, os.sched_param(0))


def _is_virtual_machine() -> bool:
    return "hypervisor" in _text_of(_CPU_INFO).split()


def _has_cpu_quota() -> bool:
    """A container or a service may have a quota, and idle spinning would use it up."""
    limits = [_GROUPS / "cpu.max", _GROUPS / "cpu/cpu.cfs_quota_us"]
    for line in _text_of(_OWN_GROUPS).splitlines():
        group = Path(line.split(":", 2)[-1].lstrip("/"))
        limits += [_GROUPS / each / "cpu.max" for each in (group, *group.parents)]
    return any(_text_of(path)[:1].isdigit() for path in limits)


def _text_of(path: Path) -> str:
    try:
        return path.read_text()
    except OSError:
        return ""


def _thread_ids() -> list[int]:
    """All threads of this process, including DDS's. Empty except on Linux."""
    return [int(entry.name) for entry in _THREADS.iterdir()] if _THREADS.is_dir() else []
