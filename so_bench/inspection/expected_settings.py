"""What the registers that shape a motion hold on a healthy STS3215.

The usual values are the factory's, and those that LeRobot and feetech_ros2_driver leave behind.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from so_bench.bus import registers as reg
from so_bench.bus.registers import Register
from so_bench.rig.rig import RigJoint


@dataclass(frozen=True)
class Expected:
    """One register.

    Attributes:
        effect: what it does, for the user.
        usual: the first is the one to advise, if the other servos give no lead.
        on_gripper: values that a joint which grips may have, whatever the others have.
        varies: new servos differ from each other, so any usual value may stand beside any other.
        is_certain: false if the factory's value has a single source. Servos that all agree are
            then believed instead.
        unusable: values with which the joint cannot follow its goals.
    """

    register: Register
    effect: str
    usual: Sequence[int]
    on_gripper: Sequence[int] = ()
    varies: bool = False
    is_certain: bool = True
    unusable: Sequence[int] = ()

    def common_on(self, joint: RigJoint | None) -> Sequence[int]:
        """The values that this joint may have whatever the others have."""
        if joint and joint.usual_p_gain and self.register == reg.P_GAIN:
            return (joint.usual_p_gain,)
        return self.on_gripper if joint and joint.is_gripper else ()


_STRENGTH = "limits the joint's torque"
_DEAD_BAND = "is the error, in counts, that the servo ignores"
_RAMP = "sets how fast the joint speeds up"
_ACCELERATIONS = (0, 50, 254)
_GOAL_VELOCITIES = (0, 2400)

EXPECTED_SETTINGS = (
    Expected(reg.RESPONSE_LEVEL, "decides whether writes are acknowledged, as LeRobot needs", (1,)),
    Expected(reg.MAX_TEMPERATURE, "is the temperature in °C at which the joint goes limp", (70,)),
    Expected(reg.MAX_TORQUE, f"{_STRENGTH} from each power-up", (1000,), on_gripper=(500,)),
    Expected(reg.UNLOAD_MASK, "picks the faults that cut the motor's power", (44,)),
    Expected(reg.P_GAIN, "sets the joint's stiffness", (16, 32), unusable=(0,)),
    Expected(reg.D_GAIN, "sets the joint's damping", (32,)),
    Expected(reg.I_GAIN, "makes the joint push ever harder against an error", (0,)),
    Expected(reg.STARTUP_FORCE, "is extra duty that the servo adds to overcome friction", (16,)),
    Expected(reg.INTEGRAL_LIMIT, "caps the integral term", (0,)),
    Expected(reg.DEAD_BAND_CW, _DEAD_BAND, (1,)),
    Expected(reg.DEAD_BAND_CCW, _DEAD_BAND, (1,)),
    Expected(
        reg.PROTECTION_CURRENT,
        "is the current at which torque switches off",
        (310, 500, 511),
        on_gripper=(250,),
        varies=True,
    ),
    Expected(reg.ANGULAR_RESOLUTION, "scales every angle", (1,), unusable=range(2, 256)),
    Expected(reg.PROTECTIVE_TORQUE, "is the torque left after an overload", (20,)),
    Expected(reg.PROTECTION_TIME, "is how long an overload may last", (200,)),
    Expected(
        reg.OVERLOAD_THRESHOLD,
        "is the load that counts as an overload",
        (80,),
        on_gripper=(25,),
    ),
    Expected(reg.OVER_CURRENT_TIME, "is how long too high a current may last", (200,)),
    Expected(reg.ACCELERATION, _RAMP, _ACCELERATIONS, on_gripper=_ACCELERATIONS),
    Expected(
        reg.GOAL_VELOCITY,
        "caps the joint's speed",
        _GOAL_VELOCITIES,
        on_gripper=_GOAL_VELOCITIES,
    ),
    Expected(reg.TORQUE_LIMIT, _STRENGTH, (1000,), on_gripper=(500,), unusable=(0,)),
    Expected(
        reg.MOVING_THRESHOLD,
        "is the slowest speed that counts as moving",
        (1, 2),
        varies=True,
        is_certain=False,
    ),
    Expected(reg.DERIVATIVE_WINDOW, "scales the joint's damping", (20,), is_certain=False),
    Expected(reg.VELOCITY_FACTOR, "scales every speed", (50,), is_certain=False),
    Expected(reg.MIN_VELOCITY, "is the joint's slowest speed", (1,), is_certain=False),
    # It goes with the motor and the gearing. From 50 it is above the speeds that drivers ask for.
    Expected(reg.MAX_VELOCITY, "caps the joint's speed", (68, *range(50, 256)), varies=True),
    Expected(reg.MAX_ACCELERATION, _RAMP, (254, 50)),
    # Older LeRobot wrote two bytes at address 85, which zeroed this one.
    Expected(reg.ACCELERATION_MULTIPLIER, _RAMP, (1, 0)),
)
