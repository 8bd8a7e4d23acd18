"""Combines a gate's limits file, its baseline and the shipped defaults."""

from dataclasses import dataclass
from pathlib import Path

from so_bench.gate.baseline import Baseline, load_baseline
from so_bench.gate.limits import Bounds, Limits, load_limits, shipped_limits
from so_bench.gate.signals import SIGNALS, Role
from so_bench.rig.rig import Rig


@dataclass(frozen=True)
class Standard:
    """The limits for one rig. A missing signal is an error in `limits`, but not in `defaults`."""

    limits: Limits
    defaults: Limits
    baseline: Baseline | None = None
    origins: tuple[str, ...] = ()  # where the limits come from, highest rank first


@dataclass(frozen=True)
class Rules:
    """The user's limits file and baseline. Where both set a limit, the limits file wins."""

    limits: Limits | None = None
    baseline: Baseline | None = None
    files: tuple[str, ...] = ()

    @staticmethod
    def load(limits: Path | None, baseline: Path | None) -> "Rules":
        return Rules(
            load_limits(limits) if limits else None,
            load_baseline(baseline) if baseline else None,
            tuple(str(path) for path in (limits, baseline) if path),
        )

    def standard_for(self, rig: Rig) -> Standard:
        limits = (self.limits or Limits()).with_margins()
        if self.baseline is not None:
            limits = limits.over(self.baseline.limits.with_margins())
        # A file that only allows more lateness must not switch the rig's own checks off.
        is_about_rig = any(SIGNALS[name].role == Role.RIG for name in limits.signals())
        if is_about_rig or limits.arrivals:
            return Standard(limits, always_checked(rig), self.baseline, self.files)
        origins = (*self.files, "the defaults, which catch only gross faults")
        return Standard(limits, shipped_limits(rig).with_margins(), self.baseline, origins)


def always_checked(rig: Rig) -> Limits:
    """The shipped limits on the start, lost replies and lateness, which every gate checks."""
    shipped = shipped_limits(rig).with_margins()

    def kept(bounds: Bounds) -> Bounds:
        return {name: each for name, each in bounds.items() if SIGNALS[name].role != Role.RIG}

    joints = {name: kept(own) for name, own in shipped.joints.items()}
    return Limits(rig=kept(shipped.rig), all_joints=kept(shipped.all_joints), joints=joints)
