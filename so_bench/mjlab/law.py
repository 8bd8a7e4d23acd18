"""The law of `model/servo.py` as one Warp kernel, with a thread for each servo of each environment.

Warp and numba compile different subsets of Python, so the law is stated here a second time, under
the same names. test/test_mjlab.py holds the two to the same numbers.
"""

from typing import Any

import warp as wp

from so_bench.bus.registers import DUTY_PER_RAD, MAX_DUTY
from so_bench.model.servo import (
    ADDRESSES,
    DERIVATIVE_WINDOW_S,
    DUTY_PER_RAD_S,
    DUTY_PER_RAD_SECOND,
    PARAMETERS,
    SETTINGS,
    STILL_RAD_S,
)

CONSTANTS = (*PARAMETERS, *SETTINGS)  # what stays the same through an episode
_ROUNDING_STEPS = 1e-4  # so that a delay of whole steps is not one short in single precision


def _struct(name: str, fields: tuple[str, ...], dtype: type) -> Any:
    return wp.struct(type(name, (), {"__annotations__": dict.fromkeys(fields, dtype)}))


Servo: Any = _struct("Servo", CONSTANTS, float)
Addresses: Any = _struct("Addresses", ADDRESSES, int)


class _State:
    """All zeros is a servo that will start by holding wherever its joint then is."""

    duty: float
    current: float
    motor_torque: float
    goal: float
    setpoint: float
    setpoint_velocity: float
    integral: float
    error_rate: float
    window_error: float
    window_age: float
    steps: int  # since the reset
    pending: int  # the first step whose goal has neither arrived nor been overtaken


State: Any = wp.struct(_State)
STATE = tuple(_State.__annotations__)


@wp.func
def _clamp(value: float, limit: float) -> float:
    return float(wp.clamp(value, -limit, limit))


@wp.func
def _friction_budget(servo: Servo, motor: float, external: float, velocity: float) -> float:
    budget = servo.friction_base + wp.abs(
        servo.load_friction_motor * motor - servo.load_friction_external * external
    )
    at_rest = servo.friction_stribeck + wp.abs(
        servo.load_friction_motor_stribeck * motor
        - servo.load_friction_external_stribeck * external
    )
    if motor * external < 0.0:
        if wp.abs(motor) > wp.abs(external):
            at_rest += servo.load_friction_external_quad * external * external
        elif wp.abs(motor) < wp.abs(external):
            at_rest += servo.load_friction_motor_quad * motor * motor
    stribeck = wp.exp(-wp.pow(wp.abs(velocity) / servo.dtheta_stribeck, servo.alpha))
    return float(budget + stribeck * at_rest)


@wp.func
def _delayed_goal(
    servo: Servo, state: wp.ref[State], sent: wp.array[float], step_s: float
) -> float:
    """The goal's mean over the step. `sent` is a ring that holds the goal of each recent step."""
    mean = state.goal
    delay_steps = servo.command_delay / step_s
    whole = wp.floor(delay_steps + _ROUNDING_STEPS)
    step = state.steps - int(whole)
    if step >= state.pending:
        goal = sent[step % sent.shape[0]]
        if not wp.isnan(goal):
            mean = wp.where(wp.isnan(mean), goal, goal + (delay_steps - whole) * (mean - goal))
            state.goal = goal
            state.pending = step + 1
    step = state.steps - int(servo.release_delay / step_s + _ROUNDING_STEPS)
    if step >= state.pending and wp.isnan(sent[step % sent.shape[0]]):
        mean = wp.nan
        state.goal = wp.nan
        state.pending = step + 1
    return float(mean)


@wp.func
def _ramp_setpoint(servo: Servo, state: wp.ref[State], goal: float, step_s: float) -> None:
    distance = goal - state.setpoint
    speed = wp.min(wp.min(servo.max_velocity, servo.speed_limit), wp.abs(distance) / step_s)
    if wp.isinf(servo.acceleration):
        state.setpoint_velocity = wp.sign(distance) * speed
    else:
        change = servo.acceleration * step_s
        reach = 2.0 * servo.acceleration * wp.abs(distance)
        stoppable = wp.sqrt(change * change / 4.0 + reach) - change / 2.0
        wanted = wp.sign(distance) * wp.min(speed, stoppable)
        state.setpoint_velocity += _clamp(wanted - state.setpoint_velocity, change)
    state.setpoint += state.setpoint_velocity * step_s


@wp.func
def _control(
    servo: Servo, state: wp.ref[State], position: float, velocity: float, step_s: float
) -> float:
    error = state.setpoint - position
    error -= _clamp(error, servo.dead_band * servo.dead_band_ratio)
    state.window_age += step_s
    if state.window_age >= DERIVATIVE_WINDOW_S - step_s / 2.0:
        state.error_rate = (error - state.window_error) / state.window_age
        state.window_error = error
        state.window_age = 0.0
    if servo.i == 0.0:
        state.integral = 0.0
    elif wp.abs(velocity) < STILL_RAD_S:
        saturating = 1.0 / (DUTY_PER_RAD_SECOND * servo.i)
        state.integral = _clamp(state.integral + error * step_s, saturating)
    duty = servo.error_gain_ratio * (
        DUTY_PER_RAD * servo.p * error
        + DUTY_PER_RAD_S * servo.d * servo.derivative_ratio * state.error_rate
        + DUTY_PER_RAD_SECOND * servo.i * state.integral
    )
    if duty != 0.0:
        duty += wp.sign(duty) * servo.startup_duty * servo.startup_ratio
    return float(_clamp(duty, servo.duty_limit))


@wp.func
def _power(
    servo: Servo, state: wp.ref[State], position: float, velocity: float, step_s: float
) -> float:
    if servo.kp > 0.0:
        torque = servo.kp * (state.setpoint - position) - servo.kv * velocity
        state.duty = wp.nan
        state.current = wp.nan
    else:
        state.duty = _control(servo, state, position, velocity, step_s)
        duty = _clamp(state.duty, MAX_DUTY)
        sag = servo.supply_resistance * duty * duty * servo.current_per_volt
        net_volts = (duty * servo.supply - servo.kt * velocity) / (1.0 + sag)
        state.current = wp.abs(duty * net_volts) * servo.current_per_volt
        torque = net_volts * servo.kt / servo.resistance
    return float(_clamp(torque, servo.max_torque))


@wp.func
def _coast(servo: Servo, state: State, position: float, velocity: float) -> State:
    """With torque off the setpoint stays on the shaft, and the controller forgets its history."""
    rested = State()
    rested.goal = state.goal
    rested.steps = state.steps
    rested.pending = state.pending
    rested.setpoint = position
    rested.motor_torque = -servo.coast_braking * servo.kt * servo.kt * velocity / servo.resistance
    return rested


@wp.kernel
def drive(
    servos: wp.array2d[Servo],
    addresses: wp.array[Addresses],
    states: wp.array2d[State],
    goals: wp.array2d[float],
    step_s: float,
    qpos: wp.array2d[float],
    qvel: wp.array2d[float],
    qfrc_bias: wp.array2d[float],
    qfrc_constraint: wp.array2d[float],
    ne: wp.array[int],
    nf: wp.array[int],
    efc_id: wp.array2d[int],
    efc_force: wp.array2d[float],
    sent: wp.array3d[float],
    next_states: wp.array2d[State],
    dof_frictionloss: wp.array2d[float],
) -> None:
    """Writes the states after the coming step, and MuJoCo's friction budgets for it."""
    env, joint = wp.tid()
    servo = servos[env, joint]
    at = addresses[joint]
    state = states[env, joint]
    velocity = qvel[env, at.dof]
    position = qpos[env, at.qpos] - servo.read_delay * velocity
    if at.play_qpos >= 0:
        position += qpos[env, at.play_qpos] - servo.read_delay * qvel[env, at.play_dof]
    if state.steps == 0:
        state.goal = position
        state.setpoint = position

    sent[env, joint, state.steps % sent.shape[2]] = goals[env, joint]
    goal = _delayed_goal(servo, state, sent[env, joint], step_s)
    if wp.isnan(goal):
        state = _coast(servo, state, position, velocity)
    else:
        _ramp_setpoint(servo, state, goal, step_s)
        state.motor_torque = _power(servo, state, position, velocity, step_s)
    state.steps += 1
    next_states[env, joint] = state

    external = qfrc_constraint[env, at.dof] - qfrc_bias[env, at.dof]
    # The joint's own friction is no load on it. Equalities come first, then friction.
    for row in range(ne[env], wp.min(ne[env] + nf[env], efc_id.shape[1])):
        if efc_id[env, row] == at.dof:
            external -= efc_force[env, row]
    dof_frictionloss[env, at.dof] = _friction_budget(servo, state.motor_torque, external, velocity)
