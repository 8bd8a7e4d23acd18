"""Step many arms in an mjlab environment, each with servos of its own, drawn at every reset.

python examples/mjlab_env.py ARM.xml [--model M] [--device cuda:0]
"""

import argparse

import mujoco
import torch
from mjlab.entity import EntityArticulationInfoCfg, EntityCfg
from mjlab.envs import ManagerBasedRlEnv, ManagerBasedRlEnvCfg, mdp
from mjlab.managers import ObservationGroupCfg, ObservationTermCfg, TerminationTermCfg
from mjlab.scene import SceneCfg

from so_bench.mjlab import ServoActuatorCfg, servo_event

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("mjcf", help="the robot, with a servo on every hinge")
parser.add_argument("--model", default="arm-sts3215-12v", help="a shipped model, or your fit")
parser.add_argument("--environments", type=int, default=64)
parser.add_argument("--device", default="cpu")
arguments = parser.parse_args()

servos = ServoActuatorCfg(target_names_expr=(".*",), servo_model=arguments.model)
arm = EntityCfg(
    spec_fn=lambda: servos.with_backlash(mujoco.MjSpec.from_file(arguments.mjcf)),
    articulation=EntityArticulationInfoCfg(actuators=(servos,)),
)
encoders = ObservationTermCfg(func=lambda env: env.scene["arm"].actuators[0].position)
config = ManagerBasedRlEnvCfg(
    scene=SceneCfg(num_envs=arguments.environments, entities={"arm": arm}),
    decimation=10,  # 50 goals a second, at mjlab's time step of 2 ms
    episode_length_s=4.0,
    actions={"goals": mdp.JointPositionActionCfg(entity_name="arm", actuator_names=(".*",))},
    observations={"actor": ObservationGroupCfg({"encoders": encoders})},
    terminations={"time_out": TerminationTermCfg(func=mdp.time_out, time_out=True)},
    seed=0,
)
config.events["servos"] = servo_event(randomize=1.0)

env = ManagerBasedRlEnv(config, arguments.device)
env.reset()
goals = torch.full(env.action_space.shape, 0.3, device=env.device)  # a policy's, in rad
for _ in range(30):
    observations, *_ = env.step(goals)
error_deg = (observations["actor"] - goals).abs().mean(dim=1).rad2deg()
print(f"The arms stop {error_deg.min():.2f} to {error_deg.max():.2f} degrees from their goals.")
