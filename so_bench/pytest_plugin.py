"""The pytest fixture `so_bench_rig`: virtual by default, and real with `--so-bench-port`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from so_bench.connection import Bench

_SOURCE, _STOP = pytest.StashKey[str](), pytest.StashKey[str]()


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("so_bench").addoption
    add("--so-bench-port", metavar="DEV", help="MOVE the real rig on this serial port.")
    add("--so-bench-rig", metavar="R", default="so101", help="The rig. Default: so101.")
    add("--so-bench-calibration", metavar="FILE", help="A LeRobot calibration file, or its id.")
    add("--so-bench-model", metavar="M", help="The shadow's model: a name or a file.")


@pytest.fixture
def so_bench_rig(request: pytest.FixtureRequest, tmp_path: Path) -> Iterator["Bench"]:
    """A rig at its ready pose. It records to `tmp_path / "so_bench_bag"`, and parks afterwards."""
    from so_bench.connection import StoppedError, connect  # slow, and few pytest runs use it

    option, stash = request.config.option, request.config.stash
    if option.so_bench_port and _STOP in stash:  # connecting again would clear the stop
        pytest.fail(f"not run, since in an earlier test the rig {stash[_STOP]}", pytrace=False)
    try:
        with connect(
            option.so_bench_rig,
            option.so_bench_port,
            out=tmp_path / "so_bench_bag",
            model=option.so_bench_model,
            calibration=option.so_bench_calibration,
            yes=True,
        ) as bench:
            request.node.user_properties.append(("so_bench_source", bench.source))
            stash[_SOURCE] = bench.source
            yield bench
    except StoppedError as error:
        stash[_STOP] = f"stopped ({error.cause})"
        raise
    for event in bench.events:
        if event.kind == "stop" and event.data["cause"] != "stop":  # not the test's own
            stash[_STOP] = event.text


def pytest_terminal_summary(
    terminalreporter: pytest.TerminalReporter, config: pytest.Config
) -> None:
    if config.stash.get(_SOURCE, None) == "virtual":
        terminalreporter.write_line("so_bench_rig was a VIRTUAL rig, not hardware")
