"""The guard's other half: the conditions that stop a rig, and the reaction to each."""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from so_bench.bus.registers import DUTY_PER_RAD, Status
from so_bench.bus.servo_type import assumed_types
from so_bench.inspection.found_servo import fault_names
from so_bench.inspection.health_checks import MAX_TEMPERATURE_C
from so_bench.rig.joint_map import RAD_PER_COUNT
from so_bench.rig.rig import Rig
from so_bench.state import NS_PER_S, State

VOLTAGE_TOLERANCE = 0.2  # of the idle voltage
STILL_RAD_S = 0.1  # the velocity register's first step is 0.077

# A healthy arm holds any pose on under 4 V of drive. Duty stays below the firmware's 80 %.
_STALL_DRIVE_V = 6.0
_STALL_DUTY = 0.75
# The firmware's overload timer starts at the first duty, and ends at the second or with progress.
_OVERLOAD_DUTY, _EASED_DUTY = 0.8, 0.2
_PROGRESS_RAD = 50 * RAD_PER_COUNT
# No single sample, however long after the last, counts for more than this.
_LONGEST_SAMPLE_S = 0.1


class Reaction(StrEnum):
    """What the rig does about a stop."""

    HOLD = "hold"
    PARK = "park then release"
    RELEASE = "release"


@dataclass(frozen=True)
class Stop:
    """A reason not to go on. It latches until `reset`."""

    kind: str
    reaction: Reaction
    text: str
    joints: tuple[str, ...] = ()
    exit_code: int = 1  # 1 if the rig is at fault, 2 if it could not be run


class _Rule(NamedTuple):
    kind: str
    sustained_s: float
    reaction: Reaction
    reaction_if_safe_limp: Reaction
    advice: str


_HOLD, _PARK, _RELEASE = Reaction
# A stall must stop before the firmware's own 2 s, yet outlast the 1.6 s for which a real wrist
# leans on an obstacle, unharmed, in one of the SAGE recordings. None of those trips any rule.
_RULES = (
    _Rule("silence", 0.5, _HOLD, _HOLD, "gives no valid reading; check its cables and the supply"),
    _Rule("stall", 1.75, _HOLD, _RELEASE, "is far from its goal and not moving; free it"),
    _Rule("over_current", 1.9, _HOLD, _RELEASE, "draws over {amps:.2g} A; unload it"),
    _Rule("encoder_error", 0.3, _HOLD, _RELEASE, "reports an encoder fault; power-cycle it"),
    _Rule("over_temperature", 0.5, _PARK, _PARK, "is at {celsius:.0f} °C; let it cool"),
    _Rule("under_voltage", 0.5, _PARK, _PARK, "gets too low a voltage; use a stronger supply"),
    _Rule("over_voltage", 0.3, _PARK, _PARK, "gets too high a voltage; check the supply"),
    _Rule("overload", 0.3, _PARK, _PARK, "is overloaded, and has cut its torque; unload it"),
    _Rule("servo_error", 0.3, _PARK, _PARK, "reports a {faults} fault; run `so-bench doctor`"),
)
_ENCODER, _OVERLOAD, _CURRENT = int(Status.ENCODER), int(Status.OVERLOAD), int(Status.CURRENT)


class Timers:
    """For each joint and condition, a timer that runs up while it holds and down while it does not.

    So one glitch neither trips a condition nor hides it.
    """

    def __init__(self, joint_count: int, sustained_s: Sequence[float]) -> None:
        self._sustained_s = sustained_s
        self._timers_s = [[0.0] * len(sustained_s) for _ in range(joint_count)]
        self._previous_ns: int | None = None

    def is_running(self, condition: int, joint: int) -> bool:
        return self._timers_s[joint][condition] > 0

    def update(self, state: State, conditions: Iterable[Sequence[bool]]) -> list[tuple[int, int]]:
        """Takes a row of conditions for each joint. Returns each (condition, joint) that is due."""
        elapsed_ns = 0 if self._previous_ns is None else state.time_ns - self._previous_ns
        self._previous_ns = state.time_ns
        step_s = min(elapsed_ns / NS_PER_S, _LONGEST_SAMPLE_S)
        due = []
        for k, (holds, timers_s) in enumerate(zip(conditions, self._timers_s, strict=True)):
            if not (any(holds) or any(timers_s)):
                continue
            for number, sustained_s in enumerate(self._sustained_s):
                change_s = step_s if holds[number] else -step_s * bool(state.valid[k])
                timers_s[number] = min(max(timers_s[number] + change_s, 0), sustained_s)
                if holds[number] and timers_s[number] >= sustained_s - 1e-9:
                    due.append((number, k))
        return sorted(due)


class Monitor:
    """Watches states for sustained trouble.

    Attributes:
        stalling: the joints that are on their way to a stall.
    """

    def __init__(self, rig: Rig, idle_v: float, max_current_a: Sequence[float] = ()) -> None:
        """`max_current_a` is per joint; by default that of the servos which the rig states."""
        types = assumed_types([joint.servo for joint in rig.joints], idle_v)
        self._max_current_a = max_current_a or [each.max_current_a for each in types]
        self._rig = rig
        self._idle_v = idle_v
        self._stall_duty = (
            min(_STALL_DUTY, _STALL_DRIVE_V / idle_v) if rig.falls_when_limp else _STALL_DUTY
        )
        self.reset()

    def reset(self) -> None:
        count = len(self._rig.joints)
        self._timers = Timers(count, [rule.sustained_s for rule in _RULES])
        self._overloading_from_rad = [math.nan] * count
        self.stalling = [False] * count

    def check(self, state: State) -> list[Stop]:
        """Every stop whose condition has now lasted long enough, the most urgent first."""
        due = self._timers.update(state, self._conditions(state))
        return [
            self._stop(_RULES[number], [k for _, k in pairs], state)
            for number, pairs in itertools.groupby(due, key=lambda pair: pair[0])
        ]

    def _conditions(self, state: State) -> Iterator[tuple[bool, ...]]:
        """For each joint, whether each of _RULES holds. A NaN reading makes none true."""
        position, velocity = state.position.tolist(), state.velocity.tolist()
        goal, load = state.goal.tolist(), state.load.tolist()
        current, voltage = state.current.tolist(), state.voltage.tolist()
        temperature, status = state.temperature.tolist(), state.status.tolist()
        valid, torque_enabled = state.valid.tolist(), state.torque_enabled.tolist()
        for k, joint in enumerate(self._rig.joints):
            # A jaw closed on an object stalls, draws current and overloads, and that is its job.
            driven = torque_enabled[k] and not joint.is_gripper
            demand = DUTY_PER_RAD * state.settings.p[k] * abs(goal[k] - position[k])
            is_stuck = demand > self._stall_duty and abs(velocity[k]) < STILL_RAD_S
            nears_overload = self._nears_overload(k, abs(load[k]), position[k])
            self.stalling[k] = driven and (is_stuck or nears_overload)
            yield (
                not valid[k],
                self.stalling[k],
                driven and current[k] > self._max_current_a[k],
                status[k] & _ENCODER != 0,
                temperature[k] >= MAX_TEMPERATURE_C,
                voltage[k] < self._idle_v * (1 - VOLTAGE_TOLERANCE),
                voltage[k] > self._idle_v * (1 + VOLTAGE_TOLERANCE),
                status[k] & _OVERLOAD != 0 and not joint.is_gripper,
                _other_faults(status[k], joint.is_gripper) != 0,
            )

    def _nears_overload(self, k: int, duty: float, position_rad: float) -> bool:
        """Whether the firmware's own timer runs. Once started, it does so on far less duty."""
        from_rad = self._overloading_from_rad
        if duty < _EASED_DUTY or abs(position_rad - from_rad[k]) >= _PROGRESS_RAD:
            from_rad[k] = math.nan
        elif duty > _OVERLOAD_DUTY and math.isnan(from_rad[k]):
            from_rad[k] = position_rad
        return abs(position_rad - from_rad[k]) < _PROGRESS_RAD

    def _stop(self, rule: _Rule, joints: list[int], state: State) -> Stop:
        names = tuple(self._rig.joints[k].name for k in joints)
        who = names[0] if len(names) == 1 else f"each of {', '.join(names)}"
        faults = _other_faults(int(np.bitwise_or.reduce(state.status[joints])), is_gripper=False)
        advice = rule.advice.format(
            amps=min(self._max_current_a[k] for k in joints),
            celsius=state.temperature[joints].max(),
            faults=" and ".join(fault_names(faults)),
        )
        reaction = rule.reaction if self._rig.falls_when_limp else rule.reaction_if_safe_limp
        exit_code = 2 if rule.kind == "silence" else 1
        return Stop(rule.kind, reaction, f"{who} {advice}", names, exit_code)


def _other_faults(status: int, is_gripper: bool) -> int:
    """The error bits that have no rule of their own."""
    return status & ~(_ENCODER | _OVERLOAD | (_CURRENT if is_gripper else 0))
