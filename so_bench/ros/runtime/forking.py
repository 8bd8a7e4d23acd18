"""Runs a module in a copy of this process, which has imported most of what the module needs.

Imports are most of a run's start, and new interpreters would each repeat them. Imports no ROS.
"""

import atexit
import contextlib
import ctypes
import gc
import importlib
import os
import runpy
import signal
import subprocess
import sys
import time
import traceback
from collections.abc import Callable, Sequence
from pathlib import Path

from so_bench.control.priority import thread_ids
from so_bench.interrupts import ENDING_SIGNALS
from so_bench.streams import open_output


def prepare_to_fork() -> bool:
    """Import what the copies share. False if copying is unsafe: a thread may be holding a lock."""
    if not _is_alone():
        return False
    importlib.import_module("so_bench.model.shadow")  # and with it MuJoCo, which most nodes need
    gc.freeze()  # or each copy's collector would write to every page that it shares
    return _is_alone()


def _is_alone() -> bool:
    return "rclpy" not in sys.modules and len(thread_ids()) == 1


class Fork:
    """As `Popen` of `python -m module`, in a session of its own and with all output in `stdout`.

    `prepare` is called in the copy, before the module runs.
    """

    def __init__(
        self, module: str, arguments: Sequence[str], prepare: Callable[[], object]
    ) -> None:
        self.returncode: int | None = None
        if sys.stdout:
            sys.stdout.flush()  # or the copy would print it too
        reading, writing = os.pipe()
        # Until the copy has dropped our handlers.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, ENDING_SIGNALS)
        try:
            self.pid = os.fork()
            if self.pid == 0:
                _run(module, arguments, writing, prepare)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
            os.close(writing)
        self.stdout = os.fdopen(reading, errors="replace")

    def poll(self) -> int | None:
        return self._reap(os.WNOHANG)

    def wait(self, timeout: float | None = None) -> int:
        deadline_s = time.monotonic() + (timeout or 0)
        while (code := self._reap(0 if timeout is None else os.WNOHANG)) is None:
            if timeout is not None and time.monotonic() >= deadline_s:
                raise subprocess.TimeoutExpired(str(self.pid), timeout)
            time.sleep(0.01)
        return code

    def send_signal(self, number: int) -> None:
        if self.poll() is None:  # once it is reaped, its id may be another process's
            os.kill(self.pid, number)

    def _reap(self, flags: int) -> int | None:
        if self.returncode is None:
            pid, status = os.waitpid(self.pid, flags)
            if pid:
                self.returncode = os.waitstatus_to_exitcode(status)
        return self.returncode


def _run(module: str, arguments: Sequence[str], output: int, prepare: Callable[[], object]) -> None:
    """Never returns, for that would run the rest of the parent's program a second time."""
    code = 1
    try:
        _detach(output)
        _retitle(module)
        sys.argv = [module, *arguments]
        prepare()
        runpy.run_module(module, run_name="__main__")
        code = 0
    except SystemExit as ending:
        code = int(ending.code or 0)
    except BaseException:  # noqa: BLE001
        traceback.print_exc()
    finally:
        ctypes.pythonapi.Py_Exit(code)  # not os._exit: DDS leaves the graph as a process ends


def _detach(output: int) -> None:
    """From the parent's terminal, files, and handlers of signals and of its exit."""
    os.setsid()
    atexit._clear()
    os.dup2(output, 1)
    os.dup2(output, 2)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.closerange(3, 1 + max(int(each.name) for each in Path("/proc/self/fd").iterdir()))
    sys.stdout = sys.stderr = open_output(2)
    for number in ENDING_SIGNALS:
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, ENDING_SIGNALS)


def _retitle(module: str) -> None:
    """So that `ps` and `top` tell the copies apart."""
    os.environ["SPT_NOENV"] = "1"  # keeps /proc/PID/environ whole
    with contextlib.suppress(ImportError):  # no reason to refuse a run
        import setproctitle

        setproctitle.setproctitle(f"python -m {module}")
        setproctitle.setthreadtitle(f"bench {module.rpartition('.')[2]}")  # 15 letters at most
