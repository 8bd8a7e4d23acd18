"""LeRobot's calibration of an arm, from a file in either of its formats or from the servos."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from so_bench.errors import FileError
from so_bench.files import Schema, lower_keys, parse, read_json, unknown
from so_bench.rig.encoder import COUNTS_PER_TURN, MAX_COUNT
from so_bench.rig.travel import LEADER_TRIGGER_BELOW_DEG, LIFTING_JOINTS, find_doubt, find_fault

if TYPE_CHECKING:
    from so_bench.rig.rig import Rig

ARM_JOINTS = ("shoulder_pan", "shoulder_lift", "elbow_flex", "wrist_flex", "wrist_roll", "gripper")

# Old LeRobot's zero is the arm stretched out: new lift = 90° - old, new elbow = old - 90°.
_OLD_TO_NEW = {"shoulder_lift": (-1, 1024), "elbow_flex": (1, -1024)}

LEADER_FINDING = (
    "this is a leader arm's calibration, going by its name; so_bench drives followers, so give "
    "the follower's file"
)


class HostZero(Schema):
    """What an old file has the host apply: angle = direction · (count - zero_count).

    The gripper's `zero_count` is the closed jaw, and its `open_count` is LeRobot's 100.
    """

    zero_count: float
    direction: Literal[1, -1]
    open_count: float | None = None


class JointCalibration(Schema):
    """Registers 31, 9 and 11 of one servo, in counts. An old file leaves them at their defaults."""

    name: str
    servo_id: int
    homing_offset: int = 0
    range_min: int = 0
    range_max: int = MAX_COUNT
    drive_mode: int = 0
    host: HostZero | None = None

    @property
    def travel_deg(self) -> float:
        return (self.range_max - self.range_min) * 360 / COUNTS_PER_TURN

    @property
    def is_unlimited(self) -> bool:
        """Whether the limits are as the factory left them."""
        return (self.range_min, self.range_max) == (0, MAX_COUNT)


class Calibration(Schema):
    """One entry per joint, in the rig's order. `origin` names the file, for messages."""

    origin: str
    joints: tuple[JointCalibration, ...]

    @classmethod
    def from_servos(
        cls,
        rig: "Rig",
        homing_offset: Sequence[int],
        range_min: Sequence[int],
        range_max: Sequence[int],
    ) -> "Calibration":
        """What LeRobot stored in registers 31 (decoded), 9 and 11, each in joint order."""
        rows = zip(rig.joints, homing_offset, range_min, range_max, strict=True)
        joints = tuple(
            JointCalibration(
                name=joint.name,
                servo_id=joint.servo_id,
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
        names = {joint.name for joint in self.joints if find_fault(joint)}
        if names.intersection(LIFTING_JOINTS):
            names.update(LIFTING_JOINTS)
        return tuple(joint.name for joint in self.joints if joint.name in names)

    def caveats(self) -> list[str]:
        """The faults, what they cost, and the doubts: for whoever reads the arm's angles."""
        caveats = self.faults()
        if caveats:
            caveats.append(f"not scored, for want of a zero: {', '.join(self.unscorable())}")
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


def load_calibration(path: Path | str) -> Calibration:
    """Read a LeRobot calibration of a six-motor arm. `faults()` says whether it can be used."""
    path = Path(path)
    content = read_json(path)
    if not isinstance(content, Mapping) or not content:
        raise FileError(f"{path}: not a LeRobot calibration, which has an entry for each joint")
    is_old = any(key.strip().lower() in _OldFile.model_fields for key in content)
    joints = _read_old(content, path) if is_old else _read_current(content, path)
    return Calibration(origin=str(path), joints=joints)


def is_leader(calibration: Calibration) -> bool:
    """Whether the file is named like a leader's, and its gripper does not say otherwise."""
    path = Path(calibration.origin.lower())
    name = path.name if "leader" in path.name or "follower" in path.name else path.parent.name
    gripper = calibration.joint("gripper")
    has_jaw = not gripper.host and gripper.travel_deg >= LEADER_TRIGGER_BELOW_DEG
    return "leader" in name and "follower" not in name and not has_jaw


def _match_joints(motors: Sequence[str], path: Path) -> list[int]:
    """Where each of the arm's joints is among a file's motors."""
    names = [motor.strip().lower() for motor in motors]
    extra = [name for name in names if name not in ARM_JOINTS]
    problems = [f"{name} appears twice" for name in ARM_JOINTS if names.count(name) > 1]
    problems += [f"{name} is missing" for name in ARM_JOINTS if name not in names]
    problems += [unknown("joint", name, ARM_JOINTS) for name in extra[:1]]
    if len(names) != len(ARM_JOINTS):
        problems.insert(0, f"{len(names)} motors where an SO-100 or SO-101 has {len(ARM_JOINTS)}")
    if problems:
        raise FileError(f"{path}: {'; '.join(problems)}")
    return [names.index(name) for name in ARM_JOINTS]


def _read_current(content: Mapping[str, Any], path: Path) -> tuple[JointCalibration, ...]:
    entries = [parse(_CurrentEntry, entry, f"{path}: {key}") for key, entry in content.items()]
    joints: dict[int, JointCalibration] = {}
    for name, index in zip(ARM_JOINTS, _match_joints(list(content), path), strict=True):
        entry = entries[index]
        if entry.id in joints:
            raise FileError(f"{path}: {joints[entry.id].name} and {name} both have id {entry.id}")
        registers = entry.model_dump(exclude={"id"})
        joints[entry.id] = JointCalibration(name=name, servo_id=entry.id, **registers)
    return tuple(joints.values())


def _read_old(content: Mapping[str, Any], path: Path) -> tuple[JointCalibration, ...]:
    file = parse(_OldFile, content, path)
    indices = _match_joints(file.motor_names, path)
    return tuple(
        JointCalibration(name=name, servo_id=servo_id, host=_host_zero(file, name, index, path))
        for servo_id, (name, index) in enumerate(zip(ARM_JOINTS, indices, strict=True), start=1)
    )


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
    drive = -1 if file.drive_mode[index] else 1
    scale, shift = _OLD_TO_NEW.get(name, (1, 0))
    zero_count = -drive * (file.homing_offset[index] + scale * shift)
    return HostZero(zero_count=zero_count % COUNTS_PER_TURN, direction=1 if drive == scale else -1)
