"""Plays a sweep's segments, one row a tick."""

from functools import partial

from so_bench.control.guard import RefusedError
from so_bench.control.maneuvers import Maneuvers, Program
from so_bench.control.segments import Segment, overridden
from so_bench.state import Level

UNDERRUN_LIMIT_S = 10.0

_CATCH_S = 1.0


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

    def play(self, rig: Maneuvers) -> Program[None]:
        guard, label, was_limp = rig.guard, None, False
        while not self.is_complete:
            segment = yield from self._next_segment(rig)
            if segment.cool_before_s:
                yield from _cool(rig, segment)
            if segment.torque_enabled and was_limp:
                # Where a dropped pendulum stops varies, so catching it is no part of the sweep.
                rig.phase = "catching"
                yield guard.engage
                yield from rig.glide(segment.goals[0], _CATCH_S)
            elif not segment.torque_enabled and rig.rig.is_arm:
                raise RefusedError("a sweep may not switch an arm's torque off")
            rig.phase = "sweeping"
            rig.change_settings(
                overridden(rig.own_settings, rig.rig.joint_names, segment.overrides)
            )
            if segment.label != label:
                label = segment.label
                rig.say("segment", label, sweep_tick=segment.first_tick)
            for goal in segment.goals:
                self.sweep_tick = self.played_ticks
                if segment.torque_enabled:
                    yield partial(guard.move, goal)
                else:
                    yield None if was_limp else guard.torque_off
                self.played_ticks += 1
                was_limp = not segment.torque_enabled

    def _next_segment(self, rig: Maneuvers) -> Program[Segment]:
        for waited in rig.ticks(UNDERRUN_LIMIT_S):
            if segment := self._segments.pop(self.played_ticks, None):
                return segment
            if not waited:
                text = f"the goals for sweep tick {self.played_ticks} have not arrived; holding"
                rig.say("underrun", text, Level.WARNING, sweep_tick=self.played_ticks)
            yield None
        raise UnderrunError(f"the sweep node has sent no goals for {UNDERRUN_LIMIT_S:g} s")


class UnderrunError(RefusedError):
    """The sweep stopped coming. The rig itself is fine, and can park."""


def _cool(rig: Maneuvers, segment: Segment) -> Program[None]:
    rig.say("cooling", f"parking for {segment.cool_before_s:.0f} s to cool")
    if not (yield from rig.park()):
        raise RefusedError("the rig could not park to cool")
    rig.phase = "cooling"
    for _ in rig.ticks(segment.cool_before_s):
        yield None
    yield from rig.unfold()
    yield from rig.glide(segment.goals[0])
