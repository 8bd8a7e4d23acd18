"""Sweeps: their motions, the goals that they stand for, and the check before they run."""
