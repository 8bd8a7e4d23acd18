"""The shadow: a simulation in lockstep with a rig, and how far the two are apart."""

import math
from dataclasses import dataclass

import numpy as np

from so_bench.arrays import Bools, Floats
from so_bench.model.lockstep import Lockstep
from so_bench.model.parameters import ServoModel
from so_bench.model.plant import UnstableError
from so_bench.model.seeding import Seeding
from so_bench.rig.rig import Rig
from so_bench.state import NS_PER_S, Event, Level, State

SHORT_HORIZON_NS = 100_000_000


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

    A second simulation is seeded every `SHORT_HORIZON_NS`, and gives the short-horizon error.

    A simulation that blows up must not end a live run. `step` then gives an event, and from then
    on NaN for every prediction.

    Attributes:
        free: the free-running simulation.
        is_unstable: whether a simulation has blown up.
    """

    def __init__(
        self, rig: Rig, model: ServoModel, *, short_horizon: bool = True, band: bool = True
    ) -> None:
        self._names, self._seeding = rig.joint_names, Seeding(rig)
        self.free = Lockstep(rig, model, band=band)
        self._short = Lockstep(rig, model) if short_horizon else None
        self._short_seeded_ns = 0
        self._previous_tick: int | None = None
        self._unknown = np.full(len(self._names), np.nan)
        self.is_unstable = False

    def step(self, state: State) -> Divergence:
        """Advance to `state`'s reading and compare."""
        previous, self._previous_tick = self._previous_tick, state.tick
        gap = previous is not None and state.tick != previous + 1
        if self.is_unstable:
            return self._without_prediction(state, gap)
        restarts = gap or previous is None
        reseeded = self._seeding.choose(restarts, state.torque_enabled, state.contact, state.valid)
        try:
            self.free.follow(state, restarts)
            short_error, horizon_s = self._follow_short(state, restarts, reseeded)
        except UnstableError as error:
            self.is_unstable = True
            return self._without_prediction(state, gap, Event("unstable", str(error), Level.ERROR))
        if is_seeded := any(reseeded.tolist()):  # quicker than NumPy's `any`
            self.free.seed(state, reseeded)
        plant = self.free.plant
        position, load, current = plant.position, plant.load, plant.current
        return Divergence(
            tick=state.tick,
            time_ns=state.time_ns,
            gap=gap,
            error=state.position - position,
            short_horizon_error=short_error,
            horizon_s=horizon_s,
            load_error=state.load - load,
            current_error=state.current - current,
            band_rad=self.free.band_rad,
            tool_tip_offset=self._tool_tip_offset(state, position),
            scored=state.valid ^ reseeded,  # only valid readings are taken as seeds
            reseeded=reseeded,
            shadow_position=position,
            shadow_velocity=plant.velocity,
            shadow_load=load,
            shadow_current=current,
            events=self._events(state.tick, previous, gap, reseeded) if gap or is_seeded else (),
        )

    def _follow_short(self, state: State, restarts: bool, reseeded: Bools) -> tuple[Floats, float]:
        """The short-horizon error in rad, and the time in s over which it grew."""
        if self._short is None:
            return self._unknown, math.nan
        self._short.follow(state, restarts)
        if any(reseeded.tolist()):
            self._short.seed(state, reseeded)
        if all(reseeded.tolist()) or self._short_seeded_ns == 0:
            self._short_seeded_ns = state.time_ns
        error = state.position - self._short.plant.position
        horizon_ns = state.time_ns - self._short_seeded_ns
        if horizon_ns >= SHORT_HORIZON_NS:
            self._short.seed(state, state.valid)
            self._short_seeded_ns = state.time_ns
        return error, horizon_ns / NS_PER_S

    def _tool_tip_offset(self, state: State, shadow_rad: Floats) -> Floats:
        real_rad, tool_position = state.position, self.free.plant.tool_position
        if not all(state.valid.tolist()):
            if (self._seeding.carries_links & ~state.valid).any():
                return np.full(3, np.nan)
            real_rad = np.where(state.valid, real_rad, shadow_rad)
        return tool_position(real_rad) - tool_position(shadow_rad)

    def _without_prediction(self, state: State, gap: bool, *events: Event) -> Divergence:
        errors = ("error", "short_horizon_error", "load_error", "current_error", "band_rad")
        signals = ("shadow_position", "shadow_velocity", "shadow_load", "shadow_current")
        return Divergence(
            tick=state.tick,
            time_ns=state.time_ns,
            gap=gap,
            horizon_s=math.nan,
            tool_tip_offset=np.full(3, np.nan),
            scored=state.valid.copy(),  # so that the NaN counts against the run
            reseeded=np.zeros_like(state.valid),
            events=events,
            **dict.fromkeys(errors + signals, self._unknown),
        )

    def _events(
        self, tick: int, previous: int | None, gap: bool, reseeded: Bools
    ) -> tuple[Event, ...]:
        events = []
        if gap:
            text = f"tick {tick} followed tick {previous}"
            events.append(Event("gap", text, Level.WARNING, data={"after_tick": previous}))
        is_freed = reseeded & ~self._seeding.is_waiting
        if freed := [self._names[k] for k in is_freed.nonzero()[0]]:
            text = f"the shadow runs free from the measured position of {', '.join(freed)}"
            events.append(Event("reseed", text, data={"joints": freed}))
        return tuple(events)
