"""Takes messages in batches, as bytes, each with the time at which it arrived."""

import time
from collections.abc import Callable, Mapping
from functools import partial
from operator import attrgetter
from typing import NamedTuple

from rclpy.executors import Executor
from rclpy.node import Node

from so_bench.ros.runtime.endpoints import subscribe

_IDLE_SPINS = 4  # in a row, for an empty queue: a spin may serve another of the node's callbacks
_MOST_MESSAGES = 2000  # in a batch, so that a flood cannot keep the node from its other work


class Arrival(NamedTuple):
    """A message, and when DDS took it in."""

    topic: str
    serialized: bytes
    time_ns: int


class MessageBuffer:
    """Messages wait in DDS until `take`, so that the node need not wake for each.

    Args:
        now_ns: the clock that arrivals are given in.
    """

    def __init__(self, node: Node, now_ns: Callable[[], int]) -> None:
        self._node, self._now_ns = node, now_ns
        self._latest_ns: dict[str, int] = {}
        self._arrivals: list[Arrival] = []

    def subscribe(self, topic: str) -> None:
        self._latest_ns[topic] = self._now_ns()
        subscribe(self._node, topic, partial(self._keep, topic), raw=True)

    def take(self, executor: Executor) -> list[Arrival]:
        """What has come since the last call, oldest first. `executor` has the node."""
        idle_spins = 0
        while idle_spins < _IDLE_SPINS and (count := len(self._arrivals)) < _MOST_MESSAGES:
            executor.spin_once(timeout_sec=0)
            idle_spins = 0 if len(self._arrivals) > count else idle_spins + 1
        arrivals, self._arrivals = self._arrivals, []
        return sorted(arrivals, key=attrgetter("time_ns"))

    def _keep(self, topic: str, serialized: bytes, info: Mapping[str, int]) -> None:
        wall_ns, now_ns = time.time_ns(), self._now_ns()
        age_ns = wall_ns - (info["received_timestamp"] or wall_ns)  # not every DDS gives one
        # DDS goes by the wall clock. If that steps, a topic's times still never run backwards.
        time_ns = max(min(now_ns - age_ns, now_ns), self._latest_ns[topic])
        self._latest_ns[topic] = time_ns
        self._arrivals.append(Arrival(topic, serialized, time_ns))
