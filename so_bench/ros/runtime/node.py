"""What every node shares: start-up, events, diagnostics and exit codes."""

import contextlib
import gc
import json
import sys
import time
from collections.abc import Callable, Collection, Mapping
from typing import Any, NoReturn

import rclpy
from rclpy.duration import Duration
from rclpy.node import Node
from rclpy.qos import (
    QoSCompatibility,
    qos_check_compatible,
)
from rclpy.signals import SignalHandlerOptions

from so_bench.control.priority import (
    cpus_for,
    is_permitted,
    keep_cpus_awake,
    priority_for,
    reset_scheduling,
    set_scheduling,
)
from so_bench.errors import BenchError
from so_bench.interrupts import Interrupts
from so_bench.recording.bag.diagnostics import (
    DIAGNOSTICS_INTERVAL_S,
    Diagnostic,
    encode_diagnostics,
)
from so_bench.recording.bag.messages import compile_codecs, encode_event
from so_bench.recording.bag.topics import TOPIC_TYPES
from so_bench.ros.runtime import dds
from so_bench.ros.runtime.endpoints import advertise, subscribe
from so_bench.ros.runtime.graph import SOURCES
from so_bench.ros.runtime.heartbeat import Heartbeat
from so_bench.ros.runtime.launch_interrupts import LaunchInterrupts
from so_bench.ros.runtime.parameters import receive_config
from so_bench.state import Event, Level
from so_bench.streams import ignore_output_errors

_FLUSH_S = 4.0
_EVENTS_FLUSH_S = 2.0


def start_ros(arguments: list[str] | None = None, *, network: bool = False) -> None:
    """Start rclpy. Without `network`, no other machine can reach this process."""
    dds.set_reach(network, rclpy.get_rmw_implementation_identifier())
    rclpy.init(args=arguments, signal_handler_options=SignalHandlerOptions.NO)


def _epoch_ns() -> int:
    """The wall clock minus the monotonic clock. A pause between the readings only lowers it.

    The node's own clock is not used, because `use_sim_time` can stop it while the rig goes on.
    """
    return max(time.time_ns() - time.monotonic_ns() for _ in range(3))


class RunNode:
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

    def __init__(self, node: Node, interrupts: Interrupts) -> None:
        dds.check_reach()
        compile_codecs(TOPIC_TYPES.values())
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
        self._diagnostics = advertise(node, "/diagnostics", 10)
        self._diagnosed_s = -DIAGNOSTICS_INTERVAL_S
        subscribe(node, "events", self.hear)

    def run(self) -> int:
        """Do the node's work, and return its exit code."""
        raise NotImplementedError

    def close(self) -> None:
        """Called once `run` has ended, in whatever way."""

    def _join(self) -> None:
        """Find the run, if the node has no run ID. Called before anything is sent or received."""

    def now_ns(self) -> int:
        """The run's time: that of the rig's host, on whichever host this node is."""
        return int(self.epoch_ns + time.monotonic_ns())

    def publisher(self, topic: str) -> Any:
        """One that `is_connected` and `flush` wait for. It is given serialised messages."""
        self._publishers.append(advertise(self.node, topic))
        return self._publishers[-1]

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

    def prepare_for_ticks(self) -> None:
        """Take up --realtime and --pin. Call it between starting up and the first tick."""
        gc.freeze()  # so that a full collection does not walk every imported module
        cpus = cpus_for(self.node.get_name(), self.config.options.pin)
        if self.node.get_name() not in SOURCES:
            # Only DDS's threads get the priority. The kernel passes a serial port's bytes on at
            # ordinary priority, so they would wait behind a real-time shadow for a whole step.
            set_scheduling(0, cpus, others=self.priority)
            return
        if self.priority and is_permitted(self.priority):
            keep_cpus_awake()  # first, or its process would inherit our priority and our CPU
        if refusal := set_scheduling(self.priority, cpus):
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


def main(make: Callable[[Interrupts], RunNode]) -> NoReturn:
    """Run a node. A user's mistake is one line and exit code 2."""
    interrupts = LaunchInterrupts()
    ignore_output_errors()
    start_ros(network=dds.is_network_run())
    try:
        run_node = make(interrupts)
        with run_node.heartbeat.beating() if run_node.heartbeat else contextlib.nullcontext():
            try:
                code = run_node.run() or (2 if run_node.problem else 0)
            finally:
                if run_node.priority:
                    reset_scheduling()
                run_node.close()
            run_node.flush()
    except BenchError as error:
        print(f"error: {error}", file=sys.stderr)
        code = error.exit_code
    interrupts.ignore()
    # Leaving the graph properly spares the other nodes a wait for this one's confirmations.
    rclpy.try_shutdown()
    sys.exit(code)
