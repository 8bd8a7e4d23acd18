"""Request frames, built by Feetech's SDK and handed back as bytes instead of being sent."""

import functools
import inspect
from collections.abc import Mapping, Sequence

from scservo_sdk import INST_PING, PortHandler, protocol_packet_handler

BROADCAST_ID = 254


class _CapturingPort(PortHandler):
    """An SDK port that is never opened, and keeps the frame that is written to it."""

    frame = b""

    def clearPort(self) -> None:  # noqa: N802
        """There is nothing to clear."""

    def writePort(self, packet: Sequence[int]) -> int:  # noqa: N802
        self.frame = bytes(packet)
        return len(packet)


# ftservo-python-sdk installs over feetech-servo-sdk under the same module name. Its handler
# takes the port once instead of in every call, and builds the same frames.
_HANDLER_OWNS_PORT = bool(inspect.signature(protocol_packet_handler).parameters)


def _build(method: str, *arguments: object) -> bytes:
    port = _CapturingPort("")  # a new one each time, since the SDK can leave a port marked as busy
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
    return _build("txPacket", [0, 0, _checked(servo_id), 2, INST_PING, 0])


def read(servo_id: int, address: int, count: int) -> bytes:
    return _build("readTx", _checked(servo_id), address, count)


def write(servo_id: int, address: int, data: bytes) -> bytes:
    return _build("writeTxOnly", _checked(servo_id), address, len(data), list(data))


def sync_read(ids: Sequence[int], address: int, count: int) -> bytes:
    return _sync_read(tuple(ids), address, count)


@functools.lru_cache(maxsize=64)  # a tick loop sends the same two all the time
def _sync_read(ids: tuple[int, ...], address: int, count: int) -> bytes:
    return _build("syncReadTx", address, count, [_checked(each) for each in ids], len(ids))


def sync_write(address: int, data_by_id: Mapping[int, bytes]) -> bytes:
    sizes = {len(data) for data in data_by_id.values()}
    if len(sizes) != 1:
        raise ValueError("a sync write takes the same number of bytes for every servo")
    entries = [byte for each, data in data_by_id.items() for byte in (_checked(each), *data)]
    return _build("syncWriteTxOnly", address, sizes.pop(), entries, len(entries))
