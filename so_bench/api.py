"""The public Python interface: the names in `__all__`. docs/python.md describes them.

Each function follows the command of the same name, and takes its options as keywords. None prints
or needs ROS. Where the command exits with 2, the function raises `BenchError`.
"""

from collections.abc import Iterable
from typing import Unpack

import numpy as np

from so_bench.errors import BenchError, FileError
from so_bench.export.job import export_model
from so_bench.notes import Progress, no_progress
from so_bench.reading import (
    Inputs,
    ModelLike,
    RigKeywords,
    RigOptions,
    as_model,
    as_path,
    read_cases,
    read_recordings,
)
from so_bench.replay import replay_case, write_csv
from so_bench.replay_summary import ReplaySummary
from so_bench.results import (
    BaselineResult,
    ExportResult,
    Model,
    Recording,
    ReplayResult,
    StrPath,
)

__all__ = [
    "BaselineResult",
    "BenchError",
    "ExportResult",
    "FileError",
    "Model",
    "Recording",
    "ReplayResult",
    "baseline",
    "export",
    "fit",
    "read",
    "replay",
]


def read(inputs: Inputs, **options: Unpack[RigKeywords]) -> list[Recording]:
    """Read every recording in files and folders. Only our own bags need no `rig`."""
    return list(read_recordings(inputs, RigOptions.of(**options)))


def replay(
    inputs: Inputs,
    *,
    model: ModelLike = None,
    csv: StrPath | None = None,
    band: bool = False,
    progress: Progress = no_progress,
    **options: Unpack[RigKeywords],
) -> ReplayResult:
    """Run the shadow over recordings. `csv` is a folder that gets a table for each."""
    summary, replays = ReplaySummary(), []
    loaded, rig_options = as_model(model), RigOptions.of(**options)
    for case in read_cases(inputs, loaded, rig_options, lambda done: progress("replaying", done)):
        replays.append(result := replay_case(case, band=band))
        if csv is not None:
            file = as_path(csv) / f"{summary.name_for(case)}.csv"
            write_csv(file, case.recording, result.shadow_rad)
        summary.add(case, result.figures)
    figures = summary.finish()
    return ReplayResult(
        figures["mae_deg"],
        tuple(figures["joints"]),
        np.array([row["mae_deg"] for row in figures["joints"].values()], dtype=float),
        tuple(each.shadow_rad for each in replays),
        tuple(each.band_rad for each in replays),
        tuple(each.scored for each in replays),
        _json=figures,
    )


def fit(
    inputs: Inputs,
    *,
    validate: Inputs | None = None,
    rung: str = "full",
    without: Iterable[str] = (),
    model: ModelLike = None,
    seed: int = 0,
    progress: Progress = no_progress,
    **options: Unpack[RigKeywords],
) -> Model:
    """Fit a servo model, starting from `model`. Ctrl-C returns the best so far."""
    from so_bench.fit.request import check_rung, fit_cases  # SciPy takes a second to import

    words = without.split(",") if isinstance(without, str) else without
    effects = tuple(word.strip().lower() for word in words if word.strip())
    check_rung(rung.lower(), effects)
    start, rig_options = as_model(model), RigOptions.of(**options)
    cases = list(read_cases(inputs, start, rig_options))
    validation = list(read_cases(validate, start, rig_options)) if validate else []
    return fit_cases(cases, validation, start, rung.lower(), effects, seed, progress)


def baseline(
    inputs: Inputs,
    out: StrPath,
    *,
    model: ModelLike = None,
    progress: Progress = no_progress,
    **options: Unpack[RigKeywords],
) -> BaselineResult:
    """Derive a gate's limits from a few good runs, and write them to the file `out`."""
    from so_bench.gate.baseline_job import write_baseline  # SciPy takes a second to import

    cases = read_cases(inputs, as_model(model), RigOptions.of(**options))
    return write_baseline(cases, as_path(out), progress)


def export(
    model: StrPath | Model,
    format: str,  # noqa: A002 (the command's word)
    out: StrPath | None = None,
    *,
    joint: str = "",
    **options: Unpack[RigKeywords],
) -> ExportResult:
    """Convert a model to mjcf, urdf, bam or ranges. Without `out`, no file is written."""
    loaded, path = as_model(model), None if out is None else as_path(out)
    if loaded is None:
        raise BenchError("give the model to export: a shipped model's name, or a model file")
    source = None if isinstance(model, Model) else as_path(model)
    if path and source and path.exists() and source.exists() and path.samefile(source):
        raise BenchError(f"{path} is the model itself; choose another --out")
    return export_model(loaded, format.lower(), path, joint, RigOptions.of(**options))
