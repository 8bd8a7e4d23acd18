"""Run by LeRobot's own interpreter: connect as its SO follower does, then teleoperate at 60 Hz.

Usage: tap_client.py PORT SECONDS. Prints one JSON object. Nothing is retried, so that every
failed transaction is counted.
"""

import json
import math
import sys
import time

from lerobot.motors import Motor, MotorNormMode
from lerobot.motors.feetech import FeetechMotorsBus

RATE_HZ = 60
UNFOLDING_S = 1.5
# A centre, an amplitude and a frequency in Hz; in degrees, and in percent for the gripper.
MOTION = {
    "shoulder_pan": (0, 35, 0.23),
    "shoulder_lift": (-45, 20, 0.31),
    "elbow_flex": (0, 25, 0.37),
    "wrist_flex": (40, 30, 0.43),
    "wrist_roll": (0, 45, 0.29),
    "gripper": (45, 25, 0.41),
}


def connect(port: str) -> FeetechMotorsBus:
    motors = {name: Motor(k, "sts3215", MotorNormMode.DEGREES) for k, name in enumerate(MOTION, 1)}
    motors["gripper"] = Motor(6, "sts3215", MotorNormMode.RANGE_0_100)
    bus = FeetechMotorsBus(port, motors)
    bus.connect()
    bus.calibration = bus.read_calibration()
    assert bus.is_calibrated
    settings = {"Operating_Mode": 0, "P_Coefficient": 16, "I_Coefficient": 0, "D_Coefficient": 32}
    jaw = {"Max_Torque_Limit": 500, "Protection_Current": 250, "Overload_Torque": 25}
    with bus.torque_disabled():
        bus.configure_motors()
        for name in motors:
            for register, value in (settings | (jaw if name == "gripper" else {})).items():
                bus.write(register, name, value)
    return bus


def goals(rest: dict[str, float], time_s: float) -> dict[str, float]:
    blend = (1 - math.cos(math.pi * min(time_s / UNFOLDING_S, 1))) / 2
    pose = {}
    for name, (centre, amplitude, frequency_hz) in MOTION.items():
        phase = math.tau * frequency_hz * time_s
        wave = centre + amplitude * (0.8 * math.sin(phase) + 0.2 * math.sin(2.7 * phase))
        pose[name] = rest[name] + blend * (wave - rest[name])
    return pose


def main(port: str, duration_s: float) -> None:
    bus = connect(port)
    rest = bus.sync_read("Present_Position")
    reads_ms, failures = [], []
    cycles = round(duration_s * RATE_HZ)
    for cycle in range(cycles):
        began_s = time.perf_counter()
        try:
            bus.sync_read("Present_Position")
            reads_ms.append(1e3 * (time.perf_counter() - began_s))
            bus.sync_write("Goal_Position", goals(rest, cycle / RATE_HZ))
        except ConnectionError as error:
            failures.append(f"cycle {cycle}: {error}")
        time.sleep(max(began_s + 1 / RATE_HZ - time.perf_counter(), 0))
    bus.disconnect()
    print(json.dumps({"cycles": cycles, "failures": failures, "reads_ms": reads_ms}))


if __name__ == "__main__":
    main(sys.argv[1], float(sys.argv[2]))
