"""Where a gate's results go: its folder, and a JUnit file."""

import contextlib
import json
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from so_bench.errors import BenchError
from so_bench.files import read_text
from so_bench.gate.junit import junit_xml
from so_bench.gate.request import GateRequest
from so_bench.gate.summary import summary_markdown
from so_bench.gate.verdict import Verdict
from so_bench.recording.case import Case
from so_bench.saving import save

BAG = "bag"
VERDICT_FILE = "gate.json"

GatePage = Callable[[dict[str, Any], list[Case]], str]  # from gate.json and the cases, to HTML


def usable_junit(path: Path | None) -> Path | None:
    """Refuses to overwrite another kind of file, such as a baseline given by mistake."""
    is_full = path is not None and path.is_file() and path.stat().st_size
    if path is not None and is_full and "<testsuite" not in read_text(path, 2**12, head=True):
        raise BenchError(f"{path} exists and is no JUnit file; give --junit another name")
    return path


def usable_folder(folder: Path | None) -> Path | None:
    """Refuses a folder that holds an earlier run, whose results belong with its bag."""
    if folder is None:
        return None
    if (folder / BAG).exists():
        raise BenchError(f"{folder} holds an earlier gate's bag; give --out a new folder")
    if folder.exists() and not folder.is_dir():
        raise BenchError(f"{folder} is a file; --out takes a folder")
    return folder


def default_folder(request: GateRequest) -> Path:
    words = [Path(request.run.rig).stem, *["virtual"] * request.virtual]
    stem = "_".join([*words, time.strftime("%Y%m%d_%H%M%S")])
    for count in range(1000):  # two gates may start in the same second
        folder = Path("gates", f"{stem}_{count}" if count else stem)
        try:
            folder.mkdir(parents=True)
        except FileExistsError:
            continue
        except OSError as error:
            raise BenchError(f"cannot write {folder}: {error.strerror}; give --out") from None
        break
    return folder


def leave_results(
    verdict: Verdict, cases: list[Case], folder: Path | None, junit: Path | None, page: GatePage
) -> None:
    """If one file cannot be written, the verdict becomes an error, and the others say so."""
    writers: dict[Path, Callable[[], str]] = {}
    if folder is not None:
        writers = {
            folder / VERDICT_FILE: lambda: json.dumps(verdict.as_json(), indent=1) + "\n",
            folder / "summary.md": lambda: summary_markdown(verdict),
            folder / "junit.xml": lambda: junit_xml(verdict),
        }
    if junit is not None:
        writers[junit] = lambda: junit_xml(verdict)
    if folder is not None:
        # Last, since it is slow, and CI soon kills a job.
        writers[folder / "report.html"] = lambda: page(verdict.as_json(), cases)
    for path, writer in writers.items():
        try:
            save(path, writer())
        except Exception as error:  # noqa: BLE001 (a crash would exit with 1, and blame the rig)
            is_known = isinstance(error, BenchError)
            verdict.problems.append(str(error) if is_known else f"cannot write {path}: {error!r}")
            others = {each: own for each, own in writers.items() if each != path}
            for other, own in others.items():
                with contextlib.suppress(Exception):
                    save(other, own())
            return
