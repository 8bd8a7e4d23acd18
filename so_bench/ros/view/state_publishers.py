"""`robot_description` and TF, for the rig and for its shadow."""

import contextlib
import json
import os
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rclpy.node import Node

from so_bench.recording.bag.messages import STRING, encode
from so_bench.recording.bag.robot_description import RIG, ROLES, SHADOW, robot_description
from so_bench.recording.run_info import RunInfo
from so_bench.ros.runtime.children import QUIET_LOGGING
from so_bench.ros.runtime.endpoints import advertise, is_described_by_others
from so_bench.ros.runtime.viewer_programs import STATE_PUBLISHER, find_program
from so_bench.state import Event, Level
from so_bench.view.program import Program

_RATE_HZ = 50.0  # at most
_NICENESS = 10
# Without multicast, a user's node is found only at its next announcement. Fast DDS's are 3 s apart.
_DISCOVERY_S = 3.5


class StatePublishers:
    """Publishes the two descriptions, and runs a robot_state_publisher for each until `close`."""

    def __init__(self, node: Node) -> None:
        self._node, self._discovered_s = node, time.monotonic() + _DISCOVERY_S
        self._programs: list[Program] = []
        self._resources = contextlib.ExitStack()
        self._publisher: Any = None  # of the rig's description
        self._has_yielded = False

    def start(self, info: RunInfo) -> list[Event]:
        """Returns what the user should be told."""
        namespace = self._node.get_namespace()
        self._urdfs = {
            each: robot_description(info, namespace, each, for_bag=False) for each in ROLES
        }
        self._describe(SHADOW)
        if (executable := find_program(STATE_PUBLISHER)) is None:
            text = f"live TF is off, since {STATE_PUBLISHER} is not installed; the bag has TF"
            return [Event("note", text)]
        try:
            folder = self._resources.enter_context(tempfile.TemporaryDirectory(prefix="so_bench_"))
            for role in ROLES:
                self._run(executable, role, Path(folder))
        except OSError as error:
            text = f"cannot start {STATE_PUBLISHER}: {error}; the run goes on"
            return [Event("warning", text, Level.WARNING)]
        return []

    def review(self) -> Iterator[Event]:
        """Call it regularly. It tells of each thing once."""
        for program in list(self._programs):
            if ending := program.ending():
                self._programs.remove(program)
                yield Event("warning", ending, Level.WARNING)
        if self._has_yielded:
            return
        if is_described_by_others(self._node):
            self._has_yielded = True
            if self._publisher is not None:
                self._node.destroy_publisher(self._publisher)
            topic = self._node.resolve_topic_name("robot_description")
            yield Event("note", f"left {topic} to its own publisher")
        elif self._publisher is None and time.monotonic() > self._discovered_s:
            self._publisher = self._describe(RIG)

    def close(self) -> None:
        self._resources.close()

    def _describe(self, role: str) -> Any:
        publisher = advertise(self._node, f"{role}robot_description")
        publisher.publish(encode(STRING, data=self._urdfs[role]))
        return publisher

    def _run(self, executable: str, role: str, folder: Path) -> None:
        # Not its own name or its own topic, which the user's robot_state_publisher may have.
        name = f"{role.rstrip('/') or 'rig'}_state_publisher"
        resolve = self._node.resolve_topic_name
        remappings = {
            "__node": name,
            "__ns": self._node.get_namespace(),
            "robot_description": "~/robot_description",
            "joint_states": resolve(f"{role}joint_states"),
            "/tf": resolve("/tf"),
            "/tf_static": resolve("/tf_static"),
        }
        parameters = {"robot_description": self._urdfs[role], "publish_frequency": _RATE_HZ}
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
