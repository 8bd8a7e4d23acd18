"""A simulated rig with shorthands for the tests."""

import functools
import math

import numpy as np

from so_bench.bus import registers as reg
from so_bench.rig.joint_map import resolve_joint_map
from so_bench.rig.load import load_rig
from so_bench.virtual.simulated import simulated_bus

PAN, LIFT, ELBOW, WRIST, ROLL, JAW = IDS = (1, 2, 3, 4, 5, 6)

shipped_rig = functools.cache(load_rig)


class Bench:
    def __init__(self, rig, *faults, seed=0):
        self.rig = shipped_rig(rig) if isinstance(rig, str) else rig
        self.simulation = simulated_bus(self.rig, faults, seed)
        self.bus, self.servos = self.simulation.bus, self.simulation.servos
        self.sleep, self.inject = self.simulation.sleep, self.simulation.inject
        self.ids = [joint.servo_id for joint in self.rig.joints]

    def get(self, register, servo_id=1):
        return self.bus.read_register([servo_id], register).get(servo_id)

    def set(self, register, value, servo_id=1):
        return self.bus.write(servo_id, register, value)

    def telemetry(self, servo_id=1):
        return self.bus.read_telemetry([servo_id])[servo_id]

    def answering(self):
        return set(self.bus.read_telemetry(self.ids))

    def degrees(self, servo_id=1):
        return math.degrees(self.servos.position_rad[self.ids.index(servo_id)])

    def move_by(self, counts, servo_id=1, wait_s=0.0):
        """Returns the goal."""
        goal = self.get(reg.PRESENT_POSITION, servo_id) + counts
        self.set(reg.GOAL_POSITION, goal, servo_id)
        self.sleep(wait_s)
        return goal

    def joint_map(self):
        """The map that a driver would derive from the servos."""
        wanted = (reg.HOMING_OFFSET, reg.MIN_POSITION, reg.MAX_POSITION, reg.PRESENT_POSITION)
        return resolve_joint_map(self.rig, *map(self.servos.register, wanted))

    def go_to(self, angles_rad, duration_s=2.0):
        start = np.array(self.servos.register(reg.PRESENT_POSITION))
        end = self.joint_map().to_counts(angles_rad)
        for share in np.linspace(0, 1, 40):
            goals = np.rint(start + share * (end - start)).astype(int).tolist()
            self.bus.sync_write(reg.GOAL_POSITION, dict(zip(self.ids, goals, strict=True)))
            self.sleep(duration_s / 40)
        self.sleep(0.5)

    def raw(self, request, wait_s=0.03):
        """Send bytes, or hex, past the Bus. Returns all that comes back."""
        port = self.simulation.port
        port.write(bytes.fromhex(request) if isinstance(request, str) else request)
        self.sleep(wait_s)
        return port.read(0)


def packet(servo_id, code, *parameters):
    """A request, or with an error byte as `code`, a reply."""
    body = bytes((servo_id, len(parameters) + 2, code, *parameters))
    return b"\xff\xff" + body + bytes((~sum(body) & 0xFF,))
