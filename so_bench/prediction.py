"""`predict`: how a rig holds a pose, in the figures that a user asks for."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from so_bench.bus.servo_type import ServoType, assumed_types
from so_bench.errors import BenchError
from so_bench.files import unknown
from so_bench.model.parameters import ServoModel, default_model
from so_bench.model.predict import Prediction, predict_hold
from so_bench.notes import log
from so_bench.reading import RigOptions, as_model
from so_bench.recording.case import check_supply, ignored_by, parse_gains
from so_bench.rig.load import load_rig
from so_bench.rig.rig import Rig
from so_bench.rig.stored import MODEL_FILE, stored_file
from so_bench.state import LEROBOT_GAINS, Settings

_POSE_SLACK_RAD = math.radians(15)  # real arms reach a little beyond the model's range


class AssumedRig(NamedTuple):
    """A rig that is not connected, with what its servos would otherwise say."""

    rig: Rig
    model: ServoModel
    servo_types: tuple[ServoType, ...]
    supply_v: float
    settings: Settings


def with_payload(rig: Rig, payload_kg: float | None) -> Rig:
    """In place of the rig's own, unless it is None."""
    if payload_kg is None:
        return rig
    if not 0 <= payload_kg <= 5:
        raise BenchError(f"--payload takes kilograms, from 0 to 5; got {payload_kg:g}")
    return rig.model_copy(update={"payload_kg": payload_kg})


def assume_rig(
    model: ServoModel | None, payload_kg: float | None, options: RigOptions
) -> AssumedRig:
    rig = with_payload(load_rig(options.rig, options.calibration or None, driven=False), payload_kg)
    model = model or as_model(stored_file(options.rig, MODEL_FILE))
    given_v = check_supply(options.supply)
    stated = [joint.servo for joint in rig.joints]
    types = model.servo_types(rig) if model else assumed_types(stated, given_v)
    model = model or default_model(rig, types)
    pid = parse_gains(options.gains) or LEROBOT_GAINS
    settings = model.assumed_settings(Settings.assumed(len(rig.joints), pid))
    return AssumedRig(rig, model, types, given_v or model.supply_v, settings)


def predict_pose(
    model: ServoModel | None, pose: str, payload_kg: float | None, options: RigOptions
) -> dict[str, Any]:
    """What `predict --json` prints. `pose` is the text of --pose."""
    rig, model, types, supply_v, settings = assume_rig(model, payload_kg, options)
    pid = settings.p[0], settings.i[0], settings.d[0]
    pose_rad = np.array(_parse_pose(pose, rig))
    if options.supply is None:
        log.info(f"assumed a supply of {supply_v:g} V, the model's nominal (--supply)")
    if not options.gains:
        log.info("assumed LeRobot's gains P,I,D = {},{},{} (--gains)".format(*pid))
    for note in ignored_by(model, gains=options.gains):
        log.info(note)
    for caveat in (*rig.caveats(), *model.caveats(supply_v, [settings], rig.design)):
        log.warning(caveat)

    prediction = predict_hold(rig, model, pose_rad, settings, supply_v)
    continuous_nm = [each.continuous_torque_nm for each in types]
    figures = _figures(prediction, rig.joint_names, continuous_nm)
    figures |= {"model": model.name, "payload_kg": rig.payload_kg, "supply_v": supply_v}
    return figures | {"gains": pid, "continuous_torque_nm": min(continuous_nm)}


def _figures(
    prediction: Prediction, names: Sequence[str], continuous_nm: Sequence[float]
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
            _shares([each.holding_torque_nm[k] for each in prediction], continuous_nm[k]),
        )
        | {"gravity_torque_nm": float(prediction.nominal.gravity_torque_nm[k])}
        | {"continuous_torque_nm": continuous_nm[k]}
        for k, name in enumerate(names)
    }
    return result


def _shares(torques_nm: Sequence[float], continuous_nm: float) -> list[float]:
    """The nominal, least and most magnitude. A band across zero reaches down to it."""
    nominal, low, high = torques_nm
    return [size / continuous_nm for size in (abs(nominal), max(low, -high, 0), max(-low, high))]


def _parse_pose(text: str, rig: Rig) -> list[float]:
    names = {name.lower(): name for name in rig.joint_names}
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
        name = names.get(name, name)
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
