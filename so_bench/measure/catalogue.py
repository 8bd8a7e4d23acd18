"""Every bench measurement, and the quantities that they yield."""

from so_bench.measure.results import Measurement, QuantityKind
from so_bench.recording.case import Case

QUANTITIES: dict[str, QuantityKind] = {}


def measure(_case: Case) -> list[Measurement]:
    """The measurements that the recording's sweep asks for."""
    return []
