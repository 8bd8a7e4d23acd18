"""One servo for one time step: command delay, setpoint, controller, motor and friction.

This is the only implementation: the shadow, the virtual rig and the fitter all run it. The loops
that call it are here too, because numba's cache does not notice changes in other files.
"""

import math
from typing import Any

import numpy as np
from numba import njit

from so_bench.arrays import Bools, Floats, Ints
from so_bench.model.parameters import ServoParameters

DUTY_PER_RAD = 0.166  # per unit of P; measured by BAM with an oscilloscope
DUTY_PER_RAD_S = 0.00163  # per unit of D
DUTY_PER_RAD_SECOND = 1.304  # per unit of I
MAX_DUTY = 0.97
DERIVATIVE_WINDOW_S = 0.02
STILL_RAD_S = 0.077  # one step of the servo's own velocity reading
QUEUE_LENGTH = 64  # goals in flight: 0.1 s of delay at over 600 Hz

PLAY_ARMATURE = 1e-4  # kg m^2; keeps the mass matrix of two hinges on one axis well conditioned
PLAY_DAMPING = 0.01  # N m s/rad
MAX_STEP_S = 0.002

SETTINGS = (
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
    "current",  # A, drawn from the supply, as the current register reports it
    # Only for a joint that is simulated alone, without MuJoCo:
    "gear",  # rad
    "gear_velocity",  # rad/s
    "play",  # rad, link minus gear
    "play_velocity",  # rad/s
)
SERVO = np.dtype(
    [(name, np.float64) for name in (*ServoParameters.model_fields, *SETTINGS, *_STATE)]
    + [("queue_time", np.float64, QUEUE_LENGTH), ("queue_goal", np.float64, QUEUE_LENGTH)]
    + [("queue_head", np.int64), ("queue_tail", np.int64)]
)

_compiled = njit(cache=True, nogil=True, error_model="numpy")

Servo = Any  # one record of dtype SERVO
Servos = Any  # an array of them


@_compiled
def _clamp(value: float, limit: float) -> float:
    return min(max(value, -limit), limit)


@_compiled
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
    if velocity == 0:
        return float(budget + at_rest)
    exponent = servo.alpha * math.log(abs(velocity) / servo.dtheta_stribeck)
    if exponent > 3.5:  # the Stribeck factor is below 1e-14, and exp is slow there
        return float(budget)
    return float(budget + math.exp(-math.exp(exponent)) * at_rest)


@_compiled
def enqueue(servo: Servo, time_s: float, goal: float) -> None:
    """Send a goal in rad, or NaN for torque off, at `time_s`."""
    due_s = time_s + (servo.release_delay if math.isnan(goal) else servo.command_delay)
    while servo.queue_tail > servo.queue_head:  # torque off may overtake goals, which then lapse
        if servo.queue_time[(servo.queue_tail - 1) % QUEUE_LENGTH] <= due_s:
            break
        servo.queue_tail -= 1
    if servo.queue_tail - servo.queue_head == QUEUE_LENGTH:
        servo.goal = servo.queue_goal[servo.queue_head % QUEUE_LENGTH]
        servo.queue_head += 1
    servo.queue_time[servo.queue_tail % QUEUE_LENGTH] = due_s
    servo.queue_goal[servo.queue_tail % QUEUE_LENGTH] = goal
    servo.queue_tail += 1


@_compiled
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


@_compiled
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


@_compiled
def _control(servo: Servo, position: float, velocity: float, step_s: float) -> float:
    """The firmware's PID, in duty. With only P set, it is BAM's law."""
    error = servo.setpoint - position
    error -= _clamp(error, servo.dead_band * servo.dead_band_ratio)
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
        + DUTY_PER_RAD_S * servo.d * servo.derivative_ratio * servo.error_rate
        + DUTY_PER_RAD_SECOND * servo.i * servo.integral
    )
    if duty != 0:
        duty += math.copysign(servo.startup_duty * servo.startup_ratio, duty)
    return float(_clamp(duty, servo.duty_limit))


@_compiled
def rest_controller(servo: Servo, position: float) -> None:
    """Put the setpoint on the shaft and forget the controller's history."""
    servo.setpoint = position
    servo.setpoint_velocity = servo.integral = 0.0
    servo.error_rate = servo.window_error = servo.window_age = 0.0
    servo.duty = servo.motor_torque = servo.current = 0.0


@_compiled
def drive(servo: Servo, position: float, velocity: float, time_s: float, step_s: float) -> float:
    """Advance the electronics by `step_s` and return the motor's torque in N m.

    torque = kt * (duty * supply - kt * velocity) / resistance. With torque off the motor coasts.
    """
    goal = _delayed_goal(servo, time_s, step_s)
    if math.isnan(goal):
        rest_controller(servo, position)
        servo.motor_torque = -servo.coast_braking * servo.kt**2 * velocity / servo.resistance
        return float(servo.motor_torque)
    _ramp_setpoint(servo, goal, step_s)
    if servo.kp > 0:
        torque = servo.kp * (servo.setpoint - position) - servo.kv * velocity
        servo.duty = servo.current = math.nan
    else:
        servo.duty = _control(servo, position, velocity, step_s)
        duty = _clamp(servo.duty, MAX_DUTY)
        # The supply carries the winding's current only while the bridge is on.
        sag = servo.supply_resistance * duty**2 * servo.current_per_volt
        net_volts = (duty * servo.supply - servo.kt * velocity) / (1 + sag)
        servo.current = abs(duty * net_volts) * servo.current_per_volt
        torque = servo.kt * net_volts / servo.resistance
    servo.motor_torque = _clamp(torque, servo.max_torque)
    return float(servo.motor_torque)


@_compiled
def command_all(servos: Servos, indices: Ints, time_s: float, goals: Floats) -> None:
    for k in range(len(indices)):
        enqueue(servos[indices[k]], time_s, goals[k])


@_compiled
def seed_all(servos: Servos, indices: Ints, positions: Floats) -> None:
    """Start over with torque off and no goal in flight."""
    for k in range(len(indices)):
        servo = servos[indices[k]]
        rest_controller(servo, positions[k])
        servo.goal = math.nan
        servo.queue_head = servo.queue_tail


@_compiled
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

    A row of `addresses` is the servo's qpos and dof index, then its backlash joint's or -1.
    `opposing` is minus the external torque per dof, as MuJoCo's qfrc_bias is.
    """
    for k in range(len(servos)):
        dof = addresses[k, 1]
        encoder = _encoder(servos[k], addresses[k], qpos, qvel)
        applied[dof] = drive(servos[k], encoder, qvel[dof], time_s, step_s)
        frictionloss[dof] = friction_budget(servos[k], applied[dof], -opposing[dof], qvel[dof])


@_compiled
def _encoder(servo: Servo, address: Ints, qpos: Floats, qvel: Floats) -> float:
    angle = qpos[address[0]] - servo.read_delay * qvel[address[1]]
    if address[2] >= 0:
        angle += qpos[address[2]] - servo.read_delay * qvel[address[3]]
    return float(angle)


@_compiled
def read_all(servos: Servos, addresses: Ints, qpos: Floats, qvel: Floats) -> Floats:
    angles = np.empty(len(servos))
    for k in range(len(servos)):
        angles[k] = _encoder(servos[k], addresses[k], qpos, qvel)
    return angles


@_compiled
def _slide(momentum: float, inertia: float, impulse: float) -> float:
    """The velocity left after friction has taken up to `impulse` out of `momentum`."""
    return float((momentum - _clamp(momentum, impulse)) / inertia)


@_compiled
def _lone_encoder(servo: Servo) -> float:
    speed = servo.gear_velocity + servo.play_velocity
    return float(servo.gear + servo.play - servo.read_delay * speed)


@_compiled
def _advance_alone(servo: Servo, time_s: float, duration_s: float, load: Floats) -> None:
    """One joint with the rest of the rig given, stepped as MuJoCo would and 50 times faster.

    `load` is the external torque at `load[3]` rad in N m, gravity's slope there in N m/rad, and
    the link's inertia in kg m^2.
    """
    steps = max(math.ceil(duration_s / MAX_STEP_S - 1e-6), 1)
    dt, link = duration_s / steps, load[2]
    offset = servo.gear + servo.play - load[3]
    cosine, sine = math.cos(offset), math.sin(offset)
    torque, slope = load[0] * cosine + load[1] * sine, load[1] * cosine - load[0] * sine
    start = servo.gear + servo.play
    inertia = servo.armature + link + dt * servo.friction_viscous
    loose = link + PLAY_ARMATURE + dt * PLAY_DAMPING
    for step in range(steps):
        speed, slip = servo.gear_velocity, servo.play_velocity
        external = torque + slope * (servo.gear + servo.play - start)
        motor = drive(servo, _lone_encoder(servo), speed, time_s + step * dt, dt)
        impulse = dt * friction_budget(servo, motor, external, speed)
        both = (servo.armature + link) * speed + link * slip + dt * (motor + external)
        is_free = False
        if servo.backlash > 0:
            alone = link * speed + (link + PLAY_ARMATURE) * slip + dt * external
            speed = _slide(both - link * alone / loose, inertia - link**2 / loose, impulse)
            slip = (alone - link * speed) / loose
            is_free = abs(servo.play + dt * slip) <= servo.backlash / 2
        if not is_free:
            slip = (_clamp(servo.play + dt * slip, servo.backlash / 2) - servo.play) / dt
            speed = _slide(both - link * slip, inertia, impulse)
        servo.gear_velocity, servo.play_velocity = speed, slip
        servo.gear += dt * speed
        servo.play += dt * slip


@_compiled
def _place_alone(servo: Servo, position: float, velocity: float) -> None:
    servo.gear_velocity, servo.play_velocity = velocity, 0.0
    servo.gear += position - _lone_encoder(servo)


@_compiled
def place_all(members: Servos, joints: Ints, positions: Floats, velocities: Floats) -> None:
    for row in range(len(joints)):
        for k in range(members.shape[1]):
            _place_alone(members[joints[row], k], positions[row], velocities[row])


@_compiled
def advance_ensemble(members: Servos, time_s: float, duration_s: float, loads: Floats) -> Floats:
    """Advance (joints, members) servos, each joint under its row of `loads`. Returns readings."""
    readings = np.empty(members.shape)
    for joint in range(members.shape[0]):
        for k in range(members.shape[1]):
            if duration_s > 0:
                _advance_alone(members[joint, k], time_s, duration_s, loads[joint])
            readings[joint, k] = _lone_encoder(members[joint, k])
    return readings


@_compiled
def follow_track(
    servos: Servos,
    time_s: Floats,
    loads: Floats,
    settings: Floats,
    seeds: Floats,
    restarts: Bools,
    first_command: Ints,
    commands: Floats,
) -> Floats:
    """Simulate `servos[0]` alone through a joint's samples. Returns position, duty and current.

    Per sample: its time, load, SETTINGS, a position and velocity to take (NaN for none), and
    whether everything starts over there. `commands` holds rows of time and goal, and those from
    `first_command[k]` to `first_command[k + 1]` are sent between samples k and k + 1.
    """
    servo, results = servos[0], np.empty((len(time_s), 3))
    for k in range(len(time_s)):
        if restarts[k]:
            servo.gear = servo.gear_velocity = servo.play = servo.play_velocity = 0.0
            rest_controller(servo, seeds[k, 0])
            servo.goal, servo.queue_head = math.nan, servo.queue_tail
        elif time_s[k] > time_s[k - 1]:
            _advance_alone(servo, time_s[k - 1], time_s[k] - time_s[k - 1], loads[k])
        if not math.isnan(seeds[k, 0]):
            _place_alone(servo, seeds[k, 0], seeds[k, 1])
        results[k, 0], results[k, 1], results[k, 2] = (
            _lone_encoder(servo),
            servo.duty,
            servo.current,
        )
        row = settings[k]
        servo.supply, servo.p, servo.i, servo.d, servo.acceleration = (
            row[0],
            row[1],
            row[2],
            row[3],
            row[4],
        )
        servo.speed_limit, servo.duty_limit, servo.dead_band, servo.startup_duty = (
            row[5],
            row[6],
            row[7],
            row[8],
        )
        for command in range(first_command[k], first_command[k + 1]):
            enqueue(servo, commands[command, 0], commands[command, 1])
    return results
