"""Reads the parameter files of BAM (Rhoban/bam)."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from so_bench.bus.servo_type import shipped_servo_types, types_named_in
from so_bench.errors import FileError
from so_bench.files import unknown

_BAM_DEFAULT_MAX_VELOCITY = 5.215534678810477  # rad/s, 3400 counts/s
_STRIBECK = ("friction_stribeck", "dtheta_stribeck", "alpha")
_DIRECTIONAL = tuple(
    f"load_friction_{side}{part}" for side in ("motor", "external") for part in ("", "_stribeck")
)
_BAM_KEYS = {
    "m1": (),
    "m2": _STRIBECK,
    "m3": ("load_friction_base",),
    "m4": (*_STRIBECK, "load_friction_base", "load_friction_stribeck"),
    "m5": (*_STRIBECK, *_DIRECTIONAL),
    "m6": (*_STRIBECK, *_DIRECTIONAL, "load_friction_motor_quad", "load_friction_external_quad"),
}


def from_bam(content: Mapping[str, Any], path: Path) -> dict[str, Any]:
    """The content of a model file of ours. M1-M6 become M6, of which each is a special case."""
    rung = str(content["model"]).lower()
    if rung not in _BAM_KEYS:
        raise FileError(f"{path}: {unknown('BAM model', rung, _BAM_KEYS)}")
    actuator = str(content.get("actuator", "")).lower()
    if not (variants := types_named_in(actuator)):
        raise FileError(f"{path}: {unknown('actuator', actuator, shipped_servo_types())}")
    required = ("kt", "r", "armature", "friction_base", "friction_viscous", *_BAM_KEYS[rung])
    optional = ("error_gain_ratio", "max_velocity", "command_delay")
    # q_offset belongs to the author's rig, not to the servo.
    known = (*required, *optional, "q_offset", "model", "actuator")
    for key in content:
        if key not in known:
            raise FileError(f"{path}: {unknown(f'{rung} key', key, known)}")
    if missing := [key for key in required if key not in content]:
        raise FileError(f"{path}: BAM's {rung} needs {', '.join(missing)}")

    servo = {key: content[key] for key in (*required, *optional) if key in content}
    servo.setdefault("max_velocity", _BAM_DEFAULT_MAX_VELOCITY)
    servo["resistance"] = servo.pop("r")
    for key, suffix in (("load_friction_base", ""), ("load_friction_stribeck", "_stribeck")):
        if key in servo:
            both = servo.pop(key)
            servo[f"load_friction_motor{suffix}"] = servo[f"load_friction_external{suffix}"] = both
    return {"name": path.name, "law": "bam", "supply_v": variants[0].rated_v, "servo": servo}
