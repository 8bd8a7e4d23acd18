"""The live half of a gate: lock the rig, check how it was found, and run the sweep."""

import contextlib
import dataclasses
import os
from collections.abc import Callable
from pathlib import Path

from so_bench import locks
from so_bench.bus.source import port_source
from so_bench.control.schedule import DEFAULT_RATE_HZ, check_rate
from so_bench.errors import BenchError
from so_bench.gate.conditions import Conditions
from so_bench.gate.judge import judge_start
from so_bench.gate.request import GateRequest
from so_bench.gate.rules import Rules
from so_bench.gate.verdict import Verdict
from so_bench.model.parameters import ServoModel
from so_bench.recording.run_info import RunInfo
from so_bench.rig.load import load_rig
from so_bench.rig.rig import Rig
from so_bench.run_bus import inspect_rig
from so_bench.run_config import RunConfig, configure, resolve_options
from so_bench.sweep.plan import Sweep, compile_sweep, load_sweep, parse_sweep

MAX_GATE_SWEEP_S = 60.0

# Runs the sweep and leaves its bag, given the rig as it was found and the questions to put to the
# user. Returns why the rig could not be tested, if it could not.
SweepRunner = Callable[[RunConfig, RunInfo, tuple[str, ...]], str | None]


def run_for_gate(
    request: GateRequest,
    model: ServoModel | None,
    rules: Rules,
    bag: Path,
    verdict: Verdict,
    run_sweep: SweepRunner,
) -> None:
    """Leaves `bag`, unless the rig is not fit to start; `verdict` then says why."""
    options = request.run
    rig = load_rig(options.rig, options.calibration or None)
    verdict.rig = rig.name  # at once, since a history sorts even untested gates by it
    options = resolve_options(options, rig)
    _check_port(options.port, request.virtual)
    conditions = rules.baseline.conditions if rules.baseline else None
    usual_hz = (conditions and conditions.rate_hz) or DEFAULT_RATE_HZ
    rate_hz = check_rate(usual_hz if request.rate_hz is None else request.rate_hz)
    sweep = _sweep(options.sweep, conditions, rig, rate_hz)
    verdict.sweep = sweep.name
    options = dataclasses.replace(options, rate=rate_hz, out=str(bag))
    config = configure(options, rig=rig, model=model, sweep=sweep)
    with locked(options.port) if options.port else contextlib.nullcontext():
        info, questions = inspect_rig(config)
        verdict.model = info.model.name
        start = judge_start(info, rules)
        if start.problems:
            verdict.add(start)
            verdict.notes.append("nothing was moved")
        elif problem := run_sweep(config, info, questions):
            verdict.problems.append(problem)


def locked(port: str) -> contextlib.AbstractContextManager[None]:
    """One gate to a rig at a time, whichever user or CI job starts it."""
    refusal = f"another gate is using {port}; wait for it to end"
    return locks.holding(os.path.realpath(port), refusal=refusal)


def _check_port(port: str, is_virtual: bool) -> None:
    """A job that is meant to test hardware must not pass on an emulator, nor the reverse."""
    if not port or not os.path.exists(port):  # noqa: PTH110 (Path's raises without permission)
        return  # opening it gives the better message
    if port_source(port) == "virtual" and not is_virtual:
        raise BenchError(f"{port} is a virtual rig, not hardware; add --virtual to test it")
    if port_source(port) != "virtual" and is_virtual:
        raise BenchError(
            f"--virtual was given, but {port} is no virtual rig; leave one of them out"
        )


def _sweep(name: str, conditions: Conditions | None, rig: Rig, rate_hz: float) -> Sweep:
    if conditions is not None and conditions.rig != rig.design:
        conditions = None  # `judge_start` refuses such a baseline
    if not name and conditions is not None and conditions.sweep is not None:
        sweep = parse_sweep(conditions.sweep, "the baseline's sweep")
    else:
        sweep = load_sweep(name or "gate", rig)
    check_duration(sweep, rig, rate_hz)
    return sweep if conditions is None else conditions.with_its_settings(sweep)


def check_duration(sweep: Sweep, rig: Rig, rate_hz: float) -> None:
    duration_s = compile_sweep(sweep, rig, rate_hz)[-1].end_tick / rate_hz
    if duration_s > MAX_GATE_SWEEP_S:
        raise BenchError(
            f"the sweep {sweep.name} takes {duration_s:.1f} s, and a gate's may take "
            f"{MAX_GATE_SWEEP_S:g}; record it with `so-bench sweep` and judge it with --bag"
        )
