"""The whole of `simulate`: read the goals, predict, judge, compensate and write."""

import functools
import math
import os
from collections.abc import Iterable, Iterator
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from so_bench.control.schedule import check_rate
from so_bench.errors import BenchError, FileError
from so_bench.gate.limits import Limits, load_limits
from so_bench.gate.verdict import Check
from so_bench.notes import Progress, log
from so_bench.prediction import assume_rig
from so_bench.reading import Inputs, ModelLike, RigOptions, as_list, as_model, as_path, read_cases
from so_bench.recording import goal_table
from so_bench.recording.case import DriverOptions, ignored_by, parse_gains
from so_bench.recording.importers.samples import name_of
from so_bench.recording.inputs import IMPORTERS, number_namesakes
from so_bench.replay import by_joint, write_columns
from so_bench.results import Model
from so_bench.rig.joint_map import expected_limits
from so_bench.saving import can_save
from so_bench.simulate.arrivals import judge_prediction
from so_bench.simulate.compensation import write_compensated
from so_bench.simulate.goals import Conditions, Goals, of_recording, of_sweep
from so_bench.simulate.hazards import endurance_s
from so_bench.simulate.motion import predict_motion, tool_tip_errors_mm
from so_bench.simulate.results import Prediction, SimulateResult
from so_bench.state import LEROBOT_GAINS
from so_bench.sweep.plan import is_sweep_file, load_sweep

_REAL_PAYLOAD_KG = 0.03  # a fit takes less than this for a payload where only a link is heavier


class Request(NamedTuple):
    """The options of `simulate`. None is one that was not given."""

    goals: Inputs | None
    sweep: str | None
    model: ModelLike
    payload_kg: float | None
    rate_hz: float
    options: RigOptions
    limits: Path | None
    csv: Path | None
    compensate: Path | None


def run_simulation(request: Request, progress: Progress) -> SimulateResult:
    check_rate(request.rate_hz)
    limits = load_limits(request.limits) if request.limits else None
    motions = [_with_fair_band(each, request) for each in _read_goals(request)]
    number_namesakes([each.case.recording for each in motions])
    notes = dict.fromkeys(note for each in motions for note in each.case.recording.notes)
    caveats = dict.fromkeys(text for each in motions for text in _caveats(each, request))
    for note in notes:
        log.info(note)
    for caveat in caveats:
        log.warning(caveat)
    not_judged = _not_judged(limits, request.limits, motions) if limits else ()
    files = _compensated_files(request, motions)

    predictions: list[Prediction] = []
    checks: list[Check] = []
    rows: dict[str, Any] = {}
    for done, (goals, file) in enumerate(zip(motions, files, strict=True)):
        progress("simulating", done / len(motions))
        prediction = replace(predict_motion(goals), compensated=file)
        predictions.append(prediction)
        rows[prediction.name] = row = _figures(prediction, goals)
        if limits:
            checks += judge_prediction(prediction, goals.case, limits)
        if request.csv:
            _write_csv(request.csv / f"{prediction.name}.csv", prediction, goals)
        if file:
            show = functools.partial(progress, f"compensating {prediction.name}")
            played, figures = write_compensated(goals, file, request.rate_hz, show)
            hazards = [asdict(each) for each in predict_motion(played).hazards]
            row["compensated"] = figures | {"hazards": hazards}
    if problems := [each.text for each in checks if each.status == "error"]:
        raise BenchError("; ".join(dict.fromkeys(problems)))
    passed = all(each.status != "fail" for each in checks) if limits else None
    content = {
        "source": "prediction",
        "motions": rows,
        "verdict": None if passed is None else "pass" if passed else "fail",
        "checks": [asdict(each) | {"limit": each.limit} for each in checks],
        "not_judged": list(not_judged),
        "notes": [*notes, *caveats],
    }
    return SimulateResult(tuple(predictions), passed, tuple(checks), not_judged, _json=content)


def _read_goals(request: Request) -> list[Goals]:
    if (request.goals is None) == (request.sweep is None):
        raise BenchError("give either GOALS, such as a table or a data set, or --sweep")
    options, sweep = request.options, request.sweep
    gains, chosen = parse_gains(options.gains), as_model(request.model)
    if request.goals is not None:
        given = as_list(request.goals)
        if len(given) > 1 or not (isinstance(given[0], Path) and _holds_goals_alone(given[0])):
            cases = read_cases(given, chosen, options, every_arm=True)
            return [of_recording(each, request.payload_kg, options.supply, gains) for each in cases]
        sweep = os.fspath(given[0].absolute())  # so that it cannot be a shipped sweep's name
    assert sweep is not None
    if not options.rig:
        raise BenchError(f"{Path(sweep).name} does not say which rig it is for; give --rig")
    (driver := DriverOptions.of(options)).check()
    rig, model, types, supply_v, settings = assume_rig(chosen, request.payload_kg, options)
    conditions = Conditions(
        rig, model, types, supply_v, driver.applied_to(settings), expected_limits(rig)
    )
    loaded = load_sweep(sweep, rig)
    named = replace(loaded, name=name_of(Path(loaded.origin)))  # it will name a file
    goals = of_sweep(named, conditions, request.rate_hz, gains)
    notes = goals.case.recording.notes
    if not (chosen or rig.unit):
        notes.append(f"assumed the model {model.name} (--model)")
    if options.supply is None:
        notes.append(f"assumed a supply of {supply_v:g} V, the model's nominal (--supply)")
    if gains is None and loaded.settings.p is None:
        notes.append("assumed LeRobot's gains P,I,D = {},{},{} (--gains)".format(*LEROBOT_GAINS))
    if loaded.settings.acceleration is None and not options.acceleration:
        is_fitted = model.fitted and model.fitted.assumed_ramp  # and then no register's value
        ramp = "the fit's acceleration" if is_fitted else f"an acceleration of {settings.ramp[0]}"
        notes.append(f"assumed {ramp} (--acceleration)")
    unused = [name for name in ("arm", "states", "commands") if getattr(options, name)]
    notes += [
        f"ignored --{name}: it is for a recording, not a table of goals or a sweep"
        for name in unused
    ]
    notes += [*ignored_by(model, supply=options.supply, gains=gains), *rig.caveats()]
    return [goals]


def _holds_goals_alone(path: Path) -> bool:
    if not path.is_file() or any(each.recognises(path) for each in IMPORTERS[:-1]):
        return False
    return is_sweep_file(path) or (
        goal_table.recognises(path) and not goal_table.holds_readings(path)
    )


def _with_fair_band(goals: Goals, request: Request) -> Goals:
    """A fit's band is for the conditions that it saw. Under others it is far too narrow."""
    model = goals.case.model
    spread = {name: each.or_published() for name, each in model.spread.items()}
    if spread == model.spread or not (request.payload_kg or any(_caveats(goals, request))):
        return goals
    goals.case.recording.notes.append(
        "widened the band to published ranges: the fit had another payload, supply or gains"
    )
    widened = model.model_copy(update={"spread": spread})
    return replace(goals, case=replace(goals.case, model=widened))


def _caveats(goals: Goals, request: Request) -> Iterator[str]:
    rig, model = goals.case.rig, goals.case.model
    yield from model.caveats(goals.conditions.supply_v, goals.settings, rig.design)
    if request.limits and not model.spread:
        yield (
            f"the uncertainty band of {model.name} was not set on recordings, so a pass may not "
            "hold on a real rig; use a fitted model"
        )
    fitted_kg = model.body_for(rig.design).payload_kg
    if request.payload_kg is not None and fitted_kg > _REAL_PAYLOAD_KG:
        yield (
            f"{model.name} was fitted with {1000 * fitted_kg:.0f} g at the tool tip; --payload "
            "adds to that"
        )


def _not_judged(limits: Limits, path: Path | None, motions: Iterable[Goals]) -> tuple[str, ...]:
    """The limits that need a real run. Refuses a file that has no others."""
    for each in motions:
        for problem in limits.unknown_joints(each.case.rig.joint_names):
            raise FileError(f"{path}: a limit is set on an {problem}")
    signals = tuple(sorted(limits.signals()))
    if not limits.arrivals:
        raise FileError(
            f"{path}: has no arrivals, and a simulation judges nothing else; add some, or use "
            f"`so-bench gate` to judge {', '.join(signals)}"
        )
    return signals


def _compensated_files(request: Request, motions: list[Goals]) -> list[Path | None]:
    """A table holds one motion, so each of several adds its name to the file's."""
    if (path := request.compensate) is None:
        return [None] * len(motions)
    if not can_save(path):
        raise FileError(
            f"cannot write {path}; give --compensate a file in a folder that you can write to"
        )
    recordings = [each.case.recording for each in motions]
    files = [path.with_stem(f"{path.stem}_{each.name}") for each in recordings]
    files = files if len(files) > 1 else [path]
    others = [request.limits, *(each.path for each in recordings)]
    others += [request.csv and request.csv / f"{each.name}.csv" for each in recordings]
    named = request.model, request.options.rig, request.options.calibration
    others += [as_path(each) for each in named if each and not isinstance(each, Model)]
    taken = {each.resolve() for each in others if each}
    for file in files:
        if file.resolve() in taken:
            raise FileError(
                f"{file} is another of this command's files, and would be overwritten; give "
                "--compensate a new one"
            )
    return [*files]


def _figures(prediction: Prediction, goals: Goals) -> dict[str, Any]:
    """One of the `motions` that --json prints."""
    case = goals.case
    tip_mm = tool_tip_errors_mm(case, prediction.shadow_rad, prediction.goal)
    error_deg = np.degrees(np.abs(prediction.shadow_rad - prediction.goal))
    columns = {
        "goal_error_mean_deg": np.ma.masked_invalid(error_deg).mean(axis=0).filled(np.nan),
        "goal_error_peak_deg": np.fmax.reduce(error_deg),
        "band_mean_deg": np.degrees(prediction.band_rad).mean(axis=0),
        "load_peak": np.abs(prediction.load).max(axis=0),
        "temperature_peak_c": prediction.temperature.max(axis=0),
        "endurance_s": endurance_s(prediction.time_s, prediction.temperature),
    }
    return {
        "rig": case.rig.name,
        "model": case.model.name,
        "payload_kg": case.rig.payload_kg,
        "supply_v": goals.conditions.supply_v,
        "duration_s": float(prediction.time_s[-1]),
        "tool_tip_mean_mm": float(tip_mm.mean()) if len(tip_mm) else None,
        "tool_tip_peak_mm": float(tip_mm.max()) if len(tip_mm) else None,
        "tool_tip_end_mm": (1000 * prediction.tool_tip_m[-1]).tolist(),
        "joints": {
            name: {
                key: float(values[k]) if math.isfinite(values[k]) else None
                for key, values in columns.items()
            }
            for k, name in enumerate(prediction.joint_names)
        },
        "hazards": [asdict(each) for each in prediction.hazards],
        "compensated": None,
    }


def _write_csv(path: Path, prediction: Prediction, goals: Goals) -> None:
    """As `replay --csv`, but with no `position`: nothing may take this for a recording."""
    signals = {
        "goal": prediction.goal,
        "shadow": prediction.shadow_rad,
        "shadow_low": prediction.shadow_rad - prediction.band_rad,
        "shadow_high": prediction.shadow_rad + prediction.band_rad,
        "shadow_load": prediction.load,
        "shadow_temperature": prediction.temperature,
    }
    columns = {"time": prediction.time_s} | by_joint(prediction.joint_names, signals)
    columns |= {f"tool_tip.shadow_{a}": prediction.tool_tip_m[:, k] for k, a in enumerate("xyz")}
    write_columns(path, columns, goals.case.recording.path)
