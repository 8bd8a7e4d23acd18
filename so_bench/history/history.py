"""A folder of gates, read and trended."""

import math
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from so_bench.errors import FileError
from so_bench.gate.stored import find_gates
from so_bench.history.drift import LEAST_RUNS
from so_bench.history.rigs import RigRuns, Run, by_rig
from so_bench.history.trends import Trend, current_periods, find_trends
from so_bench.report.formatting import count
from so_bench.report.gates import tally


@dataclass(frozen=True)
class RigHistory:
    """One rig's runs and drifts. `compared` are the runs that its latest run is compared with."""

    name: str
    runs: list[Run]
    compared: list[Run]
    trends: list[Trend]
    is_former: bool

    @classmethod
    def of(cls, rig: RigRuns) -> "RigHistory":
        compared = next(iter(current_periods(rig)), [])
        return cls(rig.name, rig.runs, compared, find_trends(rig), rig.is_former)

    @property
    def is_virtual(self) -> bool:
        return self.runs[0].verdict.source == "virtual"

    @property
    def has_enough_runs(self) -> bool:
        return len(self.compared) >= LEAST_RUNS

    @property
    def overview(self) -> str:
        virtual = " (VIRTUAL rig, not hardware)" * self.is_virtual
        told = tally([run.verdict for run in self.runs])
        return f"{self.name}{virtual}, {count(len(self.runs), 'run')}: {told}"

    @property
    def conclusion(self) -> str:
        if self.trends:
            return f"{count(len(self.trends), 'signal')} {_drift(len(self.trends))} towards a limit"
        first = self.compared[0] if self.compared else None
        since = (
            f" since the new {first.change} at run {first.number}" if first and first.change else ""
        )
        runs = count(len(self.compared), "complete run") + since
        if self.has_enough_runs:
            return f"No signal drifts towards a limit in the {runs}"
        return f"Too few runs for a trend: it takes {LEAST_RUNS}, and this rig has {runs}"

    @property
    def notes(self) -> list[str]:
        former = "Later gates of this name are of another rig, or of this one calibrated again."
        notes = [former] * self.is_former
        if changes := [
            f"a new {run.change} at run {run.number}" for run in self.runs if run.change
        ]:
            more = f" and {len(changes) - 5} earlier changes" * (len(changes) > 5)
            notes.append(f"Trends start again after {', '.join(changes[-5:])}{more}.")
        reasons = Counter(_why_left_out(run) for run in self.runs if not run.is_comparable)
        notes += [f"Trends leave out {count(n, 'run')} that {why}." for why, n in reasons.items()]
        return notes


@dataclass(frozen=True)
class History:
    """Every rig in a folder, the most urgent first. `unreadable` has a message for each file."""

    folder: Path
    rigs: list[RigHistory]
    unreadable: list[str]

    def as_json(self) -> dict[str, Any]:
        return {
            "rigs": [_rig_json(rig) for rig in self.rigs],
            "runs": [_run_json(rig, run) for rig in self.rigs for run in rig.runs],
            "trends": [_trend_json(rig, trend) for rig in self.rigs for trend in rig.trends],
            "unreadable": self.unreadable,
        }


def read_history(folder: Path) -> History:
    gates, unreadable = find_gates(folder)
    if not gates:
        problem = unreadable[0] if unreadable else f"{folder}: found no gate.json in it"
        raise FileError(f"{problem}; give the folder that holds the results of `so-bench gate`")
    rigs = [RigHistory.of(rig) for rig in by_rig(gates)]
    return History(folder, sorted(rigs, key=_urgency), unreadable)


def _urgency(rig: RigHistory) -> tuple[bool, bool, float, bool]:
    word = rig.runs[-1].verdict.verdict
    runs_left = min((each.runs_left for each in rig.trends), default=math.inf)
    return rig.is_former, word != "fail", runs_left, word != "error"


def _drift(signals: int) -> str:
    return "drifts" if signals == 1 else "drift"


def _why_left_out(run: Run) -> str:
    if run.is_copy:
        return "only repeated an earlier gate's values"
    return "could not test" if run.verdict.verdict == "error" else "the guard stopped"


def _rig_json(rig: RigHistory) -> dict[str, Any]:
    return {
        "rig": rig.name,
        "runs": len(rig.runs),
        "runs_compared": len(rig.compared),
        "has_enough_runs": rig.has_enough_runs,
        "conclusion": rig.conclusion,
        "notes": rig.notes,
    }


def _run_json(rig: RigHistory, run: Run) -> dict[str, Any]:
    stored = ("verdict", "marginal", "source", "time", "recorded", "commit", "rig_id", "baseline")
    own = {"rig": rig.name, "run": run.number, "name": run.gate.name, "file": str(run.gate.file)}
    own |= {key: getattr(run.verdict, key) for key in stored}
    return own | {"new": run.change or None, "headline": run.verdict.stored_headline}


def _trend_json(rig: RigHistory, trend: Trend) -> dict[str, Any]:
    return {
        "rig": rig.name,
        "signal": trend.signal.name,
        "joint": trend.signal.joint,
        "runs_left": trend.runs_left,
        "value": trend.drift.value,
        "change_per_run": trend.drift.per_run,
        "limit": trend.drift.limit,
        "unit": trend.unit,
        "since_run": trend.since.number,
        "text": trend.text,
    }
