"""Warns of trouble that is no reason to stop yet, while there is still time to act."""

from collections.abc import Iterator

from so_bench.arrays import Bools
from so_bench.control.motion_check import MotionCheck
from so_bench.control.stops import STILL_RAD_S, Timers
from so_bench.inspection.health_checks import MAX_TEMPERATURE_C
from so_bench.rig.rig import Rig
from so_bench.state import Event, Level, State

_STRAIN_V = 4.0  # of drive; an unloaded arm holds any pose on less
_WARM_C = 60.0  # sweeps pause to cool below this

# For each cause, the seconds for which it must last, and the warning.
_CAUTIONS = {
    "contact": (1.0, "presses on something at {duty:.0%} duty, and will overheat; move it back"),
    "strain": (
        3.0,
        (
            "holds a load at {duty:.0%} duty, and will overheat; lighten the load, or bring it "
            "closer to the base"
        ),
    ),
    "warm": (0.5, "is at {celsius:.0f} °C, close to the limit of {limit:.0f} °C; let it cool"),
    "no_motion": (3.0, "was commanded and has not moved at all; look for a jam or a dead motor"),
}


class Cautions:
    """Each cause is told once for a joint, and again only after it has cleared."""

    def __init__(self, rig: Rig) -> None:
        self.motion = MotionCheck(rig)
        self._joints = rig.joints
        self._timers = Timers(len(rig.joints), [seconds for seconds, _ in _CAUTIONS.values()])
        self._told: set[tuple[int, int]] = set()

    def check(self, state: State, pressing: Bools) -> list[Event]:
        lasting = self._timers.update(state, self._conditions(state, pressing))
        events = []
        for number, k in sorted(set(lasting) - self._told):
            cause, (_, text) = list(_CAUTIONS.items())[number]
            name = self._joints[k].name
            text = text.format(
                duty=abs(state.load[k]), celsius=state.temperature[k], limit=MAX_TEMPERATURE_C
            )
            data = {"cause": cause, "joints": [name]}
            events.append(Event("warning", f"{name} {text}", Level.WARNING, name, data))
        self._told = {each for each in self._told.union(lasting) if self._timers.is_running(*each)}
        return events

    def _conditions(self, state: State, pressing: Bools) -> Iterator[tuple[bool, ...]]:
        """For each joint, whether each of _CAUTIONS holds. A NaN reading makes none true."""
        ignores_its_goal = self.motion.update(state)
        load, velocity, presses = state.load.tolist(), state.velocity.tolist(), pressing.tolist()
        for k, celsius in enumerate(state.temperature.tolist()):
            strains = abs(load[k]) * state.supply_v > _STRAIN_V and abs(velocity[k]) < STILL_RAD_S
            yield (
                presses[k] and state.phase != "touching",
                strains and not (presses[k] or self._joints[k].is_gripper),
                celsius >= _WARM_C,
                ignores_its_goal[k],
            )
