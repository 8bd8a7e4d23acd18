"""Run by LeRobot's own interpreter: connect as its SO follower does, move, and disconnect."""

import json
import sys
import time

from lerobot.motors import Motor, MotorNormMode
from lerobot.motors.feetech import FeetechMotorsBus

JOINTS = ("shoulder_pan", "shoulder_lift", "elbow_flex", "wrist_flex", "wrist_roll")

motors = {name: Motor(k, "sts3215", MotorNormMode.DEGREES) for k, name in enumerate(JOINTS, 1)}
motors["gripper"] = Motor(6, "sts3215", MotorNormMode.RANGE_0_100)
bus = FeetechMotorsBus(sys.argv[1], motors)
bus.connect()
bus.calibration = bus.read_calibration()
report = {"is_calibrated": bus.is_calibrated}

with bus.torque_disabled():
    bus.configure_motors()
    for name in motors:
        for register, value in (
            ("Operating_Mode", 0),
            ("P_Coefficient", 16),
            ("I_Coefficient", 0),
            ("D_Coefficient", 32),
        ):
            bus.write(register, name, value)
    bus.write("Max_Torque_Limit", "gripper", 500)
    bus.write("Protection_Current", "gripper", 250)
    bus.write("Overload_Torque", "gripper", 25)

report["before"] = position = bus.sync_read("Present_Position", num_retry=2)
for _ in range(1000):
    bus.sync_write("Goal_Position", {"shoulder_pan": -20.0, "gripper": 50.0})
    time.sleep(0.02)
    position = bus.sync_read("Present_Position", num_retry=2)
    if abs(position["shoulder_pan"] + 20) < 3 and abs(position["gripper"] - 50) < 3:
        break
report["after"] = position
bus.disconnect()
print(json.dumps(report))
