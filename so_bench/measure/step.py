"""Step response: delay, rise, overshoot and final error."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from so_bench.arrays import Floats
from so_bench.measure.method import NO_WINDING, JointResult, Method, UnmeasurableError
from so_bench.measure.results import Curve, QuantityKind
from so_bench.measure.traces import Trace
from so_bench.sweep.waveforms import Steps

_SMALLEST_RAD = math.radians(1)  # 10 % of a smaller step is less than one encoder count
_SETTLED_SHARE = 0.25  # the end of a dwell, in which the joint must be at rest
_SETTLED_SPREAD = 0.1  # of the step
_LEAST_RISING_SAMPLES = 2
_PLOT = Curve("A typical step", "time since the goal was written (s)", "share of the step (%)")


class Edge(NamedTuple):
    """One step, from the sample before it to the end of its dwell."""

    time_s: Floats  # since its first goal was written
    position: Floats
    size_rad: float  # of the goal's change
    goal_rad: float

    @property
    def settled(self) -> Floats:
        return np.asarray(self.position[self.time_s >= (1 - _SETTLED_SHARE) * self.time_s[-1]])

    @property
    def final_rad(self) -> float:
        return float(np.median(self.settled))


def edges(trace: Trace) -> Iterator[Edge]:
    assert isinstance(trace.motion, Steps)
    dwell = np.ceil(trace.motion_s / trace.motion.dwell_s - 1e-9)
    for before in np.flatnonzero(np.diff(dwell)):
        last = np.flatnonzero(dwell == dwell[before + 1])[-1]
        # If a step's first samples were lost, count back to the tick that wrote its goal.
        tick_s = np.diff(trace.motion_s).min()
        first_row_s = (dwell[before + 1] - 1) * trace.motion.dwell_s + tick_s
        missed_s = tick_s * math.ceil((trace.motion_s[before + 1] - first_row_s) / tick_s - 1e-6)
        start_s, span = trace.written_s[before + 1] - missed_s, slice(before, last + 1)
        if size_rad := trace.goal[last] - trace.goal[before]:
            yield Edge(
                trace.time_s[span] - start_s, trace.position[span], size_rad, trace.goal[last]
            )


def step_figures(edge: Edge) -> tuple[float, float, float, float]:
    """Delay and rise in ms, overshoot in %, and final error in degrees."""
    travel_rad = edge.final_rad - edge.position[0]
    if travel_rad / edge.size_rad < 0.5:
        raise UnmeasurableError("the joint covered less than half of a step")
    if np.ptp(edge.settled) > _SETTLED_SPREAD * abs(travel_rad):
        raise UnmeasurableError("the joint had not settled by the next step; raise dwell_s")
    share = (edge.position - edge.position[0]) / travel_rad

    def crossing_s(level: float) -> float:
        k = int(np.argmax(share >= level))
        return float(np.interp(level, share[k - 1 : k + 1], edge.time_s[k - 1 : k + 1]))

    begun_s, risen_s = crossing_s(0.1), crossing_s(0.9)
    if risen_s - begun_s < _LEAST_RISING_SAMPLES * np.median(np.diff(edge.time_s)):
        raise UnmeasurableError("a step rises within two samples; raise --rate")
    error_deg = math.degrees(abs(edge.goal_rad - edge.final_rad))
    return 1000 * begun_s, 1000 * (risen_s - begun_s), 100 * (share.max() - 1), error_deg


def _read(traces: Sequence[Trace]) -> JointResult:
    steps = [e for trace in traces for e in edges(trace) if abs(e.size_rad) >= _SMALLEST_RAD]
    if not steps:
        raise UnmeasurableError("there is no step of 1° or more")
    figures = np.array([step_figures(each) for each in steps])
    typical = steps[int(np.argsort(figures[:, 1])[len(steps) // 2])]
    share = 100 * (typical.position - typical.position[0]) / typical.size_rad
    values = dict(zip(STEP.quantities, figures.mean(axis=0), strict=True))
    return JointResult(values, lines={_PLOT: (typical.time_s, share)})


STEP = Method(
    "Step response",
    "Means over the steps. Delay runs from the goal's write to 10 % of the travel, and rise from "
    "there to 90 %. Overshoot is how far the joint goes past where it settles. The error is the "
    "distance from there to the goal.",
    {
        "step_delay_ms": QuantityKind("Step delay", "ms", 10, 0.15),
        "step_rise_ms": QuantityKind("Step rise time", "ms", 15, 0.15),
        "step_overshoot_pct": QuantityKind("Step overshoot", "%", 5, 0.2),
        "step_final_error_deg": QuantityKind("Error after a step", "°", 0.3, 0.2),
    },
    _read,
    (
        (
            "The rig's speed limit and the servo's own ramp shape each step, so these figures hold "
            "for this step size and these settings."
        ),
        NO_WINDING,
    ),
)
