"""Fits a baseline's reference. It is a short form of `so-bench fit`: a few seconds a joint."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from so_bench.arrays import Floats
from so_bench.fit import surface, unknowns
from so_bench.fit.links import body_terms
from so_bench.fit.solver import Problem, Values
from so_bench.fit.tracks import Track
from so_bench.fit.unknowns import RAMP
from so_bench.gate.reference import Reference
from so_bench.gate.trial import Trial
from so_bench.recording.case import typical_default

_MOST_S = 600.0  # of recordings, for each joint
_LEAST_SHARE_S = 6.0
_LEAST_S = 2.0
_STEPS = 8
_LEAST_LINK_LOAD_NM = 0.3  # of one unit of a body term; a joint with less says little of the links
# Stick-slip and rattle make the error rough, so their parameters are fitted last.
_SMOOTH = (
    *("kt", "resistance", "error_gain_ratio", "armature", "command_delay", "max_velocity"),
    *("friction_base", "friction_viscous", "load_friction_motor", "load_friction_external"),
    *("derivative_ratio", "dead_band_ratio", "startup_ratio"),
)
_ROUGH = (
    *("backlash", "friction_stribeck", "dtheta_stribeck"),
    *("load_friction_motor_stribeck", "load_friction_external_stribeck"),
)


def fit_reference(trials: Sequence[Trial], on_step: Callable[[], None]) -> Reference:
    """Starts from the trials' model. `on_step` is called twice for each joint."""
    rig, model = trials[0].rig, trials[0].case.model
    if model.law == "pd":  # it has no motor to start from
        model = typical_default([trial.case for trial in trials])
    fit = _Fit(trials, Reference.of_model(model, rig).model_copy(update={"law": "firmware"}))
    for joint in range(len(rig.joints)):
        fit.servo(joint, _SMOOTH)
        on_step()
    if rig.pendulum is None:
        fit.surface()
    fit.links()
    for joint in range(len(rig.joints)):
        fit.servo(joint, _SMOOTH + _ROUGH)
        on_step()
    return fit.reference


class _Fit:
    """The stages of the fit. Each of them updates `reference`."""

    def __init__(self, trials: Sequence[Trial], start: Reference) -> None:
        self.reference = self._start = start
        self._trials, self._rig = trials, trials[0].rig
        self._tracks = [start.tracks(trial) for trial in trials]  # by trial, then by joint

    def servo(self, joint: int, names: Sequence[str]) -> None:
        track, name = self._sample(joint), self._rig.joint_names[joint]
        if track.weight.sum() < _LEAST_S:
            return
        if track.ramp_is_unknown.any():
            names = (*names, RAMP)
        priors = {key: unknowns.start_value(key, self._start.joints[name]) for key in names}
        known = dict(self.reference.joints[name]) | {RAMP: self.reference.ramp_rad_s2.get(name)}
        start = {key: known[key] or prior for key, prior in priors.items()}

        def changed(values: Values) -> Reference:
            found = {key: value for key, value in values.items() if key != RAMP}
            own = self.reference.joints[name].model_copy(update=found)
            ramps = self.reference.ramp_rad_s2 | ({name: values[RAMP]} if RAMP in values else {})
            return self.reference.with_joint(name, own).model_copy(update={"ramp_rad_s2": ramps})

        self._solve([track], changed, priors, start)

    def links(self) -> None:
        body = self.reference.body
        priors = {}
        for field, part in body_terms(self._rig):
            known = getattr(body, field)
            neutral = float(field == "link_mass")
            priors[f"{field}.{part}".rstrip(".")] = known.get(part, neutral) if part else known
        tracks = (
            each for each in map(self._sample, range(len(self._rig.joints))) if each.weight.any()
        )
        loaded = [t for t in tracks if np.abs(t.load_changes[..., 0]).max() > _LEAST_LINK_LOAD_NM]

        def changed(values: Values) -> Reference:
            return self.reference.model_copy(update={"body": unknowns.body_from(values, body)})

        if loaded:
            self._solve(loaded, changed, priors, priors)

    def surface(self) -> None:
        if self.reference.body.surface is not None:
            return
        trials, runs = self._trials, list(zip(self._trials, self._tracks, strict=True))
        simulated = [self.reference.positions(*run) for run in runs]
        found, _ = surface.detect([t.case for t in trials], [t.judged for t in trials], simulated)
        body = self.reference.body.model_copy(update={"surface": found})
        self.reference = self.reference.model_copy(update={"body": body})
        self._tracks = [self.reference.without_contact(*run) for run in runs]

    def _sample(self, joint: int) -> Track:
        """An equal share of every recording: slow ones show stiction, and fast ones the motor."""
        share_s = max(_MOST_S / len(self._tracks), _LEAST_SHARE_S)
        rows = self._tracks[:: math.ceil(len(self._tracks) * share_s / _MOST_S - 1e-9)]
        return Track.join([_first_seconds(row[joint], share_s) for row in rows])

    def _solve(
        self,
        tracks: Sequence[Track],
        changed: Callable[[Values], Reference],
        priors: Values,
        start: Values,
    ) -> None:
        def simulate(track: Track, candidates: Sequence[Values]) -> Floats:
            case = self._trials[0].case
            return np.array([changed(values).simulate(track, case) for values in candidates])

        problem = Problem(tracks, simulate, priors, start, on_step=lambda _: None)
        self.reference = changed(problem.solve(_STEPS).values)


def _first_seconds(track: Track, counted_s: float) -> Track:
    return track.between(0, int(np.searchsorted(track.weight.cumsum(), counted_s)) + 1)
