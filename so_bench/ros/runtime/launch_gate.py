"""The gate as a launch description.

It starts `so-bench gate`, which starts the sweep's graph: one process must hold the rig's lock
from the first check to the verdict.
"""

import shlex
import sys
from collections.abc import Mapping
from typing import Any

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, ExecuteProcess, OpaqueFunction

from so_bench.ros.runtime.graph import SHUTDOWN_TIMEOUT_S
from so_bench.ros.runtime.launch_errors import COULD_NOT_RUN, check_names, leave
from so_bench.ros.runtime.launch_graph import HELP

_SHARED = ("rig", "port", "calibration", "model", "namespace", "seed", "fault", "supply", "gains")
_TEXTS = {name: HELP[name] for name in _SHARED} | {
    "port": "the servos' serial port",
    "supply": "volts, if the recording does not say",
    "bag": "a recording to judge, instead of running the rig",
    "limits": "a limits file",
    "baseline": "a file from `so-bench baseline`",
    "sweep": "at most 60 s; empty for the baseline's, or gate",
    "rate": "ticks per second; empty for the baseline's, or 100",
    "pin": "the CPU to keep the tick loop on",
    "junit": "where to write the JUnit XML as well",
    "out": "the results' folder; empty for a new one under gates/",
}
_SWITCHES = {name: HELP[name] for name in ("rviz", "plotjuggler", "realtime")} | {
    "virtual": "true tests a virtual rig: the gate's own, or the one behind port",
    "yes": "true lets real hardware move",
}


def describe_gate() -> Any:
    declarations = [
        DeclareLaunchArgument(name, default_value=default, description=text)
        for texts, default in ((_TEXTS, ""), (_SWITCHES, "false"))
        for name, text in texts.items()
    ]
    return LaunchDescription([*declarations, OpaqueFunction(function=_start)])


def _start(context: Any) -> list[Any]:
    check_names(context, [*_TEXTS, *_SWITCHES])
    command = [sys.executable, "-P", "-u", "-m", "so_bench.cli.main", "gate"]
    gate = ExecuteProcess(
        cmd=command + _flags(context.launch_configurations),
        name="gate",
        output="screen",
        on_exit=_pass_on_verdict,
        sigterm_timeout=str(2 * SHUTDOWN_TIMEOUT_S),  # to park, and then to write the results
    )
    return [gate]


def _flags(values: Mapping[str, str]) -> list[str]:
    flags = [f"--{name}={values[name]}" for name in _TEXTS if values[name] and name != "fault"]
    try:
        flags += [f"--fault={each}" for each in shlex.split(values["fault"])]
    except ValueError:
        leave(f"fault:={values['fault']} is not valid; it is {_TEXTS['fault']}")
    for name, text in _SWITCHES.items():
        if values[name].lower() not in ("true", "false"):
            leave(f"{name}:={values[name]} is not valid; {text}")
        flags += [f"--{name}"] * (values[name].lower() == "true")
    if values["port"] and not {"--yes", "--virtual"} & set(flags):
        leave("a launch file cannot ask before the rig moves; give yes:=true")
    return flags


def _pass_on_verdict(event: Any, _context: Any) -> None:
    # `ros2 launch` ignores its processes' codes, and turns any other exception into 1.
    if event.returncode:
        raise SystemExit(1 if event.returncode == 1 else COULD_NOT_RUN)
