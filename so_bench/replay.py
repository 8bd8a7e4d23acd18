"""The shadow over a recording, without ROS."""

import csv
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from so_bench.arrays import Bools, Floats
from so_bench.errors import FileError
from so_bench.model.score import Figures, Score
from so_bench.model.shadow import Shadow
from so_bench.recording.case import Case
from so_bench.recording.recording import Recording


@dataclass(frozen=True)
class Replay:
    """The free-running shadow at each sample, and its error figures."""

    shadow_rad: Floats  # (samples, joints)
    band_rad: Floats  # the band's half width; NaN unless it was asked for
    scored: Bools
    figures: Figures


def replay_case(case: Case, *, band: bool = False, counts: Bools | None = None) -> Replay:
    """Only the samples that `counts` marks are scored; by default all."""
    shadow, score = Shadow(case.rig, case.model, short_horizon=False, band=band), Score(case.rig)
    shadow_rad = np.empty_like(case.recording.position)
    band_rad, scored = np.empty_like(shadow_rad), np.empty_like(case.recording.valid)
    for k, state in enumerate(case.recording.states()):
        divergence = shadow.step(state)
        score.add(divergence, counts is None or counts[k])
        shadow_rad[k], band_rad[k] = divergence.shadow_position, divergence.band_rad
        scored[k] = divergence.scored
    return Replay(shadow_rad, band_rad, scored, score.figures())


def write_csv(path: Path, recording: Recording, shadow_rad: Floats) -> None:
    """A row a sample, in s and rad, to full precision. An invalid reading is `nan`."""
    signals = {"goal": recording.goal, "position": recording.position, "shadow": shadow_rad}
    header = ["time", *(f"{joint}.{name}" for joint in recording.joint_names for name in signals)]
    by_joint = np.stack(list(signals.values()), axis=-1).reshape(len(recording), -1)
    if path.exists() and path.samefile(recording.path):
        raise FileError(f"{path} is the input itself; give --csv another folder")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("w", newline="", encoding="utf-8") as stream:
            writer = csv.writer(stream, lineterminator="\n")
            writer.writerow(header)
            writer.writerows(row.tolist() for row in np.column_stack([recording.time_s, by_joint]))
    except OSError as error:
        raise FileError(f"cannot write {path}: {error.strerror}") from None
