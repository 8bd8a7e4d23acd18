"""The publishing side of whatever produces `state`: the driver, tap, bridge or player."""

import contextlib
import hashlib
import math
import socket
import sys
import threading
import time
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from typing import Any

from rclpy.node import Node

from so_bench.errors import BenchError
from so_bench.interrupts import InterruptedStartError, Interrupts
from so_bench.model.effort import Motors
from so_bench.recording.bag.messages import Run, encode_run_info, encode_tick
from so_bench.recording.run_info import RunInfo
from so_bench.ros.runtime.heartbeat import SILENCE_S, Heartbeat
from so_bench.ros.runtime.node import RunNode
from so_bench.state import Event, Level, State

_DISCOVERY_TIMEOUT_S = 90.0
_REMINDER_S = 60.0
_IDLE_S = 5.0  # each turn of rclpy's own executors takes the interpreter from the ticks


class Source(RunNode):
    """Announces a run, waits for its listeners, and publishes its ticks."""

    info: RunInfo
    receivers = ("shadow", "recorder")

    def __init__(self, node: Node, interrupts: Interrupts) -> None:
        super().__init__(node, interrupts)
        self.published, self._run_infos = 0, 0
        self._claim = self._claim_namespace()
        self._ticks = {topic: self.publisher(topic) for topic in ("state", "joint_states")}
        self._state = self._ticks["state"]
        self._run_info = self.publisher("run_info")
        if self.config.options.remote:
            self.heartbeat = Heartbeat(node, self.run_id, self.now_ns)
        if node.get_parameter("use_sim_time").value:
            text = "use_sim_time is ignored: the run, and commands' stamps, go by the system clock"
            self.emit(Event("warning", text, Level.WARNING))

    @property
    def is_interrupted(self) -> bool:
        """Whether any node of the run got a signal, or a remote node was lost."""
        self._check_receivers()
        return bool(self.interrupts.count or self.problem or self.has_heard_interrupt)

    @contextlib.contextmanager
    def spinning(self, executor: Any) -> Iterator[None]:
        """Handle the node's messages on another thread, and leave this one for the ticks."""
        is_over = threading.Event()

        def spin() -> None:
            while not is_over.is_set():
                executor.spin_once(timeout_sec=_IDLE_S)

        executor.add_node(self.node)
        spinner = threading.Thread(target=spin, daemon=True)
        spinner.start()
        try:
            yield
        finally:
            is_over.set()
            executor.create_task(lambda: None)  # ends its wait, which `wake` would not
            spinner.join()
            time.sleep(0.05)  # rclpy's shutdown does not wait for callbacks that are only queued
            executor.shutdown(timeout_sec=1)

    def announce(self, info: RunInfo) -> None:
        self.info, self._run = info, Run.of(info)
        self.motors = Motors(info.model, info.rig.joint_names)
        self._run_info.publish(encode_run_info(info, self.now_ns()))
        self._run_infos += 1

    def await_nodes(self, names: Collection[str]) -> None:
        """Return once they have started, and listen for `run_info`."""
        # Someone has to start another host's nodes by hand.
        timeout_s = math.inf if self.heartbeat else _DISCOVERY_TIMEOUT_S
        self._wait(lambda: self.is_connected(names, [self._run_info]), names, timeout_s)

    def connect(self, info: RunInfo, listeners: Collection[str]) -> None:
        """Announce the run, and return once `listeners` would miss no tick."""
        self.await_nodes(listeners)
        if self.node.count_publishers(self._state.topic_name) > 1:
            raise self._namespace_taken()  # by another machine
        self.announce(info)
        # No deadline here: checking a long sweep takes a while, and a node that fails ends the run.
        remind_s = time.monotonic() + _REMINDER_S
        while unready := [name for name in listeners if (name, "ready") not in self.heard]:
            if time.monotonic() > remind_s:
                remind_s = math.inf
                text = f"still waiting for the {' and '.join(unready)} to be ready"
                self.emit(Event("warning", text, Level.WARNING))
            self._pause()
        self._wait(
            lambda: (
                self.is_connected(["recorder"]) and self.is_connected(["shadow"], [self._state])
            ),
            listeners,
            _DISCOVERY_TIMEOUT_S,
        )
        if self.heartbeat:
            self.heartbeat.expect(self.receivers)

    def publish(self, state: State) -> None:
        self.tick = state.tick
        for topic, serialized in encode_tick(state, self._run, self.motors).items():
            self._ticks[topic].publish(serialized)
        self.published += 1

    def finish(self, finished: Event) -> None:
        """Send the `finished` event, which also tells of a lost remote node.

        It counts the `run_info` messages, since a new calibration may reach the recorder after it.
        """
        lost = {"problem": self.problem} if self.problem else {}
        self.emit(replace(finished, data={**finished.data, **lost, "run_infos": self._run_infos}))

    def _check_receivers(self) -> None:
        if self.heartbeat is None or self.problem:
            return
        if lost := self.heartbeat.silent(self.receivers, is_under_way=self.published > 0):
            self.problem = (
                f"heard nothing from the remote {' and '.join(lost)} for {SILENCE_S:g} s, so the "
                "run ends; check the network and the other host"
            )
            self.emit(Event("lost", self.problem, Level.ERROR, data={"nodes": lost}))

    def _claim_namespace(self) -> socket.socket:
        """Bind a socket name, which is freed when we end. Discovery would see another run late."""
        claim = socket.socket(socket.AF_UNIX)
        name = f"{self.node.context.get_domain_id()}{self.node.get_namespace()}"
        if sys.platform == "linux":
            try:
                claim.bind(f"\0so_bench/{hashlib.sha256(name.encode()).hexdigest()}")
            except OSError:
                raise self._namespace_taken() from None
        return claim

    def _namespace_taken(self) -> BenchError:
        return BenchError(
            f"another run is using the namespace {self.node.get_namespace()}; "
            "end it, or choose another with --namespace"
        )

    def _wait(
        self, is_done: Callable[[], bool], listeners: Collection[str], timeout_s: float
    ) -> None:
        deadline_s = time.monotonic() + timeout_s
        while not is_done():
            if time.monotonic() > deadline_s:
                raise BenchError(
                    f"the nodes {', '.join(listeners)} did not all connect within "
                    f"{timeout_s:g} s; check that a firewall allows UDP between them"
                )
            self._pause()

    def _pause(self) -> None:
        if self.is_interrupted:
            raise BenchError(self.problem) if self.problem else InterruptedStartError
        time.sleep(0.01)
