"""The process that draws a live run in Rerun. `Feed` starts it, and sends it the run's messages.

Rerun makes a sender wait while a viewer is stalled. Only this process then waits, and it forgets
the oldest messages meanwhile.
"""

import contextlib
import os
import pickle
import sys
import threading
import time
from collections import deque
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from so_bench.errors import BenchError
from so_bench.recording.bag import messages
from so_bench.recording.bag.topics import TOPIC_TYPES
from so_bench.recording.run_info import parse_run_info
from so_bench.state import NS_PER_S
from so_bench.view import layout
from so_bench.view.drawing import Drawing, new_stream
from so_bench.view.meshes import MeshDownload, lacks_meshes
from so_bench.view.ticks import TELEMETRY, Ticks
from so_bench.view.viewer import is_listening

_FRAME_S = 0.1
_WINDOW_S = (-15.0, 0.5)
_MOST_MESSAGES = 10_000  # that wait to be drawn
_MOST_UNSHADOWED = 100  # ticks that wait for their divergence
_LAST_S = 2.0  # that it may take to leave, once the run has ended


class LiveDrawing:
    """Pairs each `state` with its `divergence`. Time starts at the run's description."""

    def __init__(self, stream: Any, described: Any) -> None:
        info = parse_run_info(described.json, "run_info")
        self.drawing = Drawing(stream, info.rig, "/rig")
        self._run_id, self._start_ns = info.run_id, messages.nanoseconds(described.header.stamp)
        self._states: list[Any] = []
        self._divergences: dict[int, Any] = {}
        title = layout.rig_title(info.rig.name, info.source)
        stream.send_recording_name(title)
        page = layout.page(self.drawing, title, info.model.name, _WINDOW_S)
        stream.send_blueprint(layout.blueprint([page]))

    def add(self, topic: str, message: Any) -> None:
        if message.run_id != self._run_id:
            return
        if topic == "state":
            self._states.append(message)
        elif topic == "divergence":
            self._divergences[message.tick] = message
        elif topic == "events":
            self.drawing.add_event(self._time_s(message), messages.event_from_message(message))

    def draw(self) -> None:
        shadowed = max(self._divergences, default=-1)
        count = sum(state.tick <= shadowed for state in self._states)
        count = max(count, len(self._states) - _MOST_UNSHADOWED)
        states, self._states = self._states[:count], self._states[count:]
        if not states:
            return
        unknown = np.full(len(states[0].name), np.nan)
        found = [self._divergences.get(state.tick) for state in states]
        self._divergences = {k: v for k, v in self._divergences.items() if k > states[-1].tick}

        def column(rows: list[Any], name: str) -> Any:
            return np.array([getattr(row, name, unknown) for row in rows], float)

        ticks = Ticks(
            tick=np.array([state.tick for state in states]),
            time_s=np.array([self._time_s(state) for state in states]),
            shadow=column(found, "shadow_position"),
            scored=column(found, "scored") == 1,
            band=column(found, "band_high"),
            **{name: column(states, name) for name in ("goal", "position", *TELEMETRY)},
        )
        self.drawing.add_ticks(ticks)

    def _time_s(self, message: Any) -> float:
        return (messages.nanoseconds(message.header.stamp) - self._start_ns) / NS_PER_S


def _receive(pipe: BinaryIO, inbox: deque[tuple[str, bytes]], has_ended: threading.Event) -> None:
    with contextlib.suppress(EOFError, pickle.UnpicklingError):
        while True:
            inbox.append(pickle.load(pipe))
    has_ended.set()
    time.sleep(_LAST_S)
    os._exit(0)  # the main thread may wait for a stalled viewer


def main(url: str, folder: Path, stack: contextlib.ExitStack) -> None:
    pipe = os.fdopen(0, "rb")  # Python aborts at exit if a thread is reading sys.stdin
    try:
        _, serialized = pickle.load(pipe)  # the description comes first
    except (EOFError, pickle.UnpicklingError):
        return
    inbox: deque[tuple[str, bytes]] = deque(maxlen=_MOST_MESSAGES)
    has_ended = threading.Event()
    threading.Thread(target=_receive, args=(pipe, inbox, has_ended), daemon=True).start()
    while not is_listening(url):
        time.sleep(_FRAME_S)
    stream = new_stream()
    stream.connect_grpc(url)
    live = LiveDrawing(stream, messages.decode(serialized, messages.RUN_INFO))
    rig = live.drawing.rig
    download = MeshDownload(rig.kind, folder, stack) if lacks_meshes(rig) else None
    is_last = False
    while not is_last:
        is_last = has_ended.wait(_FRAME_S)
        for _ in range(len(inbox)):
            topic, serialized = inbox.popleft()
            live.add(topic, messages.decode(serialized, TOPIC_TYPES[topic]))
        live.draw()
        if download and download.is_over:
            try:
                live.drawing.draw_links(download.visuals(rig))
            except BenchError as error:
                print(f"note: {error}", flush=True)
            download = None
    stream.flush()
    time.sleep(_FRAME_S)  # for the server to pass it on to a browser


if __name__ == "__main__":
    with contextlib.ExitStack() as resources:
        main(sys.argv[1], Path(sys.argv[2]), resources)
