"""What a gate found, and gate.json, which stores it."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Annotated, Any, Literal

from pydantic import Field, RootModel

from so_bench.errors import FileError
from so_bench.files import parse
from so_bench.recording.run_info import Source

GATE_FORMAT = 1

Status = Literal["pass", "marginal", "fail", "error"]
Word = Literal["pass", "fail", "error"]

_EXIT_CODES = {"pass": 0, "fail": 1, "error": 2}
_OPENINGS = {"pass": "PASS", "fail": "FAIL", "error": "COULD NOT TEST"}
_ONLY_IF_KNOWN = ("time", "recorded", "commit", "rig_id", "model_id", "baseline_id")


@dataclass(frozen=True)
class Check:
    """One signal against its limit. The status "error" means that the run cannot be judged."""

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
        """Whichever of `min` and `max` the value is nearer to."""
        given = [each for each in (self.max, self.min) if each is not None]
        return min(given, key=lambda each: abs(each - (self.value or 0)), default=None)


@dataclass(frozen=True)
class Cause:
    """A possible reason for a failure, which the recording supports."""

    kind: str
    joint: str | None = None
    size: float | None = None
    unit: str = ""
    explains: float | None = None  # its share of the change in motion; None if it was not fitted
    recording: str = ""
    text: str = ""


@dataclass
class Findings:
    """The checks and causes of one recording, or of several together."""

    checks: list[Check] = field(default_factory=list)
    causes: list[Cause] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)  # why it could not be tested
    not_tested: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    limits_used: list[str] = field(default_factory=list)  # files or defaults, highest rank first
    rig_id: str | None = None  # a digest of its design and calibration
    model_id: str | None = None  # a digest, since a new fit may keep the name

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
        self.rig_id, self.model_id = other.rig_id or self.rig_id, other.model_id or self.model_id
        for name in ("problems", "not_tested", "notes", "limits_used"):
            merged = dict.fromkeys(getattr(self, name) + getattr(other, name))
            setattr(self, name, list(merged))
        # A live run and its bag may report the same problem. Keep the longer wording.
        told = self.problems
        self.problems = [a for a in told if not any(a != b and a in b for b in told)]


@dataclass
class Verdict(Findings):
    """A gate's findings, with what it judged and against what."""

    source: str = "hardware"
    rig: str = ""
    model: str = ""
    sweep: str | None = None
    limits: str | None = None
    baseline: str | None = None
    inputs: list[str] = field(default_factory=list)
    arguments: dict[str, Any] = field(default_factory=dict)
    time: str | None = None  # when the gate began, in ISO 8601
    recorded: str | None = None  # when the first of its bags began
    commit: str | None = None  # the user's, and not so_bench's
    baseline_id: str | None = None  # a digest that edited limits do not change

    @property
    def facts(self) -> dict[str, str]:
        """What was judged, and against what, as text. Empty where there is none."""
        keys = ("source", "rig", "model", "sweep", "limits", "baseline", "time", "commit")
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
        content = summary | asdict(self) | {"checks": checks} | error
        return {key: each for key, each in content.items() if each or key not in _ONLY_IF_KNOWN}


@dataclass(kw_only=True)
class StoredVerdict(Verdict):
    """A verdict read from gate.json, with the conclusion that the gate drew at the time."""

    source: Source = field()
    verdict: Word
    marginal: bool = False
    stored_headline: Annotated[str, Field(alias="headline")]


def parse_verdict(content: Mapping[str, Any], origin: object) -> StoredVerdict:
    """Reads gate.json's content. Keys that a later release adds are ignored."""
    if (found := content.get("gate_format")) != GATE_FORMAT:
        raise FileError(
            f"{origin}: gate_format is {found!r:.20}, and this so_bench reads {GATE_FORMAT}; "
            "upgrade so_bench"
        )
    return parse(RootModel[StoredVerdict], content, origin).root


def stop_label(cause: str) -> str:
    """The label of the check that reports a guard's stop. Only the label holds the `cause`."""
    return f"stop for {cause}"


def quantity(value: float, unit: str) -> str:
    """A value and its unit as a gate words them: "× 1.5", "0.8°" or "7.4 V"."""
    text = f"{value:.3g}" if abs(value) < 1000 else f"{value:.0f}"
    return {"×": f"× {text}", "°": f"{text}°", "": text}.get(unit, f"{text} {unit}")
