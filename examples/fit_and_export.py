"""Fit a model to some recordings, and write model.json and an MJCF file, robot.xml.

python examples/fit_and_export.py INPUT [--rig R] [--rung NAME]
"""

import argparse

from so_bench import api

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("input", help="a recording, or a folder of them")
parser.add_argument("--rig", help="needed unless the input is a so_bench bag")
parser.add_argument("--rung", default="full", help="scales is the quickest")
arguments = parser.parse_args()

recordings = api.read(arguments.input, rig=arguments.rig)
model = api.fit(recordings, rung=arguments.rung)
model.save("model.json")
if model.mae_deg is not None:
    print(f"The fit is {model.mae_deg:.3f} degrees off on the data that it held out.")

exported = api.export(model, "mjcf", "robot.xml", rig=arguments.rig)
print(f"On a test sweep, robot.xml is {exported.loss_deg:.3f} degrees from the full model.")
