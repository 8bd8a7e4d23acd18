"""Follows the servos' calibration, which the client may change, and notices another arm."""

from collections import deque
from collections.abc import Mapping

from so_bench.bus import registers as reg
from so_bench.bus.telemetry import Telemetry, median_reading
from so_bench.control.journal import Journal
from so_bench.control.survey import calibration_in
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
_OTHER_FILE = (
    "the calibration file does not fit the servos, so the calibration stored in them is used"
)
_OTHER_ARM = (
    "the servos' calibration or model number changed without the client writing it, so this may "
    "be another arm. The tap goes on with the new calibration, but keeps the first arm's rig, "
    "model and bag; restart the tap to keep the two arms apart"
)
_RESTART = "the other joints are not scored either, until the tap is restarted"
_GUESSED_ZERO = (
    "the pendulum's zero is not known, so it is assumed to hang straight down now, though "
    "friction can hold it up to 15° off"
)
_HELD_ZERO = "the pendulum is not scored: its zero is not known, and it was first seen under torque"
_FIND_ZERO = (
    "Run `so-bench sweep` on this port once, which finds the zero and stores it, or give "
    "pendulum.zero_count in the rig file"
)


def find_joint_map(rig: Rig, mirror: Mirror, port: str, link: str) -> JointMap:
    """The map from counts to angles. It never refuses: doubts go in `caveats` and `unscored`."""
    joint_map = _calibrated_map(rig, mirror, port, link)
    servos = found_servos(rig, mirror.tables)
    if others := [str(each.joint) for each in servos if not each.variants]:
        text = f"not scored, since there is no model of the servo found: {', '.join(others)}"
        return _with_caveat(joint_map, text, *others)
    return joint_map


def _calibrated_map(rig: Rig, mirror: Mirror, port: str, link: str) -> JointMap:
    """The servos outrank a calibration file, since the client may have just calibrated them."""
    offsets, lowest, highest = stored = calibration_in(mirror.tables)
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
            return found if candidate is rig else _with_caveat(found, _OTHER_FILE)
        if any(mirror.column(reg.TORQUE_ENABLE)):
            return _with_caveat(found, f"{_HELD_ZERO}. {_FIND_ZERO}", *rig.joint_names)
        return _with_caveat(found, f"{_GUESSED_ZERO}. {_FIND_ZERO}")
    middle = JointMap(
        names=rig.joint_names,
        zero_count=(reg.COUNTS_PER_TURN / 2,) * len(counts),
        direction=tuple(joint.sign for joint in rig.joints),
        min_count=(0,) * len(counts),
        max_count=(MAX_COUNT,) * len(counts),
    )
    return _with_caveat(middle, f"nothing is scored for now: {reason}", *rig.joint_names)


def _with_caveat(joint_map: JointMap, caveat: str, *unscored: str) -> JointMap:
    names = tuple(name for name in joint_map.names if name in (*joint_map.unscored, *unscored))
    return joint_map.model_copy(update={"caveats": (*joint_map.caveats, caveat), "unscored": names})


class CalibrationWatcher:
    """Makes a new joint map when the calibration changes, and inspects servos that are new.

    Attributes:
        joint_map: another object after each recalibration.
    """

    def __init__(self, rig: Rig, mirror: Mirror, joint_map: JointMap, port: str, link: str) -> None:
        self.joint_map = joint_map
        self._rig, self._mirror, self._port, self._link = rig, mirror, port, link
        self._ids = [joint.servo_id for joint in rig.joints]
        self._calibration = mirror.calibration
        self._readings: list[deque[Telemetry]] = [deque(maxlen=_READINGS) for _ in self._ids]
        self._unread: set[int] = set()  # servos that may have been swapped, by ID
        self._is_other_arm = self._is_checked = self._was_unsure = False

    def suspect_other_arm(self) -> None:
        """Take whatever answers next for another arm, until every table has been read again."""
        self._unread, self._is_checked = set(self._ids), False
        for readings in self._readings:
            readings.clear()

    def confirm(self, table: Table) -> None:
        mirror, before = self._mirror, self._mirror.calibration
        is_by_client = self._ids.index(table.servo_id) in mirror.unconfirmed
        mirror.confirm(table)
        if mirror.calibration != before and not is_by_client:
            self._is_other_arm = True
            if not self._unread:  # the cable was moved to another arm, behind the same adapter
                self.suspect_other_arm()
        self._unread.discard(table.servo_id)

    def follow(self, replies: Mapping[int, Telemetry], events: list[Event]) -> bool:
        """Adds to `events`. Returns whether the calibration may have just changed."""
        mirror, was_unsure = self._mirror, self._was_unsure
        self._was_unsure = is_unsure = bool(mirror.unconfirmed or self._unread)
        is_recalibrating = is_unsure or was_unsure or mirror.calibration != self._calibration
        for k, servo_id in enumerate(self._ids):
            if (reply := replies.get(servo_id)) is not None:
                self._readings[k].append(reply)
                if is_recalibrating:
                    mirror.position_counts[k] = reply.position
        if is_recalibrating and not is_unsure:
            self._update_joint_map(events)
        if not (is_unsure or self._is_checked) and min(map(len, self._readings)) == _READINGS:
            self._check(events)
        return is_recalibrating

    def _update_joint_map(self, events: list[Event]) -> None:
        if self._is_other_arm:
            events.append(_warning("other_arm", _OTHER_ARM))
        old, is_changed = self.joint_map, self._mirror.calibration != self._calibration
        self._calibration, self._is_other_arm = self._mirror.calibration, False
        if not (is_changed or old.unscored):  # a pendulum keeps its zero, wherever it is by now
            return
        new = find_joint_map(self._rig, self._mirror, self._port, self._link)
        events += (_warning("calibration", each) for each in new.caveats if each not in old.caveats)
        if new == old:
            return
        self.joint_map = new
        if not scores_nothing(new):
            events.append(Event("calibration", "the servos have a new calibration"))
            # The shadow was told at the start which joints it can do without.
            grippers = (joint.name for joint in self._rig.joints if joint.is_gripper)
            if set(new.unscored) - {*self._rig.unscored, *grippers}:
                events.append(_warning("calibration", _RESTART))

    def _check(self, events: list[Event]) -> None:
        """Inspect the servos as before a run, but turn every finding into a warning."""
        typical = [median_reading(each) for each in self._readings]
        servos = found_servos(self._rig, self._mirror.tables, typical)
        findings = (*check_health(servos), *check_settings(servos, self._rig, self._link))
        notable = (each for each in findings if each.level != Level.INFO)
        events += (_warning("servos", text) for text in summarise(notable))
        self._is_checked = True


def scores_nothing(joint_map: JointMap) -> bool:
    return joint_map.unscored == joint_map.names


def _warning(cause: str, text: str) -> Event:
    return Event("warning", text, Level.WARNING, data={"cause": cause, "joints": []})
