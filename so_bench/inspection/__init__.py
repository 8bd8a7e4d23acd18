"""Judges the servos' registers and readings, for `doctor`, the driver and the tap."""
