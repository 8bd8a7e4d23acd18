"""A rig: a mechanism, the servos that drive it, and the poses it rests and works in."""

import hashlib
from collections.abc import Collection
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from so_bench.bus.servo_type import ServoType
from so_bench.errors import BenchError
from so_bench.files import Schema, parse, unknown
from so_bench.rig.calibration import Calibration
from so_bench.rig.description import Description, Name, describe_pendulum
from so_bench.rig.directions import MIRRORED_FINDING, axes_at_zero, mirrored_joints
from so_bench.rig.rig_file import Family, Kind, Parking, shipped_file
from so_bench.rig.travel import ServoJoint, as_on_so101
from so_bench.rig.unit import Unit

_NO_LIMITS = "the model gives the joint no limits, as with a URDF's `continuous`"
_ROUNDED_RAD = np.radians(1)
_OFF_THE_TIE = 0.23  # drawings are full of figures such as 19.05 mm, which could round either way


class Pendulum(Schema):
    """A weight on a rod. `zero_count` is the servo's reading with the rod straight down."""

    mass_kg: float = Field(ge=0)
    length_m: float = Field(gt=0)
    arm_mass_kg: float = Field(ge=0)
    zero_count: int | None = Field(default=None, ge=0, le=4095)

    @model_validator(mode="after")
    def _check_mass(self) -> Self:
        if self.mass_kg + self.arm_mass_kg < 1e-6:
            raise ValueError("mass_kg and arm_mass_kg are both zero; weigh the rod at least")
        return self

    def describe(self) -> Description:
        """The links of this pendulum."""
        return describe_pendulum(self.mass_kg, self.length_m, self.arm_mass_kg)


class RigJoint(ServoJoint):
    """One servo and the hinge of the same name: angle = sign · calibrated angle + trim.

    `range_rad` is the model's range; a real arm's limits come from its calibration. Sweeps start
    from `ready_rad`, and a rig without torque rests at `folded_rad`. `zero_count` is the servo's
    reading at calibrated angle zero, where no LeRobot calibration gives it.
    """

    servo: ServoType | None = None  # None leaves it to what the servo reports
    zero_count: int | None = None
    ros_name: str | None = None  # in another driver's messages, where that is not `name`
    sign: Literal[1, -1] = 1
    trim_rad: float = 0.0
    is_gripper: bool = False
    max_speed_rad_s: float = Field(default=3.0, gt=0)
    range_rad: tuple[float, float]
    ready_rad: float = 0.0
    folded_rad: float = 0.0
    usual_p_gain: int | None = as_on_so101("usual_p_gain", None)  # whatever the other joints have
    at_zero: str | None = as_on_so101("at_zero", None)  # the pose, in words


def _as_shipped(key: str) -> Any:
    """A default from the shipped file of the rig's kind. Older bags do not store these keys."""
    return Field(
        default_factory=lambda given: getattr(shipped_file(given.get("kind", "custom")), key)
    )


class Rig(Schema):
    """Everything known about a rig before its bus is opened. It needs no other file.

    `unscored` names the joints that the model cannot follow, in a rig that is only watched. The
    shadow takes their angles from the readings while `contact` is set, and goes on with the rest.

    Attributes:
        falls_when_limp: whether torque may go off only at rest.
        parking: back through the ready pose to where it was found, or straight to `folded_rad`.
        family: which of the shipped sweeps and limits suit it.
        unchecked: the collisions that its description cannot show, and why.
        unstated: the keys that its file must then give before hardware moves.
        unlimited: the joints that have a range neither in its description nor in its file.
        unit: which one it is, if `so-bench setup` stored it.
    """

    name: Name
    kind: Kind
    description: Description
    joints: tuple[RigJoint, ...] = Field(min_length=1)
    table_height_m: float | None = None
    payload_kg: float = Field(default=0.0, ge=0)
    baud: int = Field(default=1_000_000, gt=0)
    pendulum: Pendulum | None = None
    calibration: Calibration | None = None
    unscored: tuple[str, ...] = ()
    falls_when_limp: bool = _as_shipped("falls_when_limp")
    parking: Parking = _as_shipped("parking")
    family: Family = _as_shipped("family")
    unchecked: tuple[str, ...] = ()
    unstated: tuple[str, ...] = ()
    unlimited: tuple[str, ...] = ()
    unit: Unit | None = None

    @property
    def joint_names(self) -> tuple[str, ...]:
        """The order of every per-joint array."""
        return tuple(joint.name for joint in self.joints)

    @property
    def design(self) -> str:
        """Which robot this is a unit of. Models, baselines and bags are matched to rigs by it."""
        if self.kind != "custom":
            return self.kind
        # To 0.1 mm and 0.1 g, so that a robot's URDF and its MJCF are one design.
        axes = axes_at_zero(self.description)
        first_m = axes[min(axes)].anchor_m
        numbers = [sum(link.mass_kg for link in self.description.links)]
        for name in sorted(axes):
            numbers += [*(axes[name].anchor_m - first_m), *axes[name].direction / 100]
        rounded = np.rint(np.array(numbers) * 1e4 + _OFF_THE_TIE).astype(int).tolist()
        return f"custom-{hashlib.sha256(repr((sorted(axes), rounded)).encode()).hexdigest()[:8]}"

    @property
    def is_arm(self) -> bool:
        """For released programs. The other attributes say what matters about a rig."""
        return self.kind != "pendulum"

    @property
    def uses_calibration(self) -> bool:
        """Whether its zeros come from a LeRobot calibration, and not from its file or hanging."""
        return self.pendulum is None and self.joints[0].zero_count is None

    def caveats(self) -> list[str]:
        """What cannot be checked, and joints that a user's model turns against LeRobot's."""
        hinges = self.description.hinges
        mirrored = mirrored_joints(axes_at_zero(self.description)) if self.uses_calibration else []
        return [
            *(self.unit.caveats(self.name) if self.unit else ()),
            *self.unchecked,
            *(
                f"{name}: {_NO_LIMITS}, so ±180° is assumed; give range_deg"
                for name in self.unlimited
            ),
            *(
                f"{joint.name}: range_deg goes beyond the joint's limits in the model"
                for joint in self.joints
                if self.kind == "custom"
                and (np.subtract(joint.range_rad, hinges[joint.name].range_rad) * [-1, 1]).max()
                > _ROUNDED_RAD
            ),
            *(
                f"{joint.name}: {MIRRORED_FINDING}"
                for joint in self.joints
                if joint.name in mirrored and joint.sign == 1
            ),
        ]

    def hardware_refusal(self) -> str | None:
        """Why only the virtual rig may move on this description, if that is so."""
        if self.unlimited:
            return (
                f"rig {self.name!r}: {', '.join(self.unlimited)}: {_NO_LIMITS}. Before hardware "
                "moves, give range_deg in the rig file: a range in which the joint and its cables "
                "move freely"
            )
        if not self.unstated:
            return None
        return (
            f"rig {self.name!r}: {'; '.join(self.unchecked)}. Before hardware moves, the rig file "
            "must say what is safe. Give each joint range_deg (where it cannot hit anything, "
            "whatever the other joints do), ready_deg (where sweeps start) and folded_deg (its "
            f"rest pose). Missing: {'; '.join(self.unstated)}"
        )

    def with_pendulum(self, mass_kg: float, length_m: float, arm_mass_kg: float) -> "Rig":
        """The same servo under another load, as each pendulum log states its own."""
        if self.pendulum is None:
            raise BenchError(f"rig {self.name!r} is not a pendulum; give --rig pendulum")
        load = {"mass_kg": mass_kg, "length_m": length_m, "arm_mass_kg": arm_mass_kg}
        pendulum = parse(Pendulum, self.pendulum.model_dump() | load, "pendulum")
        return self.model_copy(update={"pendulum": pendulum, "description": pendulum.describe()})

    def with_only(self, names: Collection[str]) -> "Rig":
        """The same rig with its other joints welded at zero."""
        links = tuple(
            link
            if link.hinge and link.hinge.name in names
            else link.model_copy(update={"hinge": None})
            for link in self.description.links
        )
        update: dict[str, Any] = {
            "description": self.description.model_copy(update={"links": links}),
            "joints": tuple(joint for joint in self.joints if joint.name in names),
        }
        if self.calibration:
            kept = tuple(each for each in self.calibration.joints if each.name in names)
            update["calibration"] = self.calibration.model_copy(update={"joints": kept})
        return self.model_copy(update=update)

    @model_validator(mode="after")
    def _check_joints(self) -> Self:
        if (self.kind == "pendulum") != (self.pendulum is not None):
            raise ValueError("a pendulum, and only a pendulum, has the key 'pendulum'")
        hinges = self.description.hinges
        owners: dict[int, str] = {}
        for joint in self.joints:
            if joint.name not in hinges:
                raise ValueError(unknown("joint", joint.name, hinges))
            if joint.servo_id in owners:
                raise ValueError(
                    f"{owners[joint.servo_id]} and {joint.name} both have servo_id "
                    f"{joint.servo_id}; give each servo its own"
                )
            owners[joint.servo_id] = joint.name
        if all(joint.is_gripper for joint in self.joints):
            raise ValueError("every joint grips; leave out `grips` on a rig that is only a jaw")
        if sorted(self.joint_names) != sorted(hinges):
            raise ValueError(f"each of the hinges {', '.join(hinges)} needs exactly one servo")
        return self
