"""Limits files: what a rig must stay within, joint by joint."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from so_bench.arrays import Bools, Floats
from so_bench.errors import FileError
from so_bench.files import Schema, check_format, lower_keys, parse, read_yaml, unknown
from so_bench.gate.signals import SIGNALS, Signal
from so_bench.gate.verdict import Status
from so_bench.paths import DATA_DIR
from so_bench.rig.rig import Rig

LIMITS_FORMAT = 1

_ARRIVAL_S = 0.1


class Bound(Schema):
    """The allowed range of one signal, in its unit. A bare number stands for `max`."""

    min: float | None = None
    max: float | None = None
    marginal_min: float | None = None
    marginal_max: float | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_number(cls, value: Any) -> Any:
        if isinstance(value, bool):
            raise ValueError(f"expected a number, got {value}")
        return value if isinstance(value, Mapping | Bound) else {"max": value}

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if self.min is None and self.max is None:
            raise ValueError("give a number, or min, max or both")
        given = (self.min, self.marginal_min, self.marginal_max, self.max)
        ordered = [each for each in given if each is not None]
        if ordered != sorted(ordered):
            raise ValueError("min, marginal_min, marginal_max and max must rise in that order")
        return self

    def with_margin(self, percent: float) -> "Bound":
        """Fills in the marginal band: the last `percent` of the way from 0, or from mid-range."""
        low, high, share = self.min, self.max, percent / 100
        reach = (high - low) / 2 if low is not None and high is not None else abs(high or low or 0)
        band = {}
        if low is not None and self.marginal_min is None:
            band["marginal_min"] = low + share * reach
        if high is not None and self.marginal_max is None:
            band["marginal_max"] = high - share * reach
        return self.model_copy(update=band)

    def judge(self, value: float) -> Status:
        if not math.isfinite(value):
            return "error"
        if _is_outside(value, self.min, self.max):
            return "fail"
        return "marginal" if _is_outside(value, self.marginal_min, self.marginal_max) else "pass"


def _is_outside(value: float, low: float | None, high: float | None) -> bool:
    return (low is not None and value < low) or (high is not None and value > high)


class Arrival(Schema):
    """A limit on the tool tip's distance from a fixed point, `at_s` into the sweep."""

    name: str = ""
    at_s: float = Field(ge=0)
    datum_mm: tuple[float, float, float]  # in the base frame
    within_mm: Bound

    def signal(self, number: int) -> Signal:
        """`number` is its place in the file, for one that has no name."""
        return Signal(f"distance from the datum {self.name or number}", "mm", 0)

    def window(self, time_s: Floats) -> Bools:
        """The samples of the last tenth of a second. None, if the run ends before `at_s`."""
        is_near = (time_s <= self.at_s + 1e-9) & (time_s >= self.at_s - _ARRIVAL_S)
        return np.asarray(is_near & (self.at_s <= time_s.max() + 1e-9))


def _lowered(value: Any) -> Any:
    if not isinstance(value, Mapping):
        return value
    lowered = lower_keys(value)
    if len(lowered) != len(value):
        raise ValueError("a key appears twice, in different letter case")
    return lowered


def _by_signal(value: Any, *, per_joint: bool) -> Any:
    bounds = _lowered(value)
    for name, bound in bounds.items() if isinstance(bounds, dict) else ():
        if bound is None and name.isdigit():  # YAML splits {a: 1,5} at the comma
            raise ValueError(f"stray '{name}'; write a decimal point, not a decimal comma")
        if name not in SIGNALS:
            fitting = (key for key, signal in SIGNALS.items() if signal.is_per_joint == per_joint)
            raise ValueError(unknown("signal", name, fitting))
        if SIGNALS[name].is_per_joint != per_joint:
            place = "rig" if per_joint else "all_joints, or a joint"
            raise ValueError(f"{name} belongs under {place}")
    return bounds


Bounds = dict[str, Bound]
_RigBounds = Annotated[Bounds, BeforeValidator(lambda value: _by_signal(value, per_joint=False))]
_JointBounds = Annotated[Bounds, BeforeValidator(lambda value: _by_signal(value, per_joint=True))]


class Limits(Schema):
    """A limits file. A joint's own limit outranks the one in `all_joints`. Keys are lower case."""

    format: Literal[1] = 1
    marginal_percent: float = Field(default=20, ge=0, le=100)
    rig: _RigBounds = Field(default_factory=dict)
    all_joints: _JointBounds = Field(default_factory=dict)
    joints: Annotated[dict[str, _JointBounds], BeforeValidator(_lowered)] = Field(
        default_factory=dict
    )
    arrivals: tuple[Arrival, ...] = ()

    def signals(self) -> set[str]:
        return {*self.rig, *self.all_joints, *(key for own in self.joints.values() for key in own)}

    def unknown_joints(self, joints: Sequence[str]) -> list[str]:
        """A complaint for each joint that has limits, and is none of `joints`."""
        known = {name.lower() for name in joints}
        return [unknown("joint", name, joints) for name in self.joints if name not in known]


def load_limits(path: Path) -> Limits:
    content = read_yaml(path)
    if isinstance(content, Mapping) and "reference" in lower_keys(content):
        raise FileError(f"{path}: is a baseline; give it as --baseline")
    check_format(content, LIMITS_FORMAT, path)
    limits = parse(Limits, content, path)
    if not (limits.signals() or limits.arrivals):
        raise FileError(f"{path}: sets no limit; give rig, all_joints, joints or arrivals")
    return limits


def shipped_limits(rig: Rig) -> Limits:
    """Wide enough for any healthy rig under a shipped model."""
    return load_limits(DATA_DIR / "config" / "gates" / f"{rig.family}.yaml")
