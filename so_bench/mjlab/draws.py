"""`model/ranges.py` for many environments at once, on their device."""

from collections.abc import Sequence

import torch

from so_bench.model.ranges import LINK_MASS, Width, Widths
from so_bench.model.servo import PARAMETERS, Servos


class Draws:
    """Draws servos around those of `records`, each within its `widths`."""

    def __init__(self, records: Servos, widths: Sequence[Widths], device: str) -> None:
        nominal = {name: torch.tensor(records[name].tolist(), device=device) for name in PARAMETERS}
        self._nominal = nominal
        ones = torch.ones_like(nominal["kp"])
        ranges: dict[str, tuple[list[Width], torch.Tensor]] = {
            "kp": ([each.kp for each in widths], ones),
            "kv": ([each.kv for each in widths], ones),
            "friction": ([Width(each.friction.share) for each in widths], ones),
            "link_mass": ([LINK_MASS] * len(widths), ones),
            "friction_viscous": ([each.damping for each in widths], nominal["friction_viscous"]),
            "friction_base": ([each.friction for each in widths], nominal["friction_base"]),
            "armature": ([each.armature for each in widths], nominal["armature"]),
            "command_delay": ([each.delay for each in widths], nominal["command_delay"]),
        }
        self._names = tuple(ranges)
        self._middle = torch.stack([middle for _, middle in ranges.values()])
        ends = [list(map(Width.around, each, middle.tolist())) for each, middle in ranges.values()]
        self._low, self._high = ones.new_tensor(ends).unbind(-1)
        self.longest_delay_s = float(self._high[self._names.index("command_delay")].max())

    def draw(self, count: int, scale: float) -> tuple[dict[str, torch.Tensor], torch.Tensor]:
        """The parameters that differ, and factors for the links' masses: each (count, joints)."""
        nominal, middle = self._nominal, self._middle
        side = middle.new_empty((count, *middle.shape)).uniform_(-scale, scale)
        values = middle + side.abs() * (torch.where(side > 0, self._high, self._low) - middle)
        drawn = dict(zip(self._names, values.unbind(1), strict=True))
        kp, kv, friction, link_mass = map(drawn.pop, ("kp", "kv", "friction", "link_mass"))
        changes = {name: nominal[name] * friction for name in PARAMETERS if "friction" in name}
        changes |= {
            "kp": nominal["kp"] * kp,
            "kv": nominal["kv"] * kv,
            "kt": nominal["kt"] * kv / kp,
            "resistance": nominal["resistance"] * kv / kp**2,
        }
        return changes | drawn, link_mass
