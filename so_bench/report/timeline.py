"""What report.js plots against one recording's time."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from so_bench.arrays import Bools, Floats
from so_bench.report.blocks import (
    MOST_ROWS,
    Tone,
)
from so_bench.report.formatting import number, percent
from so_bench.report.shadowed import Shadowed
from so_bench.report.thinning import Thinning
from so_bench.state import Level

_DEG = math.degrees(1)
_MOST_SEGMENTS = 5000

# Title, factor from SI, decimals kept, and the least span of the y axis, which keeps noise small.
_SIGNALS = {
    "velocity": ("Velocity, °/s", _DEG, 1, 10.0),
    "load": ("Load, % duty", 100.0, 1, 5.0),
    "current": ("Current, A", 1.0, 4, 0.1),
    "voltage": ("Voltage, V", 1.0, 2, 2.0),
    "temperature": ("Temperature, °C", 1.0, 1, 10.0),
}


class Mark(NamedTuple):
    """A moment to point at: on its joint's plots, and on the plot named `panel`."""

    time_s: float
    text: str
    tone: Tone
    joint: str | None = None
    panel: str = ""


class Timeline:
    """Thins a recording to `most_points` a series. A reading that is missing becomes null."""

    def __init__(self, run: Shadowed, most_points: int, marks: Sequence[Mark] = ()) -> None:
        self._run, self._recording = run, run.case.recording
        self._marks = [*marks, *self._error_marks()][:MOST_ROWS]
        # A row of NaN breaks every line where ticks are missing.
        self._gaps = np.flatnonzero(np.diff(self._recording.tick) != 1) + 1
        time_s = self._recording.time_s
        time_s = np.insert(time_s, self._gaps, (time_s[self._gaps - 1] + time_s[self._gaps]) / 2)
        worst = sorted(run.joints, key=lambda joint: -(joint.worst_deg or 0))
        moments_s = [mark.time_s for mark in self._marks]
        moments_s += [joint.worst_time_s for joint in worst if joint.worst_time_s is not None]
        self._thinning = Thinning(time_s, most_points, list(dict.fromkeys(moments_s)))

    @property
    def remarks(self) -> list[str]:
        lines = []
        if (samples := self._thinning.bin_samples) > 1:
            lines.append(
                f"Plots show the extremes of every {samples} samples, so spikes survive. "
                "The figures use every sample."
            )
        if not self._run.case.model.spread:
            lines.append("The band is from published ranges; a fit calibrates it to 90 %.")
        if absent := [name for name in _SIGNALS if not self._holds(name)]:
            lines.append(f"Not in the recording: {', '.join(absent)}.")
        return lines

    def as_json(self) -> dict[str, Any]:
        recording = self._recording
        return {
            "time": _listed(self._thinning.time_s, 4),
            "joints": [self._joint(k) for k in range(len(recording.joint_names))],
            "signals": [
                {
                    "id": name,
                    "title": title,
                    "least_span": least_span,
                    "joints": [
                        self._series(factor * self._reading(name, k), decimals)
                        for k in range(len(recording.joint_names))
                    ],
                }
                for name, (title, factor, decimals, least_span) in _SIGNALS.items()
                if self._holds(name)
            ],
            "timing": self._timing(),
            "segments": self._segments(),
            "marks": [mark._asdict() for mark in self._marks],
        }

    def _joint(self, k: int) -> dict[str, Any]:
        run, recording, figures = self._run, self._recording, self._run.joints[k]
        real, shadow = self._reading("position", k), run.shadow_rad[:, k]
        command = np.where(recording.torque_enabled[:, k], recording.goal[:, k], np.nan)
        # Where the shadow takes the measured position, an error of zero would flatter it.
        is_seeded = recording.valid[:, k] & ~run.scored[:, k]
        summary = (
            f"mean {number(figures.mae_deg, '°', 2)} · worst {number(figures.worst_deg, '°', 2)}"
            f" · {percent(figures.band_coverage)} in band · {figures.scored_share:.1%} scored"
        )
        return {
            "name": figures.name,
            "summary": summary if figures.scored_samples else "not scored",
            "command": self._series(_DEG * command, 2),
            "real": self._series(_DEG * real, 2),
            "shadow": self._series(_DEG * shadow, 2),
            "error": self._series(np.where(is_seeded, np.nan, _DEG * (real - shadow)), 2),
            "band": self._series(np.where(is_seeded, np.nan, _DEG * run.band_rad[:, k]), 2),
            "unscored": self._spans(is_seeded, is_gap=False),
            "lost": self._spans(~recording.valid[:, k], is_gap=True),
        }

    def _timing(self) -> list[dict[str, Any]]:
        recording = self._recording
        panels = {
            "period": ("Time between samples, ms", 1e3 * np.diff(recording.time_s, prepend=np.nan)),
            "lost": ("Joints without a valid reading", (~recording.valid).sum(axis=1) * 1.0),
        }
        if recording.lateness_s is not None:
            panels["lateness"] = ("Lateness of the read, ms", 1e3 * recording.lateness_s)
        return [
            {"id": name, "title": title, "values": self._series(values, 2)}
            for name, (title, values) in panels.items()
            if name != "lost" or values.any()
        ]

    def _segments(self) -> list[tuple[float, str]]:
        """When each began, and its label. An empty label ends the sweep."""
        recording = self._recording
        starts = [(tick, each.text) for tick, each in recording.events if each.kind == "segment"]
        if not starts or len(starts) > _MOST_SEGMENTS:
            return []
        if recording.sweep_tick is not None:
            starts += [(tick + 1, "") for tick in recording.tick[recording.sweep_tick >= 0][-1:]]
        return [(self._recording.time_of(tick), label) for tick, label in starts]

    def _error_marks(self) -> list[Mark]:
        return [
            Mark(self._recording.time_of(tick), event.text, "fail", event.joint or None)
            for tick, event in self._recording.events
            if event.level == Level.ERROR
        ]

    def _holds(self, signal: str) -> bool:
        return bool(np.isfinite(getattr(self._recording, signal)).any())

    def _reading(self, signal: str, joint: int) -> Floats:
        values = getattr(self._recording, signal)[:, joint]
        return np.where(self._recording.valid[:, joint], values, np.nan)

    def _series(self, values: Floats, decimals: int) -> list[float | None]:
        return _listed(self._thinning.extremes(np.insert(values, self._gaps, np.nan)), decimals)

    def _spans(self, flags: Bools, *, is_gap: bool) -> list[list[float]]:
        return self._thinning.spans(np.insert(flags, self._gaps, is_gap))


def _listed(values: Floats, decimals: int) -> list[float | None]:
    return [each if math.isfinite(each) else None for each in values.round(decimals).tolist()]
