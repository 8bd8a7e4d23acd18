"""The mjlab actuator in the vendor's MJCF: its distance from `Servos`, and its cost beside BAM's.

make bench-mjlab [BENCH_ARGS="--model FILE"]
"""

import argparse
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import mujoco
import numpy as np
import torch
from bam.feetech.actuator import STS3215Actuator
from bam.mjlab import BamActuatorCfg
from mjlab.actuator import ActuatorCfg
from mjlab.entity import EntityArticulationInfoCfg, EntityCfg
from mjlab.scene import Scene, SceneCfg
from mjlab.sim import Simulation, SimulationCfg
from model_runs import DATA, NOT_JUDGED, print_table, verdict

from so_bench import api
from so_bench.arrays import Floats
from so_bench.mjlab import ServoActuatorCfg
from so_bench.model.parameters import load_model
from so_bench.model.servo import MAX_STEP_S
from so_bench.reading import RigOptions, read_cases
from so_bench.scene import Servos
from so_bench.state import LEROBOT_GAINS

MJCF = DATA / "vendor_model" / "SO101" / "so101_new_calib.xml"
RECORDINGS = DATA / "so101" / "validate"
JOINTS = ("shoulder_.*", "elbow_flex", "wrist_.*", "gripper")
ARM = slice(5)  # as in `mae_deg`, the gripper does not count
STEPS_A_GOAL = 10  # 50 Hz, the recordings' rate
SHARED_MODEL = "sts3215-12v"  # BAM's own fit, which both actuators can run


def vendor_spec() -> mujoco.MjSpec:
    return mujoco.MjSpec.from_file(str(MJCF))


class Arms:
    """One arm in each environment, at rest at `start_rad`."""

    def __init__(self, actuator: ActuatorCfg, start_rad: Floats, device: str) -> None:
        articulation = EntityArticulationInfoCfg(actuators=(actuator,))
        arm = EntityCfg(spec_fn=vendor_spec, articulation=articulation)
        self._scene = Scene(SceneCfg(num_envs=len(start_rad), entities={"arm": arm}), device)
        self._sim = Simulation(len(start_rad), SimulationCfg(), self._scene.compile(), device)
        self._scene.initialize(self._sim.mj_model, self._sim.model, self._sim.data)
        self._sim.expand_model_fields(("dof_frictionloss", "dof_damping"))
        self.arm = self._scene["arm"]
        self.arm.write_joint_position_to_sim(self._tensor(start_rad))
        self._sim.forward()

    def _tensor(self, angles: Floats) -> torch.Tensor:
        return torch.tensor(angles, dtype=torch.float32, device=self._sim.device)

    def follow(self, goals: Floats) -> tuple[float, float]:
        """Until the next goal. Returns the CPU seconds a step: of the actuator, and of it all."""
        self.arm.set_joint_position_target(self._tensor(goals))
        start_s, physics_s = time.process_time(), 0.0
        for _ in range(STEPS_A_GOAL):
            self._scene.write_data_to_sim()
            physics_s -= time.process_time()
            self._sim.step()
            physics_s += time.process_time()
            self._scene.update(MAX_STEP_S)
        total_s = time.process_time() - start_s
        return (total_s - physics_s) / STEPS_A_GOAL, total_s / STEPS_A_GOAL


def stretches(model: str, stretch_s: float) -> tuple[Floats, Floats]:
    """The goals and the readings, as (stretch, sample, joint). NaN readings pad short stretches."""
    cases = list(read_cases(RECORDINGS, load_model(model), RigOptions(rig="so101")))
    longest = max(len(case.recording.goal) for case in cases)
    size = min(round(stretch_s / MAX_STEP_S / STEPS_A_GOAL), longest)
    goals, readings = [], []
    for recording in (case.recording for case in cases):
        padding = ((0, -len(recording.goal) % size), (0, 0))
        goals.append(np.pad(recording.goal, padding, "edge"))
        readings.append(np.pad(recording.position, padding, constant_values=np.nan))
    shape = (-1, size, goals[0].shape[1])
    return np.concatenate(goals).reshape(shape), np.concatenate(readings).reshape(shape)


def agreement(model: str, stretch_s: float) -> int:
    goals, readings = stretches(model, stretch_s)
    arms = Arms(
        ServoActuatorCfg(target_names_expr=JOINTS, servo_model=model), readings[:, 0], "cpu"
    )
    servos = Servos(vendor_spec(), model)
    batched, alone = np.empty_like(goals), np.empty_like(goals)
    for sample in range(goals.shape[1]):
        batched[:, sample] = arms.arm.actuators[0].position
        arms.follow(goals[:, sample])
    for stretch in range(len(goals)):
        mujoco.mj_resetData(servos.model, servos.data)
        servos.reset(readings[stretch, 0])
        for sample, goal in enumerate(goals[stretch]):
            alone[stretch, sample] = servos.position
            servos.command(goal)
            servos.step(STEPS_A_GOAL)
    is_recorded = np.isfinite(readings).all(axis=2)
    pairs = {
        "mjlab from Servos": batched - alone,
        "mjlab from the real arm": batched - readings,
        "Servos from the real arm": alone - readings,
    }
    apart = {name: np.degrees(np.abs(rad[is_recorded][:, ARM])) for name, rad in pairs.items()}
    print(f"{Path(model).name}, {len(goals)} stretches of up to {stretch_s:g} s")
    print_table(
        ("Degrees", "Mean", "99.9 %", "Most"),
        [
            (name, *(f"{each:.4f}" for each in (deg.mean(), np.quantile(deg, 0.999), deg.max())))
            for name, deg in apart.items()
        ],
    )
    return verdict("within 0.05° of Servos", apart["mjlab from Servos"].mean() <= 0.05)


def speed(environments: int, turns: int) -> int:
    """The two take turns, goal by goal, so that the machine's other work affects both alike."""
    goals, readings = (each[:environments] for each in stretches(SHARED_MODEL, 2.0))
    goals, start_rad = np.resize(goals, (environments, *goals.shape[1:])), readings[:, 0]
    start_rad = np.resize(start_rad, (environments, start_rad.shape[1]))
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "m6.json")
        api.export(SHARED_MODEL, "bam", file)
        supply_v = load_model(SHARED_MODEL).supply_v
        actuators = {
            "BAM": BamActuatorCfg(
                target_names_expr=JOINTS, json_path=str(file), vin=supply_v, kp_fw=LEROBOT_GAINS[0]
            ),
            "so_bench": ServoActuatorCfg(target_names_expr=JOINTS, servo_model=SHARED_MODEL),
        }
        arms = {name: Arms(each, start_rad, "cpu") for name, each in actuators.items()}
    # BAM 1.0.2 gives this servo a first setpoint only when it loads a log, and fails without one.
    STS3215Actuator.q_target_smooth = arms["BAM"].arm.data.joint_pos.clone()
    costs = [[each.follow(goals[:, k]) for each in arms.values()] for k in range(turns + 1)]
    theirs, ours = costs_ms = 1e3 * np.median(costs[1:], axis=0)  # the first loads the kernels
    print_table(
        (f"CPU ms a step, {environments} environments", "Actuator", "With the physics"),
        [(name, f"{ms[0]:.3f}", f"{ms[1]:.2f}") for name, ms in zip(arms, costs_ms, strict=True)],
    )
    bam_rad, our_rad = (each.arm.data.joint_pos for each in arms.values())
    print(f"The two end {(bam_rad - our_rad).abs().mean().rad2deg():.2f}° apart on average.")
    return verdict("at least as fast as BAM's", bool((ours <= theirs).all()))


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="arm-sts3215-12v", help="for the distance from Servos")
    parser.add_argument("--stretch", type=float, default=10, help="seconds, one an environment")
    parser.add_argument("--environments", type=int, default=256, help="for the cost")
    given = parser.parse_args(argv)
    if not (RECORDINGS.exists() and MJCF.exists()):
        print(f"{RECORDINGS} or {MJCF} is missing; set SO_BENCH_DATA", file=sys.stderr)
        return NOT_JUDGED
    torch.set_num_threads(1)  # as Warp on a CPU; idle threads would count as CPU time
    return max(speed(given.environments, turns=50), agreement(given.model, given.stretch))


if __name__ == "__main__":
    sys.exit(main())
