"""What `api.simulate` returns. Names without a leading underscore are public."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from so_bench.arrays import Floats
from so_bench.gate.verdict import Check
from so_bench.results import Result


@dataclass(frozen=True)
class Hazard:
    """Where a servo would be asked for more than it has."""

    kind: Literal["saturation", "overload", "overheating"]
    joint: str
    time_s: float  # when it first happens
    text: str


@dataclass(frozen=True, eq=False)
class Prediction:
    """One motion, as the model expects it. Arrays have a row a sample and a column a joint."""

    name: str
    joint_names: tuple[str, ...]
    hazards: tuple[Hazard, ...]
    time_s: Floats = field(repr=False)  # (samples,)
    goal: Floats = field(repr=False)  # rad, as the servos get it
    shadow_rad: Floats = field(repr=False)
    band_rad: Floats = field(repr=False)  # half width
    load: Floats = field(repr=False)  # the motor's duty, -1 to 1; NaN if the model has no motor
    temperature: Floats = field(repr=False)  # °C
    tool_tip_m: Floats = field(repr=False)  # (samples, 3) in the base frame
    compensated: Path | None = None  # the table of goals that makes the rig follow `goal`


@dataclass(frozen=True, eq=False)
class SimulateResult(Result):
    """Predictions, never measurements. It is true only if limits were given, and hold."""

    predictions: tuple[Prediction, ...]
    passed: bool | None  # None without limits
    checks: tuple[Check, ...] = field(repr=False)
    not_judged: tuple[str, ...]  # the signals that have a limit which only a real run can judge

    def __bool__(self) -> bool:
        return bool(self.passed)
