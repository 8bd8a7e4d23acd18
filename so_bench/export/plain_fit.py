"""Fits plain servos to the way that the full model moves.

A plain servo has one friction, where the full model's grows with the load, and it has no ramp,
dead band or start-up force. So its best values depend on the motion, and converting term by term
misses them. The motions here are short ones, slow and fast, from poses in which a rig works.

At a table those poses have the tool low over it, so the result suits work there best. Backlash is
not added, since it makes the error larger: MuJoCo's actuator does not see it, and an encoder does.
"""

import math
from collections.abc import Callable

import numpy as np

from so_bench.arrays import Floats
from so_bench.export.plain import LONGEST_DELAY_S, PlainRig, PlainServo
from so_bench.export.subject import TICK_S, Subject
from so_bench.hinges import half_play_rad
from so_bench.model.plant import Plant, fitted_spec
from so_bench.model.servo import MAX_STEP_S

_MOTIONS, _MOTIONS_A_JOINT = 24, 4  # the fewer counts
_TICKS = 100  # of each motion
# In recordings of real arms a joint rests for half of the time, and is seldom faster than 1 rad/s.
_STROKE_S, _PAUSE_S, _SPEED_RAD_S = (0.2, 0.7), (0.0, 0.8), (0.03, 1.5)
_CANDIDATES = 40  # poses for each one that is used
_WORKING_HEIGHT_M = 0.15  # of the tool above the table

_ROUNDS = 4
_NUDGE = 0.05  # of each unknown's logarithm; large enough to see past stick-slip
_LONGEST_STEP = 0.7
_SMALL_RAD = 0.002  # errors beyond this count by their size, as in `mae_deg`, and not squared
_PRIOR = 0.02  # the share of the error that a change by a factor of e must save
_WORTH_A_DELAY = 0.9  # of the error without one


def fit_plain(subject: Subject) -> tuple[list[PlainServo], float]:
    """The servos, and their `loss_deg`. Both sides have the fit's links."""
    rig, model = subject.rig, subject.model
    plain = PlainRig(fitted_spec(rig, model), rig.joint_names)
    servos = converted(subject)
    if model.law != "pd":  # which is a plain servo already
        servos = _fitted(subject, plain, servos)
    return servos, subject.loss_deg(plain.play(servos, subject.goals[None])[0])


def converted(subject: Subject) -> list[PlainServo]:
    """Term by term, which is where the fit starts."""
    plays = [half_play_rad(subject.model, name) for name in subject.rig.joint_names]
    return [
        PlainServo(s.kp, s.kv, s.damping, s.friction_nm, s.armature, s.delay_s, stall_nm, play)
        for s, stall_nm, play in zip(subject.servos, subject.stall_nm, plays, strict=True)
    ]


def _fitted(subject: Subject, plain: PlainRig, start: list[PlainServo]) -> list[PlainServo]:
    motions = _motions(subject)
    wanted = subject.play(subject.model, motions=motions)
    top_rad_s = [
        max(min(each.top_speed_rad_s, subject.model.for_joint(name).max_velocity), 0.1)
        for each, name in zip(subject.servos, subject.rig.joint_names, strict=True)
    ]

    def servos_at(logs: Floats) -> list[PlainServo]:
        rows = zip(start, top_rad_s, np.exp(logs).tolist(), strict=True)
        return [_servo(servo, top, *values) for servo, top, values in rows]

    def errors(logs: Floats) -> Floats:
        return (plain.play(servos_at(logs), motions) - wanted).reshape(-1, len(start)).T

    rows = [(s.kp, s.kv + s.damping, s.friction_nm, s.armature, s.delay_s) for s in start]
    first = np.log(np.maximum(rows, 1e-3))
    best, error = _solve(errors, first[:, :-1])
    # A delay costs the user: it adds state that a reset does not fill. So it must earn its place.
    if max(each.delay_s for each in start) > 2 * MAX_STEP_S:
        delayed, less = _solve(errors, first)
        best = delayed if less < _WORTH_A_DELAY * error else best
    return servos_at(best)


def _servo(
    start: PlainServo,
    top_rad_s: float,
    kp: float,
    all_damping: float,
    friction_nm: float,
    armature: float,
    delay_s: float = 0.0,
) -> PlainServo:
    """The hinge gets the damping that sets the top speed at full torque, and `kv` the rest."""
    damping = min(all_damping, max(start.stall_nm - friction_nm, 0) / top_rad_s)
    values = (kp, all_damping - damping, damping, friction_nm, armature)
    delay_s = min(delay_s, LONGEST_DELAY_S)
    return PlainServo(*values, delay_s, start.stall_nm, start.half_play_rad).stable_at(MAX_STEP_S)


def _solve(errors: Callable[[Floats], Floats], start: Floats) -> tuple[Floats, float]:
    """Gauss-Newton on (joints, unknowns). Returns the best, and its mean error.

    A joint's error hardly depends on the others' servos. So one simulation gives a column of every
    joint's Jacobian, and each joint keeps or halves its own step.
    """
    best, error, reach = start, errors(start), np.ones((len(start), 1))
    unit = np.eye(start.shape[1])
    for _ in range(_ROUNDS):
        slopes = np.stack([errors(best + _NUDGE * each) - error for each in unit], -1) / _NUDGE
        size = np.abs(error).mean(axis=1)
        weighted = slopes.swapaxes(1, 2) / (np.hypot(error, _SMALL_RAD) * error.shape[1])[:, None]
        prior = _PRIOR * (size + 1e-9)[:, None, None]
        gradient = weighted @ error[..., None] + prior * (best - start)[..., None]
        step = -np.linalg.solve(weighted @ slopes + prior * unit, gradient)[..., 0]
        step *= reach / np.maximum(np.abs(step).max(axis=1, keepdims=True) / _LONGEST_STEP, 1)
        tried = errors(best + step)
        is_better = (np.abs(tried).mean(axis=1) < size)[:, None]
        best, reach = np.where(is_better, best + step, best), np.where(is_better, 1, reach / 2)
        error = tried if is_better.all() else errors(best)
    return best, float(np.abs(error).mean())


def _motions(subject: Subject) -> Floats:
    """Goals as (motions, ticks, joints): strokes to and fro, with pauses between them."""
    rng = np.random.default_rng(0)
    poses = _working_poses(subject, rng)
    motions = np.empty((len(poses), _TICKS, poses.shape[1]))
    for (k, joint), angle in np.ndenumerate(poses):
        goals, direction = [angle], rng.choice([-1, 1])
        while len(goals) < _TICKS:
            duration_s, speed = (
                rng.uniform(*_STROKE_S),
                math.exp(rng.uniform(*np.log(_SPEED_RAD_S))),
            )
            shape = (1 - np.cos(np.linspace(0, np.pi, round(duration_s / TICK_S)))) / 2
            goals.extend(goals[-1] + direction * speed * duration_s * shape)
            goals += goals[-1:] * round(rng.uniform(*_PAUSE_S) / TICK_S)
            direction = -direction
        motions[k, :, joint] = goals[:_TICKS]
    return motions


def _working_poses(subject: Subject, rng: np.random.Generator) -> Floats:
    """Anywhere in the joints' ranges or, at a table, with the tool low over the table."""
    rig, plant = subject.rig, Plant(subject.rig, subject.model)
    low, high = np.transpose([joint.range_rad for joint in rig.joints])
    count = min(_MOTIONS, _MOTIONS_A_JOINT * len(low))
    poses = rng.uniform(low, high, (count * _CANDIDATES, len(low)))
    x, y, z = np.transpose([plant.tool_position(pose) for pose in poses])
    reach_m, weights = np.hypot(x, y), np.full(len(poses), 1e-12)
    if rig.table_height_m is not None:
        is_low = (z > rig.table_height_m) & (z < rig.table_height_m + _WORKING_HEIGHT_M)
        weights += is_low * reach_m**2  # random angles crowd the tool around the base
    # Even steps through the reaches, so that a few poses stand for the loads of all.
    order = np.argsort(reach_m)
    shares = np.cumsum(weights[order]) / weights.sum()
    return np.asarray(poses[order[np.searchsorted(shares, (np.arange(count) + 0.5) / count)]])
