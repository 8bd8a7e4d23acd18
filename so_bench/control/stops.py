"""The guard's other half: the conditions that stop a rig, and the reaction to each."""

from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from so_bench.arrays import Bools
from so_bench.bus.registers import Status
from so_bench.control.guard import DUTY_PER_RAD
from so_bench.control.survey import MAX_TEMPERATURE_C
from so_bench.rig.rig import Rig
from so_bench.state import NS_PER_S, State

MAX_CURRENT_A = 2.0  # the firmware drops torque after 2 s above about this
VOLTAGE_TOLERANCE = 0.2  # of the idle voltage
STILL_RAD_S = 0.1  # the velocity register's first step is 0.077

# A healthy arm holds any pose on under 4 V of drive. Duty stays below the firmware's 80 %.
_STALL_DRIVE_V = 6.0
_STALL_DUTY = 0.75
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
    arm_reaction: Reaction
    pendulum_reaction: Reaction
    advice: str


_HOLD, _PARK, _RELEASE = Reaction
# A stall must stop before the firmware's own 2 s, yet outlast the 1.6 s for which a real wrist
# leans on an obstacle, unharmed, in one of the SAGE recordings.
_RULES = (
    _Rule("silence", 0.5, _HOLD, _HOLD, "gives no valid reading; check its cables and the supply"),
    _Rule("stall", 1.75, _HOLD, _RELEASE, "is far from its goal and not moving; free it"),
    _Rule("over_current", 1.9, _HOLD, _RELEASE, f"draws over {MAX_CURRENT_A:g} A; unload it"),
    _Rule("encoder_error", 0.3, _HOLD, _RELEASE, "reports an encoder fault; power-cycle it"),
    _Rule("over_temperature", 0.5, _PARK, _PARK, f"is at {MAX_TEMPERATURE_C:g} °C; let it cool"),
    _Rule("under_voltage", 0.5, _PARK, _PARK, "sees the supply sag; use a stronger one"),
    _Rule("over_voltage", 0.3, _PARK, _PARK, "sees the supply rise; check it"),
    _Rule("servo_error", 0.3, _PARK, _PARK, "reports a fault of its own; see `so-bench doctor`"),
)
_SUSTAINED_S = np.array([[rule.sustained_s] for rule in _RULES])


class Monitor:
    """Watches states for sustained trouble.

    Each condition has a timer that runs up while it holds and down while it does not, so one
    glitch neither trips it nor hides it.
    """

    def __init__(self, rig: Rig, idle_v: float) -> None:
        self._rig = rig
        self._idle_v = idle_v
        # A jaw closed on an object stalls, draws current and overloads, and that is its job.
        self._may_not_push = np.array([not joint.is_gripper for joint in rig.joints])
        expected_in_grasp = Status.OVERLOAD | Status.CURRENT
        self._error_bits = ~(Status.ENCODER | np.where(self._may_not_push, 0, expected_in_grasp))
        self._stall_duty = min(_STALL_DUTY, _STALL_DRIVE_V / idle_v) if rig.is_arm else _STALL_DUTY
        self._timers_s = np.zeros((len(_RULES), len(rig.joints)))
        self._previous_ns: int | None = None

    def reset(self) -> None:
        self._timers_s[:] = 0

    def check(self, state: State) -> list[Stop]:
        """Every stop whose condition has now lasted long enough, the most urgent first."""
        elapsed_ns = 0 if self._previous_ns is None else state.time_ns - self._previous_ns
        self._previous_ns = state.time_ns
        step_s = min(elapsed_ns / NS_PER_S, _LONGEST_SAMPLE_S)
        conditions = self._conditions(state)
        change_s = np.where(conditions, step_s, -step_s * state.valid)
        self._timers_s = np.clip(self._timers_s + change_s, 0, _SUSTAINED_S)
        tripped = self._timers_s >= _SUSTAINED_S - 1e-9
        return [self._stop(_RULES[k], tripped[k]) for k in np.flatnonzero(tripped.any(axis=1))]

    def _conditions(self, state: State) -> Bools:
        """One row for each of _RULES. A NaN reading makes none true."""
        demand = DUTY_PER_RAD * np.array(state.settings.p) * np.abs(state.goal - state.position)
        driven = state.torque_enabled & self._may_not_push
        return np.array(
            [
                ~state.valid,
                driven & (demand > self._stall_duty) & (np.abs(state.velocity) < STILL_RAD_S),
                driven & (state.current > MAX_CURRENT_A),
                state.status & Status.ENCODER != 0,
                state.temperature >= MAX_TEMPERATURE_C,
                state.voltage < self._idle_v * (1 - VOLTAGE_TOLERANCE),
                state.voltage > self._idle_v * (1 + VOLTAGE_TOLERANCE),
                state.status & self._error_bits != 0,
            ]
        )

    def _stop(self, rule: _Rule, joints: Bools) -> Stop:
        names = tuple(self._rig.joint_names[k] for k in np.flatnonzero(joints))
        who = names[0] if len(names) == 1 else f"each of {', '.join(names)}"
        reaction = rule.arm_reaction if self._rig.is_arm else rule.pendulum_reaction
        exit_code = 2 if rule.kind == "silence" else 1
        return Stop(rule.kind, reaction, f"{who} {rule.advice}", names, exit_code)
