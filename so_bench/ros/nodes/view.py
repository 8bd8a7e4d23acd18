"""The view node: opens the viewers, and publishes what only they need."""

import contextlib
import os
import sys
import tempfile
import time
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from sensor_msgs.msg import JointState

from so_bench.control.priority import cpus_for, set_scheduling
from so_bench.errors import BenchError
from so_bench.interrupts import Interrupts
from so_bench.recording.bag.messages import RUN_INFO, decode
from so_bench.recording.run_info import RunInfo, parse_run_info
from so_bench.ros.runtime import dds
from so_bench.ros.runtime.endpoints import BEST_EFFORT, LATCHED_BEST_EFFORT, subscribe
from so_bench.ros.runtime.node import start_ros
from so_bench.ros.runtime.parameters import receive_config
from so_bench.ros.view.layouts import CURVE_TOPICS, DIVERGENCE_CURVES, STATE_CURVES
from so_bench.ros.view.markers import Markers
from so_bench.ros.view.viewers import open_viewer
from so_bench.streams import ignore_output_errors
from so_bench.view.feed import Feed
from so_bench.view.program import Program

_FRAME_S = 0.05
_NICENESS = 10  # the viewers inherit it
_SESSION_NICENESS = 5  # at 10, a busy machine leaves Rerun too little even to start


class View:
    """Takes its rig from `run_info`, so that a replay or another host's run needs no `--rig`."""

    def __init__(self, interrupts: Interrupts, environment: Mapping[str, str]) -> None:
        self._interrupts, self._environment = interrupts, environment
        self._node = node = Node("view")
        config = receive_config(node)
        self._run_id, self._wanted = config.run_id, config.options.ros_viewers
        if cpus := cpus_for("view", config.options.pin):
            set_scheduling(0, cpus)  # the viewers inherit it
        self._has_rerun, self._description = config.options.rerun, b""
        self._info: RunInfo | None = None
        self._undrawn: Any = None
        self._curves = {
            name: node.create_publisher(JointState, CURVE_TOPICS[name], BEST_EFFORT.depth)
            for name in STATE_CURVES | DIVERGENCE_CURVES
        }
        subscribe(node, "run_info", self._on_run_info, raw=True)

    def run(self, executor: SingleThreadedExecutor) -> None:
        """Stays after its viewers are closed, so that they can be opened again by hand."""
        executor.add_node(self._node)
        while self._info is None:
            if self._interrupts.count:
                return
            executor.spin_once(timeout_sec=_FRAME_S)
        markers = Markers(self._node, self._info)
        if self._wanted or not self._has_rerun:  # Rerun has no use for markers and curves
            subscribe(self._node, "state", partial(self._relay, STATE_CURVES), BEST_EFFORT)
            subscribe(self._node, "divergence", self._on_divergence, BEST_EFFORT)
        with contextlib.ExitStack() as stack:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="so_bench_view_")))
            viewers = self._open(self._info, folder, stack)
            feed = self._open_rerun(stack) if self._has_rerun else None
            while not self._interrupts.count:
                frame_end_s = time.monotonic() + _FRAME_S
                while (left_s := frame_end_s - time.monotonic()) > 0:
                    executor.spin_once(timeout_sec=left_s)
                if self._undrawn is not None:
                    markers.draw(self._undrawn)
                    self._undrawn = None
                if feed:
                    feed.pump()
                for viewer in list(viewers):
                    if (ending := viewer.ending()) and not self._interrupts.count:
                        viewers.remove(viewer)
                        self._node.get_logger().warning(ending)

    def _open(self, info: RunInfo, folder: Path, stack: contextlib.ExitStack) -> list[Program]:
        viewers, namespace = [], self._node.get_namespace()
        for name in self._wanted:
            try:
                viewers.append(open_viewer(name, info, namespace, folder, self._environment))
                stack.callback(viewers[-1].close)
            except (BenchError, OSError) as error:
                self._node.get_logger().warning(f"cannot open {name}: {error}; the run goes on")
        return viewers

    def _open_rerun(self, stack: contextlib.ExitStack) -> Feed:
        feed = Feed(partial(print, flush=True))
        stack.callback(feed.close)
        feed.send("run_info", self._description)
        qualities = {"state": BEST_EFFORT, "divergence": BEST_EFFORT, "events": LATCHED_BEST_EFFORT}
        for topic, quality in qualities.items():
            subscribe(self._node, topic, partial(feed.send, topic), quality, raw=True)
        return feed

    def _on_run_info(self, serialized: bytes) -> None:
        message = decode(serialized, RUN_INFO)
        if self._run_id in ("", message.run_id):
            self._run_id, self._info = message.run_id, parse_run_info(message.json, "run_info")
            self._description = serialized

    def _on_divergence(self, message: Any) -> None:
        if message.run_id == self._run_id:
            self._undrawn = message
            self._relay(DIVERGENCE_CURVES, message)

    def _relay(self, fields: Mapping[str, str], message: Any) -> None:
        """As JointState, the one type whose curves PlotJuggler names by joint."""
        for name, field in fields.items():
            if self._curves[name].get_subscription_count():
                values = getattr(message, field)
                self._curves[name].publish(
                    JointState(header=message.header, name=message.name, position=values)
                )


def main() -> None:
    interrupts = Interrupts()
    ignore_output_errors()
    os.nice(_NICENESS)
    if os.getsid(0) == os.getpid():  # Linux shares the CPU out between sessions first
        with contextlib.suppress(OSError):
            Path("/proc/self/autogroup").write_text(str(_SESSION_NICENESS))
    network = dds.is_network_run()
    environment = os.environ | dds.discovery_range(network)  # before our DDS profile is in it
    start_ros(network=network)
    try:
        with SingleThreadedExecutor() as executor:
            View(interrupts, environment).run(executor)
    except BenchError as error:
        print(f"warning: no view: {error}", file=sys.stderr)
    interrupts.ignore()
    rclpy.try_shutdown()


if __name__ == "__main__":
    main()
