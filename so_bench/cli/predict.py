"""`so-bench predict`."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any

import typer

from so_bench.cli import options as opt
from so_bench.errors import BenchError

if TYPE_CHECKING:
    from so_bench.model.predict import Prediction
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

    from so_bench.cli.output import Output
    from so_bench.model.parameters import default_model_name, load_model
    from so_bench.model.predict import SETTLING_S, predict_hold
    from so_bench.model.ratings import rating
    from so_bench.recording.case import check_supply, ignored_by, parse_gains
    from so_bench.rig.load import load_rig
    from so_bench.state import LEROBOT_GAINS, Settings

    output = Output(as_json)
    loaded = load_rig(rig, calibration or None, driven=False)
    if payload is not None:
        if not 0 <= payload <= 5:
            raise BenchError(f"--payload takes kilograms, from 0 to 5; got {payload:g}")
        loaded = loaded.model_copy(update={"payload_kg": payload})
    servo_model = load_model(model or default_model_name(check_supply(supply)))
    supply_v = check_supply(supply) or servo_model.supply_v
    pid = parse_gains(gains) or LEROBOT_GAINS
    settings = servo_model.assumed_settings(Settings.assumed(len(loaded.joints), pid))
    pose_rad = np.array(_parse_pose(pose, loaded))
    if supply is None:
        output.note(f"note: assumed a supply of {supply_v:g} V, the model's nominal (--supply)")
    if not gains:
        output.note("note: assumed LeRobot's gains P,I,D = {},{},{} (--gains)".format(*pid))
    for note in ignored_by(servo_model, gains=gains):
        output.note(f"note: {note}")
    for caveat in (*loaded.caveats(), *servo_model.caveats(supply_v, [settings], loaded.design)):
        output.note(f"warning: {caveat}")

    prediction = predict_hold(loaded, servo_model, pose_rad, settings, supply_v)
    continuous_nm = rating(servo_model.supply_v, supply_v).continuous_nm
    result = _figures(prediction, loaded.joint_names, continuous_nm)
    output.table(
        (
            "joint",
            "position - goal °",
            "motor N·m",
            f"of {continuous_nm:g} continuous",
        ),
        (
            (
                name,
                _with_band(row, "error_deg", 2),
                _with_band(row, "holding_torque_nm", 2),
                _with_band(row, "continuous_share", 2),
            )
            for name, row in result["joints"].items()
        ),
    )
    output.line(
        f"With {loaded.payload_kg:g} kg, the tool tip sags {_with_band(result, 'sag_mm', 1)} mm in "
        f"{SETTLING_S:g} s. It rests {_with_band(result, 'rest_from_above_mm', 1)} mm low when it "
        f"comes from above, and {_with_band(result, 'rest_from_below_mm', 1)} mm from below "
        f"(model {servo_model.name})."
    )
    details = {"model": servo_model.name, "payload_kg": loaded.payload_kg, "supply_v": supply_v}
    output.json(result | details | {"gains": pid, "continuous_torque_nm": continuous_nm})


def _figures(
    prediction: "Prediction", names: Sequence[str], continuous_nm: float
) -> dict[str, Any]:
    """Each figure, and beside it `<figure>_band` as [low, high]."""

    def banded(key: str, values: Iterable[float]) -> dict[str, Any]:
        nominal, *ends = map(float, values)
        return {key: nominal, f"{key}_band": sorted(ends)}

    result = banded("sag_mm", (1000 * each.sag_m for each in prediction))
    result |= banded("rest_from_above_mm", (1000 * each.from_above_m for each in prediction))
    result |= banded("rest_from_below_mm", (1000 * each.from_below_m for each in prediction))
    result["joints"] = {
        name: banded("error_deg", (math.degrees(each.error_rad[k]) for each in prediction))
        | banded("holding_torque_nm", (each.holding_torque_nm[k] for each in prediction))
        | banded(
            "continuous_share",
            _shares([each.holding_torque_nm[k] for each in prediction], continuous_nm),
        )
        | {"gravity_torque_nm": float(prediction.nominal.gravity_torque_nm[k])}
        for k, name in enumerate(names)
    }
    return result


def _shares(torques_nm: Sequence[float], continuous_nm: float) -> list[float]:
    """The nominal, least and most magnitude. A band across zero reaches down to it."""
    nominal, low, high = torques_nm
    return [size / continuous_nm for size in (abs(nominal), max(low, -high, 0), max(-low, high))]


def _with_band(figures: Mapping[str, Any], key: str, digits: int) -> str:
    low, high = figures[f"{key}_band"]
    return f"{figures[key]:z.{digits}f} ({low:z.{digits}f}..{high:z.{digits}f})"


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
