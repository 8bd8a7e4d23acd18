"""One use of one of our launch files, whether `ros2 launch` or a parent launch file includes it.

launch shares all arguments between a parent and what it includes, and ignores exit codes.
"""

import asyncio
import inspect
import shlex
import sys
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from launch import LaunchDescription, LaunchService
from launch.actions import (
    DeclareLaunchArgument,
    GroupAction,
    IncludeLaunchDescription,
    OpaqueFunction,
    Shutdown,
)
from launch.logging import get_logger
from launch.utilities import normalize_to_list_of_substitutions, perform_substitutions
from launch_ros.utilities import prefix_namespace

from so_bench.errors import BenchError
from so_bench.files import unknown

COULD_NOT_RUN = 2

# What launch and launch_ros keep among the arguments.
_LAUNCHS_OWN = {
    "launch-prefix", "launch-prefix-filter", "sigterm_timeout", "sigkill_timeout", "emulate_tty",
    "global_params", "ros_namespace", "ros_remaps",
}  # fmt: skip


class Argument(NamedTuple):
    """A launch argument. Its text is converted to the type of `default`."""

    default: Any
    help: str

    @property
    def default_text(self) -> str:
        return "" if self.default == () else str(self.default).lower()

    def parse(self, name: str, text: str) -> Any:
        kind = type(self.default)
        try:
            if kind is bool:
                return {"true": True, "false": False}[text.lower()]
            return tuple(shlex.split(text)) if kind is tuple else kind(text)
        except (KeyError, ValueError):
            raise BenchError(f"{name}:={text} is not valid; it is {self.help}") from None


_REQUIRED = Argument(False, "true shuts down a launch file that includes this one when it ends")


class Include:
    """The arguments that were passed to us, and the way to end without harm to a parent."""

    def __init__(self, context: Any) -> None:
        self._context = context
        self._action = _running_include()
        # `ros2 launch` wraps the file that it was given in a description that only includes it.
        root = getattr(context.locals.event, "launch_description", None)
        self._has_parent = getattr(root, "entities", None) != [self._action]
        self._is_required = False

    def read(self, arguments: Mapping[str, Argument]) -> dict[str, Any]:
        """Only what the include itself passes counts. A parent's `port` may be another device's."""
        texts, logger = self._context.launch_configurations, get_logger("so_bench")
        passed = {
            perform_substitutions(self._context, normalize_to_list_of_substitutions(name))
            for name, _ in getattr(self._action, "launch_arguments", ())
        }
        if "required" in passed:
            self._is_required = _REQUIRED.parse("required", texts["required"])
        for name in sorted(passed - {*arguments, *_LAUNCHS_OWN, "required"}):
            problem = unknown("launch argument", name, arguments)
            if name == "use_sim_time":  # many people give it to every launch file
                logger.info("use_sim_time is ignored: a run goes by the system clock")
            elif self._has_parent:  # which may pass on all that it has
                logger.warning(f"ignoring the {problem}")
            else:
                raise BenchError(problem)
        if inherited := sorted(texts.keys() & arguments.keys() - passed):
            logger.info(f"ignoring {', '.join(inherited)}, which this include does not pass")
        return {
            name: each.parse(name, texts[name]) if name in passed else each.default
            for name, each in arguments.items()
        }

    def namespace(self, name: str) -> str:
        """`name` under any `push_ros_namespace`, unless it is absolute."""
        return str(prefix_namespace(self._context.launch_configurations.get("ros_namespace"), name))

    def end(self, code: int = 0, problem: str = "") -> list[Any]:
        """Call it once our processes have ended, and give launch the actions that it returns."""
        if problem:
            print(f"error: {problem}", file=sys.stderr)
        if code:
            _exit_after_launch(code)
        shuts_down = self._is_required and not self._context.is_shutdown
        return [Shutdown(reason="a required so_bench run ended")] if shuts_down else []


def describe_launch(
    arguments: Mapping[str, Argument], start: Callable[[Include, dict[str, Any]], list[Any]]
) -> Any:
    """`start` turns the arguments' values into actions, or raises BenchError."""

    def begin(context: Any) -> list[Any]:
        include = Include(context)
        try:
            return start(include, include.read(arguments))
        except BenchError as error:
            return include.end(error.exit_code, str(error))

    # Each has a default, or launch would report its absence with code 1.
    declarations = [
        DeclareLaunchArgument(name, default_value=each.default_text, description=each.help)
        for name, each in {**arguments, "required": _REQUIRED}.items()
    ]
    # The group keeps our defaults from becoming the parent's.
    return LaunchDescription([GroupAction(declarations), OpaqueFunction(function=begin)])


def _running_include() -> Any:
    """The innermost one. launch's context does not name it, but launch visits actions recursively.

    A search of the description would miss those that a function or an event handler returns.
    """
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        for value in frame.f_locals.values():
            if isinstance(value, IncludeLaunchDescription):
                return value
    return None


def _exit_after_launch(code: int) -> None:
    """Exiting now would orphan a parent's processes, and launch turns any exception into code 1."""
    for task in asyncio.all_tasks():
        if getattr(task.get_coro(), "__qualname__", "") == LaunchService.run_async.__qualname__:
            task.add_done_callback(lambda _: sys.exit(code))
