"""An actuator network under mjlab's own learned actuator. `make test-mjlab` runs these."""

import pytest

pytest.importorskip("mjlab", reason="needs the extra mjlab: run `make test-mjlab`")

import numpy as np
import torch
from made_up_networks import saved, servo_like, swings
from mjlab.actuator import LearnedMlpActuator
from mjlab.entity import EntityArticulationInfoCfg, EntityCfg
from mjlab.scene import Scene, SceneCfg
from mjlab.sim import MujocoCfg, Simulation, SimulationCfg

from so_bench.errors import BenchError
from so_bench.mjlab.network import network_actuators
from so_bench.model.plant import Plant, fitted_spec
from so_bench.rig.load import load_rig

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]  # Warp compiles on its first run

RIG = load_rig("so101")


@pytest.mark.parametrize(("timestep", "most_deg"), [(0.002, 0.001), (0.005, 0.15)])
def test_mjlab_moves_the_arm_as_the_shadow_does(tmp_path, timestep, most_deg):
    model = servo_like("torque", RIG.joint_names)
    actuators = network_actuators(saved(model, tmp_path), tmp_path / "nets", timestep=timestep)
    robot = EntityCfg(
        spec_fn=lambda: fitted_spec(RIG, model),
        articulation=EntityArticulationInfoCfg(actuators=actuators),
    )
    scene = Scene(SceneCfg(num_envs=2, entities={"arm": robot}), "cpu")
    sim = Simulation(2, SimulationCfg(mujoco=MujocoCfg(timestep=timestep)), scene.compile(), "cpu")
    scene.initialize(sim.mj_model, sim.model, sim.data)
    assert {type(each) for each in scene["arm"].actuators} == {LearnedMlpActuator}

    plants, apart = [Plant(RIG, model) for _ in range(2)], []
    for goal in swings(6, ticks=30):
        goals = np.array([goal, -goal])
        scene["arm"].set_joint_position_target(torch.tensor(goals, dtype=torch.float32))
        for _ in range(round(0.02 / timestep)):
            scene.write_data_to_sim()
            sim.step()
        for plant, own in zip(plants, goals, strict=True):
            plant.bank.command(own)
            plant.advance(0.02)
        apart.append(scene["arm"].data.joint_pos.numpy() - [each.position for each in plants])
    assert np.degrees(np.abs(apart).max()) < most_deg


@pytest.mark.parametrize(
    ("output", "timestep", "words"),
    [("delta", 0.002, "--rung net"), *(("torque", s, "timestep") for s in (0.004, 0.01, 0))],
)
def test_what_mjlab_cannot_run_is_refused(tmp_path, output, timestep, words):
    path = saved(servo_like(output, RIG.joint_names), tmp_path)
    with pytest.raises(BenchError, match=words):
        network_actuators(path, tmp_path, timestep=timestep)
