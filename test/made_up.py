"""States that no rig produced."""

import numpy as np

from so_bench.state import GOAL_ADDRESS, SIGNALS, Settings, State, Write


def resting_state(rig, supply_v=7.4):
    """A healthy rig holding still at zero."""
    count = len(rig.joints)
    signals = {name: np.zeros(count) for name in ("goal", *SIGNALS)}
    signals |= {"voltage": np.full(count, float(supply_v)), "temperature": np.full(count, 30.0)}
    return State(
        tick=0,
        time_ns=0,
        torque_enabled=np.ones(count, dtype=bool),
        status=np.zeros(count, dtype=np.int64),
        valid=np.ones(count, dtype=bool),
        contact=np.zeros(count, dtype=bool),
        settings=Settings.assumed(count),
        supply_v=supply_v,
        writes=(),
        **signals,
    )


def swinging_states(rig, count=200, period_ns=10_000_000):
    """Every joint is sent a sine, and reads as if it followed 50 ms late."""
    states = []
    for tick in range(count):
        state = resting_state(rig)
        state.tick, state.time_ns = tick, 10**9 + tick * period_ns
        time_s = tick * period_ns / 1e9
        state.goal[:] = 0.3 * np.sin(4 * time_s)
        state.position[:] = 0.3 * np.sin(4 * max(time_s - 0.05, 0))
        state.writes = (
            Write(state.time_ns - 300_000, GOAL_ADDRESS, rig.joint_names, tuple(state.goal)),
        )
        states.append(state)
    return states
