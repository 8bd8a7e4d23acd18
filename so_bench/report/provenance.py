"""The settings that a recording ran under, and where it came from."""

import json
import math
from datetime import UTC, datetime
from itertools import islice
from typing import Any

import numpy as np

from so_bench.model.parameters import ServoModel, ServoParameters
from so_bench.report.blocks import (
    MOST_ROWS,
    Block,
    Cell,
    Section,
    Table,
    facts_table,
    time_link,
)
from so_bench.report.formatting import duration, number
from so_bench.report.shadowed import Shadowed
from so_bench.rig.joint_map import JointMap
from so_bench.rig.rig import Rig
from so_bench.state import NS_PER_S, Settings

SOURCES = {
    "hardware": "hardware",
    "relayed": "relayed by another program; treated as hardware",
    "virtual": "virtual rig, not hardware",
    "recording": "recording",
}

_SETTINGS = {
    "p": "P",
    "i": "I",
    "d": "D",
    "acceleration": "Acceleration, 100 counts/s²",
    "max_acceleration": "Maximum acceleration, 100 counts/s²",
    "acceleration_multiplier": "Acceleration multiplier",
    "goal_velocity": "Goal velocity, counts/s",
    "torque_limit": "Torque limit, 0.1 %",
    "dead_band": "Dead band, counts",
    "startup_force": "Start-up force, 0.1 %",
}

# Any other parameter is a ratio.
PARAMETER_UNITS = {
    "armature": "kg m²",
    **dict.fromkeys(("command_delay", "release_delay", "read_delay"), "s"),
    **dict.fromkeys(("backlash", "zero_rad"), "rad"),
    **dict.fromkeys(("max_velocity", "dtheta_stribeck"), "rad/s"),
    **dict.fromkeys(("max_torque", "friction_base", "friction_stribeck"), "N m"),
    **dict.fromkeys(("resistance", "supply_resistance"), "Ω"),
    **dict.fromkeys(("kv", "friction_viscous"), "N m s/rad"),
    **dict.fromkeys(("load_friction_motor_quad", "load_friction_external_quad"), "1/(N m)"),
    "kt": "N m/A",
    "kp": "N m/rad",
    "current_per_volt": "A/V",
    "ramp": "rad/s²",
    "gyration_m2": "m²",
    "payload_kg": "kg",
}


def settings_section(run: Shadowed, index: int) -> Section:
    recording = run.case.recording
    assert recording.settings is not None
    names, first = recording.joint_names, recording.settings[0]
    rows = [[label, *map(str, getattr(first, key))] for key, label in _SETTINGS.items()]
    note = "" if recording.info else "Settings that the recording does not state are assumed."
    numeric = range(1, len(names) + 1)
    blocks: list[Block] = [Table("At the start", ("Register", *names), rows, numeric, note)]
    if changes := _changes(run, index):
        blocks.append(Table("Changes", ("Time", "Change"), changes, (0,), folded=len(changes) > 5))
    return Section("Servo settings", blocks)


def _changes(run: Shadowed, index: int) -> list[list[Cell | str]]:
    recording, settings = run.case.recording, run.case.recording.settings or ()
    time_s = recording.time_s
    changed = (k for k in range(1, len(settings)) if settings[k] != settings[k - 1])
    return [
        [
            time_link(float(time_s[k]), index),
            _describe_change(settings[k - 1], settings[k], recording.joint_names),
        ]
        for k in islice(changed, MOST_ROWS + 1)
    ]


def _describe_change(before: Settings, after: Settings, names: tuple[str, ...]) -> str:
    joints: dict[str, list[str]] = {}
    for key, olds, news in zip(Settings._fields, before, after, strict=True):
        for name, old, new in zip(names, olds, news, strict=True):
            if old != new:
                joints.setdefault(f"{key} {old} → {new}", []).append(name)
    return "; ".join(
        f"{change} on {'every joint' if len(each) == len(names) > 1 else ', '.join(each)}"
        for change, each in joints.items()
    )


def provenance_section(run: Shadowed) -> Section:
    recording, rig, model = run.case.recording, run.case.rig, run.case.model
    assert recording.supply_v is not None
    facts = {
        "Recording": str(recording.path),
        "Source": SOURCES[recording.source],
        "Length": duration(recording.time_s[-1]),
        "Rig": f"{rig.name} ({rig.kind}), payload {number(rig.payload_kg, 'kg')}",
        "Model": f"{model.name}, law {model.law}, made for {number(model.supply_v, 'V')}",
        "Model's credit": model.credit,
        "Shadow": "as recorded in the bag" if run.is_recorded else "run for this page",
        "Supply": number(float(np.median(recording.supply_v)), "V", 1),
    }
    if rig.pendulum:
        facts["Load"] = f"{rig.pendulum.mass_kg:g} kg at {rig.pendulum.length_m:g} m"
    folded = [parameter_table(model, recording.joint_names)]
    if info := recording.info:
        started = datetime.fromtimestamp(recording.time_ns[0] / NS_PER_S, UTC)
        given = {key: value for key, value in info.arguments.items() if value}
        facts |= {
            # A simulated run has a clock of its own, and no id.
            "Started": f"{started:%Y-%m-%d %H:%M:%S} UTC" if info.run_id else "",
            "Run id": info.run_id,
            "Rate": number(info.rate_hz, "Hz"),
            "Sweep": str((info.sweep or {}).get("name", "")),
            "Arguments": ", ".join(f"{key}={value}" for key, value in given.items()),
            "Versions": ", ".join(f"{name} {each}" for name, each in info.versions.items()),
        }
        if info.calibration:
            folded.append(_calibration_table(info.rig, info.calibration))
        if segments := (info.sweep or {}).get("segments"):
            rows = [[str(k + 1), _describe_segment(v)] for k, v in enumerate(segments)]
            folded.append(Table("The sweep's segments", (), rows, folded=True))
    return Section("Provenance", [facts_table(facts), *folded])


def _describe_segment(segment: Any) -> str:
    """A table of goals may have megabytes of rows, and the plots show them."""
    if isinstance(segment, dict) and isinstance(rows := segment.get("rows"), str):
        segment = segment | {"rows": len(rows.strip().splitlines())}
    return json.dumps(segment, ensure_ascii=False)


def parameter_table(model: ServoModel, joints: tuple[str, ...], *, folded: bool = True) -> Table:
    servos = {name: model.for_joint(name) for name in joints if model.joints}
    servos = servos or {"Every joint": model.servo}
    rows = [
        [name, PARAMETER_UNITS.get(name, ""), *(number(getattr(s, name)) for s in servos.values())]
        for name, field in ServoParameters.model_fields.items()
        if any(getattr(servo, name) != field.default for servo in servos.values())
    ]
    return Table(
        "The model's parameters",
        ("Parameter", "Unit", *servos),
        rows,
        numeric=range(2, 2 + len(servos)),
        folded=folded,
    )


def _calibration_table(rig: Rig, joints: JointMap) -> Table:
    rows = [
        [
            name,
            str(rig.joints[k].servo_id),
            number(joints.zero_count[k], "", 1),
            f"{joints.direction[k]:+d}",
            number(math.degrees(joints.lower_rad[k]), "°", 1),
            number(math.degrees(joints.upper_rad[k]), "°", 1),
        ]
        for k, name in enumerate(joints.names)
    ]
    headings = ("Joint", "Servo", "Zero, counts", "Direction", "Lower limit", "Upper limit")
    return Table("Calibration", headings, rows, numeric=range(1, 6), folded=True)
