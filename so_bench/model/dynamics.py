"""MuJoCo's step, in compiled code, for a tree of hinges that touches nothing.

The servos act between every two steps, and calling `mj_step` from Python that often takes three
times as long as this. A test holds the two together. The equations are those of MuJoCo's
"Computation" chapter: soft friction and limit constraints, and Euler steps with implicit damping.
Spatial vectors (Featherstone, 2008) are an angular and a linear part, about the world's origin.
"""

import functools
import math
from typing import Any

import mujoco
import numpy as np
from numba import float64
from numpy.typing import NDArray

from so_bench.arrays import Floats
from so_bench.model.jit import compiled, inlined, writes
from so_bench.model.servo import SERVO, Servos, drive, steps_in
from so_bench.model.vectors import GRAVITY, Vector, add, cross, dot, get, put, times

_TOLERANCE_NM = 1e-6
_MOST_SWEEPS = 200
_BLOWN_UP = 1e10  # rad/s^2, as in MuJoCo

_BODY = np.dtype(
    [
        ("parent", int),
        ("first_dof", int),
        ("dofs", int),  # its hinge and that hinge's play, on one axis through the body's origin
        ("angle_at_rest", float),
        ("mass", float),
        *((name, float, 3) for name in ("offset", "local_axis", "local_centre", "moments")),
        ("principal_axes", float, (3, 3)),  # as columns
        ("rotation_terms", float, (3, 3, 3)),  # of Rodrigues' formula: 1, sin and 1 - cos
        # In the world's frame, at this step:
        ("origin", float, 3),
        ("rotation", float, (3, 3)),
        *((name, float, (2, 3)) for name in ("axis", "velocity", "acceleration", "force")),
        # Of the body, and then of all that it carries too:
        ("total_mass", float),
        ("first_moment", float, 3),
        ("inertia", float, (3, 3)),
    ]
)
# A dof has one constraint: its limits if it has any, and otherwise its friction.
_DOF = np.dtype(
    [
        *(
            (name, float)
            for name in ("lower", "upper", "time_constant", "impedance", "most_impedance")
        ),
        *((name, float) for name in ("force", "least", "most", "softness")),
    ]
)

Records = NDArray[Any]
Spatial = tuple[Vector, Vector]


class HingeTree:
    """Steps the `data` of a `Plant` that has no shapes and no stops."""

    def __init__(self, model: mujoco.MjModel, data: mujoco.MjData) -> None:
        self._model, self._data = model, data
        self._bodies = bodies = np.zeros(model.nbody, _BODY)
        bodies["parent"], bodies["offset"] = model.body_parentid, model.body_pos
        bodies["first_dof"], bodies["dofs"] = model.body_dofadr, model.body_dofnum
        bodies["mass"], bodies["moments"] = model.body_mass, model.body_inertia
        bodies["local_centre"], bodies["local_axis"][model.jnt_bodyid] = (
            model.body_ipos,
            model.jnt_axis,
        )
        bodies["angle_at_rest"] = np.bincount(model.jnt_bodyid, model.qpos0, model.nbody)
        for body, quat, inertial_quat in zip(
            bodies, model.body_quat, model.body_iquat, strict=True
        ):
            at_rest, turn = _matrix(quat), np.cross(np.eye(3), body["local_axis"])
            body["rotation_terms"] = at_rest, at_rest @ turn, at_rest @ turn @ turn
            body["principal_axes"] = _matrix(inertial_quat)
        bodies["rotation"][0], bodies["acceleration"][0, 1] = np.eye(3), np.negative(GRAVITY)

        self._dofs = dofs = np.zeros(model.nv, _DOF)
        limited = model.jnt_limited.astype(bool)[:, None]
        dofs["lower"], dofs["upper"] = np.where(limited, model.jnt_range, (-np.inf, np.inf)).T
        dofs["time_constant"] = np.where(limited, model.jnt_solref, model.dof_solref)[:, 0]
        solimp = np.where(limited, model.jnt_solimp, model.dof_solimp)
        dofs["impedance"], dofs["most_impedance"] = solimp.T[:2]

    def __getstate__(self) -> dict[str, Any]:
        """Without the views of MuJoCo's arrays, which a copy would turn into separate arrays."""
        return {name: value for name, value in vars(self).items() if name != "_arrays"}

    @functools.cached_property
    def _arrays(self) -> tuple[Records, Records, Floats, Floats, Floats, Floats, Floats, Floats]:
        model, data = self._model, self._data
        constants = (model.dof_armature, model.dof_damping, model.dof_invweight0)
        return self._bodies, self._dofs, *constants, data.qpos, data.qvel, data.qfrc_bias

    def advance(self, servos: Servos, duration_s: float) -> bool:
        """Does what `ServoBank.advance` does. Returns whether the simulation stayed stable."""
        time_s = self._data.time
        self._data.time = time_s + duration_s
        return _advance(servos, *self._arrays, time_s, duration_s)


def _matrix(quaternion: Floats) -> Floats:
    matrix = np.empty(9)
    mujoco.mju_quat2Mat(matrix, quaternion)
    return matrix.reshape(3, 3)


@inlined
def _load(array: Floats) -> Spatial:
    return (array[0, 0], array[0, 1], array[0, 2]), (array[1, 0], array[1, 1], array[1, 2])


@inlined
def _store_sum(array: Floats, a: Spatial, b: Spatial, scale: float) -> None:
    array[0, 0], array[0, 1], array[0, 2] = add(a[0], b[0], scale)
    array[1, 0], array[1, 1], array[1, 2] = add(a[1], b[1], scale)


@inlined
def _power(motion: Spatial, force: Spatial) -> float:
    return dot(motion[0], force[0]) + dot(motion[1], force[1])


@inlined
def _momentum(body: Any, motion: Spatial) -> Spatial:
    (spin, slide), moment = motion, get(body.first_moment)
    angular = add(times(body.inertia, spin), cross(moment, slide), 1.0)
    return angular, add(cross(spin, moment), slide, body.total_mass)


@inlined
def _place(body: Any, parent: Any, angle: float) -> None:
    """Its pose, and its own inertia about the world's origin."""
    sine, versine, terms = math.sin(angle), 1 - math.cos(angle), body.rotation_terms
    for i in range(3):
        for j in range(3):
            total = 0.0
            for k in range(3):
                local = terms[0, k, j] + sine * terms[1, k, j] + versine * terms[2, k, j]
                total += parent.rotation[i, k] * local
            body.rotation[i, j] = total
    origin = add(get(parent.origin), times(parent.rotation, get(body.offset)), 1.0)
    centre = add(origin, times(body.rotation, get(body.local_centre)), 1.0)
    put(body.origin, origin)
    body.total_mass = body.mass
    for i in range(3):
        body.first_moment[i] = body.mass * centre[i]
        for j in range(3):
            body.inertia[i, j] = body.mass * (
                (i == j) * dot(centre, centre) - centre[i] * centre[j]
            )
    for k in range(3):
        axes = body.principal_axes
        axis = times(body.rotation, (axes[0, k], axes[1, k], axes[2, k]))
        for i in range(3):
            for j in range(3):
                body.inertia[i, j] += body.moments[k] * axis[i] * axis[j]


@inlined
def _move(body: Any, parent: Any, speed: float) -> None:
    """Its velocity, and the force that it takes if no joint accelerates."""
    direction = times(body.rotation, get(body.local_axis))
    axis = direction, cross(get(body.origin), direction)
    _store_sum(body.axis, axis, axis, 0.0)
    _store_sum(body.velocity, _load(parent.velocity), axis, speed)
    spin, slide = _load(body.velocity)
    axis_rate = cross(spin, axis[0]), add(cross(spin, axis[1]), cross(slide, axis[0]), 1.0)
    _store_sum(body.acceleration, _load(parent.acceleration), axis_rate, speed)
    angular, linear = _momentum(body, (spin, slide))
    gyroscopic = add(cross(spin, angular), cross(slide, linear), 1.0), cross(spin, linear)
    _store_sum(body.force, _momentum(body, _load(body.acceleration)), gyroscopic, 1.0)


@inlined
def _bias_and_mass(bodies: Records, qpos: Floats, qvel: Floats, bias: Floats, mass: Floats) -> None:
    """By the recursive Newton-Euler and the composite rigid body algorithms."""
    for b in range(1, len(bodies)):
        body, angle, speed = bodies[b], 0.0, 0.0
        for dof in range(body.first_dof, body.first_dof + body.dofs):
            angle, speed = angle + qpos[dof], speed + qvel[dof]
        _place(body, bodies[body.parent], angle - body.angle_at_rest)
        _move(body, bodies[body.parent], speed)
    for b in range(len(bodies) - 1, 0, -1):
        body, parent = bodies[b], bodies[bodies[b].parent]
        momentum = _momentum(body, _load(body.axis))
        for dof in range(body.first_dof, body.first_dof + body.dofs):
            bias[dof], above = _power(_load(body.axis), _load(body.force)), b
            while above > 0:
                inner = bodies[above]
                for other in range(inner.first_dof, inner.first_dof + inner.dofs):
                    mass[dof, other] = mass[other, dof] = _power(_load(inner.axis), momentum)
                above = inner.parent
        _store_sum(parent.force, _load(parent.force), _load(body.force), 1.0)
        parent.total_mass += body.total_mass
        for i in range(3):
            parent.first_moment[i] += body.first_moment[i]
            for j in range(3):
                parent.inertia[i, j] += body.inertia[i, j]


@inlined
def _invert(matrix: Floats) -> None:
    """In place, by Gauss-Jordan. It is positive definite, so any pivot will do."""
    size = len(matrix)
    for k in range(size):
        scale, matrix[k, k] = 1 / matrix[k, k], 1.0
        for j in range(size):
            matrix[k, j] *= scale
        for i in range(size):
            if i != k and matrix[i, k] != 0:
                factor, matrix[i, k] = matrix[i, k], 0.0
                for j in range(size):
                    matrix[i, j] -= factor * matrix[k, j]


@inlined
def _solve(matrix: Floats, vector: Floats) -> None:
    """In place, from the lower triangle. Eliminating from the tips inwards keeps a tree's zeros."""
    for k in range(len(vector) - 1, 0, -1):
        for i in range(k):
            factor = matrix[k, i] / matrix[k, k]
            vector[i] -= factor * vector[k]
            for j in range(i + 1):
                matrix[i, j] -= factor * matrix[k, j]
    for k in range(len(vector)):
        for i in range(k):
            vector[k] -= matrix[k, i] * vector[i]
        vector[k] /= matrix[k, k]


@inlined
def _constrain(dof: Any, angle: float, speed: float, friction_nm: float, step_s: float) -> float:
    """Set the bounds of its constraint's force. Returns the acceleration that this aims for."""
    beyond = angle - min(max(angle, dof.lower), dof.upper)
    dof.least = -math.inf if beyond > 0 else -friction_nm
    dof.most = math.inf if beyond < 0 else friction_nm
    dof.force = min(max(dof.force, dof.least), dof.most)
    settling_s = dof.most_impedance * max(dof.time_constant, 2 * step_s)
    return float(-2 * speed / settling_s - dof.impedance * beyond / settling_s**2)


@inlined
def _solve_constraints(dofs: Records, inverse: Floats, torque: Floats, error: Floats) -> None:
    """Projected Gauss-Seidel, from the forces of the step before.

    `torque` is each dof's total, and `error` starts as minus the acceleration that it aims for.
    """
    size = len(dofs)
    for i in range(size):
        for j in range(size):
            error[i] += inverse[i, j] * torque[j]
    for _ in range(_MOST_SWEEPS):
        largest = 0.0
        for i in range(size):
            dof = dofs[i]
            step = (error[i] + dof.softness * dof.force) / (inverse[i, i] + dof.softness)
            change = min(max(dof.force - step, dof.least), dof.most) - dof.force
            if change != 0:
                largest, dof.force = max(largest, abs(change)), dof.force + change
                torque[i] += change
                for j in range(size):
                    error[j] += inverse[i, j] * change
        if largest < _TOLERANCE_NM:
            break


@compiled(writes(SERVO), writes(_BODY), writes(_DOF), *[writes(float)] * 6, float64, float64)
def _advance(
    servos: Servos,
    bodies: Records,
    dofs: Records,
    armature: Floats,
    damping: Floats,
    invweight: Floats,
    qpos: Floats,
    qvel: Floats,
    bias: Floats,
    time_s: float,
    duration_s: float,
) -> bool:
    size, steps = len(dofs), steps_in(duration_s)
    step_s, scratch = duration_s / steps, np.zeros((2 * size + 5, size))
    mass, inverse, pushed = scratch[:size], scratch[size : 2 * size], scratch[-5]
    applied, friction, torque, error = scratch[-4], scratch[-3], scratch[-2], scratch[-1]
    for step in range(steps):
        drive(servos, qpos, qvel, bias, pushed, applied, friction, time_s + step * step_s, step_s)
        _bias_and_mass(bodies, qpos, qvel, bias, mass)
        for i in range(size):
            dof = dofs[i]
            dof.softness = (1 - dof.impedance) / dof.impedance * invweight[i]
            error[i] = -_constrain(dof, qpos[i], qvel[i], friction[i], step_s)
            torque[i] = applied[i] - bias[i] - damping[i] * qvel[i] + dof.force
            mass[i, i] += armature[i]
            for j in range(size):
                inverse[i, j] = mass[i, j]
            mass[i, i] += step_s * damping[i]
        _invert(inverse)
        _solve_constraints(dofs, inverse, torque, error)
        _solve(mass, torque)  # which leaves the accelerations in `torque`
        for i in range(size):
            if not abs(torque[i]) < _BLOWN_UP:
                return False
            qvel[i] += step_s * torque[i]
            qpos[i] += step_s * qvel[i]
    return True
