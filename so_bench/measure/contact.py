"""Where a joint meets something: the gripper's figures, and the touch test."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from so_bench.arrays import Bools, Floats
from so_bench.bus.registers import Status
from so_bench.measure.method import JointResult, Method, UnmeasurableError
from so_bench.measure.results import Curve, QuantityKind
from so_bench.measure.traces import Trace
from so_bench.sweep.measuring_motions import Grip, Touch

_STILL_RAD = math.radians(0.3)  # three counts
_LEAST_TRAVEL_RAD = math.radians(1)
_SHORT_RAD = math.radians(3)  # a jaw that stops this short of its goal has met something
_PRESSING_DUTY = 0.04  # a joint presses if its duty is this much above that of moving
_AT_LIMIT_SHARE = 0.95
_SAME_DATUM_RAD = math.radians(0.5)

_GRIP = Curve("Closing the jaw", "jaw angle (°)", "duty, closing (%)")
_TOUCH = Curve("Approaching the datum", "angle (°)", "duty, towards the datum (%)")


class Approach(NamedTuple):
    """A move towards something, and the wait at its end. Duties are positive towards it."""

    trace: Trace
    way: float
    samples: Bools
    start_rad: float
    end_rad: float
    short_rad: float  # of the goal
    free_duty: float  # while it moved
    pressing_duty: float
    is_still: bool
    time_s: float  # when it arrived

    @property
    def presses(self) -> bool:
        return self.is_still and self.pressing_duty > self.free_duty + _PRESSING_DUTY

    @property
    def is_at_limit(self) -> bool:
        return self.pressing_duty >= _AT_LIMIT_SHARE * self.trace.torque_limit

    @property
    def line(self) -> tuple[Floats, Floats]:
        trace = self.trace
        return np.degrees(trace.position[self.samples]), 100 * self.way * trace.duty[self.samples]


def _approach(trace: Trace, move: int) -> Approach:
    """The motion's first move and the wait after it, or with `move` 1, its second."""
    assert isinstance(trace.motion, Grip | Touch)
    corners_s, offsets = (each[2 * move : 2 * move + 3] for each in trace.motion.corners)
    way = float(np.sign(offsets[1] - offsets[0]))
    samples = (trace.motion_s >= corners_s[0]) & (trace.motion_s <= corners_s[2])
    waiting = samples & (trace.motion_s >= corners_s[1:].mean())
    if not waiting.any():
        raise UnmeasurableError("there is no sample of the joint at rest; raise dwell_s")
    start_rad, end_rad = trace.position[samples][0], float(np.median(trace.position[waiting]))
    has_arrived = way * (end_rad - trace.position) < _STILL_RAD
    moving = samples & ~has_arrived & (way * (trace.position - start_rad) > _STILL_RAD)
    duty = way * trace.duty
    pressing = duty[samples & has_arrived]
    return Approach(
        trace,
        way,
        samples,
        start_rad,
        end_rad,
        short_rad=way * (float(np.median(trace.goal[waiting])) - end_rad),
        free_duty=float(np.median(duty[moving])) if moving.any() else math.inf,
        pressing_duty=float(np.percentile(pressing, 90)),
        is_still=bool(np.ptp(np.percentile(trace.position[waiting], (10, 90))) < _STILL_RAD),
        time_s=float(trace.time_s[samples & has_arrived][0]),
    )


def _read_grip(traces: Sequence[Trace]) -> JointResult:
    cycles = [(_approach(trace, 0), _approach(trace, 1)) for trace in traces]
    if not all(
        closing.is_still and closing.start_rad - closing.end_rad > _LEAST_TRAVEL_RAD
        for _, closing in cycles
    ):
        raise UnmeasurableError("the jaw did not close and come to rest")
    grasps = [c for _, c in cycles if c.presses and c.short_rad > _SHORT_RAD]
    spans = [o.end_rad - c.end_rad for o, c in cycles if c.short_rad <= _SHORT_RAD]
    result = JointResult(lines={_GRIP: (grasps or [cycles[0][1]])[0].line})
    if spans:
        result.values["grip_span_deg"] = math.degrees(np.mean(spans))
    else:
        result.notes["grip_span_deg"] = "the jaw never closed fully; run it empty"
    if not grasps:
        text = "the jaw closed on nothing; put a rigid object in it"
        result.notes |= dict.fromkeys(("grip_contact_deg", "grip_duty_pct", "grip_force_n"), text)
        return result
    result.time_s = grasps[0].time_s
    result.values["grip_contact_deg"] = math.degrees(np.mean([each.end_rad for each in grasps]))
    if not all(each.is_at_limit for each in grasps):
        text = "the duty stayed below the torque limit; use a thicker object, or a higher P"
        result.notes |= dict.fromkeys(("grip_duty_pct", "grip_force_n"), text)
        return result
    result.values["grip_duty_pct"] = 100 * float(np.mean([g.pressing_duty for g in grasps]))
    result.values["grip_force_n"] = float(np.mean([_force_n(each) for each in grasps]))
    if any((each.trace.status & Status.OVERLOAD).any() for each in grasps):
        result.notes["grip_force_n"] = (
            "this force lasted only until the servo's overload protection cut it"
        )
    return result


def _force_n(grasp: Approach) -> float:
    trace = grasp.trace
    hardest = grasp.samples & (grasp.way * trace.duty >= grasp.pressing_duty)
    return trace.stall_nm(float(trace.drive_v[hardest].mean())) / trace.tool_lever_m


def _read_touch(traces: Sequence[Trace]) -> JointResult:
    touches = [_approach(trace, 0) for trace in traces]
    result = JointResult(lines={_TOUCH: touches[0].line}, time_s=touches[0].time_s)
    ends_rad = [each.end_rad for each in touches]
    if any(each.way * (each.end_rad - each.start_rad) < _LEAST_TRAVEL_RAD for each in touches):
        note = "the joint did not move; start further from the datum, or raise torque_limit"
    elif not all(each.presses for each in touches):
        start_deg, end_deg = np.degrees((touches[0].start_rad, touches[0].end_rad))
        note = f"nothing was touched between {start_deg:.0f}° and {end_deg:.0f}°"
    elif np.ptp(ends_rad) > _SAME_DATUM_RAD:
        note = (
            f"the touches lie {math.degrees(np.ptp(ends_rad)):.1f}° apart; clamp the datum more "
            "firmly"
        )
    else:
        note = ""
        result.values["touch_deg"] = math.degrees(np.mean(ends_rad))
    result.notes["touch_deg"] = note
    return result


GRIP = Method(
    "Gripper",
    "The jaw opens and closes as far as its calibrated limits. Contact is where it stands still, "
    "short of its goal, while its duty rises. The force ceiling is the force at the torque limit.",
    {
        "grip_span_deg": QuantityKind("The jaw's span", "°", 1),
        "grip_contact_deg": QuantityKind("The jaw's angle at contact", "°", 1),
        "grip_duty_pct": QuantityKind("Duty at the force ceiling", "%", 2, 0.05),
        "grip_force_n": QuantityKind("Force ceiling at the jaw's tip", "N", 0.5, 0.12),
    },
    _read_grip,
    (
        (
            "There is no force sensor. Force is the data sheet's stall torque, scaled by duty and "
            "voltage, over the distance from the jaw's hinge to the tool tip."
        ),
    ),
)
TOUCH = Method(
    "Touch test",
    "The joint moves slowly, at a low torque limit, until a datum stops it. The angle is the "
    "encoder's, where it stands still while its duty rises.",
    {"touch_deg": QuantityKind("Angle at the datum", "°", 0.6)},
    _read_touch,
    (
        (
            "If the angle has changed since an earlier run, this joint's horn has slipped, unless "
            "the datum or the base has moved or the arm was calibrated again."
        ),
    ),
)
