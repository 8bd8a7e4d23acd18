import errno
import fcntl
import os
import subprocess
import sys
import tty

import pytest
import serial

from so_bench.bus import registers as reg
from so_bench.bus.bus import Bus
from so_bench.bus.port import (
    PortBusyError,
    PortLostError,
    PortMissingError,
    PortPermissionError,
    SerialPort,
)
from so_bench.bus.source import port_source

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc or a Linux ioctl")
TIOCGEXCL = 0x80045440


@pytest.fixture
def terminal():
    """The master's descriptor, the other end's, and its path."""
    master, client_end = os.openpty()
    tty.setraw(client_end)
    yield master, client_end, os.ttyname(client_end)
    os.close(master)
    os.close(client_end)


def test_another_program_s_terminal_is_relayed(terminal, tmp_path):
    link = tmp_path / "ttyACM0"
    link.symlink_to(terminal[2])
    with Bus(link) as bus:
        assert bus.source == port_source(link) == "relayed"
    assert port_source(tmp_path / "absent") == "hardware"


def test_a_missing_port_and_a_plain_file_are_explained(tmp_path):
    with pytest.raises(PortMissingError, match=r"no such port.*so-bench doctor"):
        Bus(tmp_path / "absent")
    (tmp_path / "file").write_text("kept")
    for path in (tmp_path / "file", tmp_path):
        with pytest.raises(PortMissingError, match="not a serial port"):
            Bus(path)
    assert (tmp_path / "file").read_text() == "kept"


def test_no_permission_names_the_group(terminal, monkeypatch):
    def refuse(*arguments, **options):
        raise serial.SerialException(errno.EACCES, "could not open port")

    monkeypatch.setattr(serial, "Serial", refuse)
    with pytest.raises(PortPermissionError, match="dialout"):
        Bus(terminal[2])


def test_a_second_bus_is_refused_until_the_first_closes(terminal):
    with Bus(terminal[2]), pytest.raises(PortBusyError, match="in use"):
        Bus(terminal[2])
    with Bus(terminal[2]) as bus:
        assert bus.stats.requests == 0


@linux_only
def test_a_program_that_takes_no_lock_is_found_and_named(terminal):
    _, client_end, path = terminal
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, pass_fds=[client_end]) as other:
        with pytest.raises(PortBusyError, match=rf"pid {other.pid}\)"):
            Bus(path)
        other.stdin.close()


@linux_only
def test_the_server_of_a_pseudo_terminal_is_no_rival(terminal):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, pass_fds=terminal[:2]) as server:
        with Bus(terminal[2]) as bus:
            assert bus.source == "relayed"
        server.stdin.close()


@linux_only
def test_the_port_is_exclusive_only_while_we_have_it(terminal):
    def is_exclusive():
        return any(fcntl.ioctl(terminal[1], TIOCGEXCL, bytes(4)))

    with Bus(terminal[2]):
        assert is_exclusive()
    assert not is_exclusive()


def test_a_previous_program_s_reply_is_not_ours(terminal):
    os.write(terminal[0], bytes.fromhex("FF FF 01 04 00 18 05 DD"))
    with Bus(terminal[2]) as bus:
        assert bus.read(1, 56, 2) is None


def test_waiting_blocks_instead_of_spinning(terminal, monkeypatch):
    calls, read = [], SerialPort.read
    monkeypatch.setattr(SerialPort, "read", lambda *args: calls.append(1) or read(*args))
    with Bus(terminal[2]) as bus:
        assert bus.ping(1) is None
    assert len(calls) <= 4


@pytest.mark.parametrize("baud", reg.BAUD_RATES)
def test_every_servo_baud_rate_opens(terminal, baud):
    with Bus(terminal[2], baud) as bus:
        bus.sync_write(reg.LOCK, {1: 1})
        assert os.read(terminal[0], 100) == bytes.fromhex("FF FF FE 06 83 37 01 01 01 3E")


def test_an_unplugged_port_raises_and_can_be_reopened(terminal, tmp_path):
    master, client_end = os.openpty()
    link = tmp_path / "port"
    link.symlink_to(os.ttyname(client_end))
    os.close(client_end)
    with Bus(link) as bus:
        link.unlink()
        os.close(master)
        for _ in range(2):
            with pytest.raises(PortLostError, match="USB cable"):
                bus.read_telemetry([1])
        with pytest.raises(PortMissingError):
            bus.reopen()
        link.symlink_to(terminal[2])
        bus.reopen()
        assert bus.ping(1) is None
        assert os.read(terminal[0], 100) == bytes.fromhex("FF FF 01 02 01 FB")
