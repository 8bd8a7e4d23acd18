"""Cuts a recording into one trace for each joint and each play of a measuring segment."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from so_bench.arrays import Floats, Ints
from so_bench.bus.registers import MAX_DUTY
from so_bench.bus.servo_type import ServoType
from so_bench.model.parameters import ServoParameters, model_of
from so_bench.model.plant import fitted_spec
from so_bench.recording.case import Case
from so_bench.rig.gravity import Gravity
from so_bench.state import NS_PER_S
from so_bench.sweep.kinds import measurements_of
from so_bench.sweep.plan import Play, Sweep, compile_plays
from so_bench.sweep.waveforms import Motion

_LEAST_VALID_SHARE = 0.9
_LONGEST_GAP_S = 0.15
_LONGEST_GAP_TICKS = 3  # at a low rate
_GLITCH_SHARE = 0.3  # a voltage this far from the supply's is a glitch, and is replaced


class Servo(NamedTuple):
    """The figures that turn duty into torque. They are assumed, and not measured."""

    model_name: str
    parameters: ServoParameters
    data_sheet: ServoType


@dataclass(frozen=True)
class Trace:
    """One joint's valid samples in one play, in `State`'s units."""

    motion: Motion  # as played
    asked: Motion  # as the sweep has it
    servo: Servo
    time_s: Floats  # of the read, since the recording began
    written_s: Floats  # of the goal's write
    motion_s: Floats  # the motion's own time, which a late tick does not advance
    goal: Floats
    position: Floats
    duty: Floats
    voltage: Floats
    temperature: Floats
    status: Ints
    gravity_nm: Floats  # on the joint, from the rig's model at the measured pose
    link_kg_m2: float  # the inertia of all that the joint carries
    tool_lever_m: float  # from the joint's axis to the tool tip
    torque_limit: float  # as a duty

    @property
    def drive_v(self) -> Floats:
        return np.asarray(self.duty.clip(-MAX_DUTY, MAX_DUTY) * self.voltage)

    def motor_nm(self, drive_v: Floats, speed_rad_s: Floats | float) -> Floats:
        motor = self.servo.parameters
        return np.asarray(motor.kt * (drive_v - motor.kt * speed_rad_s) / motor.resistance)

    def stall_nm(self, drive_v: float) -> float:
        """By the data sheet, since the model's motor constants overstate the torque at stall."""
        return self.servo.data_sheet.stall_torque_at(abs(drive_v) / MAX_DUTY)


# By joint: its traces, or why they cannot be used.
Traces = dict[str, list[Trace] | str]


def cut_traces(case: Case, sweep: Sweep, rate_hz: float) -> dict[str, Traces]:
    """Traces by measurement. If one play is unusable, its joint gets no figure at all."""
    cutter = _Cutter(case, rate_hz)
    found: dict[str, Traces] = {}
    for play in compile_plays(sweep, case.rig, rate_hz):
        if not (names := measurements_of(play.motion)):
            continue
        for k in play.joints:
            trace, joint = cutter.cut(play, k), case.rig.joint_names[k]
            for name in names:
                known = found.setdefault(name, {}).setdefault(joint, [])
                if isinstance(known, list):
                    found[name][joint] = trace if isinstance(trace, str) else [*known, trace]
    order = case.rig.joint_names
    return {name: {j: each[j] for j in order if j in each} for name, each in found.items()}


class _Cutter:
    def __init__(self, case: Case, rate_hz: float) -> None:
        self._case, self._rate_hz = case, rate_hz
        self._gravity = Gravity(case.rig, fitted_spec(case.rig, case.model))
        self._recording = recording = case.recording
        assert recording.sweep_tick is not None
        self._rows, self._time_s = recording.sweep_tick, recording.time_s
        self._written_s = self._time_s.copy()
        commands = recording.commands
        self._written_s[commands.sample] = (commands.time_ns - recording.time_ns[0]) / NS_PER_S

    def cut(self, play: Play, k: int) -> Trace | str:
        recording, segment = self._recording, play.segment
        (samples,) = np.nonzero(
            (self._rows >= segment.first_tick) & (self._rows < segment.end_tick)
        )
        if self._rows.max(initial=-1) < segment.end_tick - 1:
            return f"the run ended before '{segment.label}' did"
        samples = samples[recording.valid[samples, k] & recording.torque_enabled[samples, k]]
        if len(samples) < max(_LEAST_VALID_SHARE * len(segment.goals), 2):
            share = len(samples) / len(segment.goals)
            return f"only {share:.0%} of the samples in '{segment.label}' are valid"
        rows = self._rows[samples] - segment.first_tick
        unseen_s = max(rows[0], len(segment.goals) - 1 - rows[-1]) / self._rate_hz
        gap_s = max(np.diff(self._time_s[samples]).max(), unseen_s)
        if gap_s > max(_LONGEST_GAP_S, (_LONGEST_GAP_TICKS + 0.5) / self._rate_hz):
            return f"there is no valid sample for {gap_s:.2f} s in '{segment.label}'"
        if samples[0] and recording.valid[samples[0] - 1, k]:  # where a first step starts from
            samples, rows = np.r_[samples[0] - 1, samples], np.r_[rows[0] - 1, rows]
        return self._trace(play, k, samples, rows)

    def _trace(self, play: Play, k: int, samples: Ints, rows: Ints) -> Trace:
        recording = self._recording
        assert recording.supply_v is not None
        assert recording.settings is not None
        # Other joints only enter the load, so a goal is close enough for a lost reading.
        poses = np.where(
            recording.valid[samples], recording.position[samples], recording.goal[samples]
        )
        link_kg_m2, tool_lever_m = self._gravity.inertia_and_lever(np.median(poses, axis=0), k)
        voltage, supply_v = recording.voltage[samples, k], recording.supply_v[samples]
        return Trace(
            motion=play.motion,
            asked=play.asked,
            servo=self._servo(k),
            time_s=self._time_s[samples],
            written_s=self._written_s[samples],
            motion_s=(rows + 1) / self._rate_hz,
            goal=recording.goal[samples, k],
            position=recording.position[samples, k],
            duty=recording.load[samples, k],
            voltage=np.where(abs(voltage - supply_v) < _GLITCH_SHARE * supply_v, voltage, supply_v),
            temperature=recording.temperature[samples, k],
            status=recording.status[samples, k],
            gravity_nm=np.array([-self._gravity.holding_torque(pose)[k] for pose in poses]),
            link_kg_m2=link_kg_m2,
            tool_lever_m=tool_lever_m,
            torque_limit=recording.settings[samples[-1]].torque_limit[k] / 1000,
        )

    def _servo(self, k: int) -> Servo:
        model, rig, info = self._case.model, self._case.rig, self._recording.info
        data_sheet = (info.servo_types if info else model.servo_types(rig))[k]
        if model.law == "pd":  # it has no motor
            model = model_of(data_sheet)
        return Servo(model.name, model.for_joint(rig.joint_names[k]), data_sheet)
