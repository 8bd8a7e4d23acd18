"""Our bags, read without ROS. A bag cut off by a crash opens as it is."""

import functools
import itertools
import operator
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from mcap.reader import NonSeekingReader
from rosbags.serde import SerdeError
from rosbags.typesys import Stores, TypesysError, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from so_bench.errors import FileError
from so_bench.recording.bag.messages import (
    EVENT,
    RUN_INFO,
    STATE,
    event_from_message,
    state_from_message,
)
from so_bench.recording.bag.storage import DAMAGE, bag_files
from so_bench.recording.recording import PER_JOINT, Recording
from so_bench.recording.run_info import RunInfo, Source, parse_run_info
from so_bench.state import Event, State

DESCRIPTION = "a so_bench bag"

_per_joint_arrays = operator.attrgetter(*PER_JOINT)


class BagReader:
    """Decodes a bag with the message definitions stored in it.

    Attributes:
        damage: after reading, one line for each file that did not end properly.
        skipped: how many damaged messages were passed over.
    """

    def __init__(self, path: Path) -> None:
        self._files = bag_files(path, ".mcap")
        self.damage: list[str] = []
        self.skipped = 0

    def messages(self, types: Collection[str] | None = None) -> Iterator[tuple[str, str, Any]]:
        """Yield (topic, type, message) in the order recorded, for `types` or for all."""
        for file in self._files:
            try:
                yield from self._messages_in(file, types)
            except (*DAMAGE, SerdeError, TypesysError):
                self.damage.append(
                    f"{file.name} is cut off or damaged; only the part before that was read"
                )
            except OSError as error:
                raise FileError(f"{file}: {error.strerror}") from None

    def _messages_in(
        self, file: Path, types: Collection[str] | None
    ) -> Iterator[tuple[str, str, Any]]:
        with file.open("rb") as stream:
            # This reader needs no index, which is written last and so is lost in a crash.
            reader = NonSeekingReader(stream, validate_crcs=True)
            for schema, channel, record in reader.iter_messages(log_time_order=False):
                if schema is None or (types is not None and schema.name not in types):
                    continue
                store = _typestore(schema.name, schema.data)
                try:
                    message = store.deserialize_cdr(record.data, schema.name)
                except SerdeError:
                    if schema.name in (STATE, RUN_INFO):
                        raise
                    self.skipped += 1  # The states behind it are still good.
                else:
                    yield channel.topic, schema.name, message


@functools.cache
def _typestore(message_type: str, definition: bytes) -> Typestore:
    store = get_typestore(Stores.EMPTY)
    store.register(get_types_from_msg(definition.decode(), message_type))
    return store


def recognises(path: Path) -> bool:
    return bool(bag_files(path, ".mcap")) or (path / "metadata.yaml").is_file()


def read(path: Path) -> Iterator[Recording]:
    if not bag_files(path, ".mcap"):
        raise FileError(
            f"{path}: this bag has no MCAP file, and no sqlite3 file with a JointState topic; "
            "unpack its files if they end in .zstd"
        )
    run = _Run(path)
    states = run.states()
    if (first := next(states, None)) is None:
        reason = "; ".join(run.notes()) or "it is not a so_bench bag, or the run never started"
        raise FileError(f"{path}: holds no {STATE} messages: {reason}")
    name = path.resolve().name if path.is_dir() else path.stem
    recording = Recording.from_states(
        itertools.chain([first], states), run.joint_names, name, path, source=run.source
    )
    recording.info = run.info
    recording.events = tuple(sorted(run.events, key=lambda each: each[0]))
    recording.notes = run.notes()
    yield recording


class _Run:
    """One pass through a bag. While `states` yields the ticks, it keeps what lies between them."""

    def __init__(self, path: Path) -> None:
        self._path, self._reader = path, BagReader(path)
        self._run_id: str | None = None
        self.joint_names: tuple[str, ...] = ()
        self.source: Source = "recording"
        self.info: RunInfo | None = None
        self.events: list[tuple[int, Event]] = []

    def states(self) -> Iterator[State]:
        for _, kind, message in self._reader.messages((STATE, RUN_INFO, EVENT)):
            if kind == STATE:
                self._check_run(message)
                if not self.joint_names:
                    self.joint_names, self.source = tuple(message.name), message.source
                if not _fits(message, len(self.joint_names)):
                    problem = f"tick {message.tick} is damaged; only the ticks before it were read"
                    self._reader.damage.append(problem)
                    return
                yield state_from_message(message)
            elif kind == RUN_INFO:
                self._check_run(message)
                self.info = parse_run_info(message.json, self._path)
            else:
                try:
                    self.events.append((message.tick, event_from_message(message)))
                except ValueError:
                    self._reader.skipped += 1

    def notes(self) -> list[str]:
        skipped = self._reader.skipped
        note = f"skipped {skipped} damaged events"
        return self._reader.damage + ([note] if skipped else [])

    def _check_run(self, message: Any) -> None:
        if self._run_id not in (None, message.run_id):
            raise FileError(
                f"{self._path}: holds more than one run; record each in a bag of its own"
            )
        self._run_id = message.run_id


def _fits(state: Any, joint_count: int) -> bool:
    """Whether a BenchState message has one value for each name."""
    has_joints = set(map(len, _per_joint_arrays(state))) == {joint_count}
    return has_joints and all(len(write.name) == len(write.value) for write in state.writes)
