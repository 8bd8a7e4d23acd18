"""Counts one Ctrl-C once, even where `ros2 launch` passes it on as well. Imports no ROS."""

import os
import signal

from so_bench.interrupts import Interrupts

# Set by our launch files. launch sends each process a SIGINT of its own if its standard input is
# no terminal, and on a busy machine that comes too long after the first to be known by its time.
FORWARDED_VARIABLE = "SO_BENCH_SIGINT_IS_FORWARDED"


class LaunchInterrupts(Interrupts):
    """Under such a launch it ignores the second SIGINT, which would stop the parking."""

    def __init__(self) -> None:
        self._sigints, self._is_forwarded = 0, os.environ.get(FORWARDED_VARIABLE) == "1"
        super().__init__()

    def handle(self, number: int, frame: object) -> None:
        self._sigints += number == signal.SIGINT
        if not (self._is_forwarded and number == signal.SIGINT and self._sigints == 2):
            super().handle(number, frame)
