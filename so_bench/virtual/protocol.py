"""The servos' side of Feetech's protocol. It shares no framing code with the host's side."""

from __future__ import annotations

import enum
from typing import TYPE_CHECKING, NamedTuple

from so_bench.bus import registers as reg

if TYPE_CHECKING:  # the tap parses requests too, and has no use for MuJoCo
    from so_bench.virtual.servo import Servo
    from so_bench.virtual.servos import Listener, VirtualServos

BROADCAST_ID = 0xFE
FRAME_OVERHEAD = 6  # bytes around a request's parameters, or a reply's data

_HEADER = b"\xff\xff"
_SLOT_GAP = 3  # byte times between two servos' replies
_TELEMETRY = range(reg.PRESENT_POSITION.address, reg.PRESENT_CURRENT.address + 2)


class Instruction(enum.IntEnum):
    """The codes of Feetech's protocol manual."""

    PING = 0x01
    READ = 0x02
    WRITE = 0x03
    HELD_WRITE = 0x04
    ACTION = 0x05
    RESTORE = 0x06
    REBOOT = 0x08
    BACK_UP = 0x09
    RESET_TURNS = 0x0A
    RECENTRE = 0x0B
    SYNC_READ = 0x82
    SYNC_WRITE = 0x83


class Request(NamedTuple):
    """A frame that passed its checksum."""

    servo_id: int
    instruction: int
    parameters: bytes


# A reply: its servo's joint, how many byte times after the request it begins, and its frame.
Answer = tuple[int, int, bytes]
_SYNC_READ, _SYNC_WRITE = int(Instruction.SYNC_READ), int(Instruction.SYNC_WRITE)


class RequestParser:
    """Reads a byte at a time, as the firmware does."""

    def __init__(self) -> None:
        self._body: bytearray | None = None  # from the ID on; None until a header has passed
        self._previous = 0

    @property
    def is_between_frames(self) -> bool:
        return self._body is None and self._previous != 0xFF

    def reset(self) -> None:
        self._body, self._previous = None, 0

    def take_whole(self, data: bytes, start: int) -> Request | None:
        """A short cut: what `feed` would make of the frame at `start`, if that is plainly sound.

        The frame takes up `len(parameters) + FRAME_OVERHEAD` bytes.
        """
        if not self.is_between_frames or len(data) < start + FRAME_OVERHEAD:
            return None
        size = data[start + 3] + 4
        frame = data[start : start + size]
        is_whole = FRAME_OVERHEAD <= size == len(frame) and frame.rfind(_HEADER, 0, -1) == 0
        if not is_whole or sum(frame[2:]) & 0xFF != 0xFF:
            return None
        self.reset()
        return Request(frame[2], frame[4], bytes(frame[5:-1]))

    def feed(self, byte: int) -> Request | None:
        body, previous, self._previous = self._body, self._previous, byte
        if body is not None and len(body) >= 2 and len(body) == body[1] + 1:
            self.reset()
            is_sound = len(body) >= 3 and (sum(body) + byte) & 0xFF == 0xFF
            return Request(body[0], body[2], bytes(body[3:])) if is_sound else None
        if byte == previous == 0xFF:  # even inside a payload
            self._body = bytearray()
        elif body is not None:
            body.append(byte)
            if len(body) == 2 and byte < 2:
                self._body = None
        return None


def execute(servos: VirtualServos, request: Request, baud: int | None) -> list[Answer]:
    """Let each servo that hears `request`, sent at `baud` (None for any), obey and answer it."""
    addressee, instruction, parameters = request
    listeners = servos.listeners(baud)
    if addressee != BROADCAST_ID:
        listeners = [each for each in listeners if each[2] == addressee]
    if instruction == _SYNC_WRITE:
        _sync_write(listeners, parameters)
        return []
    answers = []
    for index, servo, own_id in listeners:  # a change of ID is acknowledged under the old one
        if instruction != _SYNC_READ:
            slot, data = _obey(servos, index, own_id, request)
        elif (place := parameters.find(own_id, 2) - 2) >= 0:
            slot = place * (parameters[1] + FRAME_OVERHEAD + _SLOT_GAP)
            data = _read(servos, index, servo, parameters[0], parameters[1])
        else:
            continue
        if data is not None:
            length, status = len(data) + 2, servo.status
            checksum = ~(own_id + length + status + sum(data)) & 0xFF
            frame = b"\xff\xff%c%c%c%b%c" % (own_id, length, status, data, checksum)
            answers.append((index, slot, frame))
    return answers


def _sync_write(listeners: list[Listener], parameters: bytes) -> None:
    if len(parameters) < 2 or len(parameters) <= parameters[1]:
        return
    address, count = parameters[:2]
    ids = parameters[2 : len(parameters) - count : count + 1]
    for _, servo, own_id in listeners:
        if (place := ids.find(own_id)) >= 0:
            start = 3 + place * (count + 1)
            servo.write(address, parameters[start : start + count])


def _obey(
    servos: VirtualServos, index: int, own_id: int, request: Request
) -> tuple[int, bytes | None]:
    """Returns the reply's slot and its data, which is None for no reply at all."""
    addressee, instruction, parameters = request
    is_broadcast, servo = addressee == BROADCAST_ID, servos[index]
    match instruction:
        case Instruction.PING:
            is_staggered = is_broadcast and servos.readings["broadcast_ping"] == "staggered"
            return (own_id * (FRAME_OVERHEAD + _SLOT_GAP) if is_staggered else 0), b""
        case Instruction.READ if len(parameters) == 2 and not is_broadcast:
            return 0, _read(servos, index, servo, *parameters)
    is_done = _command(servo, instruction, parameters)
    return 0, b"" if is_done and not is_broadcast and servo[reg.RESPONSE_LEVEL] else None


def _command(servo: Servo, instruction: int, parameters: bytes) -> bool:
    """Carry out an instruction that returns no data. True if it is one to acknowledge."""
    match instruction:
        case Instruction.WRITE if parameters:
            servo.write(parameters[0], parameters[1:])
        case Instruction.HELD_WRITE if parameters:
            servo.hold_write(parameters[0], parameters[1:])
        case Instruction.ACTION:
            servo.release_write()
        case Instruction.RESTORE:
            servo.restore()
        case Instruction.BACK_UP:
            servo.back_up()
        case Instruction.RESET_TURNS:
            servo.reset_turns()
        case Instruction.RECENTRE if len(parameters) == 2:
            servo.recentre(int.from_bytes(parameters, "little"))
        case Instruction.RECENTRE:
            servo.recentre()
        case Instruction.REBOOT:
            servo.reboot()
            return False
        case _:
            return False
    return True


def _read(
    servos: VirtualServos, index: int, servo: Servo, address: int, count: int
) -> bytes | None:
    if address >= reg.TABLE_SIZE:
        return None
    schedule = servos.schedule
    if schedule.kinds and address + count > _TELEMETRY.stop:
        for fault in schedule.active("strict_reads", index):
            if address in reg.FACTORY_ADDRESSES and fault.values["factory"] == "readable":
                continue
            if fault.values["reply"] == "none" or address >= _TELEMETRY.stop:
                return None
            count = _TELEMETRY.stop - address
    if address < _TELEMETRY.stop and address + count > _TELEMETRY.start:
        servos.sensors[index].sample(schedule.active("glitch", index) if schedule.kinds else ())
    return bytes(servo.table[address : address + count])
