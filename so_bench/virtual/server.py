"""Serves the virtual rig in real time behind a pseudo-terminal."""

import contextlib
import gc
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from so_bench.bus.servo_side.link import Link
from so_bench.bus.servo_side.terminal import Terminal
from so_bench.bus.source import claim_as_virtual
from so_bench.interrupts import deferred_interrupts
from so_bench.rig.rig import Rig
from so_bench.virtual.faults import Fault, check_faults
from so_bench.virtual.servos import VirtualServos
from so_bench.virtual.wire import Wire

_IDLE_NS = 10_000_000  # catching up on this much physics hides within the adapter's latency
_DESCHEDULED_NS = 18_000_000  # after a longer gap, requests may have piled up
_LONGEST_CATCH_UP_NS = 250_000_000


def serve(
    rig: Rig,
    link: Path,
    faults: Sequence[Fault] = (),
    *,
    seed: int = 0,
    latency_s: float = 0.001,
    linger: bool = False,
    settle: Callable[[], object] = lambda: None,
) -> None:
    """Serve at the symlink `link` until a signal ends it. Call it from the main thread.

    With `linger`, a signal takes effect only once no client has the port open, so that a driver
    hit by the same Ctrl-C can still park. `settle` is called just before serving begins.
    """
    check_faults(rig, faults)
    with deferred_interrupts() as is_interrupted, Link(Path(link)) as reserved:
        wire = Wire(VirtualServos(rig, faults, seed=seed), seed=seed, latency_s=latency_s)
        gc.freeze()  # a full collection would stall several ticks
        settle()
        with contextlib.closing(_Server(wire, reserved)) as server:
            while not is_interrupted() or (linger and server.has_client()):
                server.step()


class _Server:
    """Carries bytes between the terminal and the emulated wire, each at its time."""

    def __init__(self, wire: Wire, link: Link) -> None:
        self._wire, self._link = wire, link
        self._terminal: Terminal | None = None
        self._closing = contextlib.ExitStack()  # the terminal, and the claim that it is ours
        self._epoch_ns = time.monotonic_ns()
        self._last_ns = 0
        self._backlog_until_ns = 0

    def has_client(self) -> bool:
        return self._terminal is not None and self._terminal.is_open_elsewhere()

    def close(self) -> None:
        self._link.remove()
        self._wire.clear()
        self._closing.close()
        self._terminal = None

    def step(self) -> None:
        """Wait for a request or for a reply to fall due, and deal with it."""
        wire = self._wire
        if wire.is_unplugged:
            self.close()
            time.sleep(_IDLE_NS / 1e9)
            wire.servos.advance(self._now_ns())
            return
        terminal, due_ns = self._terminal or self._new_terminal(), wire.next_due_ns
        wait_ns = _IDLE_NS if due_ns is None else min(max(due_ns - self._now_ns(), 0), _IDLE_NS)
        had_client = terminal.had_client
        data = terminal.read(wait_ns / 1e9)
        now_ns = self._now_ns()
        if data:
            # A read usually follows a goal write at once. Take it before simulating the write,
            # or the time spent on that would count as the client's.
            if quiet_ns := wire.unanswered_ns(data):
                data += terminal.read(quiet_ns / 1e9)
            has_piled_up = self._now_ns() < self._backlog_until_ns
            wire.send(data, now_ns, terminal.baud, in_turn=has_piled_up)
        if arrived := wire.deliver(self._now_ns()):
            terminal.write(arrived)
        due_ns = wire.next_due_ns
        if not (data or arrived) and (due_ns is None or due_ns - now_ns > _IDLE_NS):
            wire.servos.advance(now_ns)
        if had_client and not terminal.had_client:
            wire.clear()
            if not terminal.reset():
                self._new_terminal()

    def _new_terminal(self) -> Terminal:
        with self._closing.pop_all():  # the old one goes once the link has left it
            self._terminal = terminal = Terminal()
            self._closing.callback(terminal.close)
            self._closing.enter_context(claim_as_virtual(terminal.path))
            self._link.point_at(terminal.path)
        return terminal

    def _now_ns(self) -> int:
        """The rig's time. It skips most of a long stall, which would take too long to simulate."""
        now_ns = time.monotonic_ns() - self._epoch_ns
        gap_ns = now_ns - self._last_ns
        skipped_ns = max(gap_ns - _LONGEST_CATCH_UP_NS, 0)
        self._epoch_ns += skipped_ns
        self._last_ns = now_ns - skipped_ns
        if gap_ns > _DESCHEDULED_NS:
            self._backlog_until_ns = self._last_ns + _DESCHEDULED_NS
        return self._last_ns
