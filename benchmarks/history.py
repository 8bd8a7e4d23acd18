"""Whether `so-bench history` names a drift before the gate fails, and none on a steady rig.

Each night is a gate of the virtual SO-101 with a seed of its own and ticks up to 1 ms late, against
a baseline from five such runs. No ROS. A night takes some seconds, so each one's gate.json is kept
in FOLDER, and a second call makes only those that are missing. The history is looked at after every
night.

With --real, the nights are instead the cycles of a real SO-101's repeated motions. That arm never
rests between them, and its error does grow. So they are also shuffled, which keeps their real
scatter and leaves no drift.
"""

import argparse
import json
import random
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from gate_real import cycles, motions
from simulated_sweep import simulate_sweep

from so_bench.gate.derive import FEW_RUNS, derive_baseline
from so_bench.gate.judge import judge_trial
from so_bench.gate.rules import Rules
from so_bench.gate.stored import find_gates
from so_bench.gate.trial import Trial
from so_bench.gate.verdict import Verdict
from so_bench.history.drift import LEAST_RUNS
from so_bench.history.history import RigHistory
from so_bench.history.rigs import by_rig
from so_bench.rig.load import load_rig
from so_bench.saving import save
from so_bench.sweep.plan import load_sweep

_RIG = load_rig("so101")
_SUPPLIES_V = (7.4, 12.0)
_BASELINE_RUNS, _NIGHTS, _SHUFFLES = 5, 20, 20
_GROWTH = 1.02  # of friction, each night
_MOST_ALARMS = 0.05  # of the steady series


class Series(NamedTuple):
    """The nights of one rig. `worn` is the joint whose friction grows, if any does."""

    name: str
    supply_v: float
    scatter_percent: float
    worn: str | None = None


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("--seed", type=int, default=1, help="Picks every run's seed.")
    parser.add_argument("--steady", type=int, default=20, help="Series with no drift.")
    parser.add_argument("--worn", nargs="*", default=["elbow_flex"], help="A series a joint.")
    parser.add_argument(
        "--scatter", type=float, default=0, help="Friction's scatter between runs, in %%."
    )
    parser.add_argument("--real", type=Path, metavar="INPUT", help="A folder of real motions.")
    options = parser.parse_args(argv)
    if options.real:
        return _judge_real(list(_real_series(options.real, options.folder / "real")), options.seed)
    folder = options.folder / f"seed{options.seed}_scatter{options.scatter:g}"
    worn = [Series(f"worn_{joint}", 7.4, options.scatter, joint) for joint in options.worn]
    steady = [
        Series(f"steady{k}", _SUPPLIES_V[k % 2], options.scatter) for k in range(options.steady)
    ]
    are_named = [_is_named_in_time(_make_nights(series, folder), series.worn) for series in worn]
    alarms = _count_alarms((each.name, _looks(_make_nights(each, folder))) for each in steady)
    print(f"virtual rig, seed {options.seed}, friction scatter {options.scatter:g} %")
    return int(not all(are_named) or alarms > _MOST_ALARMS * len(steady))


def _looks(folder: Path, shuffler: random.Random | None = None) -> list[RigHistory]:
    """What the history says after each night."""
    (rig,) = by_rig(find_gates(folder)[0])
    runs = shuffler.sample(rig.runs, len(rig.runs)) if shuffler else rig.runs
    runs = [replace(run, number=night) for night, run in enumerate(runs, 1)]
    return [RigHistory.of(rig._replace(runs=runs[: run.number])) for run in runs]


def _judge_real(folders: list[Path], seed: int) -> int:
    print("as recorded:")
    _count_alarms((each.name, _looks(each)) for each in folders)
    print("shuffled:")
    shuffler, series = random.Random(seed), folders * _SHUFFLES
    alarms = _count_alarms((each.name, _looks(each, shuffler)) for each in series)
    return int(alarms > _MOST_ALARMS * len(series))


def _is_named_in_time(folder: Path, joint: str | None) -> bool:
    looks = _looks(folder)
    failed = next((run.number for run in looks[-1].runs if run.verdict.verdict == "fail"), None)
    named = {
        night: trend.runs_left
        for night, look in enumerate(looks, 1)
        for trend in look.trends
        if (trend.signal.name, trend.signal.joint) == ("friction_ratio", joint)
    }
    others = {trend.signal.joint for look in looks for trend in look.trends} - {joint, None}
    left = ", ".join(f"{night}: {runs}" for night, runs in named.items()) or "never named"
    print(f"{joint}: first fails in night {failed}; runs left, by night: {left}")
    print(f"  other joints named: {', '.join(sorted(map(str, others))) or 'none'}", flush=True)
    return bool(named) and (failed is None or min(named) < failed)


def _count_alarms(series: Iterable[tuple[str, list[RigHistory]]]) -> int:
    """The number of series that name any drift at any look."""
    at_the_end, at_any_look = [], []
    for name, looks in series:
        if first := next((look for look in looks if look.trends), None):
            print(f"{name}, night {len(first.runs)}: {first.trends[0].text}")
        at_the_end.append(bool(looks[-1].trends))
        at_any_look.append(any(look.trends for look in looks))
    print(
        f"of {len(at_the_end)} series, {sum(at_the_end)} name a drift after the last night, "
        f"and {sum(at_any_look)} after any night"
    )
    return sum(at_any_look)


def _run(series: Series, name: str, growth: float = 1) -> Trial:
    """`name` picks the seed."""
    noise, share = random.Random(name), series.scatter_percent / 100
    faults = [f"supply,volts={series.supply_v}"]
    for joint in _RIG.joint_names:
        scale = noise.uniform(1 - share, 1 + share) * (growth if joint == series.worn else 1)
        faults.append(f"friction,joint={joint},scale={scale}")
    sweep, seed = load_sweep("gate", _RIG), noise.getrandbits(30)
    return Trial(simulate_sweep(_RIG, sweep, faults, seed=seed, jitter_s=0.001))


def _rules(series: Series, folder: Path) -> Rules:
    path = folder / f"baseline_{series.supply_v:g}V.yaml"
    if not path.exists():
        trials = [_run(series, f"{folder.name} {path.name} {k}") for k in range(_BASELINE_RUNS)]
        save(path, derive_baseline(trials, lambda _: None).as_text(as_json=False))
    return Rules.load(None, path)


def _make_nights(series: Series, folder: Path) -> Path:
    rules = _rules(series, folder)
    for night in range(1, _NIGHTS + 1):
        path = folder / series.name / f"night{night}" / "gate.json"
        if not path.exists():
            name = f"{folder.name} {series.name} {night}"
            _gate(_run(series, name, _GROWTH ** (night - 1)), rules, path)
    return folder / series.name


def _real_series(given: Path, folder: Path) -> Iterator[Path]:
    """A motion's first cycles make a baseline, which judges the rest."""
    for runs in map(cycles, motions(given)):
        if len(runs) >= FEW_RUNS + LEAST_RUNS:
            own, good = folder / runs[0].motion.name, [run.trial() for run in runs[:FEW_RUNS]]
            rules = Rules(baseline=derive_baseline(good, lambda _: None), files=("baseline",))
            for night, run in enumerate(runs[FEW_RUNS:], 1):
                _gate(run.trial(), rules, own / f"night{night}" / "gate.json")
            yield own


def _gate(trial: Trial, rules: Rules, path: Path) -> None:
    verdict = Verdict(
        source=trial.recording.source,
        rig=trial.rig.name,
        model=trial.case.model.name,
        sweep=trial.sweep.name if trial.sweep else None,
        baseline=Path(rules.files[0]).name,
    )
    verdict.add(judge_trial(trial, rules))
    save(path, json.dumps(verdict.as_json(), indent=1) + "\n")


if __name__ == "__main__":
    sys.exit(main())
