"""Servos on the hinges of a MuJoCo simulation, and the loop that steps it."""

import math
from typing import Annotated, Any, NamedTuple

import numpy as np

from so_bench.model.kernel.calling import Entry
from so_bench.model.kernel.layout import Bools1, Floats1, Function, Ints2, Pointer
from so_bench.model.servo import (
    Servos,
    enqueue,
    friction_budget,
    power,
    steer,
    steps_in,
    switch_off,
)

_DOUBLES = Pointer(np.float64)
_Double = Annotated[Any, _DOUBLES]
_Int = Annotated[Any, Pointer(np.int32)]
_Stage = Annotated[Any, Function((int, int))]


class Engine(NamedTuple):
    """Addresses: of an mjModel and an mjData, of their members, and of MuJoCo's functions."""

    model: int
    data: int
    timestep: _Double
    time: _Double
    ne: _Int
    nf: _Int
    nefc: _Int
    efc_force: Annotated[Any, Pointer(_DOUBLES)]  # it moves from step to step
    mj_step: _Stage
    mj_forward: _Stage
    mj_kinematics: _Stage
    mj_comPos: _Stage  # noqa: N815
    mj_comVel: _Stage  # noqa: N815
    mj_resetData: _Stage  # noqa: N815
    mj_rne: Annotated[Any, Function((int, int, np.int32, _DOUBLES))]
    mj_mulJacTVec: Annotated[Any, Function((int, int, _DOUBLES, _DOUBLES))]  # noqa: N815


class Physics(NamedTuple):
    """A simulation and its servos. The arrays from `qpos` to `dof_frictionloss` are MuJoCo's."""

    engine: Engine
    servos: Servos
    addresses: Ints2  # a row a servo: its qpos and dof index, then its backlash joint's or -1
    qpos: Floats1
    qvel: Floats1
    qfrc_bias: Floats1
    qfrc_applied: Floats1
    dof_frictionloss: Floats1
    pushed_nm: Floats1  # by dof, from `find_pushes`
    friction_nm: Floats1  # scratch, with room for every friction constraint


def encoder(physics: Physics, joint: int) -> float:
    """What a servo reads, in rad."""
    address, delay_s = physics.addresses[joint], physics.servos[joint].read_delay
    angle = physics.qpos[address[0]] - delay_s * physics.qvel[address[1]]
    if address[2] >= 0:
        angle += physics.qpos[address[2]] - delay_s * physics.qvel[address[3]]
    return float(angle)


def find_pushes(physics: Physics) -> None:
    """What every constraint but joint friction put on each dof: contacts and stops."""
    engine = physics.engine
    first, count, forces = engine.ne[0], engine.nf[0], engine.efc_force[0]
    if engine.nefc[0] == count:
        physics.pushed_nm.fill(0.0)
        return
    for row in range(count):
        physics.friction_nm[row], forces[first + row] = forces[first + row], 0.0
    engine.mj_mulJacTVec(engine.model, engine.data, physics.pushed_nm.ctypes, forces)
    for row in range(count):
        forces[first + row] = physics.friction_nm[row]


def external_torque(physics: Physics, joint: int) -> float:
    """From gravity, motion and the pushes last found, in N m."""
    dof = physics.addresses[joint, 1]
    return float(physics.pushed_nm[dof] - physics.qfrc_bias[dof])


def _drive_all(physics: Physics) -> None:
    find_pushes(physics)
    time_s, step_s = physics.engine.time[0], physics.engine.timestep[0]
    for joint in range(len(physics.servos)):
        servo, dof = physics.servos[joint], physics.addresses[joint, 1]
        velocity, external = physics.qvel[dof], external_torque(physics, joint)
        steer(servo, encoder(physics, joint), time_s, step_s)
        motor = power(servo, encoder(physics, joint), velocity, step_s)
        physics.qfrc_applied[dof] = motor
        physics.dof_frictionloss[dof] = friction_budget(servo, motor, external, velocity)


def integrate(physics: Physics, duration_s: float) -> None:
    if not 0 < duration_s < math.inf:
        return
    engine, steps = physics.engine, steps_in(duration_s)
    engine.timestep[0] = duration_s / steps
    for _ in range(steps):
        _drive_all(physics)
        engine.mj_step(engine.model, engine.data)


def place(physics: Physics, joint: int, position: float, velocity: float) -> None:
    """Follow it with `forward`."""
    physics.qvel[physics.addresses[joint, 1]] = velocity
    physics.qpos[physics.addresses[joint, 0]] += position - encoder(physics, joint)


def forward(physics: Physics) -> None:
    physics.engine.mj_forward(physics.engine.model, physics.engine.data)


def restart(physics: Physics, positions: Floats1) -> None:
    """Start over at rest, with torque off."""
    physics.engine.mj_resetData(physics.engine.model, physics.engine.data)
    for joint in range(len(physics.servos)):
        place(physics, joint, positions[joint], 0.0)
        switch_off(physics.servos[joint], encoder(physics, joint))
    forward(physics)


@Entry
def advance(physics: Physics, duration_s: float) -> None:
    integrate(physics, duration_s)


@Entry
def update(physics: Physics) -> None:
    """Set MuJoCo's applied torques and friction budgets for the coming step."""
    _drive_all(physics)


@Entry
def start_at(physics: Physics, positions: Floats1) -> None:
    restart(physics, positions)


@Entry
def read_all(physics: Physics, angles: Floats1) -> None:
    for joint in range(len(physics.servos)):
        angles[joint] = encoder(physics, joint)


@Entry
def command_all(physics: Physics, is_sent: Bools1, goals: Floats1, after_s: float) -> None:
    for joint in range(len(physics.servos)):
        if is_sent[joint]:
            enqueue(physics.servos[joint], physics.engine.time[0] + after_s, goals[joint])
