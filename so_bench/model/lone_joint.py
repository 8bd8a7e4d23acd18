"""One joint simulated without MuJoCo, under a given load: for the band and for the fitter."""

import math

from so_bench.model.jit import inlined
from so_bench.model.servo import (
    PLAY_ARMATURE,
    PLAY_DAMPING,
    Servo,
    Servos,
    clamp,
    friction_budget,
    power,
    steer,
    steps_in,
    switch_off,
)

# The external torque in N m at an angle, gravity's slope there in N m/rad, the link's inertia in
# kg m^2, and that angle in rad.
Load = tuple[float, float, float, float]


@inlined
def _slide(momentum: float, inertia: float, impulse: float) -> float:
    """The velocity left after friction has taken up to `impulse` out of `momentum`."""
    return (momentum - clamp(momentum, impulse)) * (1 / inertia)


@inlined
def lone_encoder(servo: Servo) -> float:
    speed = servo.gear_velocity + servo.play_velocity
    return float(servo.gear + servo.play - servo.read_delay * speed)


@inlined
def put_under(servo: Servo, load: Load) -> None:
    offset = servo.gear + servo.play - load[3]
    cosine, sine = math.cos(offset), math.sin(offset)
    servo.load_torque = load[0] * cosine + load[1] * sine
    servo.load_slope = load[1] * cosine - load[0] * sine
    servo.load_angle, servo.load_inertia = servo.gear + servo.play, load[2]


@inlined
def advance_alone(servos: Servos, time_s: float, duration_s: float) -> None:
    """Joints under their loads, stepped as MuJoCo would and 50 times faster.

    Each stage is done for all servos before the next, so that the processor can overlap them.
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


@inlined
def _external(servo: Servo) -> float:
    return float(
        servo.load_torque + servo.load_slope * (servo.gear + servo.play - servo.load_angle)
    )


@inlined
def _move(servo: Servo, dt: float) -> None:
    """One step of the gear and the link. Multiplying by a reciprocal is quicker than dividing."""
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


@inlined
def place_alone(servo: Servo, position: float, velocity: float) -> None:
    servo.gear_velocity, servo.play_velocity = velocity, 0.0
    servo.gear += position - lone_encoder(servo)


@inlined
def restart_alone(servo: Servo, position: float) -> None:
    """At rest at `position` in rad, with torque off."""
    servo.gear = position
    servo.gear_velocity = servo.play = servo.play_velocity = 0.0
    switch_off(servo, position)
