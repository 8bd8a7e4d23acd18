"""Runs a sweep in the model before the rig moves: limits, table, collisions, torque, heat."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from so_bench.arrays import Floats
from so_bench.control.segments import Segment, overridden
from so_bench.errors import BenchError
from so_bench.model.plant import Plant
from so_bench.recording.run_info import RunInfo
from so_bench.rig.clearance import ClearanceChecker
from so_bench.state import Settings
from so_bench.sweep.plan import compile_sweep, parse_sweep

LIMIT_MARGIN_RAD = math.radians(5)
STALL_SHARE = 0.8  # of the stall torque; the firmware calls more than this an overload
TOUCH_SHARE = 0.5  # of a touch's torque, for the joint's own load; the rest moves and presses it
PAUSE_ABOVE_C = 58.0
RESUME_AT_C = 42.0

_LOOK_INTERVAL_S = 0.04
# No thermal figures are published. These assume that the continuous torque just reaches the
# firmware's 70 °C, at a pace on the fast side for a 55 g servo.
IDLE_C = 30.0
_CONTINUOUS_RISE_C = 40.0
THERMAL_TIME_S = 300.0


@dataclass
class Rehearsal:
    """A sweep's segments, with pauses to cool put in, and what the model says of them."""

    names: tuple[str, ...]
    stall_nm: Floats  # by each joint's data sheet, on this supply
    continuous_nm: Floats
    lowest_rad: Floats
    highest_rad: Floats
    peak_torque_nm: Floats
    peak_temperature_c: Floats
    segments: list[Segment] = field(default_factory=list)
    duration_s: float = 0.0  # pauses included
    cooling_s: float = 0.0
    table_clearance_m: float = math.inf
    problems: list[str] = field(default_factory=list)

    def as_json(self) -> dict[str, Any]:
        has_table = self.table_clearance_m < 1
        return {
            "duration_s": self.duration_s,
            "cooling_s": self.cooling_s,
            "table_clearance_mm": 1000 * self.table_clearance_m if has_table else None,
            "stall_torque_nm": float(self.stall_nm.min()),  # of the weakest joint
            "continuous_torque_nm": float(self.continuous_nm.min()),
            "joints": {
                name: {
                    "lowest_deg": math.degrees(self.lowest_rad[k]),
                    "highest_deg": math.degrees(self.highest_rad[k]),
                    "peak_torque_nm": float(self.peak_torque_nm[k]),
                    "peak_temperature_c": float(self.peak_temperature_c[k]),
                }
                for k, name in enumerate(self.names)
            },
            "problems": self.problems,
        }


def rehearse(info: RunInfo) -> Rehearsal:
    """Check `info.sweep` on the rig as it was found: its limits, pose, supply and temperature."""
    return _Rehearser(info).run()


def rehearse_or_refuse(info: RunInfo) -> Rehearsal:
    rehearsal = rehearse(info)
    if rehearsal.problems:
        raise BenchError(f"the sweep is not safe on this rig: {'; '.join(rehearsal.problems)}")
    return rehearsal


class _Rehearser:
    def __init__(self, info: RunInfo) -> None:
        if info.calibration is None:
            raise ValueError("only a run on servos can be rehearsed")
        self._info, self._rig = info, info.rig
        self._limits = (info.calibration.lower_rad, info.calibration.upper_rad)
        self._checker = ClearanceChecker(info.rig)
        self._ready = np.array([joint.ready_rad for joint in info.rig.joints])
        self._goal = self._ready.copy()
        self._temperature_c = np.array(info.temperature_c)
        self._plant = Plant(info.rig, info.model)
        self._plant.bank.set_supply(info.supply_v)
        self._plant.start_at(self._ready)
        self._plant.hold()
        self._reported: set[str] = set()
        self._result = Rehearsal(
            info.rig.joint_names,
            stall_nm=np.array([each.stall_torque_at(info.supply_v) for each in info.servo_types]),
            continuous_nm=np.array([each.continuous_torque_nm for each in info.servo_types]),
            lowest_rad=self._ready.copy(),
            highest_rad=self._ready.copy(),
            peak_torque_nm=np.zeros(len(self._ready)),
            peak_temperature_c=self._temperature_c.copy(),
        )

    def run(self) -> Rehearsal:
        info, result = self._info, self._result
        if obstacle := self._checker.find_obstacle(np.array(info.position_rad)):
            result.problems.append(obstacle)
        for segment in compile_sweep(parse_sweep(info.sweep, "the sweep"), info.rig, info.rate_hz):
            played = segment.within_limits(result.names, *self._limits)
            self._check_limits(played)
            torque_nm = self._play(played)
            result.segments.append(self._with_pause(segment, torque_nm))
        result.duration_s = result.segments[-1].end_tick / info.rate_hz + result.cooling_s
        return result

    def _complain(self, key: str, text: str) -> None:
        """Each kind of problem is told once, where it first shows."""
        if key not in self._reported:
            self._reported.add(key)
            self._result.problems.append(text)

    def _check_limits(self, segment: Segment) -> None:
        result = self._result
        lowest, highest = segment.goals.min(axis=0), segment.goals.max(axis=0)
        np.minimum(result.lowest_rad, lowest, out=result.lowest_rad)
        np.maximum(result.highest_rad, highest, out=result.highest_rad)
        margin_rad = np.full(len(lowest), LIMIT_MARGIN_RAD)
        for kind in ("grip", "touch"):  # the moves to and from their pose keep the margin
            if (joint := segment.joint_of(kind, result.names)) is not None:
                margin_rad[joint] = 0
        lower, upper = self._limits[0] + margin_rad, self._limits[1] - margin_rad
        for k in np.flatnonzero((lowest < lower - 1e-9) | (highest > upper + 1e-9)):
            reach = math.degrees(lowest[k] if lowest[k] < lower[k] else highest[k])
            hint = (
                ""
                if self._rig.pendulum is None
                else (
                    " (a pendulum's limits also stop short of the encoder's seam, where 4095 "
                    "wraps to 0)"
                )
            )
            self._complain(
                f"limit {k}",
                f"'{segment.label}' takes {result.names[k]} to {reach:.0f}°, outside "
                f"{math.degrees(lower[k]):.0f}° to {math.degrees(upper[k]):.0f}°; a sweep must "
                f"stay 5° inside its limits{hint}",
            )

    def _play(self, segment: Segment) -> Floats:
        """Simulate one segment, and return each joint's RMS torque in N m."""
        plant, period_s = self._plant, 1 / self._info.rate_hz
        own = Settings(**self._info.settings)
        plant.bank.set_settings(overridden(own, self._rig.joint_names, segment.overrides))
        max_step = np.array([joint.max_speed_rad_s for joint in self._rig.joints]) * period_s
        stride = max(round(_LOOK_INTERVAL_S / period_s), 1)
        torques = []
        for row, goal in enumerate(segment.goals):
            if segment.torque_enabled:
                self._goal += (goal - self._goal).clip(-max_step, max_step)
            else:
                self._goal = plant.position
            plant.bank.command(self._goal if segment.torque_enabled else goal * np.nan)
            plant.advance(period_s)
            if row % stride == 0:
                self._check_clearance(segment.label)
                torques.append(plant.data.qfrc_bias[plant.bank.dof_index] * segment.torque_enabled)
        self._check_torque(np.abs(torques).max(axis=0), segment.label)
        self._check_touch(np.abs(torques).max(axis=0), segment)
        return np.asarray(np.sqrt(np.mean(np.square(torques), axis=0)))

    def _check_clearance(self, label: str) -> None:
        # The model's pose has the sag. The goal is where a stiffer rig would be.
        for clearance in map(self._checker.check, (self._plant.position, self._goal)):
            self._result.table_clearance_m = min(self._result.table_clearance_m, clearance.table_m)
            for kind, problem in clearance.problems().items():
                self._complain(kind, f"'{label}' takes {problem}")

    def _check_torque(self, torque_nm: Floats, label: str) -> None:
        result = self._result
        np.maximum(result.peak_torque_nm, torque_nm, out=result.peak_torque_nm)
        for k in np.flatnonzero(torque_nm > STALL_SHARE * result.stall_nm):
            self._complain(
                f"torque {k}",
                f"'{label}' loads {result.names[k]} with {torque_nm[k]:.2f} N·m, over "
                f"{STALL_SHARE:.0%} of its stall torque ({result.stall_nm[k]:.2f} N·m on "
                f"{self._info.supply_v:g} V); lighten the load, or reach out less far",
            )

    def _check_touch(self, torque_nm: Floats, segment: Segment) -> None:
        """Under a touch's low torque limit, a loaded joint would stop short or fall."""
        names = self._result.names
        if (k := segment.joint_of("touch", names)) is None:
            return
        limit = overridden(Settings(**self._info.settings), names, segment.overrides).torque_limit
        available_nm = self._result.stall_nm[k] * limit[k] / 1000
        if torque_nm[k] > TOUCH_SHARE * available_nm:
            self._complain(
                f"touch {k}",
                f"'{segment.label}' loads {names[k]} with {torque_nm[k]:.2f} N·m, over "
                f"{TOUCH_SHARE:.0%} of the {available_nm:.2f} N·m that its torque_limit gives; "
                "touch from a pose in which the joint carries less, or raise torque_limit",
            )

    def _with_pause(self, segment: Segment, torque_nm: Floats) -> Segment:
        """Cool first if the segment would end too hot."""
        result, duration_s = self._result, len(segment.goals) / self._info.rate_hz
        after_c = self._warmed(self._temperature_c, torque_nm, duration_s)
        can_pause = segment.torque_enabled and (
            not result.segments or result.segments[-1].torque_enabled
        )
        if after_c.max() > PAUSE_ABOVE_C and self._temperature_c.max() > RESUME_AT_C and can_pause:
            excess = (self._temperature_c.max() - IDLE_C) / (RESUME_AT_C - IDLE_C)
            pause_s = math.ceil(THERMAL_TIME_S * math.log(excess))
            segment = replace(segment, cool_before_s=pause_s)
            result.cooling_s += pause_s
            cooled_c = self._warmed(self._temperature_c, 0 * torque_nm, pause_s)
            after_c = self._warmed(cooled_c, torque_nm, duration_s)
        if after_c.max() > PAUSE_ABOVE_C and can_pause:
            name = result.names[int(after_c.argmax())]
            self._complain(
                "heat",
                f"'{segment.label}' heats {name} to {after_c.max():.0f} °C; "
                "split it with `repeat`, so that the rig can pause to cool",
            )
        self._temperature_c = after_c
        np.maximum(result.peak_temperature_c, after_c, out=result.peak_temperature_c)
        return segment

    def _warmed(self, temperature_c: Floats, torque_nm: Floats, duration_s: float) -> Floats:
        return warmed(temperature_c, torque_nm / self._result.continuous_nm, duration_s)


def warmed(temperature_c: Floats, torque_share: Floats, duration_s: float) -> Floats:
    """The temperature after `duration_s` at a share of the continuous torque: I²R, and cooling."""
    settled_c = IDLE_C + _CONTINUOUS_RISE_C * torque_share**2
    return settled_c + (temperature_c - settled_c) * math.exp(-duration_s / THERMAL_TIME_S)
