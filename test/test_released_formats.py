"""Files as earlier releases stored them. They must keep opening, so never rewrite them.

Both sets are of virtual runs: 1 of a pendulum, and 2 of an SO-101 at cd66351. In 2, the folder
in which they were made was taken out of gate.json and of the recorder's status messages.
"""

import json
from pathlib import Path

import numpy as np
import pytest
import yaml

from so_bench.gate.baseline import load_baseline
from so_bench.gate.reference import Reference
from so_bench.gate.trial import Trial
from so_bench.recording.bag.reader import BagReader
from so_bench.recording.bag.recorded_shadow import read_shadow
from so_bench.recording.case import CaseMaker
from so_bench.recording.importers.samples import from_samples
from so_bench.recording.inputs import find_inputs

FOLDERS = sorted(Path(__file__).with_name("released").iterdir())
ARM = Path(__file__).with_name("released") / "2"

each_folder = pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)


def holds(now, stored):
    """Whether all that was stored is still there. A later release may add keys."""
    if isinstance(stored, dict):
        return all(key in now and holds(now[key], each) for key, each in stored.items())
    return now == (pytest.approx(stored, rel=1e-4) if isinstance(stored, float) else stored)


@each_folder
def test_a_stored_bag_opens_whole(folder):
    listed = yaml.safe_load((folder / "bag/metadata.yaml").read_text())
    topics = listed["rosbag2_bagfile_information"]["topics_with_message_count"]
    counts = {each["topic_metadata"]["type"]: each["message_count"] for each in topics}
    (found,) = find_inputs([folder / "bag"])
    (recording,) = found.read()
    assert recording.notes == []
    assert recording.tick.tolist() == list(range(counts["so_bench/msg/BenchState"]))
    assert len(recording.events) == counts["so_bench/msg/Event"]
    assert read_shadow(recording).is_known.all()
    assert np.isfinite(recording.position).all()
    assert recording.joint_names == recording.info.rig.joint_names


@each_folder
def test_a_stored_bag_replays_to_the_divergence_it_recorded(cli, folder):
    events = (
        message for _, _, message in BagReader(folder / "bag").messages(["so_bench/msg/Event"])
    )
    (live,) = (json.loads(event.data) for event in events if event.kind == "summary")
    code, out, _ = cli("replay", folder / "bag", "--json")
    result = json.loads(out)
    assert (code, result["source"]) == (0, "virtual")
    for name, joint in live["joints"].items():
        assert result["joints"][name]["scored_samples"] == joint["scored_samples"]
    assert result["mae_deg"] == pytest.approx(live["mae_deg"], rel=1e-3)


@each_folder
def test_a_stored_rig_sweep_and_model_work_together(cli, folder):
    files = [
        f"--{name.partition('.')[0]}={folder / name}"
        for name in ("rig.yaml", "sweep.yaml", "model.json")
    ]
    code, out, _ = cli("sweep", *files, "--dry-run", "--json")
    assert (code, json.loads(out)["model"]) == (0, "model.json")


@each_folder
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


@each_folder
def test_a_stored_baseline_still_knows_its_rig_file_and_the_shipped_model(cli, folder):
    """It holds a digest of each, and a gate cannot test (exit code 2) if either has changed."""
    files = [f"--{name}={folder / name}.yaml" for name in ("rig", "baseline")]
    code, out, _ = cli("gate", "--bag", folder / "bag", *files, "--model=sts3215-7v4", "--json")
    assert (code, json.loads(out)["problems"]) == (0, [])


def test_a_stored_baseline_still_judges_the_rest_with_which_a_recording_begins():
    maker, time_s = CaseMaker("so101"), np.arange(0, 4, 0.02)
    stored = load_baseline(ARM / "baseline.yaml").reference
    goal = np.outer(np.clip(time_s - 0.6, 0, 1), np.full(6, 0.4))
    trial = Trial(
        maker.make(from_samples("rest", "rest", tuple(stored.joints), time_s, goal, goal))
    )
    new = Reference.of_model(trial.case.model, trial.rig)
    assert [each.tracks(trial)[0].weight[25] > 0 for each in (stored, new)] == [True, False]


def test_a_stored_model_predicts_as_it_did(cli):
    _, out, _ = cli("replay", ARM / "bag", "--model", ARM / "model.json", "--json")
    assert json.loads(out)["mae_deg"] == pytest.approx(0.301, abs=0.002)


def test_a_stored_model_exports_the_stored_ranges(cli, tmp_path):
    out = tmp_path / "ranges.json"
    assert cli("export", ARM / "model.json", "--format=ranges", "--out", out)[0] == 0
    assert holds(json.loads(out.read_text()), json.loads((ARM / "ranges.json").read_text()))
