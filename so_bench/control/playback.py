"""Plays a sweep's segments, one row a tick."""

import math
from functools import partial

from so_bench.arrays import Floats
from so_bench.bus.registers import DUTY_PER_RAD
from so_bench.control.guard import RefusedError
from so_bench.control.maneuvers import Maneuvers, Program
from so_bench.control.segments import Segment, overridden
from so_bench.state import Level

UNDERRUN_LIMIT_S = 10.0

_CATCH_S = 1.0
_TOUCH_SURPLUS = 1.25  # times the error that just reaches the torque limit
_TOUCH_SLIP_RAD = math.radians(4)


class Playback:
    """The segments received so far. Rows are never skipped: without the next one, the rig holds.

    Attributes:
        sweep_tick: the row that the coming tick plays, or -1.
    """

    def __init__(self) -> None:
        self.sweep_tick = -1
        self.played_ticks = 0
        self.total_ticks: int | None = None
        self._segments: dict[int, Segment] = {}

    @property
    def is_complete(self) -> bool:
        return self.played_ticks == self.total_ticks

    def add(self, segment: Segment, total_ticks: int) -> None:
        self.total_ticks = total_ticks
        if segment.first_tick >= self.played_ticks:
            self._segments[segment.first_tick] = segment

    def play(self, maneuvers: Maneuvers) -> Program[None]:
        guard, label, was_limp = maneuvers.guard, None, False
        touch: _Touch | None = None
        while not self.is_complete:
            segment = yield from self._next_segment(maneuvers)
            segment = segment.within_limits(maneuvers.rig.joint_names, guard.lower, guard.upper)
            if segment.cool_before_s:
                yield from _cool(maneuvers, segment)
            if segment.torque_enabled and was_limp:
                # Where a dropped pendulum stops varies, so catching it is no part of the sweep.
                maneuvers.phase = "catching"
                yield guard.engage
                yield from maneuvers.glide(segment.goals[0], _CATCH_S)
            elif not segment.torque_enabled and maneuvers.rig.falls_when_limp:
                raise RefusedError("a sweep may not switch an arm's torque off")
            touching = segment.joint_of("touch", maneuvers.rig.joint_names)
            maneuvers.phase = "sweeping" if touching is None else "touching"
            _apply_settings(maneuvers, segment)
            if segment.label != label:
                label = segment.label
                touch = None if touching is None else _Touch(maneuvers, touching)
                maneuvers.say("segment", label, sweep_tick=segment.first_tick)
            for row in segment.goals:
                goal = touch.soften(row) if touch else row  # if this raises, the row is not played
                self.sweep_tick = self.played_ticks
                if segment.torque_enabled:
                    yield partial(guard.move, goal)
                else:
                    yield None if was_limp else guard.torque_off
                self.played_ticks += 1
                was_limp = not segment.torque_enabled

    def _next_segment(self, maneuvers: Maneuvers) -> Program[Segment]:
        for waited in maneuvers.ticks(UNDERRUN_LIMIT_S):
            if segment := self._segments.pop(self.played_ticks, None):
                return segment
            if not waited:
                text = f"the goals for sweep tick {self.played_ticks} have not arrived; holding"
                maneuvers.say("underrun", text, Level.WARNING, sweep_tick=self.played_ticks)
            yield None
        raise SweepError("underrun", f"the sweep node has sent no goals for {UNDERRUN_LIMIT_S:g} s")


class SweepError(RefusedError):
    """The sweep cannot go on. The rig itself is fine, and can park."""

    def __init__(self, kind: str, text: str) -> None:
        super().__init__(text)
        self.kind = kind


class _Touch:
    """Keeps a touching joint's goal just ahead of it, however far the sweep's rows run on.

    It then presses with its torque limit and no more. That is no stall, and nothing lunges if an
    interruption gives the joint its full torque back.
    """

    def __init__(self, maneuvers: Maneuvers, joint: int) -> None:
        self._guard, self._joint = maneuvers.guard, joint
        settings = maneuvers.guard.settings
        duty = settings.torque_limit[joint] / 1000
        self._lead_rad = _TOUCH_SURPLUS * duty / (DUTY_PER_RAD * max(settings.p[joint], 1))
        self._lowest_rad = self._highest_rad = float(maneuvers.guard.measured[joint])
        self._was_astray = False

    def soften(self, row: Floats) -> Floats:
        at_rad, goal = float(self._guard.measured[self._joint]), row.copy()
        self._lowest_rad = min(self._lowest_rad, row[self._joint])
        self._highest_rad = max(self._highest_rad, row[self._joint])
        is_astray = max(self._lowest_rad - at_rad, at_rad - self._highest_rad) > _TOUCH_SLIP_RAD
        if is_astray and self._was_astray:  # one reading may be a glitch
            raise SweepError(
                "touch",
                f"{self._guard.names[self._joint]} gave way at the touch's torque limit; unload "
                "it, or touch from a pose in which it carries less",
            )
        self._was_astray = is_astray
        lowest, highest = at_rad - self._lead_rad, at_rad + self._lead_rad
        goal[self._joint] = min(max(row[self._joint], lowest), highest)
        return goal


def _apply_settings(maneuvers: Maneuvers, segment: Segment) -> None:
    wanted = overridden(maneuvers.own_settings, maneuvers.rig.joint_names, segment.overrides)
    # Feetech's table calls register 85 read-only. Where it is, the sweep runs with a slower ramp.
    if "max_acceleration" in maneuvers.guard.ignored_settings:
        wanted = wanted._replace(max_acceleration=maneuvers.guard.settings.max_acceleration)
    if not maneuvers.change_settings(wanted) and maneuvers.guard.ignored_settings - {
        "max_acceleration"
    }:
        names = ", ".join(sorted(maneuvers.guard.ignored_settings))
        raise SweepError(
            "settings",
            f"the servos did not accept the sweep's settings ({names}); `so-bench doctor --probe` "
            "shows which writes their firmware ignores",
        )


def _cool(maneuvers: Maneuvers, segment: Segment) -> Program[None]:
    maneuvers.say("cooling", f"parking for {segment.cool_before_s:.0f} s to cool")
    if not (yield from maneuvers.park()):
        raise RefusedError("the rig could not park to cool")
    maneuvers.phase = "cooling"
    for _ in maneuvers.ticks(segment.cool_before_s):
        yield None
    yield from maneuvers.unfold()
    yield from maneuvers.glide(segment.goals[0])
