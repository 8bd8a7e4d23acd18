"""Heating under a hold, from a register that counts whole degrees."""

from collections.abc import Sequence

import numpy as np

from so_bench.measure.method import JointResult, Method, UnmeasurableError
from so_bench.measure.results import Curve, QuantityKind
from so_bench.measure.traces import Trace

_SHORTEST_S = 10.0
_BIN_S = 1.0
_GLITCH_C = 3.0  # a reading this far from its second's median is dropped
_PLOT = Curve("Temperature in the hold", "time (s)", "temperature (°C)")


def _read(traces: Sequence[Trace]) -> JointResult:
    time_s, read_c, duty, load_nm = (
        np.concatenate([getattr(trace, name) for trace in traces])
        for name in ("time_s", "temperature", "duty", "gravity_nm")
    )
    length_s = float(np.ptp(time_s))
    if length_s < _SHORTEST_S:
        raise UnmeasurableError(f"the hold is shorter than {_SHORTEST_S:g} s")
    if length_s > sum(np.ptp(trace.time_s) for trace in traces) + _BIN_S:
        raise UnmeasurableError("the hold was interrupted, by a pause to cool or by other motion")
    bins = np.array_split(np.arange(len(time_s)), round(length_s / _BIN_S))
    seconds = np.array([time_s[each].mean() for each in bins]) - time_s[0]
    sane = (c[np.abs(c - np.sort(c)[len(c) // 2]) <= _GLITCH_C] for c in (read_c[b] for b in bins))
    mean_c = np.array([each.mean() for each in sane])
    values = {
        "heating_rise_c": round(mean_c[-1] - mean_c[0]),
        "heating_rate_c_min": 60 * np.polyfit(seconds, mean_c, 1)[0],
        "heating_duty_pct": 100 * np.abs(duty).mean(),
    }
    notes = {
        "heating_rise_c": f"±1 °C, in {length_s:.0f} s under {np.abs(load_nm).mean():.2f} N·m",
        "heating_rate_c_min": f"±{90 / length_s:.2g} °C/min, from the register's steps",
    }
    return JointResult(values, notes, {_PLOT: (seconds, mean_c)})


HEATING = Method(
    "Heating under a hold",
    "The rise is the temperature in the last second minus that in the first. The rate is the "
    "slope of a line fitted to the whole hold.",
    {
        "heating_rise_c": QuantityKind("Temperature rise in the hold", "°C", 3, 0.3),
        "heating_rate_c_min": QuantityKind("Rate of heating", "°C/min", 2, 0.3),
        "heating_duty_pct": QuantityKind("Duty in the hold", "%", 2, 0.25),
    },
    _read,
    (
        "The register has steps of 1 °C, so a rise of 0 or 1 °C says only that heating is slow.",
        (
            "The sensor is on the circuit board, so it trails the winding. A minute shows neither "
            "the thermal time constant nor where the temperature would settle, and a warm servo "
            "rises less than a cold one."
        ),
    ),
)
