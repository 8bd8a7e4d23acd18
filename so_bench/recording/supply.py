"""Which supply a data set of an arm suits. LeRobot records neither the supply nor the servos."""

import math
from collections.abc import Iterable, Mapping

import numpy as np

from so_bench.model.parameters import ServoModel
from so_bench.model.shadow import Shadow
from so_bench.recording.recording import Recording
from so_bench.rig.rig import Rig

# The two kits that are sold. The first is assumed, since most of the real arms that the default
# model was fitted to are as stiff as one that is known to have 12 V servos.
KITS = {12.0: "12 V servos on 12 V", 5.0: "7.4 V servos on 5 V"}
USUAL_ARM_SUPPLY_V = next(iter(KITS))
_PLAINLY_BETTER = 0.9  # of the assumed supply's error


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


def comparison(errors_rad: Mapping[float, float], suited_v: float, assumed_v: float) -> str:
    return (
        f"the data plainly suits {KITS[suited_v]}: its first episodes are "
        f"{math.degrees(errors_rad[suited_v]):.2f}° off with that, and "
        f"{math.degrees(errors_rad[assumed_v]):.2f}° on {assumed_v:g} V"
    )
