"""The messages of one MCAP file, in the order written. It needs no index, so a cut file opens.

The `mcap` library makes an object of every message and index entry, which for an hour's bag takes
longer than all else together. This skips what nobody asked for.
"""

import io
import struct
import zlib
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from mcap import records
from mcap.data_stream import ReadDataStream
from mcap.opcode import Opcode
from mcap.stream_reader import get_chunk_data_stream
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

MAGIC = b"\x89MCAP0\r\n"

_RECORD_HEAD = struct.Struct("<BQ")  # opcode, length
_RECORD_HEAD_AND_CHANNEL = struct.Struct("<BQH")
_MESSAGE_HEAD_BYTES = 22  # channel, sequence and two times
_MOST_CHUNK_BYTES = 2**31


class Channel(NamedTuple):
    """A topic and the type of its messages."""

    topic: str
    type: str


class McapFile:
    """Reads the messages of `types`, or of all. `store` holds their definitions as they appear."""

    def __init__(self, path: Path, types: Collection[str] | None) -> None:
        self.store = get_typestore(Stores.EMPTY)
        self._path, self._types = path, types
        self._schemas: dict[int, records.Schema] = {}
        self._channels: dict[int, Channel] = {}

    def messages(self) -> Iterator[tuple[Channel, bytes]]:
        """Each still in CDR. Raises ValueError, or a library's error, at the first damage."""
        size_bytes = self._path.stat().st_size
        with self._path.open("rb") as stream:
            checksum = zlib.crc32(stream.read(len(MAGIC)))
            while True:
                head = stream.read(_RECORD_HEAD.size)
                opcode, length = _RECORD_HEAD.unpack(head)
                if length > size_bytes or len(body := stream.read(length)) < length:
                    raise ValueError("a record is cut off")
                if opcode == Opcode.CHUNK:
                    yield from self._walk(_unpack_chunk(body))
                elif opcode in (Opcode.MESSAGE, Opcode.SCHEMA, Opcode.CHANNEL):
                    yield from self._walk(head + body)
                elif opcode == Opcode.DATA_END:
                    if int.from_bytes(body[:4], "little") not in (0, checksum):
                        raise ValueError("the data does not match its checksum")
                elif opcode == Opcode.FOOTER:
                    if stream.read(len(MAGIC)) != MAGIC:
                        raise ValueError("the end mark is missing")
                    return
                checksum = zlib.crc32(body, zlib.crc32(head, checksum))

    def _walk(self, data: bytes) -> Iterator[tuple[Channel, bytes]]:
        unpack, channels = _RECORD_HEAD_AND_CHANNEL.unpack_from, self._channels
        message = int(Opcode.MESSAGE)  # an enum compares slowly
        end, size = 0, len(data)
        while end < size:
            opcode, length, channel_id = unpack(data, end)
            start = end + _RECORD_HEAD.size
            end = start + length
            if end > size:
                raise ValueError("a record is cut off")
            if opcode != message:
                self._define(opcode, data[start:end])
            elif channel_id in channels:
                yield channels[channel_id], data[start + _MESSAGE_HEAD_BYTES : end]

    def _define(self, opcode: int, body: bytes) -> None:
        if opcode == Opcode.SCHEMA:
            defined = records.Schema.read(ReadDataStream(io.BytesIO(body)))
            self._schemas[defined.id] = defined
        elif opcode == Opcode.CHANNEL:
            channel = records.Channel.read(ReadDataStream(io.BytesIO(body)))
            schema = self._schemas.get(channel.schema_id)
            if schema is None or channel.id in self._channels:
                return
            if self._types is None or schema.name in self._types:
                self.store.register(get_types_from_msg(schema.data.decode(), schema.name))
                self._channels[channel.id] = Channel(channel.topic, schema.name)


def _unpack_chunk(body: bytes) -> bytes:
    chunk = records.Chunk.read(ReadDataStream(io.BytesIO(body)))
    if chunk.uncompressed_size > _MOST_CHUNK_BYTES:
        raise ValueError("a chunk states an absurd size")
    stream, size = get_chunk_data_stream(chunk, validate_crc=True)
    return stream.read(size)
