"""Chooses the topics that carry a rig's states and commands. All names are absolute."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from posixpath import basename, dirname
from typing import Self

from so_bench.errors import BenchError
from so_bench.recording.bag.messages import JOINT_STATE
from so_bench.recording.other_driver.messages import (
    ARRAY,
    COMMAND_TYPES,
    CONTROLLER_STATE,
    STRING,
)
from so_bench.recording.other_driver.names import preferred

Types = Mapping[str, str]  # each topic's message type

_COMMAND_WORD = re.compile("command|cmd|goal|target", re.IGNORECASE)
_NOT_POSITIONS = re.compile("velocity|effort", re.IGNORECASE)
_TOPIC = re.compile(r"(/[A-Za-z_]\w*)+", re.ASCII)


@dataclass(frozen=True)
class Topics:
    """What the user said. `commands` gives each topic's joint order, where that was stated."""

    states: str = ""
    commands: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    arm: str = ""

    @classmethod
    def of_options(cls, states: str, commands: str, arm: str) -> Self:
        """`commands` holds words such as `TOPIC` or `TOPIC=JOINT,JOINT`."""
        words = (word.partition("=") for word in re.sub(r"\s*,\s*", ",", commands).split())
        orders = {_absolute(topic): (*filter(None, order.split(",")),) for topic, _, order in words}
        return cls(states and _absolute(states), orders, arm)

    def choose_states(self, types: Types) -> str | None:
        """None if there is no such topic."""
        if self.states:
            _check_type(self.states, types, "--states", (JOINT_STATE,))
            return self.states if self.states in types else None
        found = preferred(_readings(types) - self.commands.keys(), self.arm)
        if len(found) > 1:
            choices = " or ".join(f"--states {each}" for each in sorted(found))
            raise BenchError(f"several topics hold joint states; give {choices}")
        return found[0] if found else None

    def choose_commands(self, types: Types, states: str) -> list[str]:
        """Those that were given, or else all that may carry position commands for this arm."""
        if self.commands:
            for topic in self.commands:
                _check_type(topic, types, "--commands", COMMAND_TYPES)
            return [topic for topic in self.commands if topic in types]
        others = [dirname(each) for each in _readings(types) if not _is_in(states, dirname(each))]
        found = {
            topic: kind
            for topic, kind in sorted(types.items())
            if kind in COMMAND_TYPES
            and (kind not in (JOINT_STATE, ARRAY) or _COMMAND_WORD.search(topic))
            and topic != states
            and not _NOT_POSITIONS.search(topic)
            and not any(_is_in(topic, other) for other in others)
        }
        # A controller's state has what it made of its trajectories, and of its action's goals.
        best = {dirname(topic): topic for topic, kind in found.items() if kind == CONTROLLER_STATE}
        best |= {dirname(topic): topic for topic in found if basename(topic) == "controller_state"}
        return preferred((t for t in found if best.get(dirname(t), t) == t), self.arm)


def choose_description(types: Types, states: str) -> str | None:
    """The `robot_description` in the namespace of the states, or in the nearest one above."""
    found = (
        topic
        for topic, kind in types.items()
        if (basename(topic), kind) == ("robot_description", STRING)
        and _is_in(states, dirname(topic))
    )
    return max(found, key=len, default=None)


def _readings(types: Types) -> set[str]:
    return {t for t, kind in types.items() if kind == JOINT_STATE and not _COMMAND_WORD.search(t)}


def _is_in(topic: str, namespace: str) -> bool:
    return topic.startswith(namespace.rstrip("/") + "/")


def _absolute(topic: str) -> str:
    if not _TOPIC.fullmatch(name := "/" + topic.strip().strip("/")):
        raise BenchError(f"{topic!r} is no topic name; give a name like /joint_states")
    return name


def _check_type(topic: str, types: Types, option: str, allowed: Iterable[str]) -> None:
    if topic in types and types[topic] not in allowed:
        takes = ", ".join(map(basename, allowed))
        raise BenchError(f"{topic} carries {types[topic]}, and {option} takes {takes}")
