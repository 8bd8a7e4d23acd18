"""Chooses the supply of an arm whose recording does not state one.

LeRobot records neither the supply nor the servos, so 12 V servos on 12 V are assumed. For a LeRobot
data set, the shadow also runs over the first minute with each kit. The 5 V kit is used if it leaves
at least 10 % less error, and `supply` then counts as estimated. A supply that the user gave is
always used, and a better kit only gets a note.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from so_bench.model.parameters import ServoModel
from so_bench.model.shadow import Shadow
from so_bench.recording.importers.lerobot_units import LeRobotRecording
from so_bench.recording.recording import Recording
from so_bench.rig.rig import Rig

# The two kits that are sold. The first is assumed, since most of the real arms that the default
# model was fitted to are as stiff as one that is known to have 12 V servos.
KITS = {12.0: "12 V servos on 12 V", 5.0: "7.4 V servos on 5 V"}
USUAL_ARM_SUPPLY_V = next(iter(KITS))
_PLAINLY_BETTER = 0.9  # of the assumed supply's error

_Error = Callable[[Sequence[Recording], float], float]  # the shadow's in rad, on a supply in V


class _Choice(NamedTuple):
    supply_v: float
    notes: tuple[str, ...]
    estimated: tuple[str, ...] = ()


class Supplies:
    """Chooses each arm's supply once. With `is_one_arm`, the first recording decides for all."""

    def __init__(self, *, is_one_arm: bool = False) -> None:
        self._is_one_arm = is_one_arm
        self._decided_v: float | None = None
        self._choices: dict[tuple[Path, str, float | None], _Choice] = {}

    def choose(self, recording: Recording, given_v: float | None, error: _Error) -> float | None:
        """The supply in V, or `given_v` if `recording` states its own. Notes the choice in it."""
        if recording.supply_v is not None:
            self._decide(float(np.median(recording.supply_v)))
            return given_v
        key = recording.path, recording.arm, given_v
        if key not in self._choices:
            self._choices[key] = self._choice(recording, given_v, error)
        supply_v, notes, estimated = self._choices[key]
        recording.notes += notes
        recording.estimated += estimated
        self._decide(supply_v)
        return supply_v

    def _decide(self, supply_v: float) -> None:
        if self._is_one_arm and not self._decided_v:
            self._decided_v = supply_v

    def _choice(self, recording: Recording, given_v: float | None, error: _Error) -> _Choice:
        assumed_v = given_v or self._decided_v or USUAL_ARM_SUPPLY_V
        what = KITS.get(assumed_v, f"a supply of {assumed_v:g} V")
        if assumed_v != USUAL_ARM_SUPPLY_V:
            what += ", as for this arm's first recording"
        notes = () if given_v else (f"assumed {what} (--supply)",)
        if not (isinstance(recording, LeRobotRecording) and recording.first_episodes):
            return _Choice(assumed_v, notes)
        errors_rad = {v: error(recording.first_episodes, v) for v in {assumed_v, *KITS}}
        if (suited_v := suited_supply(errors_rad, assumed_v)) == assumed_v:
            return _Choice(assumed_v, notes)
        found = (
            f"the data plainly suits {KITS[suited_v]}: the shadow's error on its first episodes "
            f"is {math.degrees(errors_rad[suited_v]):.2f}° with those servos, and "
            f"{math.degrees(errors_rad[assumed_v]):.2f}° on {assumed_v:g} V"
        )
        if given_v or self._decided_v:
            return _Choice(assumed_v, (*notes, f"{found}; check --supply"))
        return _Choice(suited_v, (f"{found}. Assumed {suited_v:g} V (--supply)",), ("supply",))


def shadow_error_rad(recordings: Iterable[Recording], rig: Rig, model: ServoModel) -> float:
    """The mean absolute error of the joints that carry links and follow their commands."""
    errors_rad: list[float] = []
    for recording in recordings:
        shadow = Shadow(rig, model, short_horizon=False, band=False)
        counts = [not (joint.is_gripper or joint.name in recording.stuck) for joint in rig.joints]
        for result in map(shadow.step, recording.states()):
            errors_rad.extend(result.error[result.scored & counts])
    return float(np.abs(errors_rad).mean()) if errors_rad else math.nan


def suited_supply(errors_rad: Mapping[float, float], assumed_v: float) -> float:
    """The supply in V with the least error, if that is plainly less than `assumed_v`'s."""
    best_v = min(errors_rad, key=errors_rad.__getitem__)
    return best_v if errors_rad[best_v] < _PLAINLY_BETTER * errors_rad[assumed_v] else assumed_v
