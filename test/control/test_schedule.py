"""When work fits between two ticks."""

MS = 1_000_000


class Clock:
    time_ns = 1000 * MS

    def now_ns(self):
        return self.time_ns

    def sleep_until(self, time_ns):
        self.time_ns = max(self.time_ns, time_ns)
