"""Finds a joint that is blocked, such as by a jammed gear or an obstacle."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.ndimage import find_objects, label, maximum_filter1d, minimum_filter1d

from so_bench.arrays import Bools, Floats
from so_bench.gate.changes import Changes
from so_bench.gate.trial import Trial
from so_bench.gate.verdict import Cause, Check, stop_label

_LASTING_S = 0.2
_STILL_DEG = 0.8  # the link of a jammed joint still has its backlash
# A joint that stands still is stuck if it is this far from a goal that stands still too,
_FAR_DEG = 8.0
_SHORT_DEG = 3.0  # or this far from a goal that has moved by as much meanwhile.
_LEAST_DUTY = 0.05  # below this the servo is not trying to move
# The fit imitates a jam with this many times the reference's friction. The lower figure is
# enough for a joint that is stuck in most of the fitted samples.
_JAMMED_FRICTION, _HIGH_FRICTION = 8.0, 3.0
_STOPS = {stop_label(cause) for cause in ("stall", "overload", "no_motion")}


def blocked_joints(trial: Trial, failed: Sequence[Check], changes: Changes) -> Iterator[Cause]:
    """Joints that stand still, short of their goal, where no fitted load or friction would."""
    recording, window = trial.recording, trial.samples_in(_LASTING_S)
    for k, joint in enumerate(trial.rig.joint_names):
        own = [check for check in failed if check.joint == joint]
        rows = recording.valid[:, k] & recording.torque_enabled[:, k]
        rows &= ~np.isnan(recording.goal[:, k])
        if not (own and rows.any()):
            continue
        position_deg = np.degrees(trial.steady(recording.position[rows, k], 0.0))
        goal_deg, time_s = np.degrees(recording.goal[rows, k]), trial.time_s[rows]
        stuck = _is_stuck(position_deg, goal_deg, window)
        stuck &= ~(np.abs(recording.load[rows, k]) < _LEAST_DUTY)  # NaN if it was not recorded
        misfit_deg = changes.misfit_deg(joint)[rows]
        is_unfitted = np.isnan(misfit_deg)  # outside the sweep, or in a contact that was meant
        is_misfit = minimum_filter1d(np.nan_to_num(misfit_deg), window // 2) > _SHORT_DEG
        is_mostly_stuck = 2 * (stuck & ~is_unfitted).sum() > (~is_unfitted).sum()
        is_jammed = changes.friction_ratio(joint) > (
            _HIGH_FRICTION if is_mostly_stuck else _JAMMED_FRICTION
        )
        has_stopped = any(check.label in _STOPS for check in own)
        for found, doubt in (
            (stuck & (joint in recording.stuck), ""),
            (stuck & ~is_unfitted & (is_misfit | is_jammed), ""),
            (stuck & is_unfitted & has_stopped, ", or carries more than it can move"),
        ):
            if found.any():
                first, last = np.flatnonzero(found)[[0, -1]]
                angle_deg = float(position_deg[first])
                short_deg = np.abs(goal_deg - position_deg)[first : last + window // 2 + 1].max()
                text = (
                    f"{joint} is blocked at {angle_deg:.0f}° from {time_s[first]:.1f} to "
                    f"{time_s[last]:.1f} s, up to {short_deg:.0f}° short of its goal{doubt}"
                )
                yield Cause("blocked", joint, angle_deg, "°", None, recording.name, text)
                break


def _is_stuck(position_deg: Floats, goal_deg: Floats, window: int) -> Bools:
    """Per sample. A joint with offset readings is short of its goal too, but keeps moving."""
    travel_deg = maximum_filter1d(position_deg, window) - minimum_filter1d(position_deg, window)
    short_deg = minimum_filter1d(np.abs(goal_deg - position_deg), window)
    stuck = np.zeros(len(position_deg), dtype=bool)
    for (still,) in find_objects(label(travel_deg < _STILL_DEG)[0]):
        has_moved = np.ptp(goal_deg[still]) - np.ptp(position_deg[still]) > _SHORT_DEG
        stuck[still] = short_deg[still] > (_SHORT_DEG if has_moved else _FAR_DEG)
    return stuck
