"""Matches an imported recording to a rig: its joints, their order, their zeros and its servo."""

from dataclasses import replace

import numpy as np

from so_bench.bus.servo_type import types_named_in
from so_bench.errors import BenchError
from so_bench.recording.importers.headings import joint_as_read
from so_bench.recording.recording import PER_JOINT, Recording
from so_bench.rig.rig import Rig

_BEYOND_RANGE_RAD = np.radians(30)  # real arms reach up to 15° beyond the model's range


def check_motor(recording: Recording, rig: Rig) -> None:
    """A servo that a log names must be a shipped type, unless the rig states its own."""
    motor, stated = recording.motor, [joint.servo for joint in rig.joints if joint.servo]
    if not motor or any(each.part.lower() in motor.lower() for each in stated):
        return
    if len(stated) == len(rig.joints):
        recording.notes.append(f"the log names the servo {motor}, but the rig's `servo` is used")
    elif not types_named_in(motor):
        raise BenchError(
            f"{recording.path}: this is a log of the servo {motor!r}, which no servo file "
            "describes; write one, and give it as `servo` in a rig file"
        )


def as_logged(rig: Rig, recording: Recording) -> Rig:
    """A log may leave out joints on which the others' loads barely depend, such as a gripper."""
    logged = {joint_as_read(name) for name in recording.joint_names}
    absent = [joint for joint in rig.joints if joint_as_read(joint.name) not in logged]
    kept = [joint.name for joint in rig.joints if joint not in absent]
    if not absent or len(kept) != len(logged) or any(joint.lifts for joint in absent):
        return rig
    names = ", ".join(joint.name for joint in absent)
    recording.notes.append(f"assumed that {names} stayed at 0°: the recording has no such column")
    return rig.with_only(kept)


def in_rig_order(recording: Recording, rig: Rig) -> Recording:
    """A table may list the rig's joints in any order and letter case."""
    found, wanted = recording.joint_names, [joint_as_read(name) for name in rig.joint_names]
    if found == rig.joint_names or sorted(found) != sorted(wanted):
        return recording
    order = [found.index(name) for name in wanted]
    columns = {key: getattr(recording, key).take(order, axis=1) for key in PER_JOINT}
    commands = recording.commands._replace(goal=recording.commands.goal.take(order, axis=1))
    return replace(recording, joint_names=rig.joint_names, commands=commands, **columns)


def check_zero(recording: Recording, rig: Rig) -> None:
    """Angles far outside the rig's range count from another zero, such as the encoder's."""
    for k, joint in enumerate(rig.joints):
        low_rad, high_rad = joint.range_rad
        for column in (recording.position[:, k], recording.goal[:, k]):
            angles = column[np.isfinite(column)]
            beyond_rad = np.maximum(low_rad - angles, angles - high_rad)
            if not angles.size or np.percentile(beyond_rad, 95) < _BEYOND_RANGE_RAD:
                continue
            problem = (
                f"{joint.name} goes far beyond its range on this rig, {np.degrees(low_rad):.0f}° "
                f"to {np.degrees(high_rad):.0f}°"
            )
            # A joint that really goes that far starts from zero, or goes to both sides of it.
            if angles.min() > _BEYOND_RANGE_RAD and not (recording.position < 0).any():
                raise BenchError(
                    f"{recording.path}: {problem}, and no angle is negative. Are they logged as "
                    "0-360°? Count them from the rig's zero, as -180° to 180°. A pendulum hangs "
                    "at zero, and an arm's joints are at mid-range"
                )
            recording.notes.append(f"{problem}; check the recording's zero and unit")
            break
