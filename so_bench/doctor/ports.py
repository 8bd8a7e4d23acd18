"""The machine's USB serial adapters, and what stands in the way of opening one."""

from pathlib import Path

from serial.tools import list_ports

from so_bench.bus.port import PortBusyError, PortError, PortLostError, PortPermissionError
from so_bench.inspection.findings import WHOLE, Finding

SYSFS_USB_SERIAL = Path("/sys/bus/usb-serial/devices")

_ERROR_KINDS = {
    PortBusyError: "port_busy",
    PortPermissionError: "no_permission",
    PortLostError: "port_lost",
}


def usb_adapters() -> dict[str, str]:
    """Each adapter's description, by its device. Built-in and Bluetooth ports are left out."""
    ports = sorted(list_ports.comports(), key=lambda port: port.device)
    return {
        port.device: f"{port.description}, USB {port.vid:04x}:{port.pid or 0:04x}"
        for port in ports
        if port.vid is not None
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
