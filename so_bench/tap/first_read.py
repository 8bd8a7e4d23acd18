"""Reads the rig before the tap starts. The client is in charge, so almost nothing is refused."""

import statistics

import numpy as np

from so_bench.bus import registers as reg
from so_bench.bus.bus import Bus
from so_bench.control.journal import Journal
from so_bench.control.survey import Survey, read_tables
from so_bench.rig.joint_map import JointMap
from so_bench.rig.rig import Rig
from so_bench.tap.calibration import find_joint_map
from so_bench.tap.mirror import Mirror

_VOLTAGE_SAMPLES = 5


def survey_for_tap(bus: Bus, rig: Rig, port: str, link: str) -> Survey:
    """An uncalibrated arm gets the encoder's middle for its zero."""
    ids = [joint.servo_id for joint in rig.joints]
    tables = read_tables(bus, rig, port)
    mirror = Mirror(ids, tables)
    joint_map = find_joint_map(rig, mirror, port, link)
    voltages_v = [each / reg.UNITS_PER_VOLT for each in mirror.column(reg.PRESENT_VOLTAGE)]
    for _ in range(_VOLTAGE_SAMPLES):  # single readings glitch
        voltages_v += [reading.voltage_v for reading in bus.read_telemetry(ids).values()]
    return Survey(
        tables=tables,
        joint_map=joint_map,
        settings=mirror.settings,
        position_rad=joint_map.to_radians(mirror.position_counts),
        torque_enabled=np.array(mirror.column(reg.TORQUE_ENABLE)) == 1,
        temperature_c=np.array(mirror.column(reg.PRESENT_TEMPERATURE), dtype=float),
        supply_v=statistics.median_low(voltages_v),
        journal=Journal(),
        warnings=(),
    )


def rig_as_tapped(rig: Rig, joint_map: JointMap) -> Rig:
    """The rig for the shadow, which then goes on without the joints that cannot be scored."""
    return rig.model_copy(update={"unscored": joint_map.unscored})
