"""Puts the full servo model into your own MuJoCo scene. The names in `__all__` are public."""

from so_bench.errors import BenchError
from so_bench.scene.servos import Servos, ServosState

__all__ = ["BenchError", "Servos", "ServosState"]
