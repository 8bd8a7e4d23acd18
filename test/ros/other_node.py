"""A user's own ROS node, with ROS's own defaults: `other_node.py NAMESPACE SECONDS [RADIANS]`.

It subscribes reliably to the run's topics and, given an angle, keeps commanding the pendulum there.
It prints a line at the first state, and at the end what it has seen.
"""

import json
import sys
import time

from so_bench.ros.runtime import typesupport

typesupport.load()

import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from sensor_msgs.msg import JointState

from so_bench import msg

namespace, seconds, *angles = sys.argv[1:]
rclpy.init()
node = rclpy.create_node("other", namespace=namespace)
goals = []


def on_state(state):
    if not goals:
        print("connected", flush=True)
    goals.append(state.goal[0])


node.create_subscription(msg.BenchState, "state", on_state, 10)
for kind, topic in (
    (msg.Divergence, "divergence"),
    (msg.Event, "events"),
    (JointState, "joint_states"),
    (JointState, "shadow/joint_states"),
    (DiagnosticArray, "/diagnostics"),
):
    node.create_subscription(kind, topic, lambda _: None, 10, raw=True)
command = JointState(name=["pendulum"], position=list(map(float, angles)))
publisher = node.create_publisher(JointState, "command", 10)
if angles:
    node.create_timer(0.2, lambda: publisher.publish(command))
deadline_s, has_arrived = time.monotonic() + float(seconds), False
while time.monotonic() < deadline_s and not has_arrived:
    rclpy.spin_once(node, timeout_sec=0.1)
    has_arrived = bool(angles and goals and abs(goals[-1] - command.position[0]) < 0.002)
print(json.dumps({"nodes": node.get_node_names(), "states": len(goals), "obeyed": has_arrived}))
