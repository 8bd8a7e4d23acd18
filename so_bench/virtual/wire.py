"""The half-duplex wire and the USB adapter: when bytes arrive, and what happens to them.

A byte takes ten bit times. A request that is sent while a reply is on the wire is lost, and garbles
that reply.
"""

import random
from collections import deque
from dataclasses import dataclass

from so_bench.bus import registers as reg
from so_bench.bus.servo_side.request_parser import Instruction, Request, RequestParser
from so_bench.virtual.faults import Fault
from so_bench.virtual.protocol import FRAME_OVERHEAD, Answer, execute
from so_bench.virtual.servos import VirtualServos

_USB_PACKET_BYTES = 32  # as on a CH340, so a reply often arrives in two parts
_TIMER_PACKET_BYTES = 62  # an FTDI adapter sends this many without waiting for its timer
_RETURN_DELAY_UNIT_NS = 2000
_MIXED_FIRMWARE_RATE = 0.1


@dataclass
class _Packet:
    """Bytes that are on the wire from `start_ns` to `end_ns`, and reach the host at `due_ns`."""

    data: bytearray
    start_ns: int
    end_ns: int = 0
    due_ns: int = 0


@dataclass
class _Burst:
    """What one servo, or several at once, put on the wire from `start_ns`."""

    start_ns: int
    data: bytearray
    joint: int = -1  # none for an echo
    delay_ns: int = 0


class Wire:
    """Takes the host's bytes with `send`, and gives back the servos' with `deliver`."""

    def __init__(self, servos: VirtualServos, *, seed: int = 0, latency_s: float = 0.001) -> None:
        self.servos = servos
        self.collisions = 0
        self._latency_ns = round(latency_s * 1e9)
        self._chance = random.Random(f"wire {seed}")
        self._parser = RequestParser()
        self._packets: deque[_Packet] = deque()
        self._host_done_ns = self._servos_done_ns = 0
        self._byte_ns = 0

    @property
    def is_unplugged(self) -> bool:
        return "unplug" in self.servos.schedule.kinds

    @property
    def next_due_ns(self) -> int | None:
        return self._packets[0].due_ns if self._packets else None

    def clear(self) -> None:
        """Drop whatever is under way, as when the host closes its port."""
        self._packets.clear()
        self._parser.reset()

    def unanswered_ns(self, data: bytes) -> int:
        """How long `data` is on the wire if it is one sync write, which nobody answers; else 0."""
        is_one_frame = len(data) >= FRAME_OVERHEAD and len(data) == data[3] + 4
        return (
            len(data) * self._byte_ns if is_one_frame and data[4] == Instruction.SYNC_WRITE else 0
        )

    def deliver(self, now_ns: int) -> bytes:
        arrived = bytearray()
        while self._packets and self._packets[0].due_ns <= now_ns:
            arrived += self._packets.popleft().data
        return bytes(arrived)

    def send(self, data: bytes, now_ns: int, baud: int | None, *, in_turn: bool = False) -> None:
        """The host writes `data` at `baud` (None if unknown).

        `in_turn` lets each request wait for the wire to be free. That is for bytes which piled up
        while the emulator was not running, and would not have collided on real servos.
        """
        self._byte_ns = reg.BITS_PER_BYTE * 1_000_000_000 // (baud or self.servos.rig.baud)
        self.servos.schedule.start_clock(now_ns)
        sent = bytearray()
        for byte in data:
            sent.append(byte)
            if (request := self._parser.feed(byte)) is not None:
                if self._transmit(sent, now_ns, in_turn):
                    self._answer(request, baud)
                sent = bytearray()
        if sent and not self._transmit(sent, now_ns, in_turn):
            self._parser.reset()

    def _transmit(self, sent: bytearray, now_ns: int, in_turn: bool) -> bool:
        """Put the host's bytes on the wire. False if another talker destroyed them."""
        start_ns = max(now_ns, self._host_done_ns, self._servos_done_ns if in_turn else 0)
        self._host_done_ns = start_ns + len(sent) * self._byte_ns
        self.servos.advance(self._host_done_ns)
        is_hit = False
        if start_ns < self._servos_done_ns:
            for packet in self._packets:
                if packet.start_ns < self._host_done_ns and start_ns < packet.end_ns:
                    self._flip(packet.data)
                    is_hit = True
        if self._happens("echo"):
            self._queue([_Burst(start_ns, sent)])
        is_hit = is_hit or self._happens("collision") is not None
        self.collisions += is_hit
        return not is_hit

    def _answer(self, request: Request, baud: int | None) -> None:
        if not (answers := execute(self.servos, request, baud)):
            return
        sent, bursts, end_ns = self._bursts(answers), list[_Burst](), 0
        for burst in sent:
            if bursts and burst.start_ns < end_ns:
                self._overlay(bursts[-1], burst)
            else:
                bursts.append(burst)
            end_ns = bursts[-1].start_ns + len(bursts[-1].data) * self._byte_ns
        self._servos_done_ns = max(self._servos_done_ns, end_ns)
        if len(bursts) == len(sent):  # replies that overlap are damaged enough
            for burst in bursts:
                self._damage(burst)
        self._queue(bursts)

    def _bursts(self, answers: list[Answer]) -> list[_Burst]:
        """The answers as they go on the wire, in the order in which they begin."""
        bursts = [
            _Burst(self._host_done_ns + slot * self._byte_ns, bytearray(frame), joint)
            for joint, slot, frame in answers
        ]
        if self.servos.readings["return_delay"] == "used":
            for burst in bursts:
                burst.start_ns += self.servos[burst.joint][reg.RETURN_DELAY] * _RETURN_DELAY_UNIT_NS
        return sorted(bursts, key=lambda burst: burst.start_ns)

    def _overlay(self, first: _Burst, second: _Burst) -> None:
        """Mix `second` into `first`. Their bits are out of step, and a low bit from either wins."""
        offset = (second.start_ns - first.start_ns) // self._byte_ns
        first.data += b"\xff" * (offset + len(second.data) - len(first.data))
        skew_bits = self._chance.randint(1, 7)
        for place, byte in enumerate(second.data, offset):
            first.data[place] &= (byte << skew_bits | 0xFF >> (8 - skew_bits)) & 0xFF
        first.data[offset] &= ~(1 << skew_bits)  # where the second one's start bit lands

    def _damage(self, burst: _Burst) -> None:
        data, index, chance = burst.data, burst.joint, self._chance
        is_acknowledgement = len(data) == FRAME_OVERHEAD
        late = self._happens("late", index)
        if late and (is_acknowledgement or "only" not in late.values):
            burst.delay_ns = round(late.number("ms") * 1e6)
        copy = bytes(data) if self._happens("duplicate", index) else b""
        if self._happens("corrupt", index) or self._is_upset_by_mixed_firmware():
            self._flip(data)
        elif self._happens("drop", index):
            del data[chance.randrange(len(data))]
        data += copy
        if self._happens("noise", index):
            data[:0] = chance.randbytes(chance.randint(1, 4))
        if self._happens("lost", index):
            data.clear()

    def _is_upset_by_mixed_firmware(self) -> bool:
        return (
            self.servos.readings["mixed_firmware"] == "garbles"
            and len({servo[reg.FIRMWARE_MINOR] for servo in self.servos}) > 1
            and self._chance.random() < _MIXED_FIRMWARE_RATE
        )

    def _happens(self, kind: str, index: int | None = None) -> Fault | None:
        """Draw by chance whether an active fault of that kind strikes now."""
        for fault in self.servos.schedule.active(kind, index):
            under_load = float(fault.values.get("per_amp", 0)) * self.servos.supply.current_a
            if self._chance.random() < fault.number("rate") + under_load:
                return fault
        return None

    def _flip(self, data: bytearray) -> None:
        data[self._chance.randrange(len(data))] ^= self._chance.randint(1, 255)

    def _queue(self, bursts: list[_Burst]) -> None:
        """Cut `bursts` into USB packets. One that is late holds up all those behind it."""
        timers = self.servos.schedule.active("latency")
        size = _TIMER_PACKET_BYTES if timers else _USB_PACKET_BYTES
        packets: list[_Packet] = []
        room, byte_ns = 0, self._byte_ns
        for burst in bursts:
            rest, at_ns, lag_ns = burst.data, burst.start_ns, self._latency_ns + burst.delay_ns
            if burst.delay_ns and rest:
                room = 0
            while rest:
                if not room:
                    room, packet = size, _Packet(bytearray(), at_ns)
                    packets.append(packet)
                part, rest = rest[:room], rest[room:]
                packet.data += part
                room -= len(part)
                packet.end_ns = at_ns = at_ns + len(part) * byte_ns
                packet.due_ns = max(packet.due_ns, at_ns + lag_ns)
        for packet in packets:
            if timers and len(packet.data) < size:
                packet.due_ns += round(timers[-1].number("ms") * 1e6) - self._latency_ns
            self._packets.append(packet)
