"""What every node shares: start-up, quality of service, events and exit codes."""

import contextlib
import gc
import importlib
import json
import sys
import time
from collections.abc import Callable, Collection, Mapping
from typing import Any, NoReturn

import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.duration import Duration
from rclpy.node import Node
from rclpy.qos import (
    DurabilityPolicy,
    QoSCompatibility,
    QoSProfile,
    ReliabilityPolicy,
    qos_check_compatible,
)
from rclpy.signals import SignalHandlerOptions

from so_bench import msg
from so_bench.control.priority import (
    cpus_for,
    hurry,
    is_permitted,
    keep_cpus_awake,
    priority_for,
    stop_hurrying,
)
from so_bench.errors import BenchError
from so_bench.interrupts import Interrupts
from so_bench.recording.bag.diagnostics import (
    DIAGNOSTICS_INTERVAL_S,
    Diagnostic,
    encode_diagnostics,
)
from so_bench.recording.bag.messages import encode_event
from so_bench.recording.bag.topics import LATCHED_TOPICS, TOPIC_TYPES
from so_bench.ros.runtime import dds
from so_bench.ros.runtime.graph import SOURCES
from so_bench.ros.runtime.heartbeat import Heartbeat
from so_bench.ros.runtime.parameters import receive_config
from so_bench.state import Event, Level
from so_bench.streams import ignore_output_errors

# Deep enough for a subscriber to fall many seconds behind and still get every tick.
STREAM = QoSProfile(depth=2000)
LATCHED = QoSProfile(depth=200, durability=DurabilityPolicy.TRANSIENT_LOCAL)
# For viewers: a publisher neither waits for such a subscriber nor sends it anything twice.
GLANCE = QoSProfile(depth=50, reliability=ReliabilityPolicy.BEST_EFFORT)
# Where the driver repeats each input. No other node of ours may subscribe to the input itself:
# `ros2 topic pub --once` sends as soon as it has found one subscriber, whichever that is.
RECEIVED = {topic: f"received/{topic}" for topic in ("command", "joint_trajectory")}

_FLUSH_S = 4.0
_EVENTS_FLUSH_S = 2.0


def start_ros(arguments: list[str] | None = None, *, network: bool = False) -> None:
    """Start rclpy. Without `network`, no other machine can reach this process."""
    dds.set_reach(network, rclpy.get_rmw_implementation_identifier())
    rclpy.init(args=arguments, signal_handler_options=SignalHandlerOptions.NO)


def message_class(topic: str) -> Any:
    """The rclpy class for one of the run's topics."""
    module, name = TOPIC_TYPES[topic.removeprefix("received/")].replace("/", ".").rsplit(".", 1)
    return getattr(importlib.import_module(module), name)


def qos_of(topic: str) -> QoSProfile:
    return LATCHED if topic in LATCHED_TOPICS else STREAM


def _epoch_ns() -> int:
    """A pause between reading the two clocks can only make it smaller.

    No time comes from a node's own clock, which `use_sim_time` stops while the rig goes on.
    """
    return max(time.time_ns() - time.monotonic_ns() for _ in range(3))


class Member:
    """One node's part in a run.

    Attributes:
        heard: the node and kind of each event of this run.
        outcome: the data of the run's `finished` event, once there is one.
        epoch_ns: added to the monotonic clock, gives the run's time. It is taken once, since a
            step of the wall clock must not reach the shadow.
        heartbeat: only in a run that is spread over two hosts.
        problem: why the node fails, even though it saw the run out.
    """

    # The nodes that must get all of this one's messages before it leaves.
    receivers: tuple[str, ...] = ()
    is_urgent = True  # if not, only the threads that receive get real-time priority

    def __init__(self, node: Node, interrupts: Interrupts) -> None:
        dds.check_reach()
        self.node = node
        self.interrupts = interrupts
        self.config = receive_config(node)
        self.run_id = self.config.run_id
        self.priority = priority_for(node.get_name(), self.config.options.realtime)
        self.heartbeat: Heartbeat | None = None
        self.problem = ""
        self.epoch_ns = _epoch_ns()
        self._join()
        self.tick = 0
        self.heard: set[tuple[str, str]] = set()
        self.has_heard_interrupt = False
        self.outcome: dict[str, Any] | None = None
        self._publishers: list[Any] = []
        self._events = self.publisher("events")
        self._diagnostics = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._diagnosed_s = -DIAGNOSTICS_INTERVAL_S
        node.create_subscription(msg.Event, "events", self.hear, LATCHED)

    def run(self) -> int:
        """Do the node's work, and return its exit code."""
        raise NotImplementedError

    def close(self) -> None:
        """Called once `run` has ended, in whatever way."""

    def _join(self) -> None:
        """Find the run, if the node was not told which. Nothing is published or heard before."""

    def now_ns(self) -> int:
        """The run's time: that of the rig's host, on whichever host this node is."""
        return int(self.epoch_ns + time.monotonic_ns())

    def publisher(self, topic: str) -> Any:
        """One that `is_connected` and `flush` wait for. It is given serialised messages."""
        publisher = self.node.create_publisher(message_class(topic), topic, qos_of(topic))
        self._publishers.append(publisher)
        return publisher

    def hear(self, message: Any) -> None:
        if message.run_id == self.run_id:
            self.heard.add((message.node, message.kind))
            self.has_heard_interrupt |= message.kind == "interrupt"
            if message.kind == "finished":
                self.outcome = json.loads(message.data)

    def emit(self, event: Event) -> None:
        name, now_ns = self.node.get_name(), self.now_ns()
        self._events.publish(encode_event(event, self.tick, now_ns, self.run_id, name))
        logger = self.node.get_logger()
        # rclpy ties each call site to one severity, hence three of them.
        if event.level is Level.ERROR:
            logger.error(event.text)
        elif event.level is Level.WARNING:
            logger.warning(event.text)
        else:
            logger.info(event.text)

    def is_connected(
        self, nodes: Collection[str], publishers: Collection[Any] | None = None
    ) -> bool:
        """Whether `nodes` subscribe to `publishers` (default: all), and so miss nothing."""
        for publisher in publishers or self._publishers:
            subscribers = self.node.get_subscriptions_info_by_topic(publisher.topic_name)
            if not {each.node_name for each in subscribers} >= set(nodes):
                return False
            # The graph can know of a subscriber a moment before the publisher is matched to it.
            compatible = (
                qos_check_compatible(publisher.qos_profile, each.qos_profile)[0]
                != QoSCompatibility.ERROR
                for each in subscribers
            )
            if publisher.get_subscription_count() < sum(compatible):
                return False
        return True

    def diagnostics_are_due(self) -> bool:
        return time.monotonic() - self._diagnosed_s >= DIAGNOSTICS_INTERVAL_S

    def diagnose(self, parts: Mapping[str, Diagnostic], source: str) -> None:
        self._diagnosed_s = time.monotonic()
        namespace = self.node.get_namespace()
        self._diagnostics.publish(encode_diagnostics(self.now_ns(), namespace, parts, source))

    def settle(self) -> None:
        """Call it between starting up and the first tick."""
        gc.freeze()  # so that a full collection does not walk every imported module
        is_source = self.node.get_name() in SOURCES  # once a run is enough
        if is_source and self.priority and is_permitted(self.priority):
            keep_cpus_awake()  # first, or its process would inherit our priority and our CPU
        cpus = cpus_for(self.node.get_name(), self.config.options.pin)
        own = self.priority if self.is_urgent else 0
        # A follower that outranks its DDS thread cuts in on it, only to wait for its locks.
        refusal = hurry(own, cpus, others=None if is_source else self.priority)
        if is_source and refusal:
            self.emit(Event("warning", refusal, Level.WARNING))

    def flush(self) -> None:
        """Wait until what was sent is confirmed, or the receivers have left with all they need.

        So a stalled viewer, which never confirms, does not hold the node up.
        """
        deadline_s = time.monotonic() + _FLUSH_S
        receivers = {(name, self.node.get_namespace()) for name in self.receivers}
        # The supervisors listen too, and DDS drops what they have not taken in when we leave.
        self._events.wait_for_all_acked(Duration(seconds=_EVENTS_FLUSH_S))
        while not all(p.wait_for_all_acked(Duration(seconds=0.05)) for p in self._publishers):
            nodes = self.node.get_node_names_and_namespaces()
            if receivers.isdisjoint(nodes) or time.monotonic() > deadline_s:
                return


def main(make: Callable[[Interrupts], Member]) -> NoReturn:
    """Run a node. A user's mistake is one line and exit code 2."""
    interrupts = Interrupts()
    ignore_output_errors()
    start_ros(network=dds.is_network_run())
    try:
        member = make(interrupts)
        with member.heartbeat.beating() if member.heartbeat else contextlib.nullcontext():
            try:
                code = member.run() or (2 if member.problem else 0)
            finally:
                if member.priority:
                    stop_hurrying()
                member.close()
            member.flush()
    except BenchError as error:
        print(f"error: {error}", file=sys.stderr)
        code = error.exit_code
    interrupts.ignore()
    # Leaving the graph properly spares the other nodes a wait for this one's confirmations.
    rclpy.try_shutdown()
    sys.exit(code)
