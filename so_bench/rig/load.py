"""Turn a rig's name or file, and a LeRobot calibration's file or id, into a `Rig`."""

import functools
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from so_bench.bus.servo_type import load_servo_type
from so_bench.errors import FileError
from so_bench.files import Schema, parse, read_yaml, unknown
from so_bench.paths import DATA_DIR
from so_bench.rig.calibration import LEADER_FINDING, Calibration, is_leader, load_calibration
from so_bench.rig.description import PENDULUM_JOINT, Description, Hinge
from so_bench.rig.encoder import MAX_COUNT, RAD_PER_COUNT
from so_bench.rig.locate import find_calibration, is_there, user_path
from so_bench.rig.rig import Pendulum, Rig, RigJoint
from so_bench.rig.rig_file import (
    KINDS,
    JointSection,
    RigFile,
    find_name,
    kind_name,
    read_rig_file,
    shipped_file,
    shipped_path,
)
from so_bench.rig.stored import read_stored, stored_folder, stored_names
from so_bench.rig.travel import WRAPPED_TRAVEL_DEG
from so_bench.rig.unit import marks_in

_READY_MARGIN_RAD = math.radians(6)  # sweeps stay 5° inside limits, which are whole counts
_TRAVEL_SLACK_DEG = 30  # an SO-101's real joints travel up to 20° more than its model's
_RESTING_SLACK_DEG = 10  # a run refuses a joint that rests further outside its limits
_NEEDED_WITHOUT_SHAPES = ("range_deg", "ready_deg", "folded_deg")


def load_rig(name_or_path: str, calibration: str | None = None, *, driven: bool = True) -> Rig:
    """Load a shipped or stored rig by name, or a rig file. `calibration` replaces its own.

    A joint without a usable calibration is refused only if the rig is to be `driven`.
    """
    if stored := stored_folder(str(name_or_path)):
        rig = read_stored(stored)
        return _recalibrated(rig, calibration, driven=driven) if calibration else rig
    if (kind := kind_name(str(name_or_path))) in KINDS:
        path, own = shipped_path(kind), RigFile.model_validate({"kind": kind})
    else:
        path = user_path(name_or_path, Path())
        if not is_there(path):
            known = (*KINDS, *stored_names())
            raise FileError(
                f"{unknown('rig', str(name_or_path), known)}, or a rig file that exists"
            )
        own = read_rig_file(path)
    file = _over_shipped(own, path)

    pendulum = file.pendulum and parse(Pendulum, _given(file.pendulum), path)
    unchecked, unlimited = list[str](), list[str]()
    if model := file.mjcf or file.urdf:
        description, unchecked, unlimited = _import_description(file, user_path(model, path.parent))
        if pendulum:
            pendulum = _nearest_pendulum(description, pendulum.zero_count, path)
    else:
        description = pendulum.describe() if pendulum else _arm_description(file.kind)
    joints = [_joint(file, description.hinges[name], path) for name in file.joints]

    calibrated = None
    if file_or_id := calibration or file.calibration:
        folder = Path() if calibration else path.parent
        calibrated = _followers_calibration(file_or_id, file, joints, folder, driven=driven)
    if calibrated and not calibrated.is_old_format:
        joints = _with_calibrated_ids(joints, own, calibrated, path)
    elif nameless := [name for name, each in file.joints.items() if each.servo_id is None]:
        raise FileError(
            f"{path}: joints.{nameless[0]} needs servo_id; give that, or a calibration file that "
            "has the IDs"
        )

    content = file.model_dump(
        include={"kind", "table_height_m", "baud", "falls_when_limp", "parking", "family"}
    ) | {
        "name": file.name or path.stem,
        "description": description,
        "joints": joints,
        "payload_kg": file.payload_kg or 0.0,
        "pendulum": pendulum,
        "calibration": calibrated,
        "unscored": calibrated.unscorable() if calibrated else (),
        "unchecked": unchecked,
        "unstated": _unstated(file) if unchecked else (),
        "unlimited": [name for name in unlimited if file.joints[name].range_deg is None],
    }
    return parse(Rig, content, path)


def _recalibrated(rig: Rig, file_or_id: str, *, driven: bool) -> Rig:
    """A stored rig with another calibration, by which its servos are then known."""
    joints = list(rig.joints)
    calibration = _followers_calibration(file_or_id, rig, joints, Path(), driven=driven)
    if not calibration.is_old_format:
        joints = _with_calibrated_ids(joints, RigFile(kind=rig.kind), calibration, Path(rig.name))
    changes = {
        "joints": tuple(joints),
        "calibration": calibration,
        "unscored": calibration.unscorable(),
        "unit": rig.unit and rig.unit.model_copy(update={"marks": marks_in(calibration)}),
    }
    return rig.model_copy(update=changes)


@functools.cache
def _arm_description(kind: str) -> Description:
    path = DATA_DIR / "resource" / f"{kind}.yaml"
    return parse(Description, read_yaml(path), path)


def _given(section: Schema | None) -> dict[str, Any]:
    return {} if section is None else section.model_dump(exclude_unset=True)


def _over_shipped(own: RigFile, path: Path) -> RigFile:
    """A user's file, with what it leaves out taken from the shipped file of its kind."""
    shipped = shipped_file(own.kind)
    joints = dict(shipped.joints)
    for key, section in own.joints.items():
        if (name := key if own.kind == "custom" else find_name(key, joints)) is None:
            raise FileError(f"{path}: joints: {unknown('joint', key, joints)}")
        joints[name] = joints.get(name, JointSection()).model_copy(update=_given(section))
    pendulum = shipped.pendulum and shipped.pendulum.model_copy(update=_given(own.pendulum))
    file = shipped.model_copy(update=_given(own) | {"joints": joints, "pendulum": pendulum})
    if problem := next(_conflicts(own, file), None):
        raise FileError(f"{path}: {problem}")
    return file


def _conflicts(own: RigFile, file: RigFile) -> Iterator[str]:
    """Keys that would be ignored, or are missing, in the user's `own` file once completed."""
    model = file.mjcf or file.urdf
    if file.mjcf and file.urdf:
        yield "give mjcf or urdf, not both"
    if file.kind == "custom" and not (model and file.joints):
        yield "a custom rig needs urdf or mjcf, and the joints to drive under joints"
    if own.pendulum and not file.pendulum:
        yield f"pendulum: not for kind {file.kind}; to add a load, give payload_kg"
    if model and _given(own.pendulum).keys() - {"zero_count"}:
        yield "pendulum: mass and length come from mjcf; give one or the other"
    if file.mjcf_tool_site and not model:
        yield "mjcf_tool_site needs mjcf or urdf, to name the model that has this site"
    counted = [name for name, section in file.joints.items() if section.zero_count is not None]
    if counted and file.pendulum:
        yield "joints.pendulum.zero_count: give it as pendulum.zero_count"
    for name, section in file.joints.items():
        if not model and _given(section).keys() & {"mjcf_joint", "mjcf_zero_deg"}:
            yield f"joints.{name}: mjcf_joint and mjcf_zero_deg need mjcf"
        if counted and name not in counted:
            yield f"joints.{name} needs zero_count too; give it for all joints or for none"


def _unstated(file: RigFile) -> list[str]:
    """Such as "ready_deg of hip, knee"."""
    lacking = {
        key: [name for name, section in file.joints.items() if getattr(section, key) is None]
        for key in _NEEDED_WITHOUT_SHAPES
    }
    return [
        f"{key} of {', '.join(names) if len(names) < len(file.joints) else 'every joint'}"
        for key, names in lacking.items()
        if names
    ]


def _import_description(file: RigFile, model: Path) -> tuple[Description, list[str], list[str]]:
    # MuJoCo takes a while to load, and only rigs with their own model need it here.
    from so_bench.rig.mjcf_import import JointSource, import_model

    is_custom = file.kind == "custom"
    sources = {
        name: JointSource(
            each.mjcf_joint or name,
            None if each.mjcf_zero_deg is None else math.radians(each.mjcf_zero_deg),
            grips=bool(each.grips),
            is_centred=not (is_custom or each.grips)
            and (each.usual_travel_deg or (0, 360))[1] <= WRAPPED_TRAVEL_DEG,
        )
        for name, each in file.joints.items()
    }
    return import_model(model, sources, file.mjcf_tool_site, is_custom=is_custom)


def _nearest_pendulum(description: Description, zero_count: int | None, path: Path) -> Pendulum:
    """The weight on a rod with an imported model's length, mass and gravity torque."""
    from_pivot: dict[str | None, NDArray[np.float64]] = {}
    total_kg, moment_kg_m = 0.0, np.zeros(3)
    for link in description.links:  # Imported links all have the world's axes.
        if link.hinge or link.parent in from_pivot:
            origin = np.zeros(3) if link.hinge else from_pivot[link.parent] + link.position_m
            from_pivot[link.name] = origin
            total_kg += link.mass_kg
            moment_kg_m += link.mass_kg * (origin + link.centre_of_mass_m)
    axis = description.hinges[PENDULUM_JOINT].axis
    tool = description.tool
    tip = from_pivot[tool.link] + tool.position_m if tool.link in from_pivot else np.zeros(3)
    length_m, hanging_kg_m = -float(tip[2]), -float(moment_kg_m[2])
    if length_m <= 0 or abs(np.cross(axis, moment_kg_m)[2]) >= 0.1 * hanging_kg_m:
        raise FileError(
            f"{path}: at zero the model's weight and tool site must hang straight down; give its "
            "hanging angle as joints.pendulum.mjcf_zero_deg"
        )
    rod_kg = min(max(2 * (total_kg - hanging_kg_m / length_m), 0.0), total_kg)
    return Pendulum(
        mass_kg=total_kg - rod_kg, length_m=length_m, arm_mass_kg=rod_kg, zero_count=zero_count
    )


def _followers_calibration(
    file_or_id: str, file: RigFile | Rig, joints: list[RigJoint], folder: Path, *, driven: bool
) -> Calibration:
    if file.pendulum:
        raise FileError(
            f"calibration {str(file_or_id)!r}: a pendulum takes no calibration; its zero is where "
            "it hangs, or pendulum.zero_count in its rig file"
        )
    if joints[0].zero_count is not None:
        raise FileError(
            f"calibration {str(file_or_id)!r}: the rig file gives zero_count; use one or the other"
        )
    calibration = load_calibration(find_calibration(file_or_id, file.kind, folder), joints)
    if file.kind != "custom" and is_leader(calibration):
        raise FileError(f"{calibration.origin}: {LEADER_FINDING}")
    if driven and (faults := calibration.faults()):
        raise FileError(
            f"{calibration.origin}: {'. '.join(faults)}. Calibrate again with lerobot-calibrate"
        )
    return calibration


def _with_calibrated_ids(
    joints: list[RigJoint], own: RigFile, calibration: Calibration, path: Path
) -> list[RigJoint]:
    """Take the servo ids from the calibration, unless the user's rig file contradicts it."""
    ids = {entry.name.lower(): entry.servo_id for entry in calibration.joints}
    for name, section in own.joints.items():
        if section.servo_id not in (None, ids[name.lower()]):
            raise FileError(
                f"{path}: joints.{name}.servo_id is {section.servo_id}, but {calibration.origin} "
                f"says {ids[name.lower()]}; correct one of them"
            )
    return [joint.model_copy(update={"servo_id": ids[joint.name.lower()]}) for joint in joints]


def _joint(file: RigFile, hinge: Hinge, path: Path) -> RigJoint:
    """What the file states, with the hinge's own figures for the rest."""
    section = file.joints[hinge.name]
    low, high = map(math.radians, section.range_deg) if section.range_deg else hinge.range_rad
    is_custom = file.kind == "custom"
    margin_rad = min(_READY_MARGIN_RAD, (high - low) / 2)
    nearest_rad = min(max(0.0, low + margin_rad), high - margin_rad) if is_custom else 0.0
    ready_rad = _radians(section.ready_deg, nearest_rad)
    if not low <= ready_rad <= high:
        raise FileError(
            f"{path}: joints.{hinge.name}: ready_deg {section.ready_deg or 0:g} is outside the "
            f"range {math.degrees(low):.0f}..{math.degrees(high):.0f}; change ready_deg or "
            "range_deg"
        )
    if is_custom and (problem := next(_unreachable(section, (low, high), ready_rad), None)):
        raise FileError(f"{path}: joints.{hinge.name}: {problem}")
    span_deg = math.degrees(hinge.range_rad[1] - hinge.range_rad[0])
    turns_fully = span_deg > WRAPPED_TRAVEL_DEG
    most_deg = 360 if turns_fully else min(span_deg + _TRAVEL_SLACK_DEG, WRAPPED_TRAVEL_DEG)
    # LeRobot's zero is mid-travel, where a custom model may have any angle.
    is_mid_travel = is_custom and section.zero_count is None and not (turns_fully or section.grips)
    resting_rad = hinge.range_rad[0] if section.grips else ready_rad if is_custom else 0.0
    servo = section.servo or file.servo
    return RigJoint(
        **section.model_dump(
            include={"zero_count", "ros_name", "sign", "max_speed_rad_s"}, exclude_none=True
        ),
        name=hinge.name,
        at_zero=section.at_zero,
        usual_p_gain=section.usual_p_gain,
        servo_id=section.servo_id or 0,  # if it is not stated, a calibration must give it
        servo=load_servo_type(servo, path.parent) if servo else None,
        trim_rad=_radians(section.trim_deg, sum(hinge.range_rad) / 2 if is_mid_travel else 0.0),
        is_gripper=bool(section.grips),
        lifts=not section.grips if section.lifts is None else section.lifts,
        usual_travel_deg=section.usual_travel_deg
        or (max(span_deg - _TRAVEL_SLACK_DEG, 0), most_deg),
        range_rad=(low, high),
        ready_rad=ready_rad,
        folded_rad=_radians(section.folded_deg, resting_rad),
    )


def _unreachable(
    section: JointSection, range_rad: tuple[float, float], ready_rad: float
) -> Iterator[str]:
    """Poses that a joint could not be sent to."""
    low_deg, high_deg = map(math.degrees, range_rad)
    folded_deg = section.folded_deg
    if (
        folded_deg is not None
        and max(low_deg - folded_deg, folded_deg - high_deg) > _RESTING_SLACK_DEG
    ):
        yield f"folded_deg {folded_deg:g} is far outside the range {low_deg:.0f}..{high_deg:.0f}"
    if section.zero_count is not None:
        turned_rad = (section.sign or 1) * (ready_rad - _radians(section.trim_deg, 0.0))
        if not 0 <= section.zero_count + turned_rad / RAD_PER_COUNT <= MAX_COUNT:
            yield (
                f"with zero_count {section.zero_count}, the ready pose lies across the encoder's "
                "seam (where 4095 wraps to 0); remount the horn or set a homing offset, so that "
                "mid-travel reads about 2048"
            )


def _radians(degrees: float | None, default_rad: float) -> float:
    return default_rad if degrees is None else math.radians(degrees)
