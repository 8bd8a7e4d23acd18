"""Emulated STS3215 servos on a simulated mechanism, behind a pseudo-terminal."""
