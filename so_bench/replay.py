"""The shadow over a recording, without ROS."""

import csv
import io
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from so_bench.arrays import Bools, Floats
from so_bench.errors import FileError
from so_bench.model.plant import UnstableError
from so_bench.model.score import Figures, Score
from so_bench.model.shadow import Divergence, Shadow
from so_bench.recording.case import Case
from so_bench.recording.recording import Recording
from so_bench.saving import save


@dataclass(frozen=True)
class Replay:
    """The shadow at each sample, and its error figures."""

    shadow_rad: Floats  # (samples, joints)
    band_rad: Floats  # the band's half width; NaN unless it was asked for
    scored: Bools
    figures: Figures


def replay_case(case: Case, *, band: bool = False, counts: Bools | None = None) -> Replay:
    """Only the samples that `counts` marks are scored; by default all."""
    recording, score = case.recording, Score(case.rig, stuck=case.recording.stuck)
    shadow_rad = np.empty(recording.position.shape)
    band_rad, scored = np.empty_like(shadow_rad), np.empty_like(recording.valid)
    shadow = Shadow(case.rig, case.model, short_horizon=False, band=band)
    for k, result in enumerate(divergences(case, shadow)):
        shadow_rad[k], band_rad[k], scored[k] = (
            result.shadow_position,
            result.band_rad,
            result.scored,
        )
        if counts is None or counts[k]:
            score.add(result)
    return Replay(shadow_rad, band_rad, scored, score.figures())


def estimated_from(case: Case) -> list[str]:
    """What was taken from the very samples that are scored, and so may flatter the error."""
    recording, fitted = case.recording, case.model.fitted
    seen = (*case.model.seen, *(fitted.recordings.values() if fitted else ()))
    is_fitted_on = recording.digest.startswith(seen)
    return [*recording.estimated, *["model"] * is_fitted_on]


def divergences(case: Case, shadow: Shadow) -> Iterator[Divergence]:
    """What `shadow` finds at each sample, exactly as it would have live. Raises `UnstableError`."""
    for state in case.recording.states():
        result = shadow.step(state)
        if shadow.is_unstable:
            raise UnstableError(f"{case.recording.name} with the model {case.model.name}")
        yield result


def write_csv(path: Path, recording: Recording, shadow_rad: Floats) -> None:
    """A row a sample, in s and rad, to full precision. An invalid reading is `nan`."""
    signals = {"goal": recording.goal, "position": recording.position, "shadow": shadow_rad}
    columns = {"time": recording.time_s} | by_joint(recording.joint_names, signals)
    write_columns(path, columns, recording.path)


def by_joint(joints: Sequence[str], signals: Mapping[str, Floats]) -> dict[str, Floats]:
    """Columns named like `elbow_flex.goal`, from (samples, joints) arrays."""
    return {
        f"{joint}.{name}": values[:, k]
        for k, joint in enumerate(joints)
        for name, values in signals.items()
    }


def write_columns(path: Path, columns: Mapping[str, Floats], source: Path) -> None:
    """Never over `source`, the input that they were made from."""
    if path.exists() and source.exists() and path.samefile(source):
        raise FileError(f"{path} is the input itself; write to another place")
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(columns)
    writer.writerows(row.tolist() for row in np.column_stack([*columns.values()]))
    save(path, text.getvalue())
