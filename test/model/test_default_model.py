"""The default model for arms: who gets it, its band, and the supply that a data set is given."""

import math
import sys
from pathlib import Path

import numpy as np
import pytest
from made_up import resting_state

from so_bench import api
from so_bench.bus.servo_type import load_servo_type
from so_bench.model.parameters import default_model, load_model
from so_bench.model.plant import Plant
from so_bench.model.shadow import Shadow
from so_bench.reading import RigOptions, read_cases
from so_bench.recording.supply import Supplies
from so_bench.rig.load import load_rig
from so_bench.state import Settings

sys.path.append(str(Path(__file__).parents[1] / "importers"))
from data_sets import write_data_set

MODELS = {12: "arm-sts3215-12v", 5: "arm-sts3215-7v4"}


@pytest.mark.parametrize(
    ("rig", "servos", "expected"),
    [
        ("so101", ["sts3215-12v"] * 6, "arm-sts3215-12v"),
        ("so100", ["sts3215-7v4"] * 6, "arm-sts3215-7v4"),
        ("so101", ["sts3250"] * 6, "sts3250"),
        ("so101", ["sts3215-12v"] * 5 + ["sts3250"], "sts3215-12v+sts3250"),
        ("pendulum", ["sts3215-7v4"], "sts3215-7v4"),
    ],
)
def test_only_an_arm_like_those_that_were_fitted_gets_their_model(rig, servos, expected):
    types = list(map(load_servo_type, servos))
    assert default_model(load_rig(rig), types).name == expected


@pytest.mark.parametrize(("supply_v", "warns"), [(4, True), (5, False), (7.4, False), (12, True)])
def test_the_standard_kits_model_holds_from_5_v_to_its_servos_rating(supply_v, warns):
    assert bool(load_model("arm-sts3215-7v4").caveats(supply_v)) == warns


def first_band_rad(model, pose_deg):
    rig = load_rig("so101")
    state = resting_state(rig)
    state.goal[:] = state.position[:] = np.radians(pose_deg)
    return Shadow(rig, load_model(model)).step(state).band_rad


def test_the_band_widens_where_the_simulated_tip_is_below_the_table():
    pose_deg = 0, 60, 0, 20, 0, 0
    free, resting = (first_band_rad("arm-sts3215-12v", each) for each in (np.zeros(6), pose_deg))
    spread = load_model("arm-sts3215-12v").spread.values()
    assert np.sqrt(resting**2 - free**2) == pytest.approx([each.resting_rad for each in spread])
    assert first_band_rad("sts3215-12v", pose_deg) == pytest.approx(0.005)  # as released


def data_set(folder, supply_v):
    """Two episodes of the kit's own model, in LeRobot's degrees."""
    plant = Plant(load_rig("so101"), load_model(MODELS[supply_v]))
    plant.bank.set_settings(Settings.assumed(6))
    plant.start_at(np.zeros(6))
    goals = 0.4 * np.sin(np.arange(120)[:, None] / 12 * np.linspace(1, 1.5, 6))
    positions = []
    for goal in goals:
        positions.append(plant.position.copy())
        plant.bank.command(goal)
        plant.advance(1 / 30)
    state, action = np.degrees(positions), np.degrees(goals)
    state[:, 5] = action[:, 5] = 20
    return write_data_set(folder, state, action, use_degrees=True)


@pytest.mark.parametrize("supply_v", MODELS)
def test_a_data_set_gets_the_kit_that_it_plainly_suits_and_is_told_so(tmp_path, supply_v):
    result = api.replay(data_set(tmp_path, supply_v)).as_json()
    notes = "\n".join(result["notes"])
    assert result["model"] == MODELS[supply_v]
    assert ("supply" in result["estimated"]) == (supply_v == 5)
    assert ("plainly suits 7.4 V servos on 5 V" in notes) == (supply_v == 5)
    assert ("assumed 12 V servos on 12 V" in notes) == (supply_v == 12)


def test_a_given_supply_is_used_and_doubted(tmp_path):
    result = api.replay(data_set(tmp_path, 12), supply=5).as_json()
    assert result["model"] == MODELS[5]
    assert "supply" not in result["estimated"]
    assert "plainly suits 12 V servos on 12 V" in "\n".join(result["notes"])


@pytest.mark.parametrize(("first_v", "second_v"), [(5, 12), (12, 5)])
def test_the_first_recording_decides_one_arms_supply(tmp_path, first_v, second_v):
    supplies = Supplies(is_one_arm=True)
    first, second = (
        next(read_cases(data_set(tmp_path / str(v), v), None, RigOptions(), supplies=supplies))
        for v in (first_v, second_v)
    )
    assert first.model.name == second.model.name == MODELS[first_v]
    assert "supply" not in second.recording.estimated
    assert "; check --supply" in "\n".join(second.recording.notes)


def test_a_given_model_keeps_its_own_supply(tmp_path):
    result = api.replay(data_set(tmp_path, 5), model="sts3215-7v4").as_json()
    assert "assumed a supply of 7.4 V, the model's nominal (--supply)" in result["notes"]


@pytest.mark.parametrize(
    ("name", "model", "error_deg"),
    [("v3_so101", MODELS[5], 0.43), ("v3_stuck_wrist_roll", MODELS[12], 0.305)],
)
def test_real_arms_get_their_kit_and_stay_in_the_band(data_dir, name, model, error_deg):
    result = api.replay(data_dir / "lerobot" / name, band=True).as_json()
    assert result["model"] == model
    assert "model" in result["estimated"]  # so this is no figure for an unseen arm
    assert result["following_mae_deg"] == pytest.approx(error_deg, abs=0.01)
    rows = [row for joint, row in result["joints"].items() if joint not in result["stuck"]]
    assert 0.8 < math.fsum(row["band_coverage"] for row in rows) / len(rows) < 0.97
