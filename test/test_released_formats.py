"""Files as earlier releases stored them. They must keep opening, so never rewrite them."""

import json
from pathlib import Path

import pytest

from so_bench.recording.bag.reader import BagReader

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


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_a_stored_baseline_and_limits_give_the_stored_verdict(cli, folder, tmp_path):
    files = [f"--{name}={folder / name}.yaml" for name in ("baseline", "limits")]
    code, out, _ = cli("gate", "--bag", folder / "bag", *files, "--json")
    stored, now = json.loads((folder / "gate.json").read_text()), json.loads(out)

    def statuses(verdict):
        return {(check["name"], check["joint"], check["status"]) for check in verdict["checks"]}

    assert code == stored["exit_code"] == 1
    assert statuses(stored) <= statuses(now)
    assert cli("report", folder / "gate.json", "--out", tmp_path / "page.html")[0] == 0
    assert "peak divergence" in (tmp_path / "page.html").read_text()
