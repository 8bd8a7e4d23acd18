"""Servo types: the figures of each servo that so_bench knows, from one file in config/servos/."""

import math
import os
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Literal, Self

from pydantic import Field, PositiveFloat, model_validator

from so_bench.bus import registers as reg
from so_bench.errors import FileError
from so_bench.files import Schema, check_format, lower_keys, parse, read_yaml, unknown
from so_bench.paths import DATA_DIR

SERVO_FORMAT = 1
SERVO_DIR = DATA_DIR / "config" / "servos"


class ServoType(Schema):
    """One part in one voltage and gearing. Figures are at the output shaft, on `rated_v`."""

    format: Literal[1] = 1
    name: str  # by default the file's
    part: str = Field(min_length=1)  # as on its label; a part's variants share one model number
    model_number: int = Field(ge=0, le=65535)  # register 3
    usual: bool = False  # preferred to the part's other variants where the rig names none
    credit: str = ""
    gear_ratio: PositiveFloat  # motor turns per turn of the shaft
    rated_v: float = Field(ge=3, le=20)
    supply_range_v: tuple[PositiveFloat, PositiveFloat]  # what it runs on without harm
    factory_limits_v: tuple[PositiveFloat, PositiveFloat] | None = None  # registers 15 and 14
    stall_torque_nm: PositiveFloat
    continuous_torque_nm: PositiveFloat
    no_load_speed_rad_s: float = Field(gt=0, le=30)  # more than that was meant in rpm
    stall_current_a: float = Field(gt=0, le=30)  # more than that was meant in mA
    max_current_a: PositiveFloat  # a joint that keeps drawing more is stopped
    model: str  # a shipped model that was fitted to real data, named like its servo type
    # Whether `model` was fitted to this very type, or is to be scaled to the figures above.
    model_source: Literal["fitted", "data_sheet"] = "data_sheet"

    @model_validator(mode="after")
    def _check_figures(self) -> Self:
        if not self.supply_range_v[0] <= self.rated_v <= self.supply_range_v[1]:
            raise ValueError("rated_v must lie within supply_range_v, which is [lowest, highest]")
        if self.continuous_torque_nm > self.stall_torque_nm:
            raise ValueError("continuous_torque_nm cannot exceed stall_torque_nm")
        if self.max_current_a > self.stall_current_a:
            raise ValueError("max_current_a cannot exceed stall_current_a")
        return self

    @property
    def voltage_limits_v(self) -> tuple[float, float]:
        """What a new servo is taken to hold in registers 15 and 14."""
        return self.factory_limits_v or self.supply_range_v

    def stall_torque_at(self, supply_v: float) -> float:
        """In N m. It falls with the supply; more than the data sheet's is not counted on."""
        return self.stall_torque_nm * min(supply_v / self.rated_v, 1)


def load_servo_type(name_or_path: str, relative_to: Path = Path()) -> ServoType:
    """A shipped servo type by name, or a servo file, whose path may start at `relative_to`."""
    shipped = shipped_servo_types()
    if (name := name_or_path.strip().lower()) in shipped:
        return shipped[name]
    path = relative_to / os.path.expanduser(name_or_path)  # noqa: PTH111 (pathlib's may raise)
    if not os.path.exists(path):  # noqa: PTH110 (as above)
        raise FileError(f"{unknown('servo', name_or_path, shipped)}, or give a servo file")
    servo = _read(path)
    fitted = [each.name for each in shipped.values() if each.model_source == "fitted"]
    if servo.model not in fitted:
        raise FileError(f"{path}: {unknown('model', servo.model, fitted)}")
    return servo


@cache
def shipped_servo_types() -> dict[str, ServoType]:
    """By name."""
    return {each.name: each for each in map(_read, sorted(SERVO_DIR.glob("*.yaml")))}


def variants_of(model_number: int) -> list[ServoType]:
    """What a servo with this number may be taken for, lowest voltage first. Empty if unknown."""
    shipped = shipped_servo_types().values()
    return _usual(each for each in shipped if each.model_number == model_number)


def types_named_in(text: str) -> list[ServoType]:
    """The type that a log's `text` names exactly, or else the usual variants of a part in it."""
    shipped, name = shipped_servo_types(), text.strip().lower().replace("_", "-")
    if name in shipped:
        return [shipped[name]]
    return _usual(each for each in shipped.values() if each.part.lower() in name)


def type_for_supply(supply_v: float | None, types: Iterable[ServoType] = ()) -> ServoType:
    """The usual one of `types`, or of the shipped ones, whose rated voltage is nearest by ratio.

    Without a supply it is the one with the lowest voltage.
    """
    variants = _usual(types or shipped_servo_types().values())
    return min(variants, key=lambda each: abs(math.log(max(supply_v or 1, 1) / each.rated_v)))


def assumed_types(
    stated: Sequence[ServoType | None], supply_v: float | None
) -> tuple[ServoType, ...]:
    """For servos that cannot be read: the `stated` types, with the supply's usual one for None."""
    supply_v = supply_v or min((each.rated_v for each in stated if each), default=None)
    return tuple(each or type_for_supply(supply_v) for each in stated)


def identify(table: bytes, stated: ServoType | None, supply_v: float) -> ServoType:
    """The type that a servo is taken for, from its addresses 0-86 unless the rig states one.

    No register names the variant, and only a factory's own voltage limit is a sign of it: 8 V or
    14 V on an STS3215. Owners change that limit, and 12 V has been seen on 7.4 V servos. With any
    other limit the servo is taken for the lowest-voltage variant that the supply would not harm.
    No register shows the gearing either, so a rig must state a leader's servos.
    """
    if stated is not None:
        return stated
    variants = variants_of(reg.MODEL.read_from(table)) or [type_for_supply(supply_v)]
    limit_v = reg.MAX_VOLTAGE.read_from(table) / reg.UNITS_PER_VOLT
    for each in variants:
        if limit_v == each.voltage_limits_v[1]:
            return each
    at_most = type_for_supply(limit_v, variants)
    return next(each for each in variants if supply_v <= each.supply_range_v[1] or each is at_most)


def _usual(types: Iterable[ServoType]) -> list[ServoType]:
    by_voltage = sorted(types, key=lambda each: each.rated_v)
    return [each for each in by_voltage if each.usual] or by_voltage


def _read(path: Path) -> ServoType:
    content = read_yaml(path)
    check_format(content, SERVO_FORMAT, path)
    if isinstance(content, Mapping) and "name" not in lower_keys(content):
        content = {"name": path.stem.lower(), **content}
    return parse(ServoType, content, path)
