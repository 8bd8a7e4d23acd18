"""Made-up LeRobot data sets and calibrations."""

import json
import math

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from importing import read_all

from so_bench.recording.case import CaseMaker
from so_bench.recording.importers.samples import ARM_JOINTS

RAD_PER_COUNT = math.tau / 4096
NAMES = [f"{name}.pos" for name in ARM_JOINTS]
LOW = np.array([700, 850, 900, 880, 130, 2030])
TRAVEL = np.array([2611, 2402, 2275, 2290, 3833, 1444])
COUNTS = np.round(LOW + TRAVEL * (0.5 + 0.3 * np.sin(np.arange(40)[:, None] / 9 + np.arange(6))))
ANGLES = (COUNTS - LOW - TRAVEL / 2) * RAD_PER_COUNT
ANGLES[:, 5] = math.radians(-10) + (COUNTS - LOW)[:, 5] * RAD_PER_COUNT


def values(unit):
    result = {
        "percent": 200 * (COUNTS - LOW) / TRAVEL - 100,
        "degrees": (COUNTS - LOW - TRAVEL / 2) * 360 / 4095,
        "old": np.degrees(ANGLES) * [1, -1, 1, 1, 1, 1] + [0, 90, 90, 0, 0, 0],
    }[unit]
    result[:, 5] = 100 * (COUNTS - LOW)[:, 5] / TRAVEL[5]
    return result


def write_data_set(folder, state, action=None, *, names=NAMES, version="v3.0", **info):
    action = state + 1 if action is None else action
    half = len(state) // 2
    feature = {"dtype": "float32", "names": names}
    info = {"codebase_version": version, "robot_type": "so101_follower", "fps": 30} | info
    (folder / "meta").mkdir(parents=True)
    (folder / "meta/info.json").write_text(
        json.dumps(info | {"features": {"action": feature, "observation.state": feature}})
    )
    table = pa.table(
        {
            "action": list(action.astype(np.float32)),
            "observation.state": list(state.astype(np.float32)),
            "timestamp": (np.arange(len(state)) % half / info["fps"]).astype(np.float32),
            "episode_index": np.arange(len(state)) // half,
        }
    )
    (chunk := folder / "data/chunk-000").mkdir(parents=True)
    parts = {"episode_000000": table[:half], "episode_000001": table[half:]}
    for name, part in ({"file-000": table} if version == "v3.0" else parts).items():
        pq.write_table(part, chunk / f"{name}.parquet")
    return folder


def write_calibration(path, travel=TRAVEL, drive_mode=0):
    entries = {
        name: {"id": k + 1, "drive_mode": drive_mode, "homing_offset": 0}
        | {"range_min": int(LOW[k]), "range_max": int(LOW[k] + travel[k])}
        for k, name in enumerate(ARM_JOINTS)
    }
    path.write_text(json.dumps(entries))
    return str(path)


def episodes(folder, rig="so101", calibration=None):
    maker = CaseMaker(rig, calibration=calibration)
    return [maker.make(recording).recording for recording in read_all(folder)]


def positions(recordings):
    return np.concatenate([recording.position for recording in recordings])
