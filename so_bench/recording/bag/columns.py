"""Gathers a bag's `state` and `divergence` into a recording's columns, a batch at a time."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from so_bench.arrays import Ints
from so_bench.recording.recording import PER_JOINT, Commands, RecordedShadow, Recording
from so_bench.state import GOAL_ADDRESS, NS_PER_S, Settings

Batch = Sequence[tuple[Ints, Any]]  # what `decode_columns` yields

_SHADOW_PER_JOINT = {
    **dict.fromkeys(("shadow_position", "error", "band_high"), np.float64),
    "scored": np.bool_,
}


class _Columns:
    """Arrays that grow in place, so that the end of reading needs no second copy."""

    def __init__(self) -> None:
        self.rows = 0
        self._content: dict[str, bytearray] = {}
        self._empty: dict[str, NDArray[Any]] = {}

    def extend(self, parts: Sequence[dict[str, NDArray[Any]]], order: Ints) -> None:
        for name in parts[0]:
            column = np.concatenate([part[name] for part in parts])[order]
            self._empty.setdefault(name, column[:0].copy())
            self._content.setdefault(name, bytearray()).extend(column.tobytes())
        self.rows += len(order)

    def arrays(self) -> dict[str, Any]:
        return {
            name: np.frombuffer(self._content[name], empty.dtype).reshape(-1, *empty.shape[1:])
            for name, empty in self._empty.items()
        }


class BagColumns:
    """Its `add_` methods raise ValueError, and add nothing, if the arrays do not fit the joints."""

    def __init__(self) -> None:
        self._names: tuple[str, ...] = ()
        self._source = ""
        self._states, self._commands, self._shadow = _Columns(), _Columns(), _Columns()
        self._settings: dict[Settings, int] = {}  # each distinct one, and its number

    def __len__(self) -> int:
        return self._states.rows

    def add_states(self, batch: Batch) -> None:
        if not len(self):
            first = min(batch, key=lambda group: group[0][0])[1]
            self._names, self._source = tuple(first.name), first.source
        states = [self._state(fields) for _, fields in batch]
        writes = [
            self._goal_writes(len(self) + places, write)
            for places, fields in batch
            for write in fields.writes
        ]
        self._states.extend(states, _order(batch))
        if writes:
            samples = np.concatenate([each["sample"] for each in writes])
            self._commands.extend(writes, np.argsort(samples, kind="stable"))

    def add_divergence(self, batch: Batch) -> None:
        parts = [
            {name: getattr(fields, name).astype(kind) for name, kind in _SHADOW_PER_JOINT.items()}
            | {"tick": fields.tick.astype(np.int64), "tip": fields.tool_tip_error.astype(float)}
            for _, fields in batch
        ]
        self._shadow.extend(parts, _order(batch))

    def build(self, name: str, path: Path, **details: Any) -> Recording:
        columns, distinct = self._states.arrays(), list(self._settings)
        none = np.empty(0, np.int64)
        commands = self._commands.arrays() or {
            "sample": none,
            "time_ns": none,
            "goal": np.empty((0, len(self._names))),
        }
        return Recording(
            name=name,
            path=path,
            joint_names=self._names,
            source=self._source,  # type: ignore[arg-type]
            commands=Commands(**commands),
            settings=[distinct[k] for k in columns.pop("settings").tolist()],
            shadow=self._recorded_shadow(columns["tick"]),
            **columns,
            **details,
        )

    def _state(self, fields: Any) -> dict[str, NDArray[Any]]:
        columns = {name: getattr(fields, name).astype(kind) for name, kind in PER_JOINT.items()}
        if any(column.shape[1] != len(self._names) for column in columns.values()):
            raise ValueError("a state's arrays do not fit its joints")
        return columns | {
            "tick": fields.tick.astype(np.int64),
            "time_ns": _nanoseconds(fields.header.stamp),
            "supply_v": fields.settings.supply.astype(np.float64),
            "sweep_tick": fields.sweep_tick.astype(np.int64),
            "lateness_s": fields.lateness.astype(np.float64),
            "late": fields.late.astype(np.bool_),
            "settings": self._settings_numbers(fields.settings),
        }

    def _settings_numbers(self, fields: Any) -> Ints:
        registers = [getattr(fields, name) for name in Settings._fields]
        values = np.concatenate(registers, axis=1)
        is_new = np.r_[True, (values[1:] != values[:-1]).any(axis=1)]
        distinct = (
            Settings(*(tuple(each[row].tolist()) for each in registers))
            for row in np.flatnonzero(is_new)
        )
        numbers = [self._settings.setdefault(each, len(self._settings)) for each in distinct]
        return np.repeat(numbers, np.diff(np.flatnonzero(is_new), append=len(is_new)))

    def _goal_writes(self, samples: Ints, write: Any) -> dict[str, NDArray[Any]]:
        is_goal = write.address == GOAL_ADDRESS
        goal = np.full((int(is_goal.sum()), len(self._names)), np.nan)
        for name, values in zip(write.name, write.value[is_goal].T, strict=True):
            if name in self._names:
                goal[:, self._names.index(name)] = values
        time_ns = _nanoseconds(write.stamp)[is_goal]
        return {"sample": samples[is_goal], "time_ns": time_ns, "goal": goal}

    def _recorded_shadow(self, ticks: Ints) -> RecordedShadow | None:
        columns = self._shadow.arrays()
        if not columns or any(columns[k].shape[1] != len(self._names) for k in _SHADOW_PER_JOINT):
            return None
        recorded, is_known = columns.pop("tick"), np.ones(len(ticks), np.bool_)
        if not np.array_equal(recorded, ticks):
            order = np.argsort(recorded)
            rows = order[np.searchsorted(recorded[order], ticks).clip(max=len(order) - 1)]
            is_known = recorded[rows] == ticks
            for name, column in columns.items():
                columns[name] = column[rows]
                columns[name][~is_known] = False if name == "scored" else np.nan
        return RecordedShadow(
            is_known=is_known,
            position_rad=columns["shadow_position"],
            error_rad=columns["error"],
            band_rad=columns["band_high"],
            scored=columns["scored"],
            tool_tip_error_m=columns["tip"],
        )


def _order(batch: Batch) -> Ints:
    return np.argsort(np.concatenate([places for places, _ in batch]))


def _nanoseconds(stamp: Any) -> Ints:
    return np.asarray(stamp.sec.astype(np.int64) * NS_PER_S + stamp.nanosec.astype(np.int64))
