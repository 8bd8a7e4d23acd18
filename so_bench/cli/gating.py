"""A gate from start to end. Whatever goes wrong, it leaves a verdict."""

import contextlib
import json
import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from so_bench.cli.output import Output, save
from so_bench.errors import BenchError
from so_bench.gate.judge import judge_trial
from so_bench.gate.junit import junit_xml
from so_bench.gate.standard import Rules
from so_bench.gate.summary import summary_markdown
from so_bench.gate.trial import Trial
from so_bench.gate.verdict import Verdict
from so_bench.recording.case import Case, CaseMaker, parse_gains
from so_bench.recording.inputs import find_inputs
from so_bench.recording.run_info import overall_source
from so_bench.ros.graph import Options

_BAG = "bag"
_MOST_LINES = 30


@dataclass(frozen=True)
class GateRequest:
    """The command's options. `graph` holds those that it shares with `sweep`."""

    graph: Options
    virtual: bool
    rate_hz: float | None
    bag: Path | None
    supply_v: float | None
    gains: str
    limits: Path | None
    baseline: Path | None
    junit: Path | None
    out: Path | None


def run_gate(request: GateRequest, as_json: bool) -> int:
    """Returns the exit code."""
    output, graph = Output(as_json), request.graph
    verdict = Verdict(
        source="virtual" if request.virtual else "recording" if request.bag else "hardware",
        rig=graph.rig,
        model=graph.model,
        limits=str(request.limits) if request.limits else None,
        baseline=str(request.baseline) if request.baseline else None,
        arguments={key: getattr(graph, key) for key in ("rig", "model", "calibration")}
        | {"supply": request.supply_v, "gains": request.gains},
    )
    folder: Path | None = None
    cases: list[Case] = []
    try:
        folder = _usable(request.out, request.bag)
        _check_target(request)
        rules = Rules.load(request.limits, request.baseline)
        bag = request.bag
        if bag is None:
            from so_bench.cli.gate_run import run_for_gate

            folder = folder or _default_folder(request)
            bag = folder / _BAG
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
    _leave_results(verdict, cases, folder, request.junit)
    _show(verdict, folder, output)
    output.json(verdict.as_json() | {"out": folder and str(folder)})
    return verdict.exit_code


def _check_target(request: GateRequest) -> None:
    graph = request.graph
    if request.bag is not None:
        of_a_run = {
            "--port": graph.port,
            "--virtual": request.virtual,
            "--fault": graph.fault,
            "--sweep": graph.sweep,
            "--rate": request.rate_hz,
        }
        if given := [flag for flag, value in of_a_run.items() if value]:
            raise BenchError(f"--bag judges a run that is over; leave out {', '.join(given)}")
    elif not (graph.port or request.virtual):
        raise BenchError("give --port DEV for a real rig, --virtual, or --bag INPUT")
    elif not graph.rig:
        raise BenchError("give --rig: pendulum, so101, so100 or a rig file")
    elif request.supply_v is not None or request.gains:
        raise BenchError("--supply and --gains are for --bag; a run reads them from the servos")


def _usable(folder: Path | None, judged: Path | None) -> Path | None:
    """The results of an earlier run stay with its bag."""
    if folder is None:
        return None
    bag = folder / _BAG
    is_its_own = judged is not None and judged.resolve() in (bag.resolve(), folder.resolve())
    if bag.exists() and not is_its_own:
        raise BenchError(f"{folder} holds an earlier gate's bag; give --out a new folder")
    if folder.exists() and not folder.is_dir():
        raise BenchError(f"{folder} is a file; --out takes a folder")
    return folder


def _default_folder(request: GateRequest) -> Path:
    words = [Path(request.graph.rig).stem, *["virtual"] * request.virtual]
    stem = "_".join([*words, time.strftime("%Y%m%d_%H%M%S")])
    for count in range(1000):  # two gates may start in the same second
        folder = Path("gates", f"{stem}_{count}" if count else stem)
        try:
            folder.mkdir(parents=True)
        except FileExistsError:
            continue
        except OSError as error:
            raise BenchError(f"cannot write {folder}: {error.strerror}; give --out") from None
        break
    return folder


def _judge(
    path: Path, request: GateRequest, rules: Rules, verdict: Verdict, cases: list[Case]
) -> None:
    graph = request.graph
    maker = CaseMaker(
        graph.rig or None,
        calibration=graph.calibration or None,
        model=graph.model or None,
        supply_v=request.supply_v,
        gains=parse_gains(request.gains),
    )
    verdict.inputs = [str(path.resolve())]
    cases += [maker.make(each) for found in find_inputs([path]) for each in found.read()]
    names = [case.recording.name for case in cases]
    for number, case in enumerate(cases, 1):
        if names.count(case.recording.name) > 1:
            case.recording.name += f" ({number})"
        trial = Trial(case)
        verdict.source = overall_source(each.recording.source for each in cases)
        verdict.rig, verdict.model = case.rig.name, case.model.name
        verdict.sweep = trial.sweep.name if trial.sweep else None
        findings = judge_trial(trial, rules.standard_for(case.rig))
        if len(cases) > 1:
            findings.problems = [f"{case.recording.name}: {text}" for text in findings.problems]
        verdict.add(findings)


def _leave_results(
    verdict: Verdict, cases: list[Case], folder: Path | None, junit: Path | None
) -> None:
    """A result that cannot be written is a gate that could not test; the others then say so."""

    def report() -> str:
        from so_bench.report.pages import gate_page

        return gate_page(verdict.as_json(), cases)

    writers: dict[Path, Callable[[], str]] = {}
    if folder is not None:
        writers = {
            folder / "report.html": report,
            folder / "gate.json": lambda: json.dumps(verdict.as_json(), indent=1) + "\n",
            folder / "summary.md": lambda: summary_markdown(verdict),
            folder / "junit.xml": lambda: junit_xml(verdict),
        }
    if junit is not None:
        writers[junit] = lambda: junit_xml(verdict)
    for path, writer in writers.items():
        try:
            save(path, writer())
        except Exception as error:  # noqa: BLE001 (as in run_gate)
            is_known = isinstance(error, BenchError)
            verdict.problems.append(str(error) if is_known else f"cannot write {path}: {error!r}")
            others = {each: own for each, own in writers.items() if each != path}
            for other, own in others.items():
                with contextlib.suppress(Exception):
                    save(other, own())
            return


def _show(verdict: Verdict, folder: Path | None, output: Output) -> None:
    for note in verdict.notes:
        output.note(f"note: {note}")
    is_several = len({check.recording for check in verdict.checks}) > 1
    flagged = verdict.with_status("fail") + verdict.with_status("marginal")
    for check in flagged[:_MOST_LINES]:
        output.line(f"{check.status:9}" + f"{check.recording}: " * is_several + check.text)
    if len(flagged) > _MOST_LINES:
        output.line(f"and {len(flagged) - _MOST_LINES} more")
    for cause in verdict.causes:
        share = "" if cause.explains is None else f" ({cause.explains:.0%} of the change)"
        output.line("cause    " + f"{cause.recording}: " * is_several + cause.text + share)
    for text in verdict.not_tested:
        output.line(f"untested {text}")
    for problem in verdict.problems:
        output.note(f"error: {problem}")
    if folder is not None and (folder / "gate.json").exists():
        output.line(f"results: {folder}")
    output.line(verdict.headline.partition(":")[0] if verdict.problems else verdict.headline)
