"""Listens to a graph without being part of it: no publisher ever waits for a watcher."""

import os
import time
from collections.abc import Iterator
from typing import Any

import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy

from so_bench import msg
from so_bench.interrupts import Interrupts
from so_bench.ros.runtime.node import GLANCE, LATCHED, start_ros
from so_bench.ros.view.picture import Health, Picture

_LATCHED_GLANCE = QoSProfile(
    depth=GLANCE.depth, reliability=ReliabilityPolicy.BEST_EFFORT, durability=LATCHED.durability
)


def pictures(namespace: str, network: bool, interval_s: float) -> Iterator[Picture]:
    """Yield the picture every `interval_s`, through any number of runs, until Ctrl-C."""
    interrupts, picture = Interrupts(), Picture()

    def on_diagnostics(message: Any) -> None:
        for status in message.status if message.header.frame_id == namespace else ():
            values = {each.key: float(each.value) for each in status.values}
            picture.health[status.name.removeprefix(f"{namespace}/")] = Health(
                status.level[0], status.message, values, time.monotonic()
            )

    start_ros(["--ros-args", "--disable-external-lib-logs"], network=network)
    node = Node(
        f"watch_{os.getpid()}",
        namespace=namespace,
        start_parameter_services=False,
        enable_rosout=False,
    )
    for kind, topic, handler, qos in (
        (msg.BenchState, "state", lambda state: picture.add_state(state, time.monotonic()), GLANCE),
        (msg.Divergence, "divergence", picture.add_divergence, GLANCE),
        (msg.Event, "events", picture.add_event, _LATCHED_GLANCE),
        (DiagnosticArray, "/diagnostics", on_diagnostics, GLANCE),
    ):
        node.create_subscription(kind, topic, handler, qos)
    executor = SingleThreadedExecutor()
    executor.add_node(node)
    try:
        while not interrupts.count:
            yield picture
            due_s = time.monotonic() + interval_s
            while not interrupts.count and (left_s := due_s - time.monotonic()) > 0:
                executor.spin_once(timeout_sec=min(left_s, 0.1))
    finally:
        interrupts.ignore()
        executor.shutdown()
        rclpy.try_shutdown()
