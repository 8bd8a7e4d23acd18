"""A motion as three ros2_control stacks would publish it, and as a bag."""

import numpy as np
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from so_bench import api
from so_bench.rig.calibration import ARM_JOINTS

START_NS = 1_700_000_000 * 10**9
CONTROLLER_STATE = "control_msgs/msg/JointTrajectoryControllerState"
BRUKG_NAMES = (
    "Shoulder_Rotation",
    "Shoulder_Pitch",
    "Elbow",
    "Wrist_Pitch",
    "Wrist_Roll",
    "Gripper",
)
STORE = get_typestore(Stores.ROS2_JAZZY)
POINTS = ("reference", "feedback", "error", "output")
STORE.register(
    get_types_from_msg(
        "std_msgs/Header header\nstring[] joint_names\n"
        + "".join(f"trajectory_msgs/JointTrajectoryPoint {name}\n" for name in POINTS)
        + "string[] multi_dof_joint_names\n"
        + "".join(f"trajectory_msgs/MultiDOFJointTrajectoryPoint multi_dof_{n}\n" for n in POINTS)
        + "float64 speed_scaling_factor\n",
        CONTROLLER_STATE,
    )
)


def build(kind, *fields):
    return STORE.types[kind.replace("/", "/msg/")](*fields)


def floats(*rows):
    return [np.array(row, dtype=float) for row in rows]


def header(time_s):
    """None leaves the stamp at zero."""
    time_ns = 0 if time_s is None else START_NS + round(time_s * 1e9)
    return build("std_msgs/Header", build("builtin_interfaces/Time", *divmod(time_ns, 10**9)), "")


def joint_state(time_s, names, position, velocity=()):
    return build("sensor_msgs/JointState", header(time_s), names, *floats(position, velocity, ()))


def array(values):
    layout = build("std_msgs/MultiArrayLayout", [], 0)
    return build("std_msgs/Float64MultiArray", layout, *floats(values))


def point(after_s, position, velocity=(), acceleration=()):
    after = build("builtin_interfaces/Duration", *divmod(round(after_s * 1e9), 10**9))
    values = floats(position, velocity, acceleration, ())
    return build("trajectory_msgs/JointTrajectoryPoint", *values, after)


def trajectory(time_s, names, points):
    return build("trajectory_msgs/JointTrajectory", header(time_s), names, points)


def controller_state(time_s, names, reference):
    points = [point(0, reference), *[point(0, np.zeros(len(names)))] * 3]
    none = build(
        "trajectory_msgs/MultiDOFJointTrajectoryPoint", [], [], [], points[0].time_from_start
    )
    return STORE.types[CONTROLLER_STATE](header(time_s), names, *points, [], *[none] * 4, 1.0)


def real_motion(data_dir, samples, name="validate/pick_place"):
    """Rows of time, goal and position."""
    [whole] = api.read(data_dir / "so101" / name, rig="so101")
    return list(zip(whole.time_s[:samples], whole.goal, whole.position, strict=False))


def write_table(path, motion):
    headings = [f"{name}.{what}_rad" for what in ("goal", "position") for name in ARM_JOINTS]
    rows = [np.r_[row] for row in motion]
    np.savetxt(path, rows, delimiter=",", header=",".join(["time_s", *headings]), comments="")
    return path


def readings(topic, names, motion, *, stamped=True):
    """In alphabetical order, as a broadcaster may have them, and half a millisecond on the way."""
    order = np.argsort(names)
    return [
        (t + stamped * 5e-4, topic, joint_state(t if stamped else None, sorted(names), at[order]))
        for t, _, at in motion
    ]


def legalaspro(motion):
    return [
        *((t, "/follower/forward_controller/commands", array(goal)) for t, goal, _ in motion),
        *((t, "/leader/joint_states", joint_state(t, ARM_JOINTS, goal)) for t, goal, _ in motion),
        *readings("/follower/joint_states", ARM_JOINTS, motion),
    ]


def jafar_abdi(motion):
    """The gripper's goals go through an action, and so are on no topic."""
    names = [f"arm_{name}_joint" for name in ARM_JOINTS]
    whole = trajectory(0, names[4::-1], [point(t, goal[4::-1]) for t, goal, _ in motion])
    topic = "/joint_trajectory_controller/joint_trajectory"
    return [(0, topic, whole), *readings("/joint_states", names, motion)]


def brukg(motion):
    parts = {"arm": slice(5), "gripper": slice(5, 6)}
    states = [
        (
            t + 1e-3,
            f"/{name}_controller/controller_state",
            controller_state(t, BRUKG_NAMES[k], g[k]),
        )
        for t, g, _ in motion
        for name, k in parts.items()
    ]
    return [*states, *readings("/joint_states", BRUKG_NAMES, motion)]


def write_bag(path, messages, storage="MCAP", *, clock_ahead_s=0.0):
    """`messages` are (time in s, topic, message). The recorder's clock may be another."""
    with Writer(path, version=8, storage_plugin=StoragePlugin[storage]) as writer:
        topics = {}
        for time_s, topic, message in sorted(messages, key=lambda each: each[0]):
            kind = message.__msgtype__
            if topic not in topics:
                topics[topic] = writer.add_connection(topic, kind, typestore=STORE)
            time_ns = START_NS + round((time_s + clock_ahead_s) * 1e9)
            writer.write(topics[topic], time_ns, STORE.serialize_cdr(message, kind))
    return path
