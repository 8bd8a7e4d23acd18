"""The shadow: a simulation in lockstep with a rig, and how far the two are apart."""

from dataclasses import dataclass

import numpy as np

from so_bench.arrays import Bools, Floats
from so_bench.model.follower import Follower
from so_bench.model.parameters import ServoModel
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
    """

    def __init__(
        self, rig: Rig, model: ServoModel, *, short_horizon: bool = True, band: bool = True
    ) -> None:
        self._names = rig.joint_names
        self._is_arm = rig.is_arm
        self._carries_links = np.array([not joint.is_gripper for joint in rig.joints])
        self._free = Follower(rig, model, band=band)
        self._short = Follower(rig, model) if short_horizon else None
        self._followers = [each for each in (self._free, self._short) if each is not None]
        self._previous: tuple[int, int] | None = None  # tick, time in ns
        self._unseeded = np.ones(len(self._names), dtype=bool)
        self._short_seeded_ns = 0

    @property
    def band_sensitivity(self) -> Floats:
        """(joints, 4), as `band.half_width` takes it. Only for a shadow with a band."""
        assert self._free.ensemble is not None
        return self._free.ensemble.sensitivity

    def warm_up(self) -> None:
        self._free.warm_up()

    def step(self, state: State) -> Divergence:
        """Advance to `state`'s reading and compare."""
        events = []
        gap = self._previous is not None and state.tick != self._previous[0] + 1
        if self._previous is None or gap:
            for follower in self._followers:
                follower.start(state)
            self._unseeded[:] = True
        else:
            for follower in self._followers:
                follower.follow(state, self._previous[1])
        if self._previous is not None and gap:
            text = f"tick {state.tick} followed tick {self._previous[0]}"
            events.append(Event("gap", text, Level.WARNING, data={"after_tick": self._previous[0]}))
        self._previous = (state.tick, state.time_ns)

        unmodelled = self._unmodelled(state)
        reseeded = (self._unseeded | unmodelled) & state.valid
        scored = state.valid & ~reseeded
        self._unseeded = unmodelled | (self._unseeded & ~state.valid)
        if reseeded.any():
            self._free.seed(state, reseeded)
            if freed := [self._names[k] for k in np.flatnonzero(reseeded & ~unmodelled)]:
                text = f"the shadow runs free from the measured position of {', '.join(freed)}"
                events.append(Event("reseed", text, data={"joints": freed}))

        plant = self._free.plant
        position, load, current = plant.position, plant.load, plant.current
        short_error, horizon_s = self._short_horizon(state, reseeded)
        return Divergence(
            tick=state.tick,
            time_ns=state.time_ns,
            gap=gap,
            error=state.position - position,
            short_horizon_error=short_error,
            horizon_s=horizon_s,
            load_error=state.load - load,
            current_error=state.current - current,
            band_rad=self._free.band_rad,
            tool_tip_offset=self._tool_tip_offset(state, position),
            scored=scored,
            reseeded=reseeded,
            shadow_position=position,
            shadow_velocity=plant.velocity,
            shadow_load=load,
            shadow_current=current,
            events=tuple(events),
        )

    def _unmodelled(self, state: State) -> Bools:
        """Joints the model cannot follow. One link that leans on something moves all the others."""
        joints = state.contact | (~state.torque_enabled & self._is_arm)
        return np.asarray(joints | (joints & self._carries_links).any())

    def _short_horizon(self, state: State, reseeded: Bools) -> tuple[Floats, float]:
        if self._short is None:
            return np.full(len(self._names), np.nan), np.nan
        if reseeded.any():
            self._short.seed(state, reseeded)
        if reseeded.all() or not self._short_seeded_ns:
            self._short_seeded_ns = state.time_ns
        error = state.position - self._short.plant.position
        horizon_ns = state.time_ns - self._short_seeded_ns
        if horizon_ns >= SHORT_HORIZON_NS:
            self._short.seed(state, state.valid)
            self._short_seeded_ns = state.time_ns
        return error, horizon_ns / NS_PER_S

    def _tool_tip_offset(self, state: State, shadow_position: Floats) -> Floats:
        if not state.valid[self._carries_links].all():
            return np.full(3, np.nan)
        real = np.where(state.valid, state.position, shadow_position)
        plant = self._free.plant
        return plant.tool_position(real) - plant.tool_position(shadow_position)
