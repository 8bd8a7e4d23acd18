"""Makes the default models for arms, or judges the method on arms that it has not seen.

python scripts/default_model.py                  writes config/models/arm-*.json
python scripts/default_model.py --leave-one-out  prints the manual's table
"""

import argparse
import statistics
from collections.abc import Mapping, Sequence
from pathlib import Path

from pooled_fit import ArmData, fit_arms
from real_arms import ARMS, Arm

from so_bench.model.parameters import MODEL_DIR, ServoModel, load_model
from so_bench.model.score import Figures, combine
from so_bench.recording import supply
from so_bench.recording.case import Case
from so_bench.recording.importers.lerobot import first_episodes
from so_bench.replay import replay_case

RELEASED = ("sts3215-7v4", "sts3215-12v")


def write(models: Mapping[str, ServoModel], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for model in models.values():
        text = model.model_dump_json(indent=2, exclude_defaults=True)
        (folder / f"{model.name}.json").write_text(text.replace("{", '{\n  "format": 1,', 1) + "\n")


def score(cases: Sequence[Case]) -> Figures:
    """`error` and `in_band` leave out the jaw, as `mae_deg` does, and joints that do not follow."""
    figures = combine([replay_case(case, band=True).figures for case in cases])
    joints = [joint for joint in cases[0].rig.joints if joint.name not in figures["stuck"]]
    shares = {joint: figures["joints"][joint.name]["band_coverage"] for joint in joints}
    return figures | {
        "error": figures["following_mae_deg"],
        "in_band": statistics.mean(x for joint, x in shares.items() if not joint.is_gripper),
        "in_band_with_jaw": statistics.mean(shares.values()),
    }


def as_default(arm: Arm, models: Mapping[str, ServoModel]) -> list[Case]:
    """The arm's recordings with the one of `models` that `so-bench replay` would choose."""
    by_supply = {model.supply_v: arm.cases(model) for model in models.values()}
    if arm.options.supply:
        return by_supply[arm.options.supply]
    errors_rad = {}
    for supply_v, cases in by_supply.items():
        first = first_episodes(case.recording for case in cases)
        errors_rad[supply_v] = supply.shadow_error_rad(first, cases[0].rig, cases[0].model)
    return by_supply[supply.suited_supply(errors_rad, supply.USUAL_ARM_SUPPLY_V)]


def leave_one_out(data: Mapping[str, ArmData], names: Sequence[str], keep: Path | None) -> None:
    print("| Arm left out | Supply taken | Scored | Default |", " | ".join(RELEASED), "|")
    errors_deg = []
    for name in names:
        arm, models = ARMS[name], fit_arms([each for key, each in data.items() if key != name])
        if keep:
            write(models, keep / name)
        cases = as_default(arm, models)
        rows = [score(cases), *(score(arm.cases(load_model(each))) for each in RELEASED)]
        cells = [f"{row['error']:.3f}°, {100 * row['in_band']:.1f} %" for row in rows]
        cells[0] += f" ({100 * rows[0]['in_band_with_jaw']:.1f} %)"
        about = f"{cases[0].model.supply_v:g} V | {100 * rows[0]['scored_share']:.1f} %"
        print(f"| {name} | {about} |", " | ".join(cells), "|", flush=True)
        if arm.path.startswith("lerobot"):
            errors_deg.append([row["error"] for row in rows])
    means = (f"{statistics.mean(column):.3f}°" for column in zip(*errors_deg, strict=True))
    print("| Mean of the LeRobot arms | | |", " | ".join(means), "|")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--leave-one-out", nargs="*", choices=ARMS, help="by default each arm")
    parser.add_argument("--out", type=Path, help="the folder for the models")
    options = parser.parse_args()
    data = {name: ArmData.read(name) for name in ARMS}
    if options.leave_one_out is None:
        write(fit_arms(list(data.values())), options.out or MODEL_DIR)
    else:
        leave_one_out(data, options.leave_one_out or list(ARMS), options.out)


if __name__ == "__main__":
    main()
