"""The file that a probe leaves, to attach to a bug report."""

import contextlib
import itertools
import platform
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from so_bench import __version__
from so_bench.doctor.examine import Examination
from so_bench.doctor.probe.run import ProbeResult
from so_bench.doctor.probe.shaft import Sample
from so_bench.errors import FileError

FORMAT = 1


@contextlib.contextmanager
def new_report_file(folder: Path, source: str) -> Iterator[Path]:
    """Claim a name that no file has, before anything moves. It is given up if left empty."""
    for number in itertools.count(1):
        path = folder / f"so-bench-probe-{source}-{number}.json"
        try:
            path.touch(exist_ok=False)
            break
        except FileExistsError:
            continue
        except OSError as error:
            raise FileError(
                f"cannot write {path}: {error.strerror}. Run the probe from another folder"
            ) from None
    try:
        yield path
    finally:
        with contextlib.suppress(OSError):
            if not path.stat().st_size:
                path.unlink()


def summary(probe: ProbeResult) -> dict[str, Any]:
    return {
        "servo_id": probe.servo.servo_id,
        "joint": probe.servo.joint,
        "readings": {
            each.point: {"value": each.value, "evidence": each.evidence} for each in probe.readings
        },
        "stopped_by": probe.stopped_by,
        "not_restored": probe.not_restored,
        "faults_left": probe.faults_left,
    }


def full_report(found: Examination, probe: ProbeResult) -> dict[str, Any]:
    """The summary with the raw samples, so that others can check its conclusions."""
    return {
        "format": FORMAT,
        "source": found.source,
        "so_bench": __version__,
        "system": platform.platform(),
        "time": datetime.now(UTC).isoformat(timespec="seconds"),
        **summary(probe),
        "register_dump": list(probe.servo.table),
        "examination": found.as_json(),
        "trace_columns": Sample._fields,
        "traces": {name: samples for name, samples in probe.traces.items() if samples},
    }
