"""The graph as a launch description. The launch files only say which graph."""

import dataclasses
from typing import Any

from launch.actions import EmitEvent, ExecuteProcess
from launch.events.process import ShutdownProcess
from launch_ros.actions import Node

from so_bench.errors import BenchError
from so_bench.ros.runtime.graph import SHUTDOWN_TIMEOUT_S, SOURCES, Graph, Process
from so_bench.ros.runtime.launch_include import COULD_NOT_RUN, Argument, Include, describe_launch
from so_bench.ros.runtime.option_help import HELP, STATED
from so_bench.ros.runtime.tap_options import tap_options
from so_bench.run_config import Mode, Options, configure

_OPTIONAL_EXIT_S = 6.0
# asyncio reports this for a process that exits just as it is signalled, and its own code is lost.
_LOST_CODE = 255
_FOLLOWING = ("out", "namespace", "network", "rerun", "rviz", "plotjuggler")
_COMMON = ("rig", "calibration", "model", *_FOLLOWING, "remote")
_DRIVING = (*_COMMON, "port", "rate", "yes", "seed", "fault", "adapter_latency", "realtime", "pin")
_ARGUMENTS = {
    "run": (*_DRIVING, "avoid_collisions"),
    "sweep": (*_DRIVING, "sweep"),
    "replay": (*_COMMON, "input", "index", *STATED),
    "shadow": ("rig", "calibration", "model", *_FOLLOWING, *STATED),
    "tap": (*_COMMON, "port", "link", "rate"),
    "follow": _FOLLOWING,
}
_NEEDED = {"replay": ("input",), "tap": ("rig", "port", "link"), "follow": ()}  # else the rig
_PROTECTING = ("calibration", "avoid_collisions")  # they limit where the arm goes
_TAP_HELP = {"port": "the servos' serial port", "rate": "polls per second while the bus is idle"}
_DEFAULTS: dict[str, Any] = {field.name: field.default for field in dataclasses.fields(Options)}


def describe(mode: Mode) -> Any:
    needed = _NEEDED.get(mode, ("rig",))
    texts = HELP | _TAP_HELP if mode == "tap" else HELP
    arguments = {
        name: Argument(_DEFAULTS[name], texts[name] + " (required)" * (name in needed))
        for name in _ARGUMENTS[mode]
    }

    def start(include: Include, values: dict[str, Any]) -> list[Any]:
        for name in needed:
            if not values[name]:
                raise BenchError(f"{name}:= is missing; it is {texts[name]}")
        values["namespace"] = include.namespace(values["namespace"])
        options = Options(mode, **values)
        graph = Graph(configure(tap_options(options) if mode == "tap" else options))
        return _Run(graph, include).actions

    return describe_launch(arguments, _PROTECTING, start)


def is_failure(node: str, exit_code: int) -> bool:
    """A run's result rests on its source and its bag, so only their codes must be known."""
    return exit_code != 0 and (exit_code != _LOST_CODE or node in (*SOURCES, "recorder"))


class _Run:
    """A graph's processes. They end together, and leave the rest of the launch running."""

    def __init__(self, graph: Graph, include: Include) -> None:
        self._graph, self._include = graph, include
        self._running = {self._action(process): process for process in graph.processes}
        self._failures: dict[str, int] = {}
        self.actions = list(self._running)

    def _action(self, process: Process) -> Any:
        shared = {
            "output": "screen",
            "on_exit": self._on_exit,
            "additional_env": self._graph.environment | self._include.environment,
            "sigterm_timeout": str(SHUTDOWN_TIMEOUT_S),  # the default 5 s would cut parking short
        }
        if process.is_optional:
            timeout = str(_OPTIONAL_EXIT_S / 2)
            shared |= {"sigterm_timeout": timeout, "sigkill_timeout": timeout}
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
            namespace=self._graph.config.namespace,
            **shared,
        )

    def _on_exit(self, event: Any, _context: Any) -> list[Any]:
        process = self._running.pop(event.action)
        has_failed = is_failure(process.name, event.returncode) and not process.is_optional
        if has_failed:
            self._failures[process.name] = event.returncode
        if not self._running:
            return self._end()
        is_essential = process.name in (*SOURCES, "virtual")
        is_last = all(each.is_optional for each in self._running.values())
        if has_failed or is_essential or is_last:
            stop = ShutdownProcess(process_matcher=lambda action: action in self._running)
            return [EmitEvent(event=stop)]
        return []

    def _end(self) -> list[Any]:
        self._graph.remove_files()
        if not (failures := list(self._failures.items())):
            return self._include.end()
        endings = "; ".join(f"{name} ended with code {code}" for name, code in failures)
        # Only the driver judges the rig. Any other failure means it could not be run.
        code = 1 if failures[0] == ("driver", 1) else COULD_NOT_RUN
        return self._include.end(
            code, f"the run in {self._graph.config.namespace} failed: {endings}"
        )
