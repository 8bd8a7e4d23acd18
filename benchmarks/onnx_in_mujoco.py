"""How far off a learned model is when its ONNX file drives the vendor's MJCF in plain MuJoCo.

python benchmarks/onnx_in_mujoco.py FILE.onnx [RECORDINGS] [--mjcf FILE]

FILE.onnx is an actuator network or a delta on `stock`, and RECORDINGS by default so101/validate.
so_bench only reads the recordings. No reading but the first reaches the simulation.
"""

import argparse
import json
import sys
from pathlib import Path

import mujoco
import numpy as np
import onnxruntime
from model_runs import DATA, NOT_JUDGED, verdict

from so_bench import api
from so_bench.arrays import Floats

ARM = slice(5)  # as in `mae_deg`, the gripper does not count


def play(file: Path, model: mujoco.MjModel, start: Floats, goals: Floats) -> Floats:
    """The angles before each step, for a goal a step. This changes `model` for a torque."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # the network is too small to share out
    session = onnxruntime.InferenceSession(file, options)
    facts = {k: json.loads(v) for k, v in session.get_modelmeta().custom_metadata_map.items()}
    assert facts["joints"] == [model.joint(k).name for k in range(model.njnt)]
    is_delta, step_s = session.get_outputs()[0].name == "delta", model.opt.timestep
    if is_delta:
        model.actuator_ctrllimited = False
    else:
        model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_ACTUATION
        model.dof_armature, model.dof_damping = facts["armature"], facts["damping"]
        model.dof_frictionloss, most_nm = facts["frictionloss"], np.array(facts["max_torque"])
        mujoco.mj_setConst(model, mujoco.MjData(model))

    data, angles = mujoco.MjData(model), np.empty_like(goals)
    data.qpos = start
    stride, samples = round(facts["lag_s"] / step_s), session.get_inputs()[0].shape[2]
    past = np.zeros((2, 1, model.nv, (samples - 1) * stride + 1), dtype=np.float32)
    past[0, 0] = (goals[0] - start)[:, None]
    inputs = {"error": past[0, ..., ::stride], "velocity": past[1, ..., ::stride]}
    if is_delta:
        inputs["travel"] = np.zeros((1, model.nv, 1), dtype=np.float32)
        travel, most_rad = inputs["travel"][0, :, 0], facts["travel_rad"]
    for k, goal in enumerate(goals):
        angles[k], past[..., 1:] = data.qpos, past[..., :-1]
        past[:, 0, :, 0] = goal - data.qpos, data.qvel
        if is_delta:
            travel[:] = (travel + data.qvel * step_s).clip(-most_rad, most_rad)
            data.ctrl = goal + session.run(None, inputs)[0][0]
        else:
            data.qfrc_applied = session.run(None, inputs)[0][0].clip(-most_nm, most_nm)
        mujoco.mj_step(model, data)
    return angles


def error_deg(file: Path, model: mujoco.MjModel, recording: api.Recording) -> float:
    """A sample's goal acts from its time on, rounded to the simulation's steps."""
    steps = np.rint(recording.time_s / model.opt.timestep).astype(int)
    goals = recording.goal[np.searchsorted(steps, np.arange(steps[-1] + 1), side="right") - 1]
    errors = np.abs(play(file, model, recording.position[0], goals)[steps] - recording.position)
    return float(np.degrees(errors[1:, ARM].mean(axis=0, where=recording.valid[1:, ARM]).mean()))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("recordings", nargs="?", type=Path, default=DATA / "so101/validate")
    parser.add_argument(
        "--mjcf", type=Path, default=DATA / "vendor_model/SO101/so101_new_calib.xml"
    )
    given = parser.parse_args()
    if not (given.recordings.exists() and given.mjcf.exists()):
        print(f"{given.recordings} or {given.mjcf} is missing; set SO_BENCH_DATA", file=sys.stderr)
        return NOT_JUDGED
    model = mujoco.MjModel.from_xml_path(str(given.mjcf))
    errors = [
        error_deg(given.file, model, each) for each in api.read(given.recordings, rig="so101")
    ]
    print(f"MuJoCo {mujoco.__version__}, {len(errors)} recordings: {np.mean(errors):.3f}°")
    return verdict("it is at most 0.30° off", np.mean(errors) <= 0.30)


if __name__ == "__main__":
    sys.exit(main())
