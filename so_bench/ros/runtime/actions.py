"""The driver's action servers. Importing this module needs control_msgs.

Every goal is accepted, and a bad one then aborted, because a rejection cannot carry a reason.
"""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from control_msgs.action import FollowJointTrajectory, GripperCommand, ParallelGripperCommand
from rclpy.action import ActionServer, CancelResponse, GoalResponse
from rclpy.callback_groups import MutuallyExclusiveCallbackGroup
from rclpy.duration import Duration
from rclpy.time import Time
from sensor_msgs.msg import JointState
from trajectory_msgs.msg import JointTrajectoryPoint

from so_bench.control.goals import (
    Goal,
    GripperGoal,
    Outcome,
    Progress,
    Result,
    Tolerances,
    TrajectoryGoal,
)
from so_bench.control.guard import RefusedError
from so_bench.control.state_machine import StateMachine
from so_bench.files import unknown
from so_bench.recording.bag.messages import nanoseconds
from so_bench.ros.runtime.inputs import REFUSAL_INTERVAL_S, age_s, read_points
from so_bench.ros.runtime.job_queue import JobQueue
from so_bench.ros.runtime.source import Source
from so_bench.state import NS_PER_S, Event, Level

_FEEDBACK_INTERVAL_S = 0.05
_RESULT_KEPT_S = 30  # each status message lists every goal whose result is kept
_SUCCESSES = (Outcome.REACHED, Outcome.GRASPED)
_CODES = FollowJointTrajectory.Result
# The rest are INVALID_GOAL, which is also what joint_trajectory_controller gives a pre-empted goal.
_ERROR_CODES = {
    Outcome.REACHED: _CODES.SUCCESSFUL,
    Outcome.CANCELED: _CODES.SUCCESSFUL,
    Outcome.INVALID_JOINTS: _CODES.INVALID_JOINTS,
    Outcome.OLD_STAMP: _CODES.OLD_HEADER_TIMESTAMP,
    Outcome.JAMMED: _CODES.PATH_TOLERANCE_VIOLATED,
    Outcome.PATH_TOLERANCE: _CODES.PATH_TOLERANCE_VIOLATED,
    Outcome.GOAL_TOLERANCE: _CODES.GOAL_TOLERANCE_VIOLATED,
}


def serve_actions(driver: Source, job_queue: JobQueue, machine: Callable[[], StateMachine]) -> None:
    """The node keeps the servers."""
    _TrajectoryServer(driver, job_queue, machine)
    if any(joint.is_gripper for joint in driver.config.connected_rig.joints):
        _GripperServer(driver, job_queue, machine)
        _ParallelGripperServer(driver, job_queue, machine)


class _Server(ABC):
    """Hands goals to the tick loop in the order they came, and follows each on a thread."""

    kind: Any
    name: str

    def __init__(
        self, driver: Source, job_queue: JobQueue, machine: Callable[[], StateMachine]
    ) -> None:
        self._driver, self._job_queue, self._machine = driver, job_queue, machine
        self._goals: dict[bytes, Goal] = {}
        self._reported = "", 0.0  # the latest text, and when
        ActionServer(
            driver.node,
            self.kind,
            self.name,
            self._execute,
            callback_group=MutuallyExclusiveCallbackGroup(),
            goal_callback=self._accept,
            handle_accepted_callback=self._submit,
            cancel_callback=self._cancel,
            result_timeout=_RESULT_KEPT_S,
        )

    @abstractmethod
    def _goal(self, request: Any) -> Goal:
        """Raises `RefusedError` if the message makes no goal."""

    @abstractmethod
    def _feedback(self, goal: Goal, progress: Progress) -> Any: ...

    @abstractmethod
    def _result(self, result: Result, goal: Goal | None) -> Any: ...

    def _accept(self, _request: Any) -> Any:
        return GoalResponse.REJECT if self._job_queue.is_closed else GoalResponse.ACCEPT

    def _submit(self, handle: Any) -> None:
        try:
            goal = self._goals[_key(handle)] = self._goal(handle.request)
        except RefusedError as error:
            result = Result(Outcome.INVALID_GOAL, str(error))
            handle.execute(lambda _: self._conclude(handle, result, None))
            return

        def end_if_refused(future: Future[object]) -> None:
            if isinstance(error := future.exception(), RefusedError):
                goal.refuse(error)

        submitted = self._job_queue.post(lambda: self._machine().commands.submit(goal))
        submitted.add_done_callback(end_if_refused)
        handle.execute()

    def _cancel(self, handle: Any) -> Any:
        if goal := self._goals.get(_key(handle)):
            self._job_queue.post(lambda: self._machine().cancel(goal))
        return CancelResponse.ACCEPT

    def _execute(self, handle: Any) -> Any:
        goal = self._goals[_key(handle)]
        while not goal.is_over.wait(_FEEDBACK_INTERVAL_S):
            if self._job_queue.is_closed:
                goal.end(Result(Outcome.STOPPED, "the run has ended"))
            elif progress := goal.progress:
                handle.publish_feedback(self._feedback(goal, progress))
        del self._goals[_key(handle)]
        return self._conclude(handle, goal.result, goal)

    def _conclude(self, handle: Any, result: Result, goal: Goal | None) -> Any:
        if result.outcome in _SUCCESSES:
            handle.succeed()
        elif result.outcome is Outcome.CANCELED:
            while not handle.is_cancel_requested:  # rclpy notes that only once `_cancel` returns
                time.sleep(0.001)
            handle.canceled()
        else:
            handle.abort()
            if result.outcome is not Outcome.PREEMPTED:
                self._report(result)
        return self._result(result, goal)

    def _report(self, result: Result) -> None:
        text, reported_s = self._reported
        if result.text != text or time.monotonic() - reported_s >= REFUSAL_INTERVAL_S:
            self._reported = result.text, time.monotonic()
            data = {"action": self.name, "cause": result.outcome.name.lower()}
            text = f"aborted a goal: {result.text}"
            self._driver.emit(Event("aborted", text, Level.WARNING, data=data))


class _TrajectoryServer(_Server):
    kind, name = FollowJointTrajectory, "arm_controller/follow_joint_trajectory"

    def _goal(self, request: Any) -> Goal:
        if request.multi_dof_trajectory.points:
            raise RefusedError("the rig has no joints for a multi_dof_trajectory")
        tolerances = Tolerances(
            {each.name: (each.position, each.velocity) for each in request.path_tolerance},
            {each.name: (each.position, each.velocity) for each in request.goal_tolerance},
            nanoseconds(request.goal_time_tolerance) / NS_PER_S,
        )
        trajectory = request.trajectory
        return TrajectoryGoal(read_points(trajectory), tolerances, age_s(trajectory))

    def _feedback(self, goal: Goal, progress: Progress) -> Any:
        elapsed = Duration(seconds=progress.elapsed_s).to_msg()
        desired, actual, error = (
            JointTrajectoryPoint(
                positions=rows[0].tolist(), velocities=rows[1].tolist(), time_from_start=elapsed
            )
            for rows in (progress.desired, progress.actual, progress.desired - progress.actual)
        )
        feedback = self.kind.Feedback(
            joint_names=goal.points.names, desired=desired, actual=actual, error=error
        )
        feedback.header.stamp = Time(nanoseconds=progress.state.time_ns).to_msg()
        return feedback

    def _result(self, result: Result, _goal: Goal | None) -> Any:
        code = _ERROR_CODES.get(result.outcome, _CODES.INVALID_GOAL)
        return self.kind.Result(error_code=code, error_string=result.text)


class _GripperServer(_Server):
    kind, name = GripperCommand, "gripper_controller/gripper_cmd"
    _has_warned = False

    @property
    def _jaws(self) -> list[str]:
        return [each.name for each in self._driver.config.connected_rig.joints if each.is_gripper]

    def _goal(self, request: Any) -> Goal:
        self._warn_of_effort(request.command.max_effort)
        return GripperGoal(self._jaws[0], request.command.position)

    def _feedback(self, goal: Goal, _progress: Progress) -> Any:
        return self.kind.Feedback(**self._readings(goal))

    def _result(self, result: Result, goal: Goal | None) -> Any:
        return self.kind.Result(
            stalled=result.outcome in (Outcome.GRASPED, Outcome.JAMMED),
            reached_goal=result.outcome is Outcome.REACHED,
            **self._readings(goal),
        )

    def _readings(self, goal: Goal | None) -> dict[str, Any]:
        jaw = self._jaw_state(goal)
        (position_rad,), (effort_nm,) = jaw.position or [math.nan], jaw.effort or [math.nan]
        return {"position": position_rad, "effort": effort_nm}

    def _jaw_state(self, goal: Goal | None) -> Any:
        """Empty for a goal that never started."""
        if goal is None or (progress := goal.progress) is None:
            return JointState()
        state, (position, velocity) = progress.state, progress.actual.tolist()
        effort = self._driver.motors.effort_nm(state, state.load, state.velocity)[goal.joints]
        jaw = JointState(
            name=goal.points.names, position=position, velocity=velocity, effort=effort.tolist()
        )
        jaw.header.stamp = Time(nanoseconds=state.time_ns).to_msg()
        return jaw

    def _warn_of_effort(self, max_effort: float) -> None:
        if max_effort > 0 and not self._has_warned:
            self._has_warned = True
            text = "a gripper goal's effort is ignored; the servo's torque limit bounds the grasp"
            self._driver.emit(Event("warning", text, Level.WARNING))


class _ParallelGripperServer(_GripperServer):
    kind, name = ParallelGripperCommand, "gripper_controller/parallel_gripper_cmd"

    def _goal(self, request: Any) -> Goal:
        command = request.command
        if len(command.position) != 1 or len(command.name) > 1:
            raise RefusedError("a gripper goal needs one position, and at most one name")
        if (name := (command.name or self._jaws)[0]) not in self._jaws:
            raise RefusedError(unknown("gripper", name, self._jaws))
        self._warn_of_effort(max(command.effort, default=0))
        speed_rad_s = min((each for each in command.velocity if each > 0), default=math.inf)
        return GripperGoal(name, command.position[0], speed_rad_s)

    def _readings(self, goal: Goal | None) -> dict[str, Any]:
        return {"state": self._jaw_state(goal)}


def _key(handle: Any) -> bytes:
    return bytes(handle.goal_id.uuid)
