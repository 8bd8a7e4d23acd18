"""Fits a servo model to recordings: each joint simulated alone, by robust least squares."""
