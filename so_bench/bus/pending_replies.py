"""Which replies may still be on their way.

A reply names neither the request nor the address it answers: its ID and its length are all that
identify it. So a request asks for a length that none of its servos could still be sending. A
length stays taken even once answered, as the answer may be duplicated, until the same servo
answers a later request.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

# Far beyond any adapter's buffering. With it, no history blocks a read for good.
FORGET_AFTER_NS = 5_000_000_000


class _Requests(NamedTuple):
    """The span of requests that a reply of one ID and length could belong to."""

    first: int
    last: int
    last_sent_ns: int


# By length. Replaced and never changed, so that servos with the same history can share one.
_Taken = Mapping[int, _Requests]
_NOTHING: _Taken = {}


class PendingReplies:
    """Per servo, the reply lengths (data bytes) that an earlier request could account for."""

    def __init__(self) -> None:
        self._taken: dict[int, _Taken] = {}
        self._request_number = 0
        self._none_before_ns = 0  # no pending request is older

    def is_taken(self, servo_id: int, length: int) -> bool:
        return length in self._taken.get(servo_id, _NOTHING)

    def forget_old(self, now_ns: int) -> None:
        if (oldest_ns := now_ns - FORGET_AFTER_NS) <= self._none_before_ns:
            return
        self._taken = {
            servo_id: {n: span for n, span in taken.items() if span.last_sent_ns >= oldest_ns}
            for servo_id, taken in self._taken.items()
        }
        sent_ns = (span.last_sent_ns for taken in self._taken.values() for span in taken.values())
        self._none_before_ns = min(sent_ns, default=now_ns)

    def choose(self, ids: Sequence[int], lengths: Sequence[int], silent: Collection[int]) -> int:
        """The first of `lengths` that is free for all `ids`, else the least harmful to reuse.

        A long-silent servo has taken them all. Reusing the newest lets its first answer, though
        not believed itself, free the older ones.
        """
        for length in lengths:
            for servo_id in ids:
                if length in self._taken.get(servo_id, _NOTHING):
                    break
            else:
                return length
        ranked = []
        for length in lengths:
            takers = [each for each in ids if self.is_taken(each, length)]
            answering = sum(each not in silent for each in takers)
            newest = min(self._taken[each][length].first for each in takers)
            ranked.append((answering, len(takers), -newest, length))
        return min(ranked)[-1]

    def sent(self, ids: Iterable[int], length: int, now_ns: int) -> set[int]:
        """Note a request. Returns the IDs whose reply to it cannot be mistaken."""
        self._request_number = number = self._request_number + 1
        unmistakable, before, after = set(), None, _NOTHING
        for servo_id in ids:
            if (taken := self._taken.get(servo_id, _NOTHING)) is not before:
                first = taken[length].first if length in taken else number
                before, after = taken, {**taken, length: _Requests(first, number, now_ns)}
            if length not in taken:
                unmistakable.add(servo_id)
            self._taken[servo_id] = after
        return unmistakable

    def received(self, servo_id: int, length: int) -> None:
        """Note a reply. A servo answers in order, so nothing older can follow it."""
        if length in (taken := self._taken.get(servo_id, _NOTHING)):
            earliest = taken[length].first
            self._taken[servo_id] = {n: span for n, span in taken.items() if span.last >= earliest}

    def all_received(self, ids: Sequence[int], length: int) -> None:
        """Note an unmistakable reply to the latest request from each of `ids`."""
        only_that = {length: self._taken[ids[0]][length]}
        for servo_id in ids:
            self._taken[servo_id] = only_that
