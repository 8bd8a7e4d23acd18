"""Warns of trouble that is no reason to stop yet, while there is still time to act."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from so_bench.arrays import Bools
from so_bench.bus.registers import DUTY_PER_RAD
from so_bench.control.stops import STILL_RAD_S, Timers
from so_bench.control.survey import MAX_TEMPERATURE_C
from so_bench.rig.rig import Rig
from so_bench.state import Event, Level, State

_STRAIN_V = 4.0  # of drive; an unloaded arm holds any pose on less
_WARM_C = 60.0  # sweeps pause to cool below this
_UNMOVED_RAD = math.radians(1.5)  # the gears' play
_ASKED_V = 2.5  # of drive; friction holds a real, loaded joint against nearly as much
_IGNORED_S = 0.3  # too short for a warning, but it counts against a joint that never moves

# For each cause, the seconds for which it must last, and the warning.
_CAUTIONS = {
    "contact": (1.0, "presses on something at {duty:.0%} duty, and will overheat; move it back"),
    "strain": (3.0, "holds a load at {duty:.0%} duty, and will overheat; unload it or draw it in"),
    "warm": (0.5, "is at {celsius:.0f} °C, and {limit:.0f} °C is too hot to go on; let it rest"),
    "no_motion": (3.0, "was commanded and has not moved at all; look for a jam or a dead motor"),
}


@dataclass
class _Span:
    lowest: float = math.inf
    highest: float = -math.inf

    @property
    def width(self) -> float:
        return self.highest - self.lowest

    def add(self, value: float) -> None:
        self.lowest, self.highest = min(self.lowest, value), max(self.highest, value)


class Cautions:
    """Each cause is told once for a joint, and again only after it has cleared."""

    def __init__(self, rig: Rig) -> None:
        self._joints = rig.joints
        sustained_s = [*(seconds for seconds, _ in _CAUTIONS.values()), _IGNORED_S]
        self._timers = Timers(len(rig.joints), sustained_s)
        self._told: set[tuple[int, int]] = set()
        self._positions = [_Span() for _ in rig.joints]
        self._goals = [_Span() for _ in rig.joints]
        self._ignored_a_goal: set[int] = set()

    @property
    def unmoved(self) -> tuple[str, ...]:
        """The joints that were commanded, and have never moved."""
        joints = sorted(self._ignored_a_goal)
        return tuple(self._joints[k].name for k in joints if not self._has_moved(k))

    def check(self, state: State, pressing: Bools) -> list[Event]:
        lasting = self._timers.update(state, self._conditions(state, pressing))
        events = []
        for number, k in sorted(set(lasting) - self._told):
            if number == len(_CAUTIONS):
                self._ignored_a_goal.add(k)
                continue
            cause, (_, text) = list(_CAUTIONS.items())[number]
            name = self._joints[k].name
            text = text.format(
                duty=abs(state.load[k]), celsius=state.temperature[k], limit=MAX_TEMPERATURE_C
            )
            data = {"cause": cause, "joints": [name]}
            events.append(Event("warning", f"{name} {text}", Level.WARNING, name, data))
        self._told = {each for each in self._told.union(lasting) if self._timers.is_running(*each)}
        return events

    def _has_moved(self, k: int) -> bool:
        return self._positions[k].width > _UNMOVED_RAD

    def _conditions(self, state: State, pressing: Bools) -> Iterator[tuple[bool, ...]]:
        """For each joint, whether each timer runs. A NaN reading makes none run."""
        drive_v = (np.abs(state.load) * state.supply_v).tolist()
        position, goal = state.position.tolist(), state.goal.tolist()
        for k, joint in enumerate(self._joints):
            is_driven = bool(state.torque_enabled[k] and state.valid[k])
            if is_driven:
                self._positions[k].add(position[k])
                self._goals[k].add(goal[k])
            # A jaw that will not close may be holding something. An error alone may be sag.
            error_rad = goal[k] - position[k] if joint.is_gripper else abs(goal[k] - position[k])
            asked_rad = min(error_rad, self._goals[k].width)
            asked_v = DUTY_PER_RAD * state.settings.p[k] * asked_rad * state.supply_v
            is_holding = is_driven and abs(state.velocity[k]) < STILL_RAD_S and not joint.is_gripper
            ignores = is_driven and asked_v > _ASKED_V and not self._has_moved(k)
            yield (
                pressing[k] and state.phase != "touching",
                is_holding and drive_v[k] > _STRAIN_V and not pressing[k],
                state.temperature[k] >= _WARM_C,
                ignores,
                ignores,
            )
