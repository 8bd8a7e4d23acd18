"""One recording in memory, whatever format it came from."""

import hashlib
import itertools
import math
from array import array
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from so_bench.arrays import Bools, Floats, Ints
from so_bench.recording.run_info import RunInfo, Source
from so_bench.state import GOAL_ADDRESS, NS_PER_S, SIGNALS, Event, Settings, State, Write

# The fields that `State` and `Recording` share. A recording has a row of each for every tick.
PER_JOINT = {
    **dict.fromkeys(("goal", *SIGNALS), np.float64),
    **dict.fromkeys(("torque_enabled", "valid", "contact"), np.bool_),
    "status": np.int64,
}
_PER_TICK = {
    **dict.fromkeys(("tick", "time_ns", "sweep_tick"), np.int64),
    **dict.fromkeys(("supply_v", "lateness_s"), np.float64),
    "late": np.bool_,
}


class Commands(NamedTuple):
    """Every goal write, oldest first."""

    sample: Ints  # the sample that follows the write
    time_ns: Ints
    goal: Floats  # (writes, joints) in rad; NaN for a joint that was not written to


class PendulumLoad(NamedTuple):
    """What a pendulum log says it swings."""

    mass_kg: float
    length_m: float
    arm_mass_kg: float | None


@dataclass
class Recording:
    """Samples in rows, joints in columns, in `State`'s units. NaN marks what was not recorded."""

    name: str
    path: Path
    joint_names: tuple[str, ...]
    tick: Ints
    time_ns: Ints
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
    commands: Commands
    settings: Sequence[Settings] | None = None  # per sample
    supply_v: Floats | None = None  # per sample
    source: Source = "recording"
    info: RunInfo | None = None  # our own bags have one
    pendulum: PendulumLoad | None = None
    motor: str = ""  # the servo that a log names, such as sts3250
    rig_kind: str = ""  # the shipped rig that it says it is of
    arm: str = ""  # such as left, if its file holds several
    estimated: tuple[str, ...] = ()  # what the importer took from these samples, such as limits
    stuck: tuple[str, ...] = ()  # joints that do not follow their commands; a fit leaves them out
    is_ramp_stated: bool = False  # by the user, with --acceleration
    plain_digest: str = ""  # its digest as read without options, which change goals and angles
    # Per sample, and only in our own bags:
    sweep_tick: Ints | None = None  # the sweep's row that was played; -1 outside the sweep
    lateness_s: Floats | None = None
    late: Bools | None = None
    events: tuple[tuple[int, Event], ...] = ()  # each with its tick, oldest first
    notes: list[str] = field(default_factory=list)  # what was assumed, mended or dropped
    condition_notes: tuple[str, ...] = ()  # those of `notes` that rest on its supply and gains

    @classmethod
    def from_states(
        cls,
        states: Iterable[State],
        joint_names: tuple[str, ...],
        name: str,
        path: Path,
        **details: Any,
    ) -> Self:
        """Stack a run's ticks. None is kept, so a generator can bring hours of them."""
        dtypes = PER_JOINT | _PER_TICK
        stacked = {key: bytearray() for key in dtypes}
        write_sample, write_time_ns, write_goal = array("q"), array("q"), array("d")
        settings: list[Settings] = []
        for sample, state in enumerate(states):
            for key, dtype in dtypes.items():
                stacked[key] += np.asarray(getattr(state, key), dtype).tobytes()
            is_unchanged = settings and settings[-1] == state.settings
            settings.append(settings[-1] if is_unchanged else state.settings)
            for write in state.writes:
                if write.address == GOAL_ADDRESS:
                    goals = dict(zip(write.names, write.values, strict=True))
                    write_sample.append(sample)
                    write_time_ns.append(write.time_ns)
                    write_goal.extend(goals.get(joint, np.nan) for joint in joint_names)
        shape = (-1, len(joint_names))
        columns: dict[str, Any] = {
            key: np.frombuffer(stacked[key], dtype).reshape(shape if key in PER_JOINT else -1)
            for key, dtype in dtypes.items()
        }
        commands = Commands(
            np.array(write_sample), np.array(write_time_ns), np.reshape(write_goal, shape)
        )
        return cls(
            name, path, joint_names, commands=commands, settings=settings, **columns, **details
        )

    def __len__(self) -> int:
        return len(self.time_ns)

    @property
    def time_s(self) -> Floats:
        """Seconds since the first sample."""
        return np.asarray((self.time_ns - self.time_ns[0]) / NS_PER_S)

    @property
    def knows_ramp(self) -> bool:
        """Whether the servos' acceleration was read or stated. `so-bench shadow` cannot read it."""
        if self.info is None:
            return self.is_ramp_stated
        arguments = self.info.arguments
        return arguments.get("mode") != "shadow" or bool(arguments.get("acceleration"))

    @property
    def digest(self) -> str:
        """How a fitted model names the recordings that it was fitted on."""
        samples = self.goal.tobytes() + self.position.tobytes()
        return self.plain_digest or hashlib.sha256(samples).hexdigest()

    @property
    def segment_ticks(self) -> tuple[int, ...]:
        """Where each segment of a sweep began."""
        return tuple(tick for tick, event in self.events if event.kind == "segment")

    @property
    def outcome(self) -> Mapping[str, Any] | None:
        """The data of the run's `finished` event, if the recording holds one."""
        return next((each.data for _, each in self.events[::-1] if each.kind == "finished"), None)

    def note_conditions(self, *texts: str) -> None:
        """Add notes that no longer hold if the supply or the gains are replaced."""
        self.notes += texts
        self.condition_notes += texts

    def time_of(self, tick: int) -> float:
        """Seconds from the first sample to `tick`, or to the next tick that was recorded."""
        sample = min(int(np.searchsorted(self.tick, tick)), len(self) - 1)
        return float(self.time_ns[sample] - self.time_ns[0]) / NS_PER_S

    def states(self) -> Iterator[State]:
        """The recording as a driver would have published it."""
        if self.settings is None or self.supply_v is None:
            raise ValueError(f"{self.name} does not say its settings and supply; complete it first")
        counts = np.diff(np.searchsorted(self.commands.sample, np.arange(len(self) + 1)))
        writes = map(self._write, self.commands.time_ns, self.commands.goal)
        # In the order of `State`'s fields: a replay makes one a sample, and keywords are slow.
        names = [each.name for each in fields(State) if each.name in PER_JOINT]
        columns: list[Any] = [np.asarray(getattr(self, name), PER_JOINT[name]) for name in names]
        rows = zip(
            map(int, self.tick),
            map(int, self.time_ns),
            *columns,
            self.settings,
            map(float, self.supply_v),
            strict=True,
        )
        for k, (row, count) in enumerate(zip(rows, counts.tolist(), strict=True), 1):
            state = State(*row, tuple(itertools.islice(writes, count)))  # type: ignore[call-arg]
            state.last = k == len(counts)
            yield state

    def _write(self, time_ns: int, row: Floats) -> Write:
        names, goals = self.joint_names, row.tolist()
        if math.isnan(sum(goals)):
            is_written = ~np.isnan(row)
            names, goals = tuple(itertools.compress(names, is_written)), row[is_written].tolist()
        return Write(int(time_ns), GOAL_ADDRESS, names, tuple(goals))
