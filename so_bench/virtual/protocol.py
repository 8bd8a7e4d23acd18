"""How the virtual servos obey a request, and what they answer."""

from typing import NamedTuple

from so_bench.bus import registers as reg
from so_bench.bus.servo_side.request_parser import BROADCAST_ID, Instruction, Request
from so_bench.virtual.servo import Servo
from so_bench.virtual.servos import VirtualServos

FRAME_OVERHEAD = 6  # bytes around a request's parameters, or a reply's data

_SLOT_GAP = 3  # byte times between two servos' replies
_TELEMETRY = range(reg.PRESENT_POSITION.address, reg.PRESENT_CURRENT.address + 2)


class Answer(NamedTuple):
    """One servo's reply. It begins `slot` byte times after the request ends."""

    joint: int
    slot: int
    frame: bytes


def execute(servos: VirtualServos, request: Request, baud: int | None) -> list[Answer]:
    """Let each servo that hears `request`, sent at `baud` (None for any), obey and answer it."""
    answers = []
    # The IDs are taken beforehand, since a change of ID is acknowledged under the old one.
    for index, servo, own_id in servos.listeners(baud):
        if request.servo_id in (own_id, BROADCAST_ID):
            slot, data = _obey(servos, index, own_id, request)
            if data is not None:
                body = bytes((own_id, len(data) + 2, servo.status, *data))
                answers.append(Answer(index, slot, bytes((0xFF, 0xFF, *body, ~sum(body) & 0xFF))))
    return answers


def _obey(
    servos: VirtualServos, index: int, own_id: int, request: Request
) -> tuple[int, bytes | None]:
    """Returns the reply's slot and its data, which is None for no reply at all."""
    addressee, instruction, parameters = request
    is_broadcast, servo = addressee == BROADCAST_ID, servos[index]
    match instruction:
        case Instruction.SYNC_READ if own_id in parameters[2:]:
            address, count, *ids = parameters
            slot = ids.index(own_id) * (count + FRAME_OVERHEAD + _SLOT_GAP)
            return slot, _read(servos, index, address, count)
        case Instruction.SYNC_WRITE if write := request.written_to(own_id):
            servo.write(*write)
            return 0, None
        case Instruction.PING:
            is_staggered = is_broadcast and servos.readings["broadcast_ping"] == "staggered"
            return (own_id * (FRAME_OVERHEAD + _SLOT_GAP) if is_staggered else 0), b""
        case Instruction.READ if len(parameters) == 2 and not is_broadcast:
            return 0, _read(servos, index, *parameters)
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


def _read(servos: VirtualServos, index: int, address: int, count: int) -> bytes | None:
    if address >= reg.TABLE_SIZE:
        return None
    if address + count > _TELEMETRY.stop:
        for fault in servos.schedule.active("strict_reads", index):
            if address in reg.FACTORY_ADDRESSES and fault.values["factory"] == "readable":
                continue
            if fault.values["reply"] == "none" or address >= _TELEMETRY.stop:
                return None
            count = _TELEMETRY.stop - address
    if address < _TELEMETRY.stop and address + count > _TELEMETRY.start:
        servos.sensors[index].sample(servos.schedule.active("glitch", index))
    return bytes(servos[index].table[address : address + count])
