"""A small ROS driver that knows nothing of so_bench, to try `so-bench shadow` with.

python examples/sdk_driver.py /tmp/arm

Its controller takes five joints from the wrist inwards, and its states are best effort. Once
something listens to both, it unfolds the arm and waves it. It has no limits and does not park,
so it refuses a serial port: give it the link of `so-bench virtual`.
"""

import math
import sys
import time
from pathlib import Path

import rclpy
import scservo_sdk as sdk
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray

NAMES = ("shoulder_pan", "shoulder_lift", "elbow_flex", "wrist_flex", "wrist_roll", "gripper")
IDS = range(1, 7)
READY_RAD = (0, -0.8, 0, 0.8, 0)
COUNTS_PER_RAD = 4096 / math.tau
PERIOD_S, UNFOLD_S, WAVE_S = 0.04, 3, 8

if not Path(sys.argv[1]).resolve().is_relative_to("/dev/pts"):
    sys.exit(f"{sys.argv[1]} is not the link of a running `so-bench virtual`")
port, packets = sdk.PortHandler(sys.argv[1]), sdk.PacketHandler(0)
port.openPort()


def read(address: int) -> list[int]:
    while True:
        group = sdk.GroupSyncRead(port, packets, address, 2)
        for servo in IDS:
            group.addParam(servo)
        port.ser.reset_input_buffer()
        if group.txRxPacket() == sdk.COMM_SUCCESS:
            return [group.getData(servo, address, 2) for servo in IDS]


def write_goals(message: Float64MultiArray) -> None:
    group = sdk.GroupSyncWrite(port, packets, 41, 7)  # acceleration, goal, time and speed
    for k, angle in enumerate(message.data[::-1]):
        words = (round(zeros[k] + angle * COUNTS_PER_RAD), 0, 2400)
        group.addParam(k + 1, [50, *b"".join(word.to_bytes(2, "little") for word in words)])
    group.txPacket()


def read_angles() -> list[float]:
    return [(count - zero) / COUNTS_PER_RAD for count, zero in zip(read(56), zeros, strict=True)]


def publish_state() -> None:
    state = JointState(name=[f"{name}_joint" for name in NAMES], position=read_angles())
    state.header.stamp = node.get_clock().now().to_msg()
    states.publish(state)


def wave() -> None:
    time_s = time.monotonic() - start_s
    share = min(time_s / UNFOLD_S, 1)
    goals = [
        folded + share * (ready - folded) + 0.25 * math.sin((2 + k / 3) * max(time_s - UNFOLD_S, 0))
        for k, (folded, ready) in enumerate(zip(folded_rad, READY_RAD, strict=False))
    ]
    commands.publish(Float64MultiArray(data=goals[::-1]))


zeros = [(low + high) / 2 for low, high in zip(read(9), read(11), strict=True)]
folded_rad = read_angles()
rclpy.init()
node = rclpy.create_node("forward_controller")
node.declare_parameter("joints", [f"{name}_joint" for name in NAMES[4::-1]])
states = node.create_publisher(JointState, "/joint_states", qos_profile_sensor_data)
commands = node.create_publisher(Float64MultiArray, "~/commands", 10)
node.create_subscription(Float64MultiArray, "~/commands", write_goals, 10)
node.create_timer(PERIOD_S, publish_state)
start_s = math.inf
while time.monotonic() < start_s:
    rclpy.spin_once(node)
    if start_s == math.inf and commands.get_subscription_count() > 1:
        start_s = time.monotonic() + 3
node.create_timer(PERIOD_S, wave)
while time.monotonic() < start_s + UNFOLD_S + WAVE_S:
    rclpy.spin_once(node)
print("played", flush=True)
