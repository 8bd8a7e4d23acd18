"""Publishes a bag's messages as they are, old stamps and all, once each topic has a subscriber."""

import sys
import time
from pathlib import Path

import rclpy
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray, String

from so_bench.recording.bag.storage import stored_messages

CLASSES = {
    "sensor_msgs/msg/JointState": JointState,
    "std_msgs/msg/Float64MultiArray": Float64MultiArray,
    "std_msgs/msg/String": String,
}

rclpy.init()
node = rclpy.create_node("bag_player")
messages = list(stored_messages(Path(sys.argv[1]), CLASSES))
topics = {topic: CLASSES[kind] for _, topic, kind, _ in messages}
latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
publishers = {
    topic: node.create_publisher(kind, topic, latched if kind is String else 1000)
    for topic, kind in topics.items()
}
while not all(each.get_subscription_count() for t, each in publishers.items() if "follower" in t):
    time.sleep(0.1)
time.sleep(1)
shift_ns = time.monotonic_ns() - messages[0][0]
for time_ns, topic, _, serialized in messages:
    time.sleep(max(time_ns + shift_ns - time.monotonic_ns(), 0) / 1e9)
    publishers[topic].publish(serialized)
print("played", flush=True)
sys.stdin.read()
