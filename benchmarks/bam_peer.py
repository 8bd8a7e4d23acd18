"""BAM's side of the model's benchmarks. It runs in the peers' Python, and prints one JSON value."""

import contextlib
import json
import os
import runpy
import signal
import sys
import time
import types
from pathlib import Path
from typing import Any

import numpy as np
from bam.model import load_model_from_dict


def fit(logs: str, cpu_s: str) -> list[dict[str, Any]]:
    """`python -m bam.fit` with M6. Returns its best after each of the CPU times in `cpu_s`."""
    due_s, started_s = [float(each) for each in cpu_s.split(",")], time.perf_counter()
    output, found = Path(logs).with_suffix(".json"), []

    def look(*_: object) -> None:
        if time.process_time() < due_s[len(found)]:
            return
        with contextlib.suppress(OSError, ValueError):  # it may be in the middle of writing
            if parameters := json.loads(output.read_text()):
                cost = {"cpu_s": time.process_time(), "wall_s": time.perf_counter() - started_s}
                found.append({"parameters": parameters, **cost})
        if len(found) == len(due_s):
            signal.setitimer(signal.ITIMER_PROF, 0)
            raise SystemExit

    signal.signal(signal.SIGPROF, look)
    signal.setitimer(signal.ITIMER_PROF, 0.2, 0.2)
    # An upload client that bam.fit imports, and uses only with --wandb.
    sys.modules["wandb"] = types.ModuleType("wandb")
    sys.argv[1:] = ["--logdir", logs, "--output", str(output)]
    sys.argv += ["--actuator", "sts3215", "--model", "m6"]
    with contextlib.suppress(SystemExit):
        runpy.run_module("bam.fit", run_name="__main__")
    return found


def score(logs: str, parameters: str) -> float:
    """The mean absolute error in degrees, as bam.fit itself computes it."""
    from bam.logs import Logs
    from bam.simulate import Simulator

    batch, model = Logs(logs).make_batch(), load_model_from_dict(json.loads(parameters))
    simulated = Simulator(model).rollout_log(batch, simulate_control=True)[0]
    measured = [entry["position"] for entry in batch["entries"]]
    return float(np.degrees(np.abs(np.subtract(simulated, measured)).mean()))


def follow(task_file: str) -> dict[str, Any]:
    """`MujocoController` and `mj_step`, through a goal for each step. The quickest of the runs."""
    import mujoco
    from bam.mujoco import MujocoController

    task, runs = json.loads(Path(task_file).read_text()), []
    goals = np.array(task["goals"])
    for _ in range(task["runs"]):
        servo = load_model_from_dict(task["parameters"])
        servo.actuator.kp, servo.actuator.vin = task["p"], task["supply_v"]
        servo.actuator.q_target_smooth = goals[0].copy()
        model = mujoco.MjModel.from_xml_string(task["mjcf"])
        data = mujoco.MjData(model)
        controller = MujocoController(servo, task["joints"], model, data)
        data.qpos[:] = goals[0]
        mujoco.mj_forward(model, data)
        positions, cpu_s, wall_s = np.empty_like(goals), time.process_time(), time.perf_counter()
        for k, goal in enumerate(goals):
            controller.q_target = goal
            controller.update()
            mujoco.mj_step(model, data)
            positions[k] = data.qpos
        runs.append((time.process_time() - cpu_s, time.perf_counter() - wall_s))
    cpu_s, wall_s = min(runs)
    return {"cpu_s": cpu_s, "wall_s": wall_s, "positions": positions.tolist()}


if __name__ == "__main__":
    with Path(os.devnull).open("w") as quiet, contextlib.redirect_stdout(quiet):
        answer = {"fit": fit, "follow": follow, "score": score}[sys.argv[1]](*sys.argv[2:])
    print(json.dumps(answer))
