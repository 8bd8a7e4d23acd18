"""The messages of every tick, straight to and from their bytes. Imports no ROS.

rclpy's message objects cost more than the shadow's whole step. The order is that of `msg/`.
"""

import contextlib
import functools
import math
import struct
from collections.abc import Mapping, Sized
from operator import attrgetter
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from so_bench.arrays import Floats
from so_bench.ros.cdr_fields import (
    ALIGNED_4,
    ALIGNED_8,
    BYTE_SEQUENCE,
    FLOAT_SEQUENCE,
    LENGTH,
    UNALIGNED,
    Encoder,
    Reader,
    header,
    joined,
    stamp,
    string,
    strings,
)
from so_bench.state import SIGNALS, Level, Settings, State, Write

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


def decode_state(serialized: bytes) -> tuple[State, Run]:
    source = Reader(serialized)
    time_ns, _frame = source.stamp(), source.string()
    (tick,) = source.take(_TICK, 8)
    run_id, origin, phase = source.as_before(_read_labels)
    sweep_tick, lateness_s, late, last = source.take(_TIMING, 8)
    names = source.as_before(_read_names)
    goal, torque_enabled, *signals, status, valid, contact = source.arrays(
        _JOINT_ARRAYS, len(names)
    )
    state = State(
        tick=tick,
        time_ns=time_ns,
        goal=goal,
        torque_enabled=torque_enabled,
        **dict(zip(SIGNALS, signals, strict=True)),
        status=status.astype(np.int64),
        valid=valid,
        contact=contact,
        settings=source.as_before(_read_settings),
        supply_v=source.take(_FLOAT, 8)[0],
        writes=tuple([_read_write(source) for _ in range(source.length())]),
        phase=phase,
        sweep_tick=sweep_tick,
        lateness_s=lateness_s,
        late=late,
        last=last,
    )
    return state, Run(run_id, origin, names)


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
    source.stamp()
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
    source.stamp()
    return source.string()


def _read_labels(source: Reader) -> tuple[str, str, str]:
    return source.string(), source.string(), source.string()


def _read_names(source: Reader) -> tuple[str, ...]:
    return tuple(source.string() for _ in range(source.length()))


def _read_settings(source: Reader) -> Settings:
    return Settings(*(tuple(source.array(kind).tolist()) for kind in _SETTING_TYPES))


def _read_write(source: Reader) -> Write:
    time_ns, address, names = source.stamp(), source.byte(), source.as_before(_read_names)
    return Write(time_ns, address, names, tuple(source.array(_FLOATS).tolist()))


@functools.lru_cache(maxsize=64)
def _labels(*texts: str) -> bytes:
    return joined(*map(string, texts))


@functools.lru_cache(maxsize=1)
def _settings(settings: Settings) -> bytes:
    columns = zip(_SETTING_TYPES, settings, strict=True)
    return joined(*(LENGTH.pack(len(row)) + np.array(row, kind).tobytes() for kind, row in columns))
