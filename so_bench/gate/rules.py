"""Combines a gate's limits file, its baseline and the shipped defaults."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from so_bench.gate.baseline import Baseline, load_baseline
from so_bench.gate.limits import Bound, Limits, load_limits, shipped_limits
from so_bench.gate.signals import SIGNALS, Key, Readings, Role
from so_bench.measure.catalogue import QUANTITIES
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

    @property
    def limits(self) -> list[Limits]:
        """Lowest rank first."""
        given = (self.baseline.limits if self.baseline else None, self.file_limits)
        return [each for each in given if each is not None]

    @property
    def origins(self) -> list[str]:
        """Where the limits come from, highest rank first."""
        defaults = ["the defaults, which catch only gross faults"] if self._needs_defaults else []
        return [*self.files, *defaults]

    def bounds(self, rig: Rig, readings: Readings) -> dict[Key, Bound]:
        """The shipped limits on the start, lost replies and lateness hold for every gate."""
        needs_all = self._needs_defaults
        bounds = {
            key: bound
            for key, bound in _by_key(shipped_limits(rig), rig, readings).items()
            if key in readings and (needs_all or SIGNALS[key.name].role != Role.RIG)
        }
        for limits in self.limits:
            bounds |= _by_key(limits, rig, readings)
        return bounds

    def misplaced(self, joints: Sequence[str]) -> Iterator[str]:
        """A message for each limit that no run of this rig could be checked against."""
        for limits in self.limits:
            yield from (f"a limit is set on an {each}" for each in limits.unknown_joints(joints))
            for name in sorted(limits.signals()):
                if SIGNALS[name].needs_baseline and self.baseline is None:
                    yield (
                        f"a limit is set on {name}, which is measured against a baseline; "
                        "give --baseline"
                    )

    @property
    def _needs_defaults(self) -> bool:
        """A file that only allows more lateness must not switch the rig's own checks off."""
        return self.judges_rig and not any(
            each.arrivals or any(SIGNALS[name].role == Role.RIG for name in each.signals())
            for each in self.limits
        )


def _by_key(limits: Limits, rig: Rig, readings: Readings) -> dict[Key, Bound]:
    bounds = {Key(name): bound for name, bound in limits.rig.items()}
    for joint in rig.joint_names:
        for name, bound in limits.all_joints.items():
            # These are read on some joints only: those that the sweep measures, or all but jaws.
            is_partial = name in QUANTITIES or name == "start_pose_deg"
            is_elsewhere = is_partial and any(key.name == name for key in readings)
            if Key(name, joint) in readings or not is_elsewhere:
                bounds[Key(name, joint)] = bound
        for name, bound in limits.joints.get(joint.lower(), {}).items():
            bounds[Key(name, joint)] = bound
    return {key: bound.with_margin(limits.marginal_percent) for key, bound in bounds.items()}
