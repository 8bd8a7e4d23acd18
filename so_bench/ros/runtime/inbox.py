"""Takes messages in batches, as bytes, each with the time at which it arrived."""

import time
from collections.abc import Callable, Mapping
from functools import partial
from operator import attrgetter
from typing import Any, NamedTuple

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.node import Node
from rclpy.qos import QoSProfile


class Arrival(NamedTuple):
    """A message, and when DDS took it in."""

    topic: str
    serialized: bytes
    time_ns: int


class _LeftAlone(ReentrantCallbackGroup):
    """Keeps an executor free for the node's other subscriptions."""

    def can_execute(self, _entity: Any) -> bool:
        return False


class Inbox:
    """Messages wait in DDS until `take`, so that none wakes the interpreter.

    Args:
        now_ns: the clock that arrivals are given in.
    """

    def __init__(self, node: Node, now_ns: Callable[[], int]) -> None:
        self._node, self._now_ns = node, now_ns
        self._subscriptions: dict[str, Any] = {}
        self._latest_ns: dict[str, int] = {}
        self._arrivals: list[Arrival] = []

    def subscribe(self, kind: Any, topic: str, qos: QoSProfile) -> None:
        keep = partial(self._keep, topic)  # for an executor that ignores callback groups
        self._latest_ns[topic] = self._now_ns()
        self._subscriptions[topic] = self._node.create_subscription(
            kind, topic, keep, qos, callback_group=_LeftAlone(), raw=True
        )

    def take(self) -> list[Arrival]:
        """What has come since the last call, oldest first."""
        for topic, subscription in self._subscriptions.items():
            handle, kind = subscription.handle, subscription.msg_type
            with handle:
                # No more than DDS holds, so that a flood on one topic cannot shut out the others.
                for _ in range(subscription.qos_profile.depth):
                    if (taken := handle.take_message(kind, True)) is None:
                        break
                    self._keep(topic, *taken)
        arrivals, self._arrivals = self._arrivals, []
        return sorted(arrivals, key=attrgetter("time_ns"))

    def _keep(self, topic: str, serialized: bytes, info: Mapping[str, int]) -> None:
        wall_ns, now_ns = time.time_ns(), self._now_ns()
        age_ns = wall_ns - (info["received_timestamp"] or wall_ns)  # not every DDS gives one
        # DDS goes by the wall clock. If that steps, a topic's times still never run backwards.
        time_ns = max(min(now_ns - age_ns, now_ns), self._latest_ns[topic])
        self._latest_ns[topic] = time_ns
        self._arrivals.append(Arrival(topic, serialized, time_ns))
