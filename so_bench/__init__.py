"""A hardware-in-the-loop bench for Feetech STS3215 servos."""

__version__ = "0.1.0"
