"""Finds servos and says what is wrong with them. Only the `probe` package writes to one."""
