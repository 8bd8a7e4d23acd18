"""The STS3215's 12-bit absolute encoder. Its seam lies between `MAX_COUNT` and 0."""

import math

from so_bench.bus.registers import COUNTS_PER_TURN as COUNTS_PER_TURN

MAX_COUNT = COUNTS_PER_TURN - 1
RAD_PER_COUNT = 2 * math.pi / COUNTS_PER_TURN  # LeRobot divides by 4095 instead
