"""The messages of every tick, straight to and from their bytes. Imports no ROS.

rclpy's message objects cost more than the shadow's whole step. The order is that of `msg/`.
"""

import contextlib
import functools
import math
import struct
from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from so_bench.arrays import Floats
from so_bench.ros.cdr_fields import (
    LENGTH,
    LITTLE_ENDIAN,
    STAMP,
    Reader,
    header,
    put,
    put_bytes,
    put_floats,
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


class Run(NamedTuple):
    """What every tick of a run repeats."""

    run_id: str
    source: str
    names: tuple[str, ...]


def encode_state(state: State, run: Run) -> bytes:
    out = header(state.time_ns)
    put(out, 8, _TICK.pack(state.tick))
    for text in (run.run_id, run.source, state.phase):
        put(out, 4, string(text))
    put(out, 8, _TIMING.pack(state.sweep_tick, state.lateness_s, state.late, state.last))
    put(out, 4, strings(run.names))
    put_floats(out, state.goal.tolist())
    put_bytes(out, state.torque_enabled.tolist())
    for name in SIGNALS:
        put_floats(out, getattr(state, name).tolist())
    for flags in (state.status, state.valid, state.contact):
        put_bytes(out, flags.tolist())
    put(out, 4, _settings(state.settings))
    put(out, 8, _FLOAT.pack(state.supply_v))
    out += LENGTH.pack(len(state.writes))
    for write in state.writes:
        put(out, 4, STAMP.pack(*divmod(write.time_ns, NS_PER_S)))
        out.append(write.address)
        put(out, 4, strings(write.names))
        put_floats(out, write.values)
    return LITTLE_ENDIAN + out


def decode_state(serialized: bytes) -> tuple[State, Run]:
    source = Reader(serialized)
    time_ns, _frame = source.stamp(), source.string()
    (tick,) = source.take(_TICK, 8)
    run_id, origin, phase = source.as_before(_read_labels)
    sweep_tick, lateness_s, late, last = source.take(_TIMING, 8)
    names = source.as_before(_read_names)
    state = State(
        tick=tick,
        time_ns=time_ns,
        goal=source.array(_FLOATS),
        torque_enabled=source.array(_BOOLS),
        **{name: source.array(_FLOATS) for name in SIGNALS},
        status=source.array(_BYTES).astype(np.int64),
        valid=source.array(_BOOLS),
        contact=source.array(_BOOLS),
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
    out = header(result.time_ns)
    put(out, 8, _TICK.pack(result.tick))
    out += string(run.run_id) + bytes((bool(result.gap), last))
    put(out, 4, strings(run.names))
    put_floats(out, result.error.tolist())
    put_floats(out, result.short_horizon_error.tolist())
    put(out, 8, _FLOAT.pack(result.horizon_s))
    for values in (result.load_error, result.current_error, -result.band_rad, result.band_rad):
        put_floats(out, values.tolist())
    offset_m = result.tool_tip_offset.tolist()
    put(out, 8, _TOOL_TIP.pack(math.hypot(*offset_m), *offset_m))
    put_bytes(out, result.scored.tolist())
    put_bytes(out, result.reseeded.tolist())
    for values in (
        result.shadow_position,
        result.shadow_velocity,
        result.shadow_load,
        result.shadow_current,
    ):
        put_floats(out, values.tolist())
    return LITTLE_ENDIAN + out


def encode_joint_state(
    time_ns: int, names: tuple[str, ...], position: Floats, velocity: Floats
) -> bytes:
    """Joints without a position are left out, since a NaN would poison the transform tree."""
    positions, velocities = position.tolist(), velocity.tolist()
    if math.isnan(sum(positions)):
        known = np.flatnonzero(~np.isnan(position))
        names = tuple(names[k] for k in known)
        positions, velocities = position[known].tolist(), velocity[known].tolist()
    out = header(time_ns)
    put(out, 4, strings(names))
    for values in (positions, velocities, ()):
        put_floats(out, values)
    return LITTLE_ENDIAN + out


def encode_diagnostics(
    time_ns: int, namespace: str, parts: Mapping[str, Part], source: str
) -> bytes:
    """Figures are bare numbers, which PlotJuggler can plot."""
    out = header(time_ns, namespace)  # every rig shares this topic
    put(out, 4, LENGTH.pack(len(parts)))
    for name, (level, summary, figures) in parts.items():
        out.append(level)
        for text in (f"{namespace}/{name}", summary, source):
            put(out, 4, string(text))
        put(out, 4, LENGTH.pack(len(figures)))
        for key, value in figures.items():
            put(out, 4, string(key))
            put(out, 4, string(f"{value:.10g}"))
    return LITTLE_ENDIAN + out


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


@functools.lru_cache(maxsize=1)
def _settings(settings: Settings) -> bytes:
    out = bytearray()
    for kind, values in zip(_SETTING_TYPES, settings, strict=True):
        put(out, 4, LENGTH.pack(len(values)) + np.array(values, kind).tobytes())
    return bytes(out)
