"""How a job tells of its progress, and of what it assumed, without printing."""

import logging
from collections.abc import Callable

Progress = Callable[[str, float], None]  # what is being done, and the share of it that is done

log = logging.getLogger("so_bench")  # the commands print its records as notes and warnings


def no_progress(_text: str, _share: float) -> None:
    pass
