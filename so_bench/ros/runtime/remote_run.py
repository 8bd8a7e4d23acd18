"""How a node on another host finds the run that waits for it."""

import json
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node

from so_bench.errors import BenchError
from so_bench.interrupts import InterruptedStartError
from so_bench.recording.bag.messages import nanoseconds
from so_bench.ros.runtime.endpoints import RIG_HEARTBEAT, subscribe

_BEATS = 5  # enough for a good clock offset, and for the latched events to have arrived


class RemoteRun(NamedTuple):
    """`epoch_ns` added to this host's monotonic clock gives the time on the rig's host."""

    run_id: str
    epoch_ns: int
    source_node: str


def find_run(node: Node, is_interrupted: Callable[[], bool]) -> RemoteRun:
    """Wait for a run in the node's namespace that still lacks a node of this name."""
    infos: list[Any] = []
    events: list[Any] = []
    beats: list[RemoteRun] = []

    def on_beat(message: Any) -> None:
        epoch_ns = nanoseconds(message.header.stamp) - time.monotonic_ns()
        beats.append(RemoteRun(message.run_id, epoch_ns, message.node))

    def check_vacancy(info: Any) -> None:
        said = {(each.run_id, each.node, each.kind) for each in events}
        is_taken = (info.run_id, node.get_name(), "ready") in said
        if is_taken or not json.loads(info.json)["arguments"].get("remote"):
            raise BenchError(
                f"the run in {node.get_namespace()} has its shadow and recorder already; follow "
                "one that was started with --remote, or look at this one with `so-bench watch`"
            )

    subscriptions = [
        subscribe(node, "run_info", infos.append),
        subscribe(node, "events", events.append),
        subscribe(node, RIG_HEARTBEAT, on_beat),
    ]
    executor = SingleThreadedExecutor()
    executor.add_node(node)
    try:
        while not is_interrupted():
            executor.spin_once(timeout_sec=0.05)
            if not infos:
                del beats[:-_BEATS]
                continue
            check_vacancy(infos[-1])
            heard = [beat for beat in beats if beat.run_id == infos[-1].run_id]
            if len(heard) >= _BEATS:
                return max(heard)  # the beat that spent the least time on its way
        raise InterruptedStartError
    finally:
        executor.remove_node(node)
        executor.shutdown()
        for subscription in subscriptions:
            node.destroy_subscription(subscription)
