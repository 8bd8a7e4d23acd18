"""A table of goals as a segment of a sweep, so that it is checked, played and stored like one."""

from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from so_bench.arrays import Floats
from so_bench.recording.goal_table import TabledGoals
from so_bench.sweep.waveforms import Motion

_SAME_TIME_S = 1e-3  # times are often rounded to this


class GoalTable(Motion):
    """Absolute goals, each from its row's time on. The speed limit slews the edges."""

    kind: Literal["table"]
    joints: tuple[str, ...] = Field(min_length=1)
    together: Literal[True] = True
    # A line a row: the time in s, and each joint's goal in degrees. It is one text because a
    # baseline stores its sweep, and a YAML file holds too few values for a list.
    rows: str

    @model_validator(mode="after")
    def _check_rows(self) -> Self:
        if {len(line.split()) for line in self.rows.strip().splitlines()} != {1 + len(self.joints)}:
            raise ValueError("rows: each line needs a time, and then a goal for each of `joints`")
        time_s, goal_deg = self._columns()
        if time_s[0] != 0 or not (np.diff(time_s) >= 0).all():
            raise ValueError("rows: the times must start at 0, and never fall")
        if not (np.abs(goal_deg) <= 360).all():
            raise ValueError("rows: the goals must be degrees within one turn")
        return self

    def _columns(self) -> tuple[Floats, Floats]:
        values = np.array(self.rows.split(), dtype=np.float64).reshape(-1, 1 + len(self.joints))
        return values[:, 0], values[:, 1:]

    @property
    def length_s(self) -> float:
        return float(self._columns()[0][-1])

    @property
    def start_deg(self) -> dict[str, float]:
        return self.pose_deg | dict(zip(self.joints, self._columns()[1][0].tolist(), strict=True))

    def tick_times_s(self, rate_hz: float) -> Floats:
        return np.arange(np.ceil((self.length_s - _SAME_TIME_S / 2) * rate_hz) + 1) / rate_hz

    def offset_deg(self, time_s: Floats, joint: int) -> Floats:
        from_s, goal_deg = self._columns()
        rows = np.searchsorted(from_s, time_s + _SAME_TIME_S / 2, side="right") - 1
        return np.asarray(goal_deg[rows, joint] - goal_deg[0, joint])


def table_as_sweep(goals: TabledGoals, name: str) -> dict[str, Any]:
    """The content of a sweep file that plays just this table."""
    rows = np.column_stack([goals.time_s.round(6), np.degrees(goals.goal_rad).round(4)])
    text = "\n".join(" ".join(map(str, row)) for row in rows.tolist())
    settings: dict[str, dict[str, int]] = {}
    for (joint, setting), value in goals.settings.items():
        settings.setdefault(joint, {})[setting] = value
    return {
        "name": name,
        "settings": settings.pop("", {}),
        "joint_settings": settings,
        "segments": [{"kind": "table", "joints": goals.joint_names, "rows": text}],
    }
