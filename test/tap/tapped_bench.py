"""The relay between a client and the virtual wire, on the simulated clock."""

import math

from so_bench.bus import registers as reg
from so_bench.bus import requests
from so_bench.bus.bus import Bus
from so_bench.bus.servo_side.request_parser import RequestParser
from so_bench.rig.load import load_rig
from so_bench.tap.first_read import rig_as_tapped, survey_for_tap
from so_bench.tap.relay import Relay
from so_bench.tap.tracker import Tracker
from so_bench.virtual.simulated import simulated_bus

MS = 1_000_000
IDS = (1, 2, 3, 4, 5, 6)
READ_POSITIONS = requests.sync_read(IDS, reg.PRESENT_POSITION.address, 2)


def frame(servo_id, instruction, *parameters):
    body = bytes((servo_id, len(parameters) + 2, instruction, *parameters))
    return b"\xff\xff" + body + bytes((~sum(body) & 0xFF,))


def requests_in(data):
    return list(filter(None, map(RequestParser().feed, data)))


def ask(port, request, byte_count, timeout_ms=50):
    """As Feetech's SDK does: never clear the input, and wait for so many bytes."""
    port.write(request)
    received, deadline_ns = b"", port.now_ns() + timeout_ms * MS
    while len(received) < byte_count and port.now_ns() < deadline_ns:
        received += port.read(deadline_ns - port.now_ns())
    return received


def goal_write(counts_by_id):
    data = {each: reg.GOAL_POSITION.encode(counts) for each, counts in counts_by_id.items()}
    return requests.sync_write(reg.GOAL_POSITION.address, data)


def teleoperate(port, cycles, rate_hz=60, thinking_ms=0):
    """Read, think, write, sleep. Returns each read's bytes and how long it took, in ms."""
    reads = []
    for cycle in range(cycles):
        began_ns = port.now_ns()
        reads.append((ask(port, READ_POSITIONS, 48), (port.now_ns() - began_ns) / MS))
        port.sleep_until(port.now_ns() + thinking_ms * MS)
        port.write(goal_write({1: 2048 + round(200 * math.sin(cycle / 10))}))
        port.sleep_until(began_ns + round(1000 * MS / rate_hz))
    return reads


class _Adapter:
    def __init__(self, port):
        self._port, self.baud, self.sent = port, port.baud, []

    def set_baud(self, baud):
        self.baud = self._port.baud = baud

    def write(self, data):
        self.sent.append(data)
        self._port.write(data)


class Tapped:
    """The client's `Port`. `states` and `tracker.events` are what the tap makes of it."""

    source = "virtual"

    def __init__(self, *faults, rig="so101", rate_hz=100):
        self.rig = load_rig(rig)
        self.bench = simulated_bus(self.rig, faults)
        self.wire, self.baud = self.bench.port.wire, self.rig.baud
        self.survey = survey_for_tap(self.bench.bus, self.rig, "port", "link")
        self.rig = rig_as_tapped(self.rig, self.survey.joint_map)
        self.tracker = Tracker(self.rig, self.survey, "port", "link")
        self.adapter = _Adapter(self.bench.port)
        self.states, self.written, self._inbox = [], [], bytearray()
        ids = [joint.servo_id for joint in self.rig.joints]
        self.relay = Relay(self.adapter, self._inbox.extend, ids, rate_hz, self.now_ns())
        self.bus = Bus.over(self)

    def now_ns(self):
        return self.bench.now_ns()

    def write(self, data):
        self.written.append(data)
        self.relay.from_client(data, self.now_ns(), self.baud)
        self.relay.advance(self.now_ns())

    def read(self, timeout_ns):
        self._run(self.now_ns() + timeout_ns, lambda: self._inbox)
        received = bytes(self._inbox)
        self._inbox.clear()
        return received

    def sleep_until(self, time_ns):
        self._run(time_ns, lambda: False)

    def sleep(self, duration_s):
        self.sleep_until(self.now_ns() + round(duration_s * 1e9))

    def events(self, kind):
        return [event for event in self.tracker.events if event.kind == kind]

    def _run(self, until_ns, is_done):
        while self.now_ns() < until_ns and not is_done():
            wake_ns = min(self.relay.advance(self.now_ns()), until_ns)
            if received := self.bench.port.read(wake_ns - self.now_ns()):
                self.relay.from_bus(received, self.now_ns())
                self.relay.advance(self.now_ns())
        self.states += filter(None, map(self.tracker.take, self.relay.records))
        self.relay.records.clear()
