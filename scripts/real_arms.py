"""The real SO-101 followers in the shared recordings. docs/reference/figures.md credits them."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from so_bench.model.parameters import ServoModel
from so_bench.reading import RigOptions, read_cases
from so_bench.recording.case import Case

DATA = Path(os.environ.get("SO_BENCH_DATA") or Path(__file__).parents[2] / "shared" / "data")


class Arm(NamedTuple):
    """`servo` is the type that a fit takes it to have, on that type's usual supply."""

    path: str
    servo: str
    options: RigOptions = RigOptions()

    def cases(self, model: ServoModel | None) -> list[Case]:
        """As `so-bench replay` reads them, with no calibration and no supply given."""
        return list(read_cases(DATA / self.path, model, self.options))


# Only the SAGE arm's servos are known. The LeRobot arms are as stiff as that one, but for
# v3_so101, which has 0.6 of its stiffness and is taken for the standard 5 V kit.
ARMS = {
    "sage": Arm("so101/train", "sts3215-12v", RigOptions(rig="so101", supply=12)),
    "v3_so101": Arm("lerobot/v3_so101", "sts3215-7v4"),
    "v3_degrees_past_limits": Arm("lerobot/v3_degrees_past_limits", "sts3215-12v"),
    "v3_stuck_wrist_roll": Arm("lerobot/v3_stuck_wrist_roll", "sts3215-12v"),
    "v3_two_arms_left": Arm("lerobot/v3_two_arms", "sts3215-12v", RigOptions(arm="left")),
    "v3_two_arms_right": Arm("lerobot/v3_two_arms", "sts3215-12v", RigOptions(arm="right")),
}


def evenly(cases: Sequence[Case], seconds: float) -> list[Case]:
    """Recordings from all over `cases`, of about that many seconds together."""
    total_s = sum(case.recording.time_s[-1] for case in cases)
    return list(cases[:: max(round(total_s / seconds), 1)])
