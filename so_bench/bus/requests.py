"""Request frames, built by Feetech's SDK and handed back as bytes instead of being sent."""

import functools
import inspect
from collections.abc import Mapping, Sequence

from scservo_sdk.protocol_packet_handler import protocol_packet_handler

from so_bench.bus.registers import Register

BROADCAST_ID = 254
_PING = 0x01
_FIRST_VALUE = 8  # its place in a sync write
_HIGHEST_PLAIN_WORD = 0xFEFF  # cannot put FF FF in a frame


class _Capture:
    """Stands in for the SDK's port. One a frame, so its `is_using` flag can never stick."""

    is_using = False
    frame = b""

    def clearPort(self) -> None:  # noqa: N802
        """There is nothing to clear."""

    def setPacketTimeout(self, byte_count: int) -> None:  # noqa: N802
        """The bus keeps its own deadlines."""

    def writePort(self, packet: Sequence[int]) -> int:  # noqa: N802
        self.frame = bytes(packet)
        return len(packet)


# ftservo-python-sdk installs over feetech-servo-sdk under the same module name. Its handler
# takes the port once instead of in every call, and builds the same frames.
_HANDLER_OWNS_PORT = bool(inspect.signature(protocol_packet_handler).parameters)


def _build(method: str, *arguments: object) -> bytes:
    port = _Capture()
    if _HANDLER_OWNS_PORT:
        getattr(protocol_packet_handler(port, 0), method)(*arguments)
    else:
        getattr(protocol_packet_handler(), method)(port, *arguments)
    if not port.frame:
        raise ValueError("the request does not fit in one frame of 250 bytes")
    if b"\xff\xff" in port.frame[2:-1]:
        raise ValueError("a servo would take FF FF inside this request for the start of another")
    return port.frame


def _checked(servo_id: int) -> int:
    if not 0 <= servo_id < BROADCAST_ID:
        raise ValueError(f"servo IDs run from 0 to {BROADCAST_ID - 1}, got {servo_id}")
    return servo_id


def ping(servo_id: int) -> bytes:
    return _build("txPacket", [0, 0, _checked(servo_id), 2, _PING, 0])


def read(servo_id: int, address: int, count: int) -> bytes:
    return _build("readTx", _checked(servo_id), address, count)


def write(servo_id: int, address: int, data: bytes) -> bytes:
    return _build("writeTxOnly", _checked(servo_id), address, len(data), list(data))


def sync_read(ids: Sequence[int], address: int, count: int) -> bytes:
    return _sync_read(tuple(ids), address, count)


@functools.lru_cache(maxsize=64)  # a tick loop sends the same two for ever
def _sync_read(ids: tuple[int, ...], address: int, count: int) -> bytes:
    return _build("syncReadTx", address, count, [_checked(each) for each in ids], len(ids))


def sync_write(address: int, data_by_id: Mapping[int, bytes]) -> bytes:
    sizes = {len(data) for data in data_by_id.values()}
    if len(sizes) != 1:
        raise ValueError("a sync write takes the same number of bytes for every servo")
    entries = [byte for each, data in data_by_id.items() for byte in (_checked(each), *data)]
    return _build("syncWriteTxOnly", address, sizes.pop(), entries, len(entries))


def sync_write_register(register: Register, values: Mapping[int, int]) -> bytes:
    """As `sync_write`. A tick's goals are filled into a kept frame, which is quicker."""
    if register.size == 2:
        frame, place = bytearray(_blank_sync_write(register.address, *values)), _FIRST_VALUE
        highest = min(register.maximum, _HIGHEST_PLAIN_WORD)
        for value in values.values():
            if type(value) is not int or not 0 <= value <= highest:
                break
            frame[place], frame[place + 1] = value & 0xFF, value >> 8
            place += 3
        else:
            frame[-1] = ~sum(frame[2:-1]) & 0xFF
            return bytes(frame)
    data = {servo_id: register.encode(value) for servo_id, value in values.items()}
    return sync_write(register.address, data)


@functools.lru_cache(maxsize=64)
def _blank_sync_write(address: int, *ids: int) -> bytes:
    return sync_write(address, dict.fromkeys(ids, bytes(2)))
