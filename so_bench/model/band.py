"""The band: how far from the shadow a healthy rig may be, given what is uncertain about it.

An ensemble runs beside the shadow, with friction, supply and delay each probed on its own. Its
members are single joints under the shadow's loads, so all of them cost less than one more MuJoCo.
"""

from collections.abc import Sequence

import numpy as np

from so_bench.arrays import Floats
from so_bench.model import servo
from so_bench.model.kernel.ensemble import Ensemble
from so_bench.model.loads import links_of
from so_bench.model.parameters import ServoModel, ServoParameters, Spread
from so_bench.model.plant import Plant
from so_bench.model.records import write_parameters

COVERAGE = 0.9
CAUSES = 4  # friction, supply, delay, contact
PROBE = Spread(friction=0.3, supply=0.08, delay_s=0.005)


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
    return np.array(
        [spread.friction, spread.supply, spread.delay_s, spread.contact, spread.floor_rad]
    )


def half_width(sensitivity: Floats, spread: Floats) -> Floats:
    """In rad. `spread` is `as_row`'s, and the causes add in quadrature."""
    return np.asarray(np.sqrt((sensitivity * spread[..., :-1] ** 2).sum(-1) + spread[..., -1] ** 2))


def interval_score(error: Floats, half_width_rad: Floats | float) -> Floats:
    """Width plus a penalty for each miss (Gneiting and Raftery, 2007). Lower is better."""
    miss = np.maximum(np.abs(error) - half_width_rad, 0)
    return np.asarray(2 * half_width_rad + 2 / (1 - COVERAGE) * miss)


def ensemble_of(plant: Plant, joint_names: Sequence[str], model: ServoModel) -> Ensemble:
    """For all of the plant's joints, or for none."""
    parameters = [each for name in joint_names for each in _members_of(model.for_joint(name))]
    members = np.zeros(len(parameters), servo.SERVO)
    write_parameters(members, parameters, model)
    spread = np.array([as_row(model.spread.get(name, Spread())) for name in joint_names])
    links = links_of(plant.model, plant.data, joint_names)
    return Ensemble(
        members.reshape(-1, len(_WEIGHTS)), links, _WEIGHTS, spread.reshape(-1, CAUSES + 1)
    )
