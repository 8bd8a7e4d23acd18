"""The guard. Every write to a servo crosses it, and whatever it does not list is denied.

It passes goals, torque on and off, WRITABLE_SETTINGS, Lock, and Phase's multi-turn bit for the
check of whole turns. Nothing is stored in EEPROM: Lock = 1 is verified before a gain changes.
"""

import math
import statistics
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from so_bench.arrays import Bools, Floats, Ints
from so_bench.bus import registers as reg
from so_bench.bus.bus import Bus
from so_bench.bus.registers import DUTY_PER_RAD, Phase, Register
from so_bench.control.survey import SETTING_REGISTERS, Survey
from so_bench.errors import BenchError
from so_bench.files import unknown
from so_bench.rig.joint_map import JointMap
from so_bench.rig.rig import Rig
from so_bench.state import Settings, Write

MAX_COMMAND_AGE_S = 0.5
TRACKING_LAG_S = 0.1  # how far a healthy joint at full speed trails its goal
WRITABLE_SETTINGS = {
    "p": (1, 254),
    "i": (0, 254),
    "d": (0, 254),
    "acceleration": (0, 254),
    "max_acceleration": (0, 254),
    "torque_limit": (0, 1000),
}

_WRITE_TRIES = 3

# Given the last goal and the next, returns the next with some joints held at the last.
StepCheck = Callable[[Floats, Floats], Floats]


class RefusedError(BenchError):
    """The guard will not pass this on."""


class Guard:
    """The only holder of the bus's write methods. Arrays are per joint, in rad.

    Attributes:
        goal: as it last went on the wire; before that, where the joint was found.
        exact_goal: the same, before it was rounded to counts.
        torque_enabled, settings: as last written or read back.
        ignored_settings: those that a servo has failed to take.
        is_engaged: torque was taken, and goals may be sent.
        bounded: joints whose latest goal was cut by their position limits.
    """

    def __init__(self, bus: Bus, rig: Rig, survey: Survey, period_s: float) -> None:
        self._bus = bus
        self.names = rig.joint_names
        self._ids = [joint.servo_id for joint in rig.joints]
        self._every = np.ones(len(self._ids), dtype=bool)
        self.max_speed_rad_s = max_speed = np.array([joint.max_speed_rad_s for joint in rig.joints])
        self._max_step, self._lag = max_speed * period_s, max_speed * TRACKING_LAG_S
        self._lead: tuple[tuple[int, ...], Floats] = ((), self._lag)  # after the gains it is for
        self._own_settings = survey.settings
        self.ignored_settings: set[str] = set()
        self._phases = survey.column(reg.PHASE)
        self._writes: list[Write] = []
        self.is_engaged = False
        self._trusted = self._every
        self.measured = survey.position_rad.copy()
        self.goal = self.exact_goal = survey.position_rad.copy()
        self.torque_enabled = survey.torque_enabled.copy()
        self.settings = survey.settings
        self.bounded = ~self._every
        self._use_map(survey.joint_map)

    def observe(self, position: Floats, valid: Bools, trusted: Bools) -> None:
        """Note a reading. A joint that is not `trusted` (long silent) gets no goals."""
        self.measured = np.where(valid, position, self.measured)
        self._trusted = trusted

    def admit(self, names: Sequence[str], values: Floats, age_s: float) -> Ints:
        """Check a command from outside, a column of `values` per name. Returns its joints."""
        for name in names:
            if name not in self.names:
                raise RefusedError(unknown("joint", name, self.names))
        if not names or len(set(names)) != len(names) or values.shape[-1] != len(names):
            raise RefusedError(
                "a command needs at least one joint, no joint twice, and one position per name"
            )
        if not (np.abs(values) <= math.tau).all():
            raise RefusedError("positions must be finite and within one turn: radians, not degrees")
        if age_s > MAX_COMMAND_AGE_S:
            raise RefusedError(
                f"the command is over {MAX_COMMAND_AGE_S} s old, by its stamp; send a current "
                "header stamp, or an empty one"
            )
        return np.array([self.names.index(name) for name in names], dtype=np.int64)

    def engage(self, *, check_turns: bool = True) -> list[str]:
        """Take torque without moving: the goal goes first, since a stale one may be anywhere.

        Returns the joints whose count of turns could not be checked.
        """
        self.is_engaged = False
        self._lock()
        unchecked = self._refuse_turned_across_seam(~self.torque_enabled & check_turns)
        position, held = self._steady_position(), self._read_angles(reg.GOAL_POSITION)
        # A joint that holds a load keeps its goal. Starting from its position would drop it.
        keeps = self.torque_enabled & (np.abs(held - position) <= self._max_lead())
        if failed := self._send_verified(np.where(keeps, held, position), self._every):
            raise RefusedError(
                f"{', '.join(failed)} did not accept its first goal; check its cables"
            )
        if failed := self._write_verified(reg.TORQUE_ENABLE, dict.fromkeys(self._ids, 1)):
            raise RefusedError(
                f"{', '.join(failed)} did not switch its torque on; check its cables"
            )
        self.is_engaged = True
        return unchecked

    def move(self, goal: Floats, check: StepCheck | None = None) -> None:
        """Send one tick's goal, kept near the measured position, in limits and under top speed."""
        if not self.is_engaged:
            raise RefusedError(
                "torque is meant to be off, and a goal would switch it on; enable torque first"
            )
        if not all(map(math.isfinite, goal.tolist())):
            raise RefusedError(f"the goal is not finite: {goal}")
        self.bounded = (goal < self.lower) | (goal > self.upper)
        step = self._next_step(goal)
        self._send(check(self.exact_goal, step) if check else step, self._trusted)

    def relieve(self, joints: Bools, lead_rad: Floats | float = 0.0) -> None:
        """Stop `joints` pushing, by setting their goals where they are. Limp ones stay limp."""
        if (joints := joints & self.torque_enabled & self._trusted).any():
            self._send_verified(self._steady_position() + lead_rad, joints)

    def torque_off(self) -> list[str]:
        """Switch every servo off, and keep it so. Returns the joints that did not confirm it."""
        self.is_engaged = False
        failed = self._write_verified(reg.TORQUE_ENABLE, dict.fromkeys(self._ids, 0))
        self.torque_enabled = self.torque_enabled & [name in failed for name in self.names]
        return failed

    def change_settings(self, wanted: Settings) -> list[str]:
        """Write what differs, volatile. Returns a line for each setting that did not take."""
        changes: dict[str, list[int]] = {}
        for name, values in wanted._asdict().items():
            for k, value in enumerate(values):
                if value == getattr(self.settings, name)[k]:
                    continue
                lowest, highest = WRITABLE_SETTINGS.get(name, (1, 0))
                if not lowest <= value <= highest and value != getattr(self._own_settings, name)[k]:
                    raise RefusedError(f"{self.names[k]}: {name} may not be set to {value}")
                changes.setdefault(name, []).append(k)
        if any(name not in ("acceleration", "torque_limit") for name in changes):
            self._lock()  # those two are in RAM; the others would be stored for good
        # A servo works out its ramp only when register 41 is written, and clips that to 85.
        asked = changes.pop("acceleration", [])
        problems = [line for each in changes.items() for line in self._change(wanted, *each)]
        wanted = self.settings._replace(acceleration=wanted.acceleration).clipped()
        differing = {k for k in asked if wanted.acceleration[k] != self.settings.acceleration[k]}
        if joints := sorted(differing.union(changes.get("max_acceleration", ()))):
            problems += self._change(wanted, "acceleration", joints)
        return problems

    def put_back_lock(self, original: Sequence[int]) -> None:
        self._write_verified(reg.LOCK, dict(zip(self._ids, map(bool, original), strict=True)))

    def audit(self) -> list[str]:
        """Read torque and settings back. Returns the joints where they changed on their own."""
        believed = np.array([self.torque_enabled, *self.settings], dtype=np.int64)
        found = believed.copy()
        for row, register in zip(
            found, (reg.TORQUE_ENABLE, *SETTING_REGISTERS.values()), strict=True
        ):
            values = self._read(register)
            row[:] = [abs(values.get(each, old)) for each, old in zip(self._ids, row, strict=True)]
        self.torque_enabled = found[0] == 1
        self.settings = Settings(*map(tuple, found[1:].tolist()))
        return [self.names[k] for k in np.flatnonzero((found != believed).any(axis=0))]

    def rezero(self, joint_map: JointMap) -> None:
        """Restate every angle from a new zero. Nothing moves."""
        shift = joint_map.to_radians(self.joint_map.zero_count)
        self.goal, self.exact_goal = self.goal + shift, self.exact_goal + shift
        self.measured = self.measured + shift
        self._use_map(joint_map)

    def take_writes(self) -> list[Write]:
        """Every write since the last call, with monotonic times."""
        writes, self._writes = self._writes, []
        return writes

    def _change(self, wanted: Settings, name: str, joints: Sequence[int]) -> list[str]:
        values, believed = getattr(wanted, name), list(getattr(self.settings, name))
        by_id = {self._ids[k]: values[k] for k in joints}
        if failed := self._write_verified(SETTING_REGISTERS[name], by_id):
            self.ignored_settings.add(name)
        for k in joints:
            believed[k] = believed[k] if self.names[k] in failed else values[k]
        self.settings = self.settings._replace(**{name: tuple(believed)})
        return [f"{joint} did not accept the new value of {name}" for joint in failed]

    def _refuse_turned_across_seam(self, joints: Bools) -> list[str]:
        """Returns those of the limp `joints` whose firmware does not allow the check.

        The controller counts turns even where the position register does not, so "stay where you
        are" would be a whole turn away. Phase's multi-turn bit shows that count, moving nothing.
        """
        phases = {self._ids[k]: self._phases[k] for k in np.flatnonzero(joints)}
        if not phases:
            return []
        counting = {each: phase | int(Phase.MULTI_TURN) for each, phase in phases.items()}
        unchecked = self._write_verified(reg.PHASE, counting)
        readings = [self._bus.read_register(phases, reg.PRESENT_POSITION) for _ in range(3)]
        if failed := self._write_verified(reg.PHASE, phases):
            raise RefusedError(
                f"{', '.join(failed)} did not accept its original Phase (register 18) again; "
                "power-cycle it"
            )
        for k in np.flatnonzero(joints):
            counts = [found[self._ids[k]] for found in readings if self._ids[k] in found]
            if not counts:
                raise RefusedError(f"{self.names[k]} gives no position; check its cables")
            if not 0 <= statistics.median(counts) < reg.COUNTS_PER_TURN:
                raise RefusedError(
                    f"{self.names[k]} was turned across the encoder's seam (where 4095 wraps to "
                    "0) while its torque was off, and would spin a whole turn with torque on; "
                    "turn it back, or power-cycle the servos"
                )
        return unchecked

    def _use_map(self, joint_map: JointMap) -> None:
        self.joint_map = joint_map
        self.lower, self.upper = joint_map.lower_rad, joint_map.upper_rad

    def _next_step(self, goal: Floats) -> Floats:
        lead, previous = self._max_lead(), self.exact_goal
        goal = _clip(goal, self.measured - lead, self.measured + lead)
        goal = _clip(goal, previous - self._max_step, previous + self._max_step)
        return _clip(goal, self.lower, self.upper)

    def _max_lead(self) -> Floats:
        """The error that gives full duty, plus a healthy lag. More only stores up a lunge."""
        if self._lead[0] != self.settings.p:
            full_duty = [1 / (DUTY_PER_RAD * max(p, 1)) for p in self.settings.p]
            self._lead = self.settings.p, self._lag + full_duty
        return self._lead[1]

    def _send(self, goal: Floats, joints: Bools) -> None:
        if not (chosen := joints.nonzero()[0].tolist()):
            return
        goal = _clip(goal, self.lower, self.upper)
        counts = self.joint_map.to_counts(goal)
        values = counts.tolist()
        self._bus.sync_write(reg.GOAL_POSITION, {self._ids[k]: values[k] for k in chosen})
        self.exact_goal = np.where(joints, goal, self.exact_goal)
        self.goal = np.where(joints, self.joint_map.to_radians(counts), self.goal)
        self.torque_enabled = self.torque_enabled | joints
        self._log(reg.GOAL_POSITION, chosen, self.goal[joints].tolist())

    def _send_verified(self, goal: Floats, joints: Bools) -> list[str]:
        """For a goal that no next tick repeats. Returns the joints that do not have it."""
        for _ in range(_WRITE_TRIES):
            self._send(goal, joints)
            joints = joints & (self._read_angles(reg.GOAL_POSITION) != self.goal)
            if not joints.any():
                break
        return [self.names[k] for k in np.flatnonzero(joints)]

    def _steady_position(self) -> Floats:
        """The median of three readings, so that one glitch cannot become a goal."""
        fresh = [self._read_angles(reg.PRESENT_POSITION) for _ in range(2)]
        # Not np.nanmedian, whose first call spends several ticks on an import.
        joints = np.transpose([self.measured, *fresh])
        return np.array([statistics.median(each[~np.isnan(each)]) for each in joints])

    def _read_angles(self, register: Register) -> Floats:
        found = self._read(register)
        return self.joint_map.to_radians([found.get(each, np.nan) for each in self._ids])

    def _lock(self) -> None:
        if failed := self._write_verified(reg.LOCK, dict.fromkeys(self._ids, 1)):
            raise RefusedError(f"{', '.join(failed)} did not confirm that its EEPROM is locked")

    def _write_verified(self, register: Register, values: Mapping[int, int]) -> list[str]:
        """A sync write needs no acknowledgement, so one faulted servo cannot hold up the rest."""
        for _ in range(_WRITE_TRIES):
            self._bus.sync_write(register, values)
            self._log(register, [self._ids.index(each) for each in values], list(values.values()))
            found = self._bus.read_register(values, register)
            values = {each: value for each, value in values.items() if found.get(each) != value}
            if not values:
                break
        return [self.names[self._ids.index(each)] for each in values]

    def _read(self, register: Register) -> dict[int, int]:
        return self._bus.read_register(self._ids, register)

    def _log(self, register: Register, joints: Sequence[int], values: Sequence[float]) -> None:
        names = tuple(map(self.names.__getitem__, joints))
        time_ns = self._bus.last_request_ns
        self._writes.append(Write(time_ns, register.address, names, tuple(map(float, values))))


def _clip(values: Floats, lowest: Floats, highest: Floats) -> Floats:
    """As np.clip, without its overhead."""
    return np.minimum(np.maximum(values, lowest), highest)
