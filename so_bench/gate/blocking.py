"""Finds a joint that something holds fast."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from scipy.ndimage import maximum_filter1d, minimum_filter1d

from so_bench.arrays import Floats
from so_bench.gate.changes import Changes
from so_bench.gate.signals import Key
from so_bench.gate.trial import Trial
from so_bench.gate.verdict import Cause, Check, stop_label

_LASTING_S = 0.3
_STILL_RAD = math.radians(0.5)
_SHORT_RAD = math.radians(8)
_MISFIT_DEG = 4.0
_JAMMED_FRICTION = 8.0  # times the reference's: how the fit imitates a joint that never moves


def blocked_joints(trial: Trial, failed: Sequence[Check], changes: Changes) -> Iterator[Cause]:
    """It stands still, far short of its goal, where no fitted load or friction would hold it."""
    recording, window = trial.recording, trial.samples_in(_LASTING_S)
    for k, joint in enumerate(trial.rig.joints):
        own = [check for check in failed if check.joint == joint.name]
        rows = recording.valid[:, k] & recording.torque_enabled[:, k]
        rows &= ~np.isnan(recording.goal[:, k])
        if not (own and rows.any()):
            continue
        position, goal = trial.steady(recording.position[rows, k], 0.0), recording.goal[rows, k]
        short = minimum_filter1d(np.abs(goal - position), window)
        stuck = (_travel(position, window) < _STILL_RAD) & (short > _SHORT_RAD)
        misfit_deg = changes.misfit_deg(joint.name)[rows]
        friction = changes.readings.get(Key("friction_ratio", joint.name))
        is_jammed = friction is not None and (friction.value or 0) > _JAMMED_FRICTION
        has_stalled = any(check.label == stop_label("stall") for check in own)
        is_unfitted = np.isnan(misfit_deg)  # outside the sweep, or in a contact that was meant
        explained_by_nothing = stuck & ~is_unfitted & ((misfit_deg > _MISFIT_DEG) | is_jammed)
        for found, doubt in (
            (explained_by_nothing, ""),
            (stuck & is_unfitted & has_stalled, ", or carries more than it can move"),
        ):
            if found.any():
                first = int(found.argmax())
                angle_deg, time_s = math.degrees(position[first]), trial.time_s[rows][first]
                text = f"{joint.name} is blocked at {angle_deg:.0f}° from {time_s:.1f} s{doubt}"
                yield Cause("blocked", joint.name, angle_deg, "°", None, recording.name, text)
                break


def _travel(values: Floats, window: int) -> Floats:
    return np.asarray(maximum_filter1d(values, window) - minimum_filter1d(values, window))
