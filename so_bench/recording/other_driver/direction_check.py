"""Tells when a joint turns against its commands, or sags against gravity.

A lightly loaded joint does not sag, so a wrong sign or zero may go unnoticed there.
"""

import math
from collections import deque

import numpy as np

from so_bench.arrays import Bools, Floats
from so_bench.errors import BenchError
from so_bench.rig.gravity import Gravity
from so_bench.rig.rig import Rig
from so_bench.state import State

_INTERVAL_NS = 90_000_000
_FEWEST_SAMPLES, _MOST_SAMPLES = 20, 3000
_MOVES_RAD = math.radians(3)  # a standard deviation
_MIRRORED_SHARE = 0.4  # of that, for command plus position; a slow servo's lag leaves more
_LOADED_NM = 0.1
_STEP_RAD = 0.003  # from one sample to the next, in a joint that moves
_FEWEST_STEPS = 5
_RISE_RAD = math.radians(1)  # friction alone held real joints up to 0.4° above their goals


class DirectionCheck:
    """Keeps some of a run's states, and judges them when asked."""

    def __init__(self, rig: Rig) -> None:
        self._rig, self._gravity = rig, Gravity(rig)
        self._samples = deque[Floats](maxlen=_MOST_SAMPLES)
        self._next_ns = 0

    def add(self, state: State) -> None:
        if state.time_ns >= self._next_ns:
            self._next_ns = state.time_ns + _INTERVAL_NS
            torque_nm = self._gravity.holding_torque(np.nan_to_num(state.position))
            self._samples.append(np.array([state.goal, state.position, torque_nm]).T)

    def judge(self) -> list[str]:
        """Raises for a joint that runs against its commands. Returns doubts about gravity."""
        doubts = []
        by_joint = np.reshape(self._samples, (-1, len(self._rig.joints), 3)).swapaxes(0, 1)
        for name, rows in zip(self._rig.joint_names, by_joint, strict=True):
            goal, position, torque_nm = rows[np.isfinite(rows).all(axis=1)].T
            if len(goal) < _FEWEST_SAMPLES:
                continue
            if goal.std() > _MOVES_RAD and (goal + position).std() < _MIRRORED_SHARE * goal.std():
                raise BenchError(
                    f"{name} runs against its commands: it moves one way when told the other. "
                    "Check its sign in the driver, and that --commands is this arm's topic"
                )
            if _rides_high(goal, position, torque_nm):
                doubts.append(
                    f"{name} runs against gravity: it stays above its commands, where it should "
                    "sag. Unless it leans on something, your driver's sign or zero differs from "
                    "so_bench's. Have it publish robot_description, from which both are read"
                )
        return doubts


def _rides_high(goal: Floats, position: Floats, torque_nm: Floats) -> bool:
    up, is_loaded = np.sign(torque_nm), np.abs(torque_nm) > _LOADED_NM
    if is_loaded.sum() < _FEWEST_SAMPLES:
        return False
    rise_rad, step_rad = (position - goal) * up, np.gradient(position) * up
    # Friction cancels between the way up and the way down. Lag would only at equal speeds.
    ways = [is_loaded & (step_rad > _STEP_RAD), is_loaded & (step_rad < -_STEP_RAD)]
    if min(way.sum() for way in ways) < _FEWEST_STEPS:
        ways = [is_loaded & (np.abs(step_rad) <= _STEP_RAD)]
    if ways[0].sum() < _FEWEST_STEPS:
        return False
    rise_rad += _lag_samples(rise_rad, step_rad, ways) * step_rad
    return bool(np.mean([np.median(rise_rad[way]) for way in ways]) > _RISE_RAD)


def _lag_samples(rise_rad: Floats, step_rad: Floats, ways: list[Bools]) -> float:
    """From how the distance to the command grows with speed, within each direction."""
    faster_rad = np.concatenate([step_rad[way] - step_rad[way].mean() for way in ways])
    if len(ways) == 1 or faster_rad.std() < _STEP_RAD:
        return 0.0
    behind_rad = -np.concatenate([rise_rad[way] for way in ways])
    return max(float(faster_rad @ behind_rad / (faster_rad @ faster_rad)), 0.0)
