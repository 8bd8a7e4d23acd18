"""One servo for one time step: command delay, setpoint, controller, motor and friction.

The shadow, the virtual rig and the fitter all run it, and `mjlab/law.py` restates it for Warp.
It is compiled into the loops that call it, so it keeps to the Python that numba supports.

The law extends BAM's (Duclusaud, Passault, Padois and Ly, "Extended Friction Models for the Physics
Simulation of Servo Actuators", ICRA 2025), whose setpoint is delayed and limited in speed:

    duty   = clamp(0.166 * P * error_gain_ratio * (setpoint - position), ±0.97)
    torque = kt * (duty * supply - kt * velocity) / resistance

Friction is a budget that depends on load and speed. The law "firmware" adds the setpoint's ramp,
the I and D terms, the dead band and the start-up force. At zero duty the motor always brakes.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from so_bench.arrays import Floats
from so_bench.bus.registers import DUTY_PER_RAD, MAX_DUTY
from so_bench.model.jit import CHECKSUM, inlined

DUTY_PER_RAD_S = 0.00163  # per unit of D
DUTY_PER_RAD_SECOND = 1.304  # per unit of I
DERIVATIVE_WINDOW_S = 0.02
STILL_RAD_S = 0.077  # one step of the servo's own velocity reading
QUEUE_LENGTH = 64  # goals in flight: 0.1 s of delay at over 600 Hz
_NO_STRIBECK = 3.5  # exp(-exp(x)) is below 1e-14 beyond this, and slow

PLAY_ARMATURE = 1e-4  # kg m^2; keeps the mass matrix of two hinges on one axis well conditioned
PLAY_DAMPING = 0.01  # N m s/rad
MAX_STEP_S = 0.002

# The fields of `ServoParameters`, in its order.
PARAMETERS = (
    "armature",
    "command_delay",
    "release_delay",
    "read_delay",
    "backlash",
    "max_velocity",
    "max_torque",
    "kt",
    "resistance",
    "error_gain_ratio",
    "supply_resistance",
    "coast_braking",
    "current_per_volt",
    "derivative_ratio",
    "dead_band_ratio",
    "startup_ratio",
    "kp",
    "kv",
    "friction_base",
    "friction_viscous",
    "friction_stribeck",
    "load_friction_motor",
    "load_friction_external",
    "load_friction_motor_stribeck",
    "load_friction_external_stribeck",
    "load_friction_motor_quad",
    "load_friction_external_quad",
    "dtheta_stribeck",
    "alpha",
)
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
    "load_torque",  # N m on the link, at `load_angle`
    "load_slope",  # N m/rad
    "load_angle",  # rad
    "load_inertia",  # kg m^2
    "friction",  # N m, the budget for this step
)
# Where a joint in MuJoCo has its angle and speed, and then those of its backlash joint, or -1.
ADDRESSES = ("qpos", "dof", "play_qpos", "play_dof")
_FIELDS = [
    *((name, np.float64) for name in (*PARAMETERS, *SETTINGS, *_STATE)),
    *((name, np.int64) for name in ("is_on", "queue_head", "queue_tail", *ADDRESSES)),
    *((name, np.float64, QUEUE_LENGTH) for name in ("queue_time", "queue_goal")),
    # Unused; `jit.SHARED_SOURCES` explains it. The two figures are compiled in from another file.
    (f"sources_{CHECKSUM}_{DUTY_PER_RAD}_{MAX_DUTY}", np.int64),
]
SERVO = np.dtype((np.record, _FIELDS))  # with fields as attributes, also outside compiled code

Servo = Any  # one record of dtype SERVO
Servos = NDArray[Any]


@inlined
def clamp(value: float, limit: float) -> float:
    return min(max(value, -limit), limit)


@inlined
def steps_in(duration_s: float) -> int:
    """How many equal steps of at most MAX_STEP_S."""
    return max(math.ceil(duration_s / MAX_STEP_S - 1e-6), 1)


@inlined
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
    if velocity == 0 or at_rest == 0:
        return float(budget + at_rest)
    speed, scale = abs(velocity), servo.dtheta_stribeck
    # Most steps need no logarithm, which is at least 2 (x - 1) / (x + 1).
    if servo.alpha * 2 * (speed - scale) > _NO_STRIBECK * (speed + scale):
        return float(budget)
    exponent = servo.alpha * math.log(speed / scale)
    if exponent > _NO_STRIBECK:
        return float(budget)
    return float(budget + math.exp(-math.exp(exponent)) * at_rest)


@inlined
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


@inlined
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


@inlined
def _ramp_setpoint(servo: Servo, goal: float, step_s: float) -> None:
    """A trapezoidal profile: as fast as allowed, and slow enough to stop on the goal."""
    distance = goal - servo.setpoint
    speed = min(servo.max_velocity, servo.speed_limit, abs(distance) * (1 / step_s))
    if math.isinf(servo.acceleration):
        servo.setpoint_velocity = math.copysign(speed, distance)
    else:
        change = servo.acceleration * step_s
        stoppable = math.sqrt(change**2 / 4 + 2 * servo.acceleration * abs(distance)) - change / 2
        wanted = math.copysign(min(speed, stoppable), distance)
        servo.setpoint_velocity += clamp(wanted - servo.setpoint_velocity, change)
    servo.setpoint += servo.setpoint_velocity * step_s


@inlined
def _control(servo: Servo, position: float, velocity: float, step_s: float) -> float:
    """The firmware's PID, in duty. With only P set, it is BAM's law."""
    error = servo.setpoint - position
    error -= clamp(error, servo.dead_band * servo.dead_band_ratio)
    servo.window_age += step_s
    if servo.window_age >= DERIVATIVE_WINDOW_S - step_s / 2:
        servo.error_rate = (error - servo.window_error) / servo.window_age
        servo.window_error = error
        servo.window_age = 0.0
    if servo.i == 0:
        servo.integral = 0.0
    elif abs(velocity) < STILL_RAD_S:
        saturating = 1 / (DUTY_PER_RAD_SECOND * servo.i)
        servo.integral = clamp(servo.integral + error * step_s, saturating)
    duty = servo.error_gain_ratio * (
        DUTY_PER_RAD * servo.p * error
        + DUTY_PER_RAD_S * servo.d * servo.derivative_ratio * servo.error_rate
        + DUTY_PER_RAD_SECOND * servo.i * servo.integral
    )
    if duty != 0:
        duty += math.copysign(servo.startup_duty * servo.startup_ratio, duty)
    return float(clamp(duty, servo.duty_limit))


@inlined
def rest_controller(servo: Servo, position: float) -> None:
    """Put the setpoint on the shaft and forget the controller's history."""
    servo.setpoint = position
    servo.setpoint_velocity = servo.integral = 0.0
    servo.error_rate = servo.window_error = servo.window_age = 0.0
    servo.duty = servo.motor_torque = servo.current = 0.0


@inlined
def switch_off(servo: Servo, position: float) -> None:
    """Start over with torque off and no goal in flight."""
    rest_controller(servo, position)
    servo.goal = math.nan
    servo.queue_head = servo.queue_tail


@inlined
def stiffness(servo: Servo) -> float:
    """Torque per position error, in N m/rad."""
    if servo.kp > 0:
        return float(servo.kp)
    duty_per_rad = DUTY_PER_RAD * servo.p * servo.error_gain_ratio
    return float(duty_per_rad * servo.kt * servo.supply / servo.resistance)


@inlined
def steer(servo: Servo, position: float, time_s: float, step_s: float) -> None:
    """The first half of a step of the electronics: move the setpoint towards the goal."""
    goal = _delayed_goal(servo, time_s, step_s)
    servo.is_on = not math.isnan(goal)
    if not servo.is_on:
        rest_controller(servo, position)
    else:
        _ramp_setpoint(servo, goal, step_s)


@inlined
def power(servo: Servo, position: float, velocity: float, step_s: float) -> float:
    """The second half: returns the motor's torque in N m.

    torque = kt * (duty * supply - kt * velocity) / resistance. With torque off the motor coasts.
    """
    if not servo.is_on:
        servo.motor_torque = -servo.coast_braking * servo.kt**2 * velocity / servo.resistance
        return float(servo.motor_torque)
    if servo.kp > 0:
        torque = servo.kp * (servo.setpoint - position) - servo.kv * velocity
        servo.duty = servo.current = math.nan
    else:
        servo.duty = _control(servo, position, velocity, step_s)
        duty = clamp(servo.duty, MAX_DUTY)
        # The supply carries the winding's current only while the bridge is on.
        sag = servo.supply_resistance * duty**2 * servo.current_per_volt
        net_volts = (duty * servo.supply - servo.kt * velocity) / (1 + sag)
        servo.current = abs(duty * net_volts) * servo.current_per_volt
        torque = net_volts * (servo.kt / servo.resistance)
    servo.motor_torque = clamp(torque, servo.max_torque)
    return float(servo.motor_torque)


@inlined
def encoder(servo: Servo, qpos: Floats, qvel: Floats) -> float:
    """What a servo on a MuJoCo hinge reads, in rad."""
    angle = qpos[servo.qpos] - servo.read_delay * qvel[servo.dof]
    if servo.play_qpos >= 0:
        angle += qpos[servo.play_qpos] - servo.read_delay * qvel[servo.play_dof]
    return float(angle)


@inlined
def drive(
    servos: Servos,
    qpos: Floats,
    qvel: Floats,
    qfrc_bias: Floats,
    pushed_nm: Floats,
    qfrc_applied: Floats,
    dof_frictionloss: Floats,
    time_s: float,
    step_s: float,
) -> None:
    """Set MuJoCo's applied torques and friction budgets for the coming step."""
    for servo in servos:
        dof, position = servo.dof, encoder(servo, qpos, qvel)
        steer(servo, position, time_s, step_s)
        qfrc_applied[dof] = motor = power(servo, position, qvel[dof], step_s)
        external = pushed_nm[dof] - qfrc_bias[dof]
        dof_frictionloss[dof] = friction_budget(servo, motor, external, qvel[dof])
