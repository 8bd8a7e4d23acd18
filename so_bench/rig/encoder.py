"""The STS3215's 12-bit absolute encoder. Its seam lies between `MAX_COUNT` and 0."""

import math

COUNTS_PER_TURN = 4096
MAX_COUNT = COUNTS_PER_TURN - 1
RAD_PER_COUNT = 2 * math.pi / COUNTS_PER_TURN
