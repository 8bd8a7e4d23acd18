"""The graph as a launch description. The launch files only say which graph."""

import dataclasses
import shlex
from typing import Any, Literal

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, ExecuteProcess, OpaqueFunction, Shutdown
from launch_ros.actions import Node

from so_bench.errors import BenchError
from so_bench.ros.runtime.graph import SHUTDOWN_TIMEOUT_S, SOURCES, Graph, Process
from so_bench.ros.runtime.launch_errors import COULD_NOT_RUN, Fail, check_names, failing
from so_bench.run_config import Options, configure

HELP = {
    "rig": "pendulum, so101, so100, a name from `so-bench setup`, or a rig file",
    "port": "the servos' serial port, or auto; empty for the virtual rig",
    "calibration": "a LeRobot calibration file or id",
    "sweep": "quick, gate, identify, a measurement such as step, or a sweep file",
    "rate": "ticks per second",
    "model": "stock, sts3215-7v4, sts3215-12v or a model file; empty follows the servos",
    "out": "the bag's folder; empty for a new one under bags/",
    "namespace": "the ROS namespace",
    "yes": "true lets real hardware move without `ros2 lifecycle set ... activate`",
    "avoid_collisions": "true stops a command short of the table or the arm; false only warns",
    "seed": "picks the virtual rig's noise",
    "fault": "faults of the virtual rig, separated by spaces",
    "adapter_latency": "ms, of the virtual rig's USB adapter",
    "realtime": "true gives the tick loop real-time priority, where permitted",
    "pin": "the CPU to keep the tick loop on; -1 for none",
    "input": "a recording",
    "index": "which recording, if the input holds several",
    "arm": "one arm of a two-arm data set, such as left",
    "supply": "volts, if the recording does not say; 0 for the model's nominal",
    "gains": "P,I,D, if the recording does not say",
    "network": "true opens the graph to the subnet, from where anyone can move the rig",
    "remote": "true leaves the shadow and the recorder to follow.launch.py on another host",
    "rviz": "true shows the rig and its shadow in rviz",
    "plotjuggler": "true plots each joint in PlotJuggler",
}
_OPTIONAL_EXIT_S = 6.0
_FOLLOWING = ("out", "namespace", "network", "rviz", "plotjuggler")
_COMMON = ("rig", "calibration", "model", *_FOLLOWING, "remote")
_DRIVING = (*_COMMON, "port", "rate", "yes", "seed", "fault", "adapter_latency", "realtime", "pin")
_ARGUMENTS = {
    "run": (*_DRIVING, "avoid_collisions"),
    "sweep": (*_DRIVING, "sweep"),
    "replay": (*_COMMON, "input", "index", "arm", "supply", "gains"),
    "follow": _FOLLOWING,
}
_DEFAULTS: dict[str, Any] = {field.name: field.default for field in dataclasses.fields(Options)}


def describe(mode: Literal["sweep", "run", "replay", "follow"]) -> Any:
    required = "input" if mode == "replay" else "rig"
    declarations = [
        # Even the required one has a default, or launch would report its absence with code 1.
        DeclareLaunchArgument(
            name,
            default_value=_as_text(_DEFAULTS[name]),
            description=HELP[name] + (" (required)" if name == required else ""),
        )
        for name in _ARGUMENTS[mode]
    ]

    def start(context: Any) -> list[Any]:
        check_names(context, _ARGUMENTS[mode])
        texts = context.launch_configurations
        fail = failing(context)
        try:
            values = {name: _from_text(name, texts[name]) for name in _ARGUMENTS[mode]}
            if values.get(required) == "":
                raise BenchError(f"{required}:= is missing; it is {HELP[required]}")
            graph = Graph(configure(Options(mode, **values)))
        except BenchError as error:
            fail(str(error), error.exit_code)
        failures: dict[str, int] = {}
        running = {process.name for process in graph.processes}
        return [_action(process, graph, running, failures, fail) for process in graph.processes]

    return LaunchDescription([*declarations, OpaqueFunction(function=start)])


def _as_text(default: object) -> str:
    return "" if default == () else str(default).lower()


def _from_text(name: str, text: str) -> Any:
    kind = type(_DEFAULTS[name])
    try:
        if kind is bool:
            return {"true": True, "false": False}[text.lower()]
        return tuple(shlex.split(text)) if kind is tuple else kind(text)
    except (KeyError, ValueError):
        raise BenchError(f"{name}:={text} is not valid; it is {HELP[name]}") from None


def _action(
    process: Process, graph: Graph, running: set[str], failures: dict[str, int], fail: Fail
) -> Any:
    def on_exit(event: Any, context: Any) -> list[Any]:
        running.discard(process.name)
        if not running:
            graph.remove_files()
        has_failed = event.returncode and not process.is_optional
        if has_failed:
            failures[process.name] = event.returncode
        if failures and not running:
            endings = "; ".join(f"{name} ended with code {code}" for name, code in failures.items())
            # Only the driver judges the rig. Any other failure means it could not be run.
            is_judged = next(iter(failures.items())) == ("driver", 1)
            fail(f"the run failed: {endings}", 1 if is_judged else COULD_NOT_RUN)
        is_essential = process.name in (*SOURCES, "virtual")
        is_last = all(each.is_optional for each in graph.processes if each.name in running)
        ends_run = (has_failed or is_essential or is_last) and not context.is_shutdown
        return [Shutdown(reason=f"{process.name} ended")] if ends_run else []

    shared = {
        "output": "screen",
        "on_exit": on_exit,
        "additional_env": graph.environment,
        "sigterm_timeout": str(SHUTDOWN_TIMEOUT_S),  # the default 5 s would cut the parking short
    }
    if process.is_optional:
        shared |= dict.fromkeys(("sigterm_timeout", "sigkill_timeout"), str(_OPTIONAL_EXIT_S / 2))
    if not process.is_node:
        return ExecuteProcess(cmd=process.command, name=process.name, **shared)
    executable, *arguments = process.command
    # Not LifecycleNode for the driver: launch would join the graph, and on every interface.
    return Node(
        executable=executable,
        arguments=arguments,
        ros_arguments=process.ros_arguments,
        name=process.name,
        exec_name=process.name,
        namespace=graph.config.namespace,
        **shared,
    )
