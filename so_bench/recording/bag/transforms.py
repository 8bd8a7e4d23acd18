"""What lets any viewer draw a bag: the descriptions, and what robot_state_publisher would send.

They are computed and not recorded, so that a bag has them without ROS too, and has no other
robot's transforms.
"""

import math
from typing import Any

from so_bench.recording.bag.messages import (
    JOINT_STATE,
    STRING,
    TRANSFORMS,
    build,
    decode,
    encode,
    header,
    stamp,
)
from so_bench.recording.bag.robot_description import ROLES, SHADOW, frame_name, robot_description
from so_bench.recording.run_info import RunInfo
from so_bench.rig.description import Link, Vector
from so_bench.rig.urdf import with_tool

_INTERVAL_NS = 50_000_000  # robot_state_publisher's own default

_Quaternion = tuple[float, float, float, float]  # x, y, z, w


class BagTransforms:
    """Both methods return messages by topic."""

    def __init__(self, info: RunInfo, namespace: str) -> None:
        self._descriptions = {
            f"{role}robot_description": encode(
                STRING, data=robot_description(info, namespace, role, for_bag=True)
            )
            for role in ROLES
        }
        self._fixed: list[_Frame] = []
        self._hinged: dict[str, dict[str, _Frame]] = {}  # by topic and joint
        for role in ROLES:
            hinged = self._hinged[f"{role}joint_states"] = {}
            for link in with_tool(info.rig.description):
                frame = _Frame(link, namespace, role)
                if link.hinge:
                    hinged[link.hinge.name] = frame
                else:
                    self._fixed.append(frame)
        self._latest: dict[str, bytes] = {}
        self._interval: int | None = None

    def latched(self, time_ns: int) -> dict[str, bytes]:
        transforms = [frame.at(0, stamp(time_ns)) for frame in self._fixed]
        return self._descriptions | {"/tf_static": encode(TRANSFORMS, transforms=transforms)}

    def follow(self, topic: str, serialized: bytes, time_ns: int) -> dict[str, bytes]:
        """Give it each message. One `/tf` holds both rig and shadow, since readers pay for each."""
        if topic in self._hinged:
            self._latest[topic] = serialized
        if topic != f"{SHADOW}joint_states" or time_ns // _INTERVAL_NS == self._interval:
            return {}
        self._interval, transforms = time_ns // _INTERVAL_NS, []
        for source, latest in self._latest.items():
            joints, frames = decode(latest, JOINT_STATE), self._hinged[source]
            transforms += [
                frames[name].at(angle_rad, joints.header.stamp)
                for name, angle_rad in zip(joints.name, joints.position.tolist(), strict=False)
                if name in frames and math.isfinite(angle_rad)  # others can publish there too
            ]
        self._latest.clear()
        return {"/tf": encode(TRANSFORMS, transforms=transforms)} if transforms else {}


class _Frame:
    """A link in its parent's frame. It keeps one message, which is quicker than building each."""

    def __init__(self, link: Link, namespace: str, role: str) -> None:
        self._axis = link.hinge.axis if link.hinge else (0.0, 0.0, 0.0)
        self._mount: _Quaternion = (0, 0, 0, 1)
        for axis, angle_rad in zip(((1, 0, 0), (0, 1, 0), (0, 0, 1)), link.rpy_rad, strict=True):
            self._mount = _product(_turn(axis, angle_rad), self._mount)
        x, y, z = link.position_m
        self._message = build(
            "geometry_msgs/msg/TransformStamped",
            header=header(0, frame_name(namespace, role, link.parent)),
            child_frame_id=frame_name(namespace, role, link.name),
            transform=build(
                "geometry_msgs/msg/Transform",
                translation=build("geometry_msgs/msg/Vector3", x=x, y=y, z=z),
                rotation=build("geometry_msgs/msg/Quaternion", x=0, y=0, z=0, w=1),
            ),
        )

    def at(self, angle_rad: float, time: Any) -> Any:
        self._message.header.stamp = time
        q = self._message.transform.rotation
        q.x, q.y, q.z, q.w = _product(self._mount, _turn(self._axis, angle_rad))
        return self._message


def _turn(axis: Vector, angle_rad: float) -> _Quaternion:
    sine = math.sin(angle_rad / 2)
    return axis[0] * sine, axis[1] * sine, axis[2] * sine, math.cos(angle_rad / 2)


def _product(first: _Quaternion, second: _Quaternion) -> _Quaternion:
    (a, b, c, d), (x, y, z, w) = first, second
    return (
        d * x + a * w + b * z - c * y,
        d * y + b * w + c * x - a * z,
        d * z + c * w + a * y - b * x,
        d * w - a * x - b * y - c * z,
    )
