"""The band: how far from the shadow a healthy rig may be, given what is uncertain about it.

An ensemble runs beside the shadow, with friction, supply and delay each probed on its own. Its
members are single joints under the shadow's loads, so all of them cost less than one more MuJoCo.

The band adds five causes and a floor in quadrature: those three, the give under a modelled contact,
and an allowance while the arm is folded or its tip is near the table, where a real one may rest.
"""

import math

import mujoco
import numpy as np
from numba import float64

from so_bench.arrays import Floats, Ints
from so_bench.model import lone_joint
from so_bench.model.jit import compiled, inlined, reads, writes
from so_bench.model.loads import Links
from so_bench.model.parameters import ServoModel, ServoParameters, Spread
from so_bench.model.plant import Plant
from so_bench.model.records import write_parameters
from so_bench.model.servo import SERVO, Servo, Servos, stiffness
from so_bench.rig.mjcf import TOOL_SITE
from so_bench.rig.rig import Rig

COVERAGE = 0.9
CAUSES = 5  # friction, supply, delay, contact, resting
_PROBED, _CONTACT, _RESTING = 3, 3, 4  # how many of them have members, and the others' columns
PROBE = Spread(friction=0.3, supply=0.08, delay_s=0.005)

_LEAST_STIFFNESS = 1e-3  # N m/rad


def with_supply_scaled(parameters: ServoParameters, scale: float) -> ServoParameters:
    """The same servo on `scale` times the voltage: kt/R grows, and the back-EMF's kt²/R stays."""
    changes = {
        "kt": parameters.kt / scale,
        "resistance": parameters.resistance / scale**2,
        "kp": parameters.kp * scale,
    }
    return parameters.model_copy(update=changes)


def _members_of(nominal: ServoParameters) -> list[ServoParameters]:
    return [
        nominal,
        *(nominal.with_friction_scaled(1 + sign * PROBE.friction) for sign in (-1, 1)),
        *(with_supply_scaled(nominal, 1 + sign * PROBE.supply) for sign in (-1, 1)),
        nominal.model_copy(update={"command_delay": nominal.command_delay + PROBE.delay_s}),
    ]


# rad² per unit² of friction, supply and delay, for each rad² that a member is from the nominal.
_WEIGHTS = np.array(
    [[0, 0, 0], [0.5, 0, 0], [0.5, 0, 0], [0, 0.5, 0], [0, 0.5, 0], [0, 0, 1]]
) / np.square([PROBE.friction, PROBE.supply, PROBE.delay_s])


def as_row(spread: Spread) -> Floats:
    """The causes, and then the floor."""
    return np.array([value for _, value in spread])


def half_width(sensitivity: Floats, spread: Floats) -> Floats:
    """In rad. `spread` is `as_row`'s, and the causes add in quadrature."""
    return np.asarray(np.sqrt((sensitivity * spread[..., :-1] ** 2).sum(-1) + spread[..., -1] ** 2))


def interval_score(error: Floats, half_width_rad: Floats | float) -> Floats:
    """Width plus a penalty for each miss (Gneiting and Raftery, 2007). Lower is better."""
    miss = np.maximum(np.abs(error) - half_width_rad, 0)
    return np.asarray(2 * half_width_rad + 2 / (1 - COVERAGE) * miss)


class Ensemble:
    """Follows `plant`. Send its members the goals that the plant gets.

    Attributes:
        members: servos as (joints, members), the nominal one first.
        sensitivity: (joints, causes) at the last tick, as `half_width` takes it.
    """

    def __init__(self, plant: Plant, rig: Rig, model: ServoModel) -> None:
        joint_names, self._tool = rig.joint_names, plant.model.site(TOOL_SITE).id
        self._table_m = -math.inf if rig.table_height_m is None else rig.table_height_m
        self._plant, self._links = plant, Links(plant.model, joint_names)
        parameters = [each for name in joint_names for each in _members_of(model.for_joint(name))]
        self.members = np.zeros((len(joint_names), len(_WEIGHTS)), SERVO)
        write_parameters(self.members.reshape(-1), parameters, model.without_network())
        self._spread = np.array([as_row(model.spread.get(name, Spread())) for name in joint_names])
        self.sensitivity = np.zeros((len(joint_names), CAUSES))

    def restart(self) -> None:
        """Start over where the plant is, at rest and with torque off."""
        for members, position in zip(self.members, self._plant.position, strict=True):
            for member in members:
                lone_joint.restart_alone(member, position)

    def place(self, joints: Ints, position: Floats, velocity: Floats) -> None:
        _place(self.members, joints, position, velocity)

    def catch_up(self, since_s: float) -> Floats:
        """Advance from `since_s` to the plant's time. Returns each joint's half width in rad."""
        bank, data, width_rad = self._plant.bank, self._plant.data, np.empty(len(self.members))
        bank.find_pushes()
        mujoco.mj_kinematics(self._plant.model, data)
        loads = (bank.position, data.qfrc_bias, bank.pushed_nm, self._links.shares(data))
        _advance(self.members, bank.servos, *loads, since_s, data.time - since_s)
        # The simulation has no table, so where its tip goes through, the real one may rest on it.
        self.sensitivity[:, _RESTING] = data.site_xpos[self._tool, 2] < self._table_m
        _measure(
            self.members, bank.servos, bank.pushed_nm, self._spread, self.sensitivity, width_rad
        )
        return width_rad


@compiled(writes(SERVO, 2), reads(int), reads(float), reads(float))
def _place(members: Servos, joints: Ints, position: Floats, velocity: Floats) -> None:
    for k in range(len(joints)):
        for member in members[joints[k]]:
            lone_joint.place_alone(member, position[k], velocity[k])


@inlined
def _copy_settings(source: Servo, member: Servo) -> None:
    member.supply, member.p, member.i, member.d = source.supply, source.p, source.i, source.d
    member.acceleration, member.speed_limit = source.acceleration, source.speed_limit
    member.duty_limit, member.dead_band = source.duty_limit, source.dead_band
    member.startup_duty = source.startup_duty


@compiled(writes(SERVO, 2), writes(SERVO), *[reads(float)] * 3, reads(float, 3), float64, float64)
def _advance(
    members: Servos,
    servos: Servos,
    position: Floats,
    qfrc_bias: Floats,
    pushed_nm: Floats,
    shares: Floats,
    since_s: float,
    duration_s: float,
) -> None:
    """Step each joint's members with the settings of its servo, under the plant's load."""
    for joint in range(len(servos)):
        servo, slope, inertia = servos[joint], 0.0, 0.0
        for body in range(shares.shape[1]):
            slope += shares[joint, body, 1]
            inertia += shares[joint, body, 2]
        load = (pushed_nm[servo.dof] - qfrc_bias[servo.dof], slope, inertia, position[joint])
        for member in members[joint]:
            _copy_settings(servo, member)
            lone_joint.put_under(member, load)
        if duration_s > 0:
            lone_joint.advance_alone(members[joint], since_s, duration_s)


@compiled(
    writes(SERVO, 2), writes(SERVO), reads(float), reads(float, 2), writes(float, 2), writes(float)
)
def _measure(
    members: Servos,
    servos: Servos,
    pushed_nm: Floats,
    spread: Floats,
    sensitivity: Floats,
    width_rad: Floats,
) -> None:
    """Fill in the sensitivities other than resting, and the `half_width` that they give."""
    for joint in range(len(servos)):
        servo, row = servos[joint], sensitivity[joint]
        nominal_rad = lone_joint.lone_encoder(members[joint, 0])
        for cause in range(_PROBED):
            row[cause] = 0.0
            for k in range(len(_WEIGHTS)):
                distance = lone_joint.lone_encoder(members[joint, k]) - nominal_rad
                row[cause] += distance * distance * _WEIGHTS[k, cause]
        row[_CONTACT] = (pushed_nm[servo.dof] / max(stiffness(servo), _LEAST_STIFFNESS)) ** 2
        variance = spread[joint, CAUSES] ** 2
        for cause in range(CAUSES):
            variance += row[cause] * spread[joint, cause] ** 2
        width_rad[joint] = math.sqrt(variance)
