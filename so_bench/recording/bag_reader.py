"""Our bags, read without ROS. A bag cut off by a crash opens as it is."""

import re
import struct
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import zstandard
from mcap import records
from mcap.exceptions import McapError
from mcap.stream_reader import CRCValidationError, StreamReader
from rosbags.serde import SerdeError
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from so_bench.errors import FileError
from so_bench.recording.messages import event_from_message, state_from_message
from so_bench.recording.recording import Recording, RecordingBuilder
from so_bench.recording.run_info import parse_run_info

STATE_TYPE = "so_bench/msg/BenchState"
EVENT_TYPE = "so_bench/msg/Event"
RUN_INFO_TYPE = "so_bench/msg/RunInfo"

_MCAP_MAGIC = b"\x89MCAP0\r\n"
_DAMAGE = (McapError, CRCValidationError, SerdeError, zstandard.ZstdError, struct.error, ValueError)


class BagReader:
    """Decodes a bag with the message definitions stored in it.

    Attributes:
        damage: after reading, one line for each file that did not end properly.
    """

    def __init__(self, path: Path) -> None:
        self._files = _mcap_files(path)
        self.damage: list[str] = []

    def messages(self, types: Collection[str] | None = None) -> Iterator[tuple[str, str, Any]]:
        """Yield (topic, type, message) in the order recorded, for `types` or for all."""
        for file in self._files:
            try:
                yield from _decode(file, types)
            except _DAMAGE:
                self.damage.append(f"{file.name} is cut off or damaged; read it up to that point")
            except OSError as error:
                raise FileError(f"{file}: {error.strerror}") from None


def recognises(path: Path) -> bool:
    return bool(_mcap_files(path)) or (path / "metadata.yaml").is_file()


def read(path: Path) -> Iterator[Recording]:
    if not _mcap_files(path):
        raise FileError(f"{path}: this bag has no MCAP file; so_bench reads MCAP storage only")
    reader = BagReader(path)
    info, builder, run_id, events = None, None, None, []
    for _, kind, message in reader.messages((STATE_TYPE, RUN_INFO_TYPE, EVENT_TYPE)):
        if kind == EVENT_TYPE:
            events.append((int(message.tick), event_from_message(message)))
            continue
        if run_id not in (None, message.run_id):
            raise FileError(f"{path}: holds more than one run; record each in a bag of its own")
        run_id = message.run_id
        if kind == RUN_INFO_TYPE:
            info = parse_run_info(message.json, path)
            continue
        if builder is None:
            builder, source = RecordingBuilder(message.name), message.source
        builder.add(state_from_message(message))
    if builder is None:
        reason = "; ".join(reader.damage) or "it is not a so_bench bag, or the run never started"
        raise FileError(f"{path}: holds no {STATE_TYPE} messages: {reason}")
    name = path.resolve().name if path.is_dir() else path.stem
    yield builder.build(
        name,
        path,
        source=source,
        info=info,
        events=tuple(sorted(events, key=lambda each: each[0])),
        notes=reader.damage,
    )


def _mcap_files(path: Path) -> list[Path]:
    def is_mcap(file: Path) -> bool:
        with file.open("rb") as stream:
            return stream.read(len(_MCAP_MAGIC)) == _MCAP_MAGIC

    if path.is_file():
        return [path] if is_mcap(path) else []
    # rosbag2 splits a bag into <name>_0.mcap, <name>_1.mcap and so on.
    parts = [re.fullmatch(r"(.*)_(\d+)", file.stem) for file in path.glob("*.mcap")]
    numbered = sorted((int(part[2]), part[1], part[0]) for part in parts if part)
    if len(numbered) != len(parts) or len({name for _, name, _ in numbered}) > 1:
        return []  # a folder of separate bags
    return [path / f"{stem}.mcap" for _, _, stem in numbered]


def _decode(file: Path, types: Collection[str] | None) -> Iterator[tuple[str, str, Any]]:
    store = get_typestore(Stores.EMPTY)
    schemas: dict[int, records.Schema] = {}
    channels: dict[int, tuple[str, str]] = {}
    with file.open("rb") as stream:
        for record in StreamReader(stream, validate_crcs=True).records:
            if isinstance(record, records.Message):
                if channel := channels.get(record.channel_id):
                    yield *channel, store.deserialize_cdr(record.data, channel[1])
            elif isinstance(record, records.Schema):
                schemas[record.id] = record
            elif isinstance(record, records.Channel) and record.id not in channels:
                schema = schemas.get(record.schema_id)
                if schema is not None and (types is None or schema.name in types):
                    store.register(get_types_from_msg(schema.data.decode(), schema.name))
                    channels[record.id] = (record.topic, schema.name)
