"""The guard's other half: the conditions that stop a rig, and the reaction to each."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from so_bench.bus.registers import DUTY_PER_RAD, Status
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
_ENCODER = int(Status.ENCODER)
_EXPECTED_IN_GRASP = int(Status.OVERLOAD | Status.CURRENT)


class Monitor:
    """Watches states for sustained trouble.

    Each condition has a timer that runs up while it holds and down while it does not, so one
    glitch neither trips it nor hides it.
    """

    def __init__(self, rig: Rig, idle_v: float) -> None:
        self._rig = rig
        self._idle_v = idle_v
        self._stall_duty = min(_STALL_DUTY, _STALL_DRIVE_V / idle_v) if rig.is_arm else _STALL_DUTY
        self._timers_s = [[0.0] * len(_RULES) for _ in rig.joints]
        self._previous_ns: int | None = None

    def reset(self) -> None:
        self._timers_s = [[0.0] * len(_RULES) for _ in self._rig.joints]

    def check(self, state: State) -> list[Stop]:
        """Every stop whose condition has now lasted long enough, the most urgent first."""
        elapsed_ns = 0 if self._previous_ns is None else state.time_ns - self._previous_ns
        self._previous_ns = state.time_ns
        step_s = min(elapsed_ns / NS_PER_S, _LONGEST_SAMPLE_S)
        tripped: dict[int, list[str]] = {}
        for k, conditions in enumerate(self._conditions(state)):
            timers_s = self._timers_s[k]
            if not (any(conditions) or any(timers_s)):
                continue
            for number, rule in enumerate(_RULES):
                change_s = step_s if conditions[number] else -step_s * bool(state.valid[k])
                timers_s[number] = min(max(timers_s[number] + change_s, 0), rule.sustained_s)
                if timers_s[number] >= rule.sustained_s - 1e-9:
                    tripped.setdefault(number, []).append(self._rig.joints[k].name)
        return [self._stop(_RULES[number], tuple(tripped[number])) for number in sorted(tripped)]

    def _conditions(self, state: State) -> Iterator[tuple[bool, ...]]:
        """For each joint, whether each of _RULES holds. A NaN reading makes none true."""
        error, velocity = (state.goal - state.position).tolist(), state.velocity.tolist()
        current, voltage = state.current.tolist(), state.voltage.tolist()
        temperature, status = state.temperature.tolist(), state.status.tolist()
        valid, torque_enabled = state.valid.tolist(), state.torque_enabled.tolist()
        for k, joint in enumerate(self._rig.joints):
            # A jaw closed on an object stalls, draws current and overloads, and that is its job.
            driven = torque_enabled[k] and not joint.is_gripper
            harmless_bits = _EXPECTED_IN_GRASP if joint.is_gripper else 0
            demand = DUTY_PER_RAD * state.settings.p[k] * abs(error[k])
            yield (
                not valid[k],
                driven and demand > self._stall_duty and abs(velocity[k]) < STILL_RAD_S,
                driven and current[k] > MAX_CURRENT_A,
                status[k] & _ENCODER != 0,
                temperature[k] >= MAX_TEMPERATURE_C,
                voltage[k] < self._idle_v * (1 - VOLTAGE_TOLERANCE),
                voltage[k] > self._idle_v * (1 + VOLTAGE_TOLERANCE),
                status[k] & ~(_ENCODER | harmless_bits) != 0,
            )

    def _stop(self, rule: _Rule, names: tuple[str, ...]) -> Stop:
        who = names[0] if len(names) == 1 else f"each of {', '.join(names)}"
        reaction = rule.arm_reaction if self._rig.is_arm else rule.pendulum_reaction
        exit_code = 2 if rule.kind == "silence" else 1
        return Stop(rule.kind, reaction, f"{who} {rule.advice}", names, exit_code)
