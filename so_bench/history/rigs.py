"""Sorts gates by rig, and tells which of a rig's runs may be compared."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePath
from typing import NamedTuple

from so_bench.gate.signals import SIGNALS, Key
from so_bench.gate.stored import StoredGate, oldest_first, tested_at
from so_bench.gate.verdict import Check, StoredVerdict

_NOT_SIGNALS = ("stop", "setting")


class Signal(NamedTuple):
    """A gate's check, apart from its result. Only `label` tells two arrivals apart."""

    name: str
    joint: str | None
    label: str


@dataclass
class Run:
    """One gate of a rig. Runs of the same `period` share their baseline, model and sweep."""

    gate: StoredGate
    number: int  # from 1
    period: int
    change: str  # what is new since the last run that was tested, such as "baseline"
    is_copy: bool  # of an earlier gate, as when a file was copied or a bag judged twice

    @property
    def verdict(self) -> StoredVerdict:
        return self.gate.verdict

    @property
    def is_comparable(self) -> bool:
        """Whether it is a whole run that can be trusted. The guard's stop leaves part of one."""
        is_stopped = any(check.name == "stop" for check in self.verdict.checks)
        return self.verdict.verdict != "error" and not is_stopped and not self.is_copy

    @cached_property
    def checks(self) -> dict[Signal, Check]:
        """Those with a value. Of several recordings, the one that is nearest to failing."""
        checks: dict[Signal, Check] = {}
        for check in self.verdict.checks:
            numbers = (check.value, check.min or 0, check.max or 0)
            is_known = all(each is not None and math.isfinite(each) for each in numbers)
            if is_known and check.name not in _NOT_SIGNALS:
                label = SIGNALS[check.name].label if check.name in SIGNALS else check.label
                signal = Signal(check.name, check.joint, label)
                checks[signal] = min(checks.get(signal, check), check, key=_margin)
        return checks


class RigRuns(NamedTuple):
    """The gates of one rig, oldest first. `name` differs from every other rig's."""

    name: str
    runs: list[Run]
    is_former: bool  # a rig of the same name, but another calibration, began after its last run


class _Label(NamedTuple):
    """What every gate.json says about its rig."""

    name: str
    is_virtual: bool
    arm: str


def by_rig(gates: Sequence[StoredGate]) -> list[RigRuns]:
    """A gate with no `rig_id` joins the rig of the same name, if there is only one it can be."""
    known = defaultdict(list)
    for gate in gates:
        if gate.verdict.rig_id:
            known[_label(gate.verdict)].append(gate.verdict)
    groups = defaultdict(list)
    for gate in gates:
        label = _label(gate.verdict)
        groups[label, gate.verdict.rig_id or _likely_id(gate.verdict, known[label])].append(gate)
    groups.update({key: oldest_first(own) for key, own in groups.items()})
    rigs = []
    for (label, rig_id), own in sorted(groups.items()):
        ended = tested_at(own[-1].verdict)
        firsts = [each[0].verdict for (other, _), each in groups.items() if other == label]
        starts = filter(None, (tested_at(first) for first in firsts if first.rig_id))
        is_former = ended is not None and any(start > ended for start in starts)
        others = [other for other, _ in groups if other.name == label.name]
        details = [
            "virtual" if label.is_virtual and not all(o.is_virtual for o in others) else "",
            label.arm,
            (rig_id[:12] or "unidentified") if others.count(label) > 1 else "",
        ]
        detail = ", ".join(filter(None, details))
        name = f"{label.name} ({detail})" if detail else label.name
        rigs.append(RigRuns(name, _runs(own), is_former))
    return rigs


def _label(verdict: StoredVerdict) -> _Label:
    name, given = verdict.rig, PurePath(str(verdict.arguments.get("rig") or ""))
    if name == verdict.arguments.get("rig") and given.suffix in (".yaml", ".yml"):
        name = given.stem  # the gate ended before it read the file
    if name == given.stem == "rig":
        name = given.parent.name or name  # rigs/arm_a/rig.yaml
    arm = str(verdict.arguments.get("arm") or "")
    return _Label(name or "unknown rig", verdict.source == "virtual", arm)


def _likely_id(verdict: StoredVerdict, namesakes: list[StoredVerdict]) -> str:
    calibration = str(verdict.arguments.get("calibration") or "")
    alike = [each for each in namesakes if (each.arguments.get("calibration") or "") == calibration]
    for candidates in (alike, [each for each in alike if each.baseline == verdict.baseline]):
        if len(ids := {each.rig_id for each in candidates}) == 1:
            return ids.pop() or ""
    return PurePath(calibration).stem


def _runs(gates: list[StoredGate]) -> list[Run]:
    runs: list[Run] = []
    latest: list[StoredVerdict] = []  # of each period
    period, seen = 0, set()
    for number, gate in enumerate(gates, 1):
        verdict, change = gate.verdict, ""
        if verdict.verdict != "error":  # those may not have read their baseline
            if latest and (change := _change(latest[period], verdict)):
                same = (k for k, each in enumerate(latest) if not _change(each, verdict))
                period = next(same, len(latest))
            latest[period : period + 1] = [verdict]
        values = tuple((check.name, check.joint, check.value) for check in verdict.checks)
        content = verdict.recorded or verdict.time, values
        runs.append(Run(gate, number, period, change, bool(verdict.time) and content in seen))
        seen.add(content)
    return runs


def _change(old: StoredVerdict, new: StoredVerdict) -> str:
    has_model_ids = old.model_id and new.model_id
    if not _have_the_same_baseline(old, new):
        return "baseline"
    if old.model_id != new.model_id if has_model_ids else old.model != new.model:
        return "model"
    return "sweep" if old.sweep != new.sweep else ""


def _have_the_same_baseline(old: StoredVerdict, new: StoredVerdict) -> bool:
    if old.baseline_id and new.baseline_id:
        return old.baseline_id == new.baseline_id
    if PurePath(old.baseline or "").name != PurePath(new.baseline or "").name:
        return False
    # An older file has no digest. But a new baseline moves most limits, and an edit only a few.
    was, now = _baseline_limits(old), _baseline_limits(new)
    are_equal = [was[key] == now[key] for key in was.keys() & now.keys()]
    return 2 * sum(are_equal) >= len(are_equal)


def _baseline_limits(verdict: StoredVerdict) -> dict[Key, tuple[float | None, float | None]]:
    checks = (c for c in verdict.checks if c.name in SIGNALS and SIGNALS[c.name].needs_baseline)
    return {Key(check.name, check.joint): (check.min, check.max) for check in checks}


def _margin(check: Check) -> float:
    value = check.value or 0.0
    below = math.inf if check.max is None else check.max - value
    return min(below, math.inf if check.min is None else value - check.min)
