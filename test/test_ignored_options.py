"""An option that has no effect is named, and the command still works."""

import json
from pathlib import Path

import pytest

from so_bench.recording.case import CaseMaker
from so_bench.recording.inputs import find_inputs
from so_bench.rig.calibration import ARM_JOINTS
from so_bench.rig.load import load_rig

BAG = Path(__file__).parent / "released" / "1" / "bag"
CALIBRATION = {
    name: {"id": k, "drive_mode": 0, "homing_offset": 10 * k, "range_min": 850, "range_max": 3250}
    for k, name in enumerate(ARM_JOINTS, 1)
}
CALIBRATION["gripper"] |= {"range_min": 2000, "range_max": 3450}
CALIBRATION["wrist_roll"] |= {"range_min": 0, "range_max": 4095}


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("arm.json").write_text(json.dumps(CALIBRATION))
    rows = "".join(f"{k / 50},0.1,0.1\n" for k in range(20))
    Path("table.csv").write_text(f"time,goal,position\n{rows}")


def test_an_option_given_twice_keeps_the_last_and_says_so(cli):
    code, out, err = cli("replay", BAG, "--model", "sts3215-12v", "--model=stock", "--json")
    assert (code, json.loads(out)["model"]) == (0, "stock")
    assert "warning: ignored --model 'sts3215-12v': it takes one value" in err


@pytest.mark.parametrize(
    "line",
    [
        *(f"{each} --out=x" for each in ("baseline x", "report x", "fit x", "sweep", "run")),
        *("replay x", "gate", "predict", "check x", "doctor --port=absent", "virtual --link=x"),
        *("tap --port=x --link=x", "export stock --format=urdf --out=x"),
    ],
)
def test_every_command_names_an_option_given_twice(cli, monkeypatch, line):
    monkeypatch.setattr("typer.core.TyperCommand.invoke", lambda *_: None)
    assert "ignored --rig 'so100'" in cli(*line.split(), "--rig=so100", "--rig", "so101")[2]


@pytest.mark.parametrize(
    ("line", "ignored"),
    [
        ("sweep --rig=so101 --port=x --seed=0", "--seed"),
        ("run --rig=so101 --port x --seed 3", "--seed"),
        ("gate --bag=x --rviz --pin=1 --seed=2", "--rviz, --pin, --seed"),
        ("sweep --rig=so101 --dry-run --out=x --realtime", "--realtime, --out"),
        ("replay x --namespace=arm", "--namespace"),
        ("predict --rig=so101 --calibration=x", "--calibration"),
        ("export stock --format=urdf --out=x --calibration=x", "--calibration"),
        ("replay x --live --namespace=arm", None),
        ("sweep --rig=so101 --port= --seed=1 --fault=hot --fault=supply -y --yes", None),
        ("replay x --model=stock --model stock", None),
        ("replay --csv --rig=a --rig=b -- --rig=c", None),
        ("fit x --out=x --validate a b --validate c", None),
    ],
)
def test_options_that_others_make_moot(cli, monkeypatch, line, ignored):
    monkeypatch.setattr("typer.core.TyperCommand.invoke", lambda *_: None)
    code, _, err = cli(*line.split())
    assert code == 0
    assert err.startswith(f"warning: ignored {ignored}: ") if ignored else not err


@pytest.mark.parametrize(
    "command", ["replay", "gate --bag", "baseline --out=b.yaml", "report --out=r.html"]
)
def test_a_calibration_does_nothing_to_a_bag(cli, command):
    code, _, err = cli(*command.split(), BAG, "--calibration=arm.json")
    assert (code, "ignored --calibration" in err) == (0, True)


def test_a_fit_names_what_it_ignores(cli):
    options = ("--rung=scales", "--without=backlash", "--calibration=arm.json")
    code, _, err = cli("fit", BAG, "--out=model.json", *options)
    assert (code, "ignored --calibration" in err) == (0, True)
    assert "ignored --without backlash" in err


@pytest.mark.parametrize(
    "line",
    [
        "replay table.csv --rig=pendulum --model=stock",
        "predict --rig=pendulum --model=stock",
        "export stock --format=urdf --out=x.urdf",
    ],
)
def test_a_pd_actuator_has_no_gains(cli, line):
    code, _, err = cli(*line.split(), "--gains=32,0,0")
    assert (code, "ignored --gains" in err) == (0, True)


def recorded_on(rig):
    (recording,) = find_inputs([BAG])[0].read()
    recording.info = recording.info.model_copy(update={"rig": rig})
    return recording


def test_a_bags_own_calibration_is_not_called_ignored():
    maker = CaseMaker("so101", calibration="arm.json")
    own = recorded_on(load_rig("so101", "arm.json"))
    assert not any("ignored" in note for note in maker.make(own).recording.notes)
    assert "--calibration" in maker.make(recorded_on(load_rig("so101"))).recording.notes[0]


def test_a_shipped_rig_does_not_replace_a_bags_own():
    own = load_rig("pendulum").model_copy(update={"name": "heavy"})
    notes = CaseMaker("pendulum").make(recorded_on(own)).recording.notes
    assert "ignored --rig: the bag holds its own, heavy" in notes


def test_a_logs_load_outranks_the_rig_files(cli, data_dir):
    Path("rig.yaml").write_text("kind: pendulum\npendulum: {mass_kg: 0.123}")
    log = find_inputs([data_dir / "pendulum" / "validate"])[0].path
    assert "ignored the rig file's load" in cli("replay", log, "--rig=rig.yaml")[2]
