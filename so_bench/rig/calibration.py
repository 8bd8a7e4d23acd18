"""LeRobot's calibration of an arm, from a file in either of its formats or from the servos."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Protocol, Self

from pydantic import Field, model_validator

from so_bench.errors import FileError
from so_bench.files import Schema, lower_keys, parse, read_json, unknown
from so_bench.rig.encoder import COUNTS_PER_TURN, MAX_COUNT
from so_bench.rig.travel import (
    LEADER_TRIGGER_BELOW_DEG,
    HostZero,
    JointCalibration,
    ServoJoint,
    find_doubt,
    find_fault,
)

ARM_JOINTS = ("shoulder_pan", "shoulder_lift", "elbow_flex", "wrist_flex", "wrist_roll", "gripper")
# A LeKiwi's file has arm_shoulder_pan and so on, and three wheels such as base_left_wheel.
_LEKIWI_ARM, _LEKIWI_WHEEL = "arm_", "_wheel"

# Old LeRobot's zero is the arm stretched out: new lift = 90° - old, new elbow = old - 90°.
_OLD_TO_NEW = {"shoulder_lift": (-1, 1024), "elbow_flex": (1, -1024)}

LEADER_FINDING = (
    "this is a leader arm's calibration, going by its name; so_bench drives followers, so give "
    "the follower's file"
)


class _Rig(Protocol):
    @property
    def joints(self) -> Sequence[ServoJoint]: ...


class Calibration(Schema):
    """One entry per joint, in the rig's order. `origin` names the file, for messages.

    `other_servos` has the IDs of the file's other motors, by name. They are never written to.
    """

    origin: str
    joints: tuple[JointCalibration, ...]
    other_servos: dict[str, int] = Field(default_factory=dict)

    @classmethod
    def from_servos(
        cls,
        rig: _Rig,
        homing_offset: Sequence[int],
        range_min: Sequence[int],
        range_max: Sequence[int],
    ) -> "Calibration":
        """What LeRobot stored in registers 31 (decoded), 9 and 11, each in joint order."""
        rows = zip(rig.joints, homing_offset, range_min, range_max, strict=True)
        joints = tuple(
            joint.calibrated(
                homing_offset=int(offset),
                range_min=int(low),
                range_max=int(high) if low or high else MAX_COUNT,  # Both 0 means no limits.
            )
            for joint, offset, low, high in rows
        )
        return cls(origin="the servos", joints=joints)

    @property
    def is_old_format(self) -> bool:
        """Whether the host applies this calibration, as LeRobot did until June 2025."""
        return any(joint.host for joint in self.joints)

    def joint(self, name: str) -> JointCalibration:
        return {joint.name: joint for joint in self.joints}[name]

    def faults(self) -> list[str]:
        """What makes this calibration unusable, each naming its joint."""
        return [f"{joint.name}: {fault}" for joint in self.joints if (fault := find_fault(joint))]

    def doubts(self) -> list[str]:
        """What is usable but unlike any healthy follower, each naming its joint."""
        sound = (joint for joint in self.joints if not find_fault(joint))
        return [f"{joint.name}: {doubt}" for joint in sound if (doubt := find_doubt(joint))]

    def unscorable(self) -> tuple[str, ...]:
        """The joints with a fault, and those whose load depends on the angle of one."""
        loads_unknown = any(joint.lifts and find_fault(joint) for joint in self.joints)
        return tuple(
            each.name for each in self.joints if find_fault(each) or (each.lifts and loads_unknown)
        )

    def caveats(self) -> list[str]:
        """The faults, what they cost, and the doubts: for whoever reads the arm's angles."""
        caveats = self.faults()
        if caveats:
            caveats.append(
                f"not scored, because a joint's zero is unknown: {', '.join(self.unscorable())}"
            )
        return caveats + self.doubts()


class _CurrentEntry(Schema):
    id: int = Field(ge=0, le=253)
    drive_mode: int = Field(ge=0, le=1)
    homing_offset: int = Field(ge=-MAX_COUNT, le=MAX_COUNT)
    range_min: int = Field(ge=-32767, le=32767)
    range_max: int = Field(ge=-32767, le=32767)

    @model_validator(mode="before")
    @classmethod
    def _drop_added_keys(cls, entry: Any) -> Any:
        """Other programs add keys of their own. With all of LeRobot's there, none is a slip."""
        if isinstance(entry, Mapping) and cls.model_fields.keys() <= lower_keys(entry).keys():
            return {key: lower_keys(entry)[key] for key in cls.model_fields}
        return entry


class _OldFile(Schema):
    motor_names: tuple[str, ...]
    homing_offset: tuple[float, ...]
    drive_mode: tuple[Annotated[int, Field(ge=-1, le=1)], ...]
    start_pos: tuple[float, ...]
    end_pos: tuple[float, ...]
    calib_mode: tuple[str, ...]

    @model_validator(mode="after")
    def _check_lengths(self) -> Self:
        for key, values in self:
            if len(values) != len(self.motor_names):
                raise ValueError(f"{key}: {len(values)} values for {len(self.motor_names)} motors")
        return self


def load_calibration(path: Path | str, joints: Sequence[ServoJoint] = ()) -> Calibration:
    """Read the LeRobot calibration of `joints`, by default an SO arm's.

    `faults()` says whether it can be used.
    """
    path = Path(path)
    content = read_json(path)
    if not isinstance(content, Mapping) or not content:
        raise FileError(f"{path}: not a LeRobot calibration, which has an entry for each joint")
    joints = joints or [ServoJoint(name=name, servo_id=0) for name in ARM_JOINTS]
    is_old = any(key.strip().lower() in _OldFile.model_fields for key in content)
    return (_read_old if is_old else _read_current)(content, joints, path)


def is_leader(calibration: Calibration) -> bool:
    """Whether the file is named like a leader's, and its gripper does not say otherwise."""
    path = Path(calibration.origin.lower())
    name = path.name if "leader" in path.name or "follower" in path.name else path.parent.name
    has_jaw = any(
        each.name == "gripper" and not each.host and each.travel_deg >= LEADER_TRIGGER_BELOW_DEG
        for each in calibration.joints
    )
    return "leader" in name and "follower" not in name and not has_jaw


def _match_joints(motors: Sequence[str], joints: Sequence[ServoJoint], path: Path) -> list[int]:
    """Where each of `joints` is among a file's motors."""
    wanted = [joint.name.lower() for joint in joints]
    names = [motor.strip().lower() for motor in motors]
    names = [name if name in wanted else name.removeprefix(_LEKIWI_ARM) for name in names]
    problems = [f"{name} appears twice" for name in wanted if names.count(name) > 1]
    problems += [f"{name} is missing" for name in wanted if name not in names]
    # A rig may drive part of a robot, but an arm with a further joint is no SO arm.
    if tuple(wanted) == ARM_JOINTS:
        own = [name for name in names if not name.endswith(_LEKIWI_WHEEL)]
        problems += [unknown("joint", name, wanted) for name in own if name not in wanted][:1]
        if len(own) != len(wanted):
            problems.insert(0, f"{len(own)} motors where an SO-100 or SO-101 has {len(wanted)}")
    if problems:
        raise FileError(f"{path}: {'; '.join(problems)}")
    return [names.index(name) for name in wanted]


def _read_current(
    content: Mapping[str, Any], joints: Sequence[ServoJoint], path: Path
) -> Calibration:
    motors = list(content)
    entries = [parse(_CurrentEntry, content[motor], f"{path}: {motor}") for motor in motors]
    indices = _match_joints(motors, joints, path)
    ids = [entry.id for entry in entries]
    for index, servo_id in enumerate(ids):
        if (first := ids.index(servo_id)) != index:
            raise FileError(f"{path}: {motors[first]} and {motors[index]} both have id {servo_id}")
    own = tuple(
        joint.calibrated(servo_id=ids[index], **entries[index].model_dump(exclude={"id"}))
        for joint, index in zip(joints, indices, strict=True)
    )
    others = {motor: ids[index] for index, motor in enumerate(motors) if index not in indices}
    return Calibration(origin=str(path), joints=own, other_servos=others)


def _read_old(content: Mapping[str, Any], joints: Sequence[ServoJoint], path: Path) -> Calibration:
    if tuple(joint.name for joint in joints) != ARM_JOINTS:
        raise FileError(f"{path}: LeRobot's old format is read for SO arms only; calibrate again")
    file = parse(_OldFile, content, path)
    rows = enumerate(zip(joints, _match_joints(file.motor_names, joints, path), strict=True), 1)
    own = tuple(
        joint.calibrated(servo_id=servo_id, host=_host_zero(file, joint.name, index, path))
        for servo_id, (joint, index) in rows
    )
    return Calibration(origin=str(path), joints=own)


def _host_zero(file: _OldFile, name: str, index: int, path: Path) -> HostZero:
    mode, wanted = file.calib_mode[index], "LINEAR" if name == "gripper" else "DEGREE"
    if mode.strip().upper() != wanted:
        raise FileError(f"{path}: {name}: calib_mode is {mode!r}, expected {wanted!r}")
    if name == "gripper":
        closed, opened = file.start_pos[index], file.end_pos[index]
        if closed == opened:
            raise FileError(f"{path}: gripper: start_pos and end_pos are both {closed:g}")
        return HostZero(
            zero_count=closed, direction=1 if opened > closed else -1, open_count=opened
        )
    # LeRobot reverses on any non-zero drive mode, and its automatic calibration writes -1.
    # Many old files have one on wrist_roll. If the real arm disagrees, its rig file needs sign: -1.
    drive = -1 if file.drive_mode[index] else 1
    scale, shift = _OLD_TO_NEW.get(name, (1, 0))
    zero_count = -drive * (file.homing_offset[index] + scale * shift)
    return HostZero(zero_count=zero_count % COUNTS_PER_TURN, direction=1 if drive == scale else -1)
