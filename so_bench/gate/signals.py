"""Everything that a limit can be set on."""

from enum import StrEnum
from functools import partial
from typing import NamedTuple

from so_bench.measure.catalogue import QUANTITIES


class Role(StrEnum):
    """What it means when a signal is beyond its limit."""

    RIG = "rig"  # the rig has failed
    DATA = "data"  # the run cannot be trusted
    START = "start"  # the rig was not ready


class Signal(NamedTuple):
    """Something that a gate measures.

    A baseline's limit lies at least `least_change`, or `least_share` of the mean, from the mean.
    That floor covers a healthy rig's variation from day to day, which runs made within an hour
    do not show: friction ±10 % and supply ±0.2 V.
    """

    label: str
    unit: str
    least_change: float
    least_share: float = 0.0
    is_per_joint: bool = True
    is_two_sided: bool = False
    role: Role = Role.RIG
    needs_baseline: bool = False

    @property
    def is_fitted_change(self) -> bool:
        return self.needs_baseline and self.is_two_sided

    @property
    def unchanged(self) -> float:
        """A fitted change's value on a rig that is as it was: 1 for a ratio, and else 0."""
        return float(self.unit == "×")

    def floor(self, mean: float) -> float:
        return max(self.least_change, self.least_share * abs(mean))


class Key(NamedTuple):
    """A signal of one joint, or with no joint, of the whole rig."""

    name: str
    joint: str | None = None


class Reading(NamedTuple):
    """A signal's value in one recording, and when it was at its worst."""

    value: float | None
    time_s: float | None = None
    note: str = ""  # why there is no value


Readings = dict[Key, Reading]


_of_rig = partial(Signal, is_per_joint=False)
_change = partial(Signal, is_two_sided=True, needs_baseline=True)
_at_start = partial(Signal, role=Role.START)

SIGNALS = {
    "start_pose_deg": _at_start("start, from the folded pose", "°", 30, is_two_sided=True),
    "start_temperature_c": _at_start("temperature at the start", "°C", 20),
    "start_supply_v": _at_start("supply at the start", "V", 1.5, 0.25, False, is_two_sided=True),
    "lost_percent": Signal("lost replies", "%", 5, role=Role.DATA),
    "late_percent": _of_rig("late ticks", "%", 20, role=Role.DATA),
    "late_peak_ms": _of_rig("worst lateness", "ms", 500, role=Role.DATA),
    "error_mean_deg": Signal("mean divergence", "°", 0.2, 0.5),
    "error_peak_deg": Signal("peak divergence", "°", 1.0, 0.6),
    "tool_tip_mean_mm": _of_rig("mean tool-tip error", "mm", 1.5, 0.5),
    "tool_tip_peak_mm": _of_rig("peak tool-tip error", "mm", 6.0, 0.6),
    "current_rms_a": Signal("RMS current", "A", 0.03, 0.5),
    "current_peak_a": Signal("peak current", "A", 0.2, 0.6),
    "temperature_rise_c": Signal("temperature rise", "°C", 3.0, 0.5),
    "voltage_sag_v": Signal("voltage sag", "V", 0.4, 0.5),
    "supply_v": _of_rig("supply", "V", 0.5, is_two_sided=True),
    "friction_ratio": _change("friction, against the baseline", "×", 0.22),
    "gain_ratio": _change("loop gain, against the baseline", "×", 0.12),
    "backlash_change_deg": _change("backlash, against the baseline", "°", 0.9),
    "payload_change_g": _change("payload, against the baseline", "g", 20, is_per_joint=False),
    "offset_deg": Signal("lasting offset from the baseline", "°", 0.5, needs_baseline=True),
    "shift_deg": Signal("shift during the run", "°", 0.5, needs_baseline=True),
    "unexplained_deg": Signal("unexplained motion", "°", 0.15, 0.6, needs_baseline=True),
    "unexplained_peak_deg": Signal("peak unexplained motion", "°", 1.5, 0.6, needs_baseline=True),
} | {
    name: Signal(kind.label, kind.unit, kind.least_change, kind.least_share, is_two_sided=True)
    for name, kind in QUANTITIES.items()
}

# The kind of fault that each fitted change stands for.
FITTED_KINDS = {
    "friction_ratio": "friction",
    "gain_ratio": "gain",
    "backlash_change_deg": "backlash",
    "payload_change_g": "payload",
}
