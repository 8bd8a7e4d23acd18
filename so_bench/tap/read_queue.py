"""What the tap wants to read next: the telemetry, or a table that may have changed."""

import itertools
from collections.abc import Collection, Sequence

from so_bench.bus.registers import GOAL_POSITION
from so_bench.bus.servo_side.request_parser import BROADCAST_ID, Instruction, Request

# A client that never pauses would leave no bag at all, so it is interrupted this often.
_STARVED_NS = 200_000_000
_ROUND_NS = 250_000_000  # between two tables read in turn: servos also change by themselves
_TABLE_STARVED_NS = 1_000_000_000  # after this long, a table goes before a new goal's telemetry
_GOAL_BYTES = range(GOAL_POSITION.address, GOAL_POSITION.address + GOAL_POSITION.size)


def written(request: Request, ids: Sequence[int]) -> dict[int, tuple[int, bytes]]:
    """By ID, the address and the bytes that `request` writes."""
    return {each: write for each in ids if (write := request.written_to(each))}


def addressed(request: Request, ids: Sequence[int]) -> Sequence[int]:
    if request.servo_id == BROADCAST_ID:
        return ids
    return [each for each in ids if each == request.servo_id]


class ReadQueue:
    """Telemetry is due after each goal, and otherwise once a period. Tables fill the rest."""

    def __init__(self, ids: Sequence[int], period_ns: int, now_ns: int) -> None:
        self.telemetry_due_ns = now_ns
        self._ids, self._period_ns = ids, period_ns
        self._stale = dict.fromkeys(ids)  # the IDs whose tables to read, as an ordered set
        self._in_turn = itertools.cycle(ids)
        self._telemetry_ns = self._table_ns = self._round_ns = now_ns
        self.has_new_goal = False  # since the last telemetry

    def note(self, request: Request, now_ns: int) -> None:
        """Note a request of the client's that may change a servo."""
        writes = written(request, self._ids)
        for servo_id, (address, data) in writes.items():
            span = range(address, address + len(data))
            if _GOAL_BYTES.start in span:
                self.telemetry_due_ns, self.has_new_goal = now_ns, True
            if span != _GOAL_BYTES:
                self._stale[servo_id] = None
        if request.instruction == Instruction.ACTION:
            self.telemetry_due_ns, self.has_new_goal = now_ns, True
        # A sync write may be for other servos on the bus alone, such as a LeKiwi's wheels.
        if not writes and request.instruction != Instruction.SYNC_WRITE:
            self.mark_stale(addressed(request, self._ids))

    def mark_stale(self, ids: Collection[int]) -> None:
        self._stale |= dict.fromkeys(ids)

    def mark_fresh(self, servo_id: int) -> None:
        self._stale.pop(servo_id, None)

    def is_starved(self, now_ns: int) -> bool:
        return now_ns - self._telemetry_ns >= _STARVED_NS

    def wanted_table(self, now_ns: int, silent: Collection[int]) -> int | None:
        """The servo whose table to read now, if any. Two tables never hold up due telemetry."""
        if now_ns - self._round_ns >= _ROUND_NS:
            self._round_ns = now_ns
            self._stale[next(self._in_turn)] = None
        if self.has_new_goal and now_ns - self._table_ns < _TABLE_STARVED_NS:
            return None
        if now_ns >= self.telemetry_due_ns and self._table_ns >= self._telemetry_ns:
            return None
        return next((each for each in self._stale if each not in silent), None)

    def started(self, now_ns: int, table_of: int | None) -> None:
        if table_of is not None:  # to the back, so that one that fails holds up no other
            self._stale[table_of] = self._stale.pop(table_of)
            self._table_ns = now_ns
            return
        self._telemetry_ns, self.has_new_goal = now_ns, False
        is_on_time = now_ns - self.telemetry_due_ns < self._period_ns // 2
        self.telemetry_due_ns = (self.telemetry_due_ns if is_on_time else now_ns) + self._period_ns
