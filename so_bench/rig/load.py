"""Turn a rig's name or file, and a LeRobot calibration's file or id, into a `Rig`."""

import functools
import math
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from so_bench.bus.servo_type import load_servo_type
from so_bench.errors import FileError
from so_bench.files import parse, read_own_yaml, unknown
from so_bench.paths import DATA_DIR
from so_bench.rig.calibration import LEADER_FINDING, Calibration, is_leader, load_calibration
from so_bench.rig.description import PENDULUM_JOINT, Description
from so_bench.rig.locate import find_calibration, is_there, user_path
from so_bench.rig.rig import Pendulum, Rig
from so_bench.rig.rig_file import KINDS, JointSection, RigFile, kind_name, read_rig_file


def load_rig(name_or_path: str, calibration: str | None = None, *, driven: bool = True) -> Rig:
    """Load `pendulum`, `so101`, `so100` or a rig file. `calibration` replaces the file's own.

    A joint without a usable calibration is refused only if the rig is to be `driven`.
    """
    if (kind := kind_name(str(name_or_path))) in KINDS:
        path, file = _shipped_path(kind), _shipped_file(kind)
    else:
        path = user_path(name_or_path, Path())
        if not is_there(path):
            raise FileError(
                f"{unknown('rig', str(name_or_path), KINDS)}, or a rig file that exists"
            )
        file = read_rig_file(path)
    shipped = _shipped_file(file.kind)
    _check_keys_suit_kind(file, shipped, path)
    sections = {
        name: section.model_copy(update={"servo": file.servo} | _given(file.joints.get(name)))
        for name, section in shipped.joints.items()
    }

    pendulum = None
    if shipped.pendulum:
        pendulum = parse(Pendulum, _given(shipped.pendulum) | _given(file.pendulum), path)
    if file.mjcf:
        description = _import_description(file, sections, path)
        if pendulum:
            pendulum = _nearest_pendulum(description, pendulum.zero_count, path)
    else:
        description = pendulum.describe() if pendulum else _arm_description(file.kind)

    calibrated = None
    if calibration:
        calibrated = _followers_calibration(calibration, file.kind, Path())
    elif file.calibration:
        calibrated = _followers_calibration(file.calibration, file.kind, path.parent)
    if calibrated and driven and (faults := calibrated.faults()):
        raise FileError(
            f"{calibrated.origin}: {'. '.join(faults)}. Calibrate again with lerobot-calibrate"
        )
    if calibrated and not calibrated.is_old_format:
        sections = _with_calibrated_ids(sections, file, calibrated, path)

    # An explicit `none` means no table at all.
    table = file if "table_height_m" in file.model_fields_set else shipped
    content = {
        "name": file.name or path.stem,
        "kind": file.kind,
        "description": description,
        "joints": [_joint(name, section, description, path) for name, section in sections.items()],
        "table_height_m": table.table_height_m,
        "payload_kg": file.payload_kg or 0.0,
        "baud": file.baud or shipped.baud,
        "pendulum": pendulum,
        "calibration": calibrated,
        "unscored": calibrated.unscorable() if calibrated else (),
    }
    return parse(Rig, content, path)


def _shipped_path(kind: str) -> Path:
    return DATA_DIR / "config" / "rigs" / f"{kind}.yaml"


@functools.cache
def _shipped_file(kind: str) -> RigFile:
    return read_rig_file(_shipped_path(kind))


@functools.cache
def _arm_description(kind: str) -> Description:
    path = DATA_DIR / "resource" / f"{kind}.yaml"
    return parse(Description, read_own_yaml(path), path)


def _given(section: Any) -> dict[str, Any]:
    return {} if section is None else dict(section.model_dump(exclude_none=True))


def _check_keys_suit_kind(file: RigFile, shipped: RigFile, path: Path) -> None:
    """Refuse every key that would otherwise be ignored."""
    if file.pendulum and not shipped.pendulum:
        raise FileError(f"{path}: pendulum: not for kind {file.kind}; a load is payload_kg")
    if file.mjcf and _given(file.pendulum).keys() - {"zero_count"}:
        raise FileError(f"{path}: pendulum: mass and length come from mjcf; give one or the other")
    if file.mjcf_tool_site and not file.mjcf:
        raise FileError(f"{path}: mjcf_tool_site needs mjcf, the model it is in")
    for name, section in file.joints.items():
        if name not in shipped.joints:
            raise FileError(f"{path}: joints: {unknown('joint', name, shipped.joints)}")
        if not file.mjcf and _given(section).keys() & {"mjcf_joint", "mjcf_zero_deg"}:
            raise FileError(f"{path}: joints.{name}: mjcf_joint and mjcf_zero_deg need mjcf")


def _import_description(
    file: RigFile, sections: dict[str, JointSection], path: Path
) -> Description:
    # MuJoCo takes a while to load, and only rigs with their own model need it here.
    from so_bench.rig.mjcf_import import JointSource, import_mjcf

    sources = {
        name: JointSource(
            section.mjcf_joint or name,
            None if section.mjcf_zero_deg is None else math.radians(section.mjcf_zero_deg),
        )
        for name, section in sections.items()
    }
    return import_mjcf(user_path(str(file.mjcf), path.parent), sources, file.mjcf_tool_site)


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


def _followers_calibration(file_or_id: str, kind: str, folder: Path) -> Calibration:
    if kind == "pendulum":
        raise FileError(
            f"calibration {str(file_or_id)!r}: a pendulum takes none; its zero is where it hangs, "
            "or pendulum.zero_count in its rig file"
        )
    calibration = load_calibration(find_calibration(file_or_id, kind, folder))
    if is_leader(calibration):
        raise FileError(f"{calibration.origin}: {LEADER_FINDING}")
    return calibration


def _with_calibrated_ids(
    sections: dict[str, JointSection], file: RigFile, calibration: Calibration, path: Path
) -> dict[str, JointSection]:
    """Take the servo ids from the calibration, unless the user's rig file contradicts it."""
    stated = {} if path == _shipped_path(file.kind) else file.joints
    for entry in calibration.joints:
        servo_id = stated.get(entry.name, JointSection()).servo_id
        if servo_id not in (None, entry.servo_id):
            raise FileError(
                f"{path}: joints.{entry.name}.servo_id is {servo_id}, but {calibration.origin} "
                f"says {entry.servo_id}; correct one of them"
            )
    return {
        name: section.model_copy(update={"servo_id": calibration.joint(name).servo_id})
        for name, section in sections.items()
    }


def _joint(
    name: str, section: JointSection, description: Description, path: Path
) -> dict[str, Any]:
    low, high = hinge_range_rad = description.hinges[name].range_rad
    if section.range_deg:
        low, high = map(math.radians, section.range_deg)
    ready_rad = math.radians(section.ready_deg or 0.0)
    if not low <= ready_rad <= high:
        raise FileError(
            f"{path}: joints.{name}: ready_deg {section.ready_deg or 0:g} is outside the range "
            f"{math.degrees(low):.0f}..{math.degrees(high):.0f}; change ready_deg or range_deg"
        )
    is_gripper = name == "gripper"
    resting_rad = hinge_range_rad[0] if is_gripper else 0.0
    return {
        "name": name,
        "servo_id": section.servo_id,
        "servo": load_servo_type(section.servo, path.parent) if section.servo else None,
        "sign": section.sign or 1,
        "trim_rad": math.radians(section.trim_deg or 0.0),
        "is_gripper": is_gripper,
        "max_speed_rad_s": section.max_speed_rad_s,
        "range_rad": (low, high),
        "ready_rad": ready_rad,
        "folded_rad": resting_rad
        if section.folded_deg is None
        else math.radians(section.folded_deg),
    }
