"""Signs of life between the hosts of one run, where no supervisor sees every process."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from rclpy.node import Node

from so_bench.recording.bag.messages import encode_event
from so_bench.ros.runtime.endpoints import (
    HEARTBEATS,
    advertise,
    subscribe,
)
from so_bench.ros.runtime.graph import SOURCES
from so_bench.state import Event

SILENCE_S = 5.0

_INTERVAL_S = 0.2
_OWN_PAUSE_S = 2.0


class Heartbeat:
    """Silence is timed on this host's monotonic clock, so the hosts' clocks need not agree."""

    def __init__(self, node: Node, run_id: str, now_ns: Callable[[], int]) -> None:
        self._node, self._name, self._run_id, self._now_ns = node, node.get_name(), run_id, now_ns
        self._heard_s: dict[str, float] = {}
        self._looked_s = self._listening_s = time.monotonic()
        ours, theirs = HEARTBEATS if self._name in SOURCES else reversed(HEARTBEATS)
        self._publisher = advertise(node, ours)
        subscribe(node, theirs, self._hear)

    @contextlib.contextmanager
    def beating(self) -> Iterator[None]:
        """On a thread of its own: a node that is busy, or behind, is still alive."""
        is_over = threading.Event()

        def beat() -> None:
            event = Event("heartbeat", "")
            while not is_over.wait(_INTERVAL_S):
                message = encode_event(event, 0, self._now_ns(), self._run_id, self._name)
                self._publisher.publish(message)

        thread = threading.Thread(target=beat, daemon=True)
        thread.start()
        try:
            yield
        finally:
            is_over.set()
            thread.join()

    def expect(self, nodes: Iterable[str]) -> None:
        """Time the silence of `nodes` from now, even if they are never heard."""
        self._heard_s.update(dict.fromkeys(nodes, time.monotonic()))

    def silent(self, nodes: Iterable[str], *, is_under_way: bool) -> list[str]:
        """Those of `nodes` that were heard or expected, and not for SILENCE_S. Ask often.

        Until the run is under way nothing moves, and starting can stall a busy host. So a silent
        node is then given up only once DDS has too: when it leaves, or after 20 s.
        """
        now_s = time.monotonic()
        if now_s - self._looked_s > _OWN_PAUSE_S:  # it was this node that was not listening
            self._listening_s = now_s
        self._looked_s = now_s
        silent = [
            name
            for name in nodes
            if now_s - max(self._heard_s.get(name, now_s), self._listening_s) > SILENCE_S
        ]
        if is_under_way or not silent:
            return silent
        present = self._node.get_node_names_and_namespaces()
        return [name for name in silent if (name, self._node.get_namespace()) not in present]

    def _hear(self, message: Any) -> None:
        if message.run_id == self._run_id:
            self._heard_s[message.node] = time.monotonic()
