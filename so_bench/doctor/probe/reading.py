"""What an experiment concludes."""

from typing import NamedTuple


class Reading(NamedTuple):
    """`point` and `value` are a key and a value of the fault `disputed`, where it has that key."""

    point: str
    value: str | None  # None if this run could not tell
    evidence: str
