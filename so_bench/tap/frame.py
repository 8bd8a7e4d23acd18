"""Keeps up with which servos are on the bus, and with the angle that each count stands for."""

import statistics
from collections import deque
from collections.abc import Mapping

from so_bench.bus import registers as reg
from so_bench.bus.telemetry import Telemetry
from so_bench.control.journal import Journal
from so_bench.errors import BenchError
from so_bench.inspection.findings import summarise
from so_bench.inspection.found_servo import found_servos
from so_bench.inspection.health_checks import check_health
from so_bench.inspection.register_checks import check_settings
from so_bench.rig.encoder import MAX_COUNT
from so_bench.rig.joint_map import JointMap, resolve_joint_map
from so_bench.rig.rig import Rig
from so_bench.state import Event, Level
from so_bench.tap.mirror import Mirror
from so_bench.tap.records import Table

_READINGS = 5  # of each servo, for a median: single ones glitch
_STORED_CALIBRATION = (reg.HOMING_OFFSET, reg.MIN_POSITION, reg.MAX_POSITION)
_OTHER_FILE = "the calibration file does not fit the servos, so their own is used"
_OTHER_ARM = (
    "the servos' calibration or model changed, and not by the client, so this may be another arm. "
    "Its own calibration is used from here on, but with the first arm's rig and model, and in the "
    "same bag; restart the tap to keep the two apart"
)
_RESTART = "the other joints are not scored either, until the tap is restarted"
_GUESSED_ZERO = (
    "the pendulum's zero is not known, so it is taken to hang straight down now, though friction "
    "can hold it 15° off"
)
_HELD_ZERO = "the pendulum is not scored: its zero is not known, and it was first seen under torque"
_FIND_ZERO = (
    "Run `so-bench sweep` on this port once, which finds the zero and stores it, or give "
    "pendulum.zero_count in the rig file"
)


def find_frame(rig: Rig, mirror: Mirror, port: str, link: str) -> JointMap:
    """Never refuses. What is in doubt is in the map's `caveats` and `unscored`."""
    joint_map = _calibrated_map(rig, mirror, port, link)
    if others := [
        str(each.joint) for each in found_servos(rig, mirror.tables) if not each.variants
    ]:
        text = f"not scored, since there is no model of the servo found: {', '.join(others)}"
        return _noted(joint_map, text, *others)
    return joint_map


def _calibrated_map(rig: Rig, mirror: Mirror, port: str, link: str) -> JointMap:
    """The servos outrank a calibration file, since the client may have just calibrated them."""
    offsets, lowest, highest = stored = [mirror.column(each) for each in _STORED_CALIBRATION]
    zero_count = None
    if rig.pendulum is not None:
        zero_count = rig.pendulum.zero_count
        zero_count = Journal(port, stored).entry.zero_count if zero_count is None else zero_count
    counts = mirror.position_counts if zero_count is None else [zero_count]
    for candidate in (rig, rig.model_copy(update={"calibration": None})):
        try:
            found = resolve_joint_map(
                candidate, offsets, lowest, highest, counts, port=link, driven=False
            )
        except BenchError as error:
            reason = str(error)
            continue
        if rig.pendulum is None or zero_count is not None:
            return found if candidate is rig else _noted(found, _OTHER_FILE)
        if any(mirror.column(reg.TORQUE_ENABLE)):
            return _noted(found, f"{_HELD_ZERO}. {_FIND_ZERO}", *rig.joint_names)
        return _noted(found, f"{_GUESSED_ZERO}. {_FIND_ZERO}")
    middle = JointMap(
        names=rig.joint_names,
        zero_count=(reg.COUNTS_PER_TURN / 2,) * len(counts),
        direction=tuple(joint.sign for joint in rig.joints),
        min_count=(0,) * len(counts),
        max_count=(MAX_COUNT,) * len(counts),
    )
    return _noted(middle, f"nothing is scored for now: {reason}", *rig.joint_names)


def _noted(joint_map: JointMap, caveat: str, *unscored: str) -> JointMap:
    names = tuple(name for name in joint_map.names if name in (*joint_map.unscored, *unscored))
    return joint_map.model_copy(update={"caveats": (*joint_map.caveats, caveat), "unscored": names})


class FrameKeeper:
    """Finds the frame again when it changes, and checks each set of servos that it meets.

    Attributes:
        joint_map: another object after each recalibration.
    """

    def __init__(self, rig: Rig, mirror: Mirror, joint_map: JointMap, port: str, link: str) -> None:
        self.joint_map = joint_map
        self._rig, self._mirror, self._port, self._link = rig, mirror, port, link
        self._ids = [joint.servo_id for joint in rig.joints]
        self._frame = mirror.frame
        self._readings: list[deque[Telemetry]] = [deque(maxlen=_READINGS) for _ in self._ids]
        self._unread: set[int] = set()  # servos that may have been swapped, by ID
        self._is_stranger = self._is_checked = self._was_unsure = False

    def lose_sight(self) -> None:
        """Whatever answers next may be another arm, until every table has been read again."""
        self._unread, self._is_checked = set(self._ids), False
        for readings in self._readings:
            readings.clear()

    def confirm(self, table: Table) -> None:
        mirror, before = self._mirror, self._mirror.frame
        is_by_client = self._ids.index(table.servo_id) in mirror.unconfirmed
        mirror.confirm(table)
        if mirror.frame != before and not is_by_client:
            self._is_stranger = True
            if not self._unread:  # the cable was moved to another arm, behind the same adapter
                self.lose_sight()
        self._unread.discard(table.servo_id)

    def follow(self, replies: Mapping[int, Telemetry], events: list[Event]) -> bool:
        """Adds to `events`. Returns whether these counts may be in another frame than the last."""
        mirror, was_unsure = self._mirror, self._was_unsure
        self._was_unsure = is_unsure = bool(mirror.unconfirmed or self._unread)
        is_reframing = is_unsure or was_unsure or mirror.frame != self._frame
        for k, servo_id in enumerate(self._ids):
            if (reply := replies.get(servo_id)) is not None:
                self._readings[k].append(reply)
                if is_reframing:
                    mirror.position_counts[k] = reply.position
        if is_reframing and not is_unsure:
            self._take_frame(events)
        if not (is_unsure or self._is_checked) and min(map(len, self._readings)) == _READINGS:
            self._check(events)
        return is_reframing

    def _take_frame(self, events: list[Event]) -> None:
        if self._is_stranger:
            events.append(_warning("other_arm", _OTHER_ARM))
        old, is_changed = self.joint_map, self._mirror.frame != self._frame
        self._frame, self._is_stranger = self._mirror.frame, False
        if not (is_changed or old.unscored):  # a pendulum keeps its zero, wherever it is by now
            return
        new = find_frame(self._rig, self._mirror, self._port, self._link)
        events += (_warning("calibration", each) for each in new.caveats if each not in old.caveats)
        if new == old:
            return
        self.joint_map = new
        if not is_blind(new):
            events.append(Event("calibration", "the servos have a new calibration"))
            # The shadow was told at the start which joints it can do without.
            if set(new.unscored) - {*self._rig.unscored, "gripper"}:
                events.append(_warning("calibration", _RESTART))

    def _check(self, events: list[Event]) -> None:
        """As before a run, but all are warnings."""
        typical = [
            Telemetry(*map(statistics.median_low, zip(*each, strict=True)))
            for each in self._readings
        ]
        servos = found_servos(self._rig, self._mirror.tables, typical)
        findings = (*check_health(servos), *check_settings(servos, self._rig, self._link))
        notable = (each for each in findings if each.level != Level.INFO)
        events += (_warning("servos", text) for text in summarise(notable))
        self._is_checked = True


def is_blind(joint_map: JointMap) -> bool:
    """Whether no joint at all can be scored."""
    return joint_map.unscored == joint_map.names


def _warning(cause: str, text: str) -> Event:
    return Event("warning", text, Level.WARNING, data={"cause": cause, "joints": []})
