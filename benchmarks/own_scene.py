"""How much of a fit survives in the vendor's MJCF, and what `Servos` costs there.

python benchmarks/own_scene.py MODEL [RECORDINGS] [--mjcf FILE] [--no-contacts]

MODEL is a fit on so101/train, and RECORDINGS by default so101/validate. Each recording is played
from its first reading, and no later reading reaches a simulation.
"""

import argparse
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import mujoco
import numpy as np
from model_runs import DATA, NOT_JUDGED, print_table, verdict

from so_bench import api
from so_bench.arrays import Floats
from so_bench.model.parameters import load_model
from so_bench.reading import RigOptions, read_cases
from so_bench.recording.recording import Recording
from so_bench.scene import Servos

VENDOR = DATA / "vendor_model" / "SO101"
VALIDATE = DATA / "so101" / "validate"
ARM = slice(5)  # as in `mae_deg`, the gripper does not count
STEPS_A_GOAL = 10


def error_deg(
    recording: Recording, step_s: float, advance: Callable[[Floats, int], Floats]
) -> float:
    """`advance(goal, steps)` gives the angles. Times are rounded to the scene's steps."""
    commands, start_ns = recording.commands, recording.time_ns[0]
    goal_steps = np.rint((commands.time_ns - start_ns) / 1e9 / step_s).astype(int)
    read_steps = np.rint(recording.time_s / step_s).astype(int)
    steps = np.union1d(goal_steps[goal_steps > 0], read_steps)
    latest = np.searchsorted(goal_steps, steps, side="right") - 1
    goals = np.where(latest[:, None] < 0, recording.position[0], commands.goal[latest])
    angles = np.array([recording.position[0], *map(advance, goals, np.diff(steps).tolist())])
    errors = np.abs(angles[np.searchsorted(steps, read_steps)] - recording.position)
    return float(
        np.degrees(np.mean(errors[1:, ARM], axis=0, where=recording.valid[1:, ARM]).mean())
    )


def in_plain_mujoco(model: mujoco.MjModel, recording: Recording) -> float:
    """Nothing of so_bench runs here: set `ctrl`, call `mj_step`, read `qpos`."""
    data = mujoco.MjData(model)
    data.qpos[:] = recording.position[0]

    def advance(goal: Floats, steps: int) -> Floats:
        data.ctrl[:] = goal
        mujoco.mj_step(model, data, steps)
        return np.array(data.qpos)

    return error_deg(recording, model.opt.timestep, advance)


def with_servos(servos: Servos, recording: Recording) -> float:
    mujoco.mj_resetData(servos.model, servos.data)
    servos.reset(recording.position[0])

    def advance(goal: Floats, steps: int) -> Floats:
        servos.command(goal)
        servos.step(steps)
        return servos.position

    return error_deg(recording, servos.model.opt.timestep, advance)


def step_costs_us(file: Path, model_file: str, goals: Floats) -> tuple[float, float]:
    """Of the scene as it is, and with `Servos`: the best of seven turns each, one call a step."""
    model, servos = mujoco.MjModel.from_xml_path(str(file)), Servos(spec_of(file), model_file)
    data = mujoco.MjData(model)

    def bare() -> None:
        for goal in goals:
            data.ctrl[:] = goal
            for _ in range(STEPS_A_GOAL):
                mujoco.mj_step(model, data)

    def ours() -> None:
        for goal in goals:
            servos.command(goal)
            for _ in range(STEPS_A_GOAL):
                servos.step()

    def cost_us(run: Callable[[], None]) -> float:
        start_s = time.process_time()
        run()
        return (time.process_time() - start_s) / len(goals) / STEPS_A_GOAL * 1e6

    bare_us, ours_us = np.min([(cost_us(bare), cost_us(ours)) for _ in range(7)], axis=0)
    return bare_us, ours_us


def spec_of(file: Path) -> mujoco.MjSpec:
    return mujoco.MjSpec.from_file(str(file))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("recordings", nargs="?", type=Path, default=VALIDATE)
    parser.add_argument("--mjcf", type=Path, default=VENDOR / "so101_new_calib.xml")
    parser.add_argument("--no-contacts", action="store_true", help="while measuring the errors")
    given = parser.parse_args()
    if not (given.recordings.exists() and given.mjcf.exists()):
        print(f"{given.recordings} or {given.mjcf} is missing; set SO_BENCH_DATA", file=sys.stderr)
        return NOT_JUDGED
    cases = read_cases(given.recordings, load_model(given.model), RigOptions(rig="so101"))
    recordings = [case.recording for case in cases]

    disabled = int(mujoco.mjtDisableBit.mjDSBL_CONTACT) * given.no_contacts

    def plain(file: Path) -> float:
        model = mujoco.MjModel.from_xml_path(str(file))
        model.opt.disableflags |= disabled
        return float(np.mean([in_plain_mujoco(model, each) for each in recordings]))

    def full(**options: bool) -> float:
        servos = Servos(spec_of(given.mjcf), given.model, **options)
        servos.model.opt.disableflags |= disabled
        return float(np.mean([with_servos(servos, each) for each in recordings]))

    with tempfile.TemporaryDirectory() as folder:
        patched, boxes = Path(folder, "patched.xml"), Path(folder, "boxes.xml")
        api.export(given.model, "mjcf", patched, into=given.mjcf)
        api.export(given.model, "mjcf", boxes)
        errors = {
            "shadow": api.replay(given.recordings, model=given.model, rig="so101").mae_deg,
            "Servos": full(),
            "Servos, fitted_links": full(fitted_links=True),
            "patched": plain(patched),
            "exported without --into": plain(boxes),
            "unpatched": plain(given.mjcf),
        }
    print(f"MuJoCo {mujoco.__version__}, {given.mjcf.name}, {len(recordings)} recordings")
    print_table(["", "mae_deg"], [[name, f"{error:.3f}"] for name, error in errors.items()])
    bare_us, ours_us = step_costs_us(given.mjcf, given.model, recordings[0].goal[:1000])
    print(f"a step: {bare_us:.1f} µs bare, {ours_us:.1f} µs with Servos ({ours_us / bare_us:.2f}×)")
    is_near = abs(errors["Servos"] - errors["shadow"]) <= 0.05
    if given.recordings != VALIDATE:
        return 0  # the targets are for those recordings
    return max(
        verdict("the patched file is at most 0.30° off", errors["patched"] <= 0.30),
        verdict("Servos is within 0.05° of the shadow's error", is_near),
        verdict("a step with Servos costs at most twice a bare one", ours_us <= 2 * bare_us),
    )


if __name__ == "__main__":
    sys.exit(main())
