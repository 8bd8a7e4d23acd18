"""Judges the servos' registers and readings, for `doctor`, the driver and the tap.

`doctor` prints every finding with its remedy. The driver refuses to start on an error, and asks the
user about the doubts that only they can settle (`control/survey.py`). The tap only warns.
"""
