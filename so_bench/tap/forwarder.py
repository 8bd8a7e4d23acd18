"""The process that holds both ports. It runs apart from ROS, so that nothing delays the client.

Records go to standard output, pickled. When standard input closes, whoever read them has ended or
died: polling stops and the link goes, but a connected client is served until it closes its port.
Cutting it off in mid-motion would leave the arm holding, with nothing to switch its torque off.
"""

import contextlib
import gc
import json
import os
import pickle
import select
import signal
import sys
import time
from collections.abc import Iterable, Sequence
from pathlib import Path

from so_bench.bus.port import PortError, SerialPort
from so_bench.bus.servo_side.link import Link
from so_bench.bus.servo_side.terminal import Terminal
from so_bench.errors import BenchError
from so_bench.tap.records import Command, Notice, Record, Sample
from so_bench.tap.relay import Relay

_STDIN, _STDOUT = 0, 1
_LOOK_FOR_CLIENT_NS = 4_000_000  # a terminal that nobody has open cannot be waited on
_REOPEN_S = 0.1
_MOST_BACKLOG_BYTES = 32 * 2**20  # about a quarter of an hour of records


class _Outbox:
    """Standard output, written without ever blocking."""

    def __init__(self) -> None:
        self.has_reader = True
        self._backlog = bytearray()
        os.set_blocking(_STDOUT, False)

    def send(self, records: Iterable[Record]) -> None:
        if not self.has_reader:
            return
        self._backlog += pickle.dumps(list(records))
        try:
            del self._backlog[: os.write(_STDOUT, self._backlog)]
        except BlockingIOError:
            if len(self._backlog) > _MOST_BACKLOG_BYTES:
                self.close()
        except OSError:
            self.close()

    def close(self) -> None:
        if self.has_reader:
            self.has_reader = False
            with Path(os.devnull).open("wb") as nowhere:
                os.dup2(nowhere.fileno(), _STDOUT)


class _Forwarder:
    """Runs a `Relay` between the servos' port and the client's terminal."""

    def __init__(
        self, port: SerialPort, link: Link, outbox: _Outbox, ids: Sequence[int], rate_hz: float
    ) -> None:
        self._port, self._link, self._outbox = port, link, outbox
        self._ids, self._rate_hz, self._baud = ids, rate_hz, port.baud

    def run(self) -> None:
        notice = Notice("ready", "")
        while self._outbox.has_reader:
            self._terminal = Terminal()
            try:
                self._link.point_at(self._terminal.path)
                self._outbox.send([notice])
                self._serve()
            except PortError as error:
                self._outbox.send([Notice("port_lost", str(error))])
            finally:  # the client loses its port, just as it would have without the tap
                self._link.remove()
                self._terminal.close()
            self._await_port()
            notice = Notice("port_back", "the port is back; the client may connect again")

    def _serve(self) -> None:
        port, outbox, now_ns = self._port, self._outbox, time.monotonic_ns
        relay = Relay(port, self._to_client, self._ids, self._rate_hz, now_ns())
        self._read_client(relay)
        while outbox.has_reader or self._terminal.had_client:
            wake_ns = relay.advance(now_ns())
            # Commands wait for the next poll's record, so the reader wakes while the client sleeps.
            if not all(isinstance(record, Command) for record in relay.records):
                outbox.send(relay.records)
                relay.records.clear()
            watched = [port.fileno(), *([_STDIN] if outbox.has_reader else [])]
            wait_ns = max(wake_ns - now_ns(), 0)
            if self._terminal.had_client:
                watched.append(self._terminal.fileno())
            else:
                wait_ns = min(wait_ns, _LOOK_FOR_CLIENT_NS)
            ready = select.select(watched, [], [], wait_ns / 1e9)[0]
            if port.fileno() in ready and (received := port.read(0)):
                relay.from_bus(received, now_ns())
            self._read_client(relay)
            if _STDIN in ready:
                outbox.close()
            if not outbox.has_reader:
                relay.is_polling = False
                relay.records.clear()
                self._link.remove()

    def _to_client(self, data: bytes) -> None:
        self._terminal.write(data)

    def _read_client(self, relay: Relay) -> None:
        terminal = self._terminal
        had_client = terminal.had_client
        if data := terminal.read(0):
            relay.from_client(data, time.monotonic_ns(), terminal.baud)
        if terminal.had_client and not had_client:
            relay.records.append(Notice("connected", "a client has opened the port"))
        elif had_client and not terminal.had_client:
            relay.client_left()
            relay.records.append(Notice("disconnected", "the client has closed the port"))
            if not terminal.reset() and self._outbox.has_reader:
                self._terminal = Terminal()
                self._link.point_at(self._terminal.path)
                terminal.close()

    def _await_port(self) -> None:
        self._port.baud = self._baud
        while self._outbox.has_reader:
            if select.select([_STDIN], [], [], _REOPEN_S)[0]:
                self._outbox.close()
                return
            self._outbox.send([Sample(time.monotonic_ns(), {})])
            with contextlib.suppress(PortError):
                self._port.reopen()
                return


def main(port: str, baud: int, link: str, ids: Sequence[int], rate_hz: float) -> int:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: sys.exit(0))
    outbox = _Outbox()
    try:
        with (
            Link(Path(link), "tap") as reserved,
            contextlib.closing(SerialPort(port, baud)) as opened,
        ):
            gc.freeze()  # a full collection would delay the client
            _Forwarder(opened, reserved, outbox, ids, rate_hz).run()
    except BenchError as error:
        outbox.send([Notice("failed", str(error))])
        return error.exit_code
    return 0


if __name__ == "__main__":
    sys.exit(main(**json.loads(sys.argv[1])))
