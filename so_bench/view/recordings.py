"""Writes recordings and their shadows into one Rerun file.

Recordings of one arm follow each other on one timeline, so that a data set's meshes are stored
once. Each other arm or pendulum load gets a tab of its own.
"""

import contextlib
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from so_bench.errors import BenchError
from so_bench.notes import log
from so_bench.recording.case import Case
from so_bench.report.shadowed import shadow
from so_bench.state import Event
from so_bench.view import layout
from so_bench.view.drawing import Drawing, new_stream
from so_bench.view.meshes import MeshDownload, lacks_meshes
from so_bench.view.ticks import TELEMETRY, Ticks

_BATCH = 2000  # samples
_PAUSE_S = 1.0  # between two recordings
_LONGEST_SHOWN_S = 60.0  # beyond this, the plots show a window that follows the cursor
_WINDOW_S = (-15.0, 15.0)
_DOWNLOAD_S = 10.0  # at most, since a firewall may never answer


@dataclass
class _Tab:
    drawing: Drawing
    title: str
    model: str
    end_s: float = -_PAUSE_S
    events: int = 0
    notes: list[str] = field(default_factory=list)
    missing: set[str] = field(default_factory=lambda: set(TELEMETRY))

    def add(self, case: Case) -> None:
        recording, found, start_s = case.recording, shadow(case), self.end_s + _PAUSE_S
        ticks = Ticks(
            recording.tick,
            start_s + recording.time_s,
            found.scored,
            recording.goal,
            np.where(recording.valid, recording.position, np.nan),
            found.shadow_rad,
            found.band_rad,
            **{name: getattr(recording, name) for name in TELEMETRY},
        )
        self.drawing.add_event(start_s, Event("recording", recording.name))
        for note in recording.notes:
            if note not in self.notes:
                self.notes.append(note)
                self.drawing.add_event(start_s, Event("note", note))
        self.events += 1 + len(recording.events)
        for tick, event in recording.events:
            self.drawing.add_event(start_s + recording.time_of(tick), event)
        for first in range(0, len(recording), _BATCH):
            self.drawing.add_ticks(Ticks._make(each[first : first + _BATCH] for each in ticks))
        self.end_s = float(ticks.time_s[-1])
        self.missing -= {name for name in TELEMETRY if np.isfinite(getattr(ticks, name)).any()}


def write_rrd(cases: Iterable[Case], path: Path, folder: Path, stack: contextlib.ExitStack) -> None:
    """A download of meshes that takes too long goes on in `folder` until `stack` ends."""
    stream, deadline_s = new_stream(), time.monotonic() + _DOWNLOAD_S
    stream.save(path)
    tabs: dict[object, _Tab] = {}
    downloads: dict[str, MeshDownload] = {}
    try:
        for case in cases:
            rig, recording = case.rig, case.recording
            if lacks_meshes(rig) and rig.kind not in downloads:
                downloads[rig.kind] = MeshDownload(rig.kind, folder, stack)
            title = layout.rig_title(_rig_name(case), recording.source)
            key = (title, case.model.name, rig.joint_names, rig.description.model_dump_json())
            if key not in tabs:
                tabs[key] = _Tab(
                    Drawing(stream, rig, f"/rig_{len(tabs) + 1}"), title, case.model.name
                )
            tabs[key].add(case)
        notes = [note for tab in tabs.values() for note in tab.notes]
        for drawing in (tab.drawing for tab in tabs.values() if lacks_meshes(tab.drawing.rig)):
            download = downloads[drawing.rig.kind]
            while not download.is_over and time.monotonic() < deadline_s:
                time.sleep(0.05)
            try:
                drawing.draw_links(download.visuals(drawing.rig))
            except BenchError as error:
                notes.append(str(error))
        for note in dict.fromkeys(notes):
            log.info(note)
        stream.send_recording_name(", ".join(dict.fromkeys(tab.title for tab in tabs.values())))
        stream.send_blueprint(layout.blueprint([_page(tab) for tab in tabs.values()], loops=True))
    finally:
        stream.disconnect()


def _page(tab: _Tab) -> layout.Page:
    window_s = _WINDOW_S if tab.end_s > _LONGEST_SHOWN_S else None
    return layout.page(tab.drawing, tab.title, tab.model, window_s, tab.missing, tab.events > 1)


def _rig_name(case: Case) -> str:
    name, arm, pendulum = case.rig.name, case.recording.arm, case.rig.pendulum
    if pendulum is not None:
        return f"{name}, {pendulum.mass_kg:.3g} kg at {pendulum.length_m:.3g} m"
    return f"{name}, {arm} arm" if arm else name
