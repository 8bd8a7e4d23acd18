"""How a job tells of its progress, and of what it assumed, without printing."""

import logging
from collections.abc import Callable, Iterable

Progress = Callable[[str, float], None]  # what is being done, and the share of it that is done

log = logging.getLogger("so_bench")  # the commands print its records as notes and warnings


def no_progress(_text: str, _share: float) -> None:
    pass


def with_counts(counts: Iterable[tuple[str, int]], total: int) -> list[str]:
    """A note that is not about all `total` recordings says how many it is about."""
    return [note + f" ({count} of {total} recordings)" * (count < total) for note, count in counts]
