"""What a check is given, and what it finds."""

from pathlib import Path
from typing import Any, NamedTuple

from so_bench.rig.rig import Rig


class Subject(NamedTuple):
    """A file under review. `keys` holds its top level in lower case, and is empty for XML."""

    path: Path
    keys: dict[str, Any]
    xml_root: str
    rig: Rig | None


class Finding(NamedTuple):
    """One fact about a file, with its remedy. Only a problem fails the file."""

    topic: str
    text: str
    is_problem: bool = True
    is_warning: bool = False  # the file can be used, but the results may be off

    @property
    def label(self) -> str:
        return "problem" if self.is_problem else "warning" if self.is_warning else "note"


class Review(NamedTuple):
    """The outcome for one file. With an `error` it could not be read, so it was not judged."""

    path: Path
    kind: str | None = None
    findings: tuple[Finding, ...] = ()
    error: str | None = None

    @property
    def exit_code(self) -> int:
        return 2 if self.error else int(any(finding.is_problem for finding in self.findings))

    @property
    def verdict(self) -> str:
        return ("ok", "failed", "unreadable")[self.exit_code]

    def as_json(self) -> dict[str, Any]:
        return {
            "path": str(self.path),
            "kind": self.kind,
            "verdict": self.verdict,
            "findings": [finding._asdict() for finding in self.findings],
            "error": self.error,
        }
