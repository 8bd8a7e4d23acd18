"""The machine's USB serial adapters."""

from serial.tools import list_ports


def usb_adapters() -> dict[str, str]:
    """Each adapter's description, by its device. Built-in and Bluetooth ports are left out."""
    ports = sorted(list_ports.comports(), key=lambda port: port.device)
    return {
        port.device: f"{port.description}, USB {port.vid:04x}:{port.pid or 0:04x}"
        for port in ports
        if port.vid is not None
    }
