"""Emulated STS3215 servos on a simulated mechanism, behind a pseudo-terminal.

They follow Feetech's manuals and the firmware reimplementation 0o8o0-blip/sts3215-firmware, and
have not been compared with a physical servo. Where sources disagree, the fault `disputed` picks the
other reading. All four operating modes work, but speed mode is only a moving setpoint under the
position gains.

An arm starts folded and limp, as LeRobot leaves it after a power cycle. A pendulum starts hanging,
with factory settings. A custom rig is let go at its `folded_deg`, and rests where it falls.
"""
