"""The shadow over a recording, without ROS."""

import csv
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from so_bench.arrays import Floats
from so_bench.errors import FileError
from so_bench.model.shadow import Shadow
from so_bench.recording.case import Case
from so_bench.recording.recording import Recording
from so_bench.score import Figures, Score


@dataclass(frozen=True)
class Replay:
    """The free-running shadow at each sample, and its error figures."""

    shadow_rad: Floats  # (samples, joints)
    figures: Figures


def replay_case(case: Case) -> Replay:
    shadow, score = Shadow(case.rig, case.model, short_horizon=False), Score(case.rig)
    shadow_rad = np.empty_like(case.recording.position)
    for row, state in zip(shadow_rad, case.recording.states(), strict=True):
        divergence = shadow.step(state)
        score.add(divergence.error, divergence.scored, divergence.tool_tip_offset)
        row[:] = divergence.shadow_position
    return Replay(shadow_rad, score.figures())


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
