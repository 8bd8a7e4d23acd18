"""Finds another driver's topics on the graph, and takes their messages in the order of arrival."""

import functools
import importlib
import math
import time
from collections import deque
from collections.abc import Mapping
from operator import attrgetter
from posixpath import dirname
from typing import Any

from rcl_interfaces.srv import GetParameters
from rclpy.event_handler import SubscriptionEventCallbacks
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

from so_bench.recording.bag.messages import STATE
from so_bench.recording.bag.topics import TOPIC_TYPES
from so_bench.recording.other_driver.messages import ARRAY, CONTROLLER_STATE, STRING, Received
from so_bench.recording.other_driver.topics import Topics, choose_description
from so_bench.ros.runtime.endpoints import STREAM, is_described_by_others

_SCAN_S = 0.2
_DISCOVERY_S = 1.0  # after one topic appears, its rivals have this long to
_ANSWER_S = 3.0
_SORTING_NS = 5_000_000  # for a message on another topic that DDS took in first


class DriverTopics:
    """Follows the graph, since controllers and their clients come and go. The node must spin.

    Attributes:
        states: the topic of the readings, once `find_states` has one.
        orders: by topic, the `joints` parameter of the controller that takes an array there.
    """

    def __init__(self, node: Node, topics: Topics) -> None:
        self._node, self._topics = node, topics
        self.states = ""
        self.orders: dict[str, tuple[str, ...]] = {}
        self._subscriptions: dict[str, Any] = {}
        self._asked: set[str] = set()
        self._answer_by_s: dict[str, float] = {}
        self._unreadable: set[str] = set()
        self._inbox: deque[Received] = deque()  # filled by the executor's thread
        self._held: list[Received] = []
        self._scan_s, self._choose_s = 0.0, math.inf

    def find_states(self) -> str | None:
        """Ask until there is one."""
        if (topic := self._topics.choose_states(self._types())) is None:
            time.sleep(_SCAN_S / 4)
            return None
        self._choose_s = min(self._choose_s, time.monotonic() + _DISCOVERY_S)
        if not self._topics.states and time.monotonic() < self._choose_s:
            return None
        self.states = topic
        self._scan()
        return topic

    def take(self) -> list[Received]:
        if time.monotonic() > self._scan_s:
            self._scan()
        if any(time.monotonic() < each for each in [*self._answer_by_s.values()]):
            return []  # or the first arrays would go to the wrong joints
        self._held += [self._inbox.popleft() for _ in range(len(self._inbox))]
        self._held.sort(key=attrgetter("time_ns"))
        now_ns = time.time_ns()
        due = [each for each in self._held if not 0 <= now_ns - each.time_ns < _SORTING_NS]
        del self._held[: len(due)]
        return due

    def doubts(self) -> list[str]:
        return [
            f"cannot read {topic} without control_msgs; source your ROS installation first"
            for topic in sorted(self._unreadable)
        ]

    def _types(self) -> dict[str, str]:
        """Without what runs of so_bench publish, this one's included."""
        found = {name: kinds[0] for name, kinds in self._node.get_topic_names_and_types()}
        runs = {dirname(name) for name, kind in found.items() if kind == STATE}
        ours = {f"{run.rstrip('/')}/{topic}" for run in runs for topic in TOPIC_TYPES}
        inner = {f"{run.rstrip('/')}/{part}" for run in runs for part in ("received", "view")}
        ours |= {name for name in found if dirname(name) in inner | (runs - {"/"})}
        if is_described_by_others(self._node):
            ours.discard(self._node.resolve_topic_name("robot_description"))
        given = {self._topics.states, *self._topics.commands}
        types = {name: kind for name, kind in found.items() if name in given or name not in ours}
        if CONTROLLER_STATE in types.values() and _message_class(CONTROLLER_STATE) is None:
            self._unreadable |= {name for name, kind in types.items() if kind == CONTROLLER_STATE}
        return {name: kind for name, kind in types.items() if name not in self._unreadable}

    def _scan(self) -> None:
        self._scan_s, types = time.monotonic() + _SCAN_S, self._types()
        commands = self._topics.choose_commands(types, self.states)
        chosen = (choose_description(types, self.states), *commands, self.states)
        wanted = [topic for topic in chosen if topic and topic in types]
        for topic in self._subscriptions.keys() - wanted:
            self._node.destroy_subscription(self._subscriptions.pop(topic))
        for topic in wanted:
            self._subscribe(topic, types[topic])
            if types[topic] == ARRAY:
                self._ask_for_order(topic)

    def _subscribe(self, topic: str, kind: str) -> None:
        """Reliably while all the publishers are. Best effort suits any that comes later."""
        offers = [each.qos_profile for each in self._node.get_publishers_info_by_topic(topic)]
        reliabilities = {each.reliability for each in offers}
        if (old := self._subscriptions.get(topic)) is not None:
            is_reliable = old.qos_profile.reliability == ReliabilityPolicy.RELIABLE
            if not (is_reliable and ReliabilityPolicy.BEST_EFFORT in reliabilities):
                return
            self._node.destroy_subscription(old)
        elif kind == STRING and not offers:
            return
        qos = QoSProfile(depth=STREAM.depth)
        if reliabilities != {ReliabilityPolicy.RELIABLE}:
            qos.reliability = ReliabilityPolicy.BEST_EFFORT
        if kind == STRING and offers[0].durability == DurabilityPolicy.TRANSIENT_LOCAL:
            qos.durability = DurabilityPolicy.TRANSIENT_LOCAL
        self._subscriptions[topic] = self._node.create_subscription(
            _message_class(kind),
            topic,
            functools.partial(self._keep, topic, kind),
            qos,
            event_callbacks=SubscriptionEventCallbacks(use_default_callbacks=False),
            raw=True,
        )

    def _keep(self, topic: str, kind: str, serialized: bytes, info: Mapping[str, int]) -> None:
        time_ns = info["received_timestamp"] or time.time_ns()  # not every DDS gives one
        self._inbox.append(Received(time_ns, topic, kind, serialized))

    def _ask_for_order(self, topic: str) -> None:
        """ros2_control makes each controller a node, with its topics under its name."""
        service = f"{dirname(topic)}/get_parameters"
        if topic in self.orders or service not in dict(self._node.get_service_names_and_types()):
            return
        self._answer_by_s.setdefault(topic, time.monotonic() + _ANSWER_S)
        client = next((each for each in self._node.clients if each.srv_name == service), None)
        client = client or self._node.create_client(GetParameters, service)
        if topic in self._asked or not client.service_is_ready():
            return

        def keep(future: Any) -> None:
            for value in future.result().values:
                if value.string_array_value:
                    self.orders[topic] = tuple(value.string_array_value)
            self._answer_by_s[topic] = 0

        self._asked.add(topic)
        client.call_async(GetParameters.Request(names=["joints"])).add_done_callback(keep)


@functools.cache
def _message_class(kind: str) -> Any:
    """None if its package is not installed."""
    module, name = kind.replace("/", ".").rsplit(".", 1)
    try:
        return getattr(importlib.import_module(module), name)
    except ImportError:
        return None
