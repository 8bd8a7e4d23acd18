"""A gate that passes today passes with the same command when the default model has changed."""

import json
import shutil
from pathlib import Path

import pytest
import yaml

from so_bench import api
from so_bench.errors import BenchError
from so_bench.gate.conditions import model_digest
from so_bench.model.parameters import MODEL_DIR, load_model

PENDULUM, ARM = (Path(__file__).parents[1] / "released" / name for name in "12")


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def swept(model):
    """A new bag of the stored pendulum's sweep."""
    rig, sweep = PENDULUM / "rig.yaml", PENDULUM / "sweep.yaml"
    api.gate(virtual=True, rig=rig, sweep=sweep, rate=20, model=model, out="swept")
    return Path("swept/bag")


def test_a_released_baseline_passes_the_virtual_arm_that_it_was_made_of():
    """So the virtual rig's own physics must not follow the default model either."""
    result = api.gate(virtual=True, rig=ARM / "rig.yaml", baseline=ARM / "baseline.yaml", out="o")
    assert (result.passed, result.as_json()["model"]) == (True, "sts3215-7v4")


def test_a_released_baseline_outranks_the_model_in_a_bag(cli):
    bag = swept("stock")
    code, out, _ = cli("gate", "--bag", bag, "--baseline", PENDULUM / "baseline.yaml", "--json")
    assert (code, json.loads(out)["model"]) == (0, "sts3215-7v4")


def test_a_baseline_outlives_its_model_file(cli):
    shutil.copy(PENDULUM / "model.json", "model.json")
    api.baseline(PENDULUM / "bag", "baseline.yaml", model="model.json")
    Path("model.json").unlink()
    judged = api.gate(PENDULUM / "bag", baseline="baseline.yaml", out="judged")
    live = api.gate(virtual=True, rig=PENDULUM / "rig.yaml", baseline="baseline.yaml", out="live")
    assert [(each.passed, each.as_json()["model"]) for each in (judged, live)] == [
        (True, "model.json")
    ] * 2
    assert cli("report", "judged", "--out", "again.html")[0] == 0
    assert Path("again.html").read_text() == Path("judged/report.html").read_text()


def test_a_released_baseline_of_an_edited_copy_is_not_taken_for_the_shipped_model():
    content = json.loads((MODEL_DIR / "sts3215-7v4.json").read_text())
    Path("copy.json").write_text(json.dumps(content | {"stiff_friction": False}))
    bag = swept("copy.json")
    api.baseline(bag, "baseline.yaml")
    stored = yaml.safe_load(Path("baseline.yaml").read_text())
    del stored["model"]
    Path("baseline.yaml").write_text(yaml.safe_dump(stored))
    assert api.gate(bag, baseline="baseline.yaml").passed
    with pytest.raises(BenchError, match=r"another version of sts3215-7v4.*--model"):
        api.gate(PENDULUM / "bag", baseline="baseline.yaml")


def test_the_released_models_have_the_digests_that_released_baselines_hold():
    released = {
        "stock": "387c6cab3a2cb6b2",
        "sts3215-7v4": "c1da78a0e4a022b2",
        "sts3215-12v": "8217eecf8de26070",
    }
    assert {name: model_digest(load_model(name)) for name in released} == released


@pytest.mark.slow
@pytest.mark.parametrize("supply_v", [5, 7.4, 12])
def test_the_shipped_limits_pass_a_healthy_arm_under_the_default_model(supply_v):
    result = api.gate(virtual=True, rig="so101", rate=50, fault=[f"supply,volts={supply_v}"])
    assert result.passed, result.headline
