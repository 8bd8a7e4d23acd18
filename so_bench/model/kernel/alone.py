"""One joint simulated alone, under a given load: for the band's ensemble and for the fitter."""

import math
from typing import Annotated, Any, NamedTuple

import numpy as np

from so_bench.model.kernel.calling import Entry
from so_bench.model.kernel.layout import Array, Bools1, Floats1, Floats2, Floats3, Ints1
from so_bench.model.servo import (
    PLAY_ARMATURE,
    PLAY_DAMPING,
    Servo,
    Servos,
    clamp,
    enqueue,
    friction_budget,
    power,
    steer,
    steps_in,
    switch_off,
)

# The external torque in N m at an angle, gravity's slope there in N m/rad, the link's inertia in
# kg m^2, and that angle in rad.
Load = tuple[float, float, float, float]


def _slide(momentum: float, inertia: float, impulse: float) -> float:
    """The velocity left after friction has taken up to `impulse` out of `momentum`."""
    return (momentum - clamp(momentum, impulse)) * (1 / inertia)


def lone_encoder(servo: Servo) -> float:
    speed = servo.gear_velocity + servo.play_velocity
    return float(servo.gear + servo.play - servo.read_delay * speed)


def put_under(servo: Servo, load: Load) -> None:
    offset = servo.gear + servo.play - load[3]
    cosine, sine = math.cos(offset), math.sin(offset)
    servo.load_torque = load[0] * cosine + load[1] * sine
    servo.load_slope = load[1] * cosine - load[0] * sine
    servo.load_angle, servo.load_inertia = servo.gear + servo.play, load[2]


def advance_alone(servos: Servos, time_s: float, duration_s: float) -> None:
    """Joints under their loads, stepped as MuJoCo would and 50 times faster.

    They take turns: each step is one long chain of arithmetic, and the processor overlaps chains.
    """
    steps = steps_in(duration_s)
    dt = duration_s / steps
    for step in range(steps):
        for servo in servos:
            steer(servo, lone_encoder(servo), time_s + step * dt, dt)
        for servo in servos:
            power(servo, lone_encoder(servo), servo.gear_velocity, dt)
        for servo in servos:
            motor, speed = servo.motor_torque, servo.gear_velocity
            servo.friction = friction_budget(servo, motor, _external(servo), speed)
        for servo in servos:
            _move(servo, dt)


def _external(servo: Servo) -> float:
    return float(
        servo.load_torque + servo.load_slope * (servo.gear + servo.play - servo.load_angle)
    )


def _move(servo: Servo, dt: float) -> None:
    """Reciprocals stand for divisions, since they need not wait for the step before."""
    link, external, impulse = servo.load_inertia, _external(servo), dt * servo.friction
    inertia = servo.armature + link + dt * servo.friction_viscous
    speed, slip = servo.gear_velocity, servo.play_velocity
    both = (servo.armature + link) * speed + link * slip + dt * (servo.motor_torque + external)
    is_free = False
    if servo.backlash > 0:
        mobility = 1 / (link + PLAY_ARMATURE + dt * PLAY_DAMPING)
        alone = link * speed + (link + PLAY_ARMATURE) * slip + dt * external
        speed = _slide(both - link * mobility * alone, inertia - link**2 * mobility, impulse)
        slip = (alone - link * speed) * mobility
        is_free = abs(servo.play + dt * slip) <= servo.backlash / 2
    if not is_free:
        slip = (clamp(servo.play + dt * slip, servo.backlash / 2) - servo.play) * (1 / dt)
        speed = _slide(both - link * slip, inertia, impulse)
    servo.gear_velocity, servo.play_velocity = speed, slip
    servo.gear += dt * speed
    servo.play += dt * slip


def place_alone(servo: Servo, position: float, velocity: float) -> None:
    servo.gear_velocity, servo.play_velocity = velocity, 0.0
    servo.gear += position - lone_encoder(servo)


def restart_alone(servo: Servo, position: float) -> None:
    """At rest at zero with torque off, and the setpoint on `position`."""
    servo.gear = servo.gear_velocity = servo.play = servo.play_velocity = 0.0
    switch_off(servo, position)


def _set_settings(servo: Servo, row: Floats1) -> None:
    """In the order of `servo.SETTINGS`."""
    servo.supply, servo.p, servo.i, servo.d = row[0], row[1], row[2], row[3]
    servo.acceleration, servo.speed_limit, servo.duty_limit = row[4], row[5], row[6]
    servo.dead_band, servo.startup_duty = row[7], row[8]


class Samples(NamedTuple):
    """One joint's inputs, a row a sample."""

    time_s: Floats1
    loads: Floats2  # as `Load`
    load_changes: Annotated[Any, Array(np.float32, 3)]  # (samples, terms, 3), per unit of a term
    settings: Floats2  # as `servo.SETTINGS`
    ramp_is_unknown: Bools1
    seeds: Floats2  # a position and velocity to take; NaN for none
    restarts: Bools1  # whether everything starts over
    command_counts: Ints1  # how many of the commands follow
    commands: Floats2  # a row each: time and goal


def _load(samples: Samples, k: int, body: Floats1) -> Load:
    load, changes = samples.loads[k], samples.load_changes[k]
    torque, slope, inertia = load[0], load[1], load[2]
    for term in range(len(body)):
        torque += body[term] * changes[term, 0]
        slope += body[term] * changes[term, 1]
        inertia += body[term] * changes[term, 2]
    return torque, slope, inertia, load[3]


@Entry
def follow_track(
    samples: Samples, servos: Servos, bodies: Floats2, ramps_rad_s2: Floats1, results: Floats3
) -> None:
    """Take each of `servos` through the samples. `results` are position, duty and current.

    Each has its row of `bodies`, the amounts of the terms, and its ramp for where that is unknown,
    or NaN to keep the one in the settings.
    """
    time_s, seeds, commands, first = samples.time_s, samples.seeds, samples.commands, 0
    for k in range(len(time_s)):
        if samples.restarts[k]:
            for servo in servos:
                restart_alone(servo, seeds[k, 0])
        elif k > 0 and time_s[k] > time_s[k - 1]:
            for each in range(len(servos)):
                put_under(servos[each], _load(samples, k, bodies[each]))
            advance_alone(servos, time_s[k - 1], time_s[k] - time_s[k - 1])
        for each in range(len(servos)):
            servo, result = servos[each], results[each, k]
            if not math.isnan(seeds[k, 0]):
                place_alone(servo, seeds[k, 0], seeds[k, 1])
            result[0], result[1], result[2] = lone_encoder(servo), servo.duty, servo.current
            _set_settings(servo, samples.settings[k])
            if samples.ramp_is_unknown[k] and not math.isnan(ramps_rad_s2[each]):
                servo.acceleration = ramps_rad_s2[each]
            for command in range(first, first + samples.command_counts[k]):
                enqueue(servo, commands[command, 0], commands[command, 1])
        first += samples.command_counts[k]
