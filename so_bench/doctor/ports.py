"""What slows a USB serial adapter down, or stands in the way of opening it."""

from pathlib import Path

from so_bench.bus.port import PortBusyError, PortError, PortLostError, PortPermissionError
from so_bench.inspection.findings import WHOLE, Finding

SYSFS_USB_SERIAL = Path("/sys/bus/usb-serial/devices")

_ERROR_KINDS = {
    PortBusyError: "port_busy",
    PortPermissionError: "no_permission",
    PortLostError: "port_lost",
}


def latency_timer_ms(device: str) -> int | None:
    """How long the adapter holds back a short reply, where its driver says."""
    try:
        return int((SYSFS_USB_SERIAL / Path(device).resolve().name / "latency_timer").read_text())
    except (OSError, ValueError):
        return None


def port_finding(error: PortError) -> Finding:
    problem = str(error).partition(". ")[0]  # the rest is a remedy, and a finding has its own
    return WHOLE.finding(_ERROR_KINDS.get(type(error), "no_port"), problem)
