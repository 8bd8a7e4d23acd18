"""Which replies may still be on their way.

A reply names neither the request nor the address it answers: its ID and its length are all that
identify it. So a request asks for a length that none of its servos could still be sending. A
length stays taken even once answered, as the answer may be duplicated, until the same servo
answers a later request.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

# Far beyond any adapter's buffering. It lets the ledger recover from every history.
FORGET_AFTER_NS = 5_000_000_000


@dataclass(slots=True)
class _Requests:
    """The span of requests that a reply of one ID and length could belong to."""

    first: int
    last: int
    last_sent_ns: int


class Ledger:
    """Per servo, the reply lengths (data bytes) that an earlier request could account for."""

    def __init__(self) -> None:
        self._taken: dict[int, dict[int, _Requests]] = {}
        self._request_number = 0

    def is_taken(self, servo_id: int, length: int) -> bool:
        return length in self._taken.get(servo_id, ())

    def forget_old(self, ids: Iterable[int], now_ns: int) -> None:
        for servo_id in ids:
            taken = self._taken.get(servo_id, {})
            for length, requests in tuple(taken.items()):
                if now_ns - requests.last_sent_ns > FORGET_AFTER_NS:
                    del taken[length]

    def choose(self, ids: Sequence[int], lengths: Sequence[int], silent: Collection[int]) -> int:
        """The first of `lengths` that is free for all `ids`, else the least harmful to reuse.

        A long-silent servo has taken them all. Reusing the newest lets its first answer, though
        not believed itself, free the older ones.
        """
        in_use = {length for each in ids for length in self._taken.get(each, ())}
        for length in lengths:
            if length not in in_use:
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
        self._request_number += 1
        number = self._request_number
        unmistakable = set()
        for servo_id in ids:
            taken = self._taken.setdefault(servo_id, {})
            if length not in taken:
                unmistakable.add(servo_id)
            first = taken[length].first if length in taken else number
            taken[length] = _Requests(first, number, now_ns)
        return unmistakable

    def received(self, servo_id: int, length: int) -> None:
        """Note a reply. A servo answers in order, so nothing older can follow it."""
        if length not in (taken := self._taken.get(servo_id, {})):
            return
        earliest = taken[length].first
        for other, requests in tuple(taken.items()):
            if requests.last < earliest:
                del taken[other]
