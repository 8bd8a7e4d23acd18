"""Arrays for the shadow's compiled loop: what it reads, and what it fills in."""

from collections.abc import Sequence

import numpy as np

from so_bench.model.band import CAUSES
from so_bench.model.kernel.lockstep import Seeding, Ticks, Trace
from so_bench.rig.rig import Rig
from so_bench.state import GOAL_ADDRESS, State


def seeding_of(rig: Rig) -> Seeding:
    carries_links = np.array([not (j.is_gripper or j.name in rig.unscored) for j in rig.joints])
    return Seeding(rig.falls_when_limp, carries_links, np.ones_like(carries_links))


def blank_trace(ticks: int, joints: int) -> Trace:
    shape = (ticks, joints)
    signals = ("position", "velocity", "load", "current", "short_horizon_error", "band_rad")
    return Trace(
        **{name: np.full(shape, np.nan) for name in signals},
        scored=np.zeros(shape, dtype=bool),
        reseeded=np.zeros(shape, dtype=bool),
        tool_tip_offset=np.full((ticks, 3), np.nan),
        horizon_s=np.full(ticks, np.nan),
        sensitivity=np.full((*shape, CAUSES), np.nan),
    )


class OneTick:
    """`Ticks` of a single row, refilled from each state."""

    def __init__(self, joint_names: Sequence[str], most_writes: int) -> None:
        self._names, self.most_writes = tuple(joint_names), most_writes
        row = (1, len(joint_names))
        self.ticks = Ticks(
            time_ns=np.zeros(1, dtype=np.int64),
            restarts=np.zeros(1, dtype=bool),
            supply_v=np.zeros(1),
            goal=np.zeros(row),
            torque_enabled=np.zeros(row, dtype=bool),
            position=np.zeros(row),
            velocity=np.zeros(row),
            valid=np.zeros(row, dtype=bool),
            contact=np.zeros(row, dtype=bool),
            first_write=np.zeros(2, dtype=np.int64),
            write_time_ns=np.zeros(most_writes, dtype=np.int64),
            write_goal=np.zeros((most_writes, len(joint_names))),
        )

    def fill(self, state: State, restarts: bool) -> None:
        ticks, count = self.ticks, 0
        ticks.time_ns[0], ticks.restarts[0] = state.time_ns, restarts
        ticks.supply_v[0], ticks.goal[0] = state.supply_v, state.goal
        ticks.position[0], ticks.velocity[0] = state.position, state.velocity
        ticks.valid[0], ticks.contact[0] = state.valid, state.contact
        ticks.torque_enabled[0] = state.torque_enabled
        for time_ns, address, names, values in state.writes:
            if address != GOAL_ADDRESS:
                continue
            ticks.write_time_ns[count] = time_ns
            if names == self._names:
                ticks.write_goal[count] = values
            else:
                ticks.write_goal[count] = np.nan
                ticks.write_goal[count, [self._names.index(name) for name in names]] = values
            count += 1
        ticks.first_write[1] = count
