"""What a balance of torques shows: friction against speed, stiffness and reflected inertia."""

import math
from collections.abc import Sequence

import numpy as np

from so_bench.arrays import Bools, Floats
from so_bench.bus.registers import MAX_DUTY
from so_bench.measure.method import (
    MOTOR_CONSTANTS,
    NO_WINDING,
    JointResult,
    Method,
    UnmeasurableError,
    regress,
    steady_stretches,
    under_way,
)
from so_bench.measure.results import Curve, QuantityKind
from so_bench.measure.traces import Trace
from so_bench.sweep.measuring_motions import Passes
from so_bench.sweep.waveforms import RaiseLower

FRICTION_SPEEDS_RAD_S = (0.1, 0.5, 1.0, 2.0, 5.0)
FRICTION_WAYS = {"": "", "_up": ", towards higher angles", "_down": ", towards lower angles"}

_SAME_SPEED = 0.05  # of the speed asked for; a pass that is further off gets a note
_SPEED_TOLERANCE = 0.15  # and one that is this far off is not used
_CREEP_RAD_S = 0.03  # a soft joint's sag changes this fast as the load does
_LEAST_STEADY_S = 0.09
_LEAST_STEADY_SAMPLES = 5
_LEAST_LOAD_RANGE_NM = 0.1
_SMOOTHING_S = 0.025
_LEAST_ACCELERATION_RAD_S2 = 3.0  # RMS; the rotor then takes about as much torque as friction

_FRICTION = Curve("Friction against speed", "speed (rad/s)", "friction (N·m)")
_SAG = Curve("Sag against load", "gravity's torque (N·m)", "sag, friction taken off (°)")


def friction_name(speed_rad_s: float, way: str = "") -> str:
    return f"friction_{speed_rad_s:g}{way}_nm".replace(".", "p")


def _pass_friction(trace: Trace, speed_rad_s: float, steady: Bools) -> tuple[float, float] | str:
    """Friction in N m, positive against the motion, and the speed reached; or why there is none."""
    time_s = trace.time_s[steady]
    if len(time_s) < _LEAST_STEADY_SAMPLES or np.ptp(time_s) < _LEAST_STEADY_S:
        return "the joint did not get up to speed; free it, or raise amplitude_deg and pass_s"
    time_s = time_s - time_s.mean()
    columns = [time_s, time_s**2 / 2, np.ones_like(time_s)]
    reached, acceleration, _ = regress(columns, trace.position[steady])
    is_flat_out = np.abs(trace.duty[steady]).mean() > 0.98 * min(trace.torque_limit, MAX_DUTY)
    if is_flat_out and reached / speed_rad_s < 1 - _SAME_SPEED:
        return f"the servo reached only {abs(reached):.2g} rad/s"
    if abs(reached - speed_rad_s) > max(_SPEED_TOLERANCE * abs(speed_rad_s), _CREEP_RAD_S):
        return f"the joint ran at {abs(reached):.2g} rad/s instead"
    net_nm = trace.motor_nm(trace.drive_v[steady], reached) + trace.gravity_nm[steady]
    net_nm -= (trace.servo.parameters.armature + trace.link_kg_m2) * acceleration
    return float(np.sign(speed_rad_s) * net_nm.mean()), abs(reached)


def _read_friction(traces: Sequence[Trace]) -> JointResult:
    passes: dict[float, list[tuple[float, float] | str]] = {}
    asked: set[float] = set()
    for trace in traces:
        assert isinstance(trace.asked, Passes)
        asked.update(trace.asked.speeds_rad_s)
        for speed, steady in steady_stretches(trace):
            passes.setdefault(speed, []).append(_pass_friction(trace, speed, steady))
    reasons = {v: each for v, tries in passes.items() for each in tries if isinstance(each, str)}
    found = {v: np.array(passes[v]).mean(axis=0) for v in sorted(passes) if v not in reasons}
    result = JointResult()
    for speed in FRICTION_SPEEDS_RAD_S:
        absent = "over the rig's speed limit" if speed in asked else "not among the sweep's speeds"
        for way, speeds in zip(FRICTION_WAYS, ((speed, -speed), (speed,), (-speed,)), strict=True):
            name = friction_name(speed, way)
            if missing := [each for each in speeds if each not in found]:
                result.notes[name] = f"{speed:g} rad/s: {reasons.get(missing[0], absent)}"
                continue
            result.values[name], reached = np.mean([found[each] for each in speeds], axis=0)
            if abs(reached / speed - 1) > _SAME_SPEED:
                result.notes[name] = f"{speed:g} rad/s: the joint ran at {reached:.2g} rad/s"
    if found:
        friction_nm, reached = np.array(list(found.values())).T * np.sign(list(found))
        result.lines[_FRICTION] = (reached, friction_nm)
    return result


def _sag_samples(trace: Trace) -> Floats:
    """Rows of sag in rad, load in N m, the goal's speed in rad/s, and duty."""
    if isinstance(trace.motion, Passes):
        speed = np.sum([v * steady for v, steady in steady_stretches(trace)], axis=0)
    else:
        assert isinstance(trace.motion, RaiseLower)
        out, half_s = np.sign(trace.motion.amplitude_deg), trace.motion.length_s / 2
        strokes = ((out, trace.motion_s <= half_s), (-out, trace.motion_s > half_s))
        way = np.sum([each * under_way(trace, each, samples) for each, samples in strokes], axis=0)
        speed = way * math.radians(trace.motion.speed_deg_s)
    usable = (speed != 0) & (np.abs(trace.duty) < min(trace.torque_limit, MAX_DUTY))
    columns = (trace.position - trace.goal, trace.gravity_nm, speed, trace.duty)
    return np.asarray(np.column_stack(columns)[usable])


def _read_stiffness(traces: Sequence[Trace]) -> JointResult:
    modelled_nm = float(traces[0].motor_nm(traces[0].voltage, 0.0).mean())
    return stiffness_of(np.vstack([_sag_samples(trace) for trace in traces]), modelled_nm)


def stiffness_of(samples: Floats, modelled_nm: float) -> JointResult:
    """From rows as `_sag_samples` gives them. `modelled_nm` is the model's torque at full duty."""
    sag, load, speed, duty = samples.T
    up, down = load[speed > 0], load[speed < 0]
    if min(len(up), len(down)) < _LEAST_STEADY_SAMPLES:
        raise UnmeasurableError("the joint did not move steadily both ways")
    range_nm = max(min(up.max(), down.max()) - max(up.min(), down.min()), 0)
    if range_nm < _LEAST_LOAD_RANGE_NM:
        raise UnmeasurableError(
            f"its load changes by only {range_nm:.2f} N·m; {_LEAST_LOAD_RANGE_NM:g} N·m is needed"
        )
    # Duty is regressed on load, then sag on duty. Each regression has its own step to take out:
    # friction flips with the direction, and the dead band and start-up force with the duty's sign.
    way = np.sign(speed)
    friction = np.column_stack((way, way * np.abs(load), speed))
    duty_per_nm, _, *shares = regress([-load, np.ones_like(way), *friction.T], duty)
    rad_per_duty = regress([-duty, np.sign(duty), way, np.ones_like(way)], sag)[0]
    if min(duty_per_nm, rad_per_duty) <= 0:
        raise UnmeasurableError("the joint does not sag with its load; check the rig's masses")
    bare_rad = rad_per_duty * (friction @ shares - duty)
    bins = np.array_split(np.argsort(load), min(25, len(load)))
    x, y = np.array([(load[each].mean(), bare_rad[each].mean()) for each in bins]).T
    note = (
        f"measured under up to {np.abs(load).max():.2f} N·m. By that load, full duty is worth "
        f"{1 / duty_per_nm:.2f} N·m; the model's motor constants give {modelled_nm:.2f} N·m"
    )
    return JointResult(
        {"stiffness_nm_rad": 1 / (duty_per_nm * rad_per_duty)},
        {"stiffness_nm_rad": note},
        {_SAG: (x, np.degrees(y))},
    )


def _balance(trace: Trace) -> Floats:
    """Rows of acceleration, speed, direction, and the torque left for the rotor.

    Every term passes through the same Gaussian filter, so that their balance still holds.
    """
    step_s = float(np.median(np.diff(trace.time_s)))
    grid_s = np.arange(trace.time_s[0], trace.time_s[-1], step_s)
    reach = math.ceil(4 * _SMOOTHING_S / step_s)
    if step_s > _SMOOTHING_S or len(grid_s) < 4 * reach:
        raise UnmeasurableError("it needs a second of motion, at a --rate above 40 Hz")
    lag_s = np.arange(-reach, reach + 1) * step_s
    bell = np.exp(-0.5 * (lag_s / _SMOOTHING_S) ** 2)
    bell /= bell.sum()
    variance = bell @ lag_s**2
    first, second = -lag_s * bell / variance, (lag_s**2 - variance) * bell
    second *= 2 / (second @ lag_s**2)

    def filtered(values: Floats, kernel: Floats = bell) -> Floats:
        return np.convolve(np.interp(grid_s, trace.time_s, values), kernel, "valid")

    speed, acceleration = filtered(trace.position, first), filtered(trace.position, second)
    way = filtered(np.sign(np.gradient(trace.position, trace.time_s)))
    gravity_nm = filtered(trace.gravity_nm)
    net_nm = trace.motor_nm(filtered(trace.drive_v), speed) + gravity_nm
    rotor_nm = net_nm - trace.link_kg_m2 * acceleration
    return np.column_stack((acceleration, speed, way, rotor_nm))


def _read_inertia(traces: Sequence[Trace]) -> JointResult:
    acceleration, speed, way, rotor_nm = np.vstack([_balance(trace) for trace in traces]).T
    if acceleration.std() < _LEAST_ACCELERATION_RAD_S2:
        raise UnmeasurableError(
            f"the joint accelerated by only {acceleration.std():.1f} rad/s² RMS; "
            f"{_LEAST_ACCELERATION_RAD_S2:g} is needed"
        )
    inertia = regress([acceleration, speed, way, np.ones_like(way)], rotor_nm)[0]
    links = f"the links add {np.mean([trace.link_kg_m2 for trace in traces]):.2g} kg·m²"
    return JointResult({"reflected_inertia_kg_m2": inertia}, {"reflected_inertia_kg_m2": links})


FRICTION = Method(
    "Friction against speed",
    "At a steady speed, friction is the motor's torque plus gravity's. The mean of both ways "
    "cancels most of an error in gravity.",
    {
        # The error in the back-EMF grows with speed, and so does the allowance.
        friction_name(speed, way): QuantityKind(
            f"Friction at {speed:g} rad/s{words}", "N·m", 0.02 + 0.015 * speed, 0.35
        )
        for speed in FRICTION_SPEEDS_RAD_S
        for way, words in FRICTION_WAYS.items()
    },
    _read_friction,
    (
        MOTOR_CONSTANTS
        + " An error in them matters more at speed, where most of the duty goes to back-EMF.",
        "Friction grows with load, so these figures hold for this pose and payload.",
    ),
)
STIFFNESS = Method(
    "Stiffness",
    "The slope of gravity's torque, from the rig's model and payload, against the joint's sag. "
    "Slow passes both ways cancel friction.",
    {"stiffness_nm_rad": QuantityKind("Stiffness", "N·m/rad", 0.3, 0.12)},
    _read_stiffness,
    (
        (
            "It is the controller's stiffness, in proportion to P and the supply. The encoder "
            "cannot see the horn or the links bend."
        ),
        "The figure is only as accurate as the masses in the rig's model.",
    ),
)
INERTIA = Method(
    "Reflected inertia",
    "The motor's torque is regressed on acceleration, speed and direction, after gravity and the "
    "links' own inertia are taken off. What is left is the rotor's, at the output shaft.",
    {"reflected_inertia_kg_m2": QuantityKind("Reflected inertia", "kg·m²", 0.002, 0.1)},
    _read_inertia,
    (MOTOR_CONSTANTS, NO_WINDING),
)
