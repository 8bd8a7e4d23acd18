"""Compensate a path for a payload, and play both on the virtual arm. Needs no hardware.

python examples/compensate_a_path.py
"""

import functools
from pathlib import Path

import numpy as np

from so_bench import api

Path("reach.csv").write_text(
    "time_s, shoulder_lift_deg, elbow_flex_deg, wrist_flex_deg\n"
    "0,      -45,               0,              45\n"
    "0.5,    -20,               -10,            30\n"
    "2,      -20,               -10,            30\n"
)
simulate = functools.partial(api.simulate, rig="so101", payload=0.1, supply=7.4)
(wanted,) = simulate("reach.csv", compensate="compensated.csv").predictions
(better,) = simulate("compensated.csv").predictions

for label, motion in (("as given", wanted), ("compensated", better)):
    with api.connect("so101", fault="payload,kg=0.1") as bench:
        bench.command(dict(zip(motion.joint_names, motion.goal[0], strict=True)))
        bench.wait(1.0)
        for goal, step_s in zip(motion.goal, np.diff(motion.time_s), strict=False):
            bench.command(dict(zip(motion.joint_names, goal, strict=True)))
            bench.wait(step_s)
        off_deg = np.degrees(np.abs(bench.state.position - wanted.goal[-1])).max()
    print(f"{label}: the virtual arm ends up to {off_deg:.1f}° from the path")
