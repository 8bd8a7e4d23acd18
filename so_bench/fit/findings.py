"""What a fit found: physical figures, raw parameters, and how sure each of them is.

The raw parameters trade off against each other, so they can stay unidentified while the figures
are known. A servo has no torque sensor, so every N m comes from the links' weight. A joint that
lifts nothing borrows that scale from the others, and has wider intervals.

Intervals come from the cost's curvature at the optimum. They assume that the model is right, so on
a real arm they are the least uncertainty.
"""

import math
import statistics
from typing import Any

import numpy as np

from so_bench.arrays import Floats
from so_bench.fit import unknowns
from so_bench.fit.fitter import Fitter
from so_bench.fit.solver import Values
from so_bench.fit.unknowns import spec_of
from so_bench.model.equivalent import linear_servo, linearised, usual_loads_nm
from so_bench.model.parameters import ServoModel
from so_bench.recording.case import Case

# Each figure, and the unknown whose sweep segment would show it.
FIGURES = {
    "stiffness_nm_rad": "resistance",
    "friction_nm": "friction_base",
    "delay_ms": "command_delay",
    "backlash_deg": "backlash",
    "top_speed_rad_s": "kt",
}

_DEVIATIONS_90 = 1.645  # either way
_UNIDENTIFIED_SHARE = 0.6  # the data has left at least this much of an unknown's width
_NUDGE = 0.01  # prior widths


class Findings:
    """The posterior about a fitter's solution. After an interrupt there is none: no intervals."""

    def __init__(self, fitter: Fitter, model: ServoModel, start: ServoModel, case: Case) -> None:
        self._fitter, self._model, self._start, self._rig = fitter, model, start, case.rig
        self._values, information = fitter.solution.values, fitter.solution.information
        self._settings = statistics.mode(case.recording.settings or ())
        self._names = [] if information is None else list(fitter.priors)
        if information is None:
            self._prior = self._posterior = np.zeros((0, 0))
        else:
            # The wide priors, and not the start's `variation`: a rig may be unlike any seen so far.
            self._prior = unknowns.covariance(self._names, {})
            self._posterior = np.linalg.inv(np.linalg.inv(self._prior) + information)
        self._deviations = dict(zip(self._names, np.sqrt(np.diag(self._posterior)), strict=True))

    def results(self) -> dict[str, Any]:
        names, fitted = self._rig.joint_names, self._fitter.joints
        rows = zip(names, self._settings.p, usual_loads_nm(self._rig, self._model), strict=True)
        return {
            "physical": {row[0]: self._physical(*row) for row in rows if row[0] in fitted},
            "physical_at": {"p": list(self._settings.p), "supply_v": self._model.supply_v},
            "not_fitted": [name for name in names if name not in fitted],
            "start": self._start.name,
            "against_start": self._against_start(),
            "intervals": self._intervals(),
            "unidentified": self._unidentified(),
        }

    def _physical(self, joint: str, p: int, load_nm: float) -> dict[str, dict[str, Any]]:
        """Each figure with its 90 % interval, or None for one that the rung does not fit."""
        cap = unknowns.of_joint(self._deviations, joint).get("max_velocity", 1.0)

        def figures(values: Values) -> Floats:
            own = self._fitter.parameters(values, joint)
            found = linearised(own, self._model.law, p, self._model.supply_v, load_nm)
            # The firmware's cap counts only where the recordings have reached it.
            speed = min(
                found.top_speed_rad_s, math.inf if cap > _UNIDENTIFIED_SHARE else own.max_velocity
            )
            delay_ms, backlash_deg = 1000 * found.delay_s, math.degrees(found.backlash_rad)
            return np.nan_to_num(
                [found.kp, found.friction_nm, delay_ms, backlash_deg, speed], posinf=np.nan
            )

        slopes = np.zeros((len(self._names), len(FIGURES)))
        for k in unknowns.of_joint({name: k for k, name in enumerate(self._names)}, joint).values():
            name = self._names[k]
            spec, value = spec_of(name), self._values[name]
            low, high = (spec.value(value, nudge) for nudge in (-_NUDGE, _NUDGE))
            change = figures(self._values | {name: high}) - figures(self._values | {name: low})
            slopes[k] = change / spec.steps(low, high)
        before, after = (
            np.sqrt(np.diag(slopes.T @ c @ slopes)) for c in (self._prior, self._posterior)
        )
        rows = zip(
            FIGURES, figures(self._values).tolist(), before.tolist(), after.tolist(), strict=True
        )
        return {
            name: {
                "value": None if math.isnan(value) else value,
                "low": max(value - _DEVIATIONS_90 * left, 0) if width > 0 else None,
                "high": value + _DEVIATIONS_90 * left if width > 0 else None,
                "needs": spec_of(FIGURES[name]).excited_by
                if left > _UNIDENTIFIED_SHARE * width
                else None,
            }
            for name, value, width, left in rows
        }

    def _intervals(self) -> dict[str, dict[str, dict[str, float]]]:
        """By joint, or `shared`, then by unknown: the value and its 90 % interval."""
        found: dict[str, dict[str, dict[str, float]]] = {}
        for name, deviation in self._deviations.items():
            (plain, _, joint), value = name.partition("/"), self._values[name]
            low, high = (
                spec_of(name).value(value, s * _DEVIATIONS_90 * float(deviation)) for s in (-1, 1)
            )
            found.setdefault(joint or "shared", {})[plain] = {
                "value": value,
                "low": low,
                "high": high,
            }
        return found

    def _unidentified(self) -> list[dict[str, Any]]:
        """Unknowns that rest mostly on their priors, each with the sweep that would show it."""
        joints: dict[str, list[str]] = {}
        of_joints = {name.partition("/")[0] for name in self._names if "/" in name}
        for name, deviation in self._deviations.items():
            plain, _, joint = name.partition("/")
            is_used = joint in self._fitter.joints if joint else name not in of_joints
            if is_used and deviation > _UNIDENTIFIED_SHARE:
                joints.setdefault(plain, []).extend(filter(None, [joint]))
        return [
            {"name": name, "joints": each, "sweep": spec_of(name).excited_by}
            for name, each in joints.items()
        ]

    def _against_start(self) -> dict[str, dict[str, float | None]]:
        """Each joint's stiffness and dry friction, as multiples of the start model's."""
        ours, theirs = (
            linear_servo(self._rig, each, self._settings, self._model.supply_v)
            for each in (self._model, self._start)
        )
        return {
            name: {
                "gain_scale": a.kp / b.kp,
                "friction_scale": a.friction_nm / b.friction_nm if b.friction_nm else None,
            }
            for name, a, b in zip(self._rig.joint_names, ours, theirs, strict=True)
        }
