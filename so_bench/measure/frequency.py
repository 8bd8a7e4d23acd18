"""Frequency response, from a chirp."""

from collections.abc import Sequence

import numpy as np

from so_bench.arrays import Floats
from so_bench.measure.method import (
    NO_WINDING,
    JointResult,
    Method,
    UnmeasurableError,
    regress,
)
from so_bench.measure.results import Curve, QuantityKind
from so_bench.measure.traces import Trace
from so_bench.rig.encoder import RAD_PER_COUNT
from so_bench.sweep.waveforms import FADE_S, Chirp

_HALF_POWER_DB = -3.0
_WINDOW_CYCLES = 1.5
_STRIDE_CYCLES = 0.25
_LEAST_SAMPLES = 8
_POINTS_PER_OCTAVE = 8
_GAIN = Curve("Gain", "frequency (Hz)", "position over goal (dB)", log_x=True)
_PHASE = Curve("Phase", "frequency (Hz)", "position against goal (°)", log_x=True)


def _points(trace: Trace) -> list[tuple[float, complex]]:
    """Frequency in Hz and position over goal, in windows that slide along the chirp."""
    chirp = trace.motion
    assert isinstance(chirp, Chirp)
    cycles = chirp.cycles(trace.motion_s)
    first, last = chirp.cycles(np.array([FADE_S, chirp.duration_s - FADE_S]))
    points = []
    for start in np.arange(first, last - _WINDOW_CYCLES, _STRIDE_CYCLES):
        window = slice(*np.searchsorted(cycles, (start, start + _WINDOW_CYCLES)))
        if len(cycles[window]) < _LEAST_SAMPLES:
            continue
        hertz = np.ptp(cycles[window]) / np.ptp(trace.time_s[window])
        angle = 2 * np.pi * cycles[window]
        # A reading is taken a little after its goal was written, at a later phase.
        later = 2 * np.pi * hertz * (trace.time_s[window] - trace.written_s[window])
        goal = _phasor(angle, trace.goal[window])
        position = _phasor(angle + later, trace.position[window])
        if min(abs(goal), abs(position)) > RAD_PER_COUNT:
            points.append((float(hertz), position / goal))
    return points


def _phasor(angle: Floats, values: Floats) -> complex:
    sine, cosine, _ = regress([np.sin(angle), np.cos(angle), np.ones_like(angle)], values)
    return complex(sine, cosine)


def _read(traces: Sequence[Trace]) -> JointResult:
    points = [point for trace in traces for point in _points(trace)]
    if not points:
        raise UnmeasurableError("the joint did not follow the chirp for a cycle and a half")
    all_hz, ratios = map(np.array, zip(*points, strict=True))
    band = np.round(np.log2(all_hz) * _POINTS_PER_OCTAVE)
    hertz = np.array([all_hz[band == each].mean() for each in np.unique(band)])
    ratio = np.array([ratios[band == each].mean() for each in np.unique(band)])
    gain_db, phase_deg = 20 * np.log10(np.abs(ratio)), np.degrees(np.unwrap(np.angle(ratio)))
    result = JointResult(
        {"frequency_peak_db": gain_db.max()},
        lines={_GAIN: (hertz, gain_db), _PHASE: (hertz, phase_deg)},
    )
    # Friction holds a loaded joint below 0 dB at any frequency, so the fall counts from the start.
    fall_db = gain_db - gain_db[0]
    if k := int(np.argmax(fall_db < _HALF_POWER_DB)):
        around = [k, k - 1]
        result.values["bandwidth_hz"] = np.interp(_HALF_POWER_DB, fall_db[around], hertz[around])
    else:
        result.notes["bandwidth_hz"] = f"the gain falls by less than 3 dB up to {hertz[-1]:.2g} Hz"
    if hertz[0] <= 1 <= hertz[-1]:
        result.values["phase_lag_1hz_deg"] = -np.interp(1, hertz, phase_deg)
    else:
        result.notes["phase_lag_1hz_deg"] = "the measured curve does not span 1 Hz"
    return result


FREQUENCY = Method(
    "Frequency response",
    "Position over goal at the chirp's own frequency, in windows of a cycle and a half. The "
    "bandwidth is where the gain is first 3 dB below that at the lowest frequency.",
    {
        "bandwidth_hz": QuantityKind("Bandwidth", "Hz", 0.3, 0.3),
        "frequency_peak_db": QuantityKind("Highest gain", "dB", 1.3),
        "phase_lag_1hz_deg": QuantityKind("Phase lag at 1 Hz", "°", 4, 0.2),
    },
    _read,
    (
        "Friction and the servo's ramp are not linear, so the curve holds for this amplitude.",
        NO_WINDING,
    ),
)
