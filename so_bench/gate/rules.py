"""Combines a gate's limits file, its baseline and the shipped defaults."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from so_bench.gate.baseline import Baseline, load_baseline
from so_bench.gate.limits import Bounds, Limits, load_limits, shipped_limits
from so_bench.gate.signals import SIGNALS, Role
from so_bench.rig.rig import Rig


@dataclass(frozen=True)
class Rules:
    """What a gate checks. Where the limits file and the baseline both set a limit, the file wins.

    A recording must hold every signal that `limits` names. The `defaults` apply only to the
    signals that it does hold.
    """

    file_limits: Limits | None = None
    baseline: Baseline | None = None
    files: tuple[str, ...] = ()
    judges_rig: bool = True  # if False, the defaults only check that a run is usable

    @staticmethod
    def load(limits: Path | None, baseline: Path | None) -> "Rules":
        return Rules(
            load_limits(limits) if limits else None,
            load_baseline(baseline) if baseline else None,
            tuple(str(path) for path in (limits, baseline) if path),
        )

    @cached_property
    def limits(self) -> Limits:
        limits = (self.file_limits or Limits()).with_margins()
        return limits.over(self.baseline.limits.with_margins()) if self.baseline else limits

    @property
    def origins(self) -> list[str]:
        """Where the limits come from, highest rank first."""
        defaults = ["the defaults, which catch only gross faults"] if self._needs_defaults else []
        return [*self.files, *defaults]

    def defaults(self, rig: Rig) -> Limits:
        return shipped_limits(rig).with_margins() if self._needs_defaults else always_checked(rig)

    @property
    def _needs_defaults(self) -> bool:
        """A file that only allows more lateness must not switch the rig's own checks off."""
        is_about_rig = any(SIGNALS[name].role == Role.RIG for name in self.limits.signals())
        return self.judges_rig and not (is_about_rig or self.limits.arrivals)


def always_checked(rig: Rig) -> Limits:
    """The shipped limits on the start, lost replies and lateness, which every gate checks."""
    shipped = shipped_limits(rig).with_margins()

    def kept(bounds: Bounds) -> Bounds:
        return {name: each for name, each in bounds.items() if SIGNALS[name].role != Role.RIG}

    joints = {name: kept(own) for name, own in shipped.joints.items()}
    return Limits(rig=kept(shipped.rig), all_joints=kept(shipped.all_joints), joints=joints)
