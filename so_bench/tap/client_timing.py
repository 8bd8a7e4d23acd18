"""Learns when the client speaks, so that a poll is not started just before it does."""

from collections import deque

from so_bench.bus.servo_side.request_parser import Request

_REMEMBERED_PAUSES = 16
_MOST_KINDS = 1024
_EARLY_NS = 3_000_000  # a request may come this much sooner than it did before
_LEAST_LATE_NS = 5_000_000  # or later, by half its pause but within these two
_MOST_LATE_NS = 20_000_000
_EAGER_EARLY_NS = 500_000
_HABIT_SHARE = 0.4  # of the pauses

_Kind = tuple[int, int, bytes]  # the ID, instruction and address


class ClientTiming:
    """Keeps the latest pauses that followed each kind of request.

    A control loop repeats itself: its write follows its read at once, and a sleep follows that.
    """

    def __init__(self) -> None:
        self._pauses_ns: dict[_Kind, deque[int]] = {}
        self._latest: deque[int] | None = None
        self._latest_ns = 0

    def note(self, request: Request, now_ns: int) -> None:
        if self._latest is not None:
            self._latest.append(now_ns - self._latest_ns)
        if len(self._pauses_ns) > _MOST_KINDS:
            self._pauses_ns.clear()
        kind = (request.servo_id, request.instruction, request.parameters[:1])
        self._latest = self._pauses_ns.setdefault(kind, deque(maxlen=_REMEMBERED_PAUSES))
        self._latest_ns = now_ns

    def is_imminent(self, now_ns: int, within_ns: int, *, is_eager: bool = False) -> bool:
        """Whether the next request is likely in the coming `within_ns`, or is a little overdue.

        With `is_eager`, as after a goal, short pauses count only if they are the client's habit.
        A busy client has many by chance, and waiting after each would leave hardly a tick.
        """
        if self._latest is None:
            return False
        silence_ns = now_ns - self._latest_ns
        if len(self._latest) < 2 and silence_ns < _MOST_LATE_NS:
            return True
        still_possible_ns = [each for each in self._latest if silence_ns < _overdue_ns(each)]
        reach_ns = silence_ns + within_ns + (_EAGER_EARLY_NS if is_eager else _EARLY_NS)
        precedents = sum(pause_ns < reach_ns for pause_ns in still_possible_ns)
        if is_eager and precedents < _HABIT_SHARE * len(still_possible_ns):
            return False
        return precedents >= (1 if len(self._latest) < 4 else 2)  # one of many may be chance


def _overdue_ns(pause_ns: int) -> int:
    return pause_ns + min(max(pause_ns // 2, _LEAST_LATE_NS), _MOST_LATE_NS)
