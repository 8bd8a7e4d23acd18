"""Finds request frames, `FF FF id length instruction parameters checksum`, as a servo does."""

import enum
from typing import NamedTuple

BROADCAST_ID = 0xFE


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

    def written_to(self, servo_id: int) -> tuple[int, bytes] | None:
        """The address and the bytes for that servo, if this is a write of any kind to it."""
        addressee, instruction, parameters = self
        if addressee not in (servo_id, BROADCAST_ID) or not parameters:
            return None
        if instruction in (Instruction.WRITE, Instruction.HELD_WRITE):
            return parameters[0], parameters[1:]
        if instruction == Instruction.SYNC_WRITE and len(parameters) >= 2:
            address, count = parameters[:2]
            for start in range(2, len(parameters) - count, count + 1):
                if parameters[start] == servo_id:
                    return address, parameters[start + 1 : start + 1 + count]
        return None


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

    def feed(self, byte: int) -> Request | None:
        """The request that `byte` completes, if any."""
        body, previous, self._previous = self._body, self._previous, byte
        if body is not None and len(body) >= 2 and len(body) == body[1] + 1:
            self.reset()
            is_sound = len(body) >= 3 and (sum(body) + byte) & 0xFF == 0xFF
            return Request(body[0], body[2], bytes(body[3:])) if is_sound else None
        if byte == previous == 0xFF:  # a header restarts the frame, even inside a payload
            self._body = bytearray()
        elif body is not None:
            body.append(byte)
            if len(body) == 2 and byte < 2:  # a length too short for any request
                self._body = None
        return None
