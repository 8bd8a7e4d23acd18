"""A whole baseline: check where it goes, derive it from good runs, and save it."""

from collections.abc import Iterable
from pathlib import Path

from so_bench.errors import FileError
from so_bench.gate.baseline import load_baseline
from so_bench.gate.derive import FEW_RUNS, derive_baseline
from so_bench.gate.trial import Trial
from so_bench.notes import Progress, log
from so_bench.recording.case import Case
from so_bench.results import BaselineResult
from so_bench.saving import save


def write_baseline(cases: Iterable[Case], out: Path, progress: Progress) -> BaselineResult:
    _check_out(out)
    trials = [Trial(case) for case in cases]
    for note in dict.fromkeys(note for trial in trials for note in trial.recording.notes):
        log.info(note)
    if len(trials) < FEW_RUNS:
        log.warning(
            f"too few runs ({len(trials)}) to show how much the rig varies; give {FEW_RUNS} or more"
        )
    baseline = derive_baseline(trials, lambda share: progress("making the baseline", share))
    save(out, baseline.as_text(as_json=out.suffix.lower() == ".json"))
    content = baseline.model_dump(mode="json", include={"runs", "detects"})
    content["limits"] = baseline.limits.model_dump(mode="json", exclude_defaults=True)
    content |= {"source": baseline.conditions.source, "model": baseline.conditions.model}
    return BaselineResult(out, baseline.runs, _json=content | {"out": str(out)})


def _check_out(out: Path) -> None:
    """Refuses to overwrite another kind of file, such as a recording given by mistake."""
    if out.is_dir():
        raise FileError(f"{out}: is a folder; --out takes the file to write")
    if out.is_file() and out.stat().st_size:
        try:
            load_baseline(out)
        except FileError:
            raise FileError(f"{out}: exists and is no baseline; give --out another name") from None
