"""What the functions of `so_bench.api` return. Names without a leading underscore are public."""

import copy
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from so_bench.arrays import Bools, Floats
from so_bench.model.parameters import ServoModel
from so_bench.recording import recording
from so_bench.saving import save

StrPath = str | os.PathLike[str]


@dataclass(frozen=True, eq=False)
class Recording:
    """One recording. Arrays have a row a sample and a column a joint; NaN is not recorded."""

    name: str
    source: str  # "hardware", "virtual", "relayed" or "recording"
    joint_names: tuple[str, ...]
    notes: tuple[str, ...]  # what was assumed, mended or dropped
    time_s: Floats = field(repr=False)  # (samples,), since the first
    goal: Floats = field(repr=False)  # rad
    position: Floats = field(repr=False)  # rad
    velocity: Floats = field(repr=False)  # rad/s
    load: Floats = field(repr=False)  # the motor's duty, -1 to 1
    current: Floats = field(repr=False)  # A
    temperature: Floats = field(repr=False)  # °C
    valid: Bools = field(repr=False)
    arm: str = field(default="", kw_only=True)  # such as "left", in a data set of several arms
    # What a recording leaves unsaid depends on the model, so each use fills it in anew.
    _as_read: recording.Recording = field(repr=False)
    _options: tuple[Any, ...] = field(repr=False)


@dataclass(frozen=True, eq=False)
class Result:
    """What every result has."""

    _json: dict[str, Any] = field(repr=False, kw_only=True)

    def as_json(self) -> dict[str, Any]:
        """What the command of the same name prints with --json."""
        return copy.deepcopy(self._json)


@dataclass(frozen=True, eq=False)
class Model(Result):
    """A fitted servo model, for any `model=`."""

    mae_deg: float | None  # on the data held out, a stuck joint's too; None after Ctrl-C
    interrupted: bool
    _model: ServoModel = field(repr=False)

    @property
    def scored_share(self) -> float | None:
        """Of the samples held out, from 0 to 1. None where `mae_deg` is."""
        return None if self.mae_deg is None else float(self._json["scored_share"])

    def save(self, path: StrPath) -> None:
        """Write the model file that `--model` takes."""
        path = Path(path).expanduser()
        named = self._model.model_copy(update={"name": path.name})
        save(path, named.model_dump_json(indent=1) + "\n")


@dataclass(frozen=True, eq=False)
class ReplayResult(Result):
    """How far the shadow is from the recordings."""

    mae_deg: float  # the mean over recordings, and over joints other than a gripper
    joint_names: tuple[str, ...]
    joint_mae_deg: Floats  # (joints,); NaN for a joint with no scored sample
    # One array for each recording, shaped like its `position`:
    shadow_rad: tuple[Floats, ...] = field(repr=False)
    band_rad: tuple[Floats, ...] = field(repr=False)  # half width; NaN without `band=True`
    scored: tuple[Bools, ...] = field(repr=False)

    @property
    def scored_share(self) -> float:
        """Of the samples of the joints in `mae_deg`, from 0 to 1."""
        return float(self._json["scored_share"])


@dataclass(frozen=True, eq=False)
class BaselineResult(Result):
    """A baseline that was written."""

    out: Path
    runs: tuple[str, ...]  # the recordings' names


@dataclass(frozen=True, eq=False)
class ExportResult(Result):
    """A model in another tool's format."""

    text: str = field(repr=False)  # empty for ONNX, which is not text
    description: str  # the model, rig, supply and gain that it has built in
    loss_deg: float | None  # its mean distance from the full model, where that has a meaning
    notes: tuple[str, ...]  # what the format leaves out
    data: bytes = field(default=b"", repr=False)  # an ONNX file; else empty
