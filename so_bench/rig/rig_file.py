"""The rig file as people write it: a kind, and overrides with the unit in each key."""

import functools
import math
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Literal, get_args

from pydantic import Field, field_validator, model_validator

from so_bench.bus.registers import BAUD_RATES
from so_bench.files import Schema, check_format, parse, read_yaml, unknown
from so_bench.paths import DATA_DIR

Kind = Literal["pendulum", "so101", "so100", "custom"]
Parking = Literal["fold", "hang"]
Family = Literal["arm", "pendulum", "generic"]

KINDS = ("pendulum", "so101", "so100")  # those that have a shipped file

_UNIT_NAMES = {
    "deg": "degrees",
    "rad_s": "radians a second",
    "kg": "kilograms",
    "m": "metres",
}
_OTHER_UNITS = ("", "_rad", "_deg", "_deg_s", "_rad_s", "_rpm", "_g", "_mm", "_cm")
# An STS3215 runs free at about 5 rad/s, so a limit beyond this was meant in degrees.
_MAX_SPEED_RAD_S = 15


class _Section(Schema):
    """Names the usual slips: a wrong or missing unit, or an empty value."""

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, value: Any) -> Any:
        if not isinstance(value, Mapping):
            return value
        given = {str(key).strip().lower() for key in value} - set(cls.model_fields)
        for key, item in value.items():
            name = str(key).strip().lower()
            # A forgotten value must not pass for the shipped one, or switch the table check off.
            if item is None and name in cls.model_fields and name not in ("joints", "pendulum"):
                raise ValueError(f"{key} is empty; give a value or remove the key")
        for name in cls.model_fields:
            for unit, words in _UNIT_NAMES.items():
                stem = name.removesuffix(f"_{unit}")
                wrong = given & {stem + other for other in _OTHER_UNITS}
                if stem != name and wrong:
                    raise ValueError(f"unknown key {min(wrong)!r}; give {name}, in {words}")
        return value


class JointSection(_Section):
    """One entry under `joints`."""

    servo_id: int | None = Field(default=None, ge=0, le=253)
    servo: str | None = Field(default=None, min_length=1)
    zero_count: int | None = Field(default=None, ge=0, le=4095)
    ros_name: str | None = Field(default=None, min_length=1)
    sign: int | None = None
    trim_deg: float | None = Field(default=None, ge=-180, le=180)
    max_speed_rad_s: float | None = Field(default=None, gt=0)
    range_deg: tuple[float, float] | None = None
    ready_deg: float | None = Field(default=None, ge=-180, le=180)
    folded_deg: float | None = Field(default=None, ge=-180, le=180)
    grips: bool | None = None
    lifts: bool | None = None
    usual_travel_deg: tuple[float, float] | None = None
    usual_p_gain: int | None = Field(default=None, ge=1, le=254)
    at_zero: str | None = Field(default=None, min_length=1)
    mjcf_joint: str | None = None
    mjcf_zero_deg: float | None = Field(default=None, ge=-360, le=360)

    @field_validator("sign")
    @classmethod
    def _check_sign(cls, sign: int | None) -> int | None:
        if sign not in (None, 1, -1):
            raise ValueError(f"expected 1 or -1, got {sign}")
        return sign

    @field_validator("max_speed_rad_s")
    @classmethod
    def _check_speed(cls, speed: float | None) -> float | None:
        if speed is not None and speed > _MAX_SPEED_RAD_S:
            raise ValueError(
                f"{speed:g} looks like degrees a second, but the unit is rad/s; that would be "
                f"{math.radians(speed):.2f}"
            )
        return speed

    @field_validator("usual_travel_deg")
    @classmethod
    def _check_travel(cls, ends: tuple[float, float] | None) -> tuple[float, float] | None:
        if ends and not 0 <= ends[0] < ends[1] <= 360:
            raise ValueError(f"expected [least, most] within 0..360, got {list(ends)}")
        return ends

    @field_validator("range_deg")
    @classmethod
    def _check_range(cls, ends: tuple[float, float] | None) -> tuple[float, float] | None:
        if ends is None:
            return None
        low, high = ends
        if not -180 <= low < high <= 180:
            raise ValueError(f"expected [low, high] within ±180, got [{low:g}, {high:g}]")
        if max(-low, high) < 3.2:
            raise ValueError(
                f"[{low:g}, {high:g}] looks like radians, but the unit is degrees; that would be "
                f"[{math.degrees(low):.0f}, {math.degrees(high):.0f}]"
            )
        return ends


class PendulumSection(_Section):
    """The upper bounds catch grams and millimetres."""

    mass_kg: float | None = Field(default=None, ge=0, le=10)
    length_m: float | None = Field(default=None, ge=0.001, le=2)
    arm_mass_kg: float | None = Field(default=None, ge=0, le=5)
    zero_count: int | None = Field(default=None, ge=0, le=4095)


class RigFile(_Section):
    """Whatever is left out comes from the shipped rig of the same kind, if there is one."""

    format: int = Field(default=1, ge=1, le=1)
    kind: Kind
    name: str | None = Field(default=None, min_length=1)
    baud: int = 1_000_000
    servo: str | None = Field(default=None, min_length=1)
    table_height_m: float | None = Field(default=None, ge=-3, le=0.5)
    payload_kg: float | None = Field(default=None, ge=0, le=5)
    calibration: str | None = Field(default=None, min_length=1)
    mjcf: str | None = Field(default=None, min_length=1)
    urdf: str | None = Field(default=None, min_length=1)
    mjcf_tool_site: str | None = None
    falls_when_limp: bool = True
    parking: Parking = "fold"
    family: Family = "generic"
    pendulum: PendulumSection | None = None
    joints: dict[str, JointSection] = Field(default_factory=dict)

    @field_validator("kind", mode="before")
    @classmethod
    def _check_kind(cls, kind: Any) -> str:
        if (name := kind_name(str(kind))) not in get_args(Kind):
            raise ValueError(unknown("kind", str(kind), get_args(Kind)))
        return name

    @field_validator("table_height_m", mode="before")
    @classmethod
    def _read_no_table(cls, height: Any) -> Any:
        return None if str(height).strip().lower() == "none" else height

    @field_validator("baud")
    @classmethod
    def _check_baud(cls, baud: int) -> int:
        if baud not in BAUD_RATES:
            raise ValueError(unknown("baud rate", str(baud), map(str, BAUD_RATES)))
        return baud

    @field_validator("joints", mode="before")
    @classmethod
    def _normalise_joint_names(cls, joints: Any) -> Any:
        if not isinstance(joints, Mapping):
            return {} if joints is None else joints
        sections: dict[str, Any] = {}
        for key, section in joints.items():
            if find_name(name := str(key).strip(), sections):
                raise ValueError(f"joint {name.lower()!r} appears twice")
            sections[name] = {} if section is None else section
        return sections


def kind_name(text: str) -> str:
    """Reduce `SO-101` and LeRobot's `so101_follower` to `so101`."""
    return text.strip().lower().replace("-", "").replace("_", "").removesuffix("follower")


def find_name(text: str, names: Iterable[str]) -> str | None:
    """The one of `names` that `text` spells, in any letter case."""
    return next((name for name in names if name.lower() == text.strip().lower()), None)


def shipped_path(kind: str) -> Path:
    return DATA_DIR / "config" / "rigs" / f"{kind}.yaml"


@functools.cache
def shipped_file(kind: str) -> RigFile:
    """A custom rig has none, and so takes the defaults of `RigFile`."""
    return read_rig_file(shipped_path(kind)) if kind in KINDS else RigFile(kind="custom")


def read_rig_file(path: Path) -> RigFile:
    content = read_yaml(path)
    check_format(content, 1, path)
    return parse(RigFile, content, path)
