"""Judges the files that users give us: calibrations, rigs, sweeps, models and MJCF."""
