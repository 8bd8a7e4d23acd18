"""An action's goal: a trajectory whose sender is told how it goes, and how it ended."""

import math
import threading
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from so_bench.arrays import Bools, Floats, Ints
from so_bench.control.contact import GRASP_ERROR_RAD
from so_bench.control.guard import MAX_COMMAND_AGE_S, Guard, RefusedError
from so_bench.control.stops import STILL_RAD_S
from so_bench.control.trajectory import Points, Trajectory
from so_bench.files import unknown
from so_bench.state import NS_PER_S, State

_GOAL_TOLERANCE_RAD = 0.1  # beyond the rig's own sag: room for friction and a payload
_GOAL_TIME_S = 1.0
_STALLED_S = 0.25  # longer than a jaw takes to get going
_GRIPPER_TIME_S = 3.0
_INSTANT_S = 1e-3
_QUANTITIES = (("position", "rad"), ("velocity", "rad/s"))


class Outcome(Enum):
    """How a goal ended."""

    REACHED = auto()
    GRASPED = auto()  # a jaw closed on something, and holds it
    CANCELED = auto()
    PREEMPTED = auto()
    INVALID_GOAL = auto()
    INVALID_JOINTS = auto()
    OLD_STAMP = auto()
    STOPPED = auto()  # the driver no longer takes commands
    JAMMED = auto()  # a joint cannot move
    PATH_TOLERANCE = auto()
    GOAL_TOLERANCE = auto()


class Result(NamedTuple):
    """`text` is for people."""

    outcome: Outcome
    text: str


class GoalRefusedError(RefusedError):
    """A refusal that has a result code of its own."""

    def __init__(self, outcome: Outcome, text: str) -> None:
        super().__init__(text)
        self.outcome = outcome


class Progress(NamedTuple):
    """One tick of a goal. Each array has a row in rad and one in rad/s, and a column a joint."""

    state: State
    elapsed_s: float
    desired: Floats
    actual: Floats


class Tolerances(NamedTuple):
    """By joint, in rad and rad/s. As in control_msgs, 0 means the default and -1 means none."""

    path: Mapping[str, tuple[float, float]] = {}
    goal: Mapping[str, tuple[float, float]] = {}
    goal_time_s: float = 0.0


class Goal(ABC):
    """The tick loop's thread changes it. Any other may wait for `is_over`, and read.

    Attributes:
        age_s: by its stamp, when it arrived. Negative if it is to start later.
        speed_rad_s: how fast to approach a single point with no time, if not at top speed.
    """

    joints: Ints
    trajectory: Trajectory
    result: Result

    def __init__(self, points: Points, age_s: float = 0.0, speed_rad_s: float = math.inf) -> None:
        self.points, self.age_s, self.speed_rad_s = points, age_s, speed_rad_s
        self.progress: Progress | None = None
        self.is_over = threading.Event()

    def admit(self, guard: Guard) -> None:
        """The quick checks. Raises `RefusedError`."""
        names = self.points.names
        _check_names(names, guard.names)
        if not names or len(set(names)) != len(names):
            raise GoalRefusedError(
                Outcome.INVALID_JOINTS, "a goal must name at least one joint, and no joint twice"
            )
        if not len(self.points.offsets_s):
            raise RefusedError("the trajectory has no points")
        if self.age_s > MAX_COMMAND_AGE_S:
            text = (
                f"the goal is {self.age_s:.1f} s old, by its stamp; send a current header stamp, "
                "or an empty one"
            )
            raise GoalRefusedError(Outcome.OLD_STAMP, text)
        self.joints = guard.admit(names, self.points.positions_rad, self.age_s)

    def timed_points(self, guard: Guard) -> Points:
        """A single point with no time gets the time that it takes."""
        points = self.points
        if points.offsets_s.tolist() != [0]:
            return points
        distance_rad = np.abs(points.positions_rad[0] - guard.exact_goal[self.joints])
        speed_rad_s = np.minimum(guard.max_speed_rad_s[self.joints], self.speed_rad_s)
        offsets_s = (distance_rad / speed_rad_s).max(keepdims=True, initial=_INSTANT_S)
        return points._replace(offsets_s=offsets_s, velocities_rad_s=None)

    def set_defaults(self, sag_rad: Floats, is_gripper: Bools) -> None:  # noqa: B027
        """The arrays are for the goal's joints, and the sag is that at its last point."""

    def judge(self, state: State) -> Result | None:
        """Take in a tick. Returns the result, once there is one."""
        now_s, (start_s, end_s) = state.time_ns / NS_PER_S, self.trajectory.times_s[[0, -1]]
        here, next_rad = self.trajectory.at(np.array([now_s, now_s + _INSTANT_S]))
        desired = np.array([here, (next_rad - here) / _INSTANT_S])
        actual = np.array([state.position[self.joints], state.velocity[self.joints]])
        self.progress = Progress(state, now_s - start_s, desired, actual)
        return self._verdict(self.progress, now_s - end_s)

    def end(self, result: Result) -> None:
        self.result = result
        self.is_over.set()

    def refuse(self, error: Exception) -> None:
        outcome = error.outcome if isinstance(error, GoalRefusedError) else Outcome.INVALID_GOAL
        self.end(Result(outcome, str(error)))

    @abstractmethod
    def _verdict(self, progress: Progress, overdue_s: float) -> Result | None:
        """`overdue_s` counts from the last point's time. A lost reading is NaN."""


class TrajectoryGoal(Goal):
    """Judged by tolerances, as FollowJointTrajectory defines them."""

    def __init__(self, points: Points, tolerances: Tolerances, age_s: float = 0.0) -> None:
        super().__init__(points, age_s)
        self._asked = tolerances

    def admit(self, guard: Guard) -> None:
        super().admit(guard)
        path, goal, goal_time_s = self._asked
        _check_names([*path, *goal], guard.names)
        for value in np.ravel([*path.values(), *goal.values(), (goal_time_s, 0)]):
            if not (value >= 0 or value == -1):
                raise RefusedError(
                    f"a tolerance must be positive, 0 for the default or -1 for none, not {value:g}"
                )

    def set_defaults(self, sag_rad: Floats, is_gripper: Bools) -> None:
        # A jaw that stops on an object has done its job.
        reach_rad = np.where(is_gripper, math.inf, _GOAL_TOLERANCE_RAD + np.abs(sag_rad))
        at_rest = np.array([reach_rad, np.full_like(reach_rad, STILL_RAD_S)])
        self._path = _resolve(self._by_joint(self._asked.path), math.inf)
        self._goal = _resolve(self._by_joint(self._asked.goal), at_rest)
        self._goal_time_s = float(_resolve(np.array(self._asked.goal_time_s), _GOAL_TIME_S))

    def _verdict(self, progress: Progress, overdue_s: float) -> Result | None:
        error = np.abs(progress.desired - progress.actual)
        if overdue_s < 0:
            if progress.elapsed_s < 0 or not (beyond := error > self._path).any():
                return None
            text = self._describe(beyond, error, self._path, "path")
            return Result(Outcome.PATH_TOLERANCE, f"after {progress.elapsed_s:.2f} s, {text}")
        if (within := error <= self._goal).all():
            return Result(Outcome.REACHED, "the goal is reached")
        if overdue_s <= self._goal_time_s:
            return None
        text = self._describe(~within, error, self._goal, "goal")
        return Result(Outcome.GOAL_TOLERANCE, f"{overdue_s:.2f} s after the last point, {text}")

    def _by_joint(self, asked: Mapping[str, tuple[float, float]]) -> Floats:
        return np.transpose([asked.get(name, (0.0, 0.0)) for name in self.points.names])

    def _describe(self, beyond: Bools, error: Floats, allowed: Floats, kind: str) -> str:
        row, k = np.argwhere(beyond)[0]
        name, (quantity, unit) = self.points.names[k], _QUANTITIES[row]
        if math.isnan(error[row, k]):
            return f"{name} gives no reading"
        return (
            f"the {quantity} of {name} is off by {error[row, k]:.3g} {unit}, over its {kind} "
            f"tolerance of {allowed[row, k]:.3g} {unit}"
        )


class GripperGoal(Goal):
    """Over once the jaw stands still: at its target, on an object, or jammed."""

    def __init__(self, name: str, position_rad: float, speed_rad_s: float = math.inf) -> None:
        points = Points([name], np.zeros(1), np.array([[position_rad]]), None)
        super().__init__(points, speed_rad_s=speed_rad_s)
        self._moved_s = 0.0

    def _verdict(self, progress: Progress, overdue_s: float) -> Result | None:
        name, (position_rad, velocity_rad_s) = self.points.names[0], progress.actual[:, 0]
        opening_rad = position_rad - progress.desired[0, 0]
        if overdue_s < 0 or not abs(velocity_rad_s) < STILL_RAD_S:
            self._moved_s = progress.elapsed_s
            if overdue_s > _GRIPPER_TIME_S:
                return Result(Outcome.GOAL_TOLERANCE, f"{name} does not come to rest")
            return None
        if abs(opening_rad) <= GRASP_ERROR_RAD:
            return Result(Outcome.REACHED, "the goal is reached")
        if progress.elapsed_s - self._moved_s < _STALLED_S:
            return None
        if opening_rad > 0:
            return Result(Outcome.GRASPED, f"{name} holds something at {position_rad:.3g} rad")
        return Result(Outcome.JAMMED, f"{name} cannot open past {position_rad:.3g} rad")


def _check_names(names: Sequence[str], known: Sequence[str]) -> None:
    for name in names:
        if name not in known:
            raise GoalRefusedError(Outcome.INVALID_JOINTS, unknown("joint", name, known))


def _resolve(asked: Floats, default: Floats | float) -> Floats:
    return np.select([asked > 0, asked < 0], [asked, math.inf], default)
