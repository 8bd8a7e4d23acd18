"""What `api.simulate` returns. Names without a leading underscore are public."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from so_bench.arrays import Floats
from so_bench.gate.verdict import Check
from so_bench.results import Result


@dataclass(frozen=True)
class Hazard:
    """The first time that a servo would be asked for more than it has.

    Attributes:
        kind: "saturation" if the duty is at the torque limit. "overload" if the guard would stop
            for a stall or the current, or the load is over 80 % of its stall torque.
            "overheating" if the servo reaches the temperature at which the guard stops.
        joint, time_s, text: where and when it happens, and a sentence that says so.
    """

    kind: Literal["saturation", "overload", "overheating"]
    joint: str
    time_s: float
    text: str


@dataclass(frozen=True, eq=False)
class Prediction:
    """One motion, as the model expects it. Arrays are (samples, joints) unless stated.

    Attributes:
        name, joint_names: the motion's name, and the order of the columns.
        hazards: the first of each kind on each joint, the earliest first.
        time_s: (samples,).
        goal: in rad, as the servos get it. NaN with torque off.
        shadow_rad, band_rad: the predicted position, and the half width of its 90 % band.
        load: the motor's duty, from -1 to 1. NaN if the model has no motor.
        temperature: in °C. It is a rough guess from assumed thermal figures.
        tool_tip_m: (samples, 3), x, y and z in the base frame.
        compensated: the table of goals that `compensate` wrote for this motion, or None.
    """

    name: str
    joint_names: tuple[str, ...]
    hazards: tuple[Hazard, ...]
    time_s: Floats = field(repr=False)
    goal: Floats = field(repr=False)
    shadow_rad: Floats = field(repr=False)
    band_rad: Floats = field(repr=False)
    load: Floats = field(repr=False)
    temperature: Floats = field(repr=False)
    tool_tip_m: Floats = field(repr=False)
    compensated: Path | None = None


@dataclass(frozen=True, eq=False)
class SimulateResult(Result):
    """Predictions, never measurements. It is true only if limits were given, and hold.

    Attributes:
        predictions: one for a table or a sweep, and one for each recording.
        passed: the verdict, or None without limits.
        checks: as in a gate. An arrival's `value` is in mm, at the band's edge.
        not_judged: the signals in the limits that only a real run can judge.
    """

    predictions: tuple[Prediction, ...]
    passed: bool | None
    checks: tuple[Check, ...] = field(repr=False)
    not_judged: tuple[str, ...]

    def __bool__(self) -> bool:
        return bool(self.passed)
