"""One use of one of our launch files, whether `ros2 launch` or a parent launch file includes it.

launch shares all arguments between a parent and what it includes, and ignores exit codes.
"""

import shlex
import sys
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any, NamedTuple

from launch import LaunchDescription
from launch.actions import (
    DeclareLaunchArgument,
    GroupAction,
    IncludeLaunchDescription,
    OpaqueFunction,
    Shutdown,
)
from launch.event_handlers import OnShutdown
from launch.logging import get_logger
from launch.utilities import normalize_to_list_of_substitutions, perform_substitutions
from launch_ros.utilities import prefix_namespace

from so_bench.errors import BenchError
from so_bench.files import unknown
from so_bench.ros.runtime.launch_interrupts import FORWARDED_VARIABLE

COULD_NOT_RUN = 2

# What launch and launch_ros keep among the arguments.
_LAUNCHS_OWN = {
    "launch-prefix", "launch-prefix-filter", "sigterm_timeout", "sigkill_timeout", "emulate_tty",
    "global_params", "ros_namespace", "ros_remaps",
}  # fmt: skip


class Argument(NamedTuple):
    """A launch argument. Its text is converted to the type of `default`, which no text means."""

    default: Any
    help: str

    @property
    def default_text(self) -> str:
        return "" if self.default == () else str(self.default).lower()

    def parse(self, name: str, text: str) -> Any:
        if not text:
            return self.default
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

    def __init__(self, context: Any, description: Any) -> None:
        self._context = context
        root = getattr(context.locals.event, "launch_description", LaunchDescription())
        # launch does not name the running include, and shows none that a function returns.
        includes = [
            entity
            for entity in _walk(root)
            if isinstance(entity, IncludeLaunchDescription)
            and description in entity.get_sub_entities()
        ]
        self._action = includes[0] if len(includes) == 1 else None
        # `ros2 launch` wraps the file that it was given in a description that only includes it.
        self._has_parent = root.entities != [self._action]
        self._is_required = False

    def read(self, arguments: Mapping[str, Argument], decisive: Collection[str]) -> dict[str, Any]:
        """Only what the include passes counts: a parent's `port` may be another device's.

        To ignore one that is `decisive` may be as wrong as to take it, so it is refused.
        """
        texts, logger = self._context.launch_configurations, get_logger("so_bench")
        known = {**arguments, "required": _REQUIRED}
        in_scope = {
            name
            for name, each in known.items()
            if texts.get(name, "") not in ("", each.default_text)
        }
        passed = self._passed(known) if self._action else in_scope
        if "required" in passed:
            self._is_required = _REQUIRED.parse("required", texts["required"])
        if not self._action:
            self._take_unseen({name: texts[name] for name in sorted(in_scope)})
        inherited = sorted(in_scope - passed)
        if unclear := [name for name in inherited if name in decisive]:
            raise BenchError(
                f"{_listed(unclear, texts)} is set outside this include, so it may or may not be "
                "meant for so_bench; pass it in the include, empty for the default"
            )
        if inherited:
            logger.warning(f"ignoring {_listed(inherited, texts)}, which the include does not pass")
        return {
            name: each.parse(name, texts[name]) if name in passed else each.default
            for name, each in arguments.items()
        }

    def _passed(self, known: Collection[str]) -> set[str]:
        logger = get_logger("so_bench")
        passed = {
            perform_substitutions(self._context, normalize_to_list_of_substitutions(name))
            for name, _ in getattr(self._action, "launch_arguments", ())
        }
        for name in sorted(passed - {*known, *_LAUNCHS_OWN}):
            problem = unknown("launch argument", name, known)
            if name == "use_sim_time":  # many people give it to every launch file
                logger.info("use_sim_time is ignored: a run goes by the system clock")
            elif self._has_parent:  # which may pass on all that it has
                logger.warning(f"ignoring the {problem}")
            else:
                raise BenchError(problem)
        return passed

    def _take_unseen(self, texts: Mapping[str, str]) -> None:
        """launch's own rule holds, that all in scope counts, except for the consent to move."""
        reason = "launch does not show what an include in a function or an event handler passes"
        if "yes" in texts and any(each.startswith("yes:=") for each in self._context.argv):
            raise BenchError(f"{reason}, and yes may move a rig; give your own yes another name")
        get_logger("so_bench").warning(f"{reason}; taking all in scope: {_listed(texts, texts)}")

    @property
    def environment(self) -> dict[str, str]:
        """Added to each of our processes'."""
        return {FORWARDED_VARIABLE: str(int(self._context.noninteractive))}

    def namespace(self, name: str) -> str:
        """`name` under any `push_ros_namespace`, unless it is absolute."""
        return str(prefix_namespace(self._context.launch_configurations.get("ros_namespace"), name))

    def end(self, code: int = 0, problem: str = "") -> list[Any]:
        """Call it once our processes have ended, and give launch the actions that it returns."""
        if problem:
            print(f"error: {problem}", file=sys.stderr)
        if code:
            self._fail(code)
        shuts_down = self._is_required and not self._context.is_shutdown
        return [Shutdown(reason="a required so_bench run ended")] if shuts_down else []

    def _fail(self, code: int) -> None:
        """launch itself exits with 0 or 1. SystemExit gives any code, but orphans what runs."""
        if not self._has_parent:
            raise SystemExit(code)

        def exit_if_idle(event: Any, _context: Any) -> None:
            if event.reason == "idle":
                raise SystemExit(code)

        self._context.register_event_handler(OnShutdown(on_shutdown=exit_if_idle), append=True)
        # An error on its loop makes launch exit with 1 in the end, and stops nothing.
        self._context.asyncio_loop.call_exception_handler(
            {"message": f"so_bench ended with code {code}"}
        )


def describe_launch(
    arguments: Mapping[str, Argument],
    decisive: Collection[str],
    start: Callable[[Include, dict[str, Any]], list[Any]],
) -> Any:
    """`start` turns the arguments' values into actions, or raises BenchError."""

    def begin(context: Any) -> list[Any]:
        include = Include(context, description)
        try:
            return start(include, include.read(arguments, decisive))
        except BenchError as error:
            return include.end(error.exit_code, str(error))

    # Each has a default, or launch would report its absence with code 1.
    declarations = [
        DeclareLaunchArgument(name, default_value=each.default_text, description=each.help)
        for name, each in {**arguments, "required": _REQUIRED}.items()
    ]
    # The group keeps our defaults from becoming the parent's.
    description = LaunchDescription([GroupAction(declarations), OpaqueFunction(function=begin)])
    return description


def _walk(entity: Any) -> Iterator[Any]:
    yield entity
    conditional = (
        each for _, group in entity.describe_conditional_sub_entities() for each in group
    )
    for each in (*entity.describe_sub_entities(), *conditional):
        yield from _walk(each)


def _listed(names: Collection[str], texts: Mapping[str, str]) -> str:
    return " ".join(f"{name}:={texts[name]}" for name in names)
