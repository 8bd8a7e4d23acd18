"""The messages of every tick, straight to and from their bytes. Imports no ROS.

rclpy's message objects cost more than the shadow's whole step. The order is that of `msg/`.
"""

import contextlib
import functools
import math
import struct
from collections.abc import Callable, Mapping, Sized
from operator import attrgetter
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from so_bench.arrays import Floats
from so_bench.ros.runtime.cdr_fields import (
    ALIGNED_4,
    ALIGNED_8,
    BYTE_SEQUENCE,
    FLOAT_SEQUENCE,
    LENGTH,
    STAMP,
    UNALIGNED,
    Encoder,
    Reader,
    header,
    joined,
    stamp,
    string,
    strings,
)
from so_bench.state import NS_PER_S, SIGNALS, Level, Settings, State, Write

if TYPE_CHECKING:  # importing it would load MuJoCo into every node
    from so_bench.model.shadow import Divergence

Part = tuple[Level, str, Mapping[str, float]]  # of /diagnostics: a level, a summary, figures

_FLOAT, _TOOL_TIP = struct.Struct("<d"), struct.Struct("<4d")
_TICK, _TIMING = struct.Struct("<Q"), struct.Struct("<qd??")
_FLOATS, _WORDS, _BYTES, _BOOLS = map(np.dtype, ("<f8", "<u2", "u1", "?"))
_WIDE_SETTINGS = ("goal_velocity", "torque_limit")
_SETTING_TYPES = [_WORDS if name in _WIDE_SETTINGS else _BYTES for name in Settings._fields]
_SIGNALS_OF = attrgetter(*SIGNALS)
_JOINT_ARRAYS = (_FLOATS, _BOOLS, *[_FLOATS] * len(SIGNALS), _BYTES, _BOOLS, _BOOLS)
_MOST_LAYOUTS = 64

# Laid out line for line as the calls below.
_STATE = Encoder(
    *(ALIGNED_4, ALIGNED_8),
    ALIGNED_4,
    ALIGNED_8,
    *(ALIGNED_4, FLOAT_SEQUENCE, BYTE_SEQUENCE),
    *[FLOAT_SEQUENCE] * len(SIGNALS),
    *[BYTE_SEQUENCE] * 3,
    *(ALIGNED_4, ALIGNED_8, ALIGNED_4),
    repeated=(ALIGNED_4, UNALIGNED, ALIGNED_4, FLOAT_SEQUENCE),
)
_DIVERGENCE = Encoder(
    *(ALIGNED_4, ALIGNED_8, ALIGNED_4, UNALIGNED),
    *(ALIGNED_4, FLOAT_SEQUENCE, FLOAT_SEQUENCE, ALIGNED_8),
    *[FLOAT_SEQUENCE] * 4,
    *(ALIGNED_8, BYTE_SEQUENCE, BYTE_SEQUENCE),
    *[FLOAT_SEQUENCE] * 4,
)
_JOINT_STATE = Encoder(ALIGNED_4, ALIGNED_4, *[FLOAT_SEQUENCE] * 3)
_DIAGNOSTICS = Encoder(ALIGNED_4, ALIGNED_4, repeated=(UNALIGNED, ALIGNED_4))


class Run(NamedTuple):
    """What every tick of a run repeats."""

    run_id: str
    source: str
    names: tuple[str, ...]


def encode_state(state: State, run: Run) -> bytes:
    writes: list[Sized] = []
    for time_ns, address, names, values in state.writes:
        writes += stamp(time_ns), bytes((address,)), strings(names), np.array(values, _FLOATS)
    return _STATE(
        *(header(state.time_ns), _TICK.pack(state.tick)),
        _labels(run.run_id, run.source, state.phase),
        _TIMING.pack(state.sweep_tick, state.lateness_s, state.late, state.last),
        *(strings(run.names), state.goal, state.torque_enabled),
        *_SIGNALS_OF(state),
        *(bytes(state.status.tolist()), state.valid, state.contact),
        *(_settings(state.settings), _FLOAT.pack(state.supply_v), LENGTH.pack(len(state.writes))),
        *writes,
    )


class StateDecoder:
    """Reads a stream of states. The arrays of one last only until the next is read.

    From tick to tick, little changes but the numbers. So each layout is worked out only once.
    """

    def __init__(self) -> None:
        self._by_size: dict[int, tuple[Reader, Callable[[], State], Run]] = {}

    def __call__(self, serialized: bytes) -> tuple[State, Run]:
        known = self._by_size.get(len(serialized))
        if known is None or not known[0].refill(serialized):
            if len(self._by_size) >= _MOST_LAYOUTS:
                self._by_size.clear()
            source = Reader(serialized)
            known = self._by_size[len(serialized)] = source, *_lay_out_state(source)
        return known[1](), known[2]


def _lay_out_state(source: Reader) -> tuple[Callable[[], State], Run]:
    read_stamp, _frame = source.numbers(STAMP, 4), source.string()
    read_tick = source.numbers(_TICK, 8)
    run_id, origin, phase = source.string(), source.string(), source.string()
    read_timing, names = source.numbers(_TIMING, 8), source.strings()
    *leading, status, valid, contact = map(source.view, _JOINT_ARRAYS)
    settings = Settings(*map(source.items, _SETTING_TYPES))
    read_supply = source.numbers(_FLOAT, 8)
    writes = [
        (source.numbers(STAMP, 4), source.byte(), source.strings(), source.view(_FLOATS))
        for _ in range(source.length())
    ]

    def read() -> State:
        written = [
            Write(_time_ns(*when()), address, joints, tuple(values.tolist()))
            for when, address, joints, values in writes
        ]
        fields: tuple[Any, ...] = (  # in the order of State's, since names take twice as long
            *(*read_tick(), _time_ns(*read_stamp())),
            *(*leading, status.astype(np.int64), valid, contact),
            *(settings, *read_supply(), tuple(written), phase, *read_timing()),
        )
        return State(*fields)

    return read, Run(run_id, origin, names)


def _time_ns(seconds: int, nanoseconds: int) -> int:
    return seconds * NS_PER_S + nanoseconds


def encode_divergence(result: "Divergence", run: Run, *, last: bool) -> bytes:
    flags, horizon = bytes((bool(result.gap), last)), _FLOAT.pack(result.horizon_s)
    offset_m = result.tool_tip_offset.tolist()
    return _DIVERGENCE(
        *(header(result.time_ns), _TICK.pack(result.tick), string(run.run_id), flags),
        *(strings(run.names), result.error, result.short_horizon_error, horizon),
        *(result.load_error, result.current_error, -result.band_rad, result.band_rad),
        *(_TOOL_TIP.pack(math.hypot(*offset_m), *offset_m), result.scored, result.reseeded),
        *(result.shadow_position, result.shadow_velocity),
        *(result.shadow_load, result.shadow_current),
    )


def encode_joint_state(
    time_ns: int, names: tuple[str, ...], position: Floats, velocity: Floats
) -> bytes:
    """Joints without a position are left out, since a NaN would poison the transform tree."""
    if math.isnan(sum(position.tolist())):
        known = np.flatnonzero(~np.isnan(position))
        names, position, velocity = tuple(names[k] for k in known), position[known], velocity[known]
    return _JOINT_STATE(header(time_ns), strings(names), position, velocity, b"")


def encode_diagnostics(
    time_ns: int, namespace: str, parts: Mapping[str, Part], source: str
) -> bytes:
    """Figures are bare numbers, which PlotJuggler can plot."""
    fields = [header(time_ns, namespace), LENGTH.pack(len(parts))]  # every rig shares this topic
    for name, (level, summary, figures) in parts.items():
        texts = (text for key, value in figures.items() for text in (key, f"{value:.10g}"))
        labels = _labels(f"{namespace}/{name}", summary, source)
        fields += bytes((level,)), joined(labels, LENGTH.pack(len(figures)), *map(string, texts))
    return _DIAGNOSTICS(*fields)


def decode_diagnostics(serialized: bytes, namespace: str) -> dict[str, Part]:
    """Nothing, unless they are those of the rig in `namespace`. Any node may use the topic."""
    source, parts = Reader(serialized), dict[str, Part]()
    source.numbers(STAMP, 4)
    if source.string() != namespace:
        return {}
    with contextlib.suppress(ValueError):  # a stranger's levels and figures can be anything
        for _ in range(source.length()):
            level, name, summary = Level(source.byte()), source.string(), source.string()
            source.string()  # the hardware's ID
            figures = {source.string(): float(source.string()) for _ in range(source.length())}
            parts[name.removeprefix(f"{namespace}/")] = (level, summary, figures)
    return parts


def frame_id(serialized: bytes) -> str:
    """Of any message that begins with a header."""
    source = Reader(serialized)
    source.numbers(STAMP, 4)
    return source.string()


@functools.lru_cache(maxsize=64)
def _labels(*texts: str) -> bytes:
    return joined(*map(string, texts))


@functools.lru_cache(maxsize=1)
def _settings(settings: Settings) -> bytes:
    columns = zip(_SETTING_TYPES, settings, strict=True)
    return joined(*(LENGTH.pack(len(row)) + np.array(row, kind).tobytes() for kind, row in columns))
