"""A simulation that is given a rig's commands, each at the time that the rig got it."""

import math

import numpy as np

from so_bench.arrays import Bools, Floats, Ints
from so_bench.model.band import Ensemble
from so_bench.model.bank import send_goals
from so_bench.model.parameters import ServoModel
from so_bench.model.plant import Plant
from so_bench.rig.rig import Rig
from so_bench.state import GOAL_ADDRESS, NS_PER_S, Settings, State

# A servo left alone for this long has settled, so a longer pause changes nothing.
_LONGEST_INTERVAL_S = 10.0


class Lockstep:
    """It sees measured positions only when it starts and when it is seeded.

    Attributes:
        band_rad: the band's half width at the last tick, by joint; NaN without `band`.
    """

    def __init__(self, rig: Rig, model: ServoModel, *, band: bool = False) -> None:
        self._names = names = rig.joint_names
        self.plant = Plant(rig, model, surface=True)
        self.ensemble = Ensemble(self.plant, rig, model) if band else None
        self.band_rad = np.full(len(names), np.nan)
        self._every_joint, self._powered = np.arange(len(names)), np.zeros(len(names), dtype=bool)
        self._settings: Settings | None = None
        self._supply_v, self._previous_ns = math.nan, 0

    def follow(self, state: State, restarts: bool) -> None:
        """Advance to `state`'s reading, or start over there. Raises `UnstableError`."""
        since_s = 0.0 if restarts else self.plant.data.time
        if restarts:
            self.plant.start_at(np.nan_to_num(np.where(state.valid, state.position, state.goal)))
            self._powered[:] = False
            if self.ensemble:
                self.ensemble.restart()
        else:
            self._advance(state, since_s)
        if self.ensemble:
            self.band_rad = self.ensemble.catch_up(since_s)
        self._follow_registers(state)
        self._previous_ns = state.time_ns

    def seed(self, state: State, chosen: Bools) -> None:
        """Put the `chosen` joints at their measured position and velocity."""
        (joints,) = chosen.nonzero()
        position, velocity = state.position[joints], state.velocity[joints]
        velocity[np.isnan(velocity)] = 0
        self.plant.place(joints, position, velocity)
        if self.ensemble:
            self.ensemble.place(joints, position, velocity)

    def _advance(self, state: State, since_s: float) -> None:
        duration_s = min((state.time_ns - self._previous_ns) / NS_PER_S, _LONGEST_INTERVAL_S)
        for time_ns, address, names, values in state.writes:
            if address != GOAL_ADDRESS:
                continue
            joints, goals = self._every_joint, np.array(values, dtype=np.float64)
            if names != self._names:
                joints = np.array([self._names.index(name) for name in names], dtype=np.int64)
            if math.isnan(sum(values)):  # as in a recording, NaN means not written to
                joints, goals = joints[~np.isnan(goals)], goals[~np.isnan(goals)]
            after_s = min((time_ns - self._previous_ns) / NS_PER_S, duration_s)
            self._send(joints, goals, since_s + after_s)
            self._powered[joints] = True  # as on the servo, a goal switches torque on
        self.plant.advance(duration_s)

    def _follow_registers(self, state: State) -> None:
        """A tick's supply, settings and torque switches hold from its reading on."""
        if state.supply_v > 0 and state.supply_v != self._supply_v:
            self._supply_v = state.supply_v
            self.plant.bank.set_supply(state.supply_v)
        if state.settings is not self._settings and state.settings != self._settings:
            self.plant.bank.set_settings(state.settings)
        self._settings = state.settings
        if state.torque_enabled.tolist() != self._powered.tolist():  # quicker than NumPy's `any`
            (joints,) = (state.torque_enabled != self._powered).nonzero()
            goals = np.where(state.torque_enabled, state.goal, np.nan)
            self._send(joints, goals[joints], self.plant.data.time)
            self._powered[:] = state.torque_enabled

    def _send(self, joints: Ints, goals: Floats, time_s: float) -> None:
        send_goals(self.plant.bank.servos[:, None], joints, goals, time_s)
        if self.ensemble:
            send_goals(self.ensemble.members, joints, goals, time_s)
