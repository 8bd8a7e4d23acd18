"""Each format, from files to `replay` and `fit`, on motions made here and no outside data."""

import json
import math
from pathlib import Path

import numpy as np
import pytest
from made_up_bags import run_messages, write_bag
from small_robot import write_rig
from test_import_lerobot import NAMES, write_data_set

from so_bench.model.parameters import load_model
from so_bench.recording import importers
from so_bench.recording.case import CaseMaker
from so_bench.recording.importers.samples import from_samples
from so_bench.recording.inputs import IMPORTERS
from so_bench.replay import replay_case, write_csv
from so_bench.rig.encoder import RAD_PER_COUNT
from so_bench.rig.load import load_rig

NOMINAL = load_model("sts3215-7v4")
WORN = NOMINAL.model_copy(update={"servo": NOMINAL.servo.with_friction_scaled(1.4)})
JAW_CLOSED_RAD, JAW_COUNTS = math.radians(-10), 1523


def motion(rig, model, samples, rate_hz, hertz=0.6):
    """What `model` does on a sine, read at encoder resolution."""
    names, time_s = load_rig(rig).joint_names, np.arange(samples) / rate_hz
    goal = 0.3 * np.sin(math.tau * hertz * time_s[:, None] + np.arange(len(names))) + 0.2

    def case(position):
        recording = from_samples("sine", Path("sine"), names, time_s, goal, position)
        return CaseMaker(rig, supply_v=7.4).make(recording).with_model(model)

    return case(np.round(replay_case(case(goal)).shadow_rad / RAD_PER_COUNT) * RAD_PER_COUNT)


def jaw_share(angles):
    return (angles[:, 5] - JAW_CLOSED_RAD) / (JAW_COUNTS * RAD_PER_COUNT)


def write_own_bag(path, case):
    write_bag(path, run_messages(case.rig, case.recording.states(), shadowed=0))


def write_lerobot(path, case):
    def values(angles):
        return np.column_stack([np.degrees(angles[:, :5]), 100 * jaw_share(angles)])

    run = case.recording
    both = (np.tile(values(angles), (2, 1)) for angles in (run.position, run.goal))
    write_data_set(path, *both, names=NAMES, use_degrees=True)  # two episodes of 20 frames


def write_sage(path, case):
    run = case.recording
    path.mkdir()
    for name, angles in (("control.csv", run.goal), ("state_motor.csv", run.position)):
        vectors = np.column_stack([angles[:, :5], jaw_share(angles)]).tolist()
        rows = (f'{1e6 * t},"{row}"\n' for t, row in zip(run.time_s, vectors, strict=True))
        (path / name).write_text("timestamp,positions\n" + "".join(rows))


def write_bam(path, case):
    run, load = case.recording, case.rig.pendulum
    rows = zip(run.time_s, run.goal[:, 0], run.position[:, 0], strict=True)
    entries = [{"timestamp": t, "goal_position": goal, "position": at} for t, goal, at in rows]
    header = {"mass": load.mass_kg, "length": load.length_m, "arm_mass": load.arm_mass_kg}
    header |= {"motor": "sts3215", "kp": 16, "kd": 32, "vin": 7.4}
    path.write_text(json.dumps(header | {"entries": entries}))


def write_table(path, case):
    write_csv(path, case.recording, case.recording.position)


WRITERS = {
    "reader": ("so101", write_own_bag),
    "lerobot": ("so101", write_lerobot),
    "sage": ("so101", write_sage),
    "bam_log": ("pendulum", write_bam),
    "csv_table": ("so101", write_table),
}


def test_every_importer_is_registered():
    files = Path(importers.__file__).parent.glob("*.py")
    written = {file.stem for file in files if "\ndef recognises(" in file.read_text()}
    assert written | {"reader"} == {each.__name__.rpartition(".")[2] for each in IMPORTERS}


@pytest.mark.parametrize("importer", WRITERS)
def test_a_models_own_motion_replays_to_within_an_encoder_count(cli, tmp_path, importer):
    rig, write = WRITERS[importer]
    write(tmp_path / "sine", motion(rig, NOMINAL, 20, 30))
    errors = {}
    for model in ("sts3215-7v4", "stock"):
        code, out, err = cli("replay", tmp_path / "sine", "--rig", rig, "--model", model, "--json")
        assert code == 0, err
        errors[model] = json.loads(out)["mae_deg"]
    assert errors["sts3215-7v4"] < math.degrees(RAD_PER_COUNT) < errors["stock"]


def test_a_custom_rigs_table_may_list_its_joints_in_any_order(cli, tmp_path):
    rig, table = write_rig(tmp_path), tmp_path / "sine.csv"
    write_table(table, motion(rig, NOMINAL, 20, 30))
    rows = (",".join(line.split(",")[::-1]) for line in table.read_text().splitlines())
    table.write_text("\n".join(rows) + "\n")
    code, out, err = cli("replay", table, "--rig", rig, "--model=sts3215-7v4", "--json")
    assert code == 0, err
    assert list(json.loads(out)["joints"]) == ["Hip", "knee", "neck"]
    assert json.loads(out)["mae_deg"] < math.degrees(RAD_PER_COUNT)


def test_fit_finds_a_worn_servo_in_logs_and_writes_a_model_that_replay_takes(cli, tmp_path):
    logs, out = [tmp_path / f"{k}.json" for k in range(3)], tmp_path / "worn.json"
    for log, hertz in zip(logs, (0.2, 0.9, 0.5), strict=True):
        write_bam(log, motion("pendulum", WORN, 250, 50, hertz))
    options = ("--rig=pendulum", "--json")
    code, text, _ = cli(
        "fit", *logs[:2], *options, "--rung=scales", "--out", out, "--validate", logs[2]
    )
    assert code == 0
    fitted, shipped = (
        json.loads(cli("replay", logs[2], *options, "--model", model)[1])["mae_deg"]
        for model in (out, "sts3215-7v4")
    )
    assert fitted == pytest.approx(json.loads(text)["mae_deg"])
    assert fitted < 0.05 < shipped
    assert cli("check", out)[0] == 0
