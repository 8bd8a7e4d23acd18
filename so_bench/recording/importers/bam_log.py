"""BAM's pendulum logs: one JSON file a run, raw or processed."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from so_bench.arrays import Floats
from so_bench.errors import FileError
from so_bench.files import MAX_JSON_LOG_BYTES, lower_keys, read_json, read_text
from so_bench.recording.importers.samples import from_samples, name_of, servo_named_in
from so_bench.recording.recording import PendulumLoad, Recording
from so_bench.state import Settings

DESCRIPTION = "a BAM log"

# K-Scale's logs leave the arm's mass out. These are its two arms, by length in m.
_KSCALE_ARM_MASS_KG = {0.1: 0.036, 0.15: 0.050}
_LOAD_SIGN_BIT = 1024
_SUPPLY_TOLERANCE_V = 0.5


def recognises(path: Path) -> bool:
    if not path.is_file():
        return False
    head = read_text(path, 2**14, head=True).lower()
    # The header alone is enough, so that a log cut off early is reported, not passed over.
    has_header = '"mass"' in head and '"length"' in head
    return head.lstrip().startswith("{") and ('"entries"' in head or has_header)


def read(path: Path) -> Iterator[Recording]:
    log = lower_keys(read_json(path, MAX_JSON_LOG_BYTES))
    motor = str(log["motor"]) if "motor" in log else servo_named_in(path.name, path)
    if "motor" in log and "sts" not in motor.lower():
        raise FileError(f"{path}: this is a log of the servo {motor!r}, not of a Feetech STS servo")
    if not isinstance(log.get("entries"), list) or not all(
        isinstance(entry, Mapping) for entry in log["entries"]
    ):
        raise FileError(f"{path}: 'entries' must be a list of samples")
    entries = [lower_keys(entry) for entry in log["entries"]]

    def column(key: str, *, required: bool = False) -> Floats:
        if required and entries and not any(key in entry for entry in entries):
            raise FileError(f"{path}: its entries have no {key!r}")
        try:
            return np.array([float(_or_nan(entry.get(key))) for entry in entries])[:, None]
        except (TypeError, ValueError, OverflowError) as error:
            raise FileError(f"{path}: {key!r} must be a number in every entry: {error}") from None

    is_kscale = "actuator_id" in log
    recording = from_samples(
        name_of(path),
        path,
        ("pendulum",),
        column("timestamp", required=True)[:, 0],
        column("goal_position", required=True),
        column("position", required=True),
        torque_enabled=column("torque_enable") != 0,
        velocity=column("speed"),
        load=_duty(column("torque")) if is_kscale else None,
        voltage=column("input_volts"),
        temperature=column("temp"),
    )
    recording.motor = motor
    if not motor:
        recording.notes.append(
            "the log names no motor, so assumed an STS3215 unless the rig file gives `servo`"
        )
    recording.pendulum = _pendulum(log, path, recording.notes, is_kscale=is_kscale)
    gains = [_number(log, key, path, 254, default=0) for key in ("kp", "ki", "kd")]
    if "kp" in log:
        p, i, d = (round(gain) for gain in gains)
        recording.settings = [Settings.assumed(1, (p, i, d))] * len(recording)
    if supply_v := _supply(log, recording, path):
        recording.supply_v = np.full(len(recording), supply_v)
    yield recording


def _or_nan(value: Any) -> Any:
    if isinstance(value, str):
        return {"true": 1, "false": 0, "": np.nan}.get(value.strip().lower(), value)
    return np.nan if value is None else value


def _number(
    log: Mapping[str, Any], key: str, path: Path, most: float, default: float | None = None
) -> float:
    value = log.get(key, default)
    try:
        if 0 <= float(value) <= most:
            return float(value)
    except (TypeError, ValueError, OverflowError):
        pass
    raise FileError(f"{path}: the header needs {key!r} between 0 and {most:g}, found {value!r}")


def _duty(torque: Floats) -> Floats:
    """K-Scale logs the load register / 100 with its sign bit in; that bit drives upwards."""
    raw = np.round(torque * 100)
    duty = np.where(raw >= _LOAD_SIGN_BIT, raw - _LOAD_SIGN_BIT, -raw) / 1000
    return np.where(np.abs(duty) <= 1, duty, np.nan)


def _pendulum(
    log: Mapping[str, Any], path: Path, notes: list[str], *, is_kscale: bool
) -> PendulumLoad:
    mass_kg, length_m = _number(log, "mass", path, 10), _number(log, "length", path, 1)
    if length_m == 0:
        raise FileError(f"{path}: the header's 'length' must be above 0 m")
    for key in ("arm_mass", "arm-mass"):
        if key in log:
            return PendulumLoad(mass_kg, length_m, _number(log, key, path, 10))
    arm_mass_kg = _KSCALE_ARM_MASS_KG.get(length_m) if is_kscale else None
    if arm_mass_kg is not None:
        notes.append(f"assumed K-Scale's {length_m:g} m arm of {arm_mass_kg:g} kg")
    return PendulumLoad(mass_kg, length_m, arm_mass_kg)


def _supply(log: Mapping[str, Any], recording: Recording, path: Path) -> float:
    """The servo's own readings outrank the header, which someone typed. 0 if neither says."""
    stated_v = _number(log, "vin", path, 60, default=0)
    readings = recording.voltage[recording.voltage > 0]
    if not readings.size:
        return stated_v
    measured_v = float(np.median(readings))
    if stated_v and abs(stated_v - measured_v) > _SUPPLY_TOLERANCE_V:
        recording.notes.append(
            f"ignored the header's vin of {stated_v:g} V: the servo read about {measured_v:.0f} V"
        )
    return measured_v
