"""A fit: every joint's servo and the links in one problem, on a growing sample of the data.

Each joint is simulated alone by the shadow's own code, with gravity and inertia taken from the
measured pose of the others. That makes the fit quick; every reported error comes from the whole
shadow. The smooth unknowns are solved first, then contact is set aside, and stiction and backlash
are freed last. The sample has a fixed size, so only reading and judging take longer with more data.
"""

import itertools
import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import numpy as np

from so_bench.arrays import Bools, Floats
from so_bench.errors import BenchError
from so_bench.fit import surface, unknowns
from so_bench.fit.links import body_terms, body_units
from so_bench.fit.sample import sample
from so_bench.fit.solver import Problem, Solution, Values
from so_bench.fit.tracks import Track, make_tracks
from so_bench.fit.unknowns import RAMP, RIG_WIDE, ROUGH, SHAPE_OF_ROUGH, kind_of, of_joint
from so_bench.model import servo
from so_bench.model.parameters import (
    Body,
    Provenance,
    ServoModel,
    ServoParameters,
    Surface,
    settings_in_use,
)
from so_bench.model.records import RAMP_UNIT_RAD_S2, write_parameters
from so_bench.recording.case import Case
from so_bench.recording.run_info import overall_source

LEAST_DATA_S = 2.0

# Seconds of data, summed over joints, and steps. Most of the way is gone on a small sample.
_SMALL_S, _SMOOTH_STEPS, _ROUGH_STEPS = 400.0, 5, 4
_LARGE_S, _LAST_STEPS = 2000.0, 4
_MOST_SHARES = 6  # a rig with more joints gets as many seconds for each as an arm does

Progress = Callable[[str, float, float], None]  # stage, share done, error so far in rad


@dataclass(frozen=True)
class Recipe:
    """How to fit. `start` is the centre of the priors, and its `variation` their width."""

    start: ServoModel
    rung: str = "full"
    without: tuple[str, ...] = ()
    seed: int = 0

    @property
    def law(self) -> str:
        return unknowns.RUNGS[self.rung][0] or self.start.law


class Fitter:
    """Fits `cases`, counting only the samples that `counts` marks. `model()` works at any time.

    Attributes:
        joints: those with enough data to be fitted. The others follow what these have in common.
        priors: the unknowns, each with its prior's centre.
        solution: the fit as far as it has come.
    """

    def __init__(
        self, cases: Sequence[Case], counts: Sequence[Bools], recipe: Recipe, progress: Progress
    ) -> None:
        self._rig, self._recipe, self._progress = cases[0].rig, recipe, progress
        rig, start, names = self._rig, recipe.start, unknowns.chosen(recipe.rung, recipe.without)
        supplies_v = [np.median(case.recording.supply_v) for case in cases]  # type: ignore[arg-type]
        self._base = start.model_copy(
            update={"law": recipe.law, "supply_v": round(float(np.median(supplies_v)), 1)}
        )
        self._cases, self._counts = cases, counts
        # Rescaling keeps all else of the start model. Any other rung finds its own links and ramp.
        self._keeps_start = recipe.rung == "scales"
        self._body = start.body_for(rig.design) if self._keeps_start else Body()
        self._terms, self._surface = body_terms(rig), self._body.surface
        self._random = np.random.default_rng(recipe.seed)
        self._tracks = []  # by recording, then by joint
        for k, (case, counted) in enumerate(zip(cases, counts, strict=True)):
            progress("preparing", k / len(cases), math.nan)
            self._tracks.append(make_tracks(case, recipe.law, counted))
        self.joints = self._joints_with_data()
        self.ramp_is_unknown = any(row[0].ramp_is_unknown[0] for row in self._tracks)

        of_servo = [name for name in names if name not in RIG_WIDE]
        is_per_joint = rig.pendulum is None and "per_joint" not in recipe.without
        free = of_servo + [f"{n}/{j}" for j in rig.joint_names if is_per_joint for n in of_servo]
        free += [f"{kind}.{name}".rstrip(".") for kind, name in self._terms if kind in names]
        free += [RAMP] if RAMP in names and self.ramp_is_unknown else []
        values = {name: unknowns.centre(name, start, rig.design) for name in free}
        held = unknowns.HELD_ON_ARMS if rig.pendulum is None and recipe.rung == "full" else ()
        self.priors = {name: value for name, value in values.items() if kind_of(name) not in held}
        self.solution = self._first = Solution(values, math.inf)

    def run(self) -> None:
        recipe, values = self._recipe, self.solution.values
        smooth = [name for name in self.priors if kind_of(name) not in ROUGH + SHAPE_OF_ROUGH]
        if recipe.start.law != "firmware":  # BAM's stiction stands in for other effects too
            values = values | {name: 0.0 for name in self.priors if kind_of(name) in ROUGH}
        self._solve("smooth", smooth, values, _SMALL_S, _SMOOTH_STEPS)
        if self._rig.pendulum is None and recipe.rung == "full" and "surface" not in recipe.without:
            self._surface = self._set_contact_aside()
        elif self._surface is not None:
            self._set_contact_aside()
        self._solve("stiction", self.priors, self.solution.values, _SMALL_S, _ROUGH_STEPS)
        self._solve("all", self.priors, self.solution.values, _LARGE_S, _LAST_STEPS, intervals=True)
        if self._surface is not None and not self._keeps_start:
            self._surface = surface.refine(
                self.model(), self._cases, self._counts, self._touching, self._progress
            )

    @property
    def has_stepped(self) -> bool:
        return self.solution is not self._first

    def _joints_with_data(self) -> tuple[str, ...]:
        seconds = np.sum([[track.weight.sum() for track in row] for row in self._tracks], axis=0)
        found = list(itertools.compress(self._rig.joints, seconds >= LEAST_DATA_S))
        if all(joint.is_gripper for joint in found):
            raise BenchError(
                f"the recordings have under {LEAST_DATA_S:g} s of motion that can be fitted; "
                "record more, such as with `so-bench sweep --sweep identify`"
            )
        return tuple(joint.name for joint in found)

    def _set_contact_aside(self) -> Surface | None:
        """Where the tip pressed on something, the servos are not what held it up."""
        simulated = [
            np.column_stack(
                [self._simulate(t, [of_joint(self.solution.values, t.joint)])[0, :, 0] for t in row]
            )
            for row in self._tracks
        ]
        found, self._touching = surface.detect(self._cases, self._counts, simulated)
        self._tracks = [
            [t.without(mask) for t in row]
            for row, mask in zip(self._tracks, self._touching, strict=True)
        ]
        self.joints = self._joints_with_data()
        return found

    def assumed_ramp(self) -> tuple[int, int] | None:
        """Registers 85 and 86 for the ramp that was found; both zero without one."""
        if not self.ramp_is_unknown:
            return None
        if self._keeps_start:
            return self._recipe.start.fitted.assumed_ramp if self._recipe.start.fitted else None
        units = self.solution.values.get(RAMP, 0.0) / RAMP_UNIT_RAD_S2
        multiplier = math.ceil(units / 254)
        return round(units / max(multiplier, 1)), multiplier

    def model(self) -> ServoModel:
        values, is_pendulum = self.solution.values, self._rig.pendulum is not None
        joints = {name: self.parameters(values, name) for name in self._rig.joint_names}
        body = unknowns.body_from(values, self._body)
        return ServoModel(
            stiff_friction=self._base.stiff_friction or not self._keeps_start,
            name=self._base.name,
            law=self._base.law,
            supply_v=self._base.supply_v,
            servo=self.parameters(values, self._rig.joint_names[0] if is_pendulum else ""),
            joints={} if is_pendulum else joints,
            body=body.model_copy(update={"surface": self._surface}),
            spread=self._base.spread,
            variation=self._base.variation,
            fitted=self._provenance(),
        )

    def parameters(self, values: Values, joint: str) -> ServoParameters:
        """The servo of `joint`, or with "" the one that the joints have in common."""
        start = self._recipe.start.for_joint(joint)
        found = unknowns.parameters_from(of_joint(values, joint), start)
        return ServoParameters.model_validate(found.model_dump())

    def _provenance(self) -> Provenance:
        recordings = [case.recording for case in self._cases]
        used = settings_in_use(each for r in recordings for each in r.settings or ())
        return Provenance(
            rig=self._rig.design,
            rung=self._recipe.rung,
            seed=self._recipe.seed,
            source=overall_source(each.source for each in recordings),
            recordings={f"{k + 1} {each.name}": each.digest for k, each in enumerate(recordings)},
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
        stage: str,
        free: Collection[str],
        start: Values,
        most_s: float,
        steps: int,
        *,
        intervals: bool = False,
    ) -> None:
        each_s, taken = most_s / min(len(self.joints), _MOST_SHARES), itertools.count(1)
        by_joint = dict(zip(self._rig.joint_names, zip(*self._tracks, strict=True), strict=True))

        def on_step(error_rad: float) -> None:
            if (step := next(taken)) > 1:  # so that an interrupt finds the best so far
                self.solution = Solution(problem.best, error_rad)
            self._progress(stage, step / steps, error_rad)

        problem = Problem(
            [sample(by_joint[name], each_s, self._random) for name in self.joints],
            self._simulate,
            {name: self.priors[name] for name in free},
            start,
            on_step,
            unknowns.covariance(list(free), self._recipe.start.variation),
        )
        self.solution = problem.solve(steps, intervals=intervals)
