"""Print how well each shipped model predicts some recordings, and where it is furthest off.

python examples/compare_models.py INPUT [--rig R]

`so-bench compare INPUT --model M --model M` gives a table and a page without any code.
"""

import argparse

import numpy as np

from so_bench import api

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("input", help="a recording, or a folder of them")
parser.add_argument("--rig", help="needed unless the input is a so_bench bag")
arguments = parser.parse_args()

recordings = api.read(arguments.input, rig=arguments.rig)
first = recordings[0]
for model in ("stock", "sts3215-7v4", "sts3215-12v"):
    result = api.replay(recordings, model=model)
    error_rad = np.where(result.scored[0], first.position - result.shadow_rad[0], 0)
    sample, joint = np.unravel_index(np.abs(error_rad).argmax(), error_rad.shape)
    print(
        f"{model:12} {result.mae_deg:.3f} degrees; in {first.name}, worst on "
        f"{first.joint_names[joint]} at {first.time_s[sample]:.2f} s"
    )
