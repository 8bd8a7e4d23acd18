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
    "Joint angles: one per joint, or NAME=ANGLE, separated by commas. "
    "In radians, unless an angle ends in deg. By default all zeros."
)


def predict(
    rig: opt.Rig,
    model: opt.Model = "",
    pose: Annotated[str, typer.Option("--pose", metavar="ANGLES", help=_POSE_HELP)] = "",
    payload: Annotated[
        float | None, typer.Option("--payload", metavar="KG", help="A mass at the tool tip.")
    ] = None,
    supply: opt.Supply = None,
    gains: opt.Gains = "",
    calibration: opt.Calibration = "",
    as_json: opt.Json = False,
) -> None:
    """Predict how far a rig sags when it holds a pose, and the torque that takes."""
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
        f"With {result['payload_kg']:g} kg, the tool tip sags {_with_band(result, 'sag_mm', 1)} mm "
        f"in {SETTLING_S:g} s. It rests {_with_band(result, 'rest_from_above_mm', 1)} mm low when "
        f"it comes from above, and {_with_band(result, 'rest_from_below_mm', 1)} mm from below "
        f"(model {result['model']})."
    )
    output.json(result)


def _with_band(figures: Mapping[str, Any], key: str, digits: int) -> str:
    low, high = figures[f"{key}_band"]
    return f"{figures[key]:z.{digits}f} ({low:z.{digits}f}..{high:z.{digits}f})"
