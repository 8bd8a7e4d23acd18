"""Which replies may still be on their way.

A reply names neither the request nor the address it answers: its ID and its length are all that
identify it. So a request asks for a length that none of its servos could still be sending. A
length stays pending even once answered, as the answer may be duplicated, until the same servo
answers a later request.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

# Far beyond any adapter's buffering. Without it, old requests could block a length for good.
# A reply that is later than this could pass for a fresh one.
FORGET_AFTER_NS = 5_000_000_000


class _Requests(NamedTuple):
    """The first and last request, by number, that a reply of one ID and length could answer."""

    first: int
    last: int
    last_sent_ns: int


class PendingReplies:
    """Per servo, the reply lengths (data bytes) that an earlier request could account for.

    Attributes:
        silent: the servos that did not answer last time. The caller adds them; a reply removes one.
    """

    def __init__(self) -> None:
        self.silent: set[int] = set()
        self._pending: dict[int, dict[int, _Requests]] = defaultdict(dict)  # by ID, then length
        self._request_number = 0

    def is_pending(self, servo_id: int, length: int) -> bool:
        return length in self._pending.get(servo_id, ())

    def forget_old(self, now_ns: int) -> None:
        for pending in self._pending.values():
            for length, requests in list(pending.items()):
                if now_ns - requests.last_sent_ns > FORGET_AFTER_NS:
                    del pending[length]

    def choose(self, ids: Sequence[int], lengths: Sequence[int]) -> int:
        """The first of `lengths` that is free for all `ids`, else the least harmful to reuse.

        For a long-silent servo all are pending. Reusing the newest lets its first answer, though
        not accepted itself, free the older ones.
        """
        ranked = []
        for length in lengths:
            blocking = [each for each in ids if self.is_pending(each, length)]
            if not blocking:
                return length
            answering = sum(each not in self.silent for each in blocking)
            newest = min(self._pending[each][length].first for each in blocking)
            ranked.append((answering, len(blocking), -newest, length))
        return min(ranked)[-1]

    def sent(self, ids: Iterable[int], length: int, now_ns: int) -> set[int]:
        """Note a request. Returns the IDs whose reply to it cannot be mistaken for another."""
        self._request_number = number = self._request_number + 1
        unambiguous = set()
        for servo_id in ids:
            earlier = self._pending[servo_id].get(length)
            if earlier is None:
                unambiguous.add(servo_id)
            first = number if earlier is None else earlier.first
            self._pending[servo_id][length] = _Requests(first, number, now_ns)
        return unambiguous

    def received(self, servo_id: int, length: int) -> None:
        """Note a reply, even a late one. A servo answers in order, so no older one can follow."""
        self.silent.discard(servo_id)
        if answered := (pending := self._pending[servo_id]).get(length):
            for each, requests in list(pending.items()):
                if requests.last < answered.first:
                    del pending[each]
