"""Sets the band from a fit's own errors."""

import numpy as np
from scipy.optimize import minimize

from so_bench.arrays import Floats
from so_bench.model import band
from so_bench.model.parameters import Spread
from so_bench.rig.encoder import RAD_PER_COUNT

_MOST_SAMPLES = 30_000
_LEAST = np.array([0.0, 0.0, 0.0, RAD_PER_COUNT / 2])  # a reading is rounded by up to this


def calibrate_spread(error_rad: Floats, sensitivity: Floats) -> Spread:
    """The spread with the best interval score, scaled to cover 90 % of `error_rad`."""
    thinned = slice(None, None, len(error_rad) // _MOST_SAMPLES + 1)
    error_rad, sensitivity = error_rad[thinned], sensitivity[thinned]
    unit = band.as_row(Spread())

    def score(shares: Floats) -> float:
        width = band.half_width(sensitivity, np.maximum(shares * unit, _LEAST))
        return float(band.interval_score(error_rad, width).mean() / unit[3])

    shares = minimize(score, np.full(4, 0.5), method="Nelder-Mead", bounds=[(0, 50)] * 4).x
    row = np.maximum(shares * unit, _LEAST)
    row *= np.quantile(np.abs(error_rad) / band.half_width(sensitivity, row), band.COVERAGE)
    friction, supply, delay_s, floor_rad = row.tolist()
    return Spread(friction=friction, supply=supply, delay_s=delay_s, floor_rad=floor_rad)
