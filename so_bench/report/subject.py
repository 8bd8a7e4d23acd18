"""Finds out whether a path holds recordings, a model or a gate's results, and makes its page."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from so_bench.errors import BenchError, FileError
from so_bench.files import MAX_JSON_LOG_BYTES, lower_keys, parse, read_json, read_text
from so_bench.gate.baseline import load_baseline
from so_bench.gate.result_files import BAG, VERDICT_FILE
from so_bench.gate.stored import StoredGate, find_gates, oldest_first
from so_bench.gate.verdict import Verdict, parse_verdict
from so_bench.model.parameters import SHIPPED_MODELS, ServoModel, load_model
from so_bench.recording.case import Case, CaseMaker, DriverOptions
from so_bench.recording.inputs import Input, find_inputs, number_namesakes
from so_bench.recording.recording import Recording
from so_bench.report.pages import gate_page, gates_page, model_page, recordings_page

ShowProgress = Callable[[list[Input]], Iterable[Input]]


class Arguments(BaseModel):
    """The options that pair a recording with its rig and model, as gate.json stores them."""

    rig: str | None = None
    model: str | None = None
    calibration: str | None = None
    supply: float | None = None
    gains: str | None = None
    arm: str = ""
    states: str = ""
    commands: str = ""
    acceleration: int | None = None
    speed: int | None = None

    def case_maker(self, model: ServoModel | str | None = None) -> CaseMaker:
        model = model or self.model
        return CaseMaker.of_options(
            self.rig,
            self.calibration,
            model,
            self.supply,
            self.gains,
            self.arm,
            DriverOptions.of(self),
        )


def page_for(
    path: Path, arguments: Arguments, warn: Callable[[str], None], track: ShowProgress
) -> str:
    """`arguments` fill in what recordings do not say, and outrank a gate's own."""
    maker = arguments.case_maker()
    try:
        file = path / VERDICT_FILE if (path / VERDICT_FILE).is_file() else path
        content = _json_object(file)
    except OSError as error:
        raise FileError(f"{path}: {error.strerror}") from None
    keys = lower_keys(content)
    if "gate_format" in keys:
        return _gate_page(content, file, arguments, warn)
    if {"law", "servo"} <= keys.keys() or {"model", "actuator", "kt"} <= keys.keys():
        if any(arguments.model_dump().values()):
            warn(
                "a model's page takes no --rig, --model, --calibration, --supply, --gains or --arm"
            )
        return model_page(load_model(str(path.absolute())), path)
    if file != path:
        raise FileError(f"{file}: not a gate's verdict, since it has no gate_format")
    gates, unreadable = find_gates(path) if path.is_dir() else ([], [])
    if gates:
        cases = _warn_ignored(_cases_among(gates, path, arguments, unreadable, track), warn)
        page = gates_page(path.resolve().name, oldest_first(gates), cases, unreadable)
        for problem in unreadable:
            warn(problem)
        return page
    inputs = track(find_inputs([path]))
    recordings = (each for found in inputs for each in found.read(arguments.arm))
    return recordings_page(path.resolve().name, _warn_ignored(map(maker.make, recordings), warn))


def _cases_among(
    gates: list[StoredGate],
    folder: Path,
    given: Arguments,
    problems: list[str],
    track: ShowProgress,
) -> Iterator[Case]:
    """The recordings in a folder of gates. One that is damaged hides no verdict."""
    names = {
        gate.file.with_name(BAG): gate.name for gate in gates if gate.file.name == VERDICT_FILE
    }
    try:
        inputs = find_inputs([folder])
    except FileError as error:  # there are no bags, or some file is damaged
        bags = [bag for bag in names if (bag / "metadata.yaml").is_file()]
        inputs = find_inputs(bags)
        if bags and not problems:
            problems.append(str(error))
    maker = given.case_maker()
    for found in track(inputs):
        try:
            for recording in found._replace(notes=()).read(given.arm):
                recording.name = names.get(found.path, recording.name)
                yield maker.make(recording)
        except BenchError as error:
            problems.append(f"no plots of {found.path}: {error}")


def _warn_ignored(cases: Iterable[Case], warn: Callable[[str], None]) -> Iterator[Case]:
    """Yields `cases`, and then warns of each option that they ignored."""
    notes: set[str] = set()
    for case in cases:
        notes.update(note for note in case.recording.notes if note.startswith("ignored --"))
        yield case
    for note in sorted(notes):
        warn(note)


def _json_object(file: Path) -> Mapping[str, Any]:
    """Empty for a folder, and for a file of another kind."""
    if file.is_file() and read_text(file, 2**12, head=True).lstrip().startswith("{"):
        content: Mapping[str, Any] = read_json(file, MAX_JSON_LOG_BYTES)
        return content
    return {}


def _gate_page(
    content: Mapping[str, Any], file: Path, given: Arguments, warn: Callable[[str], None]
) -> str:
    """If the gate's recordings are gone, the page has the verdict and no plots."""
    verdict = parse_verdict(content, file)
    overrides = {key: value for key, value in given if value}
    notes = list(verdict.notes)
    if overrides:
        options = ", ".join(f"--{key} {value}" for key, value in overrides.items())
        notes.append(f"the plots were made with {options}; the verdict is the gate's own")
    bag = file.parent / BAG
    paths = [bag] if bag.is_dir() else [Path(each) for each in verdict.inputs]
    arguments = parse(Arguments, verdict.arguments | overrides, f"{file}: arguments")
    try:
        recordings = [each for found in find_inputs(paths) for each in found.read(arguments.arm)]
        number_namesakes(recordings)
        cases = _cases(recordings, arguments, verdict)
        return gate_page(
            {**content, "notes": notes}, _warn_ignored(cases, warn) if overrides else cases
        )
    except BenchError as error:
        notes.append(f"no plots: {error}")
        warn(notes[-1])
        return gate_page({**content, "notes": notes}, [])


def _cases(recordings: Iterable[Recording], given: Arguments, verdict: Verdict) -> Iterator[Case]:
    for recording in recordings:
        try:
            case = given.case_maker().make(recording)
        except FileError:
            # On another machine the rig and model files are gone, but a bag holds its own.
            info = recording.info
            if info is None or (info.rig.name, info.model.name) != (verdict.rig, verdict.model):
                raise
            case = CaseMaker().make(recording)
        if not given.model and case.model.name != verdict.model:
            case = given.case_maker(_model_of(verdict)).make(recording)
        yield case


def _model_of(verdict: Verdict) -> ServoModel | str | None:
    """For a gate that was given no model: its baseline's, or the default of its release."""
    if verdict.model in SHIPPED_MODELS:
        return verdict.model
    return load_baseline(Path(verdict.baseline)).own_model() if verdict.baseline else None
