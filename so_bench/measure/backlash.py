"""Backlash and dead band."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.optimize import least_squares

from so_bench.arrays import Floats, Ints
from so_bench.measure.method import (
    MOTOR_CONSTANTS,
    JointResult,
    Method,
    UnmeasurableError,
    regress,
    steady_stretches,
)
from so_bench.measure.results import Curve, QuantityKind
from so_bench.measure.step import edges
from so_bench.measure.traces import Trace
from so_bench.sweep.waveforms import Steps

_LEAST_LOAD_NM = 0.002
_SURE_SHARE = 0.25  # of the largest load; the sign of a smaller one is uncertain
_FALL_S = 0.35  # how long an upright link takes to fall across its play and settle
_SMOOTHING_S = 0.03
_BLOCK_S = 0.1
_LEAST_CROSSINGS = 3
_MOST_MISFIT_RAD = math.radians(0.2)  # between consecutive blocks; a quiet rig has a tenth of this
_MOST_SCATTER_DEG = 0.5
_MOST_SCATTER_SHARE = 0.3
_LOOP = Curve("Lag through the reversals", "goal (°)", "goal less position (°)")


def _flanks(trace: Trace) -> Floats:
    """+1 or -1 for the side of its play that the link leans on, and 0 where that is unsure."""
    is_steady = np.any([steady for _, steady in steady_stretches(trace)], axis=0)
    least_nm = max(_SURE_SHARE * np.abs(trace.gravity_nm).max(), _LEAST_LOAD_NM)
    side = np.sign(trace.gravity_nm)
    changed_s = np.maximum.accumulate(np.where(np.diff(side, prepend=0), trace.time_s, -np.inf))
    has_landed = trace.time_s - changed_s >= _FALL_S
    return np.asarray(side * (is_steady & has_landed & (np.abs(trace.gravity_nm) > least_nm)))


def _blocks(trace: Trace, flanks: Floats) -> list[Ints]:
    """Short runs of samples on one flank, over which the encoder's steps average out."""
    runs = np.split(np.arange(len(flanks)), np.flatnonzero(np.diff(flanks)) + 1)
    counts = [(run, int(np.ptp(trace.time_s[run]) / _BLOCK_S)) for run in runs if flanks[run[0]]]
    return [each for run, n in counts if n for each in np.array_split(run, min(n, len(run)))]


def _gear_rad(trace: Trace, unknowns: Floats) -> Floats:
    """How far the gear has turned. No sensor reads that, so it is integrated from the duty."""
    viscous, dry_nm, dry_share, bias_nm, weight = unknowns
    motor = trace.servo.parameters
    damping = motor.kt**2 / motor.resistance + viscous
    step_s = np.diff(trace.time_s)
    smooth = gaussian_filter1d(trace.position, _SMOOTHING_S / np.median(step_s), mode="nearest")
    acceleration = np.gradient(np.gradient(smooth, trace.time_s), trace.time_s)
    link_nm = weight * (trace.gravity_nm - trace.link_kg_m2 * acceleration)  # none while it falls
    pull_nm = trace.motor_nm(trace.drive_v, 0.0) + link_nm + bias_nm
    rows = zip(
        ((pull_nm[1:] + pull_nm[:-1]) / 2).tolist(),
        (dry_nm + dry_share * np.abs(link_nm[1:])).tolist(),
        np.exp(-step_s * damping / motor.armature).tolist(),
        strict=True,
    )
    speeds = [0.0]
    for pull, friction, decay in rows:
        free = speeds[-1] * decay + (1 - decay) * pull / damping
        speeds.append(math.copysign(max(abs(free) - (1 - decay) * friction / damping, 0), free))
    speed = np.array(speeds)
    return np.asarray(np.r_[0.0, np.cumsum(step_s * (speed[1:] + speed[:-1]) / 2)])


def _read_backlash(traces: Sequence[Trace]) -> JointResult:
    if len({abs(speed) for trace in traces for speed, _ in steady_stretches(trace)}) < 2:
        raise UnmeasurableError("it needs passes at two speeds or more")
    cuts = []
    for trace in traces:
        flanks = _flanks(trace)
        if blocks := _blocks(trace, flanks):
            cuts.append((trace, blocks, np.diff([flanks[each[0]] for each in blocks]) / 2))
    crossing = np.concatenate([[], *(each for *_, each in cuts)])
    if np.count_nonzero(crossing) < _LEAST_CROSSINGS:
        raise UnmeasurableError(
            "gravity did not carry the link across its play; it must move freely through its "
            "balance point"
        )

    def lost_rad(unknowns: Floats) -> Floats:
        """How much further than its gear the link went, from each block to the next."""
        ahead = ((t.position - _gear_rad(t, unknowns), blocks) for t, blocks, _ in cuts)
        sums = ((np.r_[0.0, np.cumsum(each)], blocks) for each, blocks in ahead)
        means = ([(s[b[-1] + 1] - s[b[0]]) / len(b) for b in blocks] for s, blocks in sums)
        return np.concatenate([np.diff(each) for each in means])

    motor = traces[0].servo.parameters
    guess = np.array([motor.friction_viscous, 0.02, motor.load_friction_external, 0.0, 1.0])
    spread = np.array([0.3, 0.3, 0.3, 0.1, 0.3])

    def misfit(unknowns: Floats) -> Floats:
        # Crossings of the play are left out of the fit. A weak prior keeps it well posed.
        return np.asarray(
            np.r_[lost_rad(unknowns)[crossing == 0] / 1e-3, (unknowns - guess) / spread]
        )

    found = least_squares(misfit, guess, x_scale=spread, loss="soft_l1", ftol=1e-4, max_nfev=30).x
    jumps_rad = lost_rad(found)
    if np.median(np.abs(jumps_rad[crossing == 0])) > _MOST_MISFIT_RAD:
        raise UnmeasurableError(
            "the link does not stay on one side of its play: the rig rattles, or sticks and slips"
        )
    plays_rad = (jumps_rad * crossing)[crossing != 0]
    # Medians, since a link with much play sometimes bounces back across it.
    play_deg = math.degrees(np.median(plays_rad))
    scatter_deg = float(np.median(np.abs(np.degrees(plays_rad) - play_deg)))
    if scatter_deg > _MOST_SCATTER_DEG + _MOST_SCATTER_SHARE * play_deg:
        raise UnmeasurableError(f"the crossings disagree, by {scatter_deg:.1f}°")
    note = (
        f"the median of {len(plays_rad)} crossings, half of which lie within {scatter_deg:.2f}° "
        "of it"
    )
    return JointResult({"backlash_deg": max(play_deg, 0)}, {"backlash_deg": note})


def _lags(trace: Trace) -> list[tuple[float, float, float]]:
    """The direction, speed in rad/s and lag in rad of each pass, or of each rest after a step."""
    if isinstance(trace.motion, Steps):
        steps = list(edges(trace))
        if any(abs(each.final_rad - each.position[0]) < abs(each.size_rad) / 2 for each in steps):
            raise UnmeasurableError("the joint covered less than half of a step")
        return [(np.sign(each.size_rad), 0.0, each.goal_rad - each.final_rad) for each in steps]
    stretches, lags = steady_stretches(trace), []
    for (speed, up), (_, down) in zip(stretches[::2], stretches[1::2], strict=True):
        if up.any() and down.any():
            # The same angles both ways, so that gravity's sag cancels.
            at = trace.position
            shared = (at >= max(at[up].min(), at[down].min())) & (
                at <= min(at[up].max(), at[down].max())
            )
            if (up & shared).any() and (down & shared).any():
                lag = trace.goal - at
                lags += [(1.0, speed, lag[up & shared].mean())]
                lags += [(-1.0, -speed, lag[down & shared].mean())]
    if len({abs(speed) for _, speed, _ in lags}) < 2:
        raise UnmeasurableError("the joint must move steadily both ways, at two speeds or more")
    return lags


def dead_band_deg(lags: Sequence[tuple[float, float, float]]) -> float:
    """Twice the lag at zero speed, from rows of direction, speed in rad/s and lag in rad."""
    way, speed, lag = np.array(lags).reshape(-1, 3).T
    if len(set(way)) < 2:
        raise UnmeasurableError("there is no step each way")
    return max(math.degrees(2 * regress([way, speed, np.ones_like(way)], lag)[0]), 0.0)


def _read_dead_band(traces: Sequence[Trace]) -> JointResult:
    width_deg = dead_band_deg([each for trace in traces for each in _lags(trace)])
    goal, position = np.degrees(traces[0].goal), np.degrees(traces[0].position)
    return JointResult({"dead_band_deg": width_deg}, lines={_LOOP: (goal, goal - position)})


BACKLASH = Method(
    "Backlash",
    "The encoder is on the output shaft, so play shows only at the joint's balance point, where "
    "gravity pulls the link from one side of the play to the other. The gear's travel is worked "
    "out from the duty. Backlash is how much further than the gear the link moves there.",
    {"backlash_deg": QuantityKind("Backlash", "°", 0.35, 0.15)},
    _read_backlash,
    (
        "Play in the horn lies beyond the encoder, and is not included.",
        "A joint that gravity does not load, such as shoulder_pan, cannot be measured this way.",
        MOTOR_CONSTANTS,
    ),
)
DEAD_BAND = Method(
    "Dead band",
    "How far the goal can turn back before the joint follows. It is the difference between the "
    "joint's lag in the two directions, at rest or extrapolated to zero speed.",
    {"dead_band_deg": QuantityKind("Dead band", "°", 0.35, 0.3)},
    _read_dead_band,
    (
        (
            "The dead band registers and friction both add to it, and the start-up force reduces "
            "it. So it grows with load and shrinks with P."
        ),
    ),
)
