"""Sits between another program and its servos: forwards, listens, and reads in idle time.

The client's bytes pass unchanged, and the tap writes no register. It reads the telemetry just after
each goal write, and at a steady rate while the client is idle. Each read is one tick, so ticks are
unevenly spaced. It sends nothing while replies are due, nor when the client's next request is
likely (`client_timing`). A request that does arrive during a poll waits for the poll's end, and the
poll's replies never reach the client.

Limits:
- Every servo must answer at the start, at the rig's baud rate, so set IDs without the tap.
- There are no ticks while the client is at a baud rate at which no servo has answered.
- After a request that gets no reply, the tap stays quiet for 60 ms. A client that keeps sending
  those, such as plain writes at response level 0, leaves it no time to poll.
- The client sees a pseudo-terminal, which has no USB identity and no modem lines.
"""
