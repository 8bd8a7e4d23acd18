"""What a gate found."""

from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from so_bench.gate.limits import Status

GATE_FORMAT = 1

Word = Literal["pass", "fail", "error"]

_EXIT_CODES = {"pass": 0, "fail": 1, "error": 2}
_OPENINGS = {"pass": "PASS", "fail": "FAIL", "error": "COULD NOT TEST"}


@dataclass(frozen=True)
class Check:
    """One signal against its limit. An "error" says that the run cannot be judged."""

    name: str
    label: str
    joint: str | None
    recording: str
    status: Status
    value: float | None
    unit: str
    min: float | None
    max: float | None
    time_s: float | None  # since the recording's first sample
    text: str

    @property
    def limit(self) -> float | None:
        """The one that the value is nearer to."""
        given = [each for each in (self.max, self.min) if each is not None]
        return min(given, key=lambda each: abs(each - (self.value or 0)), default=None)


@dataclass(frozen=True)
class Cause:
    """A hypothesis that the recording supports."""

    kind: str
    joint: str | None
    size: float | None
    unit: str
    explains: float | None  # its share of the motion's change; None if it was read, not fitted
    recording: str
    text: str


@dataclass
class Findings:
    """Of one recording, or of several together."""

    checks: list[Check] = field(default_factory=list)
    causes: list[Cause] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)  # why it could not be tested
    not_tested: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    limits_used: list[str] = field(default_factory=list)  # files or defaults, highest rank first

    @property
    def word(self) -> Word:
        if self.problems or not self.checks:
            return "error"
        return "fail" if self.with_status("fail") else "pass"

    def with_status(self, status: Status) -> list[Check]:
        return [check for check in self.checks if check.status == status]

    def add(self, other: "Findings") -> None:
        self.checks += other.checks
        self.causes += other.causes
        for name in ("problems", "not_tested", "notes", "limits_used"):
            merged = dict.fromkeys(getattr(self, name) + getattr(other, name))
            setattr(self, name, list(merged))
        # The run and its bag tell of the same problem, the bag in more detail.
        told = self.problems
        self.problems = [a for a in told if not any(a != b and a in b for b in told)]


@dataclass
class Verdict(Findings):
    """The findings, and what they are about."""

    source: str = "hardware"
    rig: str = ""
    model: str = ""
    sweep: str | None = None
    limits: str | None = None
    baseline: str | None = None
    inputs: list[str] = field(default_factory=list)
    arguments: dict[str, Any] = field(default_factory=dict)

    @property
    def facts(self) -> dict[str, str]:
        """What was judged, and against what. Empty where there is none."""
        keys = ("source", "rig", "model", "sweep", "limits", "baseline")
        given = {key: getattr(self, key) or "" for key in keys}
        return given | {"limits_used": ", then ".join(self.limits_used)}

    @property
    def exit_code(self) -> int:
        return _EXIT_CODES[self.word]

    @property
    def headline(self) -> str:
        failed, marginal = self.with_status("fail"), self.with_status("marginal")
        opening = _OPENINGS[self.word] + (
            " (VIRTUAL rig, not hardware)" * (self.source == "virtual")
        )
        if self.word == "error":
            return f"{opening}: {self.problems[0] if self.problems else 'nothing was checked'}"
        if self.word == "pass":
            close = f", {len(marginal)} of them marginally" if marginal else ""
            return f"{opening}: all {len(self.checks)} checks hold{close}"
        cause = f"; likeliest cause: {self.causes[0].text}" if self.causes else ""
        return f"{opening}: {len(failed)} of {len(self.checks)} checks failed{cause}"

    def as_json(self) -> dict[str, Any]:
        summary = {
            "gate_format": GATE_FORMAT,
            "verdict": self.word,
            "exit_code": self.exit_code,
            "marginal": bool(self.with_status("marginal")),
            "headline": self.headline,
        }
        checks = [asdict(check) | {"limit": check.limit} for check in self.checks]
        error = {"error": self.problems[0]} if self.problems else {}
        return summary | asdict(self) | {"checks": checks} | error


def stop_label(cause: str) -> str:
    """Of the check for a guard's stop. A check's fields are gate.json's, and none is the cause."""
    return f"stop for {cause}"


def quantity(value: float, unit: str) -> str:
    text = f"{value:.3g}" if abs(value) < 1000 else f"{value:.0f}"
    return (
        f"× {text}" if unit == "×" else f"{text}{unit}" if unit == "°" else f"{text} {unit}".strip()
    )
