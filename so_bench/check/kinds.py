"""Tells the kinds of file apart by content, and hands each to its check."""

import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from so_bench.check import configuration
from so_bench.check.mjcf import check_mjcf
from so_bench.check.review import Finding, Review, Subject
from so_bench.errors import BenchError, FileError
from so_bench.files import lower_keys, read_json, read_text, read_yaml
from so_bench.gate.signals import SIGNALS
from so_bench.rig.calibration import ARM_JOINTS
from so_bench.rig.locate import find_calibration, is_there
from so_bench.rig.rig import Rig


class FileKind(NamedTuple):
    """`marks` are top-level keys, or an XML root in angle brackets, that suggest this kind."""

    name: str
    marks: tuple[str, ...]
    check: Callable[[Subject], Iterable[Finding]]


# The kind with most marks in a file wins, so that one misspelt key does not hide what it is.
FILE_KINDS = (
    FileKind(
        "calibration", (*ARM_JOINTS, "motor_names", "homing_offset"), configuration.calibration
    ),
    FileKind("sweep", ("segments", "settings"), configuration.sweep),
    FileKind("model", ("law", "servo", "supply_v"), configuration.model),
    FileKind("BAM parameters", ("actuator", "kt", "friction_base"), configuration.model),
    FileKind(
        "rig",
        ("kind", "joints", "pendulum", "baud", "mjcf", "urdf", "payload_kg"),
        configuration.rig,
    ),
    FileKind(
        "gate limits",
        ("rig", "all_joints", "joints", "arrivals", "marginal_percent"),
        configuration.limits,
    ),
    FileKind("baseline", ("runs", "limits", "conditions", "reference"), configuration.baseline),
    FileKind("servo", ("part", "model_number", "rated_v", "stall_torque_nm"), configuration.servo),
    FileKind("MJCF", ("<mujoco>",), lambda subject: check_mjcf(subject.path, subject.rig)),
)

_MJCF_PART = "is only a part of an MJCF; check the model that includes it"
_NOT_CHECKED = {
    "<robot>": "is a URDF; to check it, name it in a rig file and check that file",
    "<default>": _MJCF_PART,
    "<mujocoinclude>": _MJCF_PART,
    "ranges_of": "holds ranges that so-bench export wrote; so_bench does not read those",
    "gate_format": "is a gate's result; give it to so-bench report",
    "entries": "is a recording; give it to so-bench replay",
}


def review_file(path: Path, rig: Rig | None = None) -> Review:
    """Judge a file, or the calibration with that LeRobot id. A bad file raises nothing."""
    try:
        if not is_there(path) and not path.suffix and path.name == str(path):
            path = find_calibration(path.name, rig.kind if rig else "so101")
        subject = _read(path, rig)
        kind = _kind_of(subject)
    except BenchError as error:
        return Review(path, error=str(error))
    try:
        return Review(path, kind.name, tuple(kind.check(subject)))
    except BenchError as error:
        if subject.xml_root:  # MuJoCo could not read it.
            return Review(path, kind.name, error=str(error))
        text = str(error).removeprefix(f"{path}: ")
        return Review(path, kind.name, (Finding("content", text),))


def _read(path: Path, rig: Rig | None) -> Subject:
    head = read_text(path, 2**16, head=True).lstrip()
    if head.startswith("<"):
        root = re.search(r"<(\w+)", re.sub(r"<!--.*?(-->|\Z)", "", head, flags=re.DOTALL))
        return Subject(path, {}, root[1] if root else "", rig)
    is_json = ".json" in map(str.lower, path.suffixes) or re.match(r'\{\s*"', head)
    content: Any = read_json(path) if is_json else read_yaml(path)
    return Subject(path, lower_keys(content) if isinstance(content, Mapping) else {}, "", rig)


def _kind_of(subject: Subject) -> FileKind:
    marks = {*subject.keys, f"<{subject.xml_root}>"}
    for mark, reason in _NOT_CHECKED.items():
        if mark in marks:
            raise FileError(f"{subject.path}: {reason}")
    if any(_has_key(value, "homing_offset") for value in subject.keys.values()):
        marks.add("homing_offset")  # a calibration of motors with other names
    joints = subject.keys.get("joints")
    for own in joints.values() if isinstance(joints, Mapping) and "kind" not in marks else ():
        if isinstance(own, Mapping) and _has_signal(own):
            marks.add("all_joints")  # a rig file has `joints` too
    kind = max(FILE_KINDS, key=lambda each: len(marks.intersection(each.marks)))
    if marks.isdisjoint(kind.marks):
        keys = f" (its keys are {', '.join(list(subject.keys)[:8])})" if subject.keys else ""
        raise FileError(
            f"{subject.path}: is none of the kinds of file that can be checked{keys}. Those are: "
            f"{', '.join(each.name for each in FILE_KINDS)}"
        )
    return kind


def _has_key(value: object, key: str) -> bool:
    return isinstance(value, Mapping) and key in lower_keys(value)


def _has_signal(keys: Mapping[Any, Any]) -> bool:
    return not SIGNALS.keys().isdisjoint(lower_keys(keys))
