"""What an experiment concludes."""

from typing import NamedTuple


class Reading(NamedTuple):
    """One disputed point of the firmware, and how this servo behaves on it.

    The virtual rig's fault `disputed` uses the same names for the points that it emulates.
    """

    point: str
    value: str | None  # None if this run could not tell
    evidence: str
