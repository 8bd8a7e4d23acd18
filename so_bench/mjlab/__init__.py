"""The full servo model as an actuator for mjlab. The names in `__all__` are public."""

from so_bench.mjlab.actuator import ServoActuator, ServoActuatorCfg
from so_bench.mjlab.events import servo_event

__all__ = ["ServoActuator", "ServoActuatorCfg", "servo_event"]
