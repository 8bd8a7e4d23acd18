"""Goals from outside: the latest targets, and the trajectories in progress."""

from collections.abc import Sequence

import numpy as np

from so_bench.arrays import Floats, Ints
from so_bench.control.collisions import CollisionCheck
from so_bench.control.contact import ContactDetector
from so_bench.control.goals import Goal, Outcome, Result
from so_bench.control.guard import MAX_COMMAND_AGE_S, RefusedError
from so_bench.control.maneuvers import Maneuvers, Program
from so_bench.control.trajectory import Points, Trajectory, plan_trajectory
from so_bench.state import NS_PER_S, Level

_PREVIEW_FROM_S = 0.5  # a shorter trajectory is soon warned of anyway, step by step
_PREVIEW_POSES = 20
_PREVIEW_POSES_A_TICK = 4  # all of them would take about 2 ms


class Commands:
    """A command ends each trajectory and goal that shares a joint with it. Others carry on."""

    def __init__(
        self, maneuvers: Maneuvers, contacts: ContactDetector, *, avoid_collisions: bool
    ) -> None:
        self._maneuvers, self._guard, self._contacts = maneuvers, maneuvers.guard, contacts
        self._collisions = CollisionCheck(maneuvers, contacts, avoid=avoid_collisions)
        self._goal = self._guard.exact_goal.copy()
        self._trajectories: list[Trajectory] = []
        self._waiting: list[Goal] = []
        self._running: list[Goal] = []
        self._preview: list[Floats] = []  # poses ahead that are yet to be checked for collisions

    def command(self, names: Sequence[str], positions: Floats, age_s: float) -> None:
        self._set_target(self._guard.admit(names, positions, age_s), positions)

    def trajectory(
        self,
        names: Sequence[str],
        offsets_s: Floats,
        positions: Floats,
        velocities: Floats | None,
        age_s: float,
    ) -> None:
        """Follow points from now, or from a stamp in the future. No points means hold here."""
        guard, wait_s = self._guard, max(-age_s, 0)
        if not len(offsets_s):
            self._set_target(np.arange(len(guard.goal)), guard.goal)
            return
        joints = guard.admit(names, positions, age_s)
        if offsets_s.tolist() == [0] and not wait_s:  # one untimed point is a plain command
            self._set_target(joints, positions[0])
            return
        self._start(joints, Points(names, offsets_s, positions, velocities), wait_s)

    def submit(self, goal: Goal) -> None:
        """It starts after this tick's read, since planning it now would delay the write."""
        goal.admit(self._guard)
        self._waiting.append(goal)

    def cancel(self, goal: Goal) -> None:
        if not goal.is_over.is_set():
            self._conclude(goal, Result(Outcome.CANCELED, "the goal was canceled"))

    def abandon(self, reason: str, jammed: Sequence[str]) -> None:
        """No more commands will be followed."""
        for goal in (*self._running, *self._waiting):
            is_free = set(jammed).isdisjoint(goal.points.names)
            goal.end(Result(Outcome.STOPPED if is_free else Outcome.JAMMED, reason))

    def follow(self) -> Program[None]:
        self._maneuvers.phase = "following"
        self._maneuvers.say("following", "taking commands")
        while True:
            before_rad = self._guard.exact_goal
            yield self._step
            if not self._collisions.avoids:  # a mere warning need not delay the write
                self._collisions.check_step(before_rad, self._guard.exact_goal)
            for goal in self._running.copy():
                if result := goal.judge(self._maneuvers.state):
                    self._conclude(goal, result)
            waiting, self._waiting = self._waiting, []
            for goal in waiting:
                self._begin(goal)
            if poses := self._preview[:_PREVIEW_POSES_A_TICK]:
                del self._preview[:_PREVIEW_POSES_A_TICK]
                self._collisions.check_path(self._guard.exact_goal, poses)

    def _start(self, joints: Ints, points: Points, wait_s: float) -> Trajectory:
        start_s, duration_s = self._now_s() + wait_s, points.offsets_s[-1]
        trajectory = plan_trajectory(self._guard, joints, start_s, points)
        self._set_target(joints, trajectory.positions_rad[0])
        self._trajectories.append(trajectory)
        if wait_s > MAX_COMMAND_AGE_S:
            text = (
                f"a trajectory will start in {wait_s:.1f} s, because its header stamp is in the "
                "future"
            )
            self._maneuvers.say("warning", text, Level.WARNING)
        if duration_s + wait_s > _PREVIEW_FROM_S:
            path = self._goals_at(start_s + np.linspace(0, duration_s, _PREVIEW_POSES))
            self._preview = [*self._preview[-_PREVIEW_POSES:], *path]
        return trajectory

    def _begin(self, goal: Goal) -> None:
        joints, maneuvers = goal.joints, self._maneuvers
        try:
            points = goal.timed_points(self._guard)
            goal.trajectory = self._start(joints, points, max(-goal.age_s, 0))
        except RefusedError as error:
            goal.refuse(error)
            return
        last_rad = self._goals_at(goal.trajectory.times_s[-1:])[0]
        sag_rad = self._contacts.sag_rad(maneuvers.state, last_rad)
        goal.set_defaults(sag_rad[joints], maneuvers.is_gripper[joints])
        self._running.append(goal)

    def _conclude(self, goal: Goal, result: Result) -> None:
        is_running = goal in self._running
        (self._running if is_running else self._waiting).remove(goal)
        if is_running and result.outcome not in (Outcome.REACHED, Outcome.GRASPED):
            self._hold(goal.trajectory)
        goal.end(result)

    def _hold(self, trajectory: Trajectory) -> None:
        """Where the joints are, keeping the lead that carries a weight or grasps an object."""
        guard, state = self._guard, self._maneuvers.state
        lead_rad = self._contacts.carrying_lead_rad(state, guard.measured, guard.exact_goal)
        grasps = self._maneuvers.is_gripper & state.contact & (guard.goal < guard.measured)
        here_rad = np.where(grasps, guard.exact_goal, guard.measured + lead_rad)
        self._trajectories = [t for t in self._trajectories if t is not trajectory]
        self._goal[trajectory.joints] = here_rad.clip(guard.lower, guard.upper)[trajectory.joints]

    def _step(self) -> None:
        if self._trajectories:
            due_s = self._now_s() + 1 / self._maneuvers.rate_hz
            self._goal = self._goals_at(np.array([due_s]))[0]
            self._trajectories = [t for t in self._trajectories if due_s < t.times_s[-1]]
        check = self._collisions.check_step if self._collisions.avoids else None
        self._guard.move(self._goal, check)

    def _set_target(self, joints: Ints, positions: Floats) -> None:
        self._trajectories = [t for t in self._trajectories if not np.isin(t.joints, joints).any()]
        self._goal[joints] = positions
        for goals in (self._running, self._waiting):
            for goal in [each for each in goals if np.isin(each.joints, joints).any()]:
                goals.remove(goal)
                goal.end(Result(Outcome.PREEMPTED, "pre-empted by a newer command or goal"))

    def _goals_at(self, times_s: Floats) -> Floats:
        """A row of goals in rad for each time, if no other command comes."""
        goals = np.tile(self._goal, (len(times_s), 1))
        for trajectory in self._trajectories:
            goals[:, trajectory.joints] = trajectory.at(times_s)
        return goals

    def _now_s(self) -> float:
        return self._maneuvers.state.time_ns / NS_PER_S
