"""What a fit found: intervals, what stayed unknown, how it differs from its start."""

from typing import Any

from so_bench.fit.fitter import Estimate
from so_bench.fit.unknowns import spec_of
from so_bench.model.equivalent import linear_servo
from so_bench.model.parameters import ServoModel
from so_bench.recording.case import Case

# The data has left at least this much of the prior's width.
_UNIDENTIFIED_SHARE = 0.6


def intervals(estimate: Estimate) -> dict[str, dict[str, dict[str, float]]]:
    """By joint, or `shared`, then by unknown: the value and its 90 % interval."""
    return {
        joint or "shared": {
            name: {"value": solution.values[name], "low": low, "high": high}
            for name, (low, high) in solution.intervals.items()
        }
        for joint, solution in estimate.solutions.items()
    }


def unidentified(estimate: Estimate) -> list[dict[str, Any]]:
    """Unknowns that rest mostly on their priors, each with the sweep that would show it."""
    joints: dict[str, list[str]] = {}
    own = {name for joint, each in estimate.solutions.items() if joint for name in each.prior_share}
    for joint, solution in estimate.solutions.items():
        for name, share in solution.prior_share.items():
            if share > _UNIDENTIFIED_SHARE and (joint or name not in own):
                joints.setdefault(name, []).extend(filter(None, [joint]))
    return [
        {"name": name, "joints": each, "sweep": spec_of(name).excited_by}
        for name, each in joints.items()
    ]


def changes(model: ServoModel, start: ServoModel, case: Case) -> dict[str, dict[str, float | None]]:
    """Each joint's gain and friction as multiples of `start`'s, at the rig's usual load.

    Single parameters trade off against each other. These two do not.
    """
    assert case.recording.settings is not None
    settings = case.recording.settings[len(case.recording) // 2]
    ours, theirs = (
        linear_servo(case.rig, each, settings, model.supply_v) for each in (model, start)
    )
    return {
        name: {
            "gain_scale": float(a.kp / b.kp),
            "friction_scale": a.friction_nm / b.friction_nm if b.friction_nm else None,
        }
        for name, a, b in zip(case.rig.joint_names, ours, theirs, strict=True)
    }
