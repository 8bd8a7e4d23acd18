"""Finds a surface that an arm's tip pressed on. Recordings often hold such contact unmarked.

A model with a surface suits that arm on that table. `--without surface` leaves it out.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from scipy.optimize import least_squares

from so_bench.arrays import Bools, Floats
from so_bench.model.parameters import ServoModel, Surface
from so_bench.model.plant import Plant
from so_bench.model.shadow import Shadow
from so_bench.recording.case import Case
from so_bench.state import State

_LEAST_LIFT_M = 0.006  # how far above the model the real tip must stay, on average, in contact
_LEAST_SAMPLES = 100
_MARGIN_M = 0.004
_MOST_TOUCHES = 12
_TOUCH_S = (-0.5, 2.5)  # from its onset
_REFINING_STEPS = 5
_LOOK_INTERVAL_S = 0.1


def detect(
    cases: Sequence[Case], counts: Sequence[Bools], simulated: Sequence[Floats]
) -> tuple[Surface | None, list[Bools]]:
    """The height below which the real tip stays above the simulated one, and the samples there."""
    plant = Plant(cases[0].rig, cases[0].model)
    real = [_tip_height(plant, case, case.recording.position) for case in cases]
    lifts = [r - _tip_height(plant, c, q) for r, c, q in zip(real, cases, simulated, strict=True)]
    free = [
        count & ~case.recording.contact.any(axis=1)
        for count, case in zip(counts, cases, strict=True)
    ]
    counted = np.concatenate(free) & ~np.isnan(np.concatenate(lifts))
    height_m, lift_m = np.concatenate(real)[counted], np.concatenate(lifts)[counted]
    best: tuple[float, float] | None = None  # squared error saved, height
    for level_m in np.quantile(height_m, np.linspace(0.002, 0.4, 100)) if counted.any() else ():
        depth_m = np.maximum(level_m - height_m, 0)
        below = depth_m > 0
        if below.sum() >= _LEAST_SAMPLES and lift_m[below].mean() > _LEAST_LIFT_M:
            saved = float((depth_m @ lift_m) ** 2 / (depth_m @ depth_m))
            # A surface stops the tip: the simulation sinks further than the real one does.
            if depth_m @ lift_m > depth_m @ depth_m and (best is None or saved > best[0]):
                best = (saved, float(level_m))
    if best is None:
        return None, [np.zeros(len(each), dtype=bool) for each in real]
    surface = Surface(height_m=best[1], stiffness=500.0, friction=0.3)
    return surface, [each < surface.height_m + _MARGIN_M for each in real]


def refine(
    model: ServoModel,
    cases: Sequence[Case],
    counts: Sequence[Bools],
    touching: Sequence[Bools],
    progress: Callable[[str, float, float], None],
) -> Surface:
    """Contact couples the joints, so this runs the whole shadow, on a few of `detect`'s touches."""
    first = model.body.surface
    assert first is not None
    # `detect` went by the start's joint zeros. The fitted ones put the same poses at other heights.
    before, after = (Plant(cases[0].rig, each) for each in (cases[0].model, model))
    touching = [counted & each for counted, each in zip(counts, touching, strict=True)]
    poses = np.concatenate([c.recording.position[t] for c, t in zip(cases, touching, strict=True)])
    rise_m = np.nanmedian([after.tool_position(p)[2] - before.tool_position(p)[2] for p in poses])
    touches, calls = _touches(model, cases, counts, touching), itertools.count(1)

    def surface_at(x: Floats) -> Surface:
        return Surface(
            height_m=first.height_m + float(rise_m) + 0.005 * x[0],
            stiffness=first.stiffness * math.exp(x[1]),
            friction=first.friction * math.exp(x[2]),
        )

    def errors_deg(x: Floats) -> Floats:
        body = model.body.model_copy(update={"surface": surface_at(x - 1)})
        candidate, errors = model.model_copy(update={"body": body}), []
        shadow = Shadow(cases[0].rig, candidate, short_horizon=False, band=False)
        for state, is_counted in touches:
            errors.append(np.where(state.valid & is_counted, shadow.step(state).error, 0))
        progress("surface", next(calls) / (4 * _REFINING_STEPS), math.nan)
        return np.ravel(np.nan_to_num(np.degrees(errors), nan=180))  # NaN after a blow-up

    # The unknowns are offset by one, since scipy's steps are relative to them.
    result = least_squares(
        errors_deg,
        np.ones(3),
        bounds=(-2, 4),
        loss="soft_l1",
        f_scale=0.2,
        diff_step=0.15,
        ftol=5e-3,
        max_nfev=_REFINING_STEPS,
    )
    return surface_at(result.x - 1)


def _touches(
    model: ServoModel, cases: Sequence[Case], counts: Sequence[Bools], touching: Sequence[Bools]
) -> list[tuple[State, bool]]:
    """The states from just before some of the touches, each with whether it counts.

    Their ticks leave a gap between two touches, so that a shadow starts over there.
    """
    found = []
    for case, counted, is_below in zip(cases, counts, touching, strict=True):
        time_s = case.recording.time_s
        for onset_s in time_s[is_below & ~np.r_[False, is_below[:-1]]]:
            found.append((case, counted, np.searchsorted(time_s, onset_s + np.array(_TOUCH_S))))
    states: list[tuple[State, bool]] = []
    for case, counted, span in found[:: math.ceil(len(found) / _MOST_TOUCHES)]:
        rows = zip(case.with_model(model).recording.states(), counted, strict=True)
        shift = states[-1][0].tick + 2 - case.recording.tick[span[0]] if states else 0
        states += [(replace(s, tick=s.tick + shift), c) for s, c in itertools.islice(rows, *span)]
    return states


def _tip_height(plant: Plant, case: Case, position: Floats) -> Floats:
    time_s = case.recording.time_s
    stride = max(round(_LOOK_INTERVAL_S * len(time_s) / max(time_s[-1], 1e-9)), 1)
    heights_m = [
        plant.tool_position(pose)[2] if np.isfinite(pose).all() else np.nan
        for pose in position[::stride]
    ]
    return np.asarray(np.interp(time_s, time_s[::stride], heights_m))
