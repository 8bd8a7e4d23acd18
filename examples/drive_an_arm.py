"""Wave an SO-101's base, and print how far it is from its shadow. Virtual without --port.

python examples/drive_an_arm.py [--port /dev/ttyACM0 --yes]
"""

import argparse

import numpy as np

from so_bench import api

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--port")
parser.add_argument("--rate", type=float, default=100, help="ticks per second")
parser.add_argument("--yes", action="store_true", help="allow real hardware to move")
given = parser.parse_args()

with api.connect("so101", given.port, out="wave_bag", rate=given.rate, yes=given.yes) as bench:
    for pan_rad in (0.4, -0.4, 0.4, 0.0):
        bench.command({"shoulder_pan": pan_rad})
        bench.wait(0.8)
        worst_deg = np.degrees(np.abs(bench.divergence.error).max())
        print(f"at {bench.state.position[0]:+.2f} rad, {worst_deg:.2f}° off ({bench.source})")
