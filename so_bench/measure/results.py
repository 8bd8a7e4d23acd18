"""What a measurement yields: figures that a gate can limit, and curves for the report."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Quantity:
    """One figure of one joint. `name` ends in its unit, and is its key in a limits file."""

    name: str
    joint: str
    value: float | None  # None if it could not be measured; `note` says why
    time_s: float | None = None  # where in the recording it was taken
    note: str = ""


@dataclass(frozen=True)
class Curve:
    """One plot. Both labels state their unit. `lines` has x and y, by legend entry."""

    title: str
    x_label: str
    y_label: str
    lines: dict[str, tuple[list[float], list[float]]] = field(default_factory=dict, hash=False)
    log_x: bool = False


@dataclass(frozen=True)
class Measurement:
    """One kind of measurement, on every joint that the sweep made it on."""

    title: str
    method: str
    quantities: tuple[Quantity, ...]
    curves: tuple[Curve, ...] = ()
    notes: tuple[str, ...] = ()  # what it cannot show

    @property
    def remarks(self) -> dict[str, list[str]]:
        """Each of the quantities' notes, with the joints that it is about."""
        joints: dict[str, dict[str, None]] = {}
        for quantity in self.quantities:
            if quantity.note:
                joints.setdefault(quantity.note, {})[quantity.joint] = None
        return {note: list(names) for note, names in joints.items()}


@dataclass(frozen=True)
class QuantityKind:
    """How to show a quantity, and how far from its mean a baseline's limit lies at least.

    That is the larger of `least_change` and `least_share` of the mean. The figures cover friction
    ±10 % and a supply ±0.2 V, as `benchmarks/measurements.py healthy` shows.
    """

    label: str
    unit: str
    least_change: float
    least_share: float = 0.0
