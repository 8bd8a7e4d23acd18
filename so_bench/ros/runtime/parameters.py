"""How a node receives the run's configuration."""

from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from rcl_interfaces.msg import ParameterDescriptor
from rclpy.node import Node

from so_bench.errors import BenchError
from so_bench.ros.runtime import dds
from so_bench.ros.runtime.option_help import HELP, STATED
from so_bench.ros.runtime.tap_options import tap_options
from so_bench.run_config import Mode, Options, RunConfig, configure

# Starts the ID of a run whose nodes were each started by hand. They join no other run.
MANUAL_RUN = "manual_"

_RIG = ("rig", "calibration", "model")
_TIMING = ("realtime", "pin")
# The mode in which each node checks its options, and the options that it uses.
_NODES: dict[str, tuple[Mode, tuple[str, ...]]] = {
    "driver": ("run", (*_RIG, "port", "rate", "sweep", "yes", "avoid_collisions", *_TIMING)),
    "tap": ("tap", (*_RIG, "port", "link", "rate")),
    "player": ("replay", (*_RIG, "input", "index", *STATED)),
    "bridge": ("shadow", (*_RIG, *STATED)),
    "sweep": ("follow", _TIMING),
    "shadow": ("follow", _TIMING),
    "recorder": ("follow", ("out", *_TIMING)),
    "view": ("follow", ("rerun", "rviz", "plotjuggler")),
}
_NEEDED = {
    "run": ("rig", "port"),
    "tap": ("rig", "port", "link"),
    "replay": ("input",),
    "shadow": ("rig",),
}
_HELP = HELP | {
    "config": "the file in which `so-bench` or a launch file passes on the whole run",
    "port": "the servos' serial port, auto, or the link of `so-bench virtual`",
    "sweep": f"{HELP['sweep']}; empty follows commands",
    "writer": "rosbag2 or mcap: the library that writes the bag",
}
_Value = TypeVar("_Value")


def receive_config(node: Node) -> RunConfig:
    """From the file that the parameter `config` names, or else from the node's own parameters."""
    if path := parameter(node, "config", ""):
        config = RunConfig.from_json(Path(path).read_text(encoding="utf-8"))
        _, names = _NODES.get(node.get_name(), ("", ()))
        shown = config.options if config.sweep else replace(config.options, sweep="")
        for name in names:  # so that `ros2 param` shows what is in force
            node.declare_parameter(
                name, getattr(shown, name), _describe(name), ignore_override=True
            )
        return config
    options = _declared_options(node)
    config = configure(tap_options(options) if options.mode == "tap" else options)
    return replace(config, run_id=config.run_id and MANUAL_RUN + config.run_id)


def parameter(node: Node, name: str, default: _Value) -> _Value:
    value = node.declare_parameter(name, default, _describe(name)).value
    kind: Any = type(default)
    if type(value) is not kind and (type(value), kind) != (int, float):  # `rate: 50` is 50.0
        raise BenchError(f"the parameter {name} takes a {kind.__name__}, got {value!r}")
    typed: _Value = kind(value)
    return typed


def _describe(name: str) -> Any:
    return ParameterDescriptor(description=_HELP[name], read_only=True, dynamic_typing=True)


def _declared_options(node: Node) -> Options:
    if node.get_name() not in _NODES:
        raise BenchError(
            f"the nodes find each other by name, so this one cannot be called {node.get_name()}; "
            "give each rig a namespace instead, with -r __ns:=/NAME"
        )
    mode, names = _NODES[node.get_name()]
    defaults = Options(mode, sweep="", network=dds.is_network_run())
    values = {name: parameter(node, name, getattr(defaults, name)) for name in names}
    for name in _NEEDED.get(mode, ()):
        if not values[name]:
            raise BenchError(f"the parameter {name} is missing; it is {_HELP[name]}")
    if namespace := node.get_namespace().strip("/"):  # it is part of the bag's default name
        values["namespace"] = namespace
    return replace(defaults, mode="sweep" if values.get("sweep") else mode, **values)
