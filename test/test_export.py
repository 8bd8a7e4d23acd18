import json
import runpy
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import mujoco
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from made_up import swinging_states

from so_bench import api
from so_bench.bus.servo_type import load_servo_type
from so_bench.export import plain_fit
from so_bench.export.plain import PlainRig
from so_bench.export.subject import Subject
from so_bench.model import band
from so_bench.model.parameters import Provenance, Spread, load_model
from so_bench.model.plant import Plant, fitted_spec
from so_bench.model.shadow import Shadow
from so_bench.rig.load import load_rig
from so_bench.scene import BenchError, Servos
from so_bench.state import Settings

MODEL = load_model("sts3215-7v4")


@pytest.fixture(autouse=True)
def _short_plain_fit(request, monkeypatch):
    if not request.node.get_closest_marker("slow"):
        monkeypatch.setattr(plain_fit, "_MOTIONS", 2)
        monkeypatch.setattr(plain_fit, "_ROUNDS", 1)


def exported(cli, tmp_path, file_format, *options, model="sts3215-7v4"):
    out = tmp_path / f"out.{file_format}"
    code, text, err = cli(
        "export", model, "--format", file_format, "--out", out, "--json", *options
    )
    assert code == 0, err
    return out, json.loads(text)


@pytest.mark.parametrize("rig", ["so101", "pendulum"])
def test_the_mjcf_loads_alone_passes_check_and_states_its_loss(cli, tmp_path, rig):
    out, result = exported(cli, tmp_path, "mjcf", "--rig", rig)
    model = mujoco.MjModel.from_xml_string(out.read_text())
    assert model.actuator_gainprm[0, 0] == pytest.approx(10.6, rel=0.3)
    assert "<general" not in out.read_text()  # MuJoCo 3 cannot read those that MuJoCo 4 writes
    assert 0.01 < result["loss_deg"] < 0.6
    code, text, _ = cli("check", out)
    assert code == 0, text


def test_the_urdf_has_dynamics_on_every_hinge_and_loads(cli, tmp_path):
    out, _ = exported(cli, tmp_path, "urdf")
    hinges = [j for j in ElementTree.parse(out).iter("joint") if j.get("type") == "revolute"]
    friction = {j.get("name"): float(j.find("dynamics").get("friction")) for j in hinges}
    assert len(friction) == 6
    assert friction["elbow_flex"] > 2 * friction["wrist_roll"] > 0
    assert mujoco.MjModel.from_xml_path(str(out)).dof_damping == pytest.approx(0.619, abs=0.001)


def test_the_urdfs_limits_are_those_of_each_joints_servo(cli, tmp_path):
    rig, out = tmp_path / "rig.yaml", tmp_path / "arm.urdf"
    rig.write_text(
        "kind: so101\nservo: sts3215-7v4\njoints: {elbow_flex: {servo: sts3215-7v4-147}}"
    )
    assert (
        cli("export", "stock", "--format", "urdf", "--rig", rig, "--supply", 7.4, "--out", out)[0]
        == 0
    )
    limits = {j.get("name"): j.find("limit") for j in ElementTree.parse(out).iter("joint")}
    for joint, name in (("wrist_flex", "sts3215-7v4"), ("elbow_flex", "sts3215-7v4-147")):
        servo = load_servo_type(name)
        assert float(limits[joint].get("effort")) == servo.stall_torque_nm
        assert float(limits[joint].get("velocity")) == servo.no_load_speed_rad_s


def test_bam_loads_the_parameters(cli, tmp_path, peer_python):
    out, result = exported(cli, tmp_path, "bam", "--rig", "pendulum")
    assert result["loss_deg"] == 0
    program = "import sys, bam.model as m; model = m.load_model(sys.argv[1])"
    program += "; print(model.compute_frictions(1, -0.5, 0)[0])"
    budget = subprocess.run(
        [peer_python, "-I", "-c", program, out], capture_output=True, check=True
    ).stdout
    assert float(budget.split()[-1]) == pytest.approx(0.2921, abs=1e-3)
    assert load_model(str(out)).servo.model_dump() == MODEL.servo.model_dump()


def test_ranges_lie_around_the_nominal(cli, tmp_path):
    content = json.loads(exported(cli, tmp_path, "ranges")[0].read_text())
    for row in (*content["joints"]["elbow_flex"].values(), *content["link_mass_kg"].values()):
        assert 0 <= row["low"] < row["nominal"] < row["high"]
    assert [content["supply_v"][end] for end in ("low", "high")] == pytest.approx(
        [6.8, 8.0], abs=0.01
    )


def ranges_of(cli, tmp_path, **changes):
    file = tmp_path / "model.json"
    file.write_text(MODEL.model_copy(update=changes).model_dump_json())
    return json.loads(exported(cli, tmp_path, "ranges", model=file)[0].read_text())["joints"]


def test_the_start_up_force_is_not_taken_off_the_friction(cli, tmp_path):
    friction = ranges_of(cli, tmp_path, law="firmware")["wrist_roll"]["frictionloss_nm"]
    assert friction["nominal"] == pytest.approx(MODEL.servo.friction_base, rel=0.1)


def plain_servo(cli, tmp_path, **changes):
    """The MJCF's servo on a pendulum, for a model whose friction is a constant."""
    constant = {name: 0 for name, _ in MODEL.servo if "friction" in name} | {"friction_base": 0.1}
    servo = MODEL.servo.model_copy(update=constant | changes)
    (file := tmp_path / "model.json").write_text(
        MODEL.model_copy(update={"servo": servo}).model_dump_json()
    )
    out, result = exported(cli, tmp_path, "mjcf", "--rig", "pendulum", model=file)
    return mujoco.MjModel.from_xml_string(out.read_text()), result


@pytest.mark.slow
@pytest.mark.parametrize("delay_s", [0, 0.04])
def test_a_servo_that_is_plain_already_is_found_again_with_its_delay(cli, tmp_path, delay_s):
    model, result = plain_servo(cli, tmp_path, command_delay=delay_s)
    assert model.actuator_gainprm[0, 0] == pytest.approx(10.6, rel=0.03)
    assert model.dof_frictionloss[0] == pytest.approx(0.1, rel=0.03)
    assert model.actuator_delay[0] == pytest.approx(delay_s, abs=0.002)
    assert any("mj_initCtrlHistory" in note for note in result["notes"]) == bool(delay_s)


@pytest.mark.slow
def test_the_fit_beats_a_conversion_term_by_term_on_a_real_arms_goals(data_dir):
    model, rig = load_model("arm-sts3215-12v"), load_rig("so101")
    subject = Subject(model, rig, model.assumed_settings(Settings.assumed(6)), 12)
    (recording,) = api.read(data_dir / "so101/train/random_waypoints", rig="so101")
    motions, plain = recording.goal[None], PlainRig(fitted_spec(rig, model), rig.joint_names)
    wanted = subject.play(model, motions=motions)
    fitted, converted = (
        abs(plain.play(servos, motions) - wanted).mean()
        for servos in (plain_fit.fit_plain(subject)[0], plain_fit.converted(subject))
    )
    assert fitted < 0.8 * converted


@pytest.mark.slow
def test_the_gymnasium_example_steps_and_repeats_with_a_seed(cli, tmp_path):
    scene = exported(cli, tmp_path, "mjcf", model="stock")[0].rename(tmp_path / "arm.xml")
    example = runpy.run_path(str(Path(__file__).parents[1] / "examples/reach_env.py"))
    env = example["ReachEnv"]("arm-sts3215-7v4", str(scene))
    check_env(env, skip_render_check=True)
    _, info = env.reset(seed=0)
    rewards = [env.step(info["solution"])[1] for _ in range(100)]
    assert rewards[0] < -0.05 < rewards[-1]


def test_ranges_hold_nine_in_ten_rigs_of_a_models_variation(cli, tmp_path):
    variation = {"resistance": 0.2, "command_delay": 0.01}
    ranges = ranges_of(cli, tmp_path, variation=variation)["elbow_flex"]
    kp, delay = ranges["kp_nm_rad"], ranges["delay_s"]
    assert kp["high"] / kp["nominal"] == pytest.approx(1.39, abs=0.01)
    assert kp["nominal"] / kp["low"] == pytest.approx(1.39, abs=0.01)
    assert delay["high"] - delay["nominal"] == pytest.approx(0.01645)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [("stock --format bam", "PD actuator"), ("stock --format sdf", "unknown format")],
)
def test_an_impossible_export_writes_nothing(cli, tmp_path, arguments, message):
    code, _, err = cli("export", *arguments.split(), "--out", tmp_path / "x")
    assert (code, message in err, list(tmp_path.iterdir())) == (2, True, [])


def test_the_model_moves_the_vendors_scene_as_it_moves_ours(data_dir):
    spec = mujoco.MjSpec.from_file(str(data_dir / "vendor_model/SO101/scene.xml"))
    servos, plant = Servos(spec, "sts3215-7v4"), Plant(load_rig("so101"), MODEL)
    plant.hold()
    servos.command({"shoulder_pan": 0.5, "elbow_flex": -0.4})
    plant.bank.command([0.5, 0, -0.4, 0, 0, 0])
    servos.step(500)
    plant.advance(1.0)
    assert servos.position == pytest.approx(plant.position, abs=1e-3)
    assert servos.load[2] < -0.02
    assert servos.current[2] > 0
    assert (len(spec.actuators), servos.model.nu) == (6, 0)
    servos.reset([0.1] * 6)
    assert servos.position == pytest.approx(0.1)
    with pytest.raises(BenchError, match="unknown joint 'elbow'"):
        servos.command({"elbow": 0})


def test_predict_gives_bands_and_two_rest_points(cli):
    options = "--rig", "so101", "--model", "sts3215-7v4", "--payload", 0.1, "--json"
    result = json.loads(cli("predict", *options)[1])
    assert result["sag_mm_band"] == pytest.approx([22, 46], rel=0.2)  # as published
    assert result["rest_from_above_mm"] < result["rest_from_below_mm"]
    lift = result["joints"]["shoulder_lift"]
    assert lift["continuous_share"] == pytest.approx(abs(lift["holding_torque_nm"]) / 0.49)
    assert (
        lift["continuous_share_band"][0]
        < lift["continuous_share"]
        < lift["continuous_share_band"][1]
    )


@pytest.mark.parametrize("rig", ["pendulum", "so101"])
def test_the_band_is_as_wide_as_a_shadow_with_that_much_more_delay_is_off(rig):
    rig = load_rig(rig)
    spread = dict.fromkeys(rig.joint_names, Spread(friction=0, supply=0, delay_s=0.01, floor_rad=0))
    later = MODEL.servo.model_copy(update={"command_delay": MODEL.servo.command_delay + 0.01})
    shadows = [
        Shadow(rig, MODEL.model_copy(update=each))
        for each in ({"spread": spread}, {"servo": later})
    ]
    results = [[shadow.step(state) for shadow in shadows] for state in swinging_states(rig)]
    apart = np.mean([np.abs(a.shadow_position - b.shadow_position) for a, b in results], axis=0)
    assert np.mean([a.band_rad for a, _ in results], axis=0) == pytest.approx(apart, rel=0.15)


def test_the_interval_score_is_best_at_the_right_coverage():
    errors = np.random.default_rng(0).normal(size=20_000)
    widths = np.linspace(1, 2.5, 31)
    assert widths[
        np.argmin([band.interval_score(errors, w).mean() for w in widths])
    ] == pytest.approx(1.645, abs=0.06)


def test_a_scenes_own_units_defaults_and_sensors_do_not_disturb_the_servo(tmp_path):
    loose = MODEL.model_copy(update={"servo": MODEL.servo.model_copy(update={"backlash": 0.02})})
    (tmp_path / "loose.json").write_text(loose.model_dump_json())
    spec = mujoco.MjSpec.from_string(
        """<mujoco><default><joint frictionloss="0.1" stiffness="0.01"/></default>
        <worldbody><body><joint name="j"/><geom size="0.02" pos="0.1 0 0"/></body></worldbody>
        <actuator><position name="a" joint="j"/></actuator>
        <sensor><actuatorfrc actuator="a"/></sensor></mujoco>"""
    )
    play = Servos(spec, tmp_path / "loose.json").model.joint("j/backlash")
    assert [*play.range, *play.frictionloss, *play.stiffness] == pytest.approx([-0.01, 0.01, 0, 0])
    with pytest.warns(UserWarning, match="extrapolated"):
        Servos(spec, supply_v=5)
    for mistake in ({"supply_v": -3}, {"gains": (16, 0)}, {"joints": ["k"]}):
        with pytest.raises(BenchError):
            Servos(spec, **mistake)


def test_a_custom_rigs_fit_asks_for_that_rigs_file(cli, tmp_path):
    about = {"rung": "full", "seed": 0, "source": "virtual", "recordings": {}, "settings": {}}
    model = MODEL.model_copy(update={"fitted": Provenance(rig="custom-8b1e7ccf", **about)})
    (tmp_path / "duck.json").write_text(model.model_dump_json())
    code, _, err = cli(
        "export", tmp_path / "duck.json", "--format", "urdf", "--out", tmp_path / "x"
    )
    assert code == 2
    assert "fitted on a custom rig; give that rig's file as --rig" in err
