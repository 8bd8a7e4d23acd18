"""The stages of a fit: one servo for the whole rig, then each joint's own, then the band."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from so_bench.arrays import Bools, Floats
from so_bench.errors import BenchError
from so_bench.fit import unknowns
from so_bench.fit.solver import Problem, Solution, Values
from so_bench.fit.spread import calibrate_spread
from so_bench.fit.tracks import Track, body_terms, body_units, make_tracks
from so_bench.fit.unknowns import RAMP, RIG_WIDE
from so_bench.model import band, servo
from so_bench.model.parameters import Body, ServoModel, ServoParameters, Spread
from so_bench.model.records import RAMP_UNIT_RAD_S2, write_parameters
from so_bench.recording.case import Case

LEAST_DATA_S = 2.0

# Seconds of data, summed over joints, and steps. Most of the way is gone on a sample of the data.
_SEARCH_S, _SEARCH_STEPS, _STARTS = 150.0, 16, 2
_SHARED_S, _SHARED_STEPS = 2500.0, 14
_JOINT_STEPS = 20

Progress = Callable[[str, float, float], None]  # stage, share done, error so far in rad


@dataclass(frozen=True)
class Recipe:
    """How to fit. `start` is the centre of the priors."""

    start: ServoModel
    rung: str = "full"
    without: tuple[str, ...] = ()
    seed: int = 0

    @property
    def law(self) -> str:
        return unknowns.RUNGS[self.rung][0] or self.start.law


@dataclass
class Estimate:
    """A fit as far as it has come. `joints` holds those that have values of their own."""

    shared: Values
    joints: dict[str, Values] = field(default_factory=dict)
    solutions: dict[str, Solution] = field(default_factory=dict)  # by joint; "" is the shared one
    current_per_volt: dict[str, float] = field(default_factory=dict)
    spread: dict[str, Spread] = field(default_factory=dict)
    constant_band_rad: dict[str, float] = field(default_factory=dict)
    friction_ratio: dict[str, float] = field(default_factory=dict)


class Fitter:
    """Fits `cases`, counting only the samples that `counts` marks. `model()` works at any time."""

    def __init__(
        self, cases: Sequence[Case], counts: Sequence[Bools], recipe: Recipe, progress: Progress
    ) -> None:
        self._rig, self._recipe, self._progress = cases[0].rig, recipe, progress
        names = unknowns.chosen(recipe.rung, recipe.without)
        supplies_v = [np.median(case.recording.supply_v) for case in cases]  # type: ignore[arg-type]
        self._base = recipe.start.model_copy(
            update={"law": recipe.law, "supply_v": float(np.median(supplies_v))}
        )
        self._terms = body_terms(self._rig)
        self._random = np.random.default_rng(recipe.seed)
        self._tracks = []  # by recording, then by joint
        for k, (case, counted) in enumerate(zip(cases, counts, strict=True)):
            progress("preparing", k / len(cases), math.nan)
            self._tracks.append(make_tracks(case, recipe.law, counted))
        self._seconds = np.array([[track.weight.sum() for track in row] for row in self._tracks])
        self._carrying = [k for k, joint in enumerate(self._rig.joints) if not joint.is_gripper]
        if self._seconds[:, self._carrying].sum(axis=0).max() < LEAST_DATA_S:
            raise BenchError(
                f"there are under {LEAST_DATA_S:g} s of usable samples to fit; record the sweep `identify`"
            )

        free = [name for name in names if name not in RIG_WIDE]
        free += [f"{kind}.{name}".rstrip(".") for kind, name in self._terms if kind in names]
        self.ramp_is_unknown = any(row[0].ramp_is_unknown[0] for row in self._tracks)
        if RAMP in names and self.ramp_is_unknown:
            free.append(RAMP)
        self._priors = {name: unknowns.start_value(name, recipe.start.servo) for name in free}
        self.estimate = Estimate(dict(self._priors))
        self._running: tuple[str, Problem] | None = None

    def run(self) -> None:
        estimate = self.estimate
        sample = self._sample(_SEARCH_S * len(self._carrying))
        found = []
        for attempt in range(_STARTS):
            start = self._scattered() if attempt else dict(self._priors)
            stage = f"searching {attempt + 1}/{_STARTS}"
            found.append(self._solve("", stage, sample, self._priors, start, _SEARCH_STEPS))
            estimate.shared = min(found, key=lambda each: each.error_rad).values
        tracks = self._sample(_SHARED_S)
        solution = self._solve("", "refining", tracks, self._priors, estimate.shared, _SHARED_STEPS)
        estimate.solutions[""], estimate.shared = solution, dict(solution.values)
        if RAMP in estimate.shared:
            estimate.shared[RAMP] = math.prod(self.assumed_ramp() or ()) * RAMP_UNIT_RAD_S2

        own = {
            name: v for name, v in estimate.shared.items() if name.partition(".")[0] not in RIG_WIDE
        }
        for j, name in enumerate(self._rig.joint_names):
            if self._seconds[:, j].sum() < LEAST_DATA_S:
                continue
            track = Track.join([row[j] for row in self._tracks])
            if self._rig.is_arm and "per_joint" not in self._recipe.without:
                solution = self._solve(name, name, [track], own, estimate.shared, _JOINT_STEPS)
                estimate.solutions[name], estimate.joints[name] = solution, solution.values
            self._progress(f"{name}: band", 0.0, math.nan)
            self._finish_joint(name, track)

    def keep_best_so_far(self) -> None:
        """After an interrupt, take what the stage under way had reached."""
        if self._running is not None:
            joint, problem = self._running
            if joint:
                self.estimate.joints[joint] = problem.best
            elif problem.is_better_than(self.estimate.shared):
                self.estimate.shared = problem.best

    def assumed_ramp(self) -> tuple[int, int] | None:
        """Registers 85 and 86 for the ramp that was found; both zero without one."""
        if not self.ramp_is_unknown:
            return None
        units = self.estimate.shared.get(RAMP, 0.0) / RAMP_UNIT_RAD_S2
        multiplier = math.ceil(units / 254)
        return round(units / max(multiplier, 1)), multiplier

    def model(self) -> ServoModel:
        estimate, shared = self.estimate, self.estimate.shared
        joints = {name: self._parameters(name) for name in self._rig.joint_names}
        parts: dict[str, dict[str, float]] = {"link_mass": {}, "zero_rad": {}}
        for name, value in shared.items():
            kind, _, part = name.partition(".")
            if kind in parts:
                parts[kind][part] = value
        whole = {name: shared[name] for name in ("link_inertia", "payload_kg") if name in shared}
        return ServoModel(
            name=self._base.name,
            law=self._base.law,
            supply_v=self._base.supply_v,
            servo=self._parameters("" if self._rig.is_arm else self._rig.joint_names[0]),
            joints=joints if self._rig.is_arm else {},
            body=Body.model_validate(parts | whole),
            spread=estimate.spread,
        )

    def _parameters(self, joint: str) -> ServoParameters:
        values = self.estimate.joints.get(joint, self.estimate.shared)
        found = unknowns.parameters_from(values, self._recipe.start.for_joint(joint))
        if per_volt := self.estimate.current_per_volt.get(joint):
            # The fit found the sag as the product of these two.
            sag = found.supply_resistance * self._record(found)["current_per_volt"][0]
            found = found.model_copy(
                update={"current_per_volt": per_volt, "supply_resistance": sag / per_volt}
            )
        return ServoParameters.model_validate(found.model_dump())

    def _record(self, parameters: ServoParameters) -> servo.Servos:
        record = np.zeros(1, servo.SERVO)
        write_parameters(record, [parameters], self._base)
        return record

    def _simulate(
        self, track: Track, values: Values, parameters: ServoParameters | None = None
    ) -> Floats:
        parameters = parameters or unknowns.parameters_from(values, self._recipe.start.servo)
        ramp = values.get(RAMP, math.inf) if self.ramp_is_unknown else None
        return track.simulate(self._record(parameters), body_units(self._terms, values), ramp)

    def _solve(
        self,
        joint: str,
        stage: str,
        tracks: Sequence[Track],
        priors: Values,
        start: Values,
        steps: int,
    ) -> Solution:
        taken = iter(range(1, 10**6))
        problem = Problem(
            tracks,
            self._simulate,
            priors,
            start,
            lambda error: self._progress(stage, next(taken) / steps, error),
        )
        self._running = (joint, problem)
        solution = problem.solve(steps)
        self._running = None
        return solution

    def _sample(self, most_s: float) -> list[Track]:
        """Whole recordings, drawn at random, as one track for each joint that carries links."""
        seconds = self._seconds[:, self._carrying].sum(axis=1)
        order = self._random.permutation(np.flatnonzero(seconds))
        rows = sorted(order[: np.searchsorted(seconds[order].cumsum(), most_s) + 1])
        joined = (Track.join([self._tracks[row][j] for row in rows]) for j in self._carrying)
        return [track for track in joined if track.weight.any()]

    def _scattered(self) -> Values:
        """A start drawn from the priors, since friction leaves local minima."""
        values = {}
        for name, centre in self._priors.items():
            spec = unknowns.spec_of(name)
            drawn = spec.value(centre, 0.5 * self._random.normal())
            values[name] = min(max(drawn, spec.lowest), spec.highest)
        return values

    def _finish_joint(self, name: str, track: Track) -> None:
        estimate = self.estimate
        values = estimate.joints.get(name, estimate.shared)
        parameters = self._parameters(name)
        results = np.stack(
            [self._simulate(track, values, each) for each in band.members_of(parameters)], -1
        )
        counted = track.weight > 0
        error = (track.position - results[:, 0, 0])[counted]
        estimate.spread[name] = calibrate_spread(error, band.sensitivities(results[counted, 0]))
        estimate.constant_band_rad[name] = float(np.quantile(np.abs(error), band.COVERAGE))
        predicted, measured = results[counted, 2, 0], track.current[counted]
        known = ~np.isnan(predicted + measured)
        if predicted[known].sum() > 0 and measured[known].sum() > 0:
            per_volt = self._record(parameters)["current_per_volt"][0]
            estimate.current_per_volt[name] = float(
                per_volt * measured[known].sum() / predicted[known].sum()
            )
