"""Follows limp joints while someone moves them by hand. It sends only read requests."""

import math
from typing import Any

from so_bench.bus import registers as reg
from so_bench.bus.bus import Bus
from so_bench.doctor.examine import Examination
from so_bench.doctor.hints import joint_hints
from so_bench.doctor.tables import Rows
from so_bench.inspection.found_servo import FoundServo, fault_names

_GAUGE_CELLS = 13
_SLACK_COUNTS = 5  # a joint on its stop flickers around its limit


class Watch:
    """The latest reading of each servo. One that did not come is shown as missing."""

    def __init__(self, bus: Bus, found: Examination) -> None:
        self._bus, self._found = bus, found
        self._hints = joint_hints(found.rig) if found.rig else {}
        self.joints: list[dict[str, Any]] = []

    def update(self) -> None:
        ids = [servo.servo_id for servo in self._found.servos]
        readings = self._bus.read_telemetry(ids)
        torque = self._bus.read_register(readings, reg.TORQUE_ENABLE, tries=1)
        self.joints = []
        for servo in self._found.servos:
            reading = readings.get(servo.servo_id)
            limits = self._limits(servo)
            notes = ["no answer"] if reading is None else fault_names(reading.status)
            if torque.get(servo.servo_id):
                notes.append("torque on")
            lowest, highest = limits[0] - _SLACK_COUNTS, limits[1] + _SLACK_COUNTS
            if reading and not lowest <= reading.position <= highest:
                notes.append("outside")
            ends_deg = [self._angle_deg(servo, each) for each in limits]
            self.joints.append(
                {
                    "id": servo.servo_id,
                    "joint": servo.joint,
                    "position_counts": reading.position if reading else None,
                    "angle_deg": self._angle_deg(servo, reading.position) if reading else None,
                    "limits_counts": limits,
                    "limits_deg": sorted(each for each in ends_deg if each is not None) or None,
                    "notes": notes,
                }
            )

    def rows(self) -> Rows:
        rows = [["joint", "angle °", "limits °", "", "counts", "limits", ""]]
        for joint in self.joints:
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

    def hint_rows(self) -> Rows:
        return [["joint", "at 0°", "positive"], *([n, *hint] for n, hint in self._hints.items())]

    def _limits(self, servo: FoundServo) -> tuple[int, int]:
        joint_map = self._found.joint_map
        if joint_map is None or servo.joint is None:
            return servo.limits
        index = joint_map.names.index(servo.joint)
        return joint_map.min_count[index], joint_map.max_count[index]

    def _angle_deg(self, servo: FoundServo, counts: int) -> float | None:
        joint_map = self._found.joint_map
        if joint_map is None or servo.joint is None:
            return None
        return math.degrees(joint_map.to_radians(counts)[joint_map.names.index(servo.joint)])


def _gauge(value: float | None, lowest: float, highest: float) -> str:
    cells = ["─"] * _GAUGE_CELLS
    if value is not None and highest > lowest:
        share = min(max((value - lowest) / (highest - lowest), 0), 1)
        cells[round(share * (_GAUGE_CELLS - 1))] = "●"
    return "".join(cells)
