"""The files of any rosbag2 bag, MCAP or sqlite3, and the serialised messages in them."""

import contextlib
import re
import sqlite3
import struct
from collections.abc import Collection, Iterator
from pathlib import Path

import zstandard
from mcap.exceptions import McapError
from mcap.reader import NonSeekingReader, SeekingReader
from mcap.records import Schema
from mcap.stream_reader import StreamReader
from mcap.summary import Summary

_MAGIC = {".mcap": b"\x89MCAP0\r\n", ".db3": b"SQLite format 3\0"}
# What the libraries raise for damaged bytes. A damaged length asks for too much memory.
DAMAGE = (
    *(McapError, zstandard.ZstdError, struct.error, sqlite3.DatabaseError),
    *(ValueError, RuntimeError, MemoryError, OverflowError),
)


def bag_files(path: Path, suffix: str) -> list[Path]:
    """A bag's `.mcap` or `.db3` files in order. `path` is its folder, or its only file."""
    if path.is_file():
        return [path] if _is_of_kind(path, suffix) else []
    # rosbag2 splits a bag into <name>_0.mcap, <name>_1.mcap and so on. Others write <name>.mcap.
    files = list(path.glob(f"*{suffix}"))
    if len(files) == 1 and (path / "metadata.yaml").is_file():
        return files
    parts = [re.fullmatch(r"(.*)_(\d+)", file.stem) for file in files]
    numbered = sorted((int(part[2]), part[1], part[0]) for part in parts if part)
    if len(numbered) != len(parts) or len({name for _, name, _ in numbered}) > 1:
        return []  # a folder of separate bags
    return [path / f"{stem}{suffix}" for _, _, stem in numbered]


def message_types(file: Path) -> Iterator[str]:
    """As far as they can be read."""
    with contextlib.suppress(*DAMAGE):
        if _is_of_kind(file, ".db3"):
            with _database(file) as database:
                yield from (kind for (kind,) in database.execute("SELECT type FROM topics"))
        elif summary := _index(file):
            yield from (schema.name for schema in summary.schemas.values())
        else:
            with file.open("rb") as stream:
                yield from (r.name for r in StreamReader(stream).records if isinstance(r, Schema))


def stored_messages(file: Path, types: Collection[str]) -> Iterator[tuple[int, str, str, bytes]]:
    """Yield (time in ns, topic, type, bytes), and keep no other type's. Raises one of DAMAGE."""
    if _is_of_kind(file, ".db3"):
        with _database(file) as database:
            yield from database.execute(
                "SELECT timestamp, name, type, data FROM messages JOIN topics ON topic_id = "
                f"topics.id WHERE type IN ({','.join('?' * len(types))}) ORDER BY messages.id",
                tuple(types),
            )
        return
    with file.open("rb") as stream:
        if summary := _index(file):  # it lets the reader skip the chunks that hold only images
            wanted = {key for key, schema in summary.schemas.items() if schema.name in types}
            topics = [each.topic for each in summary.channels.values() if each.schema_id in wanted]
            records = SeekingReader(stream, validate_crcs=True).iter_messages(topics)
        else:
            reader = NonSeekingReader(stream, validate_crcs=True)
            records = reader.iter_messages(log_time_order=False)
        for schema, channel, record in records:
            if schema is not None and schema.name in types:
                yield record.log_time, channel.topic, schema.name, record.data


def _is_of_kind(file: Path, suffix: str) -> bool:
    with file.open("rb") as stream:
        return stream.read(len(_MAGIC[suffix])) == _MAGIC[suffix]


def _index(file: Path) -> Summary | None:
    """It is written last, and so is lost in a crash."""
    with file.open("rb") as stream, contextlib.suppress(*DAMAGE, OSError):
        summary = SeekingReader(stream).get_summary()
        return summary if summary and summary.schemas and summary.chunk_indexes else None
    return None


def _database(file: Path) -> contextlib.closing[sqlite3.Connection]:
    return contextlib.closing(sqlite3.connect(f"{file.resolve().as_uri()}?mode=ro", uri=True))
