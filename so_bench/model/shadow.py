"""The shadow: a simulation in lockstep with a rig, and how far the two are apart."""

from dataclasses import dataclass

import numpy as np

from so_bench.arrays import Bools, Floats
from so_bench.model.parameters import ServoModel
from so_bench.model.plant import Plant
from so_bench.rig.rig import Rig
from so_bench.state import GOAL_ADDRESS, NS_PER_S, Event, Level, Settings, State

SHORT_HORIZON_NS = 100_000_000

# A servo left alone for this long has settled, so a longer pause changes nothing.
_LONGEST_INTERVAL_S = 10.0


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
    tool_tip_offset: Floats
    scored: Bools
    reseeded: Bools
    shadow_position: Floats
    shadow_velocity: Floats
    shadow_load: Floats
    events: tuple[Event, ...]


class _Follower:
    """A plant that gets the rig's commands. It sees a measured position only in `seed`."""

    def __init__(self, rig: Rig, model: ServoModel) -> None:
        self.plant = Plant(rig, model)
        self._index = {name: k for k, name in enumerate(rig.joint_names)}
        self._every = np.arange(len(self._index))
        self._settings: Settings | None = None
        self._powered = np.zeros(len(self._index), dtype=bool)

    def start(self, state: State) -> None:
        self.plant.start_at(np.nan_to_num(np.where(state.valid, state.position, state.goal)))
        self._powered[:] = False
        self._match_registers(state)

    def follow(self, state: State, previous_ns: int) -> None:
        """Integrate from the previous read to this one, each goal arriving at its own time."""
        duration_s = min((state.time_ns - previous_ns) / NS_PER_S, _LONGEST_INTERVAL_S)
        for write in state.writes:
            if write.address == GOAL_ADDRESS:
                joints = np.array([self._index[name] for name in write.names], dtype=np.int64)
                after_s = min((write.time_ns - previous_ns) / NS_PER_S, duration_s)
                self.plant.bank.command(np.array(write.values), joints, after_s)
                self._powered[joints] = True  # as on the servo, a goal switches torque on
        self.plant.advance(duration_s)
        self._match_registers(state)

    def seed(self, state: State, joints: Bools) -> None:
        velocity = np.nan_to_num(state.velocity[joints])
        self.plant.place(self._every[joints], state.position[joints], velocity)

    def _match_registers(self, state: State) -> None:
        bank = self.plant.bank
        if state.settings != self._settings:
            self._settings = state.settings
            bank.set_settings(state.settings)
        if state.supply_v > 0:
            bank.set_supply(state.supply_v)
        switched = state.torque_enabled != self._powered
        if switched.any():
            goals = np.where(state.torque_enabled, state.goal, np.nan)
            bank.command(goals[switched], self._every[switched])
            self._powered = state.torque_enabled.copy()


class Shadow:
    """A pure function of the states it is given: no clock, so a bag replays to the same numbers.

    The free-running simulation takes a measured position only where `reseeded` says so: at the
    start, after a gap, and on an arm while it is limp or in contact, which the model does not
    know how to be. Those samples are not scored.
    """

    def __init__(self, rig: Rig, model: ServoModel, *, short_horizon: bool = True) -> None:
        self._names = rig.joint_names
        self._is_arm = rig.is_arm
        self._carries_links = np.array([not joint.is_gripper for joint in rig.joints])
        self._free = _Follower(rig, model)
        self._short = _Follower(rig, model) if short_horizon else None
        self._followers = [each for each in (self._free, self._short) if each is not None]
        self._previous: tuple[int, int] | None = None  # tick, time in ns
        self._unseeded = np.ones(len(self._names), dtype=bool)
        self._short_seeded_ns = 0

    def warm_up(self) -> None:
        """Load the compiled code now rather than at the first tick, which starts afresh anyway."""
        plant = self._free.plant
        plant.bank.command(plant.position)
        plant.advance(0.001)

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
        position, load = plant.position, plant.load
        short_error, horizon_s = self._short_horizon(state, reseeded)
        return Divergence(
            tick=state.tick,
            time_ns=state.time_ns,
            gap=gap,
            error=state.position - position,
            short_horizon_error=short_error,
            horizon_s=horizon_s,
            load_error=state.load - load,
            tool_tip_offset=self._tool_tip_offset(state, position),
            scored=scored,
            reseeded=reseeded,
            shadow_position=position,
            shadow_velocity=plant.velocity,
            shadow_load=load,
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
