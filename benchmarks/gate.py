"""How often the gate is right about seeded virtual SO-101s. No ROS, and faster than real time.

Each rig gets a baseline from its own runs. Every run, those included, has each joint's friction
within ±10 %, the supply within ±0.2 V, and ticks up to 1 ms late.
"""

import argparse
import random
import sys
import time
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import NamedTuple

from simulated_sweep import simulate_sweep

from so_bench.gate.baseline import Baseline
from so_bench.gate.derive import derive_baseline
from so_bench.gate.judge import judge_trial
from so_bench.gate.rules import Rules
from so_bench.gate.trial import Trial
from so_bench.rig.load import load_rig
from so_bench.sweep.plan import load_sweep
from so_bench.virtual.unit import _DEVIATIONS

_RIG = load_rig("so101")
_ARM = [joint.name for joint in _RIG.joints if not joint.is_gripper]
_SUPPLIES_V = (7.4, 12.0)
_BASELINE_RUNS = 5
_LEAST_CAUGHT, _LEAST_NAMED = 0.95, 0.9


class Fault(NamedTuple):
    """`size` is what the first cause should report."""

    kind: str
    joint: str | None
    size: float


_HEALTHY = Fault("healthy", None, 0)
_FAULTS = (
    *(Fault("friction", joint, 1.5) for joint in _ARM),
    *(Fault("backlash", joint, 2.0) for joint in _ARM),
    Fault("payload", None, 50),
    Fault("supply", None, -1),
)


class Outcome(NamedTuple):
    """`size` is None unless the first cause was the right one."""

    fault: Fault
    word: str
    size: float | None
    simulated_s: float
    detail: str


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1, help="Picks every run's seed.")
    parser.add_argument("--rigs", type=int, default=5, help="Baselines, at 7.4 and 12 V in turn.")
    parser.add_argument("--healthy", type=int, default=10, help="Runs of each rig.")
    parser.add_argument("--faulty", type=int, default=2, help="Runs of each rig with each fault.")
    parser.add_argument("--jobs", type=int, default=2)
    options = parser.parse_args(argv)
    seeds = random.Random(options.seed)
    supplies_v = [_SUPPLIES_V[k % len(_SUPPLIES_V)] for k in range(options.rigs)]
    faults = [_HEALTHY] * options.healthy + list(_FAULTS) * options.faulty
    started_s = time.monotonic()
    with ProcessPoolExecutor(options.jobs) as pool:
        baselines = pool.map(_baseline, supplies_v, [seeds.getrandbits(30) for _ in supplies_v])
        runs = [
            pool.submit(_judge, baseline, supply_v, fault, seeds.getrandbits(30))
            for baseline, supply_v in zip(baselines, supplies_v, strict=True)
            for fault in faults
        ]
        outcomes = [run.result() for run in runs]
    is_met = _print(outcomes)
    print(
        f"{sum(each.simulated_s for each in outcomes):.0f} s of judged runs, and the baselines, "
        f"took {time.monotonic() - started_s:.0f} s (virtual rig, seed {options.seed})"
    )
    return int(not is_met)


def _run(supply_v: float, fault: Fault, seed: int) -> Trial:
    noise = random.Random(seed)
    faults = [f"friction,joint={j},scale={noise.uniform(0.9, 1.1)}" for j in _RIG.joint_names]
    supply_v += noise.uniform(-0.2, 0.2) + fault.size * (fault.kind == "supply")
    faults.append(f"supply,volts={supply_v}")
    if fault.kind == "friction":
        faults.append(f"friction,joint={fault.joint},scale={fault.size}")
    elif fault.kind == "backlash":
        own_deg = _DEVIATIONS[_RIG.joint_names.index(fault.joint or "")].backlash_deg
        faults.append(f"backlash,joint={fault.joint},deg={own_deg + fault.size}")
    elif fault.kind == "payload":
        faults.append(f"payload,kg={fault.size / 1000}")
    return Trial(simulate_sweep(_RIG, load_sweep("gate", _RIG), faults, seed=seed, jitter_s=0.001))


def _baseline(supply_v: float, seed: int) -> Baseline:
    trials = [_run(supply_v, _HEALTHY, seed + k) for k in range(_BASELINE_RUNS)]
    return derive_baseline(trials, lambda _: None)


def _judge(baseline: Baseline, supply_v: float, fault: Fault, seed: int) -> Outcome:
    trial = _run(supply_v, fault, seed)
    found = judge_trial(trial, Rules(baseline=baseline))
    first = found.causes[0] if found.causes else None
    size = first.size if first and (first.kind, first.joint) == fault[:2] else None
    said = [*found.problems, *(each.text for each in (*found.causes, *found.with_status("fail")))]
    detail = f"{supply_v:g} V, seed {seed}: {found.word}; {'; '.join(said[:3])}"
    return Outcome(fault, found.word, size, float(trial.time_s[-1]), detail)


def _print(outcomes: Sequence[Outcome]) -> bool:
    by_fault = defaultdict(list)
    for each in outcomes:
        by_fault[each.fault].append(each)
    healthy = by_fault.pop(_HEALTHY, [])
    alarms = [each for each in healthy if each.word != "pass"]
    print(f"false alarms: {len(alarms)} of {len(healthy)} healthy runs")
    print(f"{'fault':24}{'runs':>5}{'caught':>8}{'named':>7}  size: true, and found")
    is_met = not alarms
    for fault, runs in by_fault.items():
        caught = [each for each in runs if each.word == "fail"]
        sizes = [each.size for each in caught if each.size is not None]
        found = f"{min(sizes):.2f} to {max(sizes):.2f}" if sizes else "-"
        name = f"{fault.kind} {fault.joint or ''}"
        print(f"{name:24}{len(runs):5}{len(caught):8}{len(sizes):7}  {fault.size:g}, {found}")
        is_met &= len(caught) >= _LEAST_CAUGHT * len(runs) and len(sizes) >= _LEAST_NAMED * len(
            runs
        )
    wrong = (each for runs in by_fault.values() for each in runs if each.size is None)
    for each in (*alarms, *wrong):
        print(f"wrong on {each.fault.kind} {each.fault.joint or ''}: {each.detail}")
    return is_met


if __name__ == "__main__":
    sys.exit(main())
