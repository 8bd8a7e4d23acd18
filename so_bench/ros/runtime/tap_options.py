"""Checks the tap's two ports, before any process starts."""

from dataclasses import replace
from pathlib import Path

from so_bench.bus.servo_side.link import Link
from so_bench.errors import BenchError
from so_bench.run_config import Options


def tap_options(options: Options) -> Options:
    """With an absolute link, and confirmed: the tap moves nothing, so there is nothing to ask."""
    link = Path(options.link).expanduser().absolute()
    if not options.port or Path(options.port).absolute() == link:
        raise BenchError("--port is the servos' own port, and --link a new path, like /tmp/arm")
    with Link(link, "tap"):  # refuses a path that will not do
        pass
    return replace(options, link=str(link), yes=True)
