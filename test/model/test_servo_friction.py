"""BAM is the oracle for the friction budgets and for its own control law."""

import json
import subprocess

import numpy as np
import pytest

from so_bench.model import servo
from so_bench.model.parameters import load_model
from so_bench.model.plant import Plant
from so_bench.rig.load import load_rig
from so_bench.state import Settings

PENDULUM = load_rig("pendulum")

BAM_BUDGETS = """
import json, sys
from bam.model import load_model_from_dict
files, cases = json.load(sys.stdin)
models = [load_model_from_dict(file | {"actuator": "sts3215"}) for file in files]
print(json.dumps([[list(map(float, m.compute_frictions(*c))) for c in cases] for m in models]))
"""
BAM_ROLLOUT = """
import json, sys
from bam.model import load_model_from_dict
from bam.simulate import Simulator
file, log = json.load(sys.stdin)
model = load_model_from_dict(file)
print(json.dumps(list(map(float, Simulator(model).rollout_log(log, simulate_control=True)[0]))))
"""


def ask(python, program, question):
    answer = subprocess.run(
        [python, "-I", "-c", program],
        input=json.dumps(question),
        capture_output=True,
        text=True,
        check=True,
    )
    return np.array(json.loads(answer.stdout.splitlines()[-1]))


def test_friction_budgets_equal_bams_for_m1_to_m6(data_dir, peer_python):
    paths = sorted((data_dir / "bam_params").rglob("*.json"))
    files = [json.loads(path.read_text()) for path in paths]
    assert {file["model"] for file in files} == {f"m{k}" for k in range(1, 7)}
    cases = np.random.default_rng(0).normal(size=(300, 3)) * [1.5, 1.5, 0.3]
    cases = [*cases.tolist(), [0, 1, 0], [1, 0, 0], [1, -1, 0], [0, 0, 0], [1, 1, 50]]
    for path, expected in zip(paths, ask(peer_python, BAM_BUDGETS, [files, cases]), strict=True):
        plant = Plant(PENDULUM, load_model(str(path)))
        ours = [servo.friction_budget(plant.bank.servos[0], *map(float, case)) for case in cases]
        assert ours == pytest.approx(expected[:, 0], abs=1e-9, rel=0), path
        assert plant.model.dof_damping[0] == expected[0, 1]


def test_a_pendulum_moves_as_in_bams_own_simulator(data_dir, peer_python, tmp_path):
    file = json.loads((data_dir / "bam_params/7v4/m6.json").read_text())
    file |= {"command_delay": 0, "q_offset": 0}
    (tmp_path / "m6.json").write_text(json.dumps(file))
    time_s = np.arange(2000) * 0.002
    goals = np.where(time_s < 1, 0.9, np.sin(time_s**2))
    powered = time_s < 3.4
    entries = [
        {"position": 0, "speed": 0, "goal_position": goal, "torque_enable": bool(on)}
        for goal, on in zip(goals, powered, strict=True)
    ]
    log = {"mass": 0.5, "length": 0.1, "arm_mass": 0.036, "kp": 16, "vin": 7.4, "dt": 0.002}
    expected = ask(peer_python, BAM_ROLLOUT, [file, log | {"entries": entries}])

    plant, ours = Plant(PENDULUM, load_model(str(tmp_path / "m6.json"))), []
    plant.bank.set_settings(Settings.assumed(1))
    for goal in np.where(powered, goals, np.nan):
        ours.append(plant.position[0])
        plant.bank.command([goal])
        plant.advance(0.002)
    assert np.ptp(expected) > 1.5
    assert np.degrees(np.abs(ours - expected)).mean() < 0.15


@pytest.mark.parametrize("variant", ["7v4", "12v"])
def test_the_shipped_models_hold_bams_published_figures(data_dir, variant):
    published = load_model(str(data_dir / "bam_params" / variant / "m6.json"))
    shipped = load_model(f"sts3215-{variant}")
    assert (shipped.law, shipped.supply_v, shipped.servo) == (
        "bam",
        published.supply_v,
        published.servo,
    )


@pytest.mark.parametrize(("stiff", "creeps"), [(True, False), (False, True)])
def test_stiffened_friction_holds_a_limp_joint_still(stiff, creeps):
    plant = Plant(PENDULUM, load_model("sts3215-12v").model_copy(update={"stiff_friction": stiff}))
    plant.start_at(np.array([0.3]))
    plant.advance(5)
    assert (np.degrees(0.3 - plant.position[0]) > 0.01) == creeps


def test_the_firmware_ramp_is_a_trapezoid():
    model = load_model("sts3215-7v4")
    model = model.model_copy(
        update={"law": "firmware", "servo": model.servo.model_copy(update={"command_delay": 0})}
    )
    plant = Plant(PENDULUM, model)
    plant.bank.set_settings(Settings.assumed(1)._replace(acceleration=(0,), max_acceleration=(50,)))
    plant.bank.command([1.0])
    setpoints = []
    for _ in range(100):
        plant.advance(0.01)
        setpoints.append(plant.bank.servos["setpoint"][0])
    acceleration = 5000 * 2 * np.pi / 4096
    assert setpoints[19] == pytest.approx(acceleration * 0.2**2 / 2, rel=0.02)
    assert np.argmax(np.array(setpoints) > 0.9999) / 100 == pytest.approx(
        2 / acceleration**0.5, abs=0.02
    )
    assert max(setpoints) < 1.001


def test_backlash_lets_the_link_move_while_the_gears_stand():
    plant = Plant(PENDULUM, load_model("sts3215-12v"), backlash_rad=np.radians([1.0]))
    plant.start_at(np.array([0.2]))
    plant.advance(1)
    gears = plant.data.qpos[plant.bank.qpos_index]
    assert np.degrees(gears - plant.position) == pytest.approx(0.5, abs=0.01)
