"""`so-bench fit` on the real pendulum's logs, beside `bam.fit` with M6 on a cleaned copy.

With `--against`, on the real SO-101's motions instead, beside another checkout of so_bench.
"""

import argparse
import json
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from model_runs import (
    DATA,
    NOT_JUDGED,
    ROOT,
    is_ready,
    load_cases,
    print_table,
    run_ours,
    run_peer,
    verdict,
)

from so_bench.recording.case import CaseMaker

_BAM_STEP_S = 0.005  # bam.process's default
_LEVELS_OFF_S = 600  # of bam.fit's CPU time
_TIMES_LESS = 30


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--peer-cpu-s",
        type=float,
        help="when to stop bam.fit, which never ends: by default after 600 s, or on a slow "
        "machine after 30 times our CPU",
    )
    parser.add_argument("--against", type=Path, metavar="CHECKOUT", help="such as one of cd66351")
    options = parser.parse_args(argv)
    if options.against:
        return _beside_checkout(options.against.resolve())
    longest_s, folder = options.peer_cpu_s, DATA / "pendulum"
    if not is_ready(folder):
        return 2
    rows = []
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        model = scratch / "model.json"
        arguments = ("--rig", "pendulum", "--validate", folder / "validate", "--out", model)
        ours = run_ours("fit", folder / "train", *arguments)
        scored = run_ours("replay", folder / "validate", "--rig", "pendulum", "--model", model)

        longest_s = longest_s or max(_LEVELS_OFF_S, _TIMES_LESS * ours.cpu_s)
        for part in ("train", "validate"):
            _write_cleaned(folder / part, scratch / part)
        checkpoints_s = ",".join(str(share * longest_s) for share in (0.1, 0.5, 1))
        for theirs in run_peer("fit", scratch / "train", checkpoints_s).answer:
            error = run_peer("score", scratch / "validate", json.dumps(theirs["parameters"]))
            rows.append(("bam.fit, M6", theirs["cpu_s"], theirs["wall_s"], error.answer))
        rows.append(("so-bench fit", ours.cpu_s, ours.wall_s, scored.answer["mae_deg"]))
    print_table(
        ("Fitted on pendulum/train", "CPU s", "Wall s", "Error on validate"),
        ((label, f"{cpu:.1f}", f"{wall:.1f}", f"{deg:.3f}°") for label, cpu, wall, deg in rows),
    )
    print(f"bam.fit was given {rows[-2][1] / ours.cpu_s:.0f} times our CPU.")
    print("Ours starts from the shipped model, which is BAM's published fit to another servo.")
    is_lower = rows[-1][3] < rows[-2][3]
    if longest_s < _TIMES_LESS * ours.cpu_s:
        print("bam.fit was stopped too soon to judge the target.")
        return verdict("a lower error than it had reached by then", is_lower) or NOT_JUDGED
    is_met = is_lower and rows[-2][1] >= _TIMES_LESS * ours.cpu_s
    return verdict("a lower error in 30 times less CPU", is_met)


def _beside_checkout(other: Path) -> int:
    folder, rows = DATA / "so101", []
    for needed in (folder, other / "so_bench"):
        if not needed.is_dir():
            print(f"there is no folder {needed}", file=sys.stderr)
            return 2
    with tempfile.TemporaryDirectory() as scratch:
        model, rig = Path(scratch) / "model.json", ("--rig", "so101")
        for label, checkout in ((other.name, other), ("This checkout", ROOT)):
            arguments = (*rig, "--out", model)
            brief = folder / "train" / "wave_motion"
            run_ours("fit", brief, *arguments, "--rung", "scales", checkout=checkout)  # compiles it
            fit = run_ours("fit", folder / "train", *arguments, checkout=checkout)
            scored = run_ours(
                "replay", folder / "validate", *rig, "--model", model, checkout=checkout
            )
            rows.append((label, fit.cpu_s, fit.answer["mae_deg"], scored.answer["mae_deg"]))
    print_table(
        ("Fitted on so101/train", "CPU s", "Error held out of train", "Error on validate"),
        ((label, f"{cpu:.0f}", f"{held:.3f}°", f"{deg:.3f}°") for label, cpu, held, deg in rows),
    )
    (_, their_s, _, their_deg), (_, our_s, _, our_deg) = rows
    is_met = their_s >= 3 * our_s and our_deg <= their_deg
    return verdict(f"three times as fast ({their_s / our_s:.1f}), with no more error", is_met)


def _write_cleaned(source: Path, target: Path) -> None:
    """BAM's processed logs: spikes bridged, the measured supply, the arm's mass, even steps."""
    target.mkdir()
    for case in load_cases(source, CaseMaker("pendulum")):
        recording = case.recording
        time_s, valid = recording.time_s, recording.valid[:, 0]
        steps_s = np.arange(0, time_s[-1], _BAM_STEP_S)
        columns = {
            "timestamp": steps_s,
            "position": np.interp(steps_s, time_s[valid], recording.position[valid, 0]),
            "speed": np.interp(steps_s, time_s[valid], recording.velocity[valid, 0]),
            "goal_position": np.interp(steps_s, time_s, recording.goal[:, 0]),
            "torque_enable": np.interp(steps_s, time_s, recording.torque_enabled[:, 0]) > 0.5,
        }
        rows = zip(*(column.tolist() for column in columns.values()), strict=True)
        log = dict(zip(("mass", "length", "arm_mass"), recording.pendulum, strict=True)) | {
            "kp": recording.settings[0].p[0],
            "vin": float(recording.supply_v[0]),
            "dt": _BAM_STEP_S,
            "entries": [dict(zip(columns, row, strict=True)) for row in rows],
        }
        (target / f"{recording.name}.json").write_text(json.dumps(log))


if __name__ == "__main__":
    sys.exit(main())
