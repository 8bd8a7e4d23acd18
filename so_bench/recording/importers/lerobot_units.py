"""LeRobot's joint values as angles. A data set names neither its unit nor its calibration.

Readings come from whole encoder counts, so they lie on a grid. The grid's step gives away the
unit and, for -100..100, how many counts each joint was calibrated to travel.

    degrees       steps of 360/4095, or readings beyond ±100
    -100..100     steps of 200 / the joint's travel in counts
    old degrees   until June 2025: names like main_shoulder_pan, or lift or elbow beyond 115°
    the gripper   always 0..100 of its travel, from closed

The travel comes from a calibration, or else from the steps, or else from a typical arm; never from
the model's limits. Rounded or filtered readings may show no grid, and are taken as -100..100.
"""

import math
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from so_bench.arrays import Floats
from so_bench.errors import FileError
from so_bench.recording.following import clamp_goals
from so_bench.recording.recording import Recording
from so_bench.rig.calibration import ARM_JOINTS, Calibration
from so_bench.rig.encoder import COUNTS_PER_TURN, MAX_COUNT, RAD_PER_COUNT
from so_bench.rig.rig import Rig

Unit = Literal["degrees", "old degrees", "-100..100"]

# Medians of 17 published calibrations of SO-101 followers.
TYPICAL_TRAVEL_COUNTS = (2729, 2368, 2220, 2329, 4095, 1482)

_LIFT, _ELBOW, GRIPPER = 1, 2, 5
_JAW = slice(GRIPPER, None)  # empty for an arm without a gripper
_JAW_CLOSED_RAD = math.radians(-10)
_GRID_TOLERANCE_COUNTS = 2e-3  # float32 is good to about 2e-4
_LEAST_READINGS = 4
# From mid-range, lift and elbow reach 105°. From the old zero, they run from -15° to 195°.
_REACH_DEG = 115
_OLD_LOWEST_DEG = -25
# No joint of the arm gets this far from either of LeRobot's zeros, but for wrist_roll.
_HIGHEST_DEG = (150, 250, 250, 250)
_DECLARE = 'add "use_degrees": true or false to meta/info.json'


class Units(NamedTuple):
    """A data set's unit, and each joint's travel in counts where its readings show it."""

    unit: Unit
    travel_counts: tuple[int | None, ...]
    note: str
    is_declared: bool  # by meta/info.json

    @property
    def joints(self) -> tuple[str, ...]:
        return ARM_JOINTS[: len(self.travel_counts)]

    def line(self, travel_counts: Floats) -> tuple[Floats, Floats]:
        """Slope and offset per joint, in angle in rad = slope · value + offset."""
        offset = np.zeros(len(self.joints))
        if self.unit == "-100..100":
            slope = travel_counts * RAD_PER_COUNT / 200
        elif self.unit == "degrees":  # LeRobot divides a turn by 4095.
            slope = np.full(len(offset), MAX_COUNT / 360 * RAD_PER_COUNT)
        else:
            slope = np.radians([1.0, -1, 1, 1, 1, 1])[: len(offset)]
            offset[[_LIFT, _ELBOW]] = math.pi / 2, -math.pi / 2
        slope[_JAW] = travel_counts[_JAW] * RAD_PER_COUNT / 100
        offset[_JAW] = _JAW_CLOSED_RAD
        return slope, offset

    @property
    def likely_travel_counts(self) -> Floats:
        pairs = zip(self.travel_counts, TYPICAL_TRAVEL_COUNTS, strict=False)
        return np.array([found or typical for found, typical in pairs], dtype=np.float64)

    @property
    def scaled_joints(self) -> range:
        """Those whose angle depends on their travel."""
        return range(0 if self.unit == "-100..100" else GRIPPER, len(self.joints))

    def clamped(self, action: Floats) -> Floats:
        """An action as LeRobot sends it."""
        if self.unit == "old degrees":
            return action
        body = 100 if self.unit == "-100..100" else np.inf
        return np.hstack([action[:, :GRIPPER].clip(-body, body), action[:, _JAW].clip(0, 100)])


def find_units(state: Floats, path: Path, *, has_old_names: bool, use_degrees: object) -> Units:
    """Tell the unit of `state`, all the (frames, joints) readings of a data set."""
    readings = [np.unique(column[np.isfinite(column)]) for column in state.T]
    body = np.concatenate(readings[:GRIPPER])
    largest = float(np.abs(body).max(initial=0))
    if largest > 400:
        raise FileError(
            f"{path}: holds encoder counts (up to {largest:.0f}), not degrees or -100..100"
        )
    is_too_high = (np.nanpercentile(state, 95, axis=0)[: len(_HIGHEST_DEG)] > _HIGHEST_DEG).any()
    if is_too_high and body.min() >= 0:
        raise FileError(
            f"{path}: its angles seem to run from 0 to 360° (up to {largest:.0f}), which LeRobot "
            "does not record; convert them to degrees from the middle of each joint's range"
        )
    travels = (
        *(_travel((each + 100) / 200, 1500, MAX_COUNT) for each in readings[:GRIPPER]),
        *(_travel(each / 100, 800, 2500) for each in readings[_JAW]),
    )
    unit, is_sure = _unit(readings, travels, path, has_old_names, use_degrees)
    note = f"read LeRobot's values as {unit}"
    if unit == "old degrees":
        note = (
            "read LeRobot's values as degrees from its old zero, at which the arm is stretched out"
        )
    elif not is_sure:
        note = (
            f"assumed that LeRobot's values are {unit}, since the readings do not show their "
            f"unit; to be sure, {_DECLARE}"
        )
    return Units(unit, travels, note, isinstance(use_degrees, bool))


def _unit(
    readings: list[Floats],
    travels: tuple[int | None, ...],
    path: Path,
    has_old_names: bool,
    use_degrees: object,
) -> tuple[Unit, bool]:
    """The unit, and whether there is evidence for it."""
    body = np.concatenate(readings[:GRIPPER])
    folding = np.concatenate([readings[_LIFT], readings[_ELBOW]])
    largest = np.abs(body).max(initial=0)
    could_be_old = folding.min(initial=0) > _OLD_LOWEST_DEG
    if use_degrees is False and largest > 100.001:
        raise FileError(
            f"{path}: use_degrees is false, but a joint reads {largest:.0f}, outside -100..100; "
            "correct meta/info.json"
        )
    if use_degrees is False:
        return "-100..100", True
    if _on_grid(body * MAX_COUNT / 180):  # The middle of a range can be half a count.
        return "degrees", True
    if largest <= 100.001 and sum(map(bool, travels[:GRIPPER])) >= 3:
        return "-100..100", True
    if has_old_names or np.percentile(folding, 99) > _REACH_DEG:
        if could_be_old:
            return "old degrees", True
        raise FileError(
            f"{path}: shoulder_lift and elbow_flex read {folding.min():.0f} to "
            f"{folding.max():.0f}, which with these joint names fits neither LeRobot's old zero "
            "nor its current one; record it again with a current LeRobot"
        )
    if use_degrees is True:
        return "degrees", True
    if could_be_old and _on_grid(body * COUNTS_PER_TURN / 360):
        raise FileError(
            f"{path}: its degrees may count from LeRobot's old zero, at which the arm is "
            "stretched out. If so, name the joints like main_shoulder_pan in meta/info.json; if "
            f"not, {_DECLARE}"
        )
    if largest > 100.001 or _on_grid(body * COUNTS_PER_TURN / 180):
        return "degrees", True
    if largest < math.tau:
        raise FileError(
            f"{path}: no joint reads over {largest:.2f}, so these may be radians, which LeRobot "
            f"does not record; if they are not, {_DECLARE}"
        )
    return "-100..100", bool(largest == 100)


def _on_grid(counts: Floats) -> bool:
    return bool(np.all(np.abs(counts - np.round(counts)) < _GRID_TOLERANCE_COUNTS))


def _travel(fractions: Floats, least_counts: int, most_counts: int) -> int | None:
    """The number of counts of which every one of `fractions` is a whole number, if only one is."""
    if len(fractions) < _LEAST_READINGS:
        return None
    candidates = np.arange(least_counts, most_counts + 1)
    counts = np.outer(candidates, fractions[:: len(fractions) // 64 + 1])
    fits = candidates[(np.abs(counts - np.round(counts)) < _GRID_TOLERANCE_COUNTS).all(axis=1)]
    return int(fits[0]) if fits.size and not (fits % fits[0]).any() else None


@dataclass(kw_only=True)
class LeRobotRecording(Recording):
    """An episode whose angles rest on its likely travels, until `for_rig` knows better."""

    units: Units
    plateaus_rad: Floats  # the lower and upper limits that the whole data set shows, by joint
    first_episodes: tuple["LeRobotRecording", ...] = ()  # of this arm; they show its supply

    def for_rig(self, rig: Rig) -> Recording:
        """The same episode under the rig's calibration, signs and trims."""
        units, calibration = self.units, rig.calibration
        if calibration and calibration.is_old_format != (units.unit == "old degrees"):
            raise FileError(
                f"{self.path} holds {units.unit}, but the calibration {calibration.origin} is "
                "from a LeRobot release that records another unit; leave out --calibration"
            )
        travel = _calibrated_travel(calibration) if calibration else units.likely_travel_counts
        old_slope, old_offset = units.line(units.likely_travel_counts)
        slope, offset = units.line(travel)
        sign = np.array([1 if joint.is_gripper else joint.sign for joint in rig.joints])
        if calibration and units.unit == "-100..100":  # LeRobot's degrees ignore the drive mode.
            slope[:GRIPPER] *= [1 - 2 * each.drive_mode for each in calibration.joints[:GRIPPER]]
        offset[_JAW] = [rig.description.hinges[name].range_rad[0] for name in units.joints[_JAW]]
        trim_rad = np.array([joint.trim_rad for joint in rig.joints])
        counts_up = np.sign(slope)  # whether the encoder counts the way that the angle does

        def calibrated(angle_rad: Floats) -> Floats:
            return np.asarray((angle_rad - old_offset) / old_slope * slope + offset)

        def on_rig(angle_rad: Floats) -> Floats:
            return np.asarray(sign * angle_rad + trim_rad)

        position = calibrated(self.position)

        def as_sent(goal_rad: Floats) -> Floats:
            goal_rad = calibrated(goal_rad)
            if units.unit != "old degrees":  # which were rounded, so to no side
                goal_rad = counts_up * _whole_counts(counts_up * goal_rad, counts_up * position)
            return on_rig(goal_rad)

        recording = replace(
            Recording(**{field.name: getattr(self, field.name) for field in fields(Recording)}),
            goal=as_sent(self.goal),
            position=on_rig(position),
            commands=self.commands._replace(goal=as_sent(self.commands.goal)),
            contact=self.contact | np.isin(rig.joint_names, rig.unscored),
            estimated=self.estimated + _estimated(units, calibration),
            notes=self.notes
            + _travel_notes(units, travel, calibration)
            + (calibration.caveats() if calibration else []),
        )
        if calibration and not calibration.is_old_format:  # it states the limits
            return recording
        limits_rad = np.sort(on_rig(calibrated(self.plateaus_rad)), axis=0)
        if np.isfinite(limits_rad).any():
            recording.estimated += ("limits",)
            recording.notes.append(_limits_note(limits_rad))
        return clamp_goals(recording, *limits_rad)


def _whole_counts(goal_rad: Floats, position_rad: Floats) -> Floats:
    """LeRobot cuts a goal down to a whole count. The readings show where those lie, if exact."""
    origin_rad = np.nanmin(position_rad, axis=0)
    is_exact = [
        _on_grid(each[np.isfinite(each)]) for each in (position_rad - origin_rad).T / RAD_PER_COUNT
    ]
    counts = np.floor((goal_rad - origin_rad) / RAD_PER_COUNT + _GRID_TOLERANCE_COUNTS)
    return np.where(is_exact, origin_rad + counts * RAD_PER_COUNT, goal_rad)


def _estimated(units: Units, calibration: Calibration | None) -> tuple[str, ...]:
    has_travel = not calibration and any(units.travel_counts[k] for k in units.scaled_joints)
    return ("unit",) * (not units.is_declared) + ("travel",) * has_travel


def _limits_note(limits_rad: Floats) -> str:
    limits = ", ".join(
        f"{joint} {word} {math.degrees(limit_rad):.1f}°"
        for joint, pair in zip(ARM_JOINTS, limits_rad.T, strict=False)
        for word, limit_rad in zip(("from", "up to"), pair, strict=True)
        if math.isfinite(limit_rad)
    )
    return (
        "clamped commands to joint limits, estimated from where the joints stop in this data "
        f"set: {limits} (--calibration)"
    )


def _calibrated_travel(calibration: Calibration) -> Floats:
    travel = np.array([float(each.range_max - each.range_min) for each in calibration.joints])
    jaw = calibration.joint("gripper").host if len(travel) > GRIPPER else None
    if jaw and jaw.open_count is not None:
        travel[GRIPPER] = abs(jaw.open_count - jaw.zero_count)
    return travel


def _travel_notes(units: Units, travel: Floats, calibration: Calibration | None) -> list[str]:
    def listed(joints: list[int]) -> str:
        return ", ".join(
            f"{ARM_JOINTS[k]} {travel[k] * 360 / COUNTS_PER_TURN:.0f}°" for k in joints
        )

    shown = [k for k in units.scaled_joints if units.travel_counts[k]]
    if calibration:
        differing = ", ".join(ARM_JOINTS[k] for k in shown if units.travel_counts[k] != travel[k])
        doubt = (
            f"the readings of {differing} do not fit {calibration.origin}; check that the data "
            "set was recorded with that calibration"
        )
        return [doubt] if differing else []
    notes = []
    if shown:
        notes.append(
            f"estimated each joint's range of travel from the readings: {listed(shown)} "
            "(--calibration)"
        )
    if hidden := [k for k in units.scaled_joints if k not in shown]:
        notes.append(
            "the readings do not show these joints' range, so assumed a typical arm's travel: "
            f"{listed(hidden)} (--calibration)"
        )
    return notes
