"""Makes a `State` of each of another driver's readings, with the commands that came before it.

A command counts from its stamp, or from its arrival if it has none. By its type it is taken as:

    a controller's state   its `reference`, or `desired` in older releases
    JointTrajectory        the controller's spline, from the latest reading into the first point
    Float64MultiArray      goals in the controller's or the user's order, or else in the rig's:
                           all joints, all but the gripper, or the gripper alone
    JointState             goals by name

A gripper action's goals are on no topic, so such a gripper stays unscored. `effort` is not read,
and load, current, voltage and temperature are invalid.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from so_bench.arrays import Floats
from so_bench.errors import BenchError
from so_bench.recording.bag.messages import JOINT_STATE, TRAJECTORY, nanoseconds
from so_bench.recording.following import servo_limits
from so_bench.recording.other_driver.angles import Angles, angles_from_urdf
from so_bench.recording.other_driver.clock import Clock
from so_bench.recording.other_driver.direction_check import DirectionCheck
from so_bench.recording.other_driver.messages import ARRAY, STRING, Received
from so_bench.recording.other_driver.names import match_joints
from so_bench.recording.other_driver.spline import Point, sample
from so_bench.recording.other_driver.topics import Topics
from so_bench.recording.recording import Recording
from so_bench.rig.rig import Rig
from so_bench.state import GOAL_ADDRESS, SIGNALS, Settings, State, Write

_FRESH_NS = 250_000_000  # a command's stamp that is further from its arrival is another clock's
_MOST_RAD = 2 * math.tau


class Translator:
    """Takes messages in the order of their arrival, and never looks ahead.

    So a bag and the live topics give the same states. A joint is unscored until its first command.

    Attributes:
        orders: by topic, the joints of a Float64MultiArray, where they are known.
        commanded_by: by joint name, the topics that have commanded it.
        notes: what was assumed or dropped, oldest first.
    """

    def __init__(self, rig: Rig, topics: Topics, states: str) -> None:
        self._rig, self._topics, self._states = rig, topics, states
        self.orders = {topic: order for topic, order in topics.commands.items() if order}
        self.commanded_by = defaultdict[str, set[str]](set)
        self.notes: dict[str, None] = {}
        self.directions = DirectionCheck(rig)
        self._clock, self._limits_rad = Clock(), servo_limits(rig)
        self._settings = Settings.assumed(len(rig.joints))
        self._tick, self._time_ns = -1, 0
        self._angles, self._urdf = Angles.unchanged(rig), ""
        self._joints: dict[str, int] = {}  # by the driver's name
        self._matches: dict[tuple[str, ...], dict[str, int]] = {}
        self._pending: list[tuple[Received, Any]] = []
        self._trajectories: dict[str, tuple[list[int], list[Point]]] = {}
        # These three are in the driver's own angles.
        self._goal = np.full(len(rig.joints), np.nan)
        self._reading = np.full((2, len(rig.joints)), np.nan)  # position and velocity
        self._previous = self._reading.copy()

    def take(self, received: Received) -> State | None:
        """Give it the states, the commands and the description. A reading returns its tick."""
        if (message := received.decode()) is None:
            self._note(f"skipped damaged messages on {received.topic}")
        elif received.topic == self._states:
            return self._read(message, received.time_ns)
        elif received.type == STRING:
            self._urdf = message.data
        else:
            self._pending.append((received, message))
        return None

    def empty_tick(self) -> State:
        """One without a reading, just after the last."""
        return self._state(self._time_ns + 1_000_000, [])

    def recording(self, states: Iterable[State], name: str, path: Path) -> Recording:
        """Like any imported one, it leaves the settings and the supply to be assumed."""
        recording = Recording.from_states(states, self._rig.joint_names, name, path)
        return replace(
            recording, settings=None, supply_v=None, sweep_tick=None, lateness_s=None, late=None
        )

    def lacks(self) -> list[str]:
        """Notes on the joints that have had no reading or no command so far."""
        names = self._rig.joint_names
        unread = [name for k, name in enumerate(names) if k not in self._joints.values()]
        idle = [name for name in names if name not in (*unread, *self.commanded_by)]
        return [
            f"found no {what} for {', '.join(joints)}; a joint is scored once it has any ({remedy})"
            for what, joints, remedy in (
                ("readings", unread, "give its ros_name in a rig file"),
                ("commands", idle, "--commands"),
            )
            if joints
        ]

    def rivalry(self) -> str | None:
        """A message if two inferred topics command one joint."""
        for name, topics in self.commanded_by.items():
            if len(topics) > 1 and not self._topics.commands:
                choices = " or ".join(f"--commands {each}" for each in sorted(topics))
                return f"several topics command {name}; give {choices}"
        return None

    def _note(self, text: str) -> None:
        self.notes[text] = None

    def _match(self, names: Sequence[str]) -> dict[str, int]:
        if (key := tuple(names)) not in self._matches:
            self._matches[key] = match_joints(key, self._rig, self._topics.arm)
        return self._matches[key]

    def _read(self, message: Any, arrival_ns: int) -> State | None:
        for name, k in self._match(message.name).items():
            if name not in self._joints and k in self._joints.values():
                raise BenchError(
                    f"{self._states} holds several arms, with {name} among their joints; give "
                    "--arm with the prefix of one arm's joint names"
                )
            self._joints[name] = k
        joints = [self._joints.get(name, -1) for name in message.name]
        self._reading[0] = self._merged(self._reading[0], joints, message.position, self._states)
        self._reading[1] = self._merged(self._reading[1], joints, message.velocity)
        if all(k < 0 or self._rig.joints[k].is_gripper for k in joints):
            return None  # a gripper that is published by itself joins the arm's next reading
        if self._urdf:
            self._take_angles()
        stamp_ns = nanoseconds(message.header.stamp)
        if self._clock.has_jumped_back(stamp_ns):
            self._note("the stamps jumped back, so the shadow started again there")
            self._start_again()
        time_ns = self._clock.of_reading(stamp_ns, arrival_ns)
        if time_ns <= self._time_ns and self._tick >= 0:
            self._note("skipped readings that came out of order")
            self._reading[:] = np.nan
            return None
        if self._tick < 0:
            self._time_ns, self._previous = time_ns, self._reading.copy()
        state = self._state(time_ns, self._writes_until(time_ns))
        self.directions.add(state)
        return state

    def _take_angles(self) -> None:
        urdf, self._urdf = self._urdf, ""
        try:
            angles = angles_from_urdf(urdf, self._joints, self._rig)
        except ValueError as reason:
            self._note(f"took no zeros or signs from robot_description: {reason}")
            return
        self._note(f"took zeros and signs from robot_description: {angles.describe(self._rig)}")
        if not np.array_equal(angles, self._angles):
            self._angles, self.directions = angles, DirectionCheck(self._rig)
            self._start_again()

    def _start_again(self) -> None:
        self._tick += self._tick >= 0  # the shadow starts from the reading after a missing tick

    def _merged(
        self, row: Floats, joints: Sequence[int], values: Floats, angles_of: str = ""
    ) -> Floats:
        """`row` with the usable `values` put in. `angles_of` is their topic, if they are angles."""
        row = row.copy()
        for k, value in zip(joints, values.tolist(), strict=False):
            if k < 0 or not math.isfinite(value):
                continue
            if angles_of and abs(value) > _MOST_RAD:
                self._note(f"skipped angles of over two turns on {angles_of}; are they radians?")
            else:
                row[k] = value
        return row

    def _writes_until(self, now_ns: int) -> list[Write]:
        writes: list[Write] = []
        timed = [(self._time_of(*each), each) for each in self._pending]
        self._pending = [each for time_ns, each in timed if time_ns > now_ns]
        for time_ns, (received, message) in sorted(timed, key=lambda each: each[0]):
            if time_ns <= now_ns:
                writes += self._command(received, message, time_ns)
        for topic in list(self._trajectories):  # a controller writes once for each reading
            writes += self._sample(topic, now_ns)
        return writes

    def _time_of(self, received: Received, message: Any) -> int:
        """When a command took effect. A trajectory's stamp is its start, and not its sending."""
        arrival_ns = self._clock.of_arrival(received.time_ns)
        if received.type in (ARRAY, TRAJECTORY):
            return arrival_ns
        stamp_ns = self._clock.of_stamp(nanoseconds(message.header.stamp))
        return stamp_ns if abs(stamp_ns - arrival_ns) < _FRESH_NS else arrival_ns

    def _command(self, received: Received, message: Any, time_ns: int) -> list[Write]:
        topic = received.topic
        if received.type == TRAJECTORY:
            return self._start_trajectory(topic, message, time_ns)
        if received.type == ARRAY:
            joints, values = self._array_joints(topic, len(message.data)), message.data
        elif received.type == JOINT_STATE:
            joints, values = self._named(topic, message.name), message.position
            if not message.name:
                joints = self._array_joints(topic, len(values))
        else:
            joints, values = self._named(topic, message.joint_names), message.reference.positions
        return self._write(topic, joints, values, time_ns)

    def _named(self, topic: str, names: Sequence[str]) -> list[int]:
        """Each name's joint, or -1. Other names count on a topic that the user chose."""
        known = self._joints
        if topic in self._topics.commands and known.keys().isdisjoint(names):
            known = self._match(names)
        return [known.get(name, -1) for name in names]

    def _array_joints(self, topic: str, count: int) -> list[int]:
        if topic in self.orders:
            choices = [self._named(topic, self.orders[topic])]
            if self._topics.commands.get(topic) and -1 in choices[0]:
                name = self.orders[topic][choices[0].index(-1)]
                raise BenchError(f"--commands {topic}: {name} is none of {', '.join(self._joints)}")
        else:
            every = list(range(len(self._rig.joints)))
            grippers = [k for k in every if self._rig.joints[k].is_gripper]
            choices = [every, [k for k in every if k not in grippers], grippers]
        joints = next((each for each in choices if len(each) == count), [])
        remedy = f"--commands {topic}=JOINT,JOINT,..."
        if not joints:
            self._note(
                f"skipped commands of {count} values on {topic}; name their joints with {remedy}"
            )
        elif topic not in self.orders:
            names = ", ".join(self._rig.joint_names[k] for k in joints)
            self._note(f"assumed that {topic} holds {names} ({remedy})")
        return joints

    def _start_trajectory(self, topic: str, message: Any, time_ns: int) -> list[Write]:
        """It replaces the topic's last one, and leads from the latest reading into its points."""
        joints = self._named(topic, message.joint_names)
        stamp_ns = nanoseconds(message.header.stamp)
        start_ns = self._clock.of_stamp(stamp_ns) if stamp_ns else time_ns
        points = [
            Point(
                start_ns + nanoseconds(each.time_from_start),
                *(each.positions, each.velocities, each.accelerations),
            )
            for each in message.points
        ]
        times_ns = [each.time_ns for each in points]
        if times_ns != sorted(times_ns) or any(len(p.position) != len(joints) for p in points):
            self._note(f"skipped trajectories on {topic} that lack positions or run backwards")
            return []
        self._trajectories.pop(topic, None)
        if not points:
            return []
        if time_ns < points[0].time_ns:
            position, velocity = self._previous[:, joints]
            points.insert(0, Point(time_ns, position, np.nan_to_num(velocity), np.empty(0)))
        self._trajectories[topic] = joints, points
        return self._sample(topic, time_ns)

    def _sample(self, topic: str, time_ns: int) -> list[Write]:
        joints, points = self._trajectories[topic]
        if time_ns >= points[-1].time_ns:
            del self._trajectories[topic]
        return self._write(topic, joints, sample(points, time_ns), time_ns)

    def _write(self, topic: str, joints: list[int], values: Floats, time_ns: int) -> list[Write]:
        sent = self._merged(np.full_like(self._goal, np.nan), joints, values, topic)
        (written,) = np.isfinite(sent).nonzero()
        if not len(written):
            return []
        self._goal[written] = sent[written]
        names = tuple(self._rig.joint_names[k] for k in written)
        for name in names:
            self.commanded_by[name].add(topic)
        self._note(f"took commands from {topic}")
        goals = tuple(self._as_goals(sent)[written].tolist())
        return [Write(max(time_ns, self._time_ns), GOAL_ADDRESS, names, goals)]

    def _as_goals(self, angles: Floats) -> Floats:
        """In the rig's angles, and clamped as its servos would."""
        return np.clip(self._angles.sign * angles + self._angles.zero_rad, *self._limits_rad)

    def _state(self, time_ns: int, writes: list[Write]) -> State:
        """Its settings and supply are for the caller to replace."""
        (position, velocity), (sign, zero_rad) = self._reading, self._angles
        self._previous = np.where(np.isnan(position), self._previous, self._reading)
        self._reading = np.full_like(self._reading, np.nan)
        self._tick, self._time_ns = self._tick + 1, time_ns
        signals: dict[str, Any] = {name: np.full(len(position), np.nan) for name in SIGNALS}
        signals |= {"position": sign * position + zero_rad, "velocity": sign * velocity}
        is_commanded = np.isfinite(self._goal)
        return State(
            tick=self._tick,
            time_ns=time_ns,
            goal=self._as_goals(self._goal),
            torque_enabled=is_commanded,
            status=np.zeros(len(position), dtype=np.int64),
            valid=np.isfinite(position),
            # Where a limp joint would be scored, this keeps one without a known goal out.
            contact=~is_commanded & (not self._rig.falls_when_limp),
            settings=self._settings,
            supply_v=math.nan,
            writes=tuple(writes),
            **signals,
        )
