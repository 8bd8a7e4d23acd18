"""Another ROS driver's bag, in MCAP or sqlite3, with or without message definitions."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from operator import attrgetter
from pathlib import Path

from so_bench.errors import BenchError, FileError
from so_bench.recording.bag.messages import JOINT_STATE, STATE
from so_bench.recording.bag.storage import DAMAGE, bag_files, message_types, stored_messages
from so_bench.recording.other_driver.messages import COMMAND_TYPES, STRING, Received
from so_bench.recording.other_driver.names import is_of_arm, match_joints
from so_bench.recording.other_driver.topics import Topics, Types, choose_description
from so_bench.recording.other_driver.translator import Translator
from so_bench.recording.recording import Recording
from so_bench.rig.rig import Rig

DESCRIPTION = "another ROS driver's bag"


@dataclass
class DriverBag(Recording):
    """Has no samples until `for_rig` makes them of its messages."""

    messages: Sequence[Received] = ()

    def for_rig(self, rig: Rig, topics: Topics) -> Recording:
        try:
            return self._translate(rig, topics)
        except BenchError as error:
            raise FileError(f"{self.path}: {error}") from None

    def _translate(self, rig: Rig, topics: Topics) -> Recording:
        types = {each.topic: each.type for each in self.messages}
        for topic in filter(None, (topics.states, *topics.commands)):
            if topic not in types:
                raise BenchError(
                    f"has no states or commands on {topic}. Its topics are {', '.join(types)}"
                )
        states = self._states_topic(types, rig, topics)
        commands = topics.choose_commands(types, states)
        translator, description = Translator(rig, topics, states), choose_description(types, states)
        # The description is latched, and so holds from the start, whenever it was recorded.
        messages = [each for each in self.messages if each.topic == description][:1]
        messages += [each for each in self.messages if each.topic in (states, *commands)]
        ticks = filter(None, map(translator.take, messages))
        recording = translator.recording(ticks, self.name, self.path)
        notes = [f"took states from {states}", *translator.notes, *translator.lacks()]
        if rivalry := translator.rivalry():
            raise BenchError(rivalry)
        arm = [k for k, joint in enumerate(rig.joints) if not joint.is_gripper]
        if (recording.valid & recording.torque_enabled)[:, arm].all(axis=1).sum() < 2:
            raise BenchError(
                f"is not a so_bench bag, and lacks the readings or commands to shadow: "
                f"{'; '.join(notes)}. Its topics are {', '.join(types)}"
            )
        if description is None:
            notes.append("assumed the rig's zeros and signs: the bag has no robot_description")
        recording.notes = [*self.notes, *notes, *translator.directions.judge()]
        return recording

    def _states_topic(self, types: Types, rig: Rig, topics: Topics) -> str:
        """Among those that name the rig's joints, and not only a base's wheels, for instance."""
        names = defaultdict[str, dict[str, None]](dict)
        for each in self.messages:
            if each.type == JOINT_STATE and len(names[each.topic]) < len(rig.joints):
                names[each.topic] |= dict.fromkeys(getattr(each.decode(), "name", ()))
        others = {topic for topic in names if not match_joints(names[topic], rig, topics.arm)}
        states = topics.choose_states({t: kind for t, kind in types.items() if t not in others})
        if states is None:
            found = "; ".join(f"{topic} has {', '.join(each)}" for topic, each in names.items())
            raise BenchError(
                f"is not a so_bench bag, and has no states of the joints "
                f"{', '.join(rig.joint_names)} ({found or 'it has no JointState messages'}). "
                "Check --rig and --states, or give each joint's ros_name in a rig file"
            )
        if not any(is_of_arm(each, topics.arm) for each in (states, *names[states])):
            raise BenchError(
                f"has no arm {topics.arm!r}: that word is neither in the topic {states} nor in "
                "its joints' names; check --arm"
            )
        return states


def recognises(path: Path) -> bool:
    has_joint_states = False
    for file in _files(path):
        for kind in message_types(file):
            if kind == STATE:
                return False
            has_joint_states |= kind == JOINT_STATE
    return has_joint_states


def read(path: Path) -> Iterator[Recording]:
    messages: list[Received] = []
    notes = []
    for file in _files(path):
        try:
            messages += map(Received._make, stored_messages(file, (*COMMAND_TYPES, STRING)))
        except DAMAGE:
            notes.append(f"{file.name} is cut off or damaged; only the part before that was read")
        except OSError as error:
            raise FileError(f"{file}: {error.strerror}") from None
    messages.sort(key=attrgetter("time_ns"))
    name = path.resolve().name if path.is_dir() else path.stem
    yield DriverBag.from_states([], ("",), name, path, messages=messages, notes=notes)


def _files(path: Path) -> list[Path]:
    return bag_files(path, ".mcap") or bag_files(path, ".db3")
