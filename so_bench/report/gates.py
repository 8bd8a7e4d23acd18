"""The parts of a page that list several gates."""

from collections import Counter
from collections.abc import Sequence

from so_bench.gate.stored import StoredGate, tested_at
from so_bench.gate.verdict import StoredVerdict
from so_bench.report.blocks import Cell, Table, Tone
from so_bench.report.verdict import RunOf, headline_and_cause

BADGES = {"pass": "Pass", "marginal": "Marginal pass", "fail": "Fail", "error": "Could not test"}
_PAST = {"fail": "failed", "error": "could not test", "pass": "passed"}


def tone_of(verdict: StoredVerdict) -> Tone:
    return "marginal" if verdict.verdict == "pass" and verdict.marginal else verdict.verdict


def when(verdict: StoredVerdict) -> str:
    """In the local time zone. Empty if the gate did not store it."""
    return f"{time:%Y-%m-%d %H:%M}" if (time := tested_at(verdict)) else ""


def finding(verdict: StoredVerdict) -> str:
    """What a gate concluded, without the word that its badge shows."""
    return ". ".join(filter(None, headline_and_cause(verdict)))


def tally(verdicts: Sequence[StoredVerdict]) -> str:
    """Such as "2 failed, 18 passed"."""
    times = Counter(_PAST[each.verdict] for each in verdicts)
    return ", ".join(f"{times[word]:,} {word}" for word in _PAST.values() if times[word])


def gates_table(gates: Sequence[StoredGate], run_of: RunOf) -> Table:
    rows: list[list[Cell | str]] = [
        [
            Cell(BADGES[tone_of(verdict)], tone_of(verdict)),
            Cell(name, run=run_of(name)),
            verdict.rig,
            when(verdict),
            finding(verdict),
        ]
        for name, _, verdict in gates
    ]
    return Table("", ("Verdict", "Gate", "Rig", "Time", "Finding"), rows)
