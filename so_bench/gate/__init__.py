"""Judges a rig against limits, and says what changed."""
