"""The public Python interface: the names in `__all__`. See docs/reference/python.md.

Each function follows the command of the same name, and takes its options as keywords. None prints
or needs ROS. Where the command exits with 2, the function raises `BenchError`. Notes and warnings
go to the logger `so_bench`. Every result but a `Recording` has `as_json()`, which gives what the
command prints with --json.

These arguments mean the same in every function that has them:
    inputs: a path, a `Recording` from `read`, or several of them. A path is a bag, a LeRobot data
        set, a table, a SAGE motion, a BAM log, or a folder of those. `Recording`s are taken first.
    model: a shipped model's name, a model file, or a `Model` from `fit`. By default a stored rig's
        or a bag's own, or else the shipped one for the servos and the supply.
    progress: called with a text for people, and the share of that stage that is done, from 0 to 1.

`**options` are these keywords. A `Recording` remembers those that `read` was given.
    rig: a shipped or stored rig's name, or a rig file. Bags and LeRobot data sets name their own.
    calibration: a LeRobot calibration file or id. For two arms, also a folder with both files.
    arm: one arm of a two-arm data set, such as "left".
    supply: in V, where the recording does not state it.
    gains: (P, I, D) as register values, where the recording does not state them.
    states, commands: in another driver's bag, the JointState topic and a list of command topics.
    acceleration, speed: what that driver sets, in 100 counts/s^2 and in counts/s.
"""

import functools
import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Unpack

import numpy as np

from so_bench.connection import Bench, StoppedError, connect, log_event
from so_bench.control.schedule import DEFAULT_RATE_HZ
from so_bench.errors import BenchError, FileError
from so_bench.export.job import export_model
from so_bench.gate.request import GateRequest
from so_bench.gate.verdict import Cause, Check
from so_bench.interrupts import counted_interrupts
from so_bench.local_run import LocalRun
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
from so_bench.recording.run_info import RunInfo
from so_bench.recording.supply import Supplies
from so_bench.replay import replay_case, write_csv
from so_bench.replay_summary import ReplaySummary
from so_bench.results import (
    BaselineResult,
    ExportResult,
    Model,
    Recording,
    ReplayResult,
    Result,
    StrPath,
)
from so_bench.rig.stored import MODEL_FILE, stored_file
from so_bench.run_config import Options, RunConfig
from so_bench.simulate.results import Hazard, Prediction, SimulateResult

__all__ = [
    "BaselineResult",
    "Bench",
    "BenchError",
    "Cause",
    "Check",
    "ExportResult",
    "FileError",
    "GateResult",
    "Hazard",
    "Model",
    "Prediction",
    "Recording",
    "ReplayResult",
    "SimulateResult",
    "StoppedError",
    "baseline",
    "connect",
    "export",
    "fit",
    "gate",
    "read",
    "replay",
    "simulate",
]


@dataclass(frozen=True, eq=False)
class GateResult(Result):
    """A gate's verdict. It is true only if the rig passed.

    Attributes:
        passed, headline: the verdict, and a line that sums it up.
        checks: each signal against its limit, as in gate.json.
        causes: the possible reasons for a failure, the likeliest first.
        out: the folder of the result files, or None if none were written.
    """

    passed: bool
    headline: str
    checks: tuple[Check, ...] = field(repr=False)
    causes: tuple[Cause, ...] = field(repr=False)
    out: Path | None

    def __bool__(self) -> bool:
        return self.passed


def read(inputs: Inputs, **options: Unpack[RigKeywords]) -> list[Recording]:
    """Read every recording in files and folders. A data set gives one for each arm and episode.

    `help(api)` describes `inputs` and `options`.
    """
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
    """Run the shadow over recordings, and measure its error.

    Args:
        inputs, model, progress, options: see `help(api)`.
        csv: a folder that gets a table for each recording: time in s, and each joint's goal,
            position and shadow in rad.
        band: also compute the band that should hold 90 % of a healthy rig's error. It takes longer.
    """
    summary, replays = ReplaySummary(), []
    loaded, rig_options = as_model(model), RigOptions.of(**options)
    show = functools.partial(progress, "replaying")
    for case in read_cases(inputs, loaded, rig_options, show, every_arm=True):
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
    """Fit a servo model to one rig's recordings. After a first step, Ctrl-C gives the best so far.

    Args:
        inputs, progress, options: see `help(api)`.
        validate: recordings of the same rig to test the model on, given like `inputs`. By default a
            fifth of `inputs` is held out.
        rung: the kind of model: "full"; the simpler "pd", "dc" and "m1" to "m6"; "scales", which
            only rescales the gain and friction of `model`; or the learned "net" and "delta".
        without: effects to leave out, like ["backlash", "ramp"]. `so-bench fit --help` lists them.
        model: the model to start from. Parameters that the data says little about stay near it.
        seed: chooses the held-out data and the stretches that are fitted.
    """
    from so_bench.fit.request import check_rung, fit_cases  # SciPy takes a second to import

    words = without.split(",") if isinstance(without, str) else without
    effects = tuple(word.strip().lower() for word in words if word.strip())
    check_rung(rung.lower(), effects)
    rig_options = RigOptions.of(**options)
    start = as_model(model or stored_file(rig_options.rig, MODEL_FILE))
    supplies = Supplies(is_one_arm=True)
    read = functools.partial(read_cases, model=start, options=rig_options, supplies=supplies)
    cases, validation = list(read(inputs)), list(read(validate)) if validate else []
    return fit_cases(cases, validation, start, rung.lower(), effects, seed, progress)


def gate(
    bag: Inputs | None = None,
    *,
    port: StrPath | None = None,
    virtual: bool = False,
    limits: StrPath | None = None,
    baseline: StrPath | None = None,
    model: ModelLike = None,
    sweep: StrPath | None = None,
    rate: float | None = None,
    junit: StrPath | None = None,
    out: StrPath | None = None,
    yes: bool = False,
    seed: int = 0,
    fault: Iterable[str] = (),
    **options: Unpack[RigKeywords],
) -> GateResult:
    """Judge the recordings in `bag`, or sweep a rig in this process and judge that.

    A rig that fails is a result. A gate that cannot test raises `BenchError`, after it has written
    its files. Ctrl-C or SIGTERM parks the rig, and then raises `KeyboardInterrupt`.

    Args:
        bag: recordings to judge, given like `inputs`. Nothing is then moved.
        port: the serial port of the rig to sweep.
        virtual: sweep a virtual rig: the gate's own, or the one on `port`.
        limits: a limits file. It outranks the baseline's limits.
        baseline: a file from `baseline`. By default a stored rig's own.
        model, options: see `help(api)`.
        sweep: a shipped sweep's name or a file, of at most 60 s. By default the baseline's,
            or else "gate".
        rate: ticks per second. By default the baseline's, or 100.
        junit: a file that also gets the JUnit XML.
        out: the folder for the results. By default a new one under gates/, or none with `bag`.
        yes: must be True for real hardware to move.
        seed, fault: the virtual rig's noise, and its faults, like ["payload,kg=0.1"].
    """
    from so_bench.gate.job import run_gate  # SciPy takes a second to import
    from so_bench.report.pages import gate_page

    given, faults = RigOptions.of(**options), [fault] if isinstance(fault, str) else fault
    of_a_run = {"port": port, "sweep": sweep or "", "seed": seed, "fault": faults}
    run = Options.of("sweep", given._asdict() | of_a_run | {"yes": yes is True})  # not "no"
    paths = (as_path(each) if each else None for each in (limits, baseline, junit, out))
    request = GateRequest(run, given, model, bag, virtual, rate, *paths)
    verdict, folder, failure = run_gate(request, _run_sweep, gate_page)
    if failure or verdict.word == "error":
        raise failure or BenchError("; ".join(verdict.problems) or "nothing was checked")
    return GateResult(
        verdict.word == "pass",
        verdict.headline,
        tuple(verdict.checks),
        tuple(verdict.causes),
        folder,
        _json=verdict.as_json() | {"out": folder and str(folder)},
    )


def _run_sweep(config: RunConfig, _info: RunInfo, _questions: tuple[str, ...]) -> str | None:
    """The one place where `gate` moves a rig. A signal parks it, and then raises."""
    run = LocalRun(config, log_event)
    with counted_interrupts() as interrupts:
        run.run_to_end(interrupts)
    if interrupts.count:
        raise KeyboardInterrupt
    return str(run.bag_error) if run.bag_error else None


def baseline(
    inputs: Inputs,
    out: StrPath,
    *,
    model: ModelLike = None,
    progress: Progress = no_progress,
    **options: Unpack[RigKeywords],
) -> BaselineResult:
    """Derive a gate's limits from a few runs of one sweep on a healthy rig.

    Args:
        inputs, model, progress, options: see `help(api)`.
        out: the file to write, which `gate` takes as `baseline`.
    """
    from so_bench.gate.baseline_job import write_baseline  # SciPy takes a second to import

    cases = read_cases(inputs, as_model(model), RigOptions.of(**options))
    return write_baseline(cases, as_path(out), progress)


def simulate(
    goals: Inputs | None = None,
    *,
    sweep: StrPath | None = None,
    model: ModelLike = None,
    payload: float | None = None,
    rate: float = DEFAULT_RATE_HZ,
    limits: StrPath | None = None,
    csv: StrPath | None = None,
    compensate: StrPath | None = None,
    progress: Progress = no_progress,
    **options: Unpack[RigKeywords],
) -> SimulateResult:
    """Predict how a rig would follow a motion. Give either `goals` or `sweep`.

    Args:
        goals: a table of goals, or recordings, given like `inputs`, whose commands are then used.
        sweep: a shipped sweep's name, or a sweep file.
        model, progress, options: see `help(api)`. Here `supply` and `gains` outrank a recording's.
        payload: the mass at the tool tip, in kg. By default the rig's.
        rate: ticks per second, for a table or a sweep.
        limits: a gate's limits file, whose arrivals must hold over the whole band.
        csv: a folder that gets a table for each motion, in s, rad and m.
        compensate: a file that gets corrected goals, with which the rig follows the given ones.
    """
    from so_bench.simulate.job import Request, run_simulation  # SciPy takes a second to import

    paths = (as_path(each) if each else None for each in (limits, csv, compensate))
    given = goals, os.fspath(sweep) if sweep else None, model, payload, rate
    return run_simulation(Request(*given, RigOptions.of(**options), *paths), progress)


def export(
    model: StrPath | Model,
    format: str,  # noqa: A002 (the command's word)
    out: StrPath | None = None,
    *,
    joint: str = "",
    into: StrPath | None = None,
    **options: Unpack[RigKeywords],
) -> ExportResult:
    """Convert a model to another simulator's format.

    Args:
        model: a shipped model's or a stored rig's name, a model file, or a `Model` from `fit`.
        format: "mjcf", "urdf", "bam" or "ranges"; for a learned model, "onnx".
        out: the file to write. Without it, only the result holds the content.
        joint: with "bam", export this joint's parameters instead of the shared ones.
        into: with "mjcf", a file of your own. The result is a copy of it in which only the servos'
            parameters are changed.
        options: `rig`, `supply` in V and `gains` are built into the export. See `help(api)`.
    """
    loaded, path = as_model(model), None if out is None else as_path(out)
    if loaded is None:
        raise BenchError("give the model to export: a shipped model's name, or a model file")
    source = None if isinstance(model, Model) else as_path(model)
    if path and source and path.exists() and source.exists() and path.samefile(source):
        raise BenchError(f"{path} is the model itself; choose another --out")
    own_file = None if into is None else as_path(into)
    if not options.get("rig") and isinstance(model, str) and stored_file(model, MODEL_FILE):
        options["rig"] = model
    return export_model(loaded, format.lower(), path, joint, own_file, RigOptions.of(**options))
