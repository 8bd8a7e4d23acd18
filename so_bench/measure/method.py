"""The steps that all measurements share, from each joint's traces to one `Measurement`."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from so_bench.arrays import Bools, Floats
from so_bench.measure.results import Curve, Measurement, Quantity, QuantityKind
from so_bench.measure.traces import Trace, Traces
from so_bench.sweep.measuring_motions import Passes

NO_WINDING = (
    "This bus cannot measure the winding's electrical time constant: the current register is "
    "read once a tick, far too seldom to see the current rise."
)
MOTOR_CONSTANTS = (
    "The servo reports duty, not torque. Torque is worked out with the motor constants of the "
    "model {model}."
)

_MOST_POINTS = 400
_SETTLING_S = 0.2  # four times the time constant of a servo at P = 16
_BREAKAWAY_RAD = math.radians(0.3)
_LAG_S = 0.1


class UnmeasurableError(Exception):
    """The traces do not show what was asked for. The message says why."""


@dataclass
class JointResult:
    """One joint's values and notes by quantity, and its lines. A missing value has a note."""

    values: dict[str, float] = field(default_factory=dict)
    notes: dict[str, str] = field(default_factory=dict)
    lines: dict[Curve, tuple[Floats, Floats]] = field(default_factory=dict)
    time_s: float | None = None  # by default, the start of the first trace


@dataclass(frozen=True)
class Method:
    """One kind of measurement. In `notes`, `{model}` stands for the servo model's name."""

    title: str
    text: str
    quantities: dict[str, QuantityKind]
    read: Callable[[Sequence[Trace]], JointResult]
    notes: tuple[str, ...]

    def apply(self, by_joint: Traces) -> Measurement:
        quantities: list[Quantity] = []
        lines: dict[Curve, dict[str, tuple[list[float], list[float]]]] = {}
        for joint, traces in by_joint.items():
            result = self._result(traces)
            for name in self.quantities:
                value, note = result.values.get(name), result.notes.get(name, "")
                if value is not None:
                    value = float(value)
                    if not math.isfinite(value):
                        value, note = None, "a signal that it needs was not recorded"
                quantities.append(Quantity(name, joint, value, result.time_s, note))
            for plot, (x, y) in result.lines.items():
                lines.setdefault(plot, {})[joint] = _thin(x), _thin(y)
        curves = (replace(plot, lines=own) for plot, own in lines.items())
        used = (each[0].servo.model_name for each in by_joint.values() if isinstance(each, list))
        model = next(used, "in use")
        notes = tuple(note.format(model=model) for note in self.notes)
        return Measurement(self.title, self.text, tuple(quantities), tuple(curves), notes)

    def _result(self, traces: list[Trace] | str) -> JointResult:
        if isinstance(traces, str):
            return JointResult(notes=dict.fromkeys(self.quantities, traces))
        try:
            result = self.read(traces)
        except UnmeasurableError as error:
            result = JointResult(notes=dict.fromkeys(self.quantities, str(error)))
        if result.time_s is None:
            result.time_s = float(traces[0].time_s[0])
        return result


def _thin(values: Floats) -> list[float]:
    kept = np.linspace(0, len(values) - 1, min(len(values), _MOST_POINTS)).round().astype(int)
    return [float(each) for each in values[kept]]


def regress(columns: Sequence[Floats], target: Floats) -> Floats:
    """Least-squares coefficients, one for each column."""
    return np.asarray(np.linalg.lstsq(np.column_stack(columns), target, rcond=None)[0])


def under_way(trace: Trace, way: float, samples: Bools) -> Bools:
    """Those of one stroke's `samples` that come after the joint has begun to move its `way`."""
    advance = way * trace.position[samples]
    has_moved = advance - np.minimum.accumulate(advance) > _BREAKAWAY_RAD
    if not has_moved.any():
        return np.zeros_like(samples)
    return np.asarray(samples & (trace.time_s >= trace.time_s[samples][has_moved][0] + _LAG_S))


def steady_stretches(trace: Trace) -> list[tuple[float, Bools]]:
    """Each pass's signed speed in rad/s, and its samples from when the joint has caught up."""
    assert isinstance(trace.motion, Passes)
    stretches = []
    for leg in (each for each in trace.motion.legs if each.is_pass):
        way, since_s = math.copysign(1, leg.to_rad - leg.from_rad), trace.motion_s - leg.start_s
        samples = (since_s >= 0) & (trace.motion_s <= leg.end_s - leg.ramp_s)
        steady = under_way(trace, way, samples) & (since_s >= leg.ramp_s + _SETTLING_S)
        stretches.append((way * leg.speed_rad_s, steady))
    return stretches
