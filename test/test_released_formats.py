"""Files as earlier releases stored them. They must keep opening, so never rewrite them."""

import json
from pathlib import Path

import pytest

from so_bench.recording.bag_reader import BagReader

FOLDERS = sorted(Path(__file__).with_name("released").iterdir())


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_a_stored_bag_replays_to_the_divergence_it_recorded(cli, folder):
    events = (
        message for _, _, message in BagReader(folder / "bag").messages(["so_bench/msg/Event"])
    )
    (live,) = (json.loads(event.data) for event in events if event.kind == "summary")
    code, out, _ = cli("replay", folder / "bag", "--json")
    result = json.loads(out)
    assert (code, result["source"]) == (0, "virtual")
    assert (
        result["joints"]["pendulum"]["scored_samples"]
        == live["joints"]["pendulum"]["scored_samples"]
    )
    assert result["mae_deg"] == pytest.approx(live["mae_deg"], rel=1e-3)


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_a_stored_rig_sweep_and_model_work_together(cli, folder):
    files = [
        f"--{name.partition('.')[0]}={folder / name}"
        for name in ("rig.yaml", "sweep.yaml", "model.json")
    ]
    code, out, _ = cli("sweep", *files, "--dry-run", "--json")
    assert (code, json.loads(out)["model"]) == (0, "model.json")
