"""Listens to a graph without being part of it: no publisher ever waits for a watcher."""

import os
import time
from collections.abc import Iterator

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node

from so_bench.interrupts import Interrupts
from so_bench.recording.bag.diagnostics import decode_diagnostics
from so_bench.ros.runtime.endpoints import BEST_EFFORT, LATCHED_BEST_EFFORT, subscribe
from so_bench.ros.runtime.node import start_ros
from so_bench.ros.view.snapshot import Health, Snapshot


def snapshots(namespace: str, network: bool, interval_s: float) -> Iterator[Snapshot]:
    """Yield the snapshot every `interval_s`, across runs, until Ctrl-C."""
    interrupts, snapshot = Interrupts(), Snapshot()

    def on_diagnostics(serialized: bytes) -> None:
        for name, part in decode_diagnostics(serialized, namespace).items():
            snapshot.health[name] = Health(*part, time.monotonic())

    start_ros(["--ros-args", "--disable-external-lib-logs"], network=network)
    node = Node(
        f"watch_{os.getpid()}",
        namespace=namespace,
        start_parameter_services=False,
        enable_rosout=False,
    )
    subscribe(node, "state", lambda state: snapshot.add_state(state, time.monotonic()), BEST_EFFORT)
    subscribe(node, "divergence", snapshot.add_divergence, BEST_EFFORT)
    subscribe(node, "events", snapshot.add_event, LATCHED_BEST_EFFORT)
    subscribe(node, "/diagnostics", on_diagnostics, BEST_EFFORT, raw=True)
    executor = SingleThreadedExecutor()
    executor.add_node(node)
    try:
        while not interrupts.count:
            yield snapshot
            due_s = time.monotonic() + interval_s
            while not interrupts.count and (left_s := due_s - time.monotonic()) > 0:
                executor.spin_once(timeout_sec=min(left_s, 0.1))
    finally:
        interrupts.ignore()
        executor.shutdown()
        rclpy.try_shutdown()
