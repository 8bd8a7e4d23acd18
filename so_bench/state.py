"""One tick of a rig, and what happens between ticks: the messages, free of ROS."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, NamedTuple, Self

from so_bench.arrays import Bools, Floats, Ints

NS_PER_S = 1_000_000_000
GOAL_ADDRESS = 42
LEROBOT_GAINS = (16, 0, 32)

# The readings of a tick, named as in `State`, `Recording` and BenchState.msg.
SIGNALS = ("position", "velocity", "load", "current", "voltage", "temperature", "setpoint")


class Settings(NamedTuple):
    """Register values that shape motion, one per joint. ServoSettings.msg gives the units."""

    p: tuple[int, ...]
    i: tuple[int, ...]
    d: tuple[int, ...]
    acceleration: tuple[int, ...]
    max_acceleration: tuple[int, ...]
    acceleration_multiplier: tuple[int, ...]
    goal_velocity: tuple[int, ...]
    torque_limit: tuple[int, ...]
    dead_band: tuple[int, ...]
    startup_force: tuple[int, ...]

    @property
    def ramp(self) -> tuple[int, ...]:
        """The setpoint's acceleration in 100 counts/s^2, or 0 for no ramp."""
        asked = self.clipped().acceleration
        rows = zip(asked, self.max_acceleration, self.acceleration_multiplier, strict=True)
        return tuple(each or most * times for each, most, times in rows)

    def clipped(self) -> Self:
        """As a servo takes them: it cuts `acceleration` to `max_acceleration`, unless that is 0."""
        rows = zip(self.acceleration, self.max_acceleration, strict=True)
        return self._replace(acceleration=tuple(min(asked, most or asked) for asked, most in rows))

    @classmethod
    def assumed(cls, joint_count: int, gains: tuple[int, int, int] = LEROBOT_GAINS) -> Self:
        """What LeRobot leaves in a servo, with `gains` as P, I, D."""
        values = (*gains, 254, 254, 1, 0, 1000, 1, 16)
        return cls(*((value,) * joint_count for value in values))


class Write(NamedTuple):
    """One write on the bus. Goals are in rad, anything else in its register's unit."""

    time_ns: int
    address: int
    names: tuple[str, ...]
    values: tuple[float, ...]


@dataclass(slots=True)
class State:
    """One tick. Arrays have one entry per joint; BenchState.msg gives the units."""

    tick: int
    time_ns: int
    goal: Floats
    torque_enabled: Bools
    position: Floats
    velocity: Floats
    load: Floats
    current: Floats
    voltage: Floats
    temperature: Floats
    setpoint: Floats
    status: Ints
    valid: Bools
    contact: Bools
    settings: Settings
    supply_v: float
    writes: tuple[Write, ...]
    phase: str = ""
    sweep_tick: int = -1
    lateness_s: float = 0.0
    late: bool = False
    last: bool = False


class Level(IntEnum):
    """Numbered as in Event.msg and in /diagnostics."""

    INFO = 0
    WARNING = 1
    ERROR = 2


@dataclass(frozen=True)
class Event:
    """Something that happened: `text` is for people, `kind` and `data` for programs."""

    kind: str
    text: str
    level: Level = Level.INFO
    joint: str = ""
    data: Mapping[str, Any] = field(default_factory=dict)
