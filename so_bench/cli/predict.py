"""`so-bench predict`."""

import math
from typing import TYPE_CHECKING, Annotated

import typer

from so_bench.cli import options as opt
from so_bench.errors import BenchError

if TYPE_CHECKING:
    from so_bench.rig.rig import Rig

_POSE_HELP = (
    "Joint angles: one per joint, or NAME=ANGLE, separated by commas. "
    "In radians, unless an angle ends in deg. By default all zeros."
)
_POSE_SLACK_RAD = math.radians(15)  # real arms reach a little beyond the model's range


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
    import numpy as np

    from so_bench.cli.output import Output, number
    from so_bench.model.parameters import default_model_name, load_model
    from so_bench.model.predict import SETTLING_S, predict_hold
    from so_bench.recording.case import check_supply, parse_gains
    from so_bench.rig.load import load_rig
    from so_bench.state import LEROBOT_GAINS, Settings

    output = Output(as_json)
    loaded = load_rig(rig, calibration or None)
    if payload is not None:
        if not 0 <= payload <= 5:
            raise BenchError(f"--payload takes kilograms, from 0 to 5; got {payload:g}")
        loaded = loaded.model_copy(update={"payload_kg": payload})
    servo_model = load_model(model or default_model_name(check_supply(supply)))
    supply_v = check_supply(supply) or servo_model.supply_v
    pid = parse_gains(gains) or LEROBOT_GAINS
    pose_rad = np.array(_parse_pose(pose, loaded))
    if supply is None:
        output.note(f"note: assumed a supply of {supply_v:g} V, the model's nominal (--supply)")
    if not gains:
        output.note("note: assumed LeRobot's gains P,I,D = {},{},{} (--gains)".format(*pid))
    for caveat in servo_model.caveats(supply_v):
        output.note(f"warning: {caveat}")

    hold = predict_hold(
        loaded, servo_model, pose_rad, Settings.assumed(len(pose_rad), pid), supply_v
    )
    joints = {
        name: {"error_deg": math.degrees(error), "holding_torque_nm": float(torque)}
        for name, error, torque in zip(
            loaded.joint_names, hold.error_rad, hold.holding_torque_nm, strict=True
        )
    }
    output.table(
        ("joint", "position - goal °", "holding torque N·m"),
        ((name, *map(number, row.values())) for name, row in joints.items()),
    )
    output.line(
        f"The tool tip sags {1000 * hold.sag_m:.1f} mm in {SETTLING_S:g} s, with a payload of "
        f"{loaded.payload_kg:g} kg (model {servo_model.name})."
    )
    output.json(
        {
            "sag_mm": 1000 * hold.sag_m,
            "joints": joints,
            "model": servo_model.name,
            "payload_kg": loaded.payload_kg,
            "supply_v": supply_v,
            "gains": pid,
        }
    )


def _parse_pose(text: str, rig: "Rig") -> list[float]:
    from so_bench.files import unknown

    parts = [part.strip().lower() for part in text.split(",") if part.strip()]
    if parts and "=" not in text:
        if len(parts) != len(rig.joints):
            raise BenchError(
                f"--pose has {len(parts)} angles; give one for each of "
                f"{', '.join(rig.joint_names)}, or NAME=ANGLE pairs"
            )
        parts = [f"{name}={part}" for name, part in zip(rig.joint_names, parts, strict=True)]
    pose = dict.fromkeys(rig.joint_names, 0.0)
    for part in parts:
        name, _, angle = (piece.strip() for piece in part.partition("="))
        if name not in pose:
            raise BenchError(f"--pose: {unknown('joint', name, pose)}")
        digits = angle.removesuffix("deg").removesuffix("°")
        try:
            pose[name] = (
                float(angle.removesuffix("rad")) if digits == angle else math.radians(float(digits))
            )
        except ValueError:
            raise BenchError(
                f"--pose: {name} needs an angle like 0.5 or 30deg, got {angle!r}"
            ) from None
        lower, upper = rig.joints[rig.joint_names.index(name)].range_rad
        if not lower - _POSE_SLACK_RAD <= pose[name] <= upper + _POSE_SLACK_RAD:
            raise BenchError(
                f"--pose: {name} = {angle} is outside {lower:.2f} to {upper:.2f} rad; "
                "for degrees, write 30deg"
            )
    return list(pose.values())
