"""One servo for one time step: command delay, setpoint, controller, motor and friction.

This is the only implementation; the shadow and the virtual rig both run it. It stays in one file
because numba's cache does not notice changes in other files.
"""

import math
from typing import Any

import numpy as np
from numba import njit

from so_bench.arrays import Floats, Ints
from so_bench.model.parameters import ServoParameters

DUTY_PER_RAD = 0.166  # per unit of P; measured by BAM with an oscilloscope
DUTY_PER_RAD_S = 0.00163  # per unit of D
DUTY_PER_RAD_SECOND = 1.304  # per unit of I
MAX_DUTY = 0.97
DERIVATIVE_WINDOW_S = 0.02
STILL_RAD_S = 0.077  # one step of the servo's own velocity reading
QUEUE_LENGTH = 64  # goals in flight: 0.1 s of delay at over 600 Hz

_SETTINGS = (
    "supply",  # V
    "p",
    "i",
    "d",
    "acceleration",  # rad/s^2 of the setpoint; inf for no ramp
    "speed_limit",  # rad/s of the setpoint
    "duty_limit",
    "dead_band",  # rad
    "startup_duty",
)
_STATE = (
    "goal",  # rad, after the delay; NaN with torque off
    "setpoint",  # rad
    "setpoint_velocity",  # rad/s
    "integral",  # rad s
    "error_rate",  # rad/s
    "window_error",  # rad, at the start of the derivative window
    "window_age",  # s
    "duty",  # -1..1, as the load register reports it
    "motor_torque",  # N m
)
SERVO = np.dtype(
    [(name, np.float64) for name in (*ServoParameters.model_fields, *_SETTINGS, *_STATE)]
    + [("queue_time", np.float64, QUEUE_LENGTH), ("queue_goal", np.float64, QUEUE_LENGTH)]
    + [("queue_head", np.int64), ("queue_tail", np.int64)]
)

Servo = Any  # one record of dtype SERVO
Servos = Any  # an array of them


@njit(cache=True)
def _clamp(value: float, limit: float) -> float:
    return min(max(value, -limit), limit)


@njit(cache=True)
def friction_budget(servo: Servo, motor: float, external: float, velocity: float) -> float:
    """The most that dry friction can resist, in N m: BAM's M6 without its viscous term.

    `motor` and `external` are torques in N m, `velocity` is in rad/s.
    """
    budget = servo.friction_base + abs(
        servo.load_friction_motor * motor - servo.load_friction_external * external
    )
    at_rest = servo.friction_stribeck + abs(
        servo.load_friction_motor_stribeck * motor
        - servo.load_friction_external_stribeck * external
    )
    if np.sign(motor) != np.sign(external):
        if abs(motor) > abs(external):
            at_rest += servo.load_friction_external_quad * external**2
        elif abs(motor) < abs(external):
            at_rest += servo.load_friction_motor_quad * motor**2
    stribeck = math.exp(-(abs(velocity / servo.dtheta_stribeck) ** servo.alpha))
    return float(budget + stribeck * at_rest)


@njit(cache=True)
def enqueue(servo: Servo, time_s: float, goal: float) -> None:
    """Send a goal in rad, or NaN for torque off, at `time_s`."""
    if servo.queue_tail - servo.queue_head == QUEUE_LENGTH:
        servo.goal = servo.queue_goal[servo.queue_head % QUEUE_LENGTH]
        servo.queue_head += 1
    servo.queue_time[servo.queue_tail % QUEUE_LENGTH] = time_s + servo.command_delay
    servo.queue_goal[servo.queue_tail % QUEUE_LENGTH] = goal
    servo.queue_tail += 1


@njit(cache=True)
def _delayed_goal(servo: Servo, time_s: float, step_s: float) -> float:
    """The goal's mean over the step, so that a delay need not be a whole number of steps."""
    mean = servo.goal
    while servo.queue_head < servo.queue_tail:
        slot = servo.queue_head % QUEUE_LENGTH
        share = min((time_s + step_s - servo.queue_time[slot]) / step_s, 1.0)
        if share <= 0:
            break
        goal = servo.queue_goal[slot]
        mean = goal if math.isnan(mean) else mean + share * (goal - servo.goal)
        servo.goal = goal
        servo.queue_head += 1
    return float(mean)


@njit(cache=True)
def _ramp_setpoint(servo: Servo, goal: float, step_s: float) -> None:
    """A trapezoidal profile: as fast as allowed, and slow enough to stop on the goal."""
    distance = goal - servo.setpoint
    speed = min(servo.max_velocity, servo.speed_limit, abs(distance) / step_s)
    if math.isinf(servo.acceleration):
        servo.setpoint_velocity = math.copysign(speed, distance)
    else:
        change = servo.acceleration * step_s
        stoppable = math.sqrt(change**2 / 4 + 2 * servo.acceleration * abs(distance)) - change / 2
        wanted = math.copysign(min(speed, stoppable), distance)
        servo.setpoint_velocity += _clamp(wanted - servo.setpoint_velocity, change)
    servo.setpoint += servo.setpoint_velocity * step_s


@njit(cache=True)
def _control(servo: Servo, position: float, velocity: float, step_s: float) -> float:
    """The firmware's PID, in duty. With only P set, it is BAM's law."""
    error = servo.setpoint - position
    error -= _clamp(error, servo.dead_band)
    servo.window_age += step_s
    if servo.window_age >= DERIVATIVE_WINDOW_S - step_s / 2:
        servo.error_rate = (error - servo.window_error) / servo.window_age
        servo.window_error = error
        servo.window_age = 0.0
    if servo.i == 0:
        servo.integral = 0.0
    elif abs(velocity) < STILL_RAD_S:
        saturating = 1 / (DUTY_PER_RAD_SECOND * servo.i)
        servo.integral = _clamp(servo.integral + error * step_s, saturating)
    duty = servo.error_gain_ratio * (
        DUTY_PER_RAD * servo.p * error
        + DUTY_PER_RAD_S * servo.d * servo.error_rate
        + DUTY_PER_RAD_SECOND * servo.i * servo.integral
    )
    if duty != 0:
        duty += math.copysign(servo.startup_duty, duty)
    return float(_clamp(duty, servo.duty_limit))


@njit(cache=True)
def rest_controller(servo: Servo, position: float) -> None:
    """Put the setpoint on the shaft and forget the controller's history."""
    servo.setpoint = position
    servo.setpoint_velocity = servo.integral = 0.0
    servo.error_rate = servo.window_error = servo.window_age = 0.0
    servo.duty = servo.motor_torque = 0.0


@njit(cache=True)
def drive(servo: Servo, position: float, velocity: float, time_s: float, step_s: float) -> float:
    """Advance the electronics by `step_s` and return the motor's torque in N m.

    torque = kt * (duty * supply - kt * velocity) / resistance, or zero with torque off.
    """
    goal = _delayed_goal(servo, time_s, step_s)
    if math.isnan(goal):
        rest_controller(servo, position)
        return 0.0
    _ramp_setpoint(servo, goal, step_s)
    if servo.kp > 0:
        torque = servo.kp * (servo.setpoint - position) - servo.kv * velocity
        servo.duty = math.nan
    else:
        servo.duty = _control(servo, position, velocity, step_s)
        volts = _clamp(servo.duty, MAX_DUTY) * servo.supply
        torque = servo.kt * (volts - servo.kt * velocity) / servo.resistance
    servo.motor_torque = _clamp(torque, servo.max_torque)
    return float(servo.motor_torque)


@njit(cache=True)
def command_all(servos: Servos, indices: Ints, time_s: float, goals: Floats) -> None:
    for k in range(len(indices)):
        enqueue(servos[indices[k]], time_s, goals[k])


@njit(cache=True)
def seed_all(servos: Servos, indices: Ints, positions: Floats) -> None:
    """Start over with torque off and no goal in flight."""
    for k in range(len(indices)):
        servo = servos[indices[k]]
        rest_controller(servo, positions[k])
        servo.goal = math.nan
        servo.queue_head = servo.queue_tail


@njit(cache=True)
def drive_all(
    servos: Servos,
    addresses: Ints,
    qpos: Floats,
    qvel: Floats,
    opposing: Floats,
    applied: Floats,
    frictionloss: Floats,
    time_s: float,
    step_s: float,
) -> None:
    """Set MuJoCo's applied torques and friction budgets for the coming step.

    A row of `addresses` is the servo's qpos and dof index, then its backlash joint's qpos index
    or -1. `opposing` is minus the external torque per dof, as MuJoCo's qfrc_bias is.
    """
    for k in range(len(servos)):
        dof = addresses[k, 1]
        encoder = qpos[addresses[k, 0]]
        if addresses[k, 2] >= 0:
            encoder += qpos[addresses[k, 2]]
        applied[dof] = drive(servos[k], encoder, qvel[dof], time_s, step_s)
        frictionloss[dof] = friction_budget(servos[k], applied[dof], -opposing[dof], qvel[dof])
