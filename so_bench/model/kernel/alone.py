"""One joint simulated alone, under a given load: for the band's ensemble and for the fitter."""

import math

from so_bench.model.kernel.calling import Entry
from so_bench.model.kernel.layout import Bools1, Floats1, Floats2, Ints1
from so_bench.model.servo import (
    PLAY_ARMATURE,
    PLAY_DAMPING,
    Servo,
    Servos,
    clamp,
    drive,
    enqueue,
    friction_budget,
    steps_in,
    switch_off,
)

Load = tuple[float, float, float, float]


def _slide(momentum: float, inertia: float, impulse: float) -> float:
    """The velocity left after friction has taken up to `impulse` out of `momentum`."""
    return float((momentum - clamp(momentum, impulse)) / inertia)


def lone_encoder(servo: Servo) -> float:
    speed = servo.gear_velocity + servo.play_velocity
    return float(servo.gear + servo.play - servo.read_delay * speed)


def advance_alone(servo: Servo, time_s: float, duration_s: float, load: Load) -> None:
    """One joint with the rest of the rig given, stepped as MuJoCo would and 50 times faster.

    `load` is the external torque at `load[3]` rad in N m, gravity's slope there in N m/rad, and
    the link's inertia in kg m^2.
    """
    steps = steps_in(duration_s)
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
        motor = drive(servo, lone_encoder(servo), speed, time_s + step * dt, dt)
        impulse = dt * friction_budget(servo, motor, external, speed)
        both = (servo.armature + link) * speed + link * slip + dt * (motor + external)
        is_free = False
        if servo.backlash > 0:
            alone = link * speed + (link + PLAY_ARMATURE) * slip + dt * external
            speed = _slide(both - link * alone / loose, inertia - link**2 / loose, impulse)
            slip = (alone - link * speed) / loose
            is_free = abs(servo.play + dt * slip) <= servo.backlash / 2
        if not is_free:
            slip = (clamp(servo.play + dt * slip, servo.backlash / 2) - servo.play) / dt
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


@Entry
def follow_track(
    servos: Servos,
    time_s: Floats1,
    loads: Floats2,
    settings: Floats2,
    seeds: Floats2,
    restarts: Bools1,
    command_counts: Ints1,
    commands: Floats2,
    results: Floats2,
) -> None:
    """Simulate `servos[0]` alone through a joint's samples. Results are position, duty and current.

    Per sample: its time, load, SETTINGS, a position and velocity to take (NaN for none), whether
    everything starts over there, and how many of the `commands`, rows of time and goal, follow it.
    """
    servo, command = servos[0], 0
    for k in range(len(time_s)):
        if restarts[k]:
            restart_alone(servo, seeds[k, 0])
        elif k > 0 and time_s[k] > time_s[k - 1]:
            load = (loads[k, 0], loads[k, 1], loads[k, 2], loads[k, 3])
            advance_alone(servo, time_s[k - 1], time_s[k] - time_s[k - 1], load)
        if not math.isnan(seeds[k, 0]):
            place_alone(servo, seeds[k, 0], seeds[k, 1])
        results[k, 0], results[k, 1], results[k, 2] = lone_encoder(servo), servo.duty, servo.current
        _set_settings(servo, settings[k])
        for _ in range(command_counts[k]):
            enqueue(servo, commands[command, 0], commands[command, 1])
            command += 1
