"""Sits between another program and its servos: forwards, listens, and reads in idle time."""
