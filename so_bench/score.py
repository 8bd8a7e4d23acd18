"""Error figures over a run, gathered in constant memory."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from so_bench.arrays import Bools, Floats
from so_bench.rig.rig import Rig

Figures = dict[str, Any]


class Score:
    """Mean and worst free-running error over the scored samples of one recording."""

    def __init__(self, rig: Rig) -> None:
        self._joints = rig.joints
        self._count = np.zeros(len(rig.joints), dtype=np.int64)
        self._sum_rad = np.zeros(len(rig.joints))
        self._worst_rad = np.zeros(len(rig.joints))
        self._tip_count = 0
        self._tip_sum_m = 0.0

    def add(self, error_rad: Floats, scored: Bools, tool_tip_offset_m: Floats) -> None:
        size = np.where(scored, np.abs(error_rad), 0.0)
        self._count += scored
        self._sum_rad += size
        np.maximum(self._worst_rad, size, out=self._worst_rad)
        distance_m = math.hypot(*tool_tip_offset_m)
        if scored[0] and not math.isnan(distance_m):
            self._tip_count += 1
            self._tip_sum_m += distance_m

    def figures(self) -> Figures:
        """`mae_deg`, `tool_tip_mae_mm` and `joints`, ready for JSON. None where nothing scored."""
        joints: dict[str, Figures] = {
            joint.name: {
                "mae_deg": math.degrees(total / count) if count else None,
                "max_error_deg": math.degrees(worst) if count else None,
                "scored_samples": int(count),
            }
            for joint, count, total, worst in zip(
                self._joints, self._count, self._sum_rad, self._worst_rad, strict=True
            )
        }
        carrying = [joints[joint.name] for joint in self._joints if not joint.is_gripper]
        tip_mm = 1000 * self._tip_sum_m / self._tip_count if self._tip_count else None
        return {
            "mae_deg": _mean(each["mae_deg"] for each in carrying),
            "tool_tip_mae_mm": tip_mm,
            "joints": joints,
        }


def combine(recordings: Sequence[Figures]) -> Figures:
    """The mean over recordings, each counting the same whatever its length."""
    joints = {}
    for name in dict.fromkeys(name for each in recordings for name in each["joints"]):
        rows = [each["joints"][name] for each in recordings if name in each["joints"]]
        worst = [row["max_error_deg"] for row in rows if row["max_error_deg"] is not None]
        joints[name] = {
            "mae_deg": _mean(row["mae_deg"] for row in rows),
            "max_error_deg": max(worst, default=None),
            "scored_samples": sum(row["scored_samples"] for row in rows),
        }
    return {
        "mae_deg": _mean(each["mae_deg"] for each in recordings),
        "tool_tip_mae_mm": _mean(each["tool_tip_mae_mm"] for each in recordings),
        "joints": joints,
    }


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return sum(known) / len(known) if known else None
