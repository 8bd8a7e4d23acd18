"""The stages of a fit: one servo for the whole rig, then each joint's own."""

import hashlib
import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from so_bench.arrays import Bools, Floats
from so_bench.errors import BenchError
from so_bench.fit import surface, unknowns
from so_bench.fit.links import body_terms, body_units
from so_bench.fit.solver import Problem, Simulate, Solution, Values
from so_bench.fit.tracks import Track, make_tracks
from so_bench.fit.unknowns import EFFECTS, RAMP, RIG_WIDE, ROUGH, SHAPE_OF_ROUGH
from so_bench.model import servo
from so_bench.model.parameters import (
    Body,
    Provenance,
    ServoModel,
    ServoParameters,
    Surface,
    settings_in_use,
)
from so_bench.model.plant import UnstableError
from so_bench.model.records import RAMP_UNIT_RAD_S2, write_parameters
from so_bench.recording.case import Case
from so_bench.recording.run_info import overall_source

LEAST_DATA_S = 2.0

# Seconds of data a joint, and steps. Most of the way is gone on a sample of the data.
_SEARCH_S, _SEARCH_STEPS, _STARTS = 200.0, 7, 2
_SHARED_S, _SHARED_STEPS = 2000.0, 5  # these seconds are summed over joints
_PART_S, _PART_STEPS, _ALL_STEPS = 300.0, 5, 7  # so are these
_JOINT_STEPS = 8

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
    surface: Surface | None = None


class Fitter:
    """Fits `cases`, counting only the samples that `counts` marks. `model()` works at any time."""

    def __init__(
        self, cases: Sequence[Case], counts: Sequence[Bools], recipe: Recipe, progress: Progress
    ) -> None:
        self._rig, self._recipe, self._progress = cases[0].rig, recipe, progress
        names = unknowns.chosen(recipe.rung, recipe.without)
        supplies_v = [np.median(case.recording.supply_v) for case in cases]  # type: ignore[arg-type]
        self._base = recipe.start.model_copy(
            update={"law": recipe.law, "supply_v": round(float(np.median(supplies_v)), 1)}
        )
        self._cases, self._counts = cases, counts
        # Rescaling keeps all else of the start model. Any other rung finds its own links and ramp.
        self._keeps_start = recipe.rung == "scales"
        self._body = recipe.start.body_for(self._rig.design) if self._keeps_start else Body()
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
                f"under {LEAST_DATA_S:g} s of the input can be fitted; record the sweep `identify`"
            )

        free = [name for name in names if name not in RIG_WIDE]
        free += [f"{kind}.{name}".rstrip(".") for kind, name in self._terms if kind in names]
        self.ramp_is_unknown = any(row[0].ramp_is_unknown[0] for row in self._tracks)
        if RAMP in names and self.ramp_is_unknown:
            free.append(RAMP)
        self._priors = {name: unknowns.start_value(name, recipe.start.servo) for name in free}
        self.estimate = Estimate({k: 0.0 if k in ROUGH else v for k, v in self._priors.items()})
        self._first_values = dict(self.estimate.shared)
        self._running: tuple[str, Problem] | None = None

    def run(self) -> None:
        estimate, recipe = self.estimate, self._recipe
        is_per_joint = self._rig.pendulum is None and "per_joint" not in recipe.without
        # One servo for all joints would blame their differences on the links, so those wait.
        priors = {k: v for k, v in self._priors.items() if not (is_per_joint and _is_of_links(k))}
        smooth = _smooth(priors)
        sample, searches = self._sample(_SEARCH_S * len(self._carrying)), []
        for attempt in range(_STARTS):
            start = estimate.shared | (self._scattered(smooth) if attempt else {})
            try:
                searches.append(
                    self._solve("", f"search {attempt + 1}", sample, smooth, start, _SEARCH_STEPS)
                )
            except UnstableError:
                if not searches:  # a scattered start may blow up; the first may not
                    raise
            estimate.shared = min(searches, key=lambda each: each.error_rad).values
        if self._rig.pendulum is None and recipe.rung == "full" and "surface" not in recipe.without:
            estimate.surface = self._set_contact_aside()
        elif self._body.surface is not None:
            self._set_contact_aside()

        sample, most = self._sample(_SHARED_S), _SHARED_STEPS
        if is_per_joint or smooth == priors:
            found = self._solve("", "shared", sample, smooth, estimate.shared, most, intervals=True)
        else:
            part = self._sample(_PART_S)
            self._adopt("", self._solve("", "shared", part, smooth, estimate.shared, most))
            self._adopt("", self._solve("", "stiction", part, priors, estimate.shared, _PART_STEPS))
            found = self._solve(
                "", "all", sample, priors, estimate.shared, _ALL_STEPS, intervals=True
            )
        self._adopt("", found)
        if RAMP in estimate.shared:
            estimate.shared[RAMP] = math.prod(self.assumed_ramp() or ()) * RAMP_UNIT_RAD_S2
        if is_per_joint:
            self._fit_joints()
        if estimate.surface is not None:
            estimate.surface = surface.refine(
                self.model(), self._cases, self._counts, self._progress
            )

    def _fit_joints(self) -> None:
        """The shared servo is the prior for each joint's own. The links are fitted in between."""
        estimate = self.estimate
        own = {
            name: self._priors[name] if name in ROUGH else value  # those were left at zero so far
            for name, value in estimate.shared.items()
            if name != RAMP and not _is_of_links(name)
        }
        tracks = {
            name: Track.join([row[j] for row in self._tracks])
            for j, name in enumerate(self._rig.joint_names)
            if self._seconds[:, j].sum() >= LEAST_DATA_S
        }
        links = {k: v for k, v in self._priors.items() if _is_of_links(k)}
        if links or _smooth(own) != own:
            for name, track in tracks.items():
                self._adopt(
                    name,
                    self._solve(name, name, [track], _smooth(own), estimate.shared, _SHARED_STEPS),
                )
        chosen = [track for track in tracks.values() if track.load_changes[..., 0].std() > 0.01]
        if links and chosen:

            def simulate(track: Track, candidates: Sequence[Values]) -> Floats:
                return self._simulate(track, [estimate.joints[track.joint] | v for v in candidates])

            found = self._solve(
                None,
                "links",
                chosen,
                links,
                links,
                _SHARED_STEPS,
                intervals=True,
                simulate=simulate,
            )
            shared = estimate.solutions[""]
            self._adopt(
                "",
                Solution(
                    estimate.shared | found.values,
                    found.error_rad,
                    shared.intervals | found.intervals,
                    shared.prior_share | found.prior_share,
                ),
            )
        for name, track in tracks.items():
            start = estimate.joints.get(name, estimate.shared) | {
                k: estimate.shared[k] for k in links
            }
            self._adopt(
                name,
                self._solve(
                    name, f"{name}, all", [track], own, start, _JOINT_STEPS, intervals=True
                ),
            )

    def _adopt(self, joint: str, solution: Solution) -> None:
        self.estimate.solutions[joint] = solution
        if joint:
            self.estimate.joints[joint] = solution.values
        else:
            self.estimate.shared = dict(solution.values)

    def _set_contact_aside(self) -> Surface | None:
        """Where the tip pressed on something, the servos are not what held it up."""
        simulated = [
            np.column_stack(
                [self._simulate(track, [self.estimate.shared])[0, :, 0] for track in row]
            )
            for row in self._tracks
        ]
        found, touching = surface.detect(self._cases, self._counts, simulated)
        self._tracks = [
            [t.without(mask) for t in row] for row, mask in zip(self._tracks, touching, strict=True)
        ]
        return found

    def keep_best_so_far(self) -> bool:
        """After an interrupt, take what the stage under way had reached. False if nothing."""
        if self._running is not None:
            joint, problem = self._running
            if joint:
                self.estimate.joints[joint] = problem.best
            elif problem.is_better_than(self.estimate.shared):
                self.estimate.shared = problem.best
        return self.estimate.shared != self._first_values

    def assumed_ramp(self) -> tuple[int, int] | None:
        """Registers 85 and 86 for the ramp that was found; both zero without one."""
        if not self.ramp_is_unknown:
            return None
        if self._keeps_start:
            return self._recipe.start.fitted.assumed_ramp if self._recipe.start.fitted else None
        units = self.estimate.shared.get(RAMP, 0.0) / RAMP_UNIT_RAD_S2
        multiplier = math.ceil(units / 254)
        return round(units / max(multiplier, 1)), multiplier

    def model(self) -> ServoModel:
        estimate, shared = self.estimate, self.estimate.shared
        joints = {name: self._parameters(name) for name in self._rig.joint_names}
        body = unknowns.body_from(shared, self._body)
        return ServoModel(
            stiff_friction=self._base.stiff_friction or not self._keeps_start,
            name=self._base.name,
            law=self._base.law,
            supply_v=self._base.supply_v,
            servo=self._parameters("" if self._rig.pendulum is None else self._rig.joint_names[0]),
            joints=joints if self._rig.pendulum is None else {},
            body=body.model_copy(update={"surface": estimate.surface or body.surface}),
            fitted=self._provenance(),
        )

    def _parameters(self, joint: str) -> ServoParameters:
        values = self.estimate.joints.get(joint, self.estimate.shared)
        found = unknowns.parameters_from(values, self._recipe.start.for_joint(joint))
        return ServoParameters.model_validate(found.model_dump())

    def _provenance(self) -> Provenance:
        recordings = [case.recording for case in self._cases]
        used = settings_in_use(each for r in recordings for each in r.settings or ())
        digests = (hashlib.sha256(r.goal.tobytes() + r.position.tobytes()) for r in recordings)
        return Provenance(
            rig=self._rig.design,
            rung=self._recipe.rung,
            seed=self._recipe.seed,
            source=overall_source(each.source for each in recordings),
            recordings={
                f"{k + 1} {r.name}": d.hexdigest()
                for k, (r, d) in enumerate(zip(recordings, digests, strict=True))
            },
            settings=used | ({"ramp": (math.prod(ramp),)} if (ramp := self.assumed_ramp()) else {}),
            assumed_ramp=self.assumed_ramp(),
        )

    def _simulate(self, track: Track, candidates: Sequence[Values]) -> Floats:
        records, start = (
            np.zeros(len(candidates), servo.SERVO),
            self._recipe.start.for_joint(track.joint),
        )
        write_parameters(
            records, [unknowns.parameters_from(v, start) for v in candidates], self._base
        )
        bodies = [body_units(self._terms, unknowns.body_from(v, self._body)) for v in candidates]
        is_ours = self.ramp_is_unknown and not self._keeps_start
        ramps = [values.get(RAMP, math.inf) if is_ours else math.nan for values in candidates]
        return track.simulate_many(records, np.array(bodies), np.array(ramps))

    def _solve(
        self,
        joint: str | None,
        stage: str,
        tracks: Sequence[Track],
        priors: Values,
        start: Values,
        steps: int,
        *,
        intervals: bool = False,
        simulate: Simulate | None = None,
    ) -> Solution:
        """`joint` is where an interrupt puts the values: a joint's own, the shared, or nowhere."""
        taken = itertools.count(1)
        problem = Problem(
            tracks,
            simulate or self._simulate,
            priors,
            start,
            lambda error: self._progress(stage, next(taken) / steps, error),
        )
        self._running = None if joint is None else (joint, problem)
        solution = problem.solve(steps, intervals=intervals)
        self._running = None
        return solution

    def _sample(self, most_s: float) -> list[Track]:
        """Whole recordings, drawn at random, as one track for each joint that carries links."""
        seconds = self._seconds[:, self._carrying].sum(axis=1)
        order = self._random.permutation(np.flatnonzero(seconds))
        rows = sorted(order[: np.searchsorted(seconds[order].cumsum(), most_s) + 1])
        joined = (Track.join([self._tracks[row][j] for row in rows]) for j in self._carrying)
        return [track for track in joined if track.weight.any()]

    def _scattered(self, priors: Values) -> Values:
        """A start drawn from the priors, since friction leaves local minima."""
        values = {}
        for name, centre in priors.items():
            spec = unknowns.spec_of(name)
            drawn = spec.value(centre, 0.5 * self._random.normal())
            values[name] = min(max(drawn, spec.lowest), spec.highest)
        return values


def _is_of_links(name: str) -> bool:
    return name.partition(".")[0] in EFFECTS["links"]


def _smooth(priors: Values) -> Values:
    return {name: value for name, value in priors.items() if name not in ROUGH + SHAPE_OF_ROUGH}
