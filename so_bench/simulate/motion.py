"""Runs the shadow on goals alone.

The only contact is the tool tip's with a surface that the fit found. The arm passes through any
other table, through itself and through an object in the jaw.
"""

from dataclasses import replace
from operator import attrgetter

import numpy as np

from so_bench.arrays import Floats
from so_bench.model.plant import Plant
from so_bench.model.shadow import Shadow
from so_bench.recording.case import Case
from so_bench.replay import divergences
from so_bench.simulate.goals import Goals
from so_bench.simulate.hazards import find_hazards
from so_bench.simulate.results import Prediction

_SIGNALS = attrgetter(
    "shadow_position", "shadow_velocity", "shadow_load", "shadow_current", "band_rad"
)


def run_shadow(case: Case, *, band: bool) -> tuple[Case, Floats]:
    """`case` with the shadow's signals as its readings, and the band's half width in rad."""
    shadow = Shadow(case.rig, case.model, short_horizon=False, band=band)
    signals = np.empty((5, *case.recording.goal.shape))
    for k, result in enumerate(divergences(case, shadow)):
        signals[:, k] = _SIGNALS(result)
    position, velocity, load, current, band_rad = signals
    unknown = np.full_like(position, np.nan)
    recording = replace(
        case.recording,
        position=position,
        velocity=velocity,
        load=load,
        current=current,
        voltage=unknown,
        temperature=unknown,
        status=np.zeros_like(case.recording.status),
        valid=np.ones_like(case.recording.valid),
    )
    return replace(case, recording=recording), band_rad


def predict_motion(goals: Goals) -> Prediction:
    case, band_rad = run_shadow(goals.case, band=True)
    hazards, temperature_c = find_hazards(case, goals)
    recording, shown = case.recording, goals.shown
    return Prediction(
        recording.name,
        recording.joint_names,
        hazards,
        time_s=goals.time_s[shown],
        goal=np.where(recording.torque_enabled, recording.goal, np.nan)[shown],
        shadow_rad=recording.position[shown],
        band_rad=band_rad[shown],
        load=recording.load[shown],
        temperature=temperature_c[shown],
        tool_tip_m=tool_tips_m(case, recording.position[shown]),
    )


def tool_tips_m(case: Case, poses_rad: Floats) -> Floats:
    """(poses, 3) in the base frame, by the encoders, as a gate finds it."""
    plant = Plant(case.rig, case.model)
    return np.array([plant.tool_position(pose) for pose in poses_rad])


def tool_tip_errors_mm(case: Case, position_rad: Floats, wanted_rad: Floats) -> Floats:
    """The tool tip's distance from where `wanted_rad` puts it, in the samples that want a pose."""
    rows = ~np.isnan(wanted_rad).any(axis=1)
    apart_m = tool_tips_m(case, position_rad[rows]) - tool_tips_m(case, wanted_rad[rows])
    return np.asarray(1000 * np.linalg.norm(apart_m, axis=1))
