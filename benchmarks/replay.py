"""`so-bench replay` of the real SO-101's motions, beside the first release and BAM's controller."""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from model_runs import (
    DATA,
    ROOT,
    Run,
    bam_follows,
    is_ready,
    load_cases,
    print_table,
    run_ours,
    verdict,
)

from so_bench.model.servo import MAX_STEP_S
from so_bench.recording.case import CaseMaker
from so_bench.replay import replay_case

_FIRST_RELEASE = "cd66351"


def main(argv: Sequence[str] | None = None) -> int:
    argparse.ArgumentParser(description=__doc__).parse_args(argv)
    folder = DATA / "so101"
    if not is_ready(folder):
        return 2
    options = ("--rig", "so101", "--supply", 12)
    with tempfile.TemporaryDirectory() as checkout:
        archive = subprocess.check_output(["git", "-C", ROOT, "archive", _FIRST_RELEASE])
        subprocess.run(["tar", "-x", "-C", checkout], input=archive, check=True)
        run_ours("replay", folder / "validate", *options, checkout=Path(checkout))  # compiles it
        released = run_ours("replay", folder, *options, checkout=Path(checkout))
    command = run_ours("replay", folder, *options)
    cases = load_cases(folder, CaseMaker("so101", supply_v=12))
    cpu_s, wall_s = time.process_time(), time.perf_counter()
    for case in cases:
        replay_case(case)
    shadow = Run(None, time.process_time() - cpu_s, time.perf_counter() - wall_s)

    first = cases[0].recording
    steps_s = np.arange(0, first.time_s[-1], MAX_STEP_S)
    goals = first.goal[np.searchsorted(first.time_s, steps_s, side="right") - 1]
    theirs = bam_follows(cases[0].rig, cases[0].model, goals, runs=1)

    recorded_s = sum(case.recording.time_s[-1] for case in cases)
    rows = (
        (f"The whole command, {len(cases)} motions", recorded_s, command),
        ("Its shadow alone, without reading files", recorded_s, shadow),
        (f"The whole command at {_FIRST_RELEASE}", recorded_s, released),
        ("BAM's controller alone, the first motion", first.time_s[-1], theirs),
    )
    print_table(
        ("Replay of so101", "Recorded s", "CPU s", "Wall s", "Times real time, by CPU", "By wall"),
        (
            (
                label,
                f"{seconds:.0f}",
                *(f"{each:.1f}" for each in run[1:]),
                *tuple(f"{seconds / each:.0f}" for each in run[1:]),
            )
            for label, seconds, run in rows
        ),
    )
    print(f"In steps of at most {1000 * MAX_STEP_S:g} ms; mae_deg {command.answer['mae_deg']:.3f}.")
    ratio = command.cpu_s / released.cpu_s
    return verdict(f"at most 1.5 times as long as {_FIRST_RELEASE} ({ratio:.2f})", ratio <= 1.5)


if __name__ == "__main__":
    sys.exit(main())
