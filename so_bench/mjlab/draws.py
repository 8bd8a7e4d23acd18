"""`model/ranges.py` for many environments at once, on their device."""

from collections.abc import Sequence

import torch

from so_bench.model.ranges import LINK_MASS, Widths, changed_by, to_draw
from so_bench.model.servo import PARAMETERS, Servos


class Draws:
    """Draws servos around those of `records`, each within its `widths`."""

    def __init__(self, records: Servos, widths: Sequence[Widths], device: str) -> None:
        self._nominal = {k: torch.tensor(records[k].tolist(), device=device) for k in PARAMETERS}
        joints = [
            to_draw({k: float(record[k]) for k in PARAMETERS}, each) | {"link_mass": (LINK_MASS, 1)}
            for record, each in zip(records, widths, strict=True)
        ]
        self._names = tuple(joints[0])
        rows = [[(mid, *width.around(mid)) for width, mid in each.values()] for each in joints]
        ends = self._nominal["kp"].new_tensor(rows).permute(2, 1, 0)  # each (names, joints)
        self._middle, self._low, self._high = ends
        self.longest_delay_s = float(self._high[self._names.index("command_delay")].max())

    def draw(self, count: int, scale: float) -> tuple[dict[str, torch.Tensor], torch.Tensor]:
        """The parameters that differ, and factors for the links' masses: each (count, joints)."""
        middle = self._middle
        side = middle.new_empty((count, *middle.shape)).uniform_(-scale, scale)
        values = middle + side.abs() * (torch.where(side > 0, self._high, self._low) - middle)
        drawn = dict(zip(self._names, values.unbind(1), strict=True))
        link_mass = drawn.pop("link_mass")
        return changed_by(drawn, self._nominal), link_mass
