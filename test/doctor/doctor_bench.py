"""A simulated rig whose wire is overheard."""

from so_bench.bus import registers as reg
from so_bench.bus.servo_side.request_parser import Instruction, RequestParser
from so_bench.doctor.examine import examine
from so_bench.rig.load import load_rig
from so_bench.virtual.simulated import simulated_bus

READS = {Instruction.READ, Instruction.SYNC_READ}
_SETTINGS = [each for each in reg.REGISTERS.values() if not 56 <= each.address < 80]


class Bench:
    def __init__(self, rig, *faults):
        self.rig = load_rig(rig) if isinstance(rig, str) else rig
        self.simulated = simulated_bus(self.rig, faults)
        self.port, self.servos = self.simulated.port, self.simulated.servos
        self.requests = []
        self.on_request = lambda request: None
        parser, write = RequestParser(), self.port.write

        def overheard(data):
            write(data)
            for request in filter(None, map(parser.feed, data)):
                self.requests.append(request)
                self.on_request(request)

        self.port.write = overheard

    def examine(self, rig=None):
        return examine(self.port, "simulated", rig)

    @property
    def instructions(self):
        return {request.instruction for request in self.requests}

    @property
    def writes(self):
        """Servo ID, address and value. The guard sends nothing but sync writes."""
        assert self.instructions <= {*READS, Instruction.PING, Instruction.SYNC_WRITE}
        return [
            (data[2], data[0], int.from_bytes(data[3:], "little"))
            for _, instruction, data in self.requests
            if instruction == Instruction.SYNC_WRITE
        ]

    def memory(self):
        """Every servo's flash, and all its settings but the goal."""
        return [
            (bytes(servo.flash), {r.name: servo[r] for r in _SETTINGS if r != reg.GOAL_POSITION})
            for servo in self.servos
        ]
