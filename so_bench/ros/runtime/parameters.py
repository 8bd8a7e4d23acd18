"""How a node receives the run's configuration."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, TypeVar

from rcl_interfaces.msg import ParameterDescriptor
from rclpy.node import Node

from so_bench.errors import BenchError
from so_bench.run_config import Mode, Options, RunConfig, configure

_MODE_OF_SOURCE: dict[str, Mode] = {"driver": "run", "player": "replay", "tap": "tap"}
_Value = TypeVar("_Value")


def receive_config(node: Node) -> RunConfig:
    """From the file that the parameter `config` names.

    A node that is started by hand takes `run_id` and the run's options as parameters instead.
    """
    if path := parameter(node, "config", ""):
        return RunConfig.from_json(Path(path).read_text(encoding="utf-8"))
    mode = _MODE_OF_SOURCE.get(node.get_name(), "follow")
    values = {
        name: parameter(node, name, default)
        for name, default in asdict(Options(mode, sweep="")).items()
        if name not in ("mode", "fault")
    }
    if mode == "run" and not values["port"]:
        raise BenchError("a driver that is started by hand needs the parameter port")
    options = Options.of("sweep" if mode == "run" and values["sweep"] else mode, values)
    return replace(configure(options), run_id=parameter(node, "run_id", ""))


def parameter(node: Node, name: str, default: _Value) -> _Value:
    descriptor = ParameterDescriptor(read_only=True, dynamic_typing=True)
    value = node.declare_parameter(name, default, descriptor).value
    kind: Any = type(default)
    if type(value) is not kind and (type(value), kind) != (int, float):  # `rate: 50` is 50.0
        raise BenchError(f"the parameter {name} takes a {kind.__name__}, got {value!r}")
    typed: _Value = kind(value)
    return typed
