"""What the driver reports besides its ticks: its diagnostics, and how the run ended."""

from collections.abc import Collection, Sequence
from typing import Any

from so_bench.bus.bus import Stats
from so_bench.bus.registers import Status
from so_bench.control.loop import TickLoop
from so_bench.control.stops import Stop
from so_bench.recording.bag.diagnostics import Diagnostic
from so_bench.state import Event, Level, State

_TOLERATED_SHARE = 0.01  # of late ticks, or of lost readings
_TOO_LATE_SHARE = 0.1  # of the ticks of a whole run


def driver_health(
    loop: TickLoop, state: State, names: Sequence[str], stats: Stats
) -> dict[str, Diagnostic]:
    playback, stops = loop.machine.playback, loop.machine.stops.values()
    replies = {"corrupt_replies": stats.corrupt, "stale_replies": stats.stale}
    progress = {
        "ticks": loop.ticks,
        "late_ticks": loop.late_ticks,
        "skipped_deadlines": loop.schedule.skipped,
        "sweep_ticks_played": playback.played_ticks if playback else 0,
        "sweep_ticks": (playback and playback.total_ticks) or 0,
    }
    level = Level.ERROR if stops else Level.INFO
    return servo_health(state, names, stops, Level.ERROR) | {
        "bus": bus_health(state, loop.ticks, loop.invalid_samples, **replies),
        "loop": Diagnostic(_level(loop.late_ticks / loop.ticks), state.phase, progress),
        "guard": Diagnostic(level, list_stops(stops) or "no stop", {"latched_stops": len(stops)}),
    }


def servo_health(
    state: State, names: Sequence[str], stops: Collection[Stop], stop_level: Level
) -> dict[str, Diagnostic]:
    """A servo that one of `stops` names gets `stop_level`."""
    parts = {}
    for k, name in enumerate(names):
        kinds = [stop.kind for stop in stops if name in stop.joints]
        flags = [str(flag.name).lower() for flag in Status(int(state.status[k]))]
        if not state.valid[k]:
            flags.append("no reading")
        level = stop_level if kinds else Level.WARNING if flags else Level.INFO
        figures = {
            "load": state.load[k],
            "current_a": state.current[k],
            "voltage_v": state.voltage[k],
            "temperature_c": state.temperature[k],
            "torque_enabled": int(state.torque_enabled[k]),
        }
        parts[f"servo/{name}"] = Diagnostic(level, ", ".join(kinds + flags) or "fine", figures)
    return parts


def bus_health(state: State, ticks: int, invalid_samples: int, **figures: float) -> Diagnostic:
    lost_share = invalid_samples / (ticks * len(state.valid))
    return Diagnostic(
        _level(lost_share) if state.valid.any() else Level.ERROR,
        f"{lost_share:.2%} of readings lost",
        {"supply_v": state.supply_v, "invalid_samples": invalid_samples, **figures},
    )


def list_stops(stops: Collection[Stop]) -> str:
    return "; ".join(f"{stop.kind}: {stop.text}" for stop in stops)


def closing_events(loop: TickLoop, ticks: int, source: str) -> list[Event]:
    """What the driver says after its last tick. The last of them is `finished`."""
    failure, events = loop.machine.failure, []
    if (late_share := loop.late_ticks / loop.ticks) > _TOO_LATE_SHARE:
        text = f"{late_share:.0%} of the ticks were late; lower --rate, or close other programs"
        events.append(Event("warning", text, Level.WARNING))
    finished = finished_event(
        "the run is over" if failure is None else f"the run failed: {failure.text}",
        ticks,
        source,
        late_ticks=loop.late_ticks,
        invalid_samples=loop.invalid_samples,
        problem=failure and failure.text,
        holding=loop.machine.has_torque,
    )
    return [*events, finished]


def finished_event(text: str, ticks: int, source: str, **figures: Any) -> Event:
    usual = {"late_ticks": 0, "invalid_samples": 0, "problem": None}
    return Event("finished", text, data={"ticks": ticks, "source": source} | usual | figures)


def _level(share: float) -> Level:
    return Level.WARNING if share > _TOLERATED_SHARE else Level.INFO
