"""Reads good runs, writes their baseline, and shows what it can detect."""

from collections.abc import Sequence
from pathlib import Path

from so_bench.cli.output import Output, describe_source, save
from so_bench.errors import FileError
from so_bench.gate.baseline import Baseline, load_baseline
from so_bench.gate.derive import FEW_RUNS, derive_baseline
from so_bench.gate.trial import Trial
from so_bench.gate.verdict import quantity
from so_bench.recording.case import CaseMaker
from so_bench.recording.inputs import find_inputs


def write_baseline(paths: Sequence[Path], maker: CaseMaker, out: Path, as_json: bool) -> None:
    output = Output(as_json)
    _check_out(out)
    trials = [Trial(maker.make(each)) for found in find_inputs(paths) for each in found.read()]
    for note in dict.fromkeys(note for trial in trials for note in trial.recording.notes):
        output.note(f"note: {note}")
    if len(trials) < FEW_RUNS:
        output.note(
            f"warning: {len(trials)} of a rig's runs cannot show how it scatters; give "
            f"{FEW_RUNS} or more"
        )
    with output.progress() as progress:
        task = progress.add_task("deriving limits", total=1)
        baseline = derive_baseline(trials, lambda share: progress.update(task, completed=share))
    save(out, baseline.as_text(as_json=out.suffix.lower() == ".json"))
    _print_smallest_faults(baseline, output)
    source, model = baseline.conditions.source, baseline.conditions.model
    output.line(f"baseline: {out} ({len(trials)} runs; {describe_source(source)}; model {model})")
    content = baseline.model_dump(mode="json", include={"runs", "detects"})
    limits = baseline.limits.model_dump(mode="json", exclude_defaults=True)
    output.json(content | {"limits": limits, "source": source, "model": model, "out": str(out)})


def _check_out(out: Path) -> None:
    """Only a baseline is replaced: a slip of the hand must not cost a recording or a model."""
    if out.is_dir():
        raise FileError(f"{out}: is a folder; --out takes the file to write")
    if out.is_file() and out.stat().st_size:
        try:
            load_baseline(out)
        except FileError:
            raise FileError(f"{out}: exists and is no baseline; give --out another name") from None


def _print_smallest_faults(baseline: Baseline, output: Output) -> None:
    cells = {
        (each.joint, each.kind): "unseen" if each.size is None else quantity(each.size, each.unit)
        for each in baseline.detects
    }
    joints = list(dict.fromkeys(joint for joint, _ in cells if joint))
    kinds = list(dict.fromkeys(kind for joint, kind in cells if joint))
    output.line("The smallest faults that these limits detect:")
    rows = ([joint, *(cells.get((joint, kind), "-") for kind in kinds)] for joint in joints)
    output.table(("joint", *kinds), rows)
    output.line(", ".join(f"{kind} {cell}" for (joint, kind), cell in cells.items() if not joint))
    if "slip" not in kinds:
        output.line("A slipped horn is not tested: these runs touch no stop or datum.")
