"""`so-bench predict`."""

from collections.abc import Mapping
from typing import Annotated, Any

import typer

from so_bench.cli import options as opt
from so_bench.cli.output import Output
from so_bench.model.predict import SETTLING_S
from so_bench.prediction import predict_pose
from so_bench.reading import RigOptions, as_model

_POSE_HELP = (
    "The pose to hold: an angle for each joint, or NAME=ANGLE pairs, separated by commas. Angles "
    "are in radians, unless they end in deg. Joints that are left out are at zero."
)


def predict(
    rig: opt.Rig,
    model: opt.Model = "",
    pose: Annotated[str, typer.Option("--pose", metavar="ANGLES", help=_POSE_HELP)] = "",
    payload: Annotated[
        float | None,
        typer.Option("--payload", metavar="KG", help="The mass carried at the tool tip, in kg."),
    ] = None,
    supply: Annotated[
        float | None,
        typer.Option("--supply", metavar="VOLTS", help="The supply voltage. Default: the model's."),
    ] = None,
    gains: Annotated[
        str, typer.Option("--gains", metavar="P,I,D", help="The gains. Default: LeRobot's 16,0,32.")
    ] = "",
    calibration: opt.Calibration = "",
    as_json: opt.Json = False,
) -> None:
    """Predict how far a rig sags when it holds a pose.

    It prints each joint's error, its motor's torque, and the share of the servo's continuous rating
    that this takes. Without --model and --supply, an arm is taken for the 5 V kit. No hardware is
    used.

    \b
    Example:
      so-bench predict --rig so101 --pose elbow_flex=-20deg --payload 0.2
    """
    output = Output(as_json)
    with output.notes():
        options = RigOptions(rig, calibration, supply, gains)
        result = predict_pose(as_model(model), pose, payload, options)
    limits = dict.fromkeys(f"{row['continuous_torque_nm']:g}" for row in result["joints"].values())
    limit = f"of {' or '.join(limits)} continuous"
    keys = ("error_deg", "holding_torque_nm", "continuous_share")
    output.table(
        ("joint", "position - goal °", "motor N·m", limit),
        (
            (name, *(_with_band(row, key, 2) for key in keys))
            for name, row in result["joints"].items()
        ),
    )
    output.line(
        f"With {result['payload_kg']:g} kg, the tool tip sags {_with_band(result, 'sag_mm', 1)} "
        f"mm in {SETTLING_S:g} s. It comes to rest {_with_band(result, 'rest_from_above_mm', 1)} "
        "mm below its goal when it approaches from above, and "
        f"{_with_band(result, 'rest_from_below_mm', 1)} mm when it approaches from below (model "
        f"{result['model']}). The ranges in brackets allow for friction and supply."
    )
    output.json(result)


def _with_band(figures: Mapping[str, Any], key: str, digits: int) -> str:
    low, high = figures[f"{key}_band"]
    return f"{figures[key]:z.{digits}f} ({low:z.{digits}f}..{high:z.{digits}f})"
