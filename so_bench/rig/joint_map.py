"""Encoder counts to model angles and back, and the limits each joint may be sent to."""

import functools
import math
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import model_validator

from so_bench.arrays import Floats
from so_bench.bus.registers import FACTORY_HOMING_OFFSETS
from so_bench.errors import BenchError
from so_bench.files import Schema
from so_bench.rig.calibration import Calibration
from so_bench.rig.encoder import MAX_COUNT
from so_bench.rig.encoder import RAD_PER_COUNT as RAD_PER_COUNT
from so_bench.rig.rig import Rig, RigJoint
from so_bench.rig.travel import JointCalibration, find_fault


class JointMap(Schema):
    """angle = direction · (count - zero_count) · RAD_PER_COUNT, with sign and trim folded in.

    Conversions take arrays whose last axis is the joints, and never clamp. `gripper_span_rad` is
    the hinge's angle at LeRobot's 0 and 100. `caveats` tell the user what is in doubt, and
    `unscored` names the joints that cannot be scored, which only an arm that is not driven has.
    """

    names: tuple[str, ...]
    zero_count: tuple[float, ...]
    direction: tuple[Literal[1, -1], ...]
    min_count: tuple[int, ...]
    max_count: tuple[int, ...]
    gripper_span_rad: tuple[float, float] | None = None
    caveats: tuple[str, ...] = ()
    unscored: tuple[str, ...] = ()

    @property
    def sign(self) -> Floats:
        """+1 where higher counts are higher angles, else -1. Velocity and load share it."""
        return _array(self.direction)

    @property
    def lower_rad(self) -> Floats:
        return np.minimum(self.to_radians(self.min_count), self.to_radians(self.max_count))

    @property
    def upper_rad(self) -> Floats:
        return np.maximum(self.to_radians(self.min_count), self.to_radians(self.max_count))

    def to_radians(self, counts: ArrayLike) -> Floats:
        from_zero = np.asarray(counts, dtype=np.float64) - _array(self.zero_count)
        return from_zero * self.sign * RAD_PER_COUNT

    def to_counts(self, radians: ArrayLike) -> NDArray[np.int64]:
        """The nearest counts. NaN has none, and casting it would give an arbitrary goal."""
        angles = np.asarray(radians, dtype=np.float64)
        if np.count_nonzero(np.isfinite(angles)) < angles.size:
            raise ValueError(f"only finite angles have counts, got {angles}")
        counts: Floats = np.rint(angles * self.sign / RAD_PER_COUNT + _array(self.zero_count))
        return counts.astype(np.int64)

    @model_validator(mode="after")
    def _check_lengths(self) -> Self:
        for key in ("zero_count", "direction", "min_count", "max_count"):
            if len(getattr(self, key)) != len(self.names):
                raise ValueError(f"{key} needs a value for each of {len(self.names)} joints")
        return self


@functools.lru_cache(maxsize=64)
def _array(values: tuple[float, ...]) -> Floats:
    """Cached outside the model, whose equality and copies would trip over arrays."""
    array = np.array(values, dtype=np.float64)
    array.flags.writeable = False
    return array


def resolve_joint_map(
    rig: Rig,
    homing_offset: Sequence[int],
    range_min: Sequence[int],
    range_max: Sequence[int],
    position: Sequence[int],
    *,
    port: str = "PORT",
    driven: bool = True,
) -> JointMap:
    """The map for the servos on the bus, from their registers 31 (decoded), 9, 11 and 56.

    `port` only completes the LeRobot command that errors suggest. A joint without a usable
    calibration is refused only if the arm is to be `driven`.
    """
    servos = Calibration.from_servos(rig, homing_offset, range_min, range_max)
    if rig.pendulum is not None:
        stored = rig.pendulum.zero_count
        return _pendulum_map(rig, servos, int(position[0]) if stored is None else stored)
    if not rig.uses_calibration:
        return _counted_map(rig, servos, [joint.zero_count or 0 for joint in rig.joints])
    file, command = rig.calibration, calibrate_command(rig, port)
    is_blank = all(joint.is_unlimited for joint in servos.joints)
    if file is not None and file.is_old_format:
        is_rehomed = any(offset not in FACTORY_HOMING_OFFSETS for offset in homing_offset)
        if is_rehomed or not servos.faults():
            raise BenchError(
                f"{file.origin} is in LeRobot's old format, but the servos have been calibrated "
                "since, which moved their zeros. Leave the file out to use the calibration in the "
                f"servos, or calibrate again with: {command}"
            )
        return _arm_map(rig, file, servos, command, driven=driven)
    if is_blank:
        raise BenchError(
            "the arm is not calibrated: its servos hold no limits, so their zeros are unknown. "
            + "Give each joint's zero_count in the rig file. Or: " * (rig.kind == "custom")
            + f"Calibrate it with: {command}"
        )
    if file is not None:
        _check_agreement(file, servos, command)
    return _arm_map(rig, file or servos, servos, command, driven=driven)


def expected_joint_map(rig: Rig) -> JointMap | None:
    """The map that the rig's files promise, or None where only the servos can tell."""
    if rig.uses_calibration:
        file = rig.calibration
        return None if file is None else _arm_map(rig, file, file, "", driven=False)
    blank = [0] * len(rig.joints)
    return resolve_joint_map(rig, blank, blank, blank, [MAX_COUNT // 2])


def expected_limits(rig: Rig) -> Floats:
    """The guard's lower and upper limits in rad, or the model's where only the servos can tell."""
    if joint_map := expected_joint_map(rig):
        return np.array([joint_map.lower_rad, joint_map.upper_rad])
    return np.array([joint.range_rad for joint in rig.joints]).T


def calibrate_command(rig: Rig, port: str = "PORT") -> str:
    """The LeRobot command that calibrates this arm."""
    file = rig.calibration
    arm_id = Path(file.origin).stem if file and not file.is_old_format else "my_follower"
    robot = "lekiwi" if file and file.other_servos else f"{rig.kind}_follower"
    return (
        f"lerobot-calibrate --robot.type={'TYPE' if rig.kind == 'custom' else robot} "
        f"--robot.port={shlex.quote(port)} --robot.id={shlex.quote(arm_id)}"
    )


def _check_agreement(file: Calibration, servos: Calibration, command: str) -> None:
    differences = [
        f"{stored.name} {key} is {in_file} in the file, {in_servo} in servo {stored.servo_id}"
        for filed, stored in zip(file.joints, servos.joints, strict=True)
        for key, in_file, in_servo in filed.differences(stored)
    ]
    if differences:
        more = f"; and {len(differences) - 6} more" if len(differences) > 6 else ""
        raise BenchError(
            f"{file.origin} disagrees with the servos: {'; '.join(differences[:6])}{more}. Check "
            "that it is this arm's file. Leave out the file to use the calibration in the servos, "
            f"or write the file to the servos with: {command}"
        )


def _arm_map(
    rig: Rig, calibration: Calibration, servos: Calibration, command: str, *, driven: bool = True
) -> JointMap:
    if driven and (faults := calibration.faults()):
        raise BenchError(
            f"the calibration in {calibration.origin} cannot be used. {'. '.join(faults)}. "
            f"Calibrate again with: {command}"
        )
    zeros, directions, limits = [], [], []
    gripper_span_rad = None
    for joint, entry, servo in zip(rig.joints, calibration.joints, servos.joints, strict=True):
        hinge_range_rad = rig.description.hinges[joint.name].range_rad
        zero, direction, travel_counts = _place(joint, entry, hinge_range_rad[0])
        low, high = entry.range_min, entry.range_max
        # Real SO arms rest beyond the model's range, so it binds only where nothing better is
        # known, or where it is the user's own.
        if entry.host or joint.range_rad != hinge_range_rad or rig.kind == "custom":
            model_low, model_high = _model_limits(joint, zero, direction)
            low, high = max(low, model_low), min(high, model_high)
        zeros.append(zero)
        directions.append(direction)
        limits.append((0, MAX_COUNT) if find_fault(entry) else _cut(low, high, servo))
        if joint.is_gripper:
            closed_rad = hinge_range_rad[0] + joint.trim_rad
            gripper_span_rad = (closed_rad, closed_rad + travel_counts * RAD_PER_COUNT)
    return JointMap(
        names=rig.joint_names,
        zero_count=tuple(zeros),
        direction=tuple(directions),
        min_count=tuple(low for low, _ in limits),
        max_count=tuple(high for _, high in limits),
        gripper_span_rad=gripper_span_rad,
        caveats=tuple(calibration.caveats()),
        unscored=calibration.unscorable(),
    )


def _place(
    joint: RigJoint, entry: JointCalibration, closed_rad: float
) -> tuple[float, Literal[1, -1], float]:
    """A joint's count at angle zero, its direction, and its calibrated travel in counts."""
    ends: tuple[float, float] = (entry.range_min, entry.range_max)
    direction = 1
    if entry.host:
        start, end = entry.host.zero_count, entry.host.open_count
        ends, direction = (start, start if end is None else end), entry.host.direction
    elif joint.is_gripper and entry.drive_mode:  # LeRobot's degrees ignore the drive mode.
        direction = -1
    sign: Literal[1, -1] = 1 if direction == joint.sign else -1
    if joint.is_gripper:  # from closed, so a real jaw's 130° is not squeezed into the model's 110°
        datum_count, datum_rad = (min(ends) if sign > 0 else max(ends)), closed_rad
    else:
        datum_count, datum_rad = sum(ends) / 2, 0.0
    zero_count = datum_count - sign * (datum_rad + joint.trim_rad) / RAD_PER_COUNT
    return zero_count, sign, abs(ends[1] - ends[0])


def _pendulum_map(rig: Rig, servos: Calibration, hanging_count: int) -> JointMap:
    joint = rig.joints[0]
    if not 0 <= hanging_count <= MAX_COUNT:
        raise BenchError(
            f"{joint.name}: servo {joint.servo_id} reads {hanging_count}, outside 0..{MAX_COUNT}, "
            "so it is counting whole turns. Clear bit 4 of its Phase register (18), "
            "then power-cycle it"
        )
    joint_map = _counted_map(rig, servos, [hanging_count])
    low, high = joint_map.min_count[0], joint_map.max_count[0]
    if not low <= hanging_count <= high:
        raise BenchError(
            f"{joint.name}: it hangs at count {hanging_count}, but may only move in {low}..{high}. "
            f"Reset servo {joint.servo_id}'s limits (registers 9 and 11) to 0 and {MAX_COUNT}, or "
            "remount the rod so that it hangs near 2048"
        )
    return joint_map


def _counted_map(rig: Rig, servos: Calibration, zero_counts: Sequence[int]) -> JointMap:
    """The map of a rig whose readings at zero are known without a calibration."""
    zeros, limits = [], []
    for joint, servo, count in zip(rig.joints, servos.joints, zero_counts, strict=True):
        zeros.append(count - joint.sign * joint.trim_rad / RAD_PER_COUNT)
        limits.append(_cut(*_model_limits(joint, zeros[-1], joint.sign), servo))
    return JointMap(
        names=rig.joint_names,
        zero_count=tuple(zeros),
        direction=tuple(joint.sign for joint in rig.joints),
        min_count=tuple(low for low, _ in limits),
        max_count=tuple(high for _, high in limits),
    )


def _model_limits(joint: RigJoint, zero_count: float, sign: int) -> tuple[int, int]:
    """The whole counts inside the joint's range. Rounding first keeps an end that is on one."""
    ends = [round(zero_count + sign * angle / RAD_PER_COUNT, 6) for angle in joint.range_rad]
    return math.ceil(min(ends)), math.floor(max(ends))


def _cut(low: int, high: int, servo: JointCalibration) -> tuple[int, int]:
    """Narrow limits to the encoder's seam and to what the servo itself would clamp a goal to."""
    floor, ceiling = servo.range_min, servo.range_max
    cut = max(low, floor, 0), min(high, ceiling, MAX_COUNT)
    if cut[0] >= cut[1]:
        raise BenchError(
            f"{servo.name}: servo {servo.servo_id}'s limits {floor}..{ceiling} leave nothing of "
            f"the joint's range, which is {low}..{high} in counts. Widen range_deg in the rig "
            "file, or the servo's limits (registers 9 and 11)"
        )
    return cut
