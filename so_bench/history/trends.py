"""The signals of a rig that drift, and how to say so."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from so_bench.gate.signals import SIGNALS, Role
from so_bench.gate.verdict import quantity
from so_bench.history.drift import LEAST_RUNS, Drift, find_drift
from so_bench.history.rigs import RigRuns, Run, Signal
from so_bench.report.formatting import count


class Trend(NamedTuple):
    """`drift` counts its runs by their place in `runs`."""

    signal: Signal
    runs: list[Run]
    drift: Drift
    unit: str

    @property
    def has_failed(self) -> bool:
        latest = self.runs[-1].checks.get(self.signal)
        return latest is not None and latest.status == "fail"

    @property
    def runs_left(self) -> int:
        return 0 if self.has_failed else self.drift.runs_left

    @property
    def since(self) -> Run:
        return self.runs[self.drift.first]

    @property
    def headline(self) -> str:
        name = self.signal.label.removesuffix(", against the baseline")
        subject = f"On {self.signal.joint}, {name}" if self.signal.joint else f"The {name}"
        direction = "rising" if self.drift.per_run > 0 else "falling"
        outlook = f"with about {count(self.runs_left, 'run')} left before it fails"
        if not self.runs_left:
            outlook = "and has reached its limit" if self.has_failed else "and may fail next time"
        return f"{subject} is {direction}, {outlook}"

    @property
    def text(self) -> str:
        now, limit = (quantity(each, self.unit) for each in (self.drift.value, self.drift.limit))
        return f"{self.headline} (now {now}, limit {limit})"


def current_periods(rig: RigRuns) -> list[list[Run]]:
    """The comparable runs under the latest baseline, and under any that takes turns with it."""
    runs = [run for run in rig.runs if run.is_comparable]
    periods: dict[int, list[Run]] = {}
    for run in runs:
        periods.setdefault(run.period, []).append(run)
    recent = dict.fromkeys(run.period for run in reversed(runs[-LEAST_RUNS:]))
    return [
        periods[each]
        for each in recent
        if periods[each][-1].number >= periods[runs[-1].period][0].number
    ]


def find_trends(rig: RigRuns) -> list[Trend]:
    """The most urgent joint first. Friction, gain and backlash come before what they cause."""
    trends = [trend for runs in current_periods(rig) for trend in _trends(runs)]

    def urgency(trend: Trend) -> tuple[int, str, bool, int]:
        name, joint, _ = trend.signal
        soonest = min(each.runs_left for each in trends if each.signal.joint == joint)
        is_cause = name in SIGNALS and SIGNALS[name].is_fitted_change
        return soonest, joint or "", not is_cause, trend.runs_left

    return sorted(trends, key=urgency)


def _trends(runs: list[Run]) -> Iterator[Trend]:
    latest = {signal: check for run in runs for signal, check in run.checks.items()}
    for signal, check in latest.items():
        if _is_of_the_rig(signal.name):
            values = [run.checks[signal].value if signal in run.checks else None for run in runs]
            if drift := find_drift(np.array(values, dtype=float), check.min, check.max):
                yield Trend(signal, runs, drift, check.unit)


def _is_of_the_rig(name: str) -> bool:
    """The start and lateness tell of the room and the computer. Lost replies tell of a cable."""
    return name not in SIGNALS or SIGNALS[name].role == Role.RIG or name == "lost_percent"
