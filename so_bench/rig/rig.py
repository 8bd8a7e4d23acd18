"""A rig: a mechanism, the servos that drive it, and the poses it rests and works in."""

from typing import Literal, Self

from pydantic import Field, model_validator

from so_bench.bus.servo_type import ServoType
from so_bench.errors import BenchError
from so_bench.files import Schema, parse, unknown
from so_bench.rig.calibration import Calibration
from so_bench.rig.description import Description, Name, describe_pendulum
from so_bench.rig.directions import MIRRORED_FINDING, axes_at_zero, mirrored_joints

Kind = Literal["pendulum", "so101", "so100"]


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


class RigJoint(Schema):
    """One servo and the hinge of the same name: angle = sign · calibrated angle + trim.

    `range_rad` is the model's range; a real arm's limits come from its calibration. Sweeps start
    from `ready_rad`, and an arm without torque rests at `folded_rad`.
    """

    name: Name
    servo_id: int = Field(ge=0, le=253)
    servo: ServoType | None = None  # None leaves it to what the servo reports
    sign: Literal[1, -1] = 1
    trim_rad: float = 0.0
    is_gripper: bool = False
    max_speed_rad_s: float = Field(default=3.0, gt=0)
    range_rad: tuple[float, float]
    ready_rad: float = 0.0
    folded_rad: float = 0.0


class Rig(Schema):
    """Everything known about a rig before its bus is opened. It refers to no other file.

    `unscored` names the joints that the model cannot follow, in a rig that is only watched. The
    shadow takes their angles from the readings while `contact` is set, and goes on with the rest.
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

    @property
    def joint_names(self) -> tuple[str, ...]:
        """The order of every per-joint array."""
        return tuple(joint.name for joint in self.joints)

    @property
    def design(self) -> str:
        """Which robot this is a unit of. Models, baselines and bags are matched to rigs by it."""
        return self.kind

    @property
    def is_arm(self) -> bool:
        """For released programs. The properties below say what matters about a rig."""
        return self.kind != "pendulum"

    @property
    def falls_when_limp(self) -> bool:
        """Whether torque may go off only at rest."""
        return self.pendulum is None

    @property
    def parking(self) -> Literal["fold", "hang"]:
        """Back through the ready pose to where it rested, or straight to angle zero."""
        return "fold" if self.pendulum is None else "hang"

    @property
    def uses_calibration(self) -> bool:
        """Whether its zeros and limits come from a LeRobot calibration."""
        return self.pendulum is None

    @property
    def family(self) -> Literal["arm", "pendulum"]:
        """Which of the shipped sweeps and limits suit it."""
        return "arm" if self.pendulum is None else "pendulum"

    def caveats(self) -> list[str]:
        """Joints that a user's model turns the wrong way, unless `sign` makes up for it."""
        mirrored = mirrored_joints(axes_at_zero(self.description))
        return [
            f"{joint.name}: {MIRRORED_FINDING}"
            for joint in self.joints
            if joint.name in mirrored and joint.sign == 1
        ]

    def with_pendulum(self, mass_kg: float, length_m: float, arm_mass_kg: float) -> "Rig":
        """The same servo under another load, as each pendulum log states its own."""
        if self.pendulum is None:
            raise BenchError(f"rig {self.name!r} is an arm; a pendulum needs --rig pendulum")
        load = {"mass_kg": mass_kg, "length_m": length_m, "arm_mass_kg": arm_mass_kg}
        pendulum = parse(Pendulum, self.pendulum.model_dump() | load, "pendulum")
        return self.model_copy(update={"pendulum": pendulum, "description": pendulum.describe()})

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
        if sorted(self.joint_names) != sorted(hinges):
            raise ValueError(f"each of the hinges {', '.join(hinges)} needs exactly one servo")
        return self
