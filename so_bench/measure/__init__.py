"""Bench measurements: what a bag of a measuring sweep says about each joint."""
