"""Finds the recordings that are of one motion, and puts them on one time axis.

Bags of one sweep are lined up by its segments, since the approach to the ready pose takes varying
time. Any other two are shifted until their commands change together, and count as one motion only
if the commands then agree. The measured positions play no part, so a joint that lags still shows.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

import numpy as np
from scipy import optimize, signal

from so_bench.arrays import Bools, Floats
from so_bench.compare.conditions import sweep_motions
from so_bench.recording.case import Case
from so_bench.replay import Replay

_SAME_GOAL_RAD = math.radians(1)
_JITTER_SAMPLES = 1.5  # a command may come this much earlier or later
_MOST_ASTRAY = 0.02  # of a joint's samples
_LEAST_SHARED = 0.8  # of the commanded travel of the recording that moves less
_MOST_GRID_POINTS = 400_000
_CHANGE_S = 0.1  # commands are matched by how much they change in this time


class Curves(NamedTuple):
    """Angles in rad against time, a column a joint. NaN is unknown."""

    time_s: Floats
    angle_rad: Floats

    def at(self, time_s: Floats) -> Floats:
        columns = (
            np.interp(time_s, self.time_s, each, np.nan, np.nan) for each in self.angle_rad.T
        )
        return np.column_stack([*columns])


@dataclass(frozen=True, eq=False)
class Track:
    """What is compared and plotted of one recording. Arrays are (samples, joints), in rad."""

    name: str
    design: str  # of its rig
    load: object
    joint_names: tuple[str, ...]
    grippers: tuple[str, ...]
    time_s: Floats
    follows_gap: Bools  # ticks are missing before this sample
    goal: Floats  # NaN while torque is off
    position: Floats  # NaN where invalid
    replays: Sequence[Replay]  # one a model
    sweep: str  # empty if it played none
    sweep_s: Floats  # the sweep's own time; NaN outside it
    segments: list[tuple[float, str]]  # the sweep's time at which each began, and its label

    @classmethod
    def of(cls, case: Case, replays: Sequence[Replay]) -> Self:
        recording, info, rows = case.recording, case.recording.info, case.recording.sweep_tick
        sweep, sweep_s, segments = "", np.full(len(recording), np.nan), []
        if info and info.sweep and rows is not None and rows.max() > 0:
            sweep, played = sweep_motions(recording), np.flatnonzero(rows >= 0)
            played = played[np.unique(rows[played], return_index=True)[1]]
            sweep_s[played] = rows[played] / info.rate_hz
            segments = [
                (event.data["sweep_tick"] / info.rate_hz, event.text)
                for _, event in recording.events
                if event.kind == "segment" and "sweep_tick" in event.data
            ]
        return cls(
            recording.name,
            case.rig.design,
            case.rig.pendulum,
            recording.joint_names,
            tuple(joint.name for joint in case.rig.joints if joint.is_gripper),
            recording.time_s,
            np.diff(recording.tick, prepend=recording.tick[0]) > 1,
            np.where(recording.torque_enabled, recording.goal, np.nan),
            np.where(recording.valid, recording.position, np.nan),
            replays,
            sweep,
            sweep_s,
            segments,
        )

    @property
    def own_time_s(self) -> Floats:
        """The sweep's time if it played one, and else the recording's."""
        return self.sweep_s if self.sweep else self.time_s

    def columns(self, joints: Sequence[str]) -> list[int]:
        return [self.joint_names.index(name) for name in joints]

    def curves(self, angle_rad: Floats, time_s: Floats) -> Curves:
        """Of the samples that have a time, with a row of NaN wherever ticks are missing."""
        rows = np.flatnonzero(np.isfinite(time_s))
        time_s, gaps = time_s[rows], np.flatnonzero(self.follows_gap[rows][1:]) + 1
        return Curves(
            np.insert(time_s, gaps, (time_s[gaps - 1] + time_s[gaps]) / 2),
            np.insert(angle_rad[rows], gaps, np.nan, axis=0),
        )


class Aligned(NamedTuple):
    """A track on the time axis of the first track of its motion."""

    input: int
    track: Track
    time_s: Floats  # NaN for a sample that is no part of the motion
    by: Literal["", "sweep", "commands"] = ""
    same_commands: bool = True  # an arm's own limits may cut a sweep's goals

    @property
    def span_s(self) -> tuple[float, float]:
        return float(np.nanmin(self.time_s)), float(np.nanmax(self.time_s))

    def positions(self, joints: Sequence[str]) -> Curves:
        return self.track.curves(self.track.position[:, self.track.columns(joints)], self.time_s)

    def goals(self, joints: Sequence[str]) -> Curves:
        return self.track.curves(self.track.goal[:, self.track.columns(joints)], self.time_s)

    def minus(self, first: "Aligned", joints: Sequence[str]) -> Floats:
        """The difference of the real positions in rad, at each of this track's samples."""
        own = self.track.position[:, self.track.columns(joints)]
        return np.asarray(own - first.positions(joints).at(self.time_s))


Motion = list[Aligned]  # at most one track of each input, in the inputs' order


def find_motions(inputs: Sequence[Sequence[Track]]) -> list[Motion]:
    """Every track is in one motion, which is its own if no earlier input has the like."""
    motions: list[Motion] = []
    for index, tracks in enumerate(inputs):
        found = {}
        for track, motion in _likeliest_pairs(tracks, motions):
            if aligned := _align(motion[0], Aligned(index, track, track.own_time_s)):
                found[track] = motion
                motion.append(aligned)
        motions += [[Aligned(index, each, each.own_time_s)] for each in tracks if each not in found]
    return motions


def shared_joints(*tracks: Track) -> list[str]:
    return [name for name in tracks[0].joint_names if all(name in t.joint_names for t in tracks)]


def _likeliest_pairs(tracks: Sequence[Track], motions: list[Motion]) -> list[tuple[Track, Motion]]:
    """By the range and travel of their commands, since aligning every pair would take too long."""
    if not (tracks and motions):
        return []
    firsts = [motion[0].track for motion in motions]
    outlines = {each: _outline(each) for each in (*tracks, *firsts)}

    def unlikeness(own: Track, other: Track) -> float:
        if own.design != other.design:
            return 10.0
        a, b = outlines[own], outlines[other]
        apart = sum(math.dist(a[name], b[name]) for name in a.keys() & b.keys())
        apart *= not own.sweep or own.sweep != other.sweep
        return min(apart, 1) + 0.5 * (own.load != other.load) + 0.05 * (own.name != other.name)

    costs = [[unlikeness(track, first) for first in firsts] for track in tracks]
    pairs = zip(*optimize.linear_sum_assignment(costs), strict=True)
    return [(tracks[own], motions[other]) for own, other in pairs]


def _outline(track: Track) -> dict[str, tuple[float, float, float]]:
    """Each joint's least and greatest command, and a tenth of its travel, in rad."""
    goal = track.goal[np.isfinite(track.own_time_s)]
    low, high = (np.nan_to_num(pick.reduce(goal)) for pick in (np.fmin, np.fmax))
    travel = np.nansum(np.abs(np.diff(goal, axis=0)), axis=0) / 10
    return dict(zip(track.joint_names, zip(low, high, travel, strict=True), strict=True))


def _align(first: Aligned, other: Aligned) -> Aligned | None:
    joints = shared_joints(first.track, other.track)
    if first.track.design != other.track.design or not joints:
        return None
    wanted, own = first.goals(joints), other.goals(joints)
    if min(len(wanted.time_s), len(own.time_s)) < 2:
        return None
    if first.track.sweep and first.track.sweep == other.track.sweep:
        other = other._replace(time_s=_by_segments(first.track, other.track), by="sweep")
        return other._replace(same_commands=_agree(wanted, other.goals(joints)))
    for shift_s in (_best_shift_s(wanted, own), 0.0):
        shifted = own._replace(time_s=own.time_s + shift_s)
        if _agree(wanted, shifted) and _overlap_enough(wanted, shifted):
            return other._replace(time_s=other.time_s + shift_s, by="commands")
    return None


def _by_segments(first: Track, other: Track) -> Floats:
    """At another rate each segment is rounded to other ticks, and the differences add up."""
    starts_s = {label: start_s for start_s, label in first.segments[::-1]}
    own_s = {label: start_s for start_s, label in other.segments[::-1] if label in starts_s}
    knots = sorted((start_s, starts_s[label] - start_s) for label, start_s in own_s.items())
    since_s, shift_s = np.array([(-math.inf, 0.0), *knots]).T
    time_s = other.sweep_s + shift_s[np.searchsorted(since_s, other.sweep_s, side="right") - 1]
    # A segment that is longer here must not run on into the next one.
    later_s = np.append(np.fmin.accumulate(time_s[::-1])[::-1][1:], np.nan)
    return np.where(time_s >= later_s, np.nan, time_s)


def _interval_s(curves: Curves) -> float:
    return float(np.median(np.diff(curves.time_s)))


def _best_shift_s(wanted: Curves, own: Curves) -> float:
    """What to add to `own`'s times: the peak of the cross-correlation of the commands' changes."""
    longest_s = max(np.ptp(each.time_s) for each in (wanted, own))
    step_s = max(min(_interval_s(wanted), _interval_s(own)) / 4, longest_s / _MOST_GRID_POINTS)

    def changes(curves: Curves) -> Floats:
        grid_s = np.arange(curves.time_s[0], curves.time_s[-1], step_s)
        return np.nan_to_num(curves.at(grid_s + _CHANGE_S) - curves.at(grid_s))

    a, b = changes(wanted), changes(own)
    match = sum(signal.correlate(x, y, method="fft") for x, y in zip(a.T, b.T, strict=True))
    steps = signal.correlation_lags(len(a), len(b))[np.argmax(match)] if np.any(match) else 0
    return float(wanted.time_s[0] - own.time_s[0] + steps * step_s)


def _agree(wanted: Curves, own: Curves) -> bool:
    """Whether nearly every command is one that `wanted` has at about that time."""
    jitter_s = _JITTER_SAMPLES * max(_interval_s(wanted), _interval_s(own))
    near = np.array([wanted.at(own.time_s + each) for each in np.linspace(-jitter_s, jitter_s, 5)])
    beyond = np.maximum(np.fmin.reduce(near) - own.angle_rad, own.angle_rad - np.fmax.reduce(near))
    compared = np.isfinite(beyond).sum(axis=0)
    astray = (beyond > _SAME_GOAL_RAD).sum(axis=0)
    return bool(compared.any() and (astray <= _MOST_ASTRAY * compared).all())


def _overlap_enough(*both: Curves) -> bool:
    """Two motions that only rest in the same pose are not one motion."""
    from_s, to_s = max(c.time_s[0] for c in both), min(c.time_s[-1] for c in both)
    travels = []
    for time_s, angle_rad in both:
        steps_rad = np.nansum(np.abs(np.diff(angle_rad, axis=0)), axis=1)
        is_shared = (time_s[1:] >= from_s) & (time_s[:-1] <= to_s)
        travels.append((steps_rad.sum(), steps_rad[is_shared].sum()))
    (least_rad, shared_rad), (most_rad, _) = sorted(travels)
    if least_rad < _SAME_GOAL_RAD:
        return bool(most_rad < _SAME_GOAL_RAD)
    return bool(shared_rad >= _LEAST_SHARED * least_rad)
