"""The forwarder as a process, between two pseudo-terminals. The test plays the servos."""

import os
import select
import signal
import time
from contextlib import suppress

import pytest
import serial
from tapped_bench import frame

from so_bench.bus import requests
from so_bench.bus.servo_side.terminal import Terminal
from so_bench.rig.load import load_rig
from so_bench.tap.forwarder_process import ForwarderProcess
from so_bench.tap.records import Notice

PING, ANSWER = requests.ping(1), frame(1, 0)


class Ends:
    def __init__(self, link):
        self.link, self.servos = link, Terminal()
        self.forwarder = ForwarderProcess(load_rig("pendulum"), self.servos.path, link, 10)

    def notice(self):
        deadline_s = time.monotonic() + 60
        while not isinstance(record := self.forwarder.next(1), Notice):
            assert time.monotonic() < deadline_s
        return record

    def ping(self, client):
        """Everything that reached the servos, up to the ping."""
        client.write(PING)
        heard, deadline_s = b"", time.monotonic() + 60
        while PING not in heard:
            assert time.monotonic() < deadline_s
            heard += self.servos.read(0.01)
        self.servos.write(ANSWER)
        # On a stalled machine the tap may have given the answer up, and polled again.
        return heard if client.read(len(ANSWER)) == ANSWER else heard + self.ping(client)


@pytest.fixture
def ends(tmp_path):
    ends = Ends(tmp_path / "tap")
    assert ends.notice().kind == "ready"
    yield ends
    if ends.forwarder.release():
        os.kill(ends.forwarder.pid, signal.SIGKILL)
    with suppress(OSError):
        ends.servos.close()


def test_clients_come_and_go_with_their_own_baud_rates(ends):
    with serial.Serial(str(ends.link), 1_000_000) as client:
        client.write(b"\xff\xff\x01\x05\x03\x2a")
        assert ends.notice().kind == "connected"
    assert ends.notice().kind == "disconnected"
    with serial.Serial(str(ends.link), 500_000, timeout=2) as client:
        assert b"\x03\x2a" not in ends.ping(client)
        assert ends.servos.baud in (500_000, None)


def test_a_connected_client_is_served_after_the_run_has_ended(ends):
    with serial.Serial(str(ends.link), 1_000_000, timeout=2) as client:
        assert ends.notice().kind == "connected"
        assert ends.forwarder.release()
        assert ends.notice().kind == "failed"
        ends.ping(client)
        assert not ends.link.is_symlink()
        assert ends.ping(client) == PING
    assert not all(ends.forwarder.release() for _ in range(30))


def test_an_unplugged_adapter_is_unplugged_for_the_client_too(ends):
    with serial.Serial(str(ends.link), 1_000_000) as client:
        assert ends.notice().kind == "connected"
        ends.servos.close()
        assert ends.notice().kind == "port_lost"
        assert select.select([client], [], [], 60)[0]
        with pytest.raises(serial.SerialException):
            client.read(1)
    assert not ends.link.is_symlink()


def test_without_the_port_there_is_one_message_and_no_link(tmp_path):
    forwarder = ForwarderProcess(
        load_rig("pendulum"), str(tmp_path / "absent"), tmp_path / "tap", 100
    )
    kind, text = forwarder.next(60)
    forwarder.release()
    assert kind == "failed"
    assert "no such port" in text
    assert not (tmp_path / "tap").is_symlink()


def test_a_link_that_would_replace_a_file_is_refused(cli, tmp_path):
    (tmp_path / "notes").write_text("mine")
    code, _, err = cli("tap", "--rig=so101", "--port", tmp_path / "x", "--link", tmp_path / "notes")
    assert code == 2
    assert "choose another path" in err
    assert (tmp_path / "notes").read_text() == "mine"
