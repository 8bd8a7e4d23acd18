"""Replays recordings one after another, and sums them up."""

import dataclasses
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from so_bench.cli.output import Output, number
from so_bench.errors import BenchError
from so_bench.model.score import combine
from so_bench.recording.case import CaseMaker
from so_bench.recording.inputs import find_inputs
from so_bench.recording.run_info import overall_source
from so_bench.replay import replay_case, write_csv
from so_bench.ros.runtime.graph import Options


def replay_all(
    paths: Sequence[Path],
    maker: CaseMaker,
    csv_dir: Path | None,
    live: Options | None,
    as_json: bool,
    *,
    band: bool = False,
) -> int:
    """With `live`, each recording goes through a graph of its own. Returns the exit code."""
    output = Output(as_json)
    inputs = find_inputs(paths)
    rows: dict[str, dict[str, Any]] = {}
    notes: Counter[str] = Counter()
    progress = output.progress()
    progress.disable |= live is not None  # each graph shows its own
    with progress:
        for found in progress.track(inputs, description="replaying"):
            for index, recording in enumerate(found.read()):
                case = maker.make(recording)
                notes.update(case.recording.notes)
                name = _unused(recording.name, rows)
                if csv_dir is not None or live is None:
                    result = replay_case(case, band=band)
                    figures = result.figures
                if csv_dir is not None:
                    write_csv(csv_dir / f"{name}.csv", case.recording, result.shadow_rad)
                if live is not None:
                    from so_bench.cli.supervise import supervise

                    out = live.out and f"{live.out}{f'_{len(rows) + 1}' if rows else ''}"
                    graph = dataclasses.replace(live, input=str(found.path), index=index, out=out)
                    exit_code, figures = supervise(graph, output)
                    if exit_code:
                        output.json(figures)
                        return exit_code
                    if figures["bag"]:
                        output.line(f"bag: {figures['bag']}")
                rows[name] = figures | {"source": recording.source, "model": case.model.name}
    for note, count in notes.items():
        output.note(
            f"note: {note}" + (f" ({count} of {len(rows)} recordings)" if len(rows) > 1 else "")
        )
    _print_summary(rows, list(notes), output)
    return 0


def _unused(name: str, taken: dict[str, Any]) -> str:
    """Two inputs of one name must not share a CSV file."""
    candidates = (name if count == 1 else f"{name}_{count}" for count in range(1, len(taken) + 2))
    return next(each for each in candidates if each not in taken)


def _print_summary(rows: dict[str, dict[str, Any]], notes: list[str], output: Output) -> None:
    figures = combine(list(rows.values()))
    if figures["mae_deg"] is None:
        raise BenchError(
            "no sample could be scored: all were invalid, or taken with torque off or in contact"
        )
    source = overall_source(row["source"] for row in rows.values())
    model = ", ".join(sorted({row["model"] for row in rows.values()}))
    if len(rows) > 1:
        output.table(
            ("recording", "mae_deg"), ((n, number(r["mae_deg"], 3)) for n, r in rows.items())
        )
        output.line("")
    output.errors(figures, source, model)
    output.json(figures | {"source": source, "model": model, "recordings": rows, "notes": notes})
