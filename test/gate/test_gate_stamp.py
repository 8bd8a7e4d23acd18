"""What gate.json says of when it ran, on which rig and of which commit."""

import json
import os
import subprocess
import time
from datetime import datetime
from pathlib import Path

import pytest

from so_bench import api
from so_bench.gate import stamp

RELEASED = Path(__file__).parents[1] / "released"


@pytest.fixture(autouse=True)
def _outside_git_and_ci(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path.parent))
    for name in stamp._COMMIT_VARIABLES:
        monkeypatch.delenv(name, raising=False)


def test_the_commit_is_that_of_ci_or_else_of_the_working_directory(monkeypatch):
    def git(*words):
        who = ("-c", "user.name=a", "-c", "user.email=a@example.com", "-c", "commit.gpgsign=false")
        return subprocess.check_output(["git", *who, *words], text=True).strip()

    assert stamp.commit_under_test() is None
    git("init", "--quiet")
    assert stamp.commit_under_test() is None
    git("commit", "--allow-empty", "--message=first")
    monkeypatch.setenv("GIT_COMMIT", "not a commit")
    assert stamp.commit_under_test() == git("rev-parse", "HEAD")
    monkeypatch.setenv("PATH", "")
    assert stamp.commit_under_test() is None
    monkeypatch.setenv("CI_COMMIT_SHA", "abc1234")
    assert stamp.commit_under_test() == "abc1234"


def test_a_gate_keeps_every_released_key_and_adds_what_it_knows():
    folder, before_s = RELEASED / "1", time.time()
    api.gate(folder / "bag", baseline=folder / "baseline.yaml", out="out")
    now, released = (json.loads((each / "gate.json").read_text()) for each in (Path("out"), folder))
    added = {"limits_used", "time", "recorded", "rig_id", "model_id", "baseline_id"}
    assert (now.keys(), now["gate_format"]) == (released.keys() | added, 1)
    assert before_s - 0.001 <= datetime.fromisoformat(now["time"]).timestamp() <= time.time()
    assert datetime.fromisoformat(now["recorded"]).timestamp() == pytest.approx(1798175592, abs=9)


@pytest.mark.slow
@pytest.mark.xdist_group("graph")
def test_a_live_gate_and_a_gate_of_its_bag_are_one_run_in_a_history(cli, monkeypatch):
    monkeypatch.setenv("ROS_AUTOMATIC_DISCOVERY_RANGE", "LOCALHOST")
    Path("short.yaml").write_text("segments: [{kind: steps, levels_deg: [8], dwell_s: 0.5}]")
    options = ("--sweep=short.yaml", "--rate=25", f"--namespace=stamp_{os.getpid()}")
    cli("gate", "--rig=pendulum", "--virtual", *options, "--out=live")
    cli("gate", "--bag=live/bag", "--out=again")
    result = json.loads(cli("history", ".", "--json")[1])
    (live, again), (rig,) = result["runs"], result["rigs"]
    assert (live["name"], again["name"], rig["runs_compared"]) == ("live", "again", 1)
    assert live["time"] < live["recorded"] == again["recorded"] < again["time"]


def test_a_gate_that_ends_early_names_its_rig_as_other_gates_do(cli):
    Path("a.yaml").write_text("kind: pendulum\nname: left")
    assert cli("gate", "--rig=a.yaml", "--virtual", "--sweep=absent", "--out=out")[0] == 2
    assert json.loads(Path("out/gate.json").read_text())["rig"] == "left"


def test_a_gate_that_could_not_test_is_stamped_too(cli, monkeypatch):
    monkeypatch.setenv("GITHUB_SHA", "abc1234")
    Path("limits.yaml").write_text("rig: {start_supply_v: 1}")
    found = {}
    for rig in ("so101", "pendulum", "absent.yaml"):
        assert cli("gate", "--rig", rig, "--virtual", "--limits=limits.yaml", "--out=out")[0] == 2
        content = json.loads(Path("out/gate.json").read_text())
        assert (content["commit"], "time" in content) == ("abc1234", True)
        found[rig] = content.get("rig_id")
    assert len(set(found.values())) == 3
    assert found["absent.yaml"] is None
