"""An examination as lines and table rows for people."""

from collections.abc import Callable, Iterator, Sequence

from so_bench.bus import registers as reg
from so_bench.bus.registers import Register
from so_bench.doctor.examine import Examination
from so_bench.inspection.findings import Finding
from so_bench.inspection.found_servo import FoundServo, fault_names

Rows = list[list[str]]  # the headings come first


def _joined(*registers: Register) -> Callable[[FoundServo], str]:
    return lambda servo: "/".join(str(servo[each]) for each in registers)


_SETTINGS: dict[str, Callable[[FoundServo], str]] = {
    "firmware": lambda servo: servo.firmware,
    "P/I/D": _joined(reg.P_GAIN, reg.I_GAIN, reg.D_GAIN),
    "accel./max\n100 cnt/s²": _joined(reg.ACCELERATION, reg.MAX_ACCELERATION),
    "duty\nlimit %": lambda servo: f"{100 * servo[reg.TORQUE_LIMIT] / reg.FULL_DUTY:g}",
    "offset\ncounts": _joined(reg.HOMING_OFFSET),
    "limits\ncounts": lambda servo: "{}..{}".format(*servo.limits),
    "accepts\nV": lambda servo: "{:g}..{:g}".format(*servo.accepted_v),
}


def state_rows(found: Examination) -> Rows:
    rows = [["joint", "ID", "counts", "angle °", "V", "°C", "torque", "lost %", "faults"]]
    for servo in found.servos:
        reading, quality = servo.reading, found.quality
        angle_deg = found.angle_deg(servo, reading.position)
        rows.append(
            [
                servo.joint or "-",
                str(servo.servo_id),
                str(reading.position),
                "-" if angle_deg is None else f"{angle_deg:.1f}",
                f"{reading.voltage_v:.1f}",
                str(reading.temperature_c),
                "on" if servo[reg.TORQUE_ENABLE] else "off",
                f"{100 * quality.lost[servo.servo_id] / quality.reads:.1f}" if quality else "-",
                ", ".join(fault_names(reading.status)) or "-",
            ]
        )
    return rows


def settings_rows(found: Examination) -> Rows:
    return [
        ["ID", *_SETTINGS],
        *(
            [str(each.servo_id), *(cell(each) for cell in _SETTINGS.values())]
            for each in found.servos
        ),
    ]


def rig_line(found: Examination) -> str:
    count = len(found.servos)
    line = f"{count} servo{'' if count == 1 else 's'} read at {found.baud} baud"
    if found.rig is None:
        return f"{line}; their IDs fit no shipped rig, so give --rig to check a calibration."
    if not found.is_rig_inferred:
        return f"{line}, for the rig {found.rig.name}."
    if found.rig.pendulum is None:
        return f"{line}; their IDs suggest an {found.rig.name}. If that is wrong, give --rig."
    return f"{line}; assumed to be a pendulum. If it is part of an arm, give --rig so101."


def bus_line(found: Examination) -> str:
    quality = found.quality
    if quality is None:
        return "The bus was not measured."
    latency = "" if quality.latency_ms is None else f", adapter latency {quality.latency_ms:.1f} ms"
    return (
        f"{100 * quality.loss_rate:.1f} % of replies lost in {quality.reads} reads, "
        f"{quality.read_ms:.1f} ms each{latency}.\n"
        f"This bus can run at up to {quality.max_rate_hz} Hz."
    )


def finding_lines(findings: Sequence[Finding]) -> Iterator[str]:
    """Findings of one kind stand together, above the remedy that they share."""
    for kind, remedy in dict.fromkeys((each.kind, each.remedy) for each in findings):
        for finding in findings:
            if (finding.kind, finding.remedy) == (kind, remedy):
                yield f"{finding.level.name.lower()}: {finding.text} [{kind}]"
        yield f"  → {remedy}"
