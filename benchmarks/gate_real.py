"""The gate on a real SO-101's recordings: its false alarms, and the added faults that it catches.

`repeats` takes the cycles of a motion as repeated runs: three make a baseline, which judges the
rest. `varied` makes one baseline of all the training motions, which judges the other motions.
"""

import argparse
import itertools
import math
import os
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np

from so_bench.gate.derive import FEW_RUNS, derive_baseline
from so_bench.gate.judge import judge_trial
from so_bench.gate.rules import Rules
from so_bench.gate.trial import Trial
from so_bench.recording.case import CaseMaker
from so_bench.recording.importers.samples import from_samples
from so_bench.recording.inputs import find_inputs
from so_bench.recording.recording import Recording

_DATA = Path(os.environ.get("SO_BENCH_DATA") or Path(__file__).resolve().parents[2] / "shared/data")
_MAKER = CaseMaker("so101", model="sts3215-12v", supply_v=12)  # the default was fitted to this arm
_SAME_RAD = math.radians(0.1)  # goals this close are the same: about one count
_MOVING_RAD = math.radians(5)  # of travel in a run; a joint that stands still cannot lag
_LEAST_SAMPLES = 200  # in a run, which is 4 s; shorter cycles are joined
_ANCHORS = 8  # samples whose recurrences are tried as periods
HEALTHY = "as they are"


class Fault(NamedTuple):
    """What is added to one joint's readings: an `offset`, a `shift` from midway on, or a `lag`."""

    kind: str
    size: float  # degrees, or ms of lag
    joint: int


class Run(NamedTuple):
    """A stretch of a motion."""

    motion: Recording
    rows: slice

    def trial(self, fault: Fault | None = None) -> Trial:
        motion, rows = self
        time_s = motion.time_s[rows]
        position, velocity = motion.position[rows].copy(), motion.velocity[rows].copy()
        if fault and fault.kind == "lag":
            read_s = time_s - fault.size / 1000
            for late, read in ((position, motion.position), (velocity, motion.velocity)):
                late[:, fault.joint] = np.interp(read_s, motion.time_s, read[:, fault.joint])
        elif fault:
            first = len(time_s) // 2 if fault.kind == "shift" else 0
            position[first:, fault.joint] += math.radians(fault.size)
        about = f"{motion.name} from {time_s[0]:.0f} s", motion.path, motion.joint_names
        signals = {"velocity": velocity, "current": motion.current[rows]}
        run = from_samples(*about, time_s, motion.goal[rows], position, **signals)
        return Trial(_MAKER.make(run))

    def moves(self, joint: int) -> bool:
        return bool(np.ptp(self.motion.goal[self.rows, joint]) > _MOVING_RAD)


class Outcome(NamedTuple):
    """As it is, a run is flagged by any verdict but a pass. With a fault, its joint must fail."""

    group: str
    joint: str
    is_flagged: bool
    detail: str


def cycles(motion: Recording) -> list[Run]:
    """The longest stretch in which the goals repeat, cut into its cycles. It reads only goals."""
    goal, best = motion.goal, (0, 0, 0)
    moving = np.flatnonzero(np.abs(np.diff(goal, axis=0)).max(axis=1) > _SAME_RAD)
    periods = set()
    for anchor in moving[:: len(moving) // _ANCHORS + 1]:
        is_same = np.abs(goal - goal[anchor]).max(axis=1) < _SAME_RAD
        periods |= set(np.abs(np.flatnonzero(is_same) - anchor).tolist())
    for period in (each for each in periods if _LEAST_SAMPLES <= each <= len(goal) // FEW_RUNS):
        is_same = np.abs(goal[period:] - goal[:-period]).max(axis=1) < _SAME_RAD
        for first, end in np.flatnonzero(np.diff(np.r_[0, is_same, 0])).reshape(-1, 2):
            if np.ptp(goal[first : first + period], axis=0).max() > _MOVING_RAD:
                best = max(best, ((end - first) // period + 1, period, first))
    count, period, first = best
    return [Run(motion, slice(first + k * period, first + (k + 1) * period)) for k in range(count)]


def faults_of_repeats(judged: Sequence[Run]) -> Iterator[tuple[Run, Fault]]:
    """Each fault once on each joint, taking the runs in turn. Only 1° is tried on still joints."""
    runs = itertools.cycle(judged)
    for k in range(len(judged[0].motion.joint_names)):
        sign = (-1) ** k
        faults = [Fault("offset", 1, k), Fault("offset", -1, k), Fault("shift", sign, k)]
        if judged[0].moves(k):
            faults += [Fault("offset", sign * size, k) for size in (0.5, 0.75)]
            faults += [Fault("lag", size, k) for size in (10, 20, 40, 80, 160)]
        yield from ((next(runs), fault) for fault in faults)


def judge(
    good: Sequence[Run], judged: Sequence[Run], faulty: Iterable[tuple[Run, Fault]]
) -> list[Outcome]:
    rules = Rules(baseline=derive_baseline([run.trial() for run in good], lambda _: None))
    outcomes = []
    for run in judged:
        found = judge_trial(trial := run.trial(), rules)
        said = [*found.problems, *(check.text for check in found.with_status("fail"))]
        detail = "; ".join([trial.recording.name, *said])
        outcomes.append(Outcome(HEALTHY, "", found.word != "pass", detail))
    for run, fault in faulty:
        found = judge_trial(trial := run.trial(fault), rules)
        joint, unit = trial.rig.joint_names[fault.joint], " ms" if fault.kind == "lag" else "°"
        group = f"{fault.kind} {abs(fault.size):g}{unit}, "
        group += "moving" if run.moves(fault.joint) else "still"
        is_caught = any(check.joint == joint for check in found.with_status("fail"))
        outcomes.append(Outcome(group, joint, is_caught, f"{trial.recording.name}: {fault}"))
    return outcomes


def judge_repeats(runs: Sequence[Run]) -> list[Outcome]:
    return judge(runs[:FEW_RUNS], runs[FEW_RUNS:], faults_of_repeats(runs[FEW_RUNS:]))


def motions(folder: Path) -> list[Recording]:
    return [each for found in find_inputs([folder]) for each in found.read()]


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", choices=("repeats", "varied"))
    parser.add_argument("--judged", choices=("train", "validate"), default="validate")
    parser.add_argument("--jobs", type=int, default=2)
    options = parser.parse_args(argv)
    given = motions(_DATA / "so101" / options.judged)
    if options.runs == "repeats":
        repeats = [runs for runs in map(cycles, given) if len(runs) > FEW_RUNS]
        print("cycles:", *(f"{runs[0].motion.name} {len(runs)}" for runs in repeats), flush=True)
        with ProcessPoolExecutor(options.jobs) as pool:
            outcomes = [each for found in pool.map(judge_repeats, repeats) for each in found]
    else:
        good = [Run(motion, slice(None)) for motion in motions(_DATA / "so101" / "train")]
        judged = [Run(motion, slice(None)) for motion in given]
        shifts = [(run, Fault("shift", 2, k)) for run in judged for k in range(5)]  # not the jaw
        outcomes = judge(good, judged, shifts)
    _print(outcomes)
    return 0


def _print(outcomes: Sequence[Outcome]) -> None:
    for each in outcomes:
        if each.is_flagged == (each.group == HEALTHY):
            print("false alarm:" if each.is_flagged else "missed:", each.detail)
    for group in sorted({each.group for each in outcomes}):
        counts = defaultdict(list)
        for each in (each for each in outcomes if each.group == group):
            for name in dict.fromkeys(("", each.joint)):
                counts[name].append(each.is_flagged)
        told = (f"{name} {sum(own)}/{len(own)}" for name, own in counts.items())
        print(f"{group:22}flagged", *told)


if __name__ == "__main__":
    sys.exit(main())
