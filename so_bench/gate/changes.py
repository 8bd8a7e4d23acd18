"""How a recording's rig differs from a reference: friction, gain, backlash and payload.

All are fitted together, so that one joint's everyday friction is not blamed on a payload.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter1d

from so_bench.arrays import Floats
from so_bench.fit.tracks import Track
from so_bench.gate.reference import Reference
from so_bench.gate.signals import Key, Reading, Readings
from so_bench.gate.trial import Trial

_ROWS_PER_S = 25
_LEAST_S = 1.0
_CORRELATION_S = 2.0  # errors this far apart in time count as independent
_TYPICAL_ERROR = np.array([math.radians(0.1), 0.02])  # position in rad, and duty
_STEPS = 4
_SIZES = 64  # that a large change is tried at
_LEAST_TRAVEL_RAD = math.radians(25)  # a joint is fitted only if its goal goes this far each way
_IDLE = Reading(None, note="the joint hardly moves in this run")
_UNWEIGHED = Reading(None, note="no joint that lifts it moves far in this run")
_LEAST_LEVER_NM_KG = 0.3  # a payload's torque on a joint, at 3 cm
_BRIEF_S = 0.2  # a peak of the error lasts half of this
_OFFSET_S = (2.0, 10.0)  # an offset must last a quarter of the run, clipped to this range
_SHIFT_MARGIN = 0.15  # at least this share of the run lies before a shift, and after it
# A change in a part of the run must last this long, remove this share of the error there, and
# remove this many times what a change throughout does.
_LEAST_SPAN_S, _LEAST_EXPLAINED, _BETTER = 2.0, 0.6, 1.1


class _Unknown(NamedTuple):
    """One thing that may have changed; zero stands for no change. Ratios are fitted as logs."""

    signal: str
    prior_width: float
    step: float  # of the finite differences
    most: float
    starts: tuple[float, ...] = ()  # further values to try, in the signal's unit
    is_ratio: bool = False

    def shown(self, value: float) -> float:
        return math.exp(value) if self.is_ratio else float(value)

    def fitted(self, shown: float) -> float:
        return math.log(shown) if self.is_ratio else shown


_OF_JOINT = (
    _Unknown("friction_ratio", 0.7, 0.2, 3.0, (0.5, 1.5, 2.5, 5), is_ratio=True),
    _Unknown("gain_ratio", 0.3, 0.08, 2.0, (0.5, 2), is_ratio=True),
    _Unknown("backlash_change_deg", 3.0, 0.4, 20.0, (1, 2, 4, 8, 16)),
)
_BACKLASH = 2
_PAYLOAD = _Unknown("payload_change_g", 150.0, 15.0, 3000.0)


class Changes:
    """The fit of one trial against a reference.

    A vector of changes holds each joint's friction, gain and backlash, and then the payload.
    """

    span_s: tuple[float, float] | None = None  # if only that part of the trial is fitted

    def __init__(
        self, trial: Trial, reference: Reference, tracks: Sequence[Track] | None = None
    ) -> None:
        self._trial, self._reference = trial, reference
        every = reference.tracks(trial) if tracks is None else tracks
        self._tracks = [track for track in every if _is_enough(track)]
        self._unknowns = [*_OF_JOINT * len(self._tracks), _PAYLOAD]
        self.keys = [
            *(Key(each.signal, track.joint) for track in self._tracks for each in _OF_JOINT),
            Key(_PAYLOAD.signal),
        ]
        self._rows = [np.flatnonzero(track.weight) for track in self._tracks]
        self._unchanged = np.zeros(len(self.keys))
        self._widths = np.array([each.prior_width for each in self._unknowns])
        self._most = np.array([each.most for each in self._unknowns])
        self._least = -self._most
        self._least[_BACKLASH : -1 : len(_OF_JOINT)] = [
            -math.degrees(reference.joints[track.joint].backlash) for track in self._tracks
        ]

    @cached_property
    def found(self) -> Floats:
        changes = self._scanned(self._refined(self._unchanged))
        for _ in range(_STEPS):
            changes = self._refined(changes)
        for k in np.flatnonzero((changes > self._widths)[:-1]):
            changes = self._searched(changes, int(k))
        return changes

    def misfit_deg(self, joint: str) -> Floats:
        """Per sample, the error that the best fit leaves. NaN where nothing was fitted."""
        misfit = np.full(len(self._trial.time_s), np.nan)
        for j, track in enumerate(self._tracks):
            if track.joint == joint:
                misfit[self._rows[j]] = np.abs(self._error_deg(j, self.found))
        return misfit

    def friction_ratio(self, joint: str) -> float:
        """The fitted friction over the reference's, even for a joint that hardly moves."""
        key = Key("friction_ratio", joint)
        return math.exp(self.found[self.keys.index(key)]) if key in self.keys else 1.0

    def narrowed(self) -> "Changes":
        """A fit to only the part of the run in which the rig changed, or `self` if it has none.

        The first guess at that part is where the reference fits worst. The second is where the
        changes fitted to the first guess reduce the error.
        """
        before = self._total_error_deg(self._unchanged)
        lasting = uniform_filter1d(before, self._trial.samples_in(_LEAST_SPAN_S))
        benefit = lasting - before.sum() / max(np.count_nonzero(before), 1)
        time_s, part = self._trial.time_s, self
        for least_s in (0.0, _LEAST_SPAN_S):
            rows = _best_stretch(benefit)
            span_s = float(time_s[rows][0]), float(time_s[rows][-1])
            counts = (time_s >= span_s[0]) & (time_s <= span_s[1])
            tracks = [replace(track, weight=track.weight * counts) for track in self._tracks]
            part = Changes(self._trial, self._reference, tracks)
            is_nearly_all = np.count_nonzero(before[rows]) > np.count_nonzero(before) / _BETTER
            if span_s[1] - span_s[0] < least_s or is_nearly_all or part.keys != self.keys:
                return self
            part.span_s = span_s
            benefit = before - self._total_error_deg(part.found)
        whole_benefit = before - self._total_error_deg(self.found)
        is_explained = benefit[rows].sum() > _LEAST_EXPLAINED * before[rows].sum()
        return (
            part if is_explained and benefit[rows].sum() > _BETTER * whole_benefit.sum() else self
        )

    @cached_property
    def readings(self) -> Readings:
        if not self._tracks:
            return {}
        readings, trial = Readings(), self._trial
        effects_deg = np.zeros(len(trial.time_s))
        for j, (track, rows) in enumerate(zip(self._tracks, self._rows, strict=True)):
            before, after = (self._error_deg(j, each) for each in (self._unchanged, self.found))
            time_s = trial.time_s[rows]
            effects_deg[rows] += np.abs(before - after)
            when_s = trial.worst_second(np.abs(before - after), time_s)
            is_exercised = self._is_exercised(track)
            for k in _of_joint(j):
                found = Reading(self._unknowns[k].shown(self.found[k]), when_s)
                readings[self.keys[k]] = found if is_exercised else _IDLE
            readings[Key("unexplained_deg", track.joint)] = Reading(
                float(np.abs(after).mean()), trial.worst_second(np.abs(after), time_s)
            )
            brief = np.abs(trial.steady(after, _BRIEF_S))
            readings[Key("unexplained_peak_deg", track.joint)] = Reading(
                float(brief.max()), float(time_s[brief.argmax()])
            )
            lasting = np.abs(trial.steady(before, np.clip(track.weight.sum() / 4, *_OFFSET_S)))
            readings[Key("offset_deg", track.joint)] = Reading(
                float(lasting.max()), float(time_s[lasting.argmax()])
            )
            readings[Key("shift_deg", track.joint)] = _shift(before, time_s)
        when_s = trial.worst_second(effects_deg, trial.time_s)
        payload = Reading(float(self.found[-1]), when_s) if self._shows_payload() else _UNWEIGHED
        return readings | {self.keys[-1]: payload}

    def explained_deg(self, key: Key) -> float:
        """How much the joints' mean errors grow if the change `key` is set to zero."""
        without = self.found.copy()
        without[self.keys.index(key)] = 0
        joints = [j for j, track in enumerate(self._tracks) if key.joint in (None, track.joint)]
        errors_deg = (
            np.abs([self._error_deg(j, each) for each in (without, self.found)]) for j in joints
        )
        return sum(float(after.mean() - before.mean()) for after, before in errors_deg)

    def with_fault(self, sizes: dict[Key, float]) -> "Changes":
        """The fit to the same recording, with faults of `sizes` added to it in simulation."""
        fault = self._unchanged.copy()
        for key, size in sizes.items():
            fault[self.keys.index(key)] = self._unknowns[self.keys.index(key)].fitted(size)
        tracks = []
        for j, track in enumerate(self._tracks):
            effect = np.subtract(*self._simulate(j, np.array([self.found + fault, self.found])))
            position, duty = track.position + effect[:, 0], track.duty + effect[:, 1]
            tracks.append(replace(track, position=position, duty=duty))
        return Changes(self._trial, self._reference, tracks)

    def _is_exercised(self, track: Track) -> bool:
        """Whether the joint moves enough. Where it happens to stick says nothing of friction."""
        recording = self._trial.recording
        goal = recording.goal[:, recording.joint_names.index(track.joint)]
        steps = np.nan_to_num(np.diff(goal))[track.weight[1:] > 0]
        return bool(min(steps.clip(0).sum(), (-steps).clip(0).sum()) >= _LEAST_TRAVEL_RAD)

    def _shows_payload(self) -> bool:
        """Outside a sweep, a joint that lifts it must move. A still one sags as it last stuck."""
        return self._trial.sweep is not None or any(
            self._is_exercised(track)
            and np.abs(track.load_changes[:, -1, 0]).mean() > _LEAST_LEVER_NM_KG
            for track in self._tracks
        )

    def _simulate(self, j: int, candidates: Floats) -> Floats:
        """Joint `j` under each vector of changes, as (candidates, samples, 3)."""
        track, servos = self._tracks[j], []
        own = self._reference.joints[track.joint]
        for friction, gain, backlash_deg in candidates[:, _of_joint(j)]:
            changed = {
                "error_gain_ratio": own.error_gain_ratio * math.exp(gain),
                "kp": own.kp * math.exp(gain),
                "backlash": max(own.backlash + math.radians(backlash_deg), 0.0),
            }
            servos.append(own.with_friction_scaled(math.exp(friction)).model_copy(update=changed))
        added_kg = candidates[:, -1] / 1000
        return self._reference.simulate_many(track, self._trial.case, servos, added_kg)

    def _error_deg(self, j: int, changes: Floats) -> Floats:
        error = self._tracks[j].position - self._simulate(j, changes[None])[0, :, 0]
        return np.degrees(np.nan_to_num(error[self._rows[j]], nan=math.pi, posinf=math.pi))

    def _total_error_deg(self, changes: Floats) -> Floats:
        """Per sample, summed over the joints."""
        total = np.zeros(len(self._trial.time_s))
        for j, rows in enumerate(self._rows):
            total[rows] += np.abs(self._error_deg(j, changes))
        return total

    def _errors(self, j: int, candidates: Floats) -> tuple[Floats, float]:
        """A row of position and duty errors for each, in `_TYPICAL_ERROR`s, and their weight."""
        track, rows = self._tracks[j], self._rows[j]
        stride = max(round(1 / (track.weight[rows[0]] * _ROWS_PER_S)), 1)
        rows = rows[::stride]
        measured = np.column_stack([track.position[rows], track.duty[rows]])
        errors = (self._simulate(j, candidates)[:, rows, :2] - measured) / _TYPICAL_ERROR
        errors[np.isnan(errors[..., 0]), 0] = np.inf  # only a duty may be absent
        weight = stride * track.weight[rows[0]] / _CORRELATION_S
        return np.clip(np.nan_to_num(errors), -1e4, 1e4).reshape(len(candidates), -1), weight

    def _best(self, j: int, candidates: Floats, prior_widths: Floats) -> Floats:
        """By a smoothed absolute error, which is robust to glitches, plus the priors' cost."""
        errors, weight = self._errors(j, candidates)
        priors = ((candidates / prior_widths) ** 2).sum(axis=1)
        costs = 2 * weight * np.hypot(errors, 1).sum(axis=1) + priors
        return np.asarray(candidates[costs.argmin()])

    def _scanned(self, changes: Floats) -> Floats:
        """Tries each unknown's `starts`, since stick-slip and rattle leave local minima."""
        for k, unknown in enumerate(self._unknowns[:-1]):
            candidates = np.tile(changes, (len(unknown.starts) + 1, 1))
            candidates[1:, k] = list(map(unknown.fitted, unknown.starts))
            changes = self._best(k // len(_OF_JOINT), candidates, self._widths)
        return changes

    def _searched(self, changes: Floats, k: int) -> Floats:
        """Tries the large change `k` at every size, as its joint's only change, with no prior.

        A joint that sticks or rattles is followed only within a few percent of the right size.
        Steps along a slope miss that, and blame the error that is left on the other changes.
        """
        j, candidates = k // len(_OF_JOINT), np.tile(changes, (_SIZES + 1, 1))
        candidates[1:, _of_joint(j)] = 0
        candidates[1:, k] = np.linspace(self._widths[k], self._most[k], _SIZES)
        return self._best(j, candidates, self._most)

    def _refined(self, changes: Floats) -> Floats:
        """One reweighted Gauss-Newton step. Wide finite differences smooth a rough error."""
        size, widths = len(changes), self._widths
        curvature, slope = np.diag(widths**-2), changes / widths**2
        nudges = np.diag([each.step for each in self._unknowns])
        for j in range(len(self._tracks)):
            own = [*_of_joint(j), size - 1]
            above, below = changes + nudges[own], np.maximum(changes - nudges[own], self._least)
            errors, weight = self._errors(j, np.vstack([changes, above, below]))
            rises = np.subtract(*np.split(errors[1:], 2))
            columns = rises / np.diag((above - below)[:, own])[:, None]
            weighted = columns * weight / np.hypot(errors[0], 1)
            curvature[np.ix_(own, own)] += weighted @ columns.T
            slope[own] += weighted @ errors[0]
        step = np.clip(np.linalg.solve(curvature, -slope), -widths, widths)
        return np.asarray(np.clip(changes + step, self._least, self._most))


def _of_joint(j: int) -> range:
    """Where joint `j`'s own changes stand in a vector of them."""
    return range(len(_OF_JOINT) * j, len(_OF_JOINT) * (j + 1))


def _is_enough(track: Track) -> bool:
    return bool(track.weight.sum() >= _LEAST_S and np.count_nonzero(track.weight) >= 10)


def _best_stretch(benefit: Floats) -> slice:
    """The consecutive samples with the highest sum."""
    sums = np.r_[0, benefit.cumsum()]
    end = int((sums - np.minimum.accumulate(sums))[1:].argmax()) + 1
    return slice(int(sums[:end].argmin()), end)


def _shift(error_deg: Floats, time_s: Floats) -> Reading:
    """The size and time of the one step that best fits the error."""
    count, margin = len(error_deg), max(round(_SHIFT_MARGIN * len(error_deg)), 1)
    bounded = np.clip(
        error_deg, *np.quantile(error_deg, [_SHIFT_MARGIN / 2, 1 - _SHIFT_MARGIN / 2])
    )
    splits = np.arange(margin, count - margin + 1)
    sums = (bounded - bounded.mean()).cumsum()[splits - 1]
    split = splits[(sums**2 / (splits * (count - splits))).argmax()]
    step_deg = np.median(error_deg[split:]) - np.median(error_deg[:split])
    return Reading(abs(float(step_deg)), float(time_s[split]))
