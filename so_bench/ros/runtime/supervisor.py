"""Watches a graph's processes to their end, and leaves no process behind."""

import contextlib
import json
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import IO, Any

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node

from so_bench.errors import BenchError
from so_bench.interrupts import Interrupts
from so_bench.recording.bag.diagnostics import decode_diagnostics
from so_bench.recording.bag.messages import EVENT
from so_bench.recording.bag.reader import BagReader
from so_bench.ros.runtime.children import QUIET_LOGGING, Child
from so_bench.ros.runtime.endpoints import subscribe
from so_bench.ros.runtime.graph import SHUTDOWN_TIMEOUT_S, SOURCES, Graph
from so_bench.ros.runtime.node import start_ros

_OPTIONAL_EXIT_S = 2.0
_REMOTE_SUMMARY_S = 10.0
_HOLDING = ". The servos keep holding: `so-bench run`, then Ctrl-C, parks the rig"


@dataclass
class Result:
    """How a run ended. `outcome` and `summary` are empty if their node never got that far."""

    exit_code: int = 0
    outcome: dict[str, Any] = field(default_factory=dict)
    summary: dict[str, Any] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)  # those that no node has told of itself


class Supervisor:
    """Runs one graph.

    Args:
        on_line: gets each line that a process prints.
        on_progress: gets the driver's phase, and the ticks played of the ticks planned.
    """

    def __init__(
        self,
        graph: Graph,
        children: Mapping[str, Child],
        on_line: Callable[[str], None],
        on_progress: Callable[[str, int, int], None],
    ) -> None:
        self._config, self._on_line, self._on_progress = graph.config, on_line, on_progress
        self._running = dict(children)
        self._optional = {process.name for process in graph.processes if process.is_optional}
        self._relays: list[threading.Thread] = []
        # The shadow's are about TF, which a sweep that nobody views has no use for.
        is_unviewed = self._config.options.mode == "sweep" and not self._config.options.ros_viewers
        self._nodes_with_notes = ("bridge",) if is_unviewed else ("bridge", "shadow")
        self._result = Result()
        self._kill_at_s: float | None = None
        self._has_ticked = self._is_silenced = False

    def run(self, interrupts: Interrupts) -> Result:
        try:
            for child in self._running.values():
                self._relays.append(threading.Thread(target=self._relay, args=(child.stdout,)))
                self._relays[-1].start()
            with self._listening() as executor:
                self._watch(executor, interrupts)
        finally:
            self._stop_all()
        result = self._result
        if not (result.outcome and result.summary):
            self._catch_up_from_bag()
        if not (result.outcome and result.summary):
            result.exit_code = 2
        elif result.outcome.get("problem"):  # on another host, whose exit codes we do not see
            result.exit_code = result.exit_code or 2
        return result

    def _watch(self, executor: Any, interrupts: Interrupts) -> None:
        passed_on = 0
        while self._running.keys() - self._optional:
            executor.spin_once(timeout_sec=0.05)
            if interrupts.count > passed_on:
                passed_on = interrupts.count
                self._interrupt(again=passed_on > 1)
            for name, child in list(self._running.items()):
                if (code := child.poll()) is not None:
                    del self._running[name]
                    self._on_exit(name, code)
            if self._kill_at_s is not None and time.monotonic() > self._kill_at_s:
                advice = _HOLDING if "driver" in self._running else ""
                self._result.problems.append(f"had to kill {', '.join(self._running)}{advice}")
                self._result.exit_code = 2
                return
        for _ in range(20):  # the last events may still be queued
            executor.spin_once(timeout_sec=0)
        if self._config.bag is None and self._result.outcome and not self._result.exit_code:
            self._await_remote_summary(executor)

    def _catch_up_from_bag(self) -> None:
        """Read the events from the bag. A short run can end before we have discovered its nodes."""
        if self._config.bag is not None and self._config.bag.is_dir():
            with contextlib.suppress(BenchError, OSError):
                for _, _, message in BagReader(self._config.bag).messages([EVENT]):
                    self._on_event(message)

    def _await_remote_summary(self, executor: Any) -> None:
        deadline_s = time.monotonic() + _REMOTE_SUMMARY_S
        while not self._result.summary and time.monotonic() < deadline_s:
            executor.spin_once(timeout_sec=0.05)
        if not self._result.summary:
            self._result.problems.append("the remote shadow sent no summary; see the other host")

    def _on_exit(self, name: str, code: int) -> None:
        was_asked = self._kill_at_s is not None
        if name in self._optional:
            if code and not was_asked:
                self._on_line(f"warning: the {name} process ended; the run goes on without it")
            return
        if code < 0 and not self._has_ticked:
            self._catch_up_from_bag()  # whether torque came on decides what the user must be told
        if code < 0 and not (was_asked and not self._has_ticked):
            problem = f"the {name} process was killed by {signal.Signals(-code).name}"
            if name == "driver" and self._has_ticked:
                problem += _HOLDING
            self._result.problems.append(problem)
        if code:
            # Only the driver judges the rig. Any other failure means it could not be run.
            judged = code == 1 and name == "driver" and self._result.outcome.get("problem", True)
            self._result.exit_code = self._result.exit_code or (1 if judged else 2)
            self._is_silenced |= not self._has_ticked and code > 0
        if not was_asked and (code or name in (*SOURCES, "virtual")):
            self._interrupt(again=False)

    def _interrupt(self, *, again: bool) -> None:
        """After one signal the nodes finish the run. A second one makes the driver stop parking."""
        if self._kill_at_s is None or again:
            self._kill_at_s = self._kill_at_s or time.monotonic() + SHUTDOWN_TIMEOUT_S
            for child in self._running.values():
                child.send_signal(signal.SIGTERM)

    def _stop_all(self) -> None:
        """Only optional children are alive here, unless after a timeout or an error of our own."""
        self._interrupt(again=False)
        for name, child in self._running.items():
            left_s = max((self._kill_at_s or 0) - time.monotonic(), 0)
            try:
                child.wait(_OPTIONAL_EXIT_S if name in self._optional else left_s)
            except subprocess.TimeoutExpired:
                child.send_signal(signal.SIGKILL)
                child.wait()
        for relay in self._relays:
            relay.join()

    def _relay(self, stream: IO[str]) -> None:
        with stream:
            for line in stream:
                # After one node's error at start-up, the others only say that they gave up.
                if line.strip() and not (self._is_silenced and "interrupted before" in line):
                    self._on_line(line.rstrip())

    @contextlib.contextmanager
    def _listening(self) -> Iterator[Any]:
        start_ros(["--ros-args", *QUIET_LOGGING], network=self._config.options.network)
        node = Node("supervisor", namespace=self._config.namespace, start_parameter_services=False)
        subscribe(node, "events", self._on_event)
        subscribe(node, "/diagnostics", self._on_diagnostics, 10, raw=True)
        executor = SingleThreadedExecutor()
        executor.add_node(node)
        try:
            yield executor
        finally:
            executor.shutdown()
            node.destroy_node()
            rclpy.try_shutdown()

    def _on_event(self, message: Any) -> None:
        if self._config.run_id not in ("", message.run_id):
            return
        self._has_ticked |= message.kind in ("torque", "reseed", "finished")
        if message.kind == "finished":
            self._result.outcome = json.loads(message.data)
        elif message.kind == "summary":
            self._result.summary = json.loads(message.data)
        elif message.kind == "note" and message.node in self._nodes_with_notes:
            self._on_line(f"note: {message.text}")

    def _on_diagnostics(self, serialized: bytes) -> None:
        parts = decode_diagnostics(serialized, self._config.namespace)
        if "loop" in parts:
            _, phase, figures = parts["loop"]
            self._on_progress(
                phase, int(figures["sweep_ticks_played"]), int(figures["sweep_ticks"])
            )
