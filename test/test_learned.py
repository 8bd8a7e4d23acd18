"""The rungs `net` and `delta`: running them, handing them on, and training them."""

import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import mujoco
import numpy as np
import pytest
from made_up_networks import PD, SAMPLES, saved, servo_like, swings, with_network

from so_bench import api
from so_bench.errors import BenchError, FileError
from so_bench.fit.request import fit_cases
from so_bench.gate.conditions import model_digest
from so_bench.model.parameters import load_model
from so_bench.model.plant import Plant, fitted_spec
from so_bench.recording.case import CaseMaker
from so_bench.recording.importers.samples import from_samples
from so_bench.replay import replay_case, write_csv
from so_bench.rig.encoder import RAD_PER_COUNT
from so_bench.rig.load import load_rig
from so_bench.scene import Servos

pytestmark = pytest.mark.xdist_group("learned")

RIG = load_rig("so101")
JOINTS, GOALS = RIG.joint_names, swings(6)
ARM = load_model("arm-sts3215-12v")

each_kind = pytest.mark.parametrize("output", ["torque", "delta"])


def played(model, goals=GOALS, tick_s=0.02):
    """The angles before each tick."""
    plant, angles = Plant(RIG, model), []
    plant.start_at(GOALS[0])
    for goal in goals:
        angles.append(plant.position)
        plant.bank.command(goal)
        plant.advance(tick_s)
    return np.array(angles)


def case_of(goals, position, model):
    recording = from_samples("made", "made", JOINTS, 0.02 * np.arange(len(goals)), goals, position)
    return CaseMaker("so101", supply_v=12).make(recording).with_model(model)


@pytest.fixture
def table(tmp_path):
    path = tmp_path / "swings.csv"
    write_csv(path, case_of(GOALS, GOALS.copy(), PD).recording, GOALS)
    return path


def test_a_network_gives_the_whole_torque():
    other = PD.model_copy(update={"servo": PD.servo.model_copy(update={"kp": 9.0, "kv": 0.5})})
    network = with_network(PD, JOINTS, "torque", {0: 9.0, SAMPLES: -0.5})
    assert played(network, tick_s=0.0213) == pytest.approx(played(other, tick_s=0.0213), abs=1e-9)
    assert np.abs(played(network) - played(PD)).max() > 0.01


@pytest.mark.parametrize("base", [load_model("stock"), ARM], ids=lambda model: model.name)
def test_a_delta_is_a_change_of_the_goal_and_nothing_else(base):
    shifted = played(with_network(base, JOINTS, "delta", bias=0.05))
    assert shifted == pytest.approx(played(base, GOALS + 0.05), abs=1e-6)


def test_a_delta_waits_out_the_command_delay_with_its_goal():
    late = PD.model_copy(update={"servo": PD.servo.model_copy(update={"command_delay": 0.03})})
    plant = Plant(RIG, late)
    plant.start_at(GOALS[0])
    for goal in np.repeat(GOALS[:-1], 10, axis=0):
        plant.bank.command(goal - 0.2 * (goal - plant.position))
        plant.advance(0.002)
    learned = played(with_network(late, JOINTS, "delta", {0: -0.2}))
    assert learned[-1] == pytest.approx(plant.position, abs=1e-6)


@each_kind
def test_with_torque_off_the_network_does_nothing(output):
    model, off = servo_like(output, JOINTS), np.full((20, 6), np.nan)
    assert (played(model, off) == played(model.without_network(), off)).all()


@each_kind
def test_the_shadow_reads_no_measured_position_after_the_first(output):
    case = case_of(GOALS, played(ARM), servo_like(output, JOINTS))
    position, velocity = case.recording.position.copy(), case.recording.velocity.copy()
    position[1:], velocity[1:] = -position[1:] + 0.1, 1.0
    other = replace(case, recording=replace(case.recording, position=position, velocity=velocity))
    ours, theirs = replay_case(case, band=True), replay_case(other, band=True)
    assert (ours.shadow_rad == theirs.shadow_rad).all()
    assert (ours.band_rad == theirs.band_rad).all()
    assert ours.figures["mae_deg"] < 2 < theirs.figures["mae_deg"]


@each_kind
def test_the_onnx_file_moves_plain_mujoco_as_the_shadow_moves(cli, tmp_path, monkeypatch, output):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "benchmarks")
    import onnx
    from onnx_in_mujoco import play

    model, file = servo_like(output, JOINTS), tmp_path / "network.onnx"
    code, _, err = cli("export", saved(model, tmp_path), "--format=onnx", "--out", file)
    assert code == 0, err
    onnx.checker.check_model(file, full_check=True)
    assert api.export(saved(model, tmp_path), "onnx").data == file.read_bytes()

    spec, stock = fitted_spec(RIG, model), load_model("stock").servo
    for joint in spec.joints:
        joint.armature, joint.frictionloss = stock.armature, stock.friction_base
        actuator = spec.add_actuator(target=joint.name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
        actuator.set_to_position(kp=stock.kp, kv=stock.kv)
        actuator.forcerange = (-stock.max_torque, stock.max_torque)
    plain = spec.compile()
    plain.dof_damping = stock.friction_viscous
    angles = play(file, plain, GOALS[0], np.repeat(GOALS, 10, axis=0))
    assert angles[::10] == pytest.approx(played(model), abs=1e-5)


def test_only_a_learned_model_is_of_the_new_format(tmp_path):
    assert "network" not in json.loads(ARM.model_dump_json())
    model = servo_like("delta", JOINTS)
    assert load_model(str(saved(model, tmp_path))).network == model.network
    assert model_digest(model) != model_digest(load_model("stock"))


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda file: file["network"].update(samples=3), "linear of shoulder_pan needs 6"),
        (lambda file: file["network"]["joints"]["gripper"]["w2"][1].pop(), "w2 of gripper"),
        (lambda file: file["servo"].update(kp=0), "kp above 0"),
    ],
)
def test_a_damaged_network_is_named(tmp_path, damage, words):
    path = saved(servo_like("torque", JOINTS), tmp_path)
    damage(content := json.loads(path.read_text()))
    path.write_text(json.dumps(content))
    with pytest.raises(FileError, match=words):
        load_model(str(path))


@pytest.mark.parametrize(
    ("command", "words"),
    [
        *(
            (f"export {{0}} --format={name} --out=out", "needs a physical model")
            for name in ("mjcf", "urdf", "bam", "ranges")
        ),
        ("export stock --format=onnx --out=out", "takes a learned model"),
        ("export {0} --format=onnx --rig=pendulum --out=out", "has not learned"),
        ("predict --rig=so101 --model={0}", "needs a physical model"),
        ("sweep --rig=pendulum --model={0} --out=out", "has not learned"),
        ("fit {1} --rig=so101 --model={0} --out=out", "starts only from a physical model"),
        ("fit {1} --rung=net --without=ramp --out=out", "remove --without"),
        ("fit {1} --rung=nett --out=out", "'net'"),
    ],
)
def test_what_makes_no_sense_is_refused(cli, tmp_path, monkeypatch, table, command, words):
    monkeypatch.chdir(tmp_path)
    path = saved(servo_like("delta", JOINTS), tmp_path)
    code, _, err = cli(*command.format(path.name, table.name).split())
    assert (code, words in " ".join(err.split())) == (2, True), err
    assert not (tmp_path / "out").exists()


def test_a_users_scene_does_not_drop_the_network_in_silence(tmp_path):
    path = saved(servo_like("delta", JOINTS), tmp_path)
    with pytest.raises(BenchError, match="needs a physical model"):
        Servos(fitted_spec(RIG, PD), str(path), joints=JOINTS)


@pytest.mark.parametrize(("gains", "is_warned"), [((16, 16), False), ((16, 32), True)])
def test_training_on_several_gains_gets_a_warning(caplog, gains, is_warned):
    def interrupt(*_):
        raise KeyboardInterrupt

    recording = from_samples("made", Path("made"), JOINTS, 0.02 * np.arange(100), GOALS, GOALS)
    cases = [CaseMaker("so101", supply_v=12, gains=(p, 0, 32)).make(recording) for p in gains]
    with pytest.raises(KeyboardInterrupt):
        fit_cases(cases, [], None, "net", (), 0, interrupt)
    assert ("several gains" in caplog.text) == is_warned


def test_without_the_extra_the_message_says_what_to_install(tmp_path, monkeypatch, table):
    monkeypatch.setitem(sys.modules, "so_bench.fit.learner", None)
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(BenchError, match="make env EXTRAS=learn"):
        api.fit(table, rig="so101", rung="net")
    with pytest.raises(BenchError, match="make env EXTRAS=learn"):
        api.export(saved(servo_like("torque", JOINTS), tmp_path), "onnx")


@pytest.mark.slow
def test_a_learned_shadow_runs_live_and_replays_without_the_extra(tmp_path):
    path = saved(servo_like("delta", JOINTS), tmp_path)
    (tmp_path / "short.yaml").write_text("segments: [{kind: steps, levels_deg: [10], dwell_s: 1}]")
    absent = "import sys; sys.modules.update(dict.fromkeys(['jax', 'optax', 'onnx', 'rclpy']))"

    def run(*words):
        program = [sys.executable, "-c", f"{absent}; from so_bench.cli.main import main; main()"]
        done = subprocess.run(
            [*program, *words, "--json"], cwd=tmp_path, capture_output=True, text=True, check=False
        )
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    live = run("sweep", "--rig=so101", "--sweep=short.yaml", f"--model={path}", "--out=bag")
    path.unlink()  # the bag holds the network
    assert live["model"] == "delta"
    assert run("replay", "bag")["mae_deg"] == pytest.approx(live["mae_deg"], rel=1e-9)


@pytest.fixture(scope="module")
def worn_arm(tmp_path_factory):
    """Five tables of an arm with much more friction and delay than the default model has."""
    late = {"command_delay": 0.025}
    joints = {n: ARM.for_joint(n).with_friction_scaled(2).model_copy(update=late) for n in JOINTS}
    worn, folder = ARM.model_copy(update={"joints": joints}), tmp_path_factory.mktemp("worn")
    for seed in range(5):
        rates = np.random.default_rng(seed).uniform(0.02, 0.08, (2, 1, 6))
        goals = 0.2 * np.sin(rates * np.arange(400)[:, None]).sum(axis=0)
        position = np.round(played(worn, goals) / RAD_PER_COUNT) * RAD_PER_COUNT
        write_csv(folder / f"{seed}.csv", case_of(goals, position, worn).recording, position)
    return folder


@pytest.mark.slow
@pytest.mark.parametrize(("rung", "base"), [("net", ""), ("delta", "stock"), ("delta", ARM.name)])
def test_training_halves_the_error_on_held_out_data(
    cli, tmp_path, monkeypatch, worn_arm, rung, base
):
    monkeypatch.setattr("so_bench.fit.training.ITERATIONS", 120)
    file, given = tmp_path / "learned.json", ("--rig=so101", "--supply=12")
    code, out, err = cli("fit", worn_arm, *given, "--rung", rung, "--model", base, "--out", file)
    assert code == 0, err
    model = load_model(str(file))
    errors = {k: v["mae_deg"] for k, v in model.fitted.results["held_out"]["models"].items()}
    assert errors["fitted"] < min(errors["stock"], errors[ARM.name]) / 2, errors
    assert (model.format, model.fitted.rung, model.network.kind in out) == (2, rung, True)
    if base:
        assert model.servo.kp == load_model(base).servo.kp
        assert model.body == load_model(base).body
    assert cli("check", file)[0] == 0
    assert cli("report", file, "--out", tmp_path / "page.html")[0] == 0
    assert model.network.kind in (tmp_path / "page.html").read_text()


@pytest.mark.slow
def test_ctrl_c_keeps_the_network_so_far_and_one_seed_gives_one_result(worn_arm):
    def interrupt(stage, share):
        if stage.startswith("training") and share > 0.01:
            raise KeyboardInterrupt

    first, second = (
        api.fit(worn_arm, rig="so101", supply=12, rung="net", progress=interrupt) for _ in range(2)
    )
    assert (first.interrupted, first.mae_deg) == (True, None)
    assert any(first._model.network.joints["elbow_flex"].w3)
    assert first._model.network == second._model.network
