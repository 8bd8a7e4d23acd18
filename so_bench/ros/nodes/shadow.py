"""The shadow node: `state` in, `divergence` out. It has no timer."""

import math

import numpy as np
from sensor_msgs.msg import JointState

from so_bench import msg
from so_bench.interrupts import Interrupts
from so_bench.model.score import Score
from so_bench.model.shadow import Shadow
from so_bench.ros.runtime import cdr
from so_bench.ros.runtime.listener import Listener
from so_bench.ros.runtime.node import STREAM, main
from so_bench.state import Event, Level


class ShadowNode(Listener):
    """Takes its rig and model from `run_info`, so that it cannot disagree with the bag."""

    def __init__(self, interrupts: Interrupts) -> None:
        super().__init__("shadow", interrupts)
        self._decode = cdr.StateDecoder()
        self._gaps = 0
        self._has_seen_any = self._has_seen_last = False
        self._divergence = self.publisher(msg.Divergence, "divergence")
        self._shadow_joints = self.publisher(JointState, "shadow/joint_states")
        self._error_joints = self.publisher(JointState, "divergence/joint_states")

    def run(self) -> int:
        if (info := self.await_run_info()) is None:
            return 0
        self.use_fast_executor()
        self._shadow, self._score = Shadow(info.rig, info.model), Score(info.rig)
        self.node.create_subscription(msg.BenchState, "state", self._on_state, STREAM, raw=True)
        if not self.spin_until(lambda: self.is_connected(["recorder"])):
            return 0
        self.settle()
        self.emit(Event("ready", f"the shadow is ready, with the model {info.model.name}"))
        self.spin_until(lambda: self._has_seen_last)
        if not self._has_seen_any:
            return 0
        figures = self._score.figures() | {"model": info.model.name, "gaps": self._gaps}
        mae_deg = figures["mae_deg"]
        text = "nothing was scored" if mae_deg is None else f"mean error {mae_deg:.2f}°"
        self.emit(Event("summary", f"{text} ({info.source})", data=figures))
        return 0

    def _on_state(self, serialized: bytes) -> None:
        state, run = self._decode(serialized)
        if run.run_id != self.run_id:
            return
        self.note_tick()
        self.tick = state.tick
        result = self._shadow.step(state)
        self._divergence.publish(cdr.encode_divergence(result, run, last=state.last))
        for publisher, position, velocity in (
            (self._shadow_joints, result.shadow_position, result.shadow_velocity),
            (self._error_joints, result.error, state.velocity - result.shadow_velocity),
        ):
            publisher.publish(cdr.encode_joint_state(state.time_ns, run.names, position, velocity))
        self._score.add(result)
        self._gaps += result.gap
        for event in result.events:
            self.emit(event)
        if state.last or self.diagnostics_are_due():
            worst_rad = np.abs(result.error[result.scored]).max(initial=0)
            values = {"tick": state.tick, "gaps": self._gaps, "error_deg": math.degrees(worst_rad)}
            summary = "running free" if result.scored.any() else "following the rig, unscored"
            level = Level.WARNING if self._gaps else Level.INFO
            self.diagnose({"shadow": (level, summary, values)}, run.source)
        self._has_seen_any, self._has_seen_last = True, state.last


if __name__ == "__main__":
    main(ShadowNode)
