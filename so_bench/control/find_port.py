"""`--port auto`: finds the adapter that has a rig behind it. It sends only read requests."""

from so_bench.bus.adapters import usb_adapters
from so_bench.bus.bus import Bus
from so_bench.control.survey import read_tables
from so_bench.errors import BenchError
from so_bench.notes import log
from so_bench.rig.rig import Rig
from so_bench.rig.unit import differing_joints, is_unmarked, marks_in, marks_of


def find_port(port: str, rig: Rig) -> str:
    """`port` itself, unless it is "auto". It never chooses between adapters that both would do."""
    if port.strip().lower() != "auto":
        return port
    devices, marks = usb_adapters(), rig.unit.marks if rig.unit else marks_in(rig.calibration)
    if len(devices) > 1 and is_unmarked(marks):
        # If its own adapter were busy or its power off, a leader arm would be taken for it.
        raise BenchError(
            f"--port auto cannot tell which of {', '.join(devices)} has {rig.name}; give --port "
            "one of them, or give --calibration so that the arm can be recognised"
        )
    reasons = {device: _why_not(device, rig) for device in devices}
    found = [device for device, reason in reasons.items() if not reason]
    if len(found) > 1:
        raise BenchError(
            f"--port auto cannot tell which of {', '.join(found)} has {rig.name}; give --port "
            "one of them, or unplug the others"
        )
    if not found:
        tried = "".join(f"\n  {device}: {reason}" for device, reason in reasons.items())
        why = tried or " this machine has no USB serial adapter. Check the USB cable"
        raise BenchError(f"--port auto did not find {rig.name}:{why}")
    log.info(f"found {rig.name} on {found[0]}")
    return found[0]


def _why_not(device: str, rig: Rig) -> str | None:
    try:
        with Bus(device, rig.baud) as bus:
            marks = marks_of(rig.joint_names, read_tables(bus, rig, device))
    except BenchError as error:
        return str(error)
    if differing_joints(marks_in(rig.calibration), marks) and rig.unit is None:
        return "its servos hold another calibration"
    return None
