"""The shadow over a recording, without ROS."""

import csv
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from so_bench.arrays import Bools, Floats
from so_bench.errors import FileError
from so_bench.model.kernel.lockstep import Ticks, Trace
from so_bench.model.plant import UnstableError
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
    recording, score = case.recording, Score(case.rig)
    shadow_rad = np.empty(recording.position.shape)
    band_rad, scored = np.empty_like(shadow_rad), np.empty_like(recording.valid)
    for rows, trace in traces(case, band=band):
        shadow_rad[rows], band_rad[rows], scored[rows] = (
            trace.position,
            trace.band_rad,
            trace.scored,
        )
        score.add_many(
            trace.scored if counts is None else trace.scored & counts[rows, None],
            recording.position[rows] - trace.position,
            recording.load[rows] - trace.load,
            recording.current[rows] - trace.current,
            trace.band_rad,
            trace.tool_tip_offset,
        )
    return Replay(shadow_rad, band_rad, scored, score.figures())


def traces(
    case: Case, *, band: bool = False, short_horizon: bool = False
) -> Iterator[tuple[slice, Trace]]:
    """All that the shadow finds, for one stretch of samples after another."""
    assert case.recording.settings is not None
    shadow = Shadow(case.rig, case.model, short_horizon=short_horizon, band=band)
    try:
        yield from shadow.run(ticks_of(case.recording), case.recording.settings)
    except UnstableError:
        raise UnstableError(f"{case.recording.name} with the model {case.model.name}") from None


def ticks_of(recording: Recording) -> Ticks:
    """Its columns as the compiled shadow reads them. It must state its supply."""
    assert recording.supply_v is not None
    writes = recording.commands
    floats, flags = partial(np.ascontiguousarray, dtype=np.float64), np.ascontiguousarray
    return Ticks(
        time_ns=np.ascontiguousarray(recording.time_ns),
        restarts=np.r_[True, np.diff(recording.tick) != 1],
        supply_v=floats(recording.supply_v),
        goal=floats(recording.goal),
        torque_enabled=flags(recording.torque_enabled),
        position=floats(recording.position),
        velocity=floats(recording.velocity),
        valid=flags(recording.valid),
        contact=flags(recording.contact),
        first_write=np.searchsorted(writes.sample, np.arange(len(recording) + 1)),
        write_time_ns=np.ascontiguousarray(writes.time_ns),
        write_goal=floats(writes.goal),
    )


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
