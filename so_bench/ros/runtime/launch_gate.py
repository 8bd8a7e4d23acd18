"""The gate as a launch description.

It starts `so-bench gate`, which starts the sweep's graph: one process must hold the rig's lock
from the first check to the verdict.
"""

import sys
from collections.abc import Mapping
from typing import Any

from launch.actions import ExecuteProcess

from so_bench.errors import BenchError
from so_bench.ros.runtime.graph import SHUTDOWN_TIMEOUT_S
from so_bench.ros.runtime.launch_include import COULD_NOT_RUN, Argument, Include, describe_launch
from so_bench.ros.runtime.option_help import HELP
from so_bench.run_config import DEFAULT_NAMESPACE

_SHARED = ("rig", "port", "calibration", "model", "namespace", "seed", "supply", "gains")
_TEXTS = {name: HELP[name] for name in _SHARED} | {
    "port": "the servos' serial port",
    "supply": "the supply in volts, if it was not recorded",
    "bag": "a recording to judge, instead of running the rig",
    "limits": "a limits file",
    "baseline": "a file from `so-bench baseline`",
    "sweep": "the sweep to run, of at most 60 s; empty for the baseline's, or gate",
    "rate": "ticks per second; empty for the baseline's, or 100",
    "pin": "the CPU to keep the tick loop on",
    "junit": "where to write the JUnit XML as well",
    "out": "the results' folder; empty for a new one under gates/",
}
_SWITCHES = {name: HELP[name] for name in ("rerun", "rviz", "plotjuggler", "realtime")} | {
    "virtual": "true tests a virtual rig: the gate's own, or the one behind port",
    "yes": "true lets real hardware move",
}
_NO_PART_IN_VERDICT = {"namespace", "out", "junit", "rerun", "rviz", "plotjuggler", "yes"}


def describe_gate() -> Any:
    arguments = {name: Argument("", text) for name, text in _TEXTS.items()}
    arguments |= {name: Argument(False, text) for name, text in _SWITCHES.items()}
    arguments["fault"] = Argument((), HELP["fault"])
    return describe_launch(arguments, arguments.keys() - _NO_PART_IN_VERDICT, _start)


def _start(include: Include, values: dict[str, Any]) -> list[Any]:
    def pass_on_verdict(event: Any, _context: Any) -> list[Any]:
        return include.end(event.returncode if event.returncode in (0, 1) else COULD_NOT_RUN)

    if values["port"] and not (values["yes"] or values["virtual"]):
        raise BenchError("a launch file cannot ask before the rig moves; give yes:=true")
    if not values["bag"]:  # which starts no node
        values["namespace"] = include.namespace(values["namespace"] or DEFAULT_NAMESPACE)
    gate = ExecuteProcess(
        cmd=[sys.executable, "-P", "-u", "-m", "so_bench.cli.main", "gate", *_flags(values)],
        name="gate",
        output="screen",
        additional_env=include.environment,
        on_exit=pass_on_verdict,
        sigterm_timeout=str(2 * SHUTDOWN_TIMEOUT_S),  # to park, and then to write the results
    )
    return [gate]


def _flags(values: Mapping[str, Any]) -> list[str]:
    flags = [f"--{name}={values[name]}" for name in _TEXTS if values[name]]
    flags += [f"--fault={each}" for each in values["fault"]]
    return flags + [f"--{name}" for name in _SWITCHES if values[name]]
