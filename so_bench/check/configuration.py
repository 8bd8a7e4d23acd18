"""Checks of every kind of file but MJCF, through the loaders that a run uses."""

import os
from collections.abc import Iterator

from so_bench.bus.servo_type import load_servo_type
from so_bench.check.review import Finding, Subject
from so_bench.errors import BenchError
from so_bench.files import read_yaml, unknown
from so_bench.gate.baseline import load_baseline
from so_bench.gate.limits import Limits, load_limits
from so_bench.gate.signals import SIGNALS
from so_bench.model.parameters import load_model
from so_bench.rig.calibration import ARM_JOINTS, LEADER_FINDING, is_leader, load_calibration
from so_bench.rig.description import PENDULUM_JOINT
from so_bench.rig.load import load_rig
from so_bench.rig.rig_file import KINDS
from so_bench.sweep.plan import compile_sweep, parse_sweep

_RATE_HZ = 100.0  # a sweep's, unless --rate says otherwise


def calibration(subject: Subject) -> Iterator[Finding]:
    if subject.rig and not subject.rig.uses_calibration:
        what = "a pendulum" if subject.rig.pendulum else "a rig with zero_count"
        yield Finding("calibration", f"{what} takes no calibration; check --rig")
    joints = subject.rig.joints if subject.rig and subject.rig.uses_calibration else ()
    loaded = load_calibration(subject.path, joints)
    if is_leader(loaded):
        yield Finding("calibration", LEADER_FINDING)
    yield from (Finding("calibration", fault) for fault in loaded.faults())
    yield from (_warning("calibration", doubt) for doubt in loaded.doubts())


def rig(subject: Subject) -> Iterator[Finding]:
    loaded = load_rig(_as_file_name(subject))
    if loaded.calibration:
        for doubt in loaded.calibration.doubts():
            yield _warning("calibration", f"{loaded.calibration.origin}: {doubt}")
    for caveat in loaded.caveats():
        topic = "range" if "range_deg" in caveat else "direction"
        yield _warning("collisions" if caveat in loaded.unchecked else topic, caveat)
    if refusal := loaded.hardware_refusal():
        yield _warning("hardware", refusal)


def sweep(subject: Subject) -> Iterator[Finding]:
    """A sweep names no rig, so without one it need only suit an arm or the pendulum."""
    parsed = parse_sweep(read_yaml(subject.path), subject.path)
    kinds = ["so101", "pendulum"]
    if any(word in str(parsed.motions).lower() for word in (PENDULUM_JOINT, "lift_and_drop")):
        kinds.reverse()
    errors = []
    for candidate in [subject.rig] if subject.rig else map(load_rig, kinds):
        try:
            duration_s = compile_sweep(parsed, candidate, _RATE_HZ)[-1].end_tick / _RATE_HZ
        except BenchError as error:
            errors.append(error)
            continue
        text = (
            f"the sweep takes {duration_s:.1f} s on the rig {candidate.name} at {_RATE_HZ:g} Hz; "
            "so-bench sweep --dry-run also checks its limits, collisions and heat"
        )
        yield Finding("duration", text, is_problem=False)
        return
    hint = " (for a custom rig, give --rig)" * (not subject.rig and "joint" in str(errors[0]))
    raise BenchError(f"{errors[0]}{hint}")


def model(subject: Subject) -> Iterator[Finding]:
    joints, loaded = _joint_names(subject), load_model(_as_file_name(subject))
    if not subject.rig and loaded.fitted and loaded.fitted.rig not in KINDS:
        return  # only --rig can say which joints a custom rig has
    for name in loaded.joints:
        if name not in joints:
            yield Finding("joints", f"joints: {unknown('joint', name, joints)}")


def servo(subject: Subject) -> Iterator[Finding]:
    loaded = load_servo_type(_as_file_name(subject))
    text = (
        f"{loaded.part} on {loaded.rated_v:g} V, geared 1:{loaded.gear_ratio:g}, stalls at "
        f"{loaded.stall_torque_nm:g} N·m and runs free at {loaded.no_load_speed_rad_s:g} rad/s"
    )
    yield Finding("figures", text, is_problem=False)
    # A motor has torque · speed ≤ volts · amps. Twice that allows for a hopeful data sheet.
    power_w = loaded.rated_v * loaded.stall_current_a
    if loaded.stall_torque_nm * loaded.no_load_speed_rad_s > 2 * power_w:
        text = (
            f"stall_torque_nm is too high for a {power_w:g} W motor at that speed, so it may be "
            "in kg·cm"
        )
        yield Finding("units", f"{text}; 1 kg·cm is 0.098 N·m")


def limits(subject: Subject) -> Iterator[Finding]:
    loaded = load_limits(subject.path)
    yield from _unknown_joints(loaded, subject)
    if relative := sorted(name for name in loaded.signals() if SIGNALS[name].needs_baseline):
        text = f"a gate needs --baseline to measure {', '.join(relative)}"
        yield Finding("baseline", text, is_problem=False)


def baseline(subject: Subject) -> Iterator[Finding]:
    loaded = load_baseline(subject.path)
    conditions = loaded.conditions
    if subject.rig and subject.rig.design != conditions.rig:
        yield Finding("rig", f"this baseline is of a {conditions.rig}, not a {subject.rig.design}")
    elif subject.rig or conditions.rig in KINDS:  # only --rig can name a custom rig's joints
        yield from _unknown_joints(loaded.limits, subject)
    text = (
        f"{len(loaded.runs)} runs of a {conditions.rig} ({conditions.source}), "
        f"under the model {conditions.model}"
    )
    yield Finding("runs", text, is_problem=False)


def _unknown_joints(limits: Limits, subject: Subject) -> Iterator[Finding]:
    hint = "" if subject.rig else " (for a custom rig, give --rig)"
    for complaint in limits.unknown_joints(_joint_names(subject)):
        yield Finding("joints", f"joints: {complaint}{hint}")


def _joint_names(subject: Subject) -> tuple[str, ...]:
    return subject.rig.joint_names if subject.rig else (*ARM_JOINTS, PENDULUM_JOINT)


def _warning(topic: str, text: str) -> Finding:
    return Finding(topic, text, is_problem=False, is_warning=True)


def _as_file_name(subject: Subject) -> str:
    """With ./ in front, a file called `stock` is not taken for the shipped model."""
    return os.path.join(os.curdir, subject.path)  # noqa: PTH118 (pathlib drops the dot)
