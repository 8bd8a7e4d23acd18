"""One recording as the gate sees it: which samples count, and where the shadow was."""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy.ndimage import median_filter, uniform_filter1d

from so_bench.arrays import Bools, Floats, Ints
from so_bench.model.plant import Plant
from so_bench.recording.case import Case
from so_bench.recording.run_info import RunInfo
from so_bench.replay import Replay, replay_case
from so_bench.sweep.measuring_motions import Grip, Touch
from so_bench.sweep.plan import Sweep, compile_plays, compile_sweep, parse_sweep

_AT_LIMIT_RAD = math.radians(5)


class Trial:
    """A case under test. In a sweep's bag, unfolding and parking vary and are not judged.

    Attributes:
        judged: per sample, whether it counts.
    """

    def __init__(self, case: Case) -> None:
        self.case, self.recording, self.rig = case, case.recording, case.rig
        self.time_s = case.recording.time_s
        info, rows = case.recording.info, case.recording.sweep_tick
        self.sweep: Sweep | None = None
        self.judged: Bools = np.ones(len(self.time_s), dtype=bool)
        if info is not None and info.sweep is not None and rows is not None:
            self.sweep = parse_sweep(info.sweep, case.recording.path)
            self.judged = rows >= 0
            # A joint in contact is not scored. A jam looks like contact, so only meant ones count.
            is_excused = ~self.judged[:, None] | self._is_sent_into_contact(self.sweep, info, rows)
            self.recording = replace(self.recording, contact=self.recording.contact & is_excused)
            self.case = replace(case, recording=self.recording)
        self.interval_s = float(np.median(np.diff(self.time_s))) if len(self.time_s) > 1 else 1.0

    def _is_sent_into_contact(self, sweep: Sweep, info: RunInfo, rows: Ints) -> Bools:
        """(samples, joints): in a touch or a grip, or with a goal at the end of the travel."""
        goal, limits = self.recording.goal, info.calibration
        if limits is None:
            return self.recording.contact
        is_sent = np.minimum(goal - limits.lower_rad, limits.upper_rad - goal) < _AT_LIMIT_RAD
        for play in compile_plays(sweep, self.rig, info.rate_hz):
            if isinstance(play.motion, Touch | Grip):
                is_sent[(rows >= play.segment.first_tick) & (rows < play.segment.end_tick)] = True
        return np.asarray(is_sent)

    @cached_property
    def shadow(self) -> Replay:
        return replay_case(self.case)

    @cached_property
    def plant(self) -> Plant:
        return Plant(self.rig, self.case.model)

    @cached_property
    def tool_tip_m(self) -> Floats:
        """(samples, 3), by the encoders. NaN where a link's angle is missing."""
        return self.tool_tips_m(self.recording.position)

    @cached_property
    def tool_joints(self) -> list[int]:
        """The indices of the joints that move the tool tip, from the base outwards."""
        description = self.rig.description
        above = description.hinges_above()[description.tool.link]
        indices = (self.rig.joint_names.index(hinge.name) for hinge in above)
        return [k for k in indices if not self.rig.joints[k].is_gripper]

    def tool_tips_m(self, position: Floats) -> Floats:
        is_known = ~np.isnan(position[:, self.tool_joints]).any(axis=1, keepdims=True)
        tips_m = np.array([self.plant.tool_position(pose) for pose in np.nan_to_num(position)])
        return np.where(is_known, tips_m, np.nan)

    def unplayed_s(self) -> float:
        """How much of the sweep's end the recording lacks."""
        info, rows = self.recording.info, self.recording.sweep_tick
        if self.sweep is None or info is None or rows is None:
            return 0.0
        ticks = compile_sweep(self.sweep, self.rig, info.rate_hz)[-1].end_tick
        return max(ticks - 1 - int(rows.max()), 0) / info.rate_hz

    def samples_in(self, duration_s: float) -> int:
        """A filter's window for that duration: an odd number of samples, and at least three."""
        return max(round(duration_s / self.interval_s) | 1, 3)

    def steady(self, values: Floats, duration_s: float) -> Floats:
        """A running median, so that a glitch is never a peak."""
        return np.asarray(median_filter(values, self.samples_in(duration_s), mode="mirror"))

    def worst_second(self, values: Floats, time_s: Floats) -> float:
        """When the mean of `values` over a second is highest."""
        return float(time_s[uniform_filter1d(values.astype(float), self.samples_in(1.0)).argmax()])
