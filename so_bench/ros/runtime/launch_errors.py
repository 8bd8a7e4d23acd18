"""Mistyped arguments and exit codes, both of which `ros2 launch` ignores."""

import sys
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any, NoReturn

from launch.actions import IncludeLaunchDescription
from launch.logging import get_logger

from so_bench.errors import BenchError
from so_bench.files import unknown

COULD_NOT_RUN = 2

Fail = Callable[[str, int], NoReturn]

# What launch and launch_ros keep among the arguments.
_LAUNCHS_OWN = {
    "launch-prefix", "launch-prefix-filter", "sigterm_timeout", "sigkill_timeout", "emulate_tty",
    "global_params", "ros_namespace", "ros_remaps",
}  # fmt: skip


def check_names(context: Any, names: Collection[str]) -> None:
    """Refuse an argument that is not in `names`.

    A parent launch file shares all its arguments with us, and may use one that it has not
    declared. So under a parent, an argument that no file declares gets only a warning.
    """
    root = _root(context)
    declared = {each.name for each in root.get_launch_arguments()} if root else set()
    for name in sorted(context.launch_configurations.keys() - {*names, *declared, *_LAUNCHS_OWN}):
        problem = unknown("launch argument", name, names)
        if name == "use_sim_time":  # many people give it to every launch file
            get_logger("so_bench").info("use_sim_time is ignored: a run goes by the system clock")
        elif _has_parent(context):
            get_logger("so_bench").warning(f"ignoring the {problem}")
        else:
            leave(problem)


def leave(problem: str, code: int = COULD_NOT_RUN) -> NoReturn:
    """End `ros2 launch` at once with `code`. It turns any other exception into code 1."""
    print(f"error: {problem}", file=sys.stderr)
    raise SystemExit(code)


def failing(context: Any) -> Fail:
    """How to fail. Leaving at once would leave a parent launch file's processes running."""

    def shut_down(problem: str, _code: int) -> NoReturn:
        raise BenchError(problem)

    return shut_down if _has_parent(context) else leave


def _root(context: Any) -> Any:
    """All that is being launched. None if some later event has included us."""
    return getattr(context.locals.event, "launch_description", None)


def _has_parent(context: Any) -> bool:
    """`ros2 launch` wraps the file that it was given in a description that only includes it."""
    match getattr(_root(context), "entities", None):
        case [IncludeLaunchDescription(launch_description_source=source)]:
            return not Path(source.location).samefile(context.locals.current_launch_file_path)
    return True
