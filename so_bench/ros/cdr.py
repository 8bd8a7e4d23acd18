"""The messages of every tick, straight to and from their bytes. Imports no ROS.

rclpy's message objects cost more than the shadow's whole step. The layout is that of `msg/` in
little-endian CDR: each number is aligned to its size, and a length precedes a string or a sequence.
"""

import functools
import math
import struct
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from so_bench.arrays import Floats
from so_bench.state import NS_PER_S, SIGNALS, Level, Settings, State, Write

if TYPE_CHECKING:  # importing it would load MuJoCo into every node
    from so_bench.model.shadow import Divergence

Part = tuple[Level, str, Mapping[str, float]]  # of /diagnostics: a level, a summary, figures

_LITTLE_ENDIAN = b"\x00\x01\x00\x00"  # alignment counts from after this
_LENGTH, _FLOAT, _STAMP = struct.Struct("<I"), struct.Struct("<d"), struct.Struct("<iI")
_TICK, _TIMING = struct.Struct("<Q"), struct.Struct("<qd??")
_SETTING_CODES = ["H" if n in ("goal_velocity", "torque_limit") else "B" for n in Settings._fields]


class Run(NamedTuple):
    """What every tick of a run repeats."""

    run_id: str
    source: str
    names: tuple[str, ...]


def encode_state(state: State, run: Run) -> bytes:
    out = _header(state.time_ns)
    _put(out, 8, _TICK.pack(state.tick))
    for text in (run.run_id, run.source, state.phase):
        _put(out, 4, _string(text))
    _put(out, 8, _TIMING.pack(state.sweep_tick, state.lateness_s, state.late, state.last))
    _put(out, 4, _strings(run.names))
    _put_floats(out, state.goal.tolist())
    _put_bytes(out, state.torque_enabled.tolist())
    for name in SIGNALS:
        _put_floats(out, getattr(state, name).tolist())
    for flags in (state.status, state.valid, state.contact):
        _put_bytes(out, flags.tolist())
    _put(out, 4, _settings(state.settings))
    _put(out, 8, _FLOAT.pack(state.supply_v))
    out += _LENGTH.pack(len(state.writes))
    for write in state.writes:
        _put(out, 4, _STAMP.pack(*divmod(write.time_ns, NS_PER_S)))
        out.append(write.address)
        _put(out, 4, _strings(write.names))
        _put_floats(out, write.values)
    return _LITTLE_ENDIAN + out


def decode_state(serialized: bytes) -> tuple[State, Run]:
    source = _Reader(serialized)
    time_ns, _frame = source.stamp(), source.string()
    (tick,) = source.take(_TICK, 8)
    run_id, origin, phase = source.string(), source.string(), source.string()
    sweep_tick, lateness_s, late, last = source.take(_TIMING, 8)
    names = source.strings()
    goal, torque_enabled = source.numbers("d"), source.numbers("?")
    signals = np.array([goal, *(source.numbers("d") for _ in SIGNALS)])
    state = State(
        tick=tick,
        time_ns=time_ns,
        torque_enabled=np.array(torque_enabled, dtype=bool),
        status=np.array(source.numbers("B"), dtype=np.int64),
        valid=np.array(source.numbers("?"), dtype=bool),
        contact=np.array(source.numbers("?"), dtype=bool),
        settings=Settings(*map(source.numbers, _SETTING_CODES)),
        supply_v=source.take(_FLOAT, 8)[0],
        writes=tuple(
            Write(source.stamp(), source.byte(), source.strings(), source.numbers("d"))
            for _ in range(source.length())
        ),
        phase=phase,
        sweep_tick=sweep_tick,
        lateness_s=lateness_s,
        late=late,
        last=last,
        **dict(zip(("goal", *SIGNALS), signals, strict=True)),
    )
    return state, Run(run_id, origin, names)


def encode_divergence(result: "Divergence", run: Run, *, last: bool) -> bytes:
    out = _header(result.time_ns)
    _put(out, 8, _TICK.pack(result.tick))
    out += _string(run.run_id) + bytes((bool(result.gap), last))
    _put(out, 4, _strings(run.names))
    _put_floats(out, result.error.tolist())
    _put_floats(out, result.short_horizon_error.tolist())
    _put(out, 8, _FLOAT.pack(result.horizon_s))
    for values in (result.load_error, result.current_error, -result.band_rad, result.band_rad):
        _put_floats(out, values.tolist())
    offset_m = result.tool_tip_offset.tolist()
    _put(out, 8, _numbers("d", 4).pack(math.hypot(*offset_m), *offset_m))
    _put_bytes(out, result.scored.tolist())
    _put_bytes(out, result.reseeded.tolist())
    for values in (
        result.shadow_position,
        result.shadow_velocity,
        result.shadow_load,
        result.shadow_current,
    ):
        _put_floats(out, values.tolist())
    return _LITTLE_ENDIAN + out


def encode_joint_state(
    time_ns: int, names: tuple[str, ...], position: Floats, velocity: Floats
) -> bytes:
    """Joints without a position are left out, since a NaN would poison the transform tree."""
    positions, velocities = position.tolist(), velocity.tolist()
    if math.isnan(sum(positions)):
        known = np.flatnonzero(~np.isnan(position))
        names = tuple(names[k] for k in known)
        positions, velocities = position[known].tolist(), velocity[known].tolist()
    out = _header(time_ns)
    _put(out, 4, _strings(names))
    for values in (positions, velocities, ()):
        _put_floats(out, values)
    return _LITTLE_ENDIAN + out


def encode_diagnostics(
    time_ns: int, namespace: str, parts: Mapping[str, Part], source: str
) -> bytes:
    """Figures are bare numbers, which PlotJuggler can plot."""
    out = _header(time_ns, namespace)  # every rig shares this topic
    _put(out, 4, _LENGTH.pack(len(parts)))
    for name, (level, summary, figures) in parts.items():
        out.append(level)
        for text in (f"{namespace}/{name}", summary, source):
            _put(out, 4, _string(text))
        _put(out, 4, _LENGTH.pack(len(figures)))
        for key, value in figures.items():
            _put(out, 4, _string(key))
            _put(out, 4, _string(f"{value:.10g}"))
    return _LITTLE_ENDIAN + out


def frame_id(serialized: bytes) -> str:
    """Of any message that begins with a header."""
    source = _Reader(serialized)
    source.stamp()
    return source.string()


def _header(time_ns: int, frame: str = "") -> bytearray:
    return bytearray(_STAMP.pack(*divmod(time_ns, NS_PER_S)) + _string(frame))


def _put(out: bytearray, alignment: int, data: bytes) -> None:
    out += bytes(-len(out) % alignment) + data


def _put_bytes(out: bytearray, values: Sequence[int]) -> None:
    _put(out, 4, _LENGTH.pack(len(values)) + bytes(values))


def _put_floats(out: bytearray, values: Sequence[float]) -> None:
    out += _float_sequence(len(out) % 8, len(values)).pack(len(values), *values)


@functools.lru_cache(maxsize=256)
def _float_sequence(offset: int, count: int) -> struct.Struct:
    before = -offset % 4
    between = -(offset + before + 4) % 8 if count else 0
    return struct.Struct(f"<{before}xI{between}x{count}d")


@functools.lru_cache(maxsize=256)
def _numbers(code: str, count: int) -> struct.Struct:
    return struct.Struct(f"<{count}{code}")


def _string(text: str) -> bytes:
    data = text.encode(errors="replace")  # a path need not be valid Unicode
    return _LENGTH.pack(len(data) + 1) + data + b"\0"


@functools.lru_cache(maxsize=256)
def _strings(texts: tuple[str, ...]) -> bytes:
    out = bytearray(_LENGTH.pack(len(texts)))
    for text in texts:
        _put(out, 4, _string(text))
    return bytes(out)


@functools.lru_cache(maxsize=1)
def _settings(settings: Settings) -> bytes:
    out = bytearray()
    for code, values in zip(_SETTING_CODES, settings, strict=True):
        _put(out, 4, _LENGTH.pack(len(values)) + _numbers(code, len(values)).pack(*values))
    return bytes(out)


class _Reader:
    def __init__(self, serialized: bytes) -> None:
        self._data, self._at = serialized[len(_LITTLE_ENDIAN) :], 0

    def take(self, layout: struct.Struct, alignment: int) -> tuple[Any, ...]:
        start = self._at + -self._at % alignment
        self._at = start + layout.size
        return layout.unpack_from(self._data, start)

    def byte(self) -> int:
        self._at += 1
        return self._data[self._at - 1]

    def length(self) -> int:
        self._at += -self._at % 4 + 4
        return int.from_bytes(self._data[self._at - 4 : self._at], "little")

    def stamp(self) -> int:
        seconds, nanoseconds = self.take(_STAMP, 4)
        return int(seconds * NS_PER_S + nanoseconds)

    def string(self) -> str:
        size = self.length()
        self._at += size
        return self._data[self._at - size : self._at - 1].decode(errors="replace")

    def strings(self) -> tuple[str, ...]:
        return tuple([self.string() for _ in range(self.length())])

    def numbers(self, code: str) -> tuple[Any, ...]:
        if not (count := self.length()):
            return ()
        layout = _numbers(code, count)
        return self.take(layout, layout.size // count)
