"""What the measurements share: from each joint's traces to one `Measurement`."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from so_bench.arrays import Bools, Floats
from so_bench.measure.results import Curve, Measurement, Quantity
from so_bench.measure.traces import Trace, Traces
from so_bench.sweep.measuring_motions import Passes

NO_WINDING = (
    "This bus cannot measure the winding's electrical time constant: the current register is "
    "read once a tick, far too seldom to see the current rise."
)
MOTOR_CONSTANTS = (
    "The servo reports duty, not torque. Torque rests on the motor constants of the model {model}."
)

_MOST_POINTS = 400
_SETTLING_S = 0.2  # four times the time constant of a servo at P = 16
_BREAKAWAY_RAD = math.radians(0.3)
_LAG_S = 0.1


class UnmeasurableError(Exception):
    """The traces do not show what was asked for. The message says why."""


@dataclass
class Reading:
    """One joint's result. A quantity that has no value has a note."""

    values: dict[str, float] = field(default_factory=dict)
    notes: dict[str, str] = field(default_factory=dict)
    lines: dict[str, tuple[Floats, Floats]] = field(default_factory=dict)  # by the plot's title
    time_s: float | None = None  # by default, the start of the first trace


@dataclass(frozen=True)
class Method:
    """One kind of measurement. `plots` have no lines yet, and `notes` may name the `{model}`."""

    title: str
    text: str
    names: tuple[str, ...]
    read: Callable[[Sequence[Trace]], Reading]
    plots: tuple[Curve, ...] = ()
    notes: tuple[str, ...] = ()

    def apply(self, by_joint: Traces) -> Measurement:
        readings = {joint: self._reading(traces) for joint, traces in by_joint.items()}
        quantities = tuple(
            Quantity(name, joint, each.values.get(name), each.time_s, each.notes.get(name, ""))
            for joint, each in readings.items()
            for name in self.names
        )
        curves = []
        for plot in self.plots:
            drawn = {j: r.lines[plot.title] for j, r in readings.items() if plot.title in r.lines}
            if lines := {joint: (_thin(x), _thin(y)) for joint, (x, y) in drawn.items()}:
                curves.append(Curve(plot.title, plot.x_label, plot.y_label, lines, plot.log_x))
        used = (each[0].servo.model_name for each in by_joint.values() if isinstance(each, list))
        model = next(used, "in use")
        notes = tuple(note.format(model=model) for note in self.notes)
        return Measurement(self.title, self.text, quantities, tuple(curves), notes)

    def _reading(self, traces: list[Trace] | str) -> Reading:
        if isinstance(traces, str):
            return Reading(notes=dict.fromkeys(self.names, traces))
        try:
            reading = self.read(traces)
        except UnmeasurableError as error:
            reading = Reading(notes=dict.fromkeys(self.names, str(error)))
        for name, value in reading.values.items():
            if not np.isfinite(value):
                reading.notes[name] = "a signal that it needs was not recorded"
        reading.values = {k: float(v) for k, v in reading.values.items() if np.isfinite(v)}
        if reading.time_s is None:
            reading.time_s = float(traces[0].time_s[0])
        return reading


def _thin(values: Floats) -> list[float]:
    kept = np.linspace(0, len(values) - 1, min(len(values), _MOST_POINTS)).round().astype(int)
    return [float(each) for each in values[kept]]


def slope(x: Floats, y: Floats) -> float:
    centred = x - x.mean()
    return float(centred @ y / (centred @ centred))


def regress(columns: Sequence[Floats], target: Floats) -> Floats:
    """Least-squares coefficients, one a column."""
    return np.asarray(np.linalg.lstsq(np.column_stack(columns), target, rcond=None)[0])


def under_way(trace: Trace, way: float, samples: Bools) -> Bools:
    """Those of one stroke's `samples` after the joint broke away, which under load takes long."""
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
