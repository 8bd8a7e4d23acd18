"""A sweep as the driver gets it: rows of goals, indexed by tick and sent ahead of time."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from so_bench.arrays import Floats
from so_bench.state import Settings

GLIDE_RAD_S = 0.6  # the mean speed of the joint that moves furthest

Override = tuple[str, str, int]  # joint, setting, value


@dataclass(frozen=True)
class Segment:
    """SweepSegment.msg, free of ROS."""

    first_tick: int
    label: str
    goals: Floats  # (ticks, joints) in rad
    torque_enabled: bool = True
    overrides: tuple[Override, ...] = ()
    cool_before_s: float = 0.0

    @property
    def end_tick(self) -> int:
        return self.first_tick + len(self.goals)

    def joint_of(self, kind: str, names: Sequence[str]) -> int | None:
        """The one joint that this segment moves, if it is of `kind`.

        The message has no field for either, so the label carries them: "2 touch wrist_flex".
        """
        words = self.label.partition(" ")[2] + " "
        named = [name for name in names if words.startswith(f"{kind} {name} ")]
        return names.index(max(named, key=len)) if named else None

    def within_limits(self, names: Sequence[str], lower: Floats, upper: Floats) -> "Segment":
        """A grip or a touch goes as far as its joint's limits, which a sweep file cannot know."""
        for kind in ("grip", "touch"):
            if (k := self.joint_of(kind, names)) is not None:
                goals = self.goals.copy()
                goals[:, k] = goals[:, k].clip(lower[k], upper[k])
                return replace(self, goals=goals)
        return self

    def pieces(self, most_ticks: int) -> Iterator["Segment"]:
        for start in range(0, len(self.goals), most_ticks):
            yield replace(
                self,
                first_tick=self.first_tick + start,
                goals=self.goals[start : start + most_ticks],
                cool_before_s=0.0 if start else self.cool_before_s,
            )


def overridden(settings: Settings, names: Sequence[str], overrides: Sequence[Override]) -> Settings:
    columns = {key: list(values) for key, values in settings._asdict().items()}
    for joint, setting, value in overrides:
        columns[setting][names.index(joint)] = value
    return Settings(*map(tuple, columns.values()))


def glide(start: Floats, end: Floats, rate_hz: float, duration_s: float | None = None) -> Floats:
    """A straight line that starts and ends at rest: one row a tick, the last one `end`.

    By default it is slow, and lasts a whole number of half seconds, so that a count of noise in
    `start` rarely changes which tick comes after it.
    """
    if duration_s is None:
        duration_s = math.ceil(2 * float(np.abs(end - start).max()) / GLIDE_RAD_S - 1e-6) / 2
    ticks = round(duration_s * rate_hz)
    progress = (1 - np.cos(np.pi * np.arange(1, ticks + 1) / max(ticks, 1))) / 2
    return np.asarray(start + progress[:, None] * (end - start))
