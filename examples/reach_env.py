"""A Gymnasium environment with your arm's model: bring the hand to a point.

python examples/reach_env.py MODEL SCENE.xml [--episodes N]
"""

import argparse
from typing import Any

import gymnasium
import mujoco
import numpy as np
from numpy.typing import NDArray

from so_bench.scene import Servos

Vector = NDArray[np.float32]

CONTROL_S = 0.02
EPISODE_STEPS = 100
REACH_RAD = 0.5  # how far goals, starts and targets lie from the zero pose


class ReachEnv(gymnasium.Env[Vector, Vector]):
    """An action is each servo's goal, from -1 to 1 of `REACH_RAD`. The reward is -distance in m.

    An observation is what the servos report, and then the target. `randomization` is the share of
    the model's ranges from which each episode draws its arm.
    """

    def __init__(self, model: str, scene: str, randomization: float = 1.0) -> None:
        self.servos = Servos(mujoco.MjSpec.from_file(scene), model)
        self._randomization, count = randomization, len(self.servos.joints)
        self._substeps = round(CONTROL_S / self.servos.model.opt.timestep)
        self._hand_m = self.servos.data.joint(self.servos.joints[-1]).xanchor  # a view
        self.action_space = gymnasium.spaces.Box(-1, 1, (count,))
        self.observation_space = gymnasium.spaces.Box(-100, 100, (2 * count + 3,))

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Vector, dict[str, Any]]:
        super().reset(seed=seed, options=options)
        servos, rng = self.servos, self.np_random
        servos.randomize(rng, self._randomization)
        mujoco.mj_resetData(servos.model, servos.data)
        solution, start = rng.uniform(-1, 1, (2, len(servos.joints)))
        servos.reset(solution * REACH_RAD)
        self._target_m, self._steps = self._hand_m.copy(), 0
        servos.reset(start * REACH_RAD)
        return self._observation(), {"solution": solution.astype(np.float32)}

    def step(self, action: Vector) -> tuple[Vector, float, bool, bool, dict[str, Any]]:
        self.servos.command(np.clip(action, -1, 1) * REACH_RAD)
        self.servos.step(self._substeps)
        self._steps += 1
        reward = -float(np.linalg.norm(self._hand_m - self._target_m))
        return self._observation(), reward, False, self._steps >= EPISODE_STEPS, {}

    def _observation(self) -> Vector:
        parts = (self.servos.encoder_position, self.servos.encoder_velocity, self._target_m)
        return np.concatenate(parts, dtype=np.float32)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a fitted model's file, or a shipped model's name")
    parser.add_argument("scene", help="an MJCF with one arm")
    parser.add_argument("--episodes", type=int, default=3)
    arguments = parser.parse_args()

    env = ReachEnv(arguments.model, arguments.scene)
    for episode in range(arguments.episodes):
        observation, info = env.reset(seed=episode)
        is_over = False
        while not is_over:
            action = info["solution"]  # Your policy goes here. This is exact for an ideal servo.
            observation, reward, terminated, truncated, _ = env.step(action)
            is_over = terminated or truncated
        print(f"episode {episode}: the hand ends {-1000 * reward:.1f} mm from the target")
