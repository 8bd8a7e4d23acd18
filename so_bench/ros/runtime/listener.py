"""The subscribing side of a run: what the shadow, the recorder and the sweep node share."""

import time
from collections.abc import Callable
from typing import Any

from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node

from so_bench.errors import BenchError
from so_bench.interrupts import Interrupts
from so_bench.recording.run_info import RunInfo, parse_run_info
from so_bench.ros.runtime.endpoints import subscribe
from so_bench.ros.runtime.heartbeat import SILENCE_S, Heartbeat
from so_bench.ros.runtime.node import RunNode
from so_bench.ros.runtime.parameters import MANUAL_RUN
from so_bench.ros.runtime.remote_run import find_run
from so_bench.state import Event

# After a signal, a node stays to see the run out, unless the driver has been quiet this long.
QUIET_S = 3.0


class Listener(RunNode):
    """A node that listens to the run's source. It stays to the last tick, even after Ctrl-C."""

    def __init__(self, name: str, interrupts: Interrupts) -> None:
        self._source_node = ""
        super().__init__(Node(name), interrupts)
        self.receivers = () if name == "recorder" else ("recorder",)
        self._active_s = -QUIET_S  # when the run last showed life
        self._has_seen_tick = False
        self._executor = SingleThreadedExecutor()
        self._executor.add_node(self.node)
        self._asked_to_finish = False
        self._info: RunInfo | None = None
        subscribe(self.node, "run_info", self._on_run_info)

    def _on_run_info(self, message: Any) -> None:
        if not self.run_id and message.run_id.startswith(MANUAL_RUN):
            self.run_id = message.run_id
        if message.run_id == self.run_id:
            self._info = parse_run_info(message.json, "run_info")

    def await_run_info(self) -> RunInfo | None:
        """None if the run ended first."""
        self.spin_until(lambda: self._info is not None)
        return self._info

    def close(self) -> None:
        self._executor.shutdown()  # left to the collector, it prints a traceback

    def note_tick(self) -> None:
        self._active_s, self._has_seen_tick = time.monotonic(), True

    def _join(self) -> None:
        if not self.run_id and self.node.get_parameter("config").value:  # as under `follow`
            run = find_run(self.node, lambda: bool(self.interrupts.count))
            self.run_id, self.epoch_ns, self._source_node = run
            self.heartbeat = Heartbeat(self.node, self.run_id, self.now_ns)
            self.heartbeat.expect([self._source_node])

    def _check_source(self) -> None:
        if self.heartbeat is None:
            return
        is_lost = self.heartbeat.silent([self._source_node], is_under_way=self._has_seen_tick)
        if is_lost and not self.outcome:
            raise BenchError(
                f"the {self.node.get_name()} heard nothing from the {self._source_node} for "
                f"{SILENCE_S:g} s; check the network and the rig's host"
            )

    def _take_one(self) -> None:
        self._executor.spin_once(timeout_sec=0.05)

    def spin_until(
        self, is_done: Callable[[], bool], turn: Callable[[], None] | None = None
    ) -> bool:
        """Handle messages until `is_done()`. Returns False if the run ended or died first.

        `turn` waits for some and handles them. By default it takes each as it comes.
        """
        last_turn_s = time.monotonic()
        while not is_done():
            (turn or self._take_one)()
            self._check_source()
            if time.monotonic() - last_turn_s > 1:  # it was this node that paused, not the run
                self._active_s = time.monotonic()
            last_turn_s = time.monotonic()
            if self.interrupts.count and not self._asked_to_finish:
                self._asked_to_finish = True
                self.emit(Event("interrupt", "asked to stop"))
            is_ending = self._asked_to_finish or self.outcome is not None
            if is_ending and time.monotonic() - self._active_s > QUIET_S:
                return is_done()
        return True
