"""The shadow node: `state` in, `divergence` out. It has no timer. It also describes the rig."""

from so_bench.interrupts import Interrupts
from so_bench.recording.bag.live_shadow import SHADOW_TOPICS, LiveShadow
from so_bench.recording.bag.messages import decode_state
from so_bench.ros.runtime.endpoints import subscribe
from so_bench.ros.runtime.listener import Listener
from so_bench.ros.runtime.node import main
from so_bench.ros.view.state_publishers import StatePublishers
from so_bench.state import Event


class ShadowNode(Listener):
    """Takes its rig and model from `run_info`, which also reaches another host."""

    def __init__(self, interrupts: Interrupts) -> None:
        super().__init__("shadow", interrupts)
        self._has_seen_any = self._has_seen_last = False
        self._outputs = {topic: self.publisher(topic) for topic in SHADOW_TOPICS}
        self._state_publishers = StatePublishers(self.node)

    def run(self) -> int:
        if (info := self.await_run_info()) is None:
            return 0
        self._shadow = LiveShadow(info)
        subscribe(self.node, "state", self._on_state, raw=True)
        if not self.spin_until(lambda: self.is_connected(["recorder"])):
            return 0
        self.prepare_for_ticks()
        for event in self._state_publishers.start(info):  # only now, so that they inherit --pin
            self.emit(event)
        self.emit(Event("ready", f"the shadow is ready, with the model {info.model.name}"))
        self.spin_until(lambda: self._has_seen_last)
        if self._has_seen_any:
            self.emit(self._shadow.summary())
        return 0

    def close(self) -> None:
        self._state_publishers.close()
        super().close()

    def _on_state(self, serialized: bytes) -> None:
        state, run = decode_state(serialized)
        if run.run_id != self.run_id:
            return
        self.note_tick()
        self.tick = state.tick
        result = self._shadow.step(state)
        for topic, message in self._shadow.encode(state, result).items():
            self._outputs[topic].publish(message)
        for event in result.events:
            self.emit(event)
        if state.last or self.diagnostics_are_due():
            self.diagnose(self._shadow.health(result), run.source)
            for event in self._state_publishers.review():
                self.emit(event)
        self._has_seen_any, self._has_seen_last = True, state.last


if __name__ == "__main__":
    main(ShadowNode)
