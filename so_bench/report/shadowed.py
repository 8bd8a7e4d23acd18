"""A recording beside its shadow, and the figures that sum the two up."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from so_bench.arrays import Bools, Floats
from so_bench.recording.bag.recorded_shadow import RecordedShadow, read_shadow
from so_bench.recording.case import Case
from so_bench.recording.run_info import Source
from so_bench.replay import replay_case

_LEAST_RECORDED = 0.999  # of the samples; after a crash, a bag lacks the shadow's last few


class JointFigures(NamedTuple):
    """Over one joint's scored samples. None where there are none."""

    name: str
    scored_samples: int = 0
    mae_deg: float | None = None
    rms_deg: float | None = None
    worst_deg: float | None = None
    worst_time_s: float | None = None
    band_coverage: float | None = None
    tracking_mae_deg: float | None = None  # of the real joint against its command
    scored_share: float = 0.0


class Summary(NamedTuple):
    """A recording's figures without its samples, so that a page can list thousands."""

    name: str
    source: Source
    rig: str
    model: str
    duration_s: float
    mae_deg: float | None
    samples: int
    scored_share: float  # of the samples of the joints in `mae_deg`
    tool_tip_mae_mm: float | None
    joints: list[JointFigures]
    readings: int
    invalid_readings: int
    late_ticks: int | None
    problem: str  # why the run ended early


@dataclass(frozen=True)
class Shadowed:
    """A case with its shadow. Arrays are (samples, joints), as in the recording."""

    case: Case
    shadow_rad: Floats
    band_rad: Floats
    scored: Bools
    tool_tip_mae_mm: float | None
    is_recorded: bool  # the shadow is the one that ran beside the rig

    @cached_property
    def joints(self) -> list[JointFigures]:
        return [self._figures(k) for k in range(len(self.case.rig.joints))]

    @cached_property
    def summary(self) -> Summary:
        recording, rows = self.case.recording, zip(self.joints, self.case.rig.joints, strict=True)
        carrying = [each for each, joint in rows if not joint.is_gripper]
        return Summary(
            name=recording.name,
            source=recording.source,
            rig=self.case.rig.name,
            model=self.case.model.name,
            duration_s=float(recording.time_s[-1]),
            mae_deg=known_mean([each.mae_deg for each in carrying]),
            samples=len(recording),
            scored_share=sum(each.scored_share for each in carrying) / len(carrying),
            tool_tip_mae_mm=self.tool_tip_mae_mm,
            joints=self.joints,
            readings=recording.valid.size,
            invalid_readings=int((~recording.valid).sum()),
            late_ticks=None if recording.late is None else int(recording.late.sum()),
            problem=str((recording.outcome or {}).get("problem") or ""),
        )

    def _figures(self, joint: int) -> JointFigures:
        recording, rows = self.case.recording, np.flatnonzero(self.scored[:, joint])
        name, position = recording.joint_names[joint], recording.position[rows, joint]
        if not len(rows):
            return JointFigures(name)
        error, band = np.abs(position - self.shadow_rad[rows, joint]), self.band_rad[rows, joint]
        return JointFigures(
            name,
            len(rows),
            mae_deg=math.degrees(error.mean()),
            rms_deg=math.degrees(math.sqrt(np.square(error).mean())),
            worst_deg=math.degrees(error.max()),
            worst_time_s=float(recording.time_s[rows[error.argmax()]]),
            band_coverage=known_mean(np.where(np.isnan(band), np.nan, error <= band)),
            tracking_mae_deg=known_mean(np.degrees(np.abs(position - recording.goal[rows, joint]))),
            scored_share=len(rows) / len(recording),
        )


def shadow(case: Case) -> Shadowed:
    """Takes the shadow from the bag if it ran under this rig and model, and else replays it."""
    if recorded := _recorded_shadow(case):
        is_placed = recorded.scored[:, [not joint.is_gripper for joint in case.rig.joints]].all(1)
        tip_mm = known_mean(1e3 * recorded.tool_tip_error_m[is_placed])
        return Shadowed(
            case, recorded.position_rad, recorded.band_rad, recorded.scored, tip_mm, True
        )
    result = replay_case(case, band=True)
    tip_mm = result.figures["tool_tip_mae_mm"]
    return Shadowed(case, result.shadow_rad, result.band_rad, result.scored, tip_mm, False)


def _recorded_shadow(case: Case) -> RecordedShadow | None:
    recording, info = case.recording, case.recording.info
    if info is None or (info.rig, info.model) != (case.rig, case.model):
        return None
    recorded = read_shadow(recording)
    if recorded is None or recorded.is_known.mean() < _LEAST_RECORDED:
        return None
    # The errors do not add up if the readings were edited, or the shadow is another run's.
    mismatch_rad = np.abs(recording.position - recorded.position_rad - recorded.error_rad)
    return recorded if (mismatch_rad[recorded.scored] < 1e-9).all() else None


def known_mean(values: Floats | list[float | None]) -> float | None:
    """The mean of those that are neither None nor NaN."""
    numbers = np.asarray(values, dtype=np.float64)
    known = numbers[np.isfinite(numbers)]
    return float(known.mean()) if len(known) else None
