"""Error figures over a run, gathered in constant memory.

`mae_deg` is the mean absolute error of the scored samples: first for each joint, then over the
joints other than a gripper, and then over recordings.
"""

import math
from collections.abc import Iterable, Sequence
from operator import attrgetter
from typing import Any

import numpy as np

from so_bench.arrays import Bools, Floats
from so_bench.model.band import interval_score
from so_bench.model.shadow import Divergence
from so_bench.rig.rig import Rig

Figures = dict[str, Any]

# Means per joint, each with its factor from SI.
_MEANS = {
    "mae_deg": math.degrees(1),
    "load_mae": 1.0,
    "current_mae_a": 1.0,
    "band_coverage": 1.0,
    "band_score_deg": math.degrees(1),
}
_POOLED = ("band_coverage", "band_score_deg")  # over samples; the others over recordings
_BATCH_TICKS = 256  # NumPy takes little longer over these than over one
_FIELDS = attrgetter(
    "scored", "error", "load_error", "current_error", "band_rad", "tool_tip_offset"
)


class Score:
    """The shadow's errors over the scored samples of one recording.

    One scored sample without a finite error makes it `unstable`, and it then has no figures: a
    mean over what is left would flatter a simulation that blew up.

    `stuck` joints count in `mae_deg`, and not in `following_mae_deg`.
    """

    def __init__(self, rig: Rig, *, unstable: bool = False, stuck: Sequence[str] = ()) -> None:
        self._joints, self._is_unstable, self._stuck = rig.joints, unstable, stuck
        self._samples = 0
        self._counts = np.zeros((len(_MEANS), len(rig.joints)), dtype=np.int64)
        self._sums = np.zeros(self._counts.shape)
        self._worst_rad = np.zeros(len(rig.joints))
        self._tip_count = 0
        self._tip_sum_m = 0.0
        self._pending: list[Divergence] = []

    def add(self, result: Divergence) -> None:
        self._pending.append(result)
        if len(self._pending) >= _BATCH_TICKS:
            self._add_pending()

    def add_many(
        self,
        scored: Bools,
        error: Floats,
        load_error: Floats,
        current_error: Floats,
        band_rad: Floats,
        tool_tip_offset: Floats,
    ) -> None:
        """The fields of `Divergence`, with a row a tick."""
        self._samples += len(scored)
        self._is_unstable |= not np.isfinite(error[scored]).all()
        if self._is_unstable:
            self._counts[:] = self._tip_count = 0
            return
        is_inside = np.where(np.isnan(band_rad), np.nan, np.abs(error) <= band_rad)
        values = np.abs(
            [error, load_error, current_error, is_inside, interval_score(error, band_rad)]
        )
        counted = ~np.isnan(values) & scored
        values = np.where(counted, values, 0.0)
        self._counts += counted.sum(axis=1)
        self._sums += values.sum(axis=1)
        np.maximum(self._worst_rad, values[0].max(axis=0), out=self._worst_rad)
        distance_m = np.sqrt(np.square(tool_tip_offset).sum(axis=1))
        places_tip = [not joint.is_gripper for joint in self._joints]
        distance_m = distance_m[scored[:, places_tip].all(axis=1) & ~np.isnan(distance_m)]
        self._tip_count += len(distance_m)
        self._tip_sum_m += float(distance_m.sum())

    def figures(self) -> Figures:
        """The errors, with the share of samples behind them, for JSON. None if none was scored."""
        self._add_pending()
        joints: dict[str, Figures] = {}
        for k, joint in enumerate(self._joints):
            rows = zip(_MEANS.items(), self._sums[:, k], self._counts[:, k], strict=True)
            joints[joint.name] = {
                name: float(factor * total / count) if count else None
                for (name, factor), total, count in rows
            } | {
                "max_error_deg": math.degrees(self._worst_rad[k]) if self._counts[0, k] else None,
                "scored_samples": int(self._counts[0, k]),
                "scored_share": int(self._counts[0, k]) / max(self._samples, 1),
            }
        carrying = {each.name: joints[each.name] for each in self._joints if not each.is_gripper}
        following = [row for name, row in carrying.items() if name not in self._stuck]
        tip_mm = 1000 * self._tip_sum_m / self._tip_count if self._tip_count else None
        return {
            "mae_deg": _mean(each["mae_deg"] for each in carrying.values()),
            "scored_share": _mean(each["scored_share"] for each in carrying.values()),
            "samples": self._samples,
            "stuck": list(self._stuck),
            "following_mae_deg": _mean(each["mae_deg"] for each in following),
            "tool_tip_mae_mm": tip_mm,
            "joints": joints,
        } | ({"unstable": True} if self._is_unstable else {})

    def _add_pending(self) -> None:
        if self._pending:
            self.add_many(*map(np.array, zip(*map(_FIELDS, self._pending), strict=True)))
            self._pending.clear()


def combine(recordings: Sequence[Figures]) -> Figures:
    """Errors are means over recordings, each counting the same. Shares are of all samples."""
    if unstable := [each for each in recordings if each.get("unstable")]:
        return {key: unstable[0][key] for key in (*combine([]), "unstable")}
    joints = {}
    for name in dict.fromkeys(name for each in recordings for name in each["joints"]):
        own = [each for each in recordings if name in each["joints"]]
        rows = [each["joints"][name] for each in own]
        samples = [row["scored_samples"] for row in rows]
        worst = [row["max_error_deg"] for row in rows if row["max_error_deg"] is not None]
        joints[name] = {
            key: _mean((row[key] for row in rows), samples if key in _POOLED else None)
            for key in _MEANS
        } | {
            "max_error_deg": max(worst, default=None),
            "scored_samples": sum(samples),
            "scored_share": sum(samples) / max(sum(each["samples"] for each in own), 1),
        }
    total = sum(each["samples"] for each in recordings)
    scored = sum(each["scored_share"] * each["samples"] for each in recordings)
    return {
        "mae_deg": _mean(each["mae_deg"] for each in recordings),
        "scored_share": scored / max(total, 1),
        "samples": total,
        "stuck": list(dict.fromkeys(name for each in recordings for name in each["stuck"])),
        "following_mae_deg": _mean(each["following_mae_deg"] for each in recordings),
        "tool_tip_mae_mm": _mean(each["tool_tip_mae_mm"] for each in recordings),
        "joints": joints,
    }


def _mean(values: Iterable[float | None], weights: Sequence[int] | None = None) -> float | None:
    known = [
        (value, weights[k] if weights else 1) for k, value in enumerate(values) if value is not None
    ]
    return sum(v * w for v, w in known) / sum(w for _, w in known) if known else None
