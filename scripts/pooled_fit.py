"""One fit to several real arms: the servo that they share, its band, and how they differ."""

import functools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from real_arms import ARMS, evenly

from so_bench.arrays import Floats
from so_bench.fit import unknowns
from so_bench.fit.sample import sample
from so_bench.fit.solver import Problem, Values
from so_bench.fit.spread import best_spread
from so_bench.fit.tracks import Track, make_tracks
from so_bench.model import band, servo
from so_bench.model.parameters import ServoModel, ServoParameters, Spread, load_model
from so_bench.model.records import write_parameters
from so_bench.model.shadow import Shadow
from so_bench.recording.case import Case
from so_bench.replay import divergences

SUPPLY_V = {"sts3215-12v": 12.0, "sts3215-7v4": 5.0}

_READ_S, _FITTED_S = 400.0, 100.0  # of each arm, and of each of its joints
_STEPS, _OWN_STEPS = 9, 4
_BAND_SAMPLES = 3000  # of each joint of each arm
_MOTOR = ("kt", "resistance")  # each servo type has its own
_SHARED = (
    *("armature", "command_delay", "max_velocity", "friction_viscous", "friction_base"),
    *("load_friction_motor", "load_friction_external"),
    *("friction_stribeck", "load_friction_external_stribeck", "dtheta_stribeck"),
)
_VARYING = (*_MOTOR, *_SHARED[:7])
# The firmware's terms keep their documented sizes: freeing them gained 0.003°.
_HELD = {"derivative_ratio": 1.0, "dead_band_ratio": 1.0, "startup_ratio": 1.0, "alpha": 2.0}
_CREDIT = "Fitted to six real SO-101 arms; docs/reference/figures.md credits their owners"


@dataclass(frozen=True)
class ArmData:
    """What a fit uses of one arm. `tracks` leave out the jaw, which holds things."""

    servo: str
    states_ramp: bool  # LeRobot sets a known ramp; another program may not
    digests: list[str]  # of all its recordings, shortened
    cases: list[Case]
    tracks: list[Track]

    @staticmethod
    def read(name: str) -> "ArmData":
        arm, random = ARMS[name], np.random.default_rng(0)
        every = arm.cases(_model(arm.servo, _published(arm.servo), {}, {}))
        cases, digests = evenly(every, _READ_S), [case.recording.digest[:10] for case in every]
        rows = [make_tracks(c, "firmware", np.ones(len(c.recording), dtype=bool)) for c in cases]
        tracks = [
            sample(own, _FITTED_S, random)
            for joint, own in zip(cases[0].rig.joints, zip(*rows, strict=True), strict=True)
            if not joint.is_gripper and any(track.weight.any() for track in own)
        ]
        for track in tracks:  # every arm counts the same, however much of it was recorded
            track.weight[:] *= _FITTED_S / track.weight.sum()
        return ArmData(arm.servo, arm.path.startswith("lerobot"), digests, cases, tracks)


def fit_arms(arms: Sequence[ArmData]) -> dict[str, ServoModel]:
    """A model for each servo type. One that no arm has keeps the motor of BAM's fit."""
    start = _published("sts3215-12v")
    priors = {name: unknowns.start_value(name, start) for name in (*_SHARED, unknowns.RAMP)}
    priors |= {f"{k}.{each}": getattr(_published(each), k) for each in SUPPLY_V for k in _MOTOR}
    joints = dict.fromkeys(track.joint for arm in arms for track in arm.tracks)
    priors |= {f"friction_base/{joint}": priors["friction_base"] for joint in joints}
    owners = {id(track): arm for arm in arms for track in arm.tracks}

    def simulate(track: Track, candidates: Sequence[Values]) -> Floats:
        arm = owners[id(track)]
        return _simulate(arm, track, [_of_servo(values, arm.servo) for values in candidates])

    tracks = [track for arm in arms for track in arm.tracks]
    covariance = unknowns.covariance(list(priors), {})
    values = Problem(tracks, simulate, priors, priors, _quietly, covariance).solve(_STEPS).values

    def model(name: str, **fields: object) -> ServoModel:
        own = {j: _parameters(_of_servo(unknowns.of_joint(values, j), name)) for j in joints}
        return _model(name, _parameters(_of_servo(values, name)), own, fields)

    spread = _band([case.with_model(model(arm.servo)) for case in arm.cases] for arm in arms)
    variation = _variation(arms, values)
    seen = tuple(sorted(digest for arm in arms for digest in arm.digests))
    return {name: model(name, spread=spread, variation=variation, seen=seen) for name in SUPPLY_V}


def _published(name: str) -> ServoParameters:
    """BAM's fit, with its gain moved into the motor, since the firmware's gain is known."""
    found = load_model(name).servo
    gain = found.error_gain_ratio
    moved = {"kt": found.kt / gain, "resistance": found.resistance / gain**2}
    return found.model_copy(update=moved | {"error_gain_ratio": 1.0})


def _of_servo(values: Values, name: str) -> Values:
    return values | {kind: values[f"{kind}.{name}"] for kind in _MOTOR}


def _parameters(values: Values) -> ServoParameters:
    found = {name: _rounded(values[name]) for name in (*_MOTOR, *_SHARED)}
    return ServoParameters(**found, **_HELD)


def _model(
    name: str,
    shared: ServoParameters,
    joints: dict[str, ServoParameters],
    fields: Mapping[str, object],
) -> ServoModel:
    rated_v = load_model(name).supply_v
    model = ServoModel(
        name=f"arm-{name}",
        credit=_CREDIT,
        law="firmware",
        supply_v=SUPPLY_V[name],
        highest_supply_v=rated_v if rated_v > SUPPLY_V[name] else None,
        servo=shared,
        joints=joints,
    )
    return model.model_copy(update=fields)


def _simulate(arm: ArmData, track: Track, candidates: Sequence[Values]) -> Floats:
    records = np.zeros(len(candidates), servo.SERVO)
    write_parameters(records, list(map(_parameters, candidates)), arm.cases[0].model)
    ramps = [np.nan if arm.states_ramp else values[unknowns.RAMP] for values in candidates]
    return track.simulate_many(records, np.zeros((len(candidates), 0)), np.array(ramps))


def _variation(arms: Sequence[ArmData], pooled: Values) -> dict[str, float]:
    """How far each joint's own fit lies from the pooled one, as a root mean square.

    What its data leaves open counts too, or a parameter that no recording shows would seem fixed.
    """
    specs, squares = [unknowns.spec_of(name) for name in _VARYING], []
    for arm in arms:
        for track in arm.tracks:
            start = _of_servo(unknowns.of_joint(pooled, track.joint), arm.servo)
            priors = {name: start[name] for name in _VARYING}
            simulate = functools.partial(_simulate, arm)
            own = Problem([track], simulate, priors, start, _quietly).solve(
                _OWN_STEPS, intervals=True
            )
            assert own.information is not None
            rows = zip(specs, _VARYING, strict=True)
            steps = np.array([spec.steps(start[name], own.values[name]) for spec, name in rows])
            squares.append(steps**2 + np.diag(np.linalg.inv(own.information + np.eye(len(specs)))))
    deviations = np.sqrt(np.mean(squares, axis=0)) * [spec.width for spec in specs]
    return {name: _rounded(x) for name, x in zip(_VARYING, deviations, strict=True)}


def _band(arms: Iterable[Sequence[Case]]) -> dict[str, Spread]:
    """The band that holds 90 % of the errors, with every arm counting the same.

    A few arms say little about each joint on its own, so the joints share one band. The jaw's
    is widened, since its errors include what it grasps.
    """
    by_joint: dict[str, list[Floats]] = {}
    for cases in arms:
        samples = np.concatenate([_errors(case) for case in cases])
        for name, own in zip(cases[0].rig.joint_names, samples.transpose(1, 0, 2), strict=True):
            if len(own := own[~np.isnan(own[:, 0])]):
                rows = np.linspace(0, len(own) - 1, _BAND_SAMPLES).astype(int)
                by_joint.setdefault(name, []).append(own[rows])
    pooled = {name: np.concatenate(parts) for name, parts in by_joint.items()}
    jaws = [joint.name for joint in cases[0].rig.joints if joint.is_gripper]
    carrying = np.concatenate([x for name, x in pooled.items() if name not in jaws])
    shared = band.as_row(best_spread(carrying[:, 0], carrying[:, 1:], band.COVERAGE))
    spreads = {}
    for name, x in pooled.items():
        shares = np.abs(x[:, 0]) / band.half_width(x[:, 1:], shared)
        row = map(_rounded, shared * (np.quantile(shares, band.COVERAGE) if name in jaws else 1))
        spreads[name] = Spread(**dict(zip(Spread.model_fields, row, strict=True)))
    return spreads


def _errors(case: Case) -> Floats:
    """(samples, joints, 6): the error, or NaN where it does not count, and the sensitivities."""
    shadow, rows = Shadow(case.rig, case.model, short_horizon=False), []
    follows = ~np.isin(case.rig.joint_names, case.recording.stuck)
    assert shadow.free.ensemble is not None
    for result in divergences(case, shadow):
        error = np.where(result.scored & follows, result.error, np.nan)
        rows.append(np.column_stack([error, shadow.free.ensemble.sensitivity]))
    return np.array(rows)


def _rounded(value: float) -> float:
    return float(f"{value:.4g}")


def _quietly(_error_rad: float) -> None:
    pass
