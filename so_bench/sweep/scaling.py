"""Fit the motions written for an SO arm to any other rig's joints, limits and speeds."""

import math
from collections.abc import Iterable

import numpy as np

from so_bench.arrays import Floats
from so_bench.errors import FileError
from so_bench.rig.joint_map import expected_limits
from so_bench.rig.rig import Rig, RigJoint
from so_bench.sweep.measuring_motions import Grip, Passes
from so_bench.sweep.waveforms import Motion, Steps

_MARGIN_DEG = 5.5  # a sweep must stay 5° inside the limits, which are whole counts
_SCALES = (1, 0.85, 0.7, 0.5, 0.35, 0.25, 0.15, 0.1, 0.05)
_SAMPLES = 4000
_SPEED_SHARE = 0.98  # the samples miss the very peak


def scale_to_rig(motions: Iterable[Motion], rig: Rig) -> tuple[Motion, ...]:
    """Each motion on every joint, near the ready pose, and made smaller where it must be."""
    room_deg = np.degrees(expected_limits(rig).T) + np.array([_MARGIN_DEG, -_MARGIN_DEG])
    # An arm's sweep may repeat a measurement joint by joint. Once on every joint is enough.
    distinct: dict[object, Motion] = {}
    for place, each in enumerate(motions):
        distinct.setdefault((each.measure, each.together) if each.measure else place, each)
    return tuple(part for each in distinct.values() for part in _fitted(each, rig, room_deg))


def _fitted(motion: Motion, rig: Rig, room_deg: Floats) -> list[Motion]:
    if isinstance(motion, Grip):  # it goes as far as the jaw's limits by itself
        return [motion]
    scales, pose_deg = {}, {}
    for k, joint in enumerate(rig.joints):
        scales[joint.name], centre_deg = _fit_joint(motion, joint, k, room_deg[k])
        if centre_deg != math.degrees(joint.ready_rad):
            pose_deg[joint.name] = round(centre_deg, 1)
    motion = motion.model_copy(update={"pose_deg": pose_deg})
    if not motion.measure:
        # What an arm does on a few joints in turn would take too long on all of them.
        together = motion.together or motion.joints is not None
        smaller = {name: scale for name, scale in scales.items() if scale < 1} or None
        return [motion.model_copy(update={"joints": None, "together": together, "scale": smaller})]
    # A measurement is read against the motion's own figures, so each size is a motion of its own.
    sizes = motion.model_dump(include={"amplitude_deg", "levels_deg"})
    return [
        type(motion).model_validate(
            motion.model_dump()
            | {key: np.round(np.multiply(size, scale), 4).tolist() for key, size in sizes.items()}
            | {"joints": [name for name in scales if scales[name] == scale]}
        )
        for scale in sorted(set(scales.values()), reverse=True)
    ]


def _fit_joint(
    motion: Motion, joint: RigJoint, place: int, room_deg: Floats
) -> tuple[float, float]:
    """The largest scale at which the joint can play it, and the angle to play it around."""
    played = motion.within(joint.max_speed_rad_s)
    time_s = np.linspace(0, played.length_s, _SAMPLES)
    offsets = played.offset_deg(time_s, place)
    reach_deg = np.array([min(offsets.min(), 0), max(offsets.max(), 0)])
    # The speed limit slews a step, and passes that are too fast are left out.
    is_slowed = isinstance(motion, Steps | Passes)
    peak_rad_s = 0 if is_slowed else np.radians(np.abs(np.diff(offsets)).max()) / time_s[1]
    for scale in _SCALES:
        low, high = room_deg - scale * reach_deg
        if low <= high and scale * peak_rad_s <= _SPEED_SHARE * joint.max_speed_rad_s:
            return scale, float(np.clip(math.degrees(joint.ready_rad), low, high))
    raise FileError(
        f"{joint.name}: the shipped sweep does not fit this joint, even scaled down. Widen "
        "range_deg (a sweep stays 5° inside it), raise max_speed_rad_s, or write a sweep of your "
        "own"
    )
