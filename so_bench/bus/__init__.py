"""The Feetech STS bus: registers, the serial port and transactions."""
