"""Publishers and subscriptions for the run's topics, and their quality of service.

They leave out rclpy's default handlers of QoS events, which more than double an executor's CPU time
for each message. A user's node with an incompatible QoS still warns of that itself.
"""

import importlib
from collections.abc import Callable
from typing import Any

from rclpy.event_handler import PublisherEventCallbacks, SubscriptionEventCallbacks
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

from so_bench.recording.bag.messages import EVENT
from so_bench.recording.bag.topics import ALL_LATCHED, TOPIC_TYPES

# Deep enough for a subscriber to fall many seconds behind and still get every tick.
STREAM = QoSProfile(depth=2000)
LATCHED = QoSProfile(depth=200, durability=DurabilityPolicy.TRANSIENT_LOCAL)
# A publisher neither waits for such a subscriber nor sends it anything twice.
BEST_EFFORT = QoSProfile(depth=50, reliability=ReliabilityPolicy.BEST_EFFORT)
LATCHED_BEST_EFFORT = QoSProfile(
    depth=BEST_EFFORT.depth,
    reliability=ReliabilityPolicy.BEST_EFFORT,
    durability=LATCHED.durability,
)

# Where the driver repeats each input. No other node of ours may subscribe to the input itself:
# `ros2 topic pub --once` sends as soon as it has found one subscriber, whichever that is.
RECEIVED = {topic: f"received/{topic}" for topic in ("command", "joint_trajectory")}
# A topic each way: DDS queues by the senders' clocks, so one host's beats could starve the other's.
HEARTBEATS = RIG_HEARTBEAT, REMOTE_HEARTBEAT = "heartbeat/rig", "heartbeat/followers"

_TYPES = (
    TOPIC_TYPES
    | {copy: TOPIC_TYPES[topic] for topic, copy in RECEIVED.items()}
    | dict.fromkeys(HEARTBEATS, EVENT)
)
_QOS = dict.fromkeys(ALL_LATCHED, LATCHED) | dict.fromkeys(HEARTBEATS, BEST_EFFORT)


def advertise(node: Node, topic: str, qos: QoSProfile | int | None = None) -> Any:
    no_handlers = PublisherEventCallbacks(use_default_callbacks=False)
    return node.create_publisher(
        _message_class(topic), topic, qos or _QOS.get(topic, STREAM), event_callbacks=no_handlers
    )


def subscribe(
    node: Node,
    topic: str,
    callback: Callable[..., None],
    qos: QoSProfile | int | None = None,
    **options: Any,
) -> Any:
    """`options` go to rclpy's `create_subscription`."""
    options["event_callbacks"] = SubscriptionEventCallbacks(use_default_callbacks=False)
    return node.create_subscription(
        _message_class(topic), topic, callback, qos or _QOS.get(topic, STREAM), **options
    )


def is_described_by_others(node: Node) -> bool:
    """Whether a user's node publishes `robot_description` in this node's namespace."""
    publishers = node.get_publishers_info_by_topic(node.resolve_topic_name("robot_description"))
    # A publisher can be discovered a moment before its node's name.
    return any(each.node_name not in ("shadow", "_NODE_NAME_UNKNOWN_") for each in publishers)


def _message_class(topic: str) -> Any:
    module, name = _TYPES[topic].replace("/", ".").rsplit(".", 1)
    return getattr(importlib.import_module(module), name)
