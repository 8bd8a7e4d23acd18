"""Fit the motions written for an SO arm to any other rig's joints, limits and speeds."""

import math
from collections.abc import Iterable

import numpy as np

from so_bench.arrays import Floats
from so_bench.errors import FileError
from so_bench.rig.joint_map import expected_joint_map
from so_bench.rig.rig import Rig
from so_bench.sweep.measuring_motions import Grip
from so_bench.sweep.waveforms import Motion, Steps

_MARGIN_DEG = 5.5  # a sweep must stay 5° inside the limits, which are whole counts
_SIZES = ("amplitude_deg", "ripple_deg", "levels_deg", "speed_deg_s")
_SCALES = (1, 0.7, 0.5, 0.35, 0.25, 0.15, 0.1, 0.05)  # few, so that joints still move together
_SAMPLES = 4000
_SPEED_SHARE = 1 + 1e-9  # a pass may run at the very limit


def scale_to_rig(motions: Iterable[Motion], rig: Rig) -> tuple[Motion, ...]:
    """Each motion on every joint, near the ready pose, and made smaller where it must be."""
    joint_map = expected_joint_map(rig)
    limits_rad = np.array([joint.range_rad for joint in rig.joints])
    if joint_map is not None:
        limits_rad = np.column_stack([joint_map.lower_rad, joint_map.upper_rad])
    room_deg = np.degrees(limits_rad) + np.array([_MARGIN_DEG, -_MARGIN_DEG])
    # An arm's sweep may repeat a measurement joint by joint. Once on every joint is enough.
    distinct: dict[object, Motion] = {}
    for place, each in enumerate(motions):
        distinct.setdefault((each.measure, each.together) if each.measure else place, each)
    return tuple(part for each in distinct.values() for part in _split(each, rig, room_deg))


def _split(motion: Motion, rig: Rig, room_deg: Floats) -> list[Motion]:
    """One motion for each scale that some of the joints need."""
    if isinstance(motion, Grip):  # it goes as far as the jaw's limits by itself
        return [motion]
    is_smooth = not isinstance(motion, Steps)  # the speed limit slews a step
    parts, waiting = [], dict(enumerate(rig.joints))
    for scale in _SCALES:
        scaled, names, pose_deg = _scaled(motion, scale), list[str](), {}
        for k, joint in list(waiting.items()):
            played = scaled.within(joint.max_speed_rad_s)
            time_s = np.linspace(0, played.length_s, _SAMPLES)
            offsets = played.offset_deg(time_s, len(names))
            peak_rad_s = np.radians(np.abs(np.diff(offsets)).max()) / time_s[1]
            is_too_fast = peak_rad_s > _SPEED_SHARE * joint.max_speed_rad_s and is_smooth
            low, high = room_deg[k] - (min(offsets.min(), 0), max(offsets.max(), 0))
            if low <= high and not is_too_fast:
                names.append(waiting.pop(k).name)
                if not low <= (ready_deg := math.degrees(joint.ready_rad)) <= high:
                    pose_deg[joint.name] = round(min(max(ready_deg, low), high), 1)
        if names:
            parts.append(scaled.model_copy(update={"joints": tuple(names), "pose_deg": pose_deg}))
        if not waiting:
            return parts
    raise FileError(
        f"{', '.join(each.name for each in waiting.values())}: the shipped sweep does not fit in "
        "range_deg, less 5° at each end, and max_speed_rad_s; widen those, or write a sweep"
    )


def _scaled(motion: Motion, scale: float) -> Motion:
    sizes = motion.model_dump(include=set(_SIZES))
    smaller = {key: np.round(np.multiply(size, scale), 4).tolist() for key, size in sizes.items()}
    return type(motion).model_validate(motion.model_dump() | smaller)
