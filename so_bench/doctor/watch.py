"""Follows limp joints while someone moves them by hand. It sends only read requests."""

from typing import Any

from so_bench.bus import registers as reg
from so_bench.bus.bus import Bus
from so_bench.doctor.examine import Examination
from so_bench.doctor.tables import Rows
from so_bench.inspection.found_servo import fault_names

_GAUGE_CELLS = 13
_SLACK_COUNTS = 5  # a joint on its stop flickers around its limit


def read_joints(bus: Bus, found: Examination) -> list[dict[str, Any]]:
    """A fresh reading of each servo. One that did not come is shown as missing."""
    ids = [servo.servo_id for servo in found.servos]
    readings = bus.read_telemetry(ids)
    torque = bus.read_register(readings, reg.TORQUE_ENABLE, tries=1)
    joints = []
    for servo in found.servos:
        reading = readings.get(servo.servo_id)
        limits = found.limits(servo)
        notes = ["no answer"] if reading is None else fault_names(reading.status)
        if torque.get(servo.servo_id):
            notes.append("torque on")
        lowest, highest = limits[0] - _SLACK_COUNTS, limits[1] + _SLACK_COUNTS
        if reading and not lowest <= reading.position <= highest:
            notes.append("outside")
        ends_deg = [found.angle_deg(servo, each) for each in limits]
        joints.append(
            {
                "id": servo.servo_id,
                "joint": servo.joint,
                "position_counts": reading.position if reading else None,
                "angle_deg": found.angle_deg(servo, reading.position) if reading else None,
                "limits_counts": limits,
                "limits_deg": sorted(each for each in ends_deg if each is not None) or None,
                "notes": notes,
            }
        )
    return joints


def joint_rows(joints: list[dict[str, Any]]) -> Rows:
    rows = [["joint", "angle °", "limits °", "", "counts", "count limits", ""]]
    for joint in joints:
        counts, angle_deg = joint["position_counts"], joint["angle_deg"]
        limits_deg = joint["limits_deg"]
        if limits_deg:
            gauge = _gauge(angle_deg, *limits_deg)
        else:
            gauge = _gauge(counts, *joint["limits_counts"])
        rows.append(
            [
                joint["joint"] or f"servo {joint['id']}",
                "-" if angle_deg is None else f"{angle_deg:+.1f}",
                "{:.0f}..{:.0f}".format(*limits_deg) if limits_deg else "-",
                gauge,
                "-" if counts is None else str(counts),
                "{}..{}".format(*joint["limits_counts"]),
                ", ".join(joint["notes"]),
            ]
        )
    return rows


def _gauge(value: float | None, lowest: float, highest: float) -> str:
    cells = ["─"] * _GAUGE_CELLS
    if value is not None and highest > lowest:
        share = min(max((value - lowest) / (highest - lowest), 0), 1)
        cells[round(share * (_GAUGE_CELLS - 1))] = "●"
    return "".join(cells)
