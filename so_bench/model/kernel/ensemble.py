"""Steps the band's ensemble: single joints under a simulation's loads, each changed in one way."""

import math
from typing import Annotated, Any, NamedTuple

from so_bench.model.kernel.alone import Load, advance_alone, lone_encoder, put_under
from so_bench.model.kernel.layout import Array, Floats1, Floats2
from so_bench.model.kernel.loads import Links, share_of
from so_bench.model.kernel.physics import Physics, encoder, external_torque, find_pushes
from so_bench.model.servo import SERVO, Servo, stiffness

Members = Annotated[Any, Array(SERVO, 2)]  # (joints, members), the nominal one first

_LEAST_STIFFNESS = 1e-3  # N m/rad


class Ensemble(NamedTuple):
    """Without a band, `members` has no rows."""

    members: Members
    links: Links
    # (members, causes): what a member's squared distance from the nominal adds to each sensitivity
    weights: Floats2
    spread: Floats2  # (joints, causes and the floor), as `band.as_row` gives it


def _copy_settings(source: Servo, member: Servo) -> None:
    member.supply, member.p, member.i, member.d = source.supply, source.p, source.i, source.d
    member.acceleration, member.speed_limit = source.acceleration, source.speed_limit
    member.duty_limit, member.dead_band = source.duty_limit, source.dead_band
    member.startup_duty = source.startup_duty


def _load(physics: Physics, links: Links, joint: int) -> Load:
    slope = inertia = 0.0
    for body in range(len(links.body_mass)):
        share = share_of(links, joint, body)
        slope += share[1]
        inertia += share[2]
    return external_torque(physics, joint), slope, inertia, encoder(physics, joint)


def catch_up(
    ensemble: Ensemble, physics: Physics, since_s: float, sensitivity: Floats2, band_rad: Floats1
) -> None:
    """Follow `physics` from `since_s`, and fill in each joint's sensitivities and half width."""
    if len(ensemble.members):
        find_pushes(physics)
    duration_s, causes = physics.engine.time[0] - since_s, sensitivity.shape[1]
    for joint in range(len(ensemble.members)):
        servo, members, row = physics.servos[joint], ensemble.members[joint], sensitivity[joint]
        load = _load(physics, ensemble.links, joint)
        for member in members:
            _copy_settings(servo, member)
            put_under(member, load)
        if duration_s > 0:
            advance_alone(members, since_s, duration_s)
        row.fill(0.0)
        for k in range(len(members)):
            distance = lone_encoder(members[k]) - lone_encoder(members[0])
            for cause in range(causes - 1):
                row[cause] += distance * distance * ensemble.weights[k, cause]
        pushed_nm = physics.pushed_nm[physics.addresses[joint, 1]]
        row[causes - 1] = (pushed_nm / max(stiffness(servo), _LEAST_STIFFNESS)) ** 2
        variance = ensemble.spread[joint, causes] ** 2
        for cause in range(causes):
            variance += row[cause] * ensemble.spread[joint, cause] ** 2
        band_rad[joint] = math.sqrt(variance)
