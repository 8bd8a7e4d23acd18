"""The driver's own moves: taking torque, unfolding, parking, easing off.

Each is a generator that runs in the slack after a read, and yields what to do at the next
deadline. So a maneuver reads top to bottom, and dropping the generator interrupts it.
"""

import math
from collections import deque
from collections.abc import Callable, Generator
from functools import partial
from typing import TypeVar

import numpy as np

from so_bench.arrays import Floats
from so_bench.bus import registers as reg
from so_bench.control import zeroing
from so_bench.control.contact import GRASP_ERROR_RAD
from so_bench.control.guard import Guard, RefusedError
from so_bench.control.segments import glide
from so_bench.control.stops import STILL_RAD_S
from so_bench.control.survey import Survey, calibration_in, outside_limits
from so_bench.errors import FileError
from so_bench.rig.clearance import ClearanceChecker
from so_bench.rig.joint_map import RAD_PER_COUNT, resolve_joint_map
from so_bench.rig.rig import Rig
from so_bench.state import Event, Level, Settings, State

REST_TOLERANCE_RAD = math.radians(5)

_FOLDED_RAD = math.radians(20)  # closer than this to its rest pose, an arm may touch something
_LOOSENING_S = 0.5
_SETTLING_S = 2.0
_STILL_S = 0.1
_EASING_STEPS = (0.2, 0.1, 0.05, 0.02, 0.0)  # shares of the torque limit
_EASING_STEP_S = 0.1
_WATCH_S = 0.8  # after torque off: a motor at zero duty still brakes, so only now may it fall
_SINKING_RAD = math.radians(3)
_REST_WINDOW_S = 0.5
_REST_SCATTER_RAD = math.radians(0.5)
_REST_TIMEOUT_S = 5.0
_SAME_ZERO_RAD = math.radians(1.5)  # the passes' own scatter

Action = Callable[[], object] | None
_Result = TypeVar("_Result")
Program = Generator[Action, None, _Result]


class Maneuvers:
    """Moves of one rig. `state` must hold the latest tick before a program is advanced."""

    state: State

    def __init__(
        self,
        rig: Rig,
        guard: Guard,
        survey: Survey,
        rate_hz: float,
        emit: Callable[[Event], None],
    ) -> None:
        self.clearance = ClearanceChecker(rig)
        self.rig, self.guard, self.rate_hz, self.emit = rig, guard, rate_hz, emit
        self.phase = "resting"
        self.ready = np.array([joint.ready_rad for joint in rig.joints])
        self._survey = survey
        self._journal = survey.journal
        self.is_gripper = np.array([joint.is_gripper for joint in rig.joints])
        self._carrying = ~self.is_gripper
        self.is_unfolded = False
        self._via_ready = bool(survey.torque_enabled.any())  # it is off the line from ready to rest
        self._needs_zero = rig.pendulum is not None and rig.pendulum.zero_count is None
        kept = dict(self._journal.entry.original)
        self._original_lock = kept.pop("lock", survey.column(reg.LOCK))
        self.own_settings = survey.settings._replace(**kept)
        rest_counts = self._journal.entry.rest_counts if survey.torque_enabled.any() else None
        self._rest = None if rest_counts is None else survey.joint_map.to_radians(rest_counts)

    @property
    def is_unmodelled(self) -> bool:
        """Whether the rig may be leaning on something, or its zero is still being found."""
        if self.phase in ("zeroing", "touching"):
            return True
        if (
            self.rig.parking == "hang"
            or self._rest is None
            or self.phase in ("sweeping", "following")
        ):
            return False
        return self._distance_from(self._rest) < _FOLDED_RAD

    @property
    def knows_rest(self) -> bool:
        return self._rest is not None

    def say(self, kind: str, text: str, level: Level = Level.INFO, **data: object) -> None:
        self.emit(Event(kind, text, level, data=data))

    def ticks(self, seconds: float) -> range:
        return range(max(round(seconds * self.rate_hz), 1))

    def glide(self, end: Floats, duration_s: float | None = None) -> Program[None]:
        for goal in glide(self.guard.goal, end, self.rate_hz, duration_s):
            yield partial(self.guard.move, goal)

    def change_settings(self, wanted: Settings) -> bool:
        """Put the originals on disk first, so that even a killed run's changes can be undone."""
        self._remember_settings(self.guard.settings, wanted.clipped())
        problems = self.guard.change_settings(wanted)
        self._remember_settings(self.guard.settings)
        for problem in problems:
            self.say("setting", problem, Level.WARNING)
        return not problems

    def put_back(self) -> None:
        """Leave the servos' registers as they were found."""
        if not self._journal.entry.original:
            return
        if self.change_settings(self.own_settings):
            self.guard.put_back_lock(self._original_lock)
            self._remember(original={}, written=())

    def engage(self) -> None:
        if unchecked := self.guard.engage():
            text = (
                f"{', '.join(unchecked)} does not show its count of turns. If you ever turn it by "
                "hand past the encoder's seam (where 4095 wraps to 0), power-cycle it, or it will "
                "spin a whole turn when torque comes on"
            )
            self.say("warning", text, Level.WARNING)

    def unfold(self) -> Program[None]:
        """Note the rest pose, take torque there, and move slowly to the ready pose."""
        guard = self.guard
        self.phase = "holding" if guard.torque_enabled.any() else "resting"
        pose = yield from self._still_pose()
        self.phase = "unfolding"
        for warning in outside_limits(guard.joint_map, pose):
            self.say("outside_limits", warning, Level.WARNING)
        if obstacle := self.clearance.find_obstacle(pose):
            raise RefusedError(obstacle)
        if self.rig.parking == "hang":
            self._rest = np.array([joint.folded_rad for joint in self.rig.joints])
        elif not guard.torque_enabled[self._carrying].any():
            self._rest = pose
        self._remember(original=self._journal.entry.original | {"lock": self._original_lock})
        self._remember_rest()
        self.change_settings(self.own_settings)
        self.is_unfolded = False
        self.engage()
        self.say("torque", "torque is on", enabled=True)
        if self._needs_zero:
            yield from self._find_zero()
        yield from self.glide(self.ready)
        self.is_unfolded = self._via_ready = True

    def park(self) -> Program[bool]:
        """Retrace the unfolding and ease torque off. Returns False if it had to keep holding.

        It goes in straight joint-space lines, which are not checked for collisions.
        """
        self.phase, guard = "parking", self.guard
        yield from self._loosen_grasp()
        self.change_settings(self.own_settings)
        if self._rest is None:
            return self._keep_holding("where it rests is unknown")
        if not guard.is_engaged:  # found holding, and stopped before it was taken over
            self.engage()
        # A jaw keeps what it holds until the arm is down.
        grasps = self.is_gripper & (guard.measured - guard.goal > GRASP_ERROR_RAD)
        grasps &= np.abs(self.state.velocity) < STILL_RAD_S
        if self._via_ready and self.rig.parking == "fold":
            yield from self.glide(np.where(grasps, guard.goal, self.ready))
        self.is_unfolded = self._via_ready = False
        yield from self.glide(np.where(grasps, guard.goal, self._rest))
        guard.relieve(grasps)
        return (yield from self.ease_off())

    def ease_off(self) -> Program[bool]:
        """Let go, but only of a rig that is measured at rest, and stays there as torque fades."""
        guard, rest = self.guard, self._rest
        if rest is None:
            return self._keep_holding("where it rests is unknown")
        # The servos hold a joint that rested outside their limits at the limit.
        reachable = np.clip(rest, guard.lower, guard.upper)
        if not (yield from self._settle_at(reachable)):
            return self._keep_holding(f"it is not back at rest ({self._furthest(reachable)})")
        self.phase = "easing"
        guard.relieve(self.is_gripper)  # a new goal is what clears a jaw's overload on some units
        own, allowed_rad = self.own_settings, self._distance_from(rest) + _SINKING_RAD
        for share in _EASING_STEPS:
            limit = tuple(round(share * each) for each in own.torque_limit)
            self.change_settings(own._replace(torque_limit=limit))
            if (yield from self._sinks(rest, allowed_rad, _EASING_STEP_S)):
                return self._catch(rest)
        if not self.release():
            return False
        if self.rig.falls_when_limp and (yield from self._sinks(rest, allowed_rad, _WATCH_S)):
            return self._catch(rest)
        return True

    def stiffen(self) -> None:
        """Give back the torque limit that an interrupted easing took away."""
        if self.phase == "easing":
            self.change_settings(self.own_settings)

    def release(self) -> bool:
        """Switch torque off now. Returns whether every servo confirmed it."""
        failed = self.guard.torque_off()
        self.is_unfolded = self._via_ready = False
        if failed:
            text = f"{', '.join(failed)} did not confirm torque off; cut the power to be sure"
            self.say("torque", text, Level.ERROR, enabled=True)
            return False
        self.change_settings(self.own_settings)
        self._remember(rest_counts=None)
        self.say("torque", "torque is off", enabled=False)
        return True

    def _loosen_grasp(self) -> Program[None]:
        """Before a jaw gets a higher torque limit back, which would tighten its grasp."""
        is_raised = np.greater(self.own_settings.torque_limit, self.guard.settings.torque_limit)
        if (jaws := is_raised & self.is_gripper).any():
            self.guard.relieve(jaws)
            for _ in self.ticks(_LOOSENING_S):  # the servo's setpoint takes a while to follow
                yield None

    def _still_pose(self) -> Program[Floats]:
        """Where the rig stands, once it has for a while. Neither a glitch nor a fall is a pose."""
        window: deque[Floats] = deque(maxlen=len(self.ticks(_REST_WINDOW_S)))
        for _ in self.ticks(_REST_TIMEOUT_S):
            window.append(self.guard.measured)
            if len(window) == window.maxlen and self.state.valid.all():
                low, middle, high = np.percentile(window, [10, 50, 90], axis=0, method="nearest")
                if (high - low).max() < _REST_SCATTER_RAD:
                    return np.asarray(middle)
            yield None
        raise RefusedError(
            "the rig does not stand still; let it come to rest, and take your hands off"
        )

    def _sinks(self, rest: Floats, allowed_rad: float, seconds: float) -> Program[bool]:
        for _ in self.ticks(seconds):
            yield None
            if self._distance_from(rest) > allowed_rad:
                yield None  # one reading may be a glitch
                if self.state.valid.any() and self._distance_from(rest) > allowed_rad:
                    return True
        return False

    def _catch(self, rest: Floats) -> bool:
        reason = f"nothing supports it ({self._furthest(rest)})"
        self.change_settings(self.own_settings)
        self.guard.engage(check_turns=False)  # it is falling, and has been limp for under a second
        self._rest = None
        self._remember(rest_counts=None)
        return self._keep_holding(reason)

    def _settle_at(self, pose: Floats) -> Program[bool]:
        still = 0
        for _ in self.ticks(_SETTLING_S):
            state = self.state
            seen = state.valid[self._carrying].all()
            slow = (np.abs(state.velocity[self._carrying]) < STILL_RAD_S).all()
            if seen:
                is_there = slow and self._distance_from(pose) < REST_TOLERANCE_RAD
                still = still + 1 if is_there else max(still - 2, 0)  # a glitch only delays it
            if still >= len(self.ticks(_STILL_S)):
                return True
            yield None
        return False

    def _distance_from(self, pose: Floats) -> float:
        return float(np.abs(self.guard.measured - pose)[self._carrying].max())

    def _furthest(self, pose: Floats) -> str:
        distance = np.abs(self.guard.measured - pose) * self._carrying
        name = self.rig.joint_names[int(distance.argmax())]
        return f"{name} is {math.degrees(distance.max()):.0f}° away"

    def _keep_holding(self, reason: str) -> bool:
        self.say("holding", f"the rig keeps its torque, because {reason}", Level.WARNING)
        return False

    def _find_zero(self) -> Program[None]:
        guard, reach = self.guard, np.array([zeroing.REACH_RAD])
        if max(guard.lower[0], -guard.upper[0]) > -zeroing.REACH_RAD:
            raise RefusedError(
                "the pendulum hangs too near the encoder's seam (where 4095 wraps to 0) or the "
                "servo's limits to swing; remount the rod so that it hangs near count 2048"
            )
        self.phase = "zeroing"
        yield from self.glide(-reach, zeroing.PASS_S / 2)
        passes: list[list[tuple[float, float]]] = [[], []]
        for samples, end in zip(passes, (reach, -reach), strict=True):
            for goal in np.linspace(-end, end, len(self.ticks(zeroing.PASS_S))):
                yield partial(guard.move, goal)
                if self.state.valid[0]:
                    samples.append((self.state.position[0], self.state.load[0]))
        self._adopt_zero(zeroing.find_hanging_angle(*passes))
        yield from self.glide(np.zeros(1), zeroing.PASS_S / 2)
        self._needs_zero = False
        self.phase = "unfolding"

    def _adopt_zero(self, hanging_rad: float | None) -> None:
        joint_map, trim_rad = self.guard.joint_map, self.rig.joints[0].trim_rad
        found, rested = joint_map.to_counts([[hanging_rad or trim_rad], [trim_rad]])[:, 0].tolist()
        # A zero found before wins while it agrees, so that runs stay comparable.
        candidates = (self._journal.entry.zero_count, rested)
        agreeing = (c for c in candidates if c and abs(c - found) * RAD_PER_COUNT < _SAME_ZERO_RAD)
        count = next(agreeing, found)
        offsets, lowest, highest = calibration_in(self._survey.tables)
        self.guard.rezero(resolve_joint_map(self.rig, offsets, lowest, highest, [count]))
        self._remember_rest()
        if hanging_rad is None:
            text = (
                "the pendulum is too light to show which way is down, so its zero is where it "
                f"rested: count {count}"
            )
            self.say("zero", text, Level.WARNING, zero_count=count)
        else:
            self._remember(zero_count=count)
            self.say("zero", f"the pendulum hangs at count {count}", zero_count=count)

    def _remember_settings(self, *possible: Settings) -> None:
        """`possible` is what the servos may hold if the run is killed now."""
        own, original = self.own_settings._asdict(), self._journal.entry.original
        written = tuple(each._asdict() for each in dict.fromkeys(possible))
        touched = {key: own[key] for row in written for key in own if row[key] != own[key]}
        if original or touched:
            self._remember(original=original | touched, written=written)

    def _remember_rest(self) -> None:
        if self._rest is not None:
            self._remember(rest_counts=tuple(self.guard.joint_map.to_counts(self._rest).tolist()))

    def _remember(self, **changes: object) -> None:
        try:
            self._journal.update(**changes)
        except FileError as error:
            self.say(
                "journal", f"{error}; if this run is killed, power-cycle the rig", Level.WARNING
            )
