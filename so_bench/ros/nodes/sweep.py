"""The sweep node: checks a sweep in the model, then feeds it to the driver ahead of time."""

from collections import deque

from so_bench.control.segments import Segment
from so_bench.interrupts import Interrupts
from so_bench.recording.bag.diagnostics import decode_diagnostics
from so_bench.recording.bag.messages import Run, encode_segment
from so_bench.ros.runtime.endpoints import subscribe
from so_bench.ros.runtime.listener import Listener
from so_bench.ros.runtime.node import main
from so_bench.state import Event
from so_bench.sweep.preflight import rehearse_or_refuse

LEAD_S = 4.0  # how far ahead of the driver the goals are sent

_PIECE_S = 2.0  # each one that arrives holds up a tick


class SweepNode(Listener):
    """Takes the sweep, and the rig as the driver found it, from `run_info`."""

    def __init__(self, interrupts: Interrupts) -> None:
        super().__init__("sweep", interrupts)
        self._pieces: deque[Segment] = deque()
        self._total_ticks = 0
        self._segments = self.publisher("segments")

    def run(self) -> int:
        if (info := self.await_run_info()) is None:
            return 0
        rehearsal = rehearse_or_refuse(info)
        for segment in rehearsal.segments:
            self._pieces.extend(segment.pieces(round(_PIECE_S * info.rate_hz)))
        self._total_ticks = rehearsal.segments[-1].end_tick
        subscribe(self.node, "/diagnostics", self._on_diagnostics, raw=True)
        if not self.spin_until(lambda: self.is_connected(["driver", "recorder"])):
            return 0
        self._send_ahead_of(0)
        text = f"the sweep takes {rehearsal.duration_s:.0f} s, and passed its check in the model"
        self.prepare_for_ticks()
        self.emit(Event("ready", text, data=rehearsal.as_json()))
        self.spin_until(lambda: self.outcome is not None)
        return 0

    def _on_diagnostics(self, serialized: bytes) -> None:
        """They tell how far the driver is, often enough and far more cheaply than `state`."""
        parts = decode_diagnostics(serialized, self.node.get_namespace())
        if "loop" in parts:
            _, _, figures = parts["loop"]
            self.note_tick()
            self.tick = int(figures["ticks"]) - 1
            self._send_ahead_of(int(figures["sweep_ticks_played"]))

    def _send_ahead_of(self, sweep_tick: int) -> None:
        assert self._info is not None
        horizon = sweep_tick + LEAD_S * self._info.rate_hz
        while self._pieces and self._pieces[0].first_tick <= horizon:
            piece, run = self._pieces.popleft(), Run.of(self._info)
            self._segments.publish(encode_segment(piece, self._total_ticks, run, self.now_ns()))


if __name__ == "__main__":
    main(SweepNode)
