"""How close the bench measurements come: the figures in docs/reference/figures.md.

python benchmarks/measurements.py virtual    # against what the virtual unit is known to be
python benchmarks/measurements.py healthy    # how much of its allowance a healthy rig uses
python benchmarks/measurements.py real DATA  # the same estimators on real recordings
"""

import csv
import math
import sys
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

import numpy as np
from simulated_sweep import simulate_sweep

from so_bench.arrays import Floats
from so_bench.bus.registers import DUTY_PER_RAD
from so_bench.bus.servo_type import load_servo_type
from so_bench.measure import step, torque
from so_bench.measure.backlash import dead_band_deg
from so_bench.measure.catalogue import QUANTITIES, measure
from so_bench.measure.method import UnmeasurableError, steady_stretches
from so_bench.measure.traces import Servo, Trace, cut_traces
from so_bench.model.plant import fitted_spec
from so_bench.model.servo import friction_budget
from so_bench.recording.case import Case, CaseMaker
from so_bench.recording.importers import bam_log
from so_bench.rig.encoder import RAD_PER_COUNT
from so_bench.rig.gravity import Gravity
from so_bench.rig.load import load_rig
from so_bench.sweep.plan import SHIPPED_SWEEPS, load_sweep, shipped_sweeps
from so_bench.sweep.waveforms import Hold
from so_bench.virtual import power
from so_bench.virtual.schedule import Schedule
from so_bench.virtual.unit import assemble

FIXTURES = {"gripper": "object,deg=20", "touch": "blocked,joint=shoulder_pan,deg=55"}
EXTREMES = (("friction,scale=1.1", "supply,volts=7.2"), ("friction,scale=0.9", "supply,volts=7.6"))

Figures = dict[tuple[str, str], float]  # by quantity and joint


def run(rig_name: str, sweep: str, *faults: str, seed: int = 0, jitter_s: float = 0.0) -> Case:
    rig = load_rig(rig_name)
    return simulate_sweep(rig, load_sweep(sweep, rig), faults, seed=seed, jitter_s=jitter_s)


def figures(case: Case) -> Figures:
    quantities = (each for measurement in measure(case) for each in measurement.quantities)
    return {(q.name, q.joint): q.value for q in quantities if q.value is not None}


def truths(case: Case, sweep: str) -> Iterator[tuple[str, str, float]]:
    """What the virtual unit is made of, worked out from its own parameters."""
    rig, variant = case.rig, load_servo_type("sts3215-7v4")
    unit = dict(zip(rig.joint_names, assemble(rig, Schedule(rig, ()), 0), strict=True))
    by_joint = next(iter(cut_traces(case, load_sweep(sweep, rig), 100).values()))
    for joint, assembly in unit.items():
        servo = case.model.servo.with_friction_scaled(assembly.deviation.friction)
        gain = DUTY_PER_RAD * 16 * servo.error_gain_ratio * assembly.deviation.gain
        yield "stiffness_nm_rad", joint, gain * servo.kt * variant.rated_v / servo.resistance
        yield "reflected_inertia_kg_m2", joint, servo.armature
        yield "backlash_deg", joint, assembly.deviation.backlash_deg
        yield "grip_span_deg", joint, math.degrees(np.ptp(assembly.travel_rad))
        traces = by_joint.get(joint, [])
        assert not isinstance(traces, str), traces
        for trace in traces if sweep == "friction" else ():
            for speed, steady in steady_stretches(trace):
                motor_nm = trace.motor_nm(trace.drive_v[steady], speed)
                torques = zip(motor_nm, trace.gravity_nm[steady], strict=True)
                dry_nm = np.mean([friction_budget(servo, *each, speed) for each in torques])
                name = torque.friction_name(abs(speed), "_up" if speed > 0 else "_down")
                yield name, joint, dry_nm + servo.friction_viscous * abs(speed)
        for trace in traces if sweep == "heating" else ():
            amps = trace.drive_v * variant.stall_current_a / (variant.rated_v * 0.97)
            start_c = now_c = float(trace.temperature[:50].mean())
            for each in amps:
                now_c = power.warmed(now_c, each / power.continuous_current(variant), 0.01)
            yield "heating_rise_c", joint, now_c - start_c
            yield "heating_rate_c_min", joint, 60 * (now_c - start_c) / np.ptp(trace.time_s)


def virtual() -> None:
    for rig in ("pendulum", "so101"):
        for sweep in ("backlash", "friction", "stiffness", "inertia", "heating", "gripper"):
            if sweep in shipped_sweeps(load_rig(rig)):
                case = run(rig, sweep)
                found = figures(case)
                for (name, joint), truth in {t[:2]: t[2] for t in truths(case, sweep)}.items():
                    if (name, joint) in found:
                        print(f"{name} {joint}: {found[name, joint]:.4g}, truly {truth:.4g}")
    for rig, sweep, *faults in (
        ("pendulum", "backlash", "backlash,deg=2.5"),
        ("so101", "backlash", "backlash,deg=1.5"),
        ("so101", "backlash", "backlash,joint=shoulder_lift,deg=2.6"),
        ("so101", "backlash", "backlash,joint=elbow_flex,deg=2.7"),
        ("so101", "backlash", "backlash,joint=wrist_flex,deg=2.5"),
        ("so101", "backlash", "backlash,deg=4"),
        ("so101", "gripper", FIXTURES["gripper"]),
        ("so101", "touch", FIXTURES["touch"]),
        ("so101", "touch", FIXTURES["touch"], "slip,joint=shoulder_pan,deg=2"),
    ):
        for (name, joint), value in figures(run(rig, sweep, *faults)).items():
            print(f"{name} {joint} with {' '.join(faults)}: {value:.4g}")


def healthy() -> None:
    """A baseline made at one extreme, and a run at the other."""
    for rig in ("pendulum", "so101"):
        for sweep in shipped_sweeps(load_rig(rig))[len(SHIPPED_SWEEPS) :]:
            fixture = [FIXTURES[sweep]] if sweep in FIXTURES else []
            one, other = (
                figures(run(rig, sweep, *fixture, *faults, seed=seed, jitter_s=0.001))
                for seed, faults in enumerate(EXTREMES, 1)
            )
            for name, joint in sorted(one.keys() ^ other.keys()):
                print(f"{name} {joint}: measured in one run only")
            used = {}
            for key in one.keys() & other.keys():
                kind, least = QUANTITIES[key[0]], min(abs(one[key]), abs(other[key]))
                allowed = max(kind.least_change, kind.least_share * least)
                used[key] = abs(one[key] - other[key]) / allowed
            for key in sorted(used, key=used.__getitem__, reverse=True)[:3]:
                print(*key, f"{one[key]:.4g} to {other[key]:.4g}: {used[key]:.0%} of its allowance")


def logged_traces(data: Path, trajectory: str) -> Iterator[tuple[int, Trace]]:
    """The P gain and the whole of each training log of one trajectory."""
    maker = CaseMaker("pendulum")
    for path in sorted((data / "pendulum" / "train").glob(f"{trajectory}_2*")):
        case = maker.make(next(bam_log.read(path)))
        log, gravity = case.recording, Gravity(case.rig, fitted_spec(case.rig, case.model))
        assert log.settings is not None
        assert log.supply_v is not None
        kept = log.valid[:, 0] & np.isfinite(log.load[:, 0])
        time_s, motion = log.time_s[kept], Hold.model_validate({"kind": "hold", "duration_s": 6})
        trace = Trace(
            motion=motion,
            asked=motion,
            servo=Servo(case.model.name, case.model.servo, load_servo_type("sts3215-12v")),
            time_s=time_s,
            written_s=time_s,
            motion_s=time_s,
            goal=log.goal[kept, 0],
            position=log.position[kept, 0],
            duty=log.load[kept, 0],
            voltage=log.supply_v[kept],
            temperature=log.temperature[kept, 0],
            status=log.status[kept, 0],
            gravity_nm=np.array([-gravity.holding_torque(pose)[0] for pose in log.position[kept]]),
            link_kg_m2=gravity.inertia_and_lever(np.zeros(1), 0)[0],
            tool_lever_m=0.0,
            torque_limit=1.0,
        )
        yield log.settings[0].p[0], trace


def split_steps(time_s: Floats, goal: Floats, position: Floats) -> Iterator[step.Edge]:
    changes = np.flatnonzero(np.diff(goal))
    for before, last in zip(changes, [*changes[1:], len(goal) - 1], strict=True):
        span, size_rad = slice(before, last + 1), goal[last] - goal[before]
        yield step.Edge(time_s[span] - time_s[before + 1], position[span], size_rad, goal[last])


def stand_dead_band_deg(path: Path, servo: int) -> float:
    """From the steps that the stand's other servos leave alone: their first 0.7 s."""
    with path.open() as stream:
        rows = [row for row in csv.DictReader(stream) if row[f"pos ({servo})"]]
    time_s = np.array([datetime.fromisoformat(row["timestamp"]).timestamp() for row in rows])
    goal, position = (
        np.array([float(row[f"{key} ({servo})"]) for row in rows]) * RAD_PER_COUNT
        for key in ("target pos", "pos")
    )
    lags = []
    for edge in split_steps(time_s, goal, position):
        early = edge._replace(time_s=edge.time_s[:9], position=edge.position[:9])
        lags.append((np.sign(edge.size_rad), 0.0, edge.goal_rad - early.final_rad))
    return dead_band_deg(lags)


def real_figures(data: Path) -> dict[str, list[float]]:
    """NaN for a log that the estimator declined."""
    found: dict[str, list[float]] = {}

    def note(name: str, value: float) -> None:
        found.setdefault(name, []).append(value)

    for _, trace in logged_traces(data, "sin_time_square"):
        note("reflected_inertia_kg_m2", *torque.INERTIA.read([trace]).values.values())
    for p, trace in logged_traces(data, "up_and_down"):
        before, after = (
            np.interp(trace.time_s + s, trace.time_s, trace.position) for s in (-0.1, 0.1)
        )
        speed = (after - before) / 0.2
        rows = np.column_stack((trace.position - trace.goal, trace.gravity_nm, speed, trace.duty))
        try:
            reading = torque.stiffness_of(rows[np.abs(speed) > 0.05], math.nan)
            note("stiffness_nm_rad per P", reading.values["stiffness_nm_rad"] / p)
        except UnmeasurableError:
            note("stiffness_nm_rad per P", math.nan)
    for p, trace in logged_traces(data, "brutal"):
        for edge in split_steps(trace.time_s, trace.goal, trace.position):
            try:
                values = step.step_figures(edge)
            except UnmeasurableError:
                values = (math.nan,) * 4
            for name, value in zip(step.STEP.quantities, values, strict=True):
                note(f"{name} at P {p}", value)
    stand = data / "raw_registers" / "motor_telemetry_single.csv"
    note("dead_band_deg", stand_dead_band_deg(stand, 5))
    return found


def real(data: str) -> None:
    for name, values in sorted(real_figures(Path(data)).items()):
        known = [each for each in values if math.isfinite(each)]
        low, middle, high = np.percentile(known or [math.nan], (10, 50, 90))
        count = f"{len(known)} of {len(values)}"
        print(f"{name}: median {middle:.3g}, 80 % within {low:.3g} to {high:.3g} ({count})")


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["virtual"]:
            virtual()
        case ["healthy"]:
            healthy()
        case ["real", folder]:
            real(folder)
        case _:
            sys.exit(__doc__)
