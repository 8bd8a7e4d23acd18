"""Starts a graph without `ros2 launch`, in processes that end with ours. Imports no ROS."""

import contextlib
import ctypes
import functools
import os
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator

from so_bench.interrupts import InterruptedStartError, Interrupts
from so_bench.ros.runtime.graph import Graph, Process

QUIET_LOGGING = ("--log-level", "warn", "--disable-external-lib-logs")

Child = subprocess.Popen[str]

_PR_SET_PDEATHSIG = 1
# Linux may send it once for each of our threads, and a second SIGTERM would stop the parking.
_ORPHANED = signal.SIGHUP


@contextlib.contextmanager
def started(graph: Graph, interrupts: Interrupts) -> Iterator[dict[str, Child]]:
    """The graph's processes by name, each with its output in `stdout`."""
    os.environ.update(graph.environment, RCUTILS_CONSOLE_OUTPUT_FORMAT="{severity}: {message}")
    children: dict[str, Child] = {}
    try:
        if interrupts.count:
            raise InterruptedStartError
        for process in graph.processes:
            children[process.name] = _spawn(process, graph.config.namespace)
        yield children
    finally:
        for child in children.values():  # any that nobody has watched to its end
            child.send_signal(signal.SIGTERM)
        graph.remove_files()


def end_with_parent(number: signal.Signals) -> Callable[[], object]:
    """Call the result in a new child, and Linux sends it `number` once we are gone."""
    if sys.platform != "linux":
        return lambda: None
    return functools.partial(ctypes.CDLL(None).prctl, _PR_SET_PDEATHSIG, number)


def _spawn(process: Process, namespace: str) -> Child:
    ros = ["--ros-args", "-r", f"__ns:={namespace}", *QUIET_LOGGING, *process.ros_arguments]
    return subprocess.Popen(
        process.command + ros if process.is_node else process.command,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        start_new_session=True,  # Ctrl-C reaches only us, and we pass it on once
        # Even if we are killed outright, the nodes park the rig and leave.
        preexec_fn=end_with_parent(_ORPHANED),  # noqa: PLW1509
    )
