"""What the rest of a rig does to each joint, so that a joint can be simulated alone."""

from typing import NamedTuple

from so_bench.model.kernel.calling import Entry
from so_bench.model.kernel.layout import Bools2, Floats1, Floats2, Floats3, Floats4, Ints1
from so_bench.model.kernel.physics import Engine

GRAVITY = (0.0, 0.0, -9.81)  # m/s^2

Vector = tuple[float, float, float]


class Links(NamedTuple):
    """The bodies that each joint carries, and MuJoCo's arrays of their masses and poses."""

    joint_ids: Ints1
    carries: Bools2  # (joints, bodies)
    body_mass: Floats1
    body_inertia: Floats2
    xanchor: Floats2
    xaxis: Floats2
    xipos: Floats2
    ximat: Floats2


def _row(array: Floats2, row: int) -> Vector:
    return array[row, 0], array[row, 1], array[row, 2]


def _dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


def _cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


def _axis(links: Links, joint: int) -> Vector:
    return _row(links.xaxis, links.joint_ids[joint])


def _lever(links: Links, joint: int, body: int) -> Vector:
    """How a centre of mass moves as a joint that carries it turns, in m/rad."""
    centre, anchor = _row(links.xipos, body), _row(links.xanchor, links.joint_ids[joint])
    arm = (centre[0] - anchor[0], centre[1] - anchor[1], centre[2] - anchor[2])
    return _cross(_axis(links, joint), arm)


def _slope(lever: Vector, axis: Vector, mass_kg: float) -> float:
    """How gravity's torque changes as what `lever` moves turns about `axis`, in N m/rad."""
    return _dot(lever, _cross(GRAVITY, axis)) * mass_kg


def share_of(links: Links, joint: int, body: int) -> Vector:
    """A body's load on a joint: gravity in N m, its slope in N m/rad, and inertia in kg m^2."""
    if not links.carries[joint, body]:
        return 0.0, 0.0, 0.0
    lever, axis, mass_kg = _lever(links, joint, body), _axis(links, joint), links.body_mass[body]
    rotation, spin = links.ximat[body], 0.0
    for k in range(3):
        along = _dot(axis, (rotation[k], rotation[3 + k], rotation[6 + k]))
        spin += along * along * links.body_inertia[body, k]
    gravity_nm = _dot(lever, GRAVITY) * mass_kg
    return gravity_nm, _slope(lever, axis, mass_kg), _dot(lever, lever) * mass_kg + spin


def _turning(links: Links, joint: int, turned: int) -> float:
    """d(gravity's torque on `joint`) / d(angle of `turned`), in N m/rad. Joints go outwards."""
    outer, axis, total = max(joint, turned), _axis(links, min(joint, turned)), 0.0
    for body in range(len(links.body_mass)):
        if links.carries[joint, body] and links.carries[turned, body]:
            total += _slope(_lever(links, outer, body), axis, links.body_mass[body])
    return total


@Entry
def survey(
    engine: Engine,
    links: Links,
    unit_links: Links,
    qpos: Floats1,
    qvel: Floats1,
    qacc: Floats1,
    motion: Floats3,
    torques_nm: Floats2,
    shares: Floats4,
    turning: Floats3,
) -> None:
    """Go through `motion`, (samples, 3, dofs) of position, velocity and acceleration.

    Fills in the torques that it takes, each body's `share_of` with the masses of `unit_links` as
    (samples, joints, bodies, 3), and `_turning` as (samples, joints, turned joints).
    """
    for k in range(len(motion)):
        for dof in range(len(qpos)):
            qpos[dof], qvel[dof], qacc[dof] = (
                motion[k, 0, dof],
                motion[k, 1, dof],
                motion[k, 2, dof],
            )
        engine.mj_kinematics(engine.model, engine.data)
        engine.mj_comPos(engine.model, engine.data)
        engine.mj_comVel(engine.model, engine.data)
        engine.mj_rne(engine.model, engine.data, 1, torques_nm[k].ctypes)
        for joint in range(len(links.joint_ids)):
            for body in range(len(links.body_mass)):
                share = shares[k, joint, body]
                share[0], share[1], share[2] = share_of(unit_links, joint, body)
            for turned in range(len(links.joint_ids)):
                turning[k, joint, turned] = _turning(links, joint, turned)
