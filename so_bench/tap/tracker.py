"""Makes states of the forwarder's records: one tick for each poll."""

import math

import numpy as np

from so_bench.arrays import Bools
from so_bench.bus import registers as reg
from so_bench.bus.telemetry import decode_telemetry
from so_bench.control.cautions import Cautions
from so_bench.control.contact import ContactDetector
from so_bench.control.readings import Reader
from so_bench.control.stops import Monitor, Stop
from so_bench.control.survey import Survey
from so_bench.errors import BenchError
from so_bench.rig.joint_map import JointMap
from so_bench.rig.rig import Rig
from so_bench.state import Event, Level, State, Write
from so_bench.tap.calibration import CalibrationWatcher, scores_nothing
from so_bench.tap.mirror import Mirror
from so_bench.tap.records import Command, Notice, Record, Sample, Table

_FOLDING_RAD = math.radians(30)  # a joint that moves this far between ready and rest folds the arm
_FOLDED_WITHIN_RAD = math.radians(10)
_CLEARED_NS = 2_000_000_000  # a trouble that returns sooner is not warned of again


class Tracker:
    """The tap's counterpart of the tick loop. It only warns, and has no way to write.

    Args:
        epoch_ns: added to the monotonic clock to give the states' stamps.

    Attributes:
        events: what happened since the caller last emptied the list.
        troubles: by kind, what would have stopped the driver.
    """

    def __init__(self, rig: Rig, survey: Survey, port: str, link: str, epoch_ns: int = 0) -> None:
        self.events: list[Event] = []
        self.troubles: dict[str, Stop] = {}
        self.ticks = self.invalid_samples = 0
        self.has_client = False
        self._rig, self._epoch_ns = rig, epoch_ns
        self._reader = Reader(rig, survey.supply_v)
        self._mirror = Mirror(self._reader.ids, survey.tables)
        self._reader.seed(np.array(self._mirror.position_counts), 0)
        self._contacts = ContactDetector(rig)
        self._monitor = Monitor(rig, survey.supply_v, survey.max_current_a(rig))
        self._cautions = Cautions(rig)
        self._writes: list[Write] = []
        self._last_seen_ns: dict[tuple[str, str], int] = {}  # by kind and joint
        self._calibration = CalibrationWatcher(rig, self._mirror, survey.joint_map, port, link)
        # The shadow does not score these joints, so it cannot tell when one of them is limp or
        # touches something. That changes the load on all the others.
        self._unscored_joints = np.array(
            [j.name in rig.unscored and not j.is_gripper for j in rig.joints]
        )
        self._unscored_joints &= rig.parking == "fold"
        self._has_stale_goal = np.zeros(len(rig.joints), dtype=bool)
        self._folded_rad = np.array([joint.folded_rad for joint in rig.joints])
        self._unfolding_rad = np.array([joint.ready_rad for joint in rig.joints]) - self._folded_rad
        self._folds = np.abs(self._unfolding_rad) > _FOLDING_RAD
        self._folds &= [rig.parking == "fold" and not joint.is_gripper for joint in rig.joints]

    @property
    def joint_map(self) -> JointMap:
        """Another object after each recalibration."""
        return self._calibration.joint_map

    def take(self, record: Record) -> State | None:
        """Raises BenchError if the forwarder has failed."""
        match record:
            case Sample():
                return self._state(record)
            case Command():
                self._follow(record)
            case Table():
                self._calibration.confirm(record)
            case Notice("failed", text):
                raise BenchError(text)
            case Notice("connected" | "disconnected" as kind, text):
                self.has_client = kind == "connected"
                self.events.append(Event("client", text, data={"connected": self.has_client}))
            case Notice("crowded", text):
                self.events.append(Event("crowded", text, Level.WARNING))
            case Notice("port_lost" | "port_back", text):
                self.has_client = False
                self._calibration.suspect_other_arm()
                self.events.append(Event("port", text, Level.WARNING))
        return None

    def _follow(self, command: Command) -> None:
        for register, by_joint in self._mirror.obey(command.request):
            joints, values = list(by_joint), tuple(map(float, by_joint.values()))
            if register is reg.GOAL_POSITION:
                values = tuple(self.joint_map.to_radians(self._mirror.goal_counts)[joints].tolist())
                self._has_stale_goal[joints] = False
            names = tuple(self._rig.joint_names[k] for k in joints)
            self._writes.append(
                Write(command.time_ns + self._epoch_ns, register.address, names, values)
            )

    def _state(self, sample: Sample) -> State:
        mirror, reader = self._mirror, self._reader
        replies = {each: decode_telemetry(data) for each, data in sample.telemetry.items()}
        is_recalibrating = self._calibration.follow(replies, self.events)
        if is_recalibrating:  # a jump in counts is then no glitch
            reader.seed(np.array(mirror.position_counts), sample.time_ns)
        readings = reader.convert(replies, sample.time_ns, self.joint_map)
        for k in np.flatnonzero(readings.valid):
            mirror.position_counts[k] = replies[reader.ids[k]].position
        is_unknown = is_recalibrating or scores_nothing(self.joint_map)
        state = State(
            tick=self.ticks,
            time_ns=sample.time_ns + self._epoch_ns,
            goal=self.joint_map.to_radians(mirror.goal_counts),
            torque_enabled=np.array(mirror.column(reg.TORQUE_ENABLE)) == 1,
            contact=readings.valid,  # replaced below, since the detector needs the rest
            settings=mirror.settings,
            writes=tuple(self._writes),
            phase="uncalibrated" if is_unknown else "tapping" if self.has_client else "waiting",
            **readings._asdict(),
        )
        # The shadow holds a goal from the old calibration until the client sends another.
        self._has_stale_goal = (self._has_stale_goal | is_unknown) & state.torque_enabled
        state.contact = self._unmodelled(state) | is_unknown
        self._warn(state)
        self._writes.clear()
        self.ticks += 1
        self.invalid_samples += int((~state.valid).sum())
        return state

    def _unmodelled(self, state: State) -> Bools:
        """The joints that the model cannot follow just now.

        Touching the table and the weight of a carried object are not recognised, so they count as
        error.
        """
        joint_map, counts = self.joint_map, np.array(self._mirror.position_counts)
        joints = self._contacts.update(state, joint_map.lower_rad, joint_map.upper_rad)
        joints |= self._has_stale_goal | (np.array(self._mirror.column(reg.MODE)) != 0)
        joints |= (counts < 0) | (counts >= reg.COUNTS_PER_TURN)  # beyond one turn
        is_known = np.array([name not in joint_map.unscored for name in joint_map.names])
        leans = ((joints | ~state.torque_enabled) & self._unscored_joints & is_known).any()
        # Folded, an arm leans on itself or the table, often well short of its calibrated limits.
        unfolded_rad = joint_map.to_radians(counts) - self._folded_rad
        is_near = unfolded_rad * np.sign(self._unfolding_rad) < _FOLDED_WITHIN_RAD
        is_near = is_near[self._folds & is_known]
        return np.asarray(joints | ~is_known | leans | (is_near.size > 0 and is_near.all()))

    def _warn(self, state: State) -> None:
        self.events += self._cautions.check(state, self._contacts.pressing)
        for stop in self._monitor.check(state):
            keys = [(stop.kind, joint) for joint in stop.joints]
            if any(key not in self._last_seen_ns for key in keys):
                text = f"{stop.text} (the tap only warns; the client is in control)"
                data = {"cause": stop.kind, "joints": list(stop.joints)}
                self.events.append(Event("warning", text, Level.WARNING, data=data))
            self.troubles[stop.kind] = stop
            self._last_seen_ns |= dict.fromkeys(keys, state.time_ns)
        oldest_ns = state.time_ns - _CLEARED_NS
        self._last_seen_ns = {key: ns for key, ns in self._last_seen_ns.items() if ns >= oldest_ns}
        for kind in self.troubles.keys() - {kind for kind, _ in self._last_seen_ns}:
            del self.troubles[kind]
