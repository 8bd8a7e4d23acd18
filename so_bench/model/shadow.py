"""The shadow: a simulation in lockstep with a rig, and how far the two are apart."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from so_bench.arrays import Bools, Floats
from so_bench.model.band import ensemble_of
from so_bench.model.kernel.ensemble import Members
from so_bench.model.kernel.lockstep import Follower, Lockstep, Ticks, Tool, Trace, follow_ticks
from so_bench.model.parameters import ServoModel
from so_bench.model.plant import Plant, UnstableError
from so_bench.model.ticks import OneTick, blank_trace, seeding_of
from so_bench.rig.rig import Rig
from so_bench.state import Event, Level, Settings, State

_STRETCH_TICKS = 1024  # bounds a replay's working memory, and how long Ctrl-C waits


@dataclass(slots=True)
class Divergence:
    """Real minus shadow at one tick. Divergence.msg gives the units."""

    tick: int
    time_ns: int
    gap: bool
    error: Floats
    short_horizon_error: Floats
    horizon_s: float
    load_error: Floats
    current_error: Floats
    band_rad: Floats  # a healthy rig's error stays within this either way, 90 % of the time
    tool_tip_offset: Floats
    scored: Bools
    reseeded: Bools
    shadow_position: Floats
    shadow_velocity: Floats
    shadow_load: Floats
    shadow_current: Floats
    events: tuple[Event, ...]


class Shadow:
    """A pure function of the states it is given: no clock, so a bag replays to the same numbers.

    The free-running simulation takes a measured position only where `reseeded` says so: at the
    start, after a gap, and on an arm while it is limp or in contact, which the model does not
    know how to be. Those samples are not scored.

    If the simulation blows up, `run` raises `UnstableError`. `step` must not end a live run, so
    it gives an event, and from then on NaN for every prediction.
    """

    def __init__(
        self, rig: Rig, model: ServoModel, *, short_horizon: bool = True, band: bool = True
    ) -> None:
        self._names = names = rig.joint_names
        self._plants = [Plant(rig, model, surface=True) for _ in range(1 + short_horizon)]
        free, short = self._plants[0], self._plants[-1]
        ensemble = ensemble_of(free, names if band else (), model)
        self._lockstep = Lockstep(
            free=_follower(free, ensemble.members),
            short=_follower(short, ensemble.members[:0]),
            has_short=short_horizon,
            ensemble=ensemble,
            seeding=seeding_of(rig),
            tool=Tool(free.spare._address, free.spare.qpos, free.spare.site("tool").xpos),
            previous_ns=np.zeros(1, dtype=np.int64),
            short_seeded_ns=np.zeros(1, dtype=np.int64),
        )
        self._model_name, self._is_unstable = model.name, False
        self._settings: Settings | None = None
        self._previous_tick: int | None = None
        self._trace = blank_trace(1, len(names))
        self._row = Trace(*(column[0] for column in self._trace))
        self._make_room(writes=1)

    def __getstate__(self) -> None:
        raise TypeError("a Shadow cannot be copied: it holds the addresses of its simulations")

    def step(self, state: State) -> Divergence:
        """Advance to `state`'s reading and compare."""
        previous, self._previous_tick = self._previous_tick, state.tick
        gap = previous is not None and state.tick != previous + 1
        if len(state.writes) > self._input.most_writes:
            self._make_room(len(state.writes))
        self._input.fill(state, restarts=gap or previous is None)
        row, events = self._row, tuple[Event, ...]()
        if not self._is_unstable:
            self._follow_input()
            self._follow_settings(state.settings)
            if self._has_blown_up():
                events = (self._give_up(),)
            elif gap or any(row.reseeded.tobytes()):  # a tenth of the time of ndarray.any
                events = self._events(state.tick, previous, gap)
        if self._is_unstable:
            row.scored[:] = state.valid  # so that the NaN counts against the run
        return Divergence(
            tick=state.tick,
            time_ns=state.time_ns,
            gap=gap,
            error=state.position - row.position,
            short_horizon_error=row.short_horizon_error.copy(),
            horizon_s=self._trace.horizon_s.item(),
            load_error=state.load - row.load,
            current_error=state.current - row.current,
            band_rad=row.band_rad.copy(),
            tool_tip_offset=row.tool_tip_offset.copy(),
            scored=row.scored.copy(),
            reseeded=row.reseeded.copy(),
            shadow_position=row.position.copy(),
            shadow_velocity=row.velocity.copy(),
            shadow_load=row.load.copy(),
            shadow_current=row.current.copy(),
            events=events,
        )

    def run(self, ticks: Ticks, settings: Sequence[Settings]) -> Iterator[tuple[slice, Trace]]:
        """What `step` would find at each of a recording's ticks, a stretch of them at a time."""
        if ticks.position.shape != (len(settings), len(self._names)):
            raise ValueError(f"the ticks do not fit {self._names}: {ticks.position.shape}")
        follow, first = follow_ticks.bind(self._lockstep, ticks), 0
        # A stretch ends before each restart, which would erase the signs of a blow-up.
        ends = {*np.flatnonzero(ticks.restarts).tolist(), len(settings)}
        for last, each in enumerate(settings):
            is_changed = each is not self._settings and each != self._settings
            if is_changed or last + 1 in ends or last + 1 == first + _STRETCH_TICKS:
                trace = blank_trace(last + 1 - first, len(self._names))
                follow(trace, first)
                if self._has_blown_up() or not np.isfinite(trace.position).all():
                    raise UnstableError(f"the model {self._model_name}")
                self._follow_settings(each)
                yield slice(first, last + 1), trace
                first = last + 1

    def _has_blown_up(self) -> bool:
        return self._plants[0].has_blown_up or self._plants[-1].has_blown_up

    def _give_up(self) -> Event:
        self._is_unstable = True
        for column, blank in zip(self._trace, blank_trace(1, len(self._names)), strict=True):
            column[:] = blank
        return Event("unstable", str(UnstableError(f"the model {self._model_name}")), Level.ERROR)

    def _make_room(self, writes: int) -> None:
        self._input = OneTick(self._names, writes)
        self._follow_input = follow_ticks.bind(self._lockstep, self._input.ticks, self._trace, 0)

    def _follow_settings(self, settings: Settings) -> None:
        """A tick's settings hold from its reading on."""
        if settings is not self._settings and settings != self._settings:
            for plant in self._plants:
                plant.bank.set_settings(settings)
        self._settings = settings

    def _events(self, tick: int, previous: int | None, gap: bool) -> tuple[Event, ...]:
        events = []
        if gap:
            text = f"tick {tick} followed tick {previous}"
            events.append(Event("gap", text, Level.WARNING, data={"after_tick": previous}))
        is_freed = self._row.reseeded & ~self._lockstep.seeding.is_waiting
        if freed := [self._names[k] for k in is_freed.nonzero()[0]]:
            text = f"the shadow runs free from the measured position of {', '.join(freed)}"
            events.append(Event("reseed", text, data={"joints": freed}))
        return tuple(events)


def _follower(plant: Plant, members: Members) -> Follower:
    joints = len(plant.bank.servos)
    return Follower(plant.bank.physics, members, np.zeros(joints, dtype=bool), np.zeros(joints))
