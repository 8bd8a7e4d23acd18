"""Judges a limits file's arrivals on a prediction, over its whole band."""

import itertools
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from so_bench.gate.checks import compare
from so_bench.gate.limits import Arrival, Limits
from so_bench.gate.signals import Key, Reading
from so_bench.gate.verdict import Check, stop_label
from so_bench.recording.case import Case
from so_bench.simulate.motion import tool_tips_m
from so_bench.simulate.results import Prediction

_WORST_FIRST = ("error", "fail", "marginal", "pass")


def judge_prediction(prediction: Prediction, case: Case, limits: Limits) -> Iterator[Check]:
    """A rig that the guard stops arrives nowhere, so an overload or overheating fails too."""
    for number, arrival in enumerate(limits.arrivals, 1):
        bound = arrival.within_mm.with_margin(limits.marginal_percent)
        checks = [
            compare(Key("arrival_mm"), arrival.signal(number), reading, bound, prediction.name)
            for reading in _extremes(prediction, case, arrival)
        ]
        worst = min(checks, key=lambda each: _WORST_FIRST.index(each.status))
        text = worst.text.replace("was not measured", "cannot be predicted")
        yield replace(worst, text=text if worst.value is None else f"at the band's edge, {text}")
    for each in prediction.hazards:
        if each.kind != "saturation":
            about = stop_label(each.kind), each.joint, prediction.name
            yield Check("stop", *about, "fail", 1, "", None, 0, each.time_s, each.text)


def _extremes(prediction: Prediction, case: Case, arrival: Arrival) -> list[Reading]:
    """The tool tip's greatest and least distance from the datum in mm, anywhere in the band."""
    rows = arrival.window(prediction.time_s)
    if not rows.any():
        note = (
            f"there is no sample in the 0.1 s up to {arrival.at_s:g} s; the motion ends at "
            f"{prediction.time_s[-1]:.2f} s"
        )
        return [Reading(None, note=note)]
    pose_rad = np.median(prediction.shadow_rad[rows], axis=0)
    band_rad = prediction.band_rad[rows].max(axis=0)
    description = case.rig.description
    moving = {hinge.name for hinge in description.hinges_above()[description.tool.link]}
    sides = [(-1, 1) if name in moving else (0,) for name in prediction.joint_names]
    corners_rad = pose_rad + np.array([*itertools.product(*sides)]) * band_rad
    if not np.isfinite(corners_rad).all():
        return [Reading(None, note="the model gives no position or no band there")]
    tips_mm = 1000 * tool_tips_m(case, np.vstack([pose_rad, corners_rad]))
    distances_mm = np.linalg.norm(tips_mm - arrival.datum_mm, axis=1)
    # The furthest point is a corner. The nearest need not be, so it is bounded from below.
    reach_mm = np.linalg.norm(tips_mm - tips_mm[0], axis=1).max()
    time_s = float(prediction.time_s[rows][-1])
    ends_mm = distances_mm.max(), max(distances_mm[0] - reach_mm, 0)
    return [Reading(float(each), time_s) for each in ends_mm]
