"""A gate from start to end. Whatever goes wrong, it leaves a verdict."""

import traceback
from pathlib import Path

from so_bench.cli.gate_request import GateRequest, check_target
from so_bench.cli.gate_results import (
    BAG,
    default_folder,
    leave_results,
    show_verdict,
    usable_folder,
    usable_junit,
)
from so_bench.cli.output import Output
from so_bench.errors import BenchError
from so_bench.gate.judge import judge_trial
from so_bench.gate.standard import Rules
from so_bench.gate.trial import Trial
from so_bench.gate.verdict import Verdict
from so_bench.interrupts import deferred_interrupts, interruptible
from so_bench.recording.case import Case, CaseMaker
from so_bench.recording.inputs import find_inputs, number_namesakes
from so_bench.recording.run_info import overall_source


@deferred_interrupts()  # no signal may come between a verdict and its files
def run_gate(request: GateRequest, as_json: bool) -> int:
    """Returns the exit code."""
    output, graph = Output(as_json), request.graph
    verdict = Verdict(
        source=request.source,
        rig=graph.rig,
        model=graph.model,
        limits=str(request.limits) if request.limits else None,
        baseline=str(request.baseline) if request.baseline else None,
        arguments={key: getattr(graph, key) for key in ("rig", "model", "calibration")}
        | {"supply": request.supply_v, "gains": request.gains},
    )
    folder: Path | None = None
    junit: Path | None = None
    cases: list[Case] = []
    try:
        with interruptible():
            junit = usable_junit(request.junit)
            folder = usable_folder(request.out)
            check_target(request)
            rules = Rules.load(request.limits, request.baseline)
            bag = request.bag
            if bag is None:
                from so_bench.cli.gate_run import run_for_gate

                folder = folder or default_folder(request)
                bag = folder / BAG
                run_for_gate(request, rules, bag, verdict, output)
            if bag.exists() or request.bag:
                _judge(bag, request, rules, verdict, cases)
    except BenchError as error:
        verdict.problems.append(str(error))
    except KeyboardInterrupt:
        verdict.problems.append("interrupted")
    except Exception as error:  # noqa: BLE001 (Python's own exit code, 1, would blame the rig)
        traceback.print_exc()
        verdict.problems.append(f"so_bench itself failed ({error!r}); please report it")
    leave_results(verdict, cases, folder, junit)
    show_verdict(verdict, folder, output)
    output.json(verdict.as_json() | {"out": folder and str(folder)})
    return verdict.exit_code


def _judge(
    path: Path, request: GateRequest, rules: Rules, verdict: Verdict, cases: list[Case]
) -> None:
    graph = request.graph
    maker = CaseMaker.of_options(
        graph.rig, graph.calibration, graph.model, request.supply_v, request.gains
    )
    verdict.inputs = [str(path.resolve())]
    cases += [maker.make(each) for found in find_inputs([path]) for each in found.read()]
    number_namesakes([case.recording for case in cases])
    for case in cases:
        trial = Trial(case)
        verdict.source = overall_source(each.recording.source for each in cases)
        verdict.rig, verdict.model = case.rig.name, case.model.name
        verdict.sweep = trial.sweep.name if trial.sweep else None
        findings = judge_trial(trial, rules.standard_for(case.rig))
        if len(cases) > 1:
            findings.problems = [f"{case.recording.name}: {text}" for text in findings.problems]
        verdict.add(findings)
