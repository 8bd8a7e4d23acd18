"""A gate from start to end. Whatever goes wrong, it leaves a verdict."""

import contextlib
import os
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from so_bench.errors import BenchError
from so_bench.gate import result_files
from so_bench.gate.judge import judge_trial
from so_bench.gate.live import SweepRunner, run_for_gate
from so_bench.gate.request import GateRequest, check_target
from so_bench.gate.rules import Rules
from so_bench.gate.stamp import commit_under_test, utc_text
from so_bench.gate.trial import Trial
from so_bench.gate.verdict import Verdict
from so_bench.reading import as_list, as_model, read_cases
from so_bench.recording.case import Case
from so_bench.recording.inputs import number_namesakes
from so_bench.recording.run_info import overall_source
from so_bench.results import Model, Recording
from so_bench.rig.stored import BASELINE_FILE, stored_file


def run_gate(
    request: GateRequest,
    run_sweep: SweepRunner,
    page: result_files.GatePage,
    while_testing: Callable[[], contextlib.AbstractContextManager[None]] = contextlib.nullcontext,
) -> tuple[Verdict, Path | None, BaseException | None]:
    """Returns the verdict, the folder of its files, and the exception that ended it early."""
    if request.baseline is None and (stored := stored_file(request.run.rig, BASELINE_FILE)):
        request = replace(request, baseline=Path(stored))
    model_name = "fitted" if isinstance(request.model, Model) else os.fspath(request.model or "")
    verdict = Verdict(
        source=request.source,
        rig=request.run.rig,
        model=model_name,
        limits=str(request.limits) if request.limits else None,
        baseline=str(request.baseline) if request.baseline else None,
        arguments=request.rig_options._asdict() | {"model": model_name},
        time=utc_text(time.time()),
    )
    folder = junit = failure = None
    cases: list[Case] = []
    try:
        with while_testing():
            verdict.commit = commit_under_test()
            junit = result_files.usable_junit(request.junit)
            folder = result_files.usable_folder(request.out)
            check_target(request)
            rules = Rules.load(request.limits, request.baseline)
            verdict.baseline_id = rules.baseline.digest if rules.baseline else None
            model, bag = as_model(request.model), request.bag
            if model is None and rules.baseline is not None:
                model = rules.baseline.own_model()
            if bag is None:
                folder = folder or result_files.default_folder(request)
                own_bag = folder / result_files.BAG
                run_for_gate(request, model, rules, own_bag, verdict, run_sweep)
                bag = own_bag if own_bag.exists() else None
            if bag is not None:
                given = as_list(bag)
                verdict.inputs = list(dict.fromkeys(str(_path(each).resolve()) for each in given))
                cases = list(read_cases(given, model, request.rig_options))
                verdict.recorded = _first_recorded(cases)
                _judge(cases, rules, verdict)
    except (Exception, KeyboardInterrupt) as error:  # noqa: BLE001 (the caller gets it)
        failure = error
        verdict.problems.append(_describe(error))
    result_files.leave_results(verdict, cases, folder, junit, page)
    return verdict, folder, failure


def _describe(error: BaseException) -> str:
    if isinstance(error, BenchError):
        return str(error)
    if isinstance(error, KeyboardInterrupt):
        return "interrupted"
    return f"so_bench itself failed ({error!r}); please report it"


def _path(given: Path | Recording) -> Path:
    return given._as_read.path if isinstance(given, Recording) else given


def _first_recorded(cases: list[Case]) -> str | None:
    """Only our own bags are known to count time from the epoch."""
    recordings = (case.recording for case in cases if case.recording.source != "recording")
    starts_ns = [each.time_ns[0] for each in recordings if each.info is not None]
    return utc_text(min(starts_ns) / 1e9) if starts_ns else None


def _judge(cases: list[Case], rules: Rules, verdict: Verdict) -> None:
    number_namesakes([case.recording for case in cases])
    for case in cases:
        trial = Trial(case)
        verdict.source = overall_source(each.recording.source for each in cases)
        verdict.rig, verdict.model = case.rig.name, case.model.name
        verdict.sweep = trial.sweep.name if trial.sweep else None
        findings = judge_trial(trial, rules)
        if len(cases) > 1:
            findings.problems = [f"{case.recording.name}: {text}" for text in findings.problems]
        verdict.add(findings)
