"""`robot_description` and TF, for the rig and for its shadow."""

import contextlib
import json
import os
import tempfile
from pathlib import Path

from rclpy.node import Node

from so_bench.recording.bag.messages import STRING, encode
from so_bench.recording.bag.robot_description import RIG, ROLES, robot_description
from so_bench.recording.run_info import RunInfo
from so_bench.ros.runtime.children import QUIET_LOGGING
from so_bench.ros.runtime.endpoints import advertise, is_described_by_others
from so_bench.ros.runtime.program import Program
from so_bench.ros.runtime.viewer_programs import STATE_PUBLISHER, find_program
from so_bench.state import Event, Level

_RATE_HZ = 50.0  # at most
_NICENESS = 10


class StatePublishers:
    """Publishes the two descriptions, and runs a robot_state_publisher for each until `close`."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._programs: list[Program] = []
        self._resources = contextlib.ExitStack()

    def start(self, info: RunInfo) -> list[Event]:
        """Returns what the user should be told."""
        node, executable, events = self._node, find_program(STATE_PUBLISHER), []
        urdfs = {r: robot_description(info, node.get_namespace(), r, for_bag=False) for r in ROLES}
        for role, urdf in urdfs.items():
            if role == RIG and is_described_by_others(node):
                text = f"left {node.resolve_topic_name('robot_description')} to its own publisher"
                events.append(Event("note", text))
            else:
                advertise(node, f"{role}robot_description").publish(encode(STRING, data=urdf))
        if executable is None:
            text = f"{STATE_PUBLISHER} is not installed, so only the bag has the transforms"
            return [*events, Event("note", text)]
        try:
            folder = self._resources.enter_context(tempfile.TemporaryDirectory(prefix="so_bench_"))
            for role, urdf in urdfs.items():
                self._run(executable, role, urdf, Path(folder))
        except OSError as error:
            text = f"cannot start {STATE_PUBLISHER}: {error}; the run goes on"
            events.append(Event("warning", text, Level.WARNING))
        return events

    def endings(self) -> list[Event]:
        """Each program that has ended, once."""
        ended = {each: text for each in self._programs if (text := each.ending())}
        self._programs = [each for each in self._programs if each not in ended]
        return [Event("warning", text, Level.WARNING) for text in ended.values()]

    def close(self) -> None:
        self._resources.close()

    def _run(self, executable: str, role: str, urdf: str, folder: Path) -> None:
        # Not its own name or its own topic, which the user's robot_state_publisher may have.
        name, resolve = (
            f"{role.rstrip('/') or 'rig'}_state_publisher",
            self._node.resolve_topic_name,
        )
        remappings = {
            "__node": name,
            "__ns": self._node.get_namespace(),
            "robot_description": "~/robot_description",
            "joint_states": resolve(f"{role}joint_states"),
            "/tf": resolve("/tf"),
            "/tf_static": resolve("/tf_static"),
        }
        parameters = {"robot_description": urdf, "publish_frequency": _RATE_HZ}
        file = folder / f"{name}.yaml"
        content = json.dumps({"/**": {"ros__parameters": parameters}}, ensure_ascii=False)
        file.write_text(content, encoding="utf-8")
        command = [executable, "--ros-args", *QUIET_LOGGING, "--params-file", str(file)]
        for old, new in remappings.items():
            command += ["-r", f"{old}:={new}"]
        # Our environment has the DDS profile that keeps it on this machine.
        program = Program(name, command, folder, os.environ)
        self._programs.append(program)
        self._resources.callback(program.close)
        os.setpriority(os.PRIO_PROCESS, program.pid, max(_NICENESS, os.nice(0)))
