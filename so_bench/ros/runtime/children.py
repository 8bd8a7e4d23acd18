"""Starts a graph without `ros2 launch`, in processes that end with ours. Imports no ROS."""

import contextlib
import ctypes
import functools
import os
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator
from typing import TypeAlias

from so_bench.errors import BenchError
from so_bench.interrupts import InterruptedStartError, Interrupts
from so_bench.ros.runtime import typesupport
from so_bench.ros.runtime.forking import Fork, prepare_to_fork
from so_bench.ros.runtime.graph import Graph, Process

QUIET_LOGGING = ("--log-level", "warn", "--disable-external-lib-logs")

Child: TypeAlias = "subprocess.Popen[str] | Fork"

_PR_SET_PDEATHSIG = 1
# Linux may send it once for each of our threads, and a second SIGTERM would stop the parking.
_ORPHANED = signal.SIGHUP


@contextlib.contextmanager
def started(graph: Graph, interrupts: Interrupts) -> Iterator[dict[str, Child]]:
    """The graph's processes by name, each with its output in `stdout`. ROS is then loaded."""
    os.environ.update(graph.environment, RCUTILS_CONSOLE_OUTPUT_FORMAT="{severity}: {message}")
    if not (is_forking := prepare_to_fork()):
        typesupport.load()
    if interrupts.count:
        raise InterruptedStartError
    start = _fork if is_forking else _spawn
    children: dict[str, Child] = {}
    try:
        for process in graph.processes:
            children[process.name] = start(process, _ros_arguments(process, graph.namespace))
        typesupport.load()  # not sooner, since it starts threads
        yield children
    finally:
        for child in children.values():  # any that nobody has watched to its end
            child.send_signal(signal.SIGTERM)
        if graph.link is not None:
            graph.link.unlink(missing_ok=True)


def end_with_parent(number: signal.Signals) -> Callable[[], object]:
    """Call the result in a new child, and Linux sends it `number` once we are gone."""
    if sys.platform != "linux":
        return lambda: None
    return functools.partial(ctypes.CDLL(None).prctl, _PR_SET_PDEATHSIG, number)


def _ros_arguments(process: Process, namespace: str) -> list[str]:
    if not process.is_node:
        return []
    return ["--ros-args", "-r", f"__ns:={namespace}", *QUIET_LOGGING, *process.ros_arguments]


def _spawn(process: Process, ros_arguments: list[str]) -> Child:
    return subprocess.Popen(
        [*process.command, *ros_arguments],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        start_new_session=True,  # Ctrl-C reaches only us, and we pass it on once
        # Even if we are killed outright, the nodes park the rig and leave.
        preexec_fn=end_with_parent(_ORPHANED),  # noqa: PLW1509
    )


def _fork(process: Process, ros_arguments: list[str]) -> Child:
    def prepare() -> None:
        end_with_parent(_ORPHANED)()
        if process.is_node:
            try:
                typesupport.load()
            except BenchError as error:  # the parent is about to find the same, and say so
                sys.exit(error.exit_code)

    return Fork(process.module, [*process.arguments, *ros_arguments], prepare)
