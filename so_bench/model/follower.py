"""A simulation that is given a rig's commands and settings, tick by tick."""

import numpy as np

from so_bench.arrays import Bools, Floats, Ints
from so_bench.model.band import Ensemble
from so_bench.model.parameters import ServoModel
from so_bench.model.plant import Plant
from so_bench.rig.rig import Rig
from so_bench.state import GOAL_ADDRESS, NS_PER_S, Settings, State

# A servo left alone for this long has settled, so a longer pause changes nothing.
_LONGEST_INTERVAL_S = 10.0


class Follower:
    """It sees a measured position only in `start` and `seed`.

    Attributes:
        band_rad: the band's half width for each joint; NaN without `band`.
    """

    def __init__(self, rig: Rig, model: ServoModel, *, band: bool = False) -> None:
        self.plant = Plant(rig, model, surface=True)
        self.band_rad = np.full(len(rig.joints), np.nan)
        self.ensemble = Ensemble(self.plant, rig.joint_names, model) if band else None
        self._index = {name: k for k, name in enumerate(rig.joint_names)}
        self._every = np.arange(len(self._index))
        self._settings: Settings | None = None
        self._supply_v = np.nan
        self._powered = np.zeros(len(self._index), dtype=bool)

    def warm_up(self) -> None:
        """Load the compiled code now rather than at the first tick, which starts afresh anyway."""
        self._start_at(self.plant.position)
        self._command(self.plant.position, self._every)
        self._advance(0.001)

    def start(self, state: State) -> None:
        self._start_at(np.nan_to_num(np.where(state.valid, state.position, state.goal)))
        self._match_registers(state)

    def follow(self, state: State, previous_ns: int) -> None:
        """Integrate from the previous read to this one, each goal arriving at its own time."""
        duration_s = min((state.time_ns - previous_ns) / NS_PER_S, _LONGEST_INTERVAL_S)
        for write in state.writes:
            if write.address == GOAL_ADDRESS:
                joints = np.array([self._index[name] for name in write.names], dtype=np.int64)
                after_s = min((write.time_ns - previous_ns) / NS_PER_S, duration_s)
                self._command(np.array(write.values), joints, after_s)
                self._powered[joints] = True  # as on the servo, a goal switches torque on
        self._advance(duration_s)
        self._match_registers(state)

    def seed(self, state: State, joints: Bools) -> None:
        place = (self._every[joints], state.position[joints], np.nan_to_num(state.velocity[joints]))
        self.plant.place(*place)
        if self.ensemble is not None:
            self.ensemble.place(*place)

    def _start_at(self, position: Floats) -> None:
        self.plant.start_at(position)
        self._powered[:] = False
        if self.ensemble is not None:
            self.ensemble.start()
            self.ensemble.copy_settings()
            self.band_rad = self.ensemble.advance()

    def _command(self, goals: Floats, joints: Ints, after_s: float = 0.0) -> None:
        self.plant.bank.command(goals, joints, after_s)
        if self.ensemble is not None:
            self.ensemble.command(goals, joints, after_s)

    def _advance(self, duration_s: float) -> None:
        self.plant.advance(duration_s)
        if self.ensemble is not None:
            self.band_rad = self.ensemble.advance()

    def _match_registers(self, state: State) -> None:
        is_new_supply = state.supply_v > 0 and state.supply_v != self._supply_v
        is_new_settings = state.settings != self._settings
        if is_new_settings:
            self._settings = state.settings
            self.plant.bank.set_settings(state.settings)
        if is_new_supply:
            self._supply_v = state.supply_v
            self.plant.bank.set_supply(state.supply_v)
        if self.ensemble is not None and (is_new_settings or is_new_supply):
            self.ensemble.copy_settings()
        switched = state.torque_enabled != self._powered
        if switched.any():
            goals = np.where(state.torque_enabled, state.goal, np.nan)
            self._command(goals[switched], self._every[switched])
            self._powered = state.torque_enabled.copy()
