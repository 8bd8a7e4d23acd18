"""Decides where a simulation takes a measured position, for the shadow and the fitter alike."""

import numpy as np
from numba import boolean

from so_bench.arrays import Bools
from so_bench.model.jit import compiled, reads, writes
from so_bench.rig.rig import Rig


class Seeding:
    """A joint is seeded at a start, and for as long as it is in contact or has fallen limp.

    Attributes:
        carries_links: by joint. If such a joint leans on something, all the others move too.
        is_waiting: by joint, whether it will take its next valid reading.
    """

    def __init__(self, rig: Rig) -> None:
        self._falls_when_limp = rig.falls_when_limp
        self.carries_links = np.array(
            [not (joint.is_gripper or joint.name in rig.unscored) for joint in rig.joints]
        )
        self.is_waiting = np.ones_like(self.carries_links)

    def choose(self, restarts: bool, torque_enabled: Bools, contact: Bools, valid: Bools) -> Bools:
        """The joints that take their reading at this tick. Call it for every tick, in order."""
        if restarts:
            self.is_waiting[:] = True
        seeded = np.empty(len(self.is_waiting), dtype=bool)
        tick = (torque_enabled, contact, valid)
        _choose(self._falls_when_limp, self.carries_links, *tick, self.is_waiting, seeded)
        return seeded


@compiled(boolean, *[reads(bool)] * 4, writes(bool), writes(bool), boundscheck=True)
def _choose(
    falls_when_limp: bool,
    carries_links: Bools,
    torque_enabled: Bools,
    contact: Bools,
    valid: Bools,
    is_waiting: Bools,
    seeded: Bools,
) -> None:
    leans = False
    for joint in range(len(seeded)):
        seeded[joint] = contact[joint] or (falls_when_limp and not torque_enabled[joint])
        leans |= seeded[joint] and carries_links[joint]
    for joint in range(len(seeded)):
        is_unmodelled = leans or seeded[joint]
        seeded[joint] = (is_waiting[joint] or is_unmodelled) and valid[joint]
        is_waiting[joint] = is_unmodelled or (is_waiting[joint] and not valid[joint])
