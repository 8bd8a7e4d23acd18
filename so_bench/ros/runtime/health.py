"""What the driver tells /diagnostics."""

from collections.abc import Sequence

from so_bench.bus.bus import Stats
from so_bench.bus.registers import Status
from so_bench.control.loop import TickLoop
from so_bench.ros.runtime.cdr import Part
from so_bench.state import Level, State

_TOLERATED_SHARE = 0.01  # of late ticks, or of lost readings


def driver_health(
    loop: TickLoop, state: State, names: Sequence[str], stats: Stats
) -> dict[str, Part]:
    machine, playback = loop.machine, loop.machine.playback
    parts = {f"servo/{name}": _servo(loop, state, name, k) for k, name in enumerate(names)}
    lost_share = loop.invalid_samples / (loop.ticks * len(names))
    parts["bus"] = (
        Level.ERROR if not state.valid.any() else _level(lost_share),
        f"{lost_share:.2%} of readings lost",
        {
            "supply_v": state.supply_v,
            "invalid_samples": loop.invalid_samples,
            "corrupt_replies": stats.corrupt,
            "stale_replies": stats.stale,
        },
    )
    parts["loop"] = (
        _level(loop.late_ticks / loop.ticks),
        state.phase,
        {
            "ticks": loop.ticks,
            "late_ticks": loop.late_ticks,
            "skipped_deadlines": loop.schedule.skipped,
            "sweep_ticks_played": playback.played_ticks if playback else 0,
            "sweep_ticks": (playback and playback.total_ticks) or 0,
        },
    )
    stopped = "; ".join(f"{stop.kind}: {stop.text}" for stop in machine.stops.values())
    level = Level.ERROR if stopped else Level.INFO
    parts["guard"] = (level, stopped or "no stop", {"latched_stops": len(machine.stops)})
    return parts


def _level(share: float) -> Level:
    return Level.WARNING if share > _TOLERATED_SHARE else Level.INFO


def _servo(loop: TickLoop, state: State, name: str, k: int) -> Part:
    stops = [stop.kind for stop in loop.machine.stops.values() if name in stop.joints]
    flags = [str(flag.name).lower() for flag in Status(int(state.status[k]))]
    if not state.valid[k]:
        flags.append("no reading")
    level = Level.ERROR if stops else Level.WARNING if flags else Level.INFO
    values = {
        "load": state.load[k],
        "current_a": state.current[k],
        "voltage_v": state.voltage[k],
        "temperature_c": state.temperature[k],
        "torque_enabled": int(state.torque_enabled[k]),
    }
    return level, ", ".join(stops + flags) or "fine", values
