"""The links' part in a fit: their loads on each joint, and what a fit may change about them."""

import functools
from collections.abc import Sequence

import mujoco
import numpy as np

from so_bench.arrays import Floats
from so_bench.model.loads import Links
from so_bench.model.parameters import Body
from so_bench.recording.recording import Recording
from so_bench.rig.description import Description
from so_bench.rig.mjcf import PAYLOAD_BODY, build_spec
from so_bench.rig.rig import Rig

_UNIT_PAYLOAD_KG = 1.0
_SMOOTHING_S = 0.14  # of measured positions, before they are differentiated twice
_VERTICAL = 0.999  # the cosine of 2.6°


def body_terms(rig: Rig) -> list[tuple[str, str]]:
    """What a fit may change about the links: (field of `Body`, link or joint).

    Gravity shows the mass behind each joint that lifts, and the zero of one that moves another.
    """
    if rig.pendulum is not None:
        return [("gyration_m2", ""), ("zero_rad", rig.joint_names[0])]
    links = {link.hinge.name: link.name for link in rig.description.links if link.hinge}
    above, tilted = rig.description.hinges_above(), _tilted_hinges(rig.description)
    chains = {name: [hinge.name for hinge in above[link]] for name, link in links.items()}
    # A joint lifts unless its axis is vertical, and those of the joints that move it are too.
    lifting = [j.name for j in rig.joints if not j.is_gripper and tilted & set(chains[j.name])]
    inner = {name for outer in lifting for name in chains[outer][:-1]}
    return [
        *(("link_mass", links[name]) for name in lifting),
        ("payload_kg", ""),
        *(("zero_rad", name) for name in lifting if name in inner),
    ]


@functools.lru_cache
def _tilted_hinges(description: Description) -> frozenset[str]:
    """Those whose axes are not vertical in the zero pose."""
    model = build_spec(description).compile()
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    return frozenset(n for n in description.hinges if abs(data.joint(n).xaxis[2]) < _VERTICAL)


def recorded_loads(rig: Rig, recording: Recording) -> tuple[Floats, Floats]:
    """Each joint's `lone_joint.Load` at the measured poses, as (samples, joints, 4).

    Also what a unit of each body term adds to its first three, as (samples, joints, terms, 3).
    """
    # One joint's load is the same function of its angle throughout.
    position = _smoothable(recording) if len(rig.joints) > 1 else np.zeros((1, 1))
    position[1:] = (position[1:] + position[:-1]) / 2  # a sample's load acts since the one before
    velocity, acceleration = _derivatives(recording.time_s, position)
    model = build_spec(rig.description, payload_kg=_UNIT_PAYLOAD_KG).compile()
    data, links, terms = mujoco.MjData(model), Links(model, rig.joint_names), body_terms(rig)
    # The links keep the unit payload, whose share scales to the rig's own and to a fitted one.
    payload = model.body(PAYLOAD_BODY)
    payload.mass, scale = rig.payload_kg, np.ones(model.nbody)
    scale[payload.id] = rig.payload_kg / _UNIT_PAYLOAD_KG
    weighed = [k for k, (field, _) in enumerate(terms) if field in ("link_mass", "payload_kg")]
    bodies = np.array([model.body(terms[k][1] or PAYLOAD_BODY).id for k in weighed], dtype=int)

    dofs, torque_nm = model.jnt_dofadr[links.joint_ids], np.empty((len(position), model.nv))
    total, axes = np.empty((*position.shape, 6)), np.empty((*position.shape, 3))
    changes = np.zeros((*position.shape, len(terms), 3), dtype=np.float32)
    for k, motion in enumerate(zip(position, velocity, acceleration, strict=True)):
        data.qpos[dofs], data.qvel[dofs], data.qacc[dofs] = motion
        mujoco.mj_kinematics(model, data)
        mujoco.mj_comPos(model, data)
        mujoco.mj_comVel(model, data)
        mujoco.mj_rne(model, data, 1, torque_nm[k])
        shares = links.shares(data)
        total[k], axes[k] = scale @ shares, data.xaxis[links.joint_ids]
        changes[k][:, weighed] = shares[:, bodies, :3]

    coupling = links.coupling(total[..., 3:], axes)
    for k, (field, name) in enumerate(terms):
        if field == "gyration_m2":
            changes[:, :, k, 2] = links.carries @ model.body_mass
        elif field == "zero_rad":
            changes[:, :, k, 0] = coupling[:, :, rig.joint_names.index(name)]
    slope, inertia = total[..., 1], total[..., 2]
    external_nm = inertia * acceleration - torque_nm[:, dofs]  # gravity and the others' motion
    loads = np.stack([external_nm, slope, inertia, position], axis=-1)
    samples = len(recording)
    return (
        np.broadcast_to(loads, (samples, *loads.shape[1:])),
        np.broadcast_to(changes, (samples, *changes.shape[1:])),
    )


def _smoothable(recording: Recording) -> Floats:
    """Measured positions with the holes filled. They only tell where the other joints were."""
    filled = np.zeros_like(recording.position)
    for j, valid in enumerate(recording.valid.T):
        if valid.any():
            filled[:, j] = np.interp(
                recording.time_s, recording.time_s[valid], recording.position[valid, j]
            )
    return filled


def _derivatives(time_s: Floats, position: Floats) -> tuple[Floats, Floats]:
    """Velocity and acceleration, smoothed. Zero if there are too few samples."""
    interval_s = float(np.median(np.diff(time_s)))
    window = max(round(_SMOOTHING_S / interval_s) | 1, 5)
    if len(position) < window:
        return np.zeros_like(position), np.zeros_like(position)
    from scipy.signal import savgol_filter  # takes half a second, and a pendulum does without

    velocity, acceleration = (
        savgol_filter(position, window, 3, deriv=order, delta=interval_s, axis=0)
        for order in (1, 2)
    )
    return velocity, acceleration


def body_units(terms: Sequence[tuple[str, str]], body: Body) -> Floats:
    """`body` as amounts of each term."""
    amounts = {
        "link_mass": {k: v - 1 for k, v in body.link_mass.items()},
        "zero_rad": body.zero_rad,
    }
    return np.array(
        [amounts[field].get(name, 0.0) if name else getattr(body, field) for field, name in terms]
    )
