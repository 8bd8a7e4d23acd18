"""The driver's input topics and services."""

import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

import numpy as np
from rclpy.callback_groups import MutuallyExclusiveCallbackGroup
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import JointState
from std_srvs.srv import SetBool, Trigger
from trajectory_msgs.msg import JointTrajectory

from so_bench.control.guard import RefusedError
from so_bench.control.state_machine import StateMachine
from so_bench.control.trajectory import Points
from so_bench.errors import BenchError
from so_bench.recording.bag.messages import nanoseconds, segment_from_message
from so_bench.ros.runtime import services
from so_bench.ros.runtime.endpoints import RECEIVED, subscribe
from so_bench.ros.runtime.job_queue import JobQueue
from so_bench.ros.runtime.node import RunNode
from so_bench.state import NS_PER_S, Event, Level

REFUSAL_INTERVAL_S = 1.0  # a stream of bad commands makes one event a second


def age_s(message: Any) -> float:
    """An empty stamp means now."""
    stamp_ns = nanoseconds(message.header.stamp)
    return float((time.time_ns() - stamp_ns) / NS_PER_S) if stamp_ns else 0.0


def read_points(trajectory: Any) -> Points:
    points = trajectory.points
    if len({(len(each.positions), len(each.velocities)) for each in points}) > 1:
        raise RefusedError("every point needs the same number of positions and velocities")
    has_velocities = points and points[0].velocities
    return Points(
        trajectory.joint_names,
        np.array([nanoseconds(each.time_from_start) / NS_PER_S for each in points]),
        np.array([each.positions for each in points]),
        np.array([each.velocities for each in points]) if has_velocities else None,
    )


class Inputs:
    """Passes each request to the state machine, on the tick loop's thread."""

    def __init__(
        self, driver: RunNode, job_queue: JobQueue, machine: Callable[[], StateMachine]
    ) -> None:
        self._driver, self._job_queue, self._machine = driver, job_queue, machine
        self._refused_s = -REFUSAL_INTERVAL_S
        self.refused = 0
        node = driver.node
        # Groups of their own, so that `stop` gets through while `deactivate` is still parking.
        topics, calls = MutuallyExclusiveCallbackGroup(), MutuallyExclusiveCallbackGroup()
        for kind, topic, handler in (
            (JointState, "command", self._command),
            (JointTrajectory, "joint_trajectory", self._trajectory),
        ):
            receive = self._receiver(kind, topic, self._poster(handler))
            # Not `subscribe`: here rclpy should warn of a publisher with an incompatible QoS.
            node.create_subscription(kind, topic, receive, 10, callback_group=topics, raw=True)
        subscribe(node, "segments", self._poster(self._segment), callback_group=topics)
        for kind, name, answer in (
            (Trigger, "stop", lambda _: services.stop(machine())),
            (Trigger, "release", lambda _: services.release(machine())),
            (Trigger, "reset", lambda _: services.reset(machine())),
            (SetBool, "torque", lambda request: services.torque(machine(), enable=request.data)),
        ):
            node.create_service(kind, name, self._server(answer), callback_group=calls)

    def _receiver(
        self, kind: Any, topic: str, post: Callable[[Any], None]
    ) -> Callable[[Any], None]:
        """Passes a copy on to the recorder, byte for byte."""
        copies = self._driver.publisher(RECEIVED[topic])

        def receive(serialized: bytes) -> None:
            post(deserialize_message(serialized, kind))
            copies.publish(serialized)

        return receive

    def _poster(self, handler: Callable[[Any], None]) -> Callable[[Any], None]:
        def post(message: Any) -> None:
            self._job_queue.post(lambda: handler(message)).add_done_callback(self._report)

        return post

    def _server(self, answer: Callable[[Any], str]) -> Callable[[Any, Any], Any]:
        def serve(request: Any, response: Any) -> Any:
            try:
                response.message = self._job_queue.call(lambda: answer(request))
                response.success = True
            except BenchError as error:
                response.success, response.message = False, str(error)
            return response

        return serve

    def _report(self, future: Future[object]) -> None:
        if (error := future.exception()) is None:
            return
        self.refused += 1
        if time.monotonic() - self._refused_s >= REFUSAL_INTERVAL_S:
            self._refused_s = time.monotonic()
            text = f"refused a command: {error}"
            self._driver.emit(Event("refused", text, Level.WARNING, data={"total": self.refused}))

    def _command(self, message: Any) -> None:
        self._machine().commands.command(message.name, np.array(message.position), age_s(message))

    def _trajectory(self, message: Any) -> None:
        self._machine().commands.trajectory(*read_points(message), age_s(message))

    def _segment(self, message: Any) -> None:
        if message.run_id != self._driver.run_id:
            return
        try:
            segment = segment_from_message(message)
        except ValueError as error:
            raise RefusedError(f"the segment's arrays do not fit each other: {error}") from None
        self._machine().add_segment(message.name, segment, message.total_ticks)
