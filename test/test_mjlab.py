"""The mjlab actuator against the CPU law. `make test-mjlab` runs these."""

import json
import runpy
from pathlib import Path

import pytest

pytest.importorskip("mjlab", reason="needs the extra mjlab: run `make test-mjlab`")

import mujoco
import numpy as np
import torch
import tyro
import warp
from mjlab import TYRO_FLAGS
from mjlab.entity import EntityArticulationInfoCfg, EntityCfg
from mjlab.envs import ManagerBasedRlEnv, ManagerBasedRlEnvCfg, mdp
from mjlab.scene import SceneCfg
from mjlab.sim import MujocoCfg, SimulationCfg

from so_bench.errors import BenchError
from so_bench.mjlab import ServoActuatorCfg, law, servo_event
from so_bench.model.servo import PARAMETERS
from so_bench.scene import Servos

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]  # Warp compiles on its first run

# In degrees, with defaults and a patched actuator that must not reach the servos. The tip can
# touch the floor, and the gripper its limit.
ARM = """<mujoco>
  <default>
    <joint axis="0 1 0" damping="2" frictionloss="0.4" actuatorfrcrange="-0.1 0.1"/>
    <position kp="50" gear="2" ctrlrange="-0.1 0.1" forcerange="-0.2 0.2"/>
    <geom contype="0" conaffinity="0" type="capsule" size="0.01"/>
  </default>
  <worldbody>
    <body name="base">
      <geom name="floor" type="box" size="1 1 0.1" pos="0 0 -0.22"/>
      <body name="upper_arm">
        <joint name="{0}shoulder_lift"/><geom fromto="0 0 0 0.12 0 0" mass="0.2"/>
        <body name="lower_arm" pos="0.12 0 0">
          <joint name="{0}elbow_flex"/><geom fromto="0 0 0 0.12 0 0" mass="0.2"/>
          <geom name="tip" type="sphere" pos="0.12 0 0" mass="0.1"/>
          <body name="jaw" pos="0.12 0 0">
            <joint name="{0}gripper" range="-10 20"/><geom fromto="0 0 0 0 0 0.04" mass="0.02"/>
          </body>
        </body>
      </body>
    </body>
  </worldbody>
  <contact><pair geom1="tip" geom2="floor" condim="1"/></contact>
  <actuator>
    <position name="jaw" joint="{0}gripper" delay="0.01" nsample="8"/>
    <position joint="{0}shoulder_lift" timeconst="0.01"/>
  </actuator>
  <sensor><actuatorfrc name="grip" actuator="jaw"/></sensor>
  <keyframe><key name="raised" qpos="-0.3 0.2 0.1" ctrl="0 0"/></keyframe>
</mujoco>"""
DOOR = """<mujoco><worldbody><body name="frame"><body name="door">
  <joint name="hinge" frictionloss="0.1"/><geom size="0.1" contype="0" conaffinity="0"/>
</body></body></worldbody></mujoco>"""
JOINTS = ("shoulder_lift", "elbow_flex", "gripper")
EVERY_TERM = {
    "armature": 0.02,
    "command_delay": 0.0133,
    "release_delay": 0.0045,
    "read_delay": 0.003,
    "backlash": 0.0,
    "max_velocity": 3.0,
    "max_torque": 1.9,
    "kt": 2.2,
    "resistance": 4.5,
    "error_gain_ratio": 1.1,
    "supply_resistance": 4.0,
    "coast_braking": 0.4,
    "current_per_volt": 0.25,
    "derivative_ratio": 0.6,
    "dead_band_ratio": 2.5,
    "startup_ratio": 1.4,
    "friction_base": 0.06,
    "friction_viscous": 0.05,
    "friction_stribeck": 0.05,
    "load_friction_motor": 0.1,
    "load_friction_external": 0.2,
    "load_friction_motor_stribeck": 0.1,
    "load_friction_external_stribeck": 0.15,
    "load_friction_motor_quad": 0.8,
    "load_friction_external_quad": 0.2,
    "dtheta_stribeck": 0.5,
    "alpha": 1.5,
}
OFF = np.nan
# Goals in rad, and for how many steps. They reverse, press, let go, and overtake each other.
MOTION = [
    ((-0.3, 0.2, 0.6), 110),
    ((0.8, 0.3, -0.1), 190),
    ((-0.2, OFF, 0.1), 2),
    ((OFF, 0.1, 0.15), 3),
    ((0.1, -0.3, OFF), 120),
    ((OFF, OFF, 0.1), 60),
    ((0.2, 0.0, 0.12), 60),
]
GOALS = np.concatenate([[goals] * steps for goals, steps in MOTION])
SAME_DEG = 0.002  # on average; mjlab is in single precision


def spec_of(prefix=""):
    return mujoco.MjSpec.from_string(ARM.format(prefix))


def model_file(folder, body=None, **changes):
    servo = EVERY_TERM | changes
    joints = {"elbow_flex": servo | {"kt": 1.8, "command_delay": 0.006, "friction_base": 0.1}}
    content = {"name": "every_term", "law": "firmware", "supply_v": 12, "servo": servo}
    path = folder / "model.json"
    path.write_text(json.dumps(content | {"joints": joints, "body": body or {}}))
    return path


def config_of(spec, *actuators, count=2, step_s=0.002, randomize=0.0, **entity):
    articulation = EntityArticulationInfoCfg(actuators=actuators)
    arm = EntityCfg(spec_fn=spec.copy, articulation=articulation, **entity)
    # Another entity comes first, so that no address in the scene is the arm's own.
    other = EntityCfg(spec_fn=lambda: mujoco.MjSpec.from_string(DOOR))
    config = ManagerBasedRlEnvCfg(
        scene=SceneCfg(num_envs=count, entities={"other": other, "arm": arm}),
        sim=SimulationCfg(mujoco=MujocoCfg(timestep=step_s, integrator="euler")),
        decimation=1,
        episode_length_s=100,
        actions={"goals": mdp.JointPositionActionCfg(entity_name="arm", actuator_names=(".*",))},
        seed=1,
    )
    config.events["servos"] = servo_event(randomize)
    return config


def started(config):
    env = ManagerBasedRlEnv(config, "cpu")
    env.reset()
    return env


def servos_cfg(**options):
    return ServoActuatorCfg(target_names_expr=(".*",), **options)


def in_mjlab(env, goals):
    """Position, load and current after each step, as (step, signal, environment, joint)."""
    arm, signals = env.scene["arm"], []
    ids = torch.cat([each.target_ids for each in arm.actuators])
    for goal in torch.tensor(goals, dtype=torch.float32):
        arm.set_joint_position_target(goal, ids)
        env.scene.write_data_to_sim()
        env.sim.step()
        env.scene.update(env.physics_dt)
        readings = [torch.stack((a.position, a.load, a.current)) for a in arm.actuators]
        signals.append(torch.cat(readings, dim=-1).numpy())
    return np.array(signals)


def on_cpu(servos, goals):
    signals = []
    for goal in goals:
        servos.command(goal)
        servos.step()
        signals.append((servos.position, servos.load, servos.current))
    return np.array(signals)


def apart_deg(one, other):
    return np.degrees(np.abs(one[:, 0] - other[:, 0]).mean())


def assert_same(batched, alone):
    assert np.ptp(alone[:, 0], axis=0).min() > 0.1, "a joint hardly moved"
    assert apart_deg(batched, alone) < SAME_DEG
    assert np.array_equal(np.isnan(batched), np.isnan(alone))
    assert np.nan_to_num(np.abs(batched - alone))[:, 1:].mean() < 2e-4  # duty, and A


def assert_same_in_both(spec, servo_model, step_s=0.002, prefix="", **options):
    cfg = servos_cfg(servo_model=servo_model, **options)
    env = started(config_of(cfg.with_backlash(spec), cfg, step_s=step_s))
    spec.option.timestep = step_s
    servos = Servos(spec, servo_model, joints=[prefix + name for name in JOINTS], **options)
    goals = np.stack((GOALS, -0.5 * GOALS), axis=1)
    batched = in_mjlab(env, goals)
    for k in range(2):
        mujoco.mj_resetData(servos.model, servos.data)
        servos.reset()
        assert_same(batched[:, :, k], on_cpu(servos, goals[:, k]))


@pytest.mark.filterwarnings("ignore:the shadow is extrapolated")
@pytest.mark.parametrize(
    ("changes", "options"),
    [
        ({}, {}),
        ({"release_delay": 0.03, "command_delay": 0.0}, {"step_s": 0.005}),
        ({"backlash": 0.02}, {}),
        ({}, {"gains": (24, 8, 10), "supply_v": 9, "torque_limit": 700}),
        ({}, {"acceleration": 50, "goal_velocity": 900}),
    ],
    ids=["usual", "late release and long steps", "backlash", "gains and supply", "ramp"],
)
def test_every_term_gives_the_numbers_of_the_cpu_law(tmp_path, changes, options):
    assert_same_in_both(spec_of(), model_file(tmp_path, **changes), **options)


def test_that_comparison_would_notice_any_term_that_differs(tmp_path):
    assert {*EVERY_TERM, "kp", "kv"} == set(PARAMETERS)

    def motion(**changes):
        return on_cpu(Servos(spec_of(), model_file(tmp_path, **changes), joints=JOINTS), GOALS)

    usual = motion()
    apart = {k: apart_deg(usual, motion(**{k: v / 2 or 0.01})) for k, v in EVERY_TERM.items()}
    assert not {name: deg for name, deg in apart.items() if deg < 2 * SAME_DEG}


def test_that_motion_presses_on_the_floor_and_on_a_limit(tmp_path):
    servos, kinds = Servos(spec_of(), model_file(tmp_path), joints=JOINTS), set()
    for goal in GOALS:
        on_cpu(servos, [goal])
        kinds.update(mujoco.mjtConstraint(kind).name for kind in servos.data.efc_type)
    assert {"mjCNSTR_LIMIT_JOINT", "mjCNSTR_CONTACT_FRICTIONLESS"} <= kinds


@pytest.mark.parametrize("name", ["stock", "sts3215-7v4"])
def test_so_do_the_other_laws(name):
    assert_same_in_both(spec_of(), name)


@pytest.mark.parametrize("prefix", ["left_", "left/"])
def test_prefixed_joints_keep_their_own_fit_and_links(tmp_path, prefix):
    body = {"link_mass": {"lower_arm": 1.5}, "zero_rad": {"elbow_flex": 0.2}}
    cfg = servos_cfg(servo_model=model_file(tmp_path, body), fitted_links=True)
    env = started(config_of(spec_of(prefix), cfg))
    servos = Servos(spec_of(), cfg.servo_model, joints=JOINTS, fitted_links=True)
    servos.reset([0, 0, 0])
    assert env.sim.mj_model.body("arm/lower_arm").mass == pytest.approx(0.45)
    assert_same(in_mjlab(env, GOALS)[:, :, 0], on_cpu(servos, GOALS))


def test_joints_may_be_shared_among_several_actuators(tmp_path):
    file = model_file(tmp_path)
    groups = [ServoActuatorCfg(target_names_expr=(name,), servo_model=file) for name in JOINTS]
    env = started(config_of(spec_of(), *groups, sort_actuators=True))
    alone = on_cpu(Servos(spec_of(), file, joints=JOINTS), GOALS)
    assert_same(in_mjlab(env, GOALS)[:, :, 0], alone)


def test_a_reset_starts_one_environment_over_and_leaves_the_others_alone(tmp_path):
    file = model_file(tmp_path)
    env = started(config_of(spec_of(), servos_cfg(servo_model=file)))
    before = in_mjlab(env, GOALS[:113])  # goals are on their way, and the D window is open
    env.reset(env_ids=torch.tensor([0]))
    start = torch.tensor([[-0.2, 0.4, 0.0]])
    env.scene["arm"].write_joint_position_to_sim(start, env_ids=torch.tensor([0]))
    env.sim.forward()
    after = in_mjlab(env, GOALS[113:])
    servos = Servos(spec_of(), file, joints=JOINTS)
    assert_same(np.concatenate((before, after))[:, :, 1], on_cpu(servos, GOALS))
    mujoco.mj_resetData(servos.model, servos.data)
    servos.reset(start[0].numpy())
    assert_same(after[:, :, 0], on_cpu(servos, GOALS[113:]))


def drawn(env):
    """What a draw changes, as (environment, joint), by name."""
    model, arm = env.sim.model, env.scene["arm"]
    dofs, links = arm.indexing.joint_v_adr, arm.indexing.body_ids[-3:]
    values = {name: arm.actuators[0].parameters[name] for name in PARAMETERS} | {
        "dof_armature": model.dof_armature[:, dofs],
        "dof_damping": model.dof_damping[:, dofs],
        "mass": model.body_mass[:, links],
        "inertia": model.body_inertia[:, links, 0],
    }
    return {name: each.numpy().copy() for name, each in values.items()}


@pytest.mark.parametrize(("name", "scale"), [("arm-sts3215-12v", 1.0), ("stock", 0.5)])
def test_draws_have_the_distribution_of_those_on_the_cpu(name, scale):
    count, rng = 2000, np.random.default_rng(0)
    env = started(config_of(spec_of(), servos_cfg(servo_model=name), count=count, randomize=scale))
    env.reset()  # a second draw is around the nominal too
    servos, rows = Servos(spec_of(), name, joints=JOINTS), []
    for _ in range(count):
        servos.randomize(rng, scale)
        model, records = servos.model, servos._bank.servos
        mechanics = model.dof_armature, model.dof_damping, model.body_mass, model.body_inertia[:, 0]
        rows.append([*(records[k].copy() for k in PARAMETERS), *(m[-3:].copy() for m in mechanics)])
    for (key, batched), alone in zip(drawn(env).items(), np.swapaxes(rows, 0, 1), strict=True):
        ours, theirs = np.quantile(
            [batched, alone], [0.05, 0.25, 0.5, 0.75, 0.95], axis=1
        ).T.swapaxes(0, 1)
        assert ours == pytest.approx(theirs, rel=1e-6, abs=0.07 * np.ptp(alone, axis=0).max()), key


def test_a_draw_changes_only_the_environments_that_reset_and_they_move_by_it(tmp_path):
    cfg = servos_cfg(servo_model=model_file(tmp_path))
    env = started(config_of(spec_of(), cfg, randomize=1.0))
    before = drawn(env)
    env.reset(env_ids=torch.tensor([1]))
    after = drawn(env)
    assert all(np.array_equal(before[name][0], after[name][0]) for name in before)
    assert (before["kt"][1] != after["kt"][1]).all()

    joints = {j: {k: float(after[k][1, n]) for k in PARAMETERS} for n, j in enumerate(JOINTS)}
    content = json.loads(cfg.servo_model.read_text()) | {"joints": joints}
    cfg.servo_model.write_text(json.dumps(content))
    servos = Servos(spec_of(), cfg.servo_model, joints=JOINTS)
    factors = after["mass"][1] / servos.model.body_mass[-3:]
    servos.model.body_mass[-3:] *= factors
    servos.model.body_inertia[-3:] *= factors[:, None]
    mujoco.mj_setConst(servos.model, mujoco.MjData(servos.model))
    servos.reset()
    assert_same(in_mjlab(env, GOALS)[:, :, 1], on_cpu(servos, GOALS))


def test_backlash_hinges_are_added_with_the_keyframes_kept_and_are_not_driven(tmp_path):
    cfg = servos_cfg(servo_model=model_file(tmp_path, backlash=0.02))
    own_key = EntityCfg.InitialStateCfg(joint_pos=None)
    arm = (
        config_of(cfg.with_backlash(spec_of()), cfg, init_state=own_key)
        .scene.entities["arm"]
        .build()
    )
    model = arm.compile()
    assert arm.actuators[0].target_names == list(JOINTS)
    assert model.key_qpos[0] == pytest.approx([-0.3, 0, 0.2, 0, 0.1, 0])
    assert model.joint("gripper_backlash").range == pytest.approx([-0.01, 0.01])
    with pytest.warns(UserWarning, match="runs without its model's backlash.*with_backlash"):
        config_of(spec_of(), cfg).scene.entities["arm"].build()


def test_an_environment_without_the_event_says_so():
    config = config_of(spec_of(), servos_cfg())
    del config.events["servos"]
    with pytest.raises(BenchError, match=r"add `servo_event\(\)`"):
        started(config)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"armature": 0.01}, "comes from the servo model"),
        ({"transmission_type": "site"}, "drives a joint"),
        ({"servo_model": "sts3215-7v"}, "sts3215-7v4"),
        ({"acceleration": 300}, "0 to 254"),
    ],
)
def test_a_wrong_option_is_named(options, message):
    with pytest.raises(BenchError, match=message):
        config_of(spec_of(), servos_cfg(**options)).scene.entities["arm"].build()


def test_a_share_beyond_the_ranges_is_refused():
    with pytest.raises(BenchError, match="from 0 to 1"):
        servo_event(randomize=30)


def test_a_hinge_with_two_actuators_is_refused():
    spec = spec_of()
    spec.delete(spec.keys[0])
    spec.add_actuator(target="gripper", trntype=mujoco.mjtTrn.mjTRN_JOINT)
    with pytest.raises(BenchError, match="gripper has 2 actuators"):
        config_of(spec, servos_cfg()).scene.entities["arm"].build()


def test_mjlabs_command_line_can_set_the_options():
    arguments = ["--servo-model", "mine.json", "--supply-v", "9", "--gains", "(32,0,32)"]
    cfg = tyro.cli(ServoActuatorCfg, args=arguments, default=servos_cfg(), config=TYRO_FLAGS)
    assert cfg == servos_cfg(servo_model="mine.json", supply_v=9, gains=(32, 0, 32))


def test_steps_and_resets_read_nothing_back_and_do_not_loop_over_environments():
    class Calls(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, func, types, args=(), kwargs=None):
            calls[-1].append(func.__name__)
            return func(*args, **kwargs or {})

    calls = []
    for count in (2, 5):
        env = started(config_of(spec_of(), servos_cfg(), count=count, randomize=1.0))
        actuator, env_ids = env.scene["arm"].actuators[0], torch.arange(count)
        calls.append([])
        with Calls():
            env.scene.write_data_to_sim()
            env.scene.update(env.physics_dt)
            assert actuator.position.shape == (count, len(JOINTS))
            actuator.reset(env_ids)
            actuator.randomize(env_ids, 1.0)
    assert calls[0] == calls[1]
    assert "uniform_" in calls[0]
    reading = {"item", "tolist", "cpu", "numpy", "nonzero", "__bool__", "__float__", "__int__"}
    assert not reading & set(calls[0])


def test_the_kernel_compiles_for_a_gpu(tmp_path):
    warp.compile_aot_module(law, arch=86, module_dir=tmp_path, use_ptx=True)
    assert ".entry drive_" in next(tmp_path.rglob("*.ptx")).read_text()


def test_the_example(tmp_path, monkeypatch):
    (tmp_path / "arm.xml").write_text(ARM.format(""))
    monkeypatch.setattr("sys.argv", ["", str(tmp_path / "arm.xml"), "--environments=4"])
    result = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "mjlab_env.py"))
    assert len(result["error_deg"].unique()) == 4
    assert result["observations"]["actor"].min() > 0.1
