"""Checks of a gate's limits and baselines."""

from collections.abc import Iterator

from so_bench.check.review import Finding, Subject
from so_bench.gate.baseline import load_baseline
from so_bench.gate.limits import Limits, load_limits
from so_bench.gate.signals import SIGNALS
from so_bench.rig.calibration import ARM_JOINTS
from so_bench.rig.description import PENDULUM_JOINT
from so_bench.rig.rig_file import KINDS


def check_limits(subject: Subject) -> Iterator[Finding]:
    limits = load_limits(subject.path)
    yield from _unknown_joints(limits, subject)
    if relative := sorted(name for name in limits.signals() if SIGNALS[name].needs_baseline):
        text = f"a gate needs --baseline to measure {', '.join(relative)}"
        yield Finding("baseline", text, is_problem=False)


def check_baseline(subject: Subject) -> Iterator[Finding]:
    baseline = load_baseline(subject.path)
    conditions = baseline.conditions
    if subject.rig and subject.rig.design != conditions.rig:
        yield Finding("rig", f"is of a {conditions.rig}, not a {subject.rig.design}")
    elif subject.rig or conditions.rig in KINDS:  # only --rig can name a custom rig's joints
        yield from _unknown_joints(baseline.limits, subject)
    text = (
        f"{len(baseline.runs)} runs of a {conditions.rig} ({conditions.source}), "
        f"under the model {conditions.model}"
    )
    yield Finding("runs", text, is_problem=False)


def _unknown_joints(limits: Limits, subject: Subject) -> Iterator[Finding]:
    joints = subject.rig.joint_names if subject.rig else (*ARM_JOINTS, PENDULUM_JOINT)
    hint = "" if subject.rig else " (for a custom rig, give --rig)"
    for complaint in limits.unknown_joints(joints):
        yield Finding("joints", f"joints: {complaint}{hint}")
