"""One step of the SO-101 with M6 friction, beside BAM's `MujocoController`, and one live tick."""

import argparse
import sys
import time
from collections.abc import Callable, Sequence

import numpy as np
from model_runs import Run, bam_follows, is_ready, print_table, verdict

from so_bench.arrays import Floats
from so_bench.model.parameters import ServoModel, load_model
from so_bench.model.plant import Plant
from so_bench.model.score import Score
from so_bench.model.servo import MAX_STEP_S
from so_bench.model.shadow import Shadow
from so_bench.rig.load import load_rig
from so_bench.rig.rig import Rig
from so_bench.state import GOAL_ADDRESS, NS_PER_S, SIGNALS, Settings, State, Write

_MOTION_S = 6.0
_LIVE_RATES_HZ = (200, 400)


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=7, help="the quickest of these counts")
    runs = parser.parse_args(argv).runs
    if not is_ready():
        return 2
    rig, model = load_rig("so101"), load_model("sts3215-7v4")
    model = model.model_copy(update={"servo": model.servo.model_copy(update={"command_delay": 0})})
    goals = _goals(rig, MAX_STEP_S)
    theirs = bam_follows(rig, model, goals, runs)
    results = {
        "BAM's controller and mj_step": theirs,
        "Ours: command, step, read": _quickest(runs, lambda: _step_plant(rig, model, goals)),
        "That as a shadow's tick, with its divergence": _quickest(
            runs, lambda: _step_shadow(rig, model, MAX_STEP_S, is_live=False)
        ),
    }
    rows = []
    for label, run in results.items():
        apart_deg = np.degrees(np.abs(run.answer - theirs.answer))
        apart = f"{apart_deg.mean():.4f}°, at most {apart_deg.max():.3f}°"
        rows.append((label, *_each_us(run), f"{theirs.cpu_s / run.cpu_s:.1f}", apart))
    print_table(("One 2 ms step", "CPU µs", "Wall µs", "Times faster", "From BAM's angles"), rows)
    swing_deg = np.degrees(np.ptp(theirs.answer, axis=0).min())
    print(f"Every joint swings through {swing_deg:.0f}° or more.\n")
    rows = []
    for rate_hz in _LIVE_RATES_HZ:
        run = _quickest(runs, lambda hz=rate_hz: _step_shadow(rig, model, 1 / hz, is_live=True))
        rows.append((f"{rate_hz} Hz", *_each_us(run), f"{run.cpu_s / _MOTION_S:.1%}"))
    print_table(
        ("A tick with band, short horizon and score", "CPU µs", "Wall µs", "Of a core"), rows
    )
    ours = list(results.values())[1]
    is_same = np.degrees(np.abs(ours.answer - theirs.answer)).max() < 0.01
    return verdict("15 times faster, within 0.01°", theirs.cpu_s >= 15 * ours.cpu_s and is_same)


def _each_us(run: Run) -> list[str]:
    return [f"{1e6 * each / len(run.answer):.1f}" for each in (run.cpu_s, run.wall_s)]


def _quickest(runs: int, work: Callable[[], Run]) -> Run:
    return min((work() for _ in range(runs)), key=lambda run: run.cpu_s)


def _goals(rig: Rig, interval_s: float) -> Floats:
    """Each joint swings about its ready pose, at a pace of its own."""
    time_s = np.arange(round(_MOTION_S / interval_s))[:, None] * interval_s
    ready_rad = np.array([joint.ready_rad for joint in rig.joints])
    return ready_rad + 0.5 * np.sin(time_s * np.linspace(1, 3, len(ready_rad)))


def _step_plant(rig: Rig, model: ServoModel, goals: Floats) -> Run:
    plant, positions = Plant(rig, model), np.empty_like(goals)
    plant.start_at(goals[0])
    cpu_s, wall_s = time.process_time(), time.perf_counter()
    for k, goal in enumerate(goals):
        plant.bank.command(goal)
        plant.advance(MAX_STEP_S)
        positions[k] = plant.position
    return Run(positions, time.process_time() - cpu_s, time.perf_counter() - wall_s)


def _step_shadow(rig: Rig, model: ServoModel, interval_s: float, *, is_live: bool) -> Run:
    goals = _goals(rig, interval_s)
    first, *states = _states(rig, goals, round(interval_s * NS_PER_S))
    shadow, score = Shadow(rig, model, short_horizon=is_live, band=is_live), Score(rig)
    shadow.step(first)
    positions, cpu_s, wall_s = np.empty_like(goals), time.process_time(), time.perf_counter()
    for k, state in enumerate(states):
        divergence = shadow.step(state)
        positions[k] = divergence.shadow_position
        if is_live:
            score.add(divergence)
    return Run(positions, time.process_time() - cpu_s, time.perf_counter() - wall_s)


def _states(rig: Rig, goals: Floats, interval_ns: int) -> list[State]:
    """A rig that is always on its goal, which is written right after the read before."""
    count, states = len(rig.joints), []
    for tick, goal in enumerate([goals[0], *goals]):
        time_ns = (1 + tick) * interval_ns
        write = Write(time_ns - interval_ns, GOAL_ADDRESS, rig.joint_names, tuple(goal.tolist()))
        states.append(
            State(
                tick=tick,
                time_ns=time_ns,
                goal=goal,
                torque_enabled=np.ones(count, dtype=bool),
                status=np.zeros(count, dtype=np.int64),
                valid=np.ones(count, dtype=bool),
                contact=np.zeros(count, dtype=bool),
                settings=Settings.assumed(count),
                supply_v=7.4,
                writes=(write,),
                **dict.fromkeys(SIGNALS, np.zeros(count)) | {"position": goal},
            )
        )
    return states


if __name__ == "__main__":
    sys.exit(main())
