"""What the benchmarks of the model share: the peer, the recordings, timed processes, a table."""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import mujoco
import numpy as np

from so_bench.arrays import Floats
from so_bench.model.parameters import ServoModel
from so_bench.model.plant import Plant, fitted_spec
from so_bench.model.servo import MAX_STEP_S
from so_bench.recording.case import Case, CaseMaker
from so_bench.recording.inputs import find_inputs
from so_bench.rig.rig import Rig
from so_bench.state import LEROBOT_GAINS

ROOT = Path(__file__).resolve().parents[1]
DATA = Path(os.environ.get("SO_BENCH_DATA", ROOT.parent / "shared" / "data"))
NOT_JUDGED = 3  # an exit code
PEER_PYTHON = Path(os.environ.get("SO_BENCH_PEER_PYTHON", ROOT / ".venv/peers/bin/python"))


class Run(NamedTuple):
    """What some work gave, and what it cost."""

    answer: Any
    cpu_s: float
    wall_s: float


def is_ready(folder: Path | None = None) -> bool:
    """Whether the peer, and any `folder` of recordings, are there. Says what is not."""
    if folder is not None and not folder.is_dir():
        print(f"the recordings are not at {folder}; set SO_BENCH_DATA", file=sys.stderr)
        return False
    check = [PEER_PYTHON, "-I", "-c", "import bam.mujoco, cmaes, optuna"]
    if not PEER_PYTHON.exists() or subprocess.run(check, check=False).returncode:
        print("BAM is not installed; run `make peers` or set SO_BENCH_PEER_PYTHON", file=sys.stderr)
        return False
    return True


def load_cases(folder: Path, maker: CaseMaker) -> list[Case]:
    return [maker.make(recording) for found in find_inputs([folder]) for recording in found.read()]


def run_ours(*arguments: object, checkout: Path | None = None) -> Run:
    """The whole command `so-bench ARGUMENTS --json`, by default of the installed sources."""
    program = "from so_bench.cli.main import main; main()"
    if checkout:
        program = f"import sys; sys.path.insert(0, {str(checkout)!r}); {program}"
    return _run([sys.executable, "-c", program, *map(str, arguments), "--json"])


def run_peer(job: str, *arguments: object) -> Run:
    """One of the jobs in `bam_peer.py`."""
    script = Path(__file__).with_name("bam_peer.py")
    return _run([str(PEER_PYTHON), "-I", str(script), job, *map(str, arguments)])


def bam_follows(rig: Rig, model: ServoModel, goals_rad: Floats, runs: int) -> Run:
    """BAM's controller on our links with `model`'s M6, a goal a step. Answers with positions.

    Only its loop is timed. That release has no command delay.
    """
    spec, stiffened = fitted_spec(rig, model), Plant(rig, model).model
    spec.option.timestep = MAX_STEP_S
    for name in rig.joint_names:
        joint = spec.joint(name)
        joint.solref_friction, joint.solimp_friction = (
            stiffened.dof_solref[0],
            stiffened.dof_solimp[0],
        )
        spec.add_actuator(name=name, target=name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
    parameters = model.servo.model_dump() | {"R": model.servo.resistance, "q_offset": 0}
    task = {
        "mjcf": spec.to_xml(),
        "joints": rig.joint_names,
        "parameters": parameters | {"model": "m6", "actuator": "sts3215"},
        "p": LEROBOT_GAINS[0],
        "supply_v": model.supply_v,
        "goals": goals_rad.tolist(),
        "runs": runs,
    }
    with tempfile.NamedTemporaryFile("w", suffix=".json") as file:
        json.dump(task, file)
        file.flush()
        answer = run_peer("follow", file.name).answer
    return Run(np.array(answer["positions"]), answer["cpu_s"], answer["wall_s"])


def _run(command: Sequence[str]) -> Run:
    cpu_s, wall_s = _children_cpu_s(), time.perf_counter()
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    cpu_s, wall_s = _children_cpu_s() - cpu_s, time.perf_counter() - wall_s
    if done.returncode:
        raise RuntimeError(f"{' '.join(command)} failed:\n{done.stderr}")
    return Run(json.loads(done.stdout), cpu_s, wall_s)


def _children_cpu_s() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def verdict(target: str, is_met: bool) -> int:
    """Print it, and return the exit code."""
    print(f"{'met' if is_met else 'MISSED'}: {target}")
    return int(not is_met)


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """As Markdown, aligned so that it also reads in a terminal."""
    lines = [header, *rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    for line in lines:
        print("|", " | ".join(map(str.ljust, line, widths)), "|")
