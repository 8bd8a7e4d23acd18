"""A whole setup: inspect, sweep, fit, derive a baseline, and store them under a name.

All motion comes first, so that nobody has to stay beside the arm while it is fitted. The gate's
runs lead, since a gate too finds the arm cold.
"""

import contextlib
import math
import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from so_bench import api, locks
from so_bench.connection import StoppedError
from so_bench.control.journal import stable_port_name
from so_bench.errors import BenchError, FileError
from so_bench.gate.derive import FEW_RUNS
from so_bench.gate.judge import judge_start
from so_bench.gate.live import check_duration, locked
from so_bench.gate.rules import Rules
from so_bench.interrupts import counted_interrupts, deferred_interrupts
from so_bench.local_run import LocalRun
from so_bench.notes import Progress, log
from so_bench.reading import RigOptions, read_cases
from so_bench.recording.run_info import RunInfo
from so_bench.rig.calibration import Calibration
from so_bench.rig.load import load_rig
from so_bench.rig.rig import Rig
from so_bench.rig.stored import BASELINE_FILE, MODEL_FILE, check_name, rigs_folder
from so_bench.rig.unit import Unit, is_unmarked
from so_bench.run_bus import inspect_rig
from so_bench.run_config import Options, RunConfig, configure, new_run_id, resolve_options
from so_bench.saving import can_save, save
from so_bench.setup.draft import Draft
from so_bench.state import Event, Level
from so_bench.sweep.plan import Sweep, load_sweep
from so_bench.sweep.preflight import rehearse_or_refuse
from so_bench.virtual.faults import parse_fault

_GATE_RUNS = tuple(f"gate_{number + 1}" for number in range(FEW_RUNS))
_IDENTIFY_RUN = "identify"
_STEPS = (*_GATE_RUNS, _IDENTIFY_RUN, MODEL_FILE, BASELINE_FILE)

# Asks before hardware moves, given the rig's port, the seconds of motion, and the doubts that only
# the user can settle. Raises unless the answer is yes.
Confirm = Callable[[str, float, tuple[str, ...]], None]


def set_up(
    name: str,
    options: Options,
    gate_sweep: str,
    *,
    restart: bool,
    confirm: Confirm,
    progress: Progress,
) -> dict[str, Any]:
    """Returns what `setup --json` prints. `options.sweep` is the sweep that identifies."""
    name = check_name(name)
    if not can_save(rigs_folder() / ".unfinished" / name / MODEL_FILE):
        raise FileError(
            f"cannot write in {rigs_folder()}; set XDG_CONFIG_HOME to a folder that you can write "
            "to"
        )
    config = _configure(name, options)
    rig, options = config.connected_rig, config.options
    earlier_unit = load_rig(name).unit if (rigs_folder() / name).exists() else None
    if earlier_unit and not earlier_unit.is_virtual and not options.port:
        raise BenchError(
            f"{name} is a real rig's setup, and a virtual one must not replace it; give --port, "
            "or another name"
        )
    assert config.sweep is not None
    sweeps = dict.fromkeys(_GATE_RUNS, load_sweep(gate_sweep, rig)) | {_IDENTIFY_RUN: config.sweep}
    check_duration(sweeps[_GATE_RUNS[0]], rig, options.rate)

    refusal = f"another setup of {name} is running; wait for it to end"
    with locks.holding(str(rigs_folder() / name), refusal=refusal):
        with locked(options.port) if options.port else contextlib.nullcontext():
            progress("inspecting", 0)
            info, questions = inspect_rig(config)
            config = replace(config, rig=_as_found(info, options))
            draft = _open_draft(config, sweeps, restart=restart)
            if unplayed := {step: each for step, each in sweeps.items() if not draft.has(step)}:
                _check_start(info)
                if info.source != "virtual":
                    duration_s = _rehearse(info, list(unplayed.values()))
                    if not options.yes:
                        confirm(options.port, duration_s, questions)
                for step, sweep in unplayed.items():
                    _play(replace(config.confirmed(info), sweep=sweep), draft, step, progress)
        model_name = f"{name}-virtual" if info.source == "virtual" else name
        _fit_and_baseline(draft, model_name, progress)
        progress("judging", 0)
        runs = [draft.folder / step for step in _GATE_RUNS]
        before, after = (api.replay(runs, model=m) for m in (None, draft.folder / MODEL_FILE))
        with deferred_interrupts():
            folder, earlier = draft.store()
    return {
        "name": name,
        "source": info.source,
        "port": options.port or None,
        "before": before.as_json(),
        "after": after.as_json(),
        "folder": str(folder),
        "model": str(folder / MODEL_FILE),
        "baseline": str(folder / BASELINE_FILE),
        "earlier": earlier and earlier.name,
    }


def _configure(name: str, options: Options) -> RunConfig:
    """Of a stored rig given as --rig, the mechanism is kept and the calibration is read anew."""
    rig = load_rig(options.rig, options.calibration or None)
    options = resolve_options(options, rig)
    file = rig.calibration
    if rig.unit and options.port and not (options.calibration or (file and file.is_old_format)):
        file = None
    rig = rig.model_copy(update={"name": name, "unit": None, "calibration": file})
    return configure(options, rig=rig)


def _as_found(info: RunInfo, options: Options) -> Rig:
    """The rig, with the calibration and marks of these servos. Every later run checks those."""
    rig = info.rig
    unit = Unit(
        is_virtual=info.source == "virtual",
        marks=info.marks,
        faults=tuple(str(parse_fault(text)) for text in options.fault),
        adapter_latency_ms=None if options.port else options.adapter_latency,
    )
    calibration = rig.calibration
    if calibration is None and rig.uses_calibration:
        columns = zip(*info.marks.values(), strict=True)
        calibration = Calibration.from_servos(rig, *columns).model_copy(update={"origin": rig.name})
    return rig.model_copy(update={"unit": unit, "calibration": calibration})


def _open_draft(config: RunConfig, sweeps: dict[str, Sweep], *, restart: bool) -> Draft:
    rig, options = config.connected_rig, config.options
    assert rig.unit is not None
    adapter: bool | str = bool(options.port)  # an arm with marks is known on any port
    if options.port and is_unmarked(rig.unit.marks):
        log.warning(
            f"these servos hold no calibration, so {rig.name} cannot be told from other "
            "uncalibrated rigs"
        )
        adapter = stable_port_name(os.path.abspath(options.port))  # noqa: PTH100
    motions = [sweep.as_json() for sweep in sweeps.values()]
    draft = Draft(rig, (adapter, options.rate, motions))
    if restart:
        draft.set_aside(*_STEPS)
    if done := list(filter(draft.has, _STEPS)):
        log.info(f"resuming after {', '.join(done)}; --restart does them again")
    elif draft.has_siblings:
        log.info(
            f"starting afresh: the unfinished setup of {rig.name} had another arm or other options"
        )
    return draft


def _check_start(info: RunInfo) -> None:
    """What a baseline would refuse its runs for, such as a hot servo."""
    if problems := judge_start(info, Rules(judges_rig=False)).problems:
        raise BenchError(f"{'; '.join(problems)}; nothing was moved")


def _rehearse(info: RunInfo, sweeps: list[Sweep]) -> float:
    """Refuses any that is unsafe before the first one moves. Returns their seconds in all."""
    return sum(
        rehearse_or_refuse(info.model_copy(update={"sweep": sweep.as_json()})).duration_s
        for sweep in sweeps
    )


def _play(config: RunConfig, draft: Draft, step: str, progress: Progress) -> None:
    """The first Ctrl-C parks the rig, and then ends the setup."""
    title, bag = _title(step, f"sweep {step}"), draft.new_attempt(step)
    progress(title, 0)
    options = replace(config.options, seed=config.options.seed + 1 + _STEPS.index(step))

    def log_trouble(event: Event) -> None:
        if is_playing and event.level != Level.INFO:
            log.warning(event.text)

    is_playing = False  # the warnings that open a run are the inspection's again
    run = LocalRun(replace(config, options=options, bag=bag, run_id=new_run_id()), log_trouble)
    is_playing = True
    with counted_interrupts() as interrupts:
        run.run_to_end(interrupts, lambda: progress(title, run.progress))
    machine = run.loop.machine
    if run.bag_error:
        raise run.bag_error
    if machine.failure is None:
        draft.keep(bag, step)
    elif machine.has_torque or not interrupts.count:  # after Ctrl-C, only holding is news
        error = StoppedError(machine.failure, machine.has_torque)
        error.exit_code = machine.failure.exit_code
        log.info(f"run the same command again to resume at this step. The run's bag is {bag}")
        raise error
    if interrupts.count:
        raise KeyboardInterrupt


def _fit_and_baseline(draft: Draft, model_name: str, progress: Progress) -> None:
    runs, model_file = [draft.folder / step for step in _GATE_RUNS], draft.folder / MODEL_FILE

    def following(step: str, doing: str) -> Progress:
        progress(title := _title(step, doing), 0)  # reading the bags takes a while
        return lambda _stage, share: progress(title, share)

    if not draft.has(MODEL_FILE):
        with _redone_if_refused(draft, _IDENTIFY_RUN):
            identify, show = draft.folder / _IDENTIFY_RUN, following(MODEL_FILE, "fitting")
            fitted = api.fit(identify, validate=runs, progress=show)
        if fitted.interrupted:
            raise KeyboardInterrupt
        model = fitted._model
        if (fitted.mae_deg or math.inf) > (api.replay(runs).mae_deg or math.inf):
            log.warning("the fit is no better than the default model, so the default is stored")
            model = next(read_cases(runs[0], None, RigOptions())).model
        named = model.model_copy(update={"name": model_name})
        save(model_file, named.model_dump_json(indent=1) + "\n")
    if not draft.has(BASELINE_FILE):
        with _redone_if_refused(draft, *_GATE_RUNS):
            show = following(BASELINE_FILE, "making the baseline")
            api.baseline(runs, draft.folder / BASELINE_FILE, model=model_file, progress=show)


@contextlib.contextmanager
def _redone_if_refused(draft: Draft, *runs: str) -> Iterator[None]:
    """Resuming with runs that are of no use would only fail again."""
    try:
        yield
    except FileError:
        raise
    except BenchError as error:
        draft.set_aside(*runs)
        reason = str(error).removesuffix("; leave it out")
        raise BenchError(f"{reason}. The next try will repeat {', '.join(runs)}") from None


def _title(step: str, doing: str) -> str:
    return f"{_STEPS.index(step) + 1}/{len(_STEPS)} {doing}"
