"""The tick loop, the guard and sweeps: everything that decides what the servos are told."""
