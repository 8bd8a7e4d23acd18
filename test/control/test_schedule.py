"""When work fits between two ticks."""

import pytest

from so_bench.control.schedule import Schedule

MS = 1_000_000


class Clock:
    time_ns = 1000 * MS

    def now_ns(self):
        return self.time_ns

    def sleep_until(self, time_ns):
        self.time_ns = max(self.time_ns, time_ns)


@pytest.mark.parametrize(
    ("woke_late_ms", "took_ms", "has_room"),
    [
        (0, 9, True),
        (0, 9.1, False),  # every tick would start later than the last
        (4.5, 7, True),  # the next starts a quarter of a period late, and catches up
        (4.6, 7, False),
    ],
)
def test_a_millisecond_more_fits_if_the_ticks_recover_from_it(woke_late_ms, took_ms, has_room):
    clock = Clock()
    schedule = Schedule(100, clock)
    clock.time_ns = schedule.wait() + round((10 + woke_late_ms) * MS)
    schedule.wait()
    clock.time_ns += round(took_ms * MS)
    assert schedule.has_room_for(1 * MS) == has_room
