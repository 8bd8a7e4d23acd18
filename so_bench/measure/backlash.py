"""Backlash and dead band."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.optimize import least_squares

from so_bench.arrays import Floats, Ints
from so_bench.control.waveforms import Steps
from so_bench.measure.method import (
    MOTOR_CONSTANTS,
    Method,
    Reading,
    UnmeasurableError,
    regress,
    steady_stretches,
)
from so_bench.measure.results import Curve
from so_bench.measure.step import edges
from so_bench.measure.traces import Trace

_UNLOADED_NM = 0.004
_LIGHTEST_KG_M2 = 0.002  # a lighter link may ride along with its gear
_SURE_SHARE = 0.25  # of the largest load: nearer to balance, the model may have its sign wrong
_BLOCK_S = 0.1
_LEAST_CROSSINGS = 3
_MOST_SCATTER_RAD = math.radians(0.4)
_LOOP = Curve("Lag through the reversals", "goal (°)", "goal less position (°)", {})


def _flanks(trace: Trace) -> Floats:
    """+1 or -1 for the side of its play that the link leans on, and 0 where that is unsure."""
    way = np.sum([np.sign(speed) * steady for speed, steady in steady_stretches(trace)], axis=0)
    largest_nm = np.abs(trace.gravity_nm).max()
    if largest_nm < _UNLOADED_NM:  # then each reversal leaves it behind
        return np.asarray(-way * (trace.link_kg_m2 > _LIGHTEST_KG_M2))
    is_sure = (way != 0) & (np.abs(trace.gravity_nm) > _SURE_SHARE * largest_nm)
    return np.asarray(np.sign(trace.gravity_nm) * is_sure)


def _blocks(trace: Trace, flanks: Floats) -> list[Ints]:
    """Short runs of samples on one flank, over which the encoder's steps average out."""
    runs = np.split(np.arange(len(flanks)), np.flatnonzero(np.diff(flanks)) + 1)
    counts = [(run, int(np.ptp(trace.time_s[run]) / _BLOCK_S)) for run in runs if flanks[run[0]]]
    return [each for run, n in counts if n for each in np.array_split(run, min(n, len(run)))]


def _gear_rad(trace: Trace, unknowns: Floats) -> Floats:
    """How far the gear has turned, which no sensor says: the motor's equation, run on its duty."""
    viscous, dry_nm, dry_share, bias_nm, weight = unknowns
    motor = trace.servo.parameters
    damping = motor.kt**2 / motor.resistance + viscous
    pull_nm = trace.motor_nm(trace.drive_v, 0.0) + weight * trace.gravity_nm + bias_nm
    step_s = np.diff(trace.time_s)
    rows = zip(
        ((pull_nm[1:] + pull_nm[:-1]) / 2).tolist(),
        (dry_nm + dry_share * np.abs(trace.gravity_nm[1:])).tolist(),
        np.exp(-step_s * damping / (motor.armature + trace.link_kg_m2)).tolist(),
        strict=True,
    )
    speeds = [0.0]
    for pull, friction, decay in rows:
        free = speeds[-1] * decay + (1 - decay) * pull / damping
        speeds.append(math.copysign(max(abs(free) - (1 - decay) * friction / damping, 0), free))
    speed = np.array(speeds)
    return np.asarray(np.r_[0.0, np.cumsum(step_s * (speed[1:] + speed[:-1]) / 2)])


def _read_backlash(traces: Sequence[Trace]) -> Reading:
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
            "the link did not cross its play: it must move freely, and either pass through its "
            "balance point, or be heavy and turn about a vertical axis"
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
        # Only what happens on one flank sets the unknowns. A weak prior holds the unseen ones.
        return np.asarray(
            np.r_[lost_rad(unknowns)[crossing == 0] / 1e-3, (unknowns - guess) / spread]
        )

    found = least_squares(misfit, guess, x_scale=spread, loss="soft_l1", ftol=1e-4, max_nfev=30).x
    plays_rad = (lost_rad(found) * crossing)[crossing != 0]
    scatter_rad = plays_rad.std(ddof=1) / math.sqrt(len(plays_rad))
    if scatter_rad > _MOST_SCATTER_RAD:
        raise UnmeasurableError(f"the crossings disagree, by {math.degrees(plays_rad.std()):.1f}°")
    note = f"±{math.degrees(scatter_rad):.2f}°, the standard error of {len(plays_rad)} crossings"
    return Reading({"backlash_deg": math.degrees(max(plays_rad.mean(), 0))}, {"backlash_deg": note})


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


def _read_dead_band(traces: Sequence[Trace]) -> Reading:
    way, speed, lag = np.array([each for trace in traces for each in _lags(trace)]).reshape(-1, 3).T
    if len(set(way)) < 2:
        raise UnmeasurableError("there is no step each way")
    half_rad = regress([way, speed, np.ones_like(way)], lag)[0]
    goal, position = np.degrees(traces[0].goal), np.degrees(traces[0].position)
    return Reading(
        {"dead_band_deg": math.degrees(2 * half_rad)}, lines={_LOOP.title: (goal, goal - position)}
    )


BACKLASH = Method(
    "Backlash",
    "The encoder is on the output shaft, so play shows only when the link changes sides: at its "
    "balance point, or at a reversal if it carries no load. The gear's travel is worked out from "
    "the duty, and the play is what the link's travel differs from it by across such a change.",
    ("backlash_deg",),
    _read_backlash,
    notes=(
        "Play in the horn lies beyond the encoder, and is not included.",
        MOTOR_CONSTANTS,
    ),
)
DEAD_BAND = Method(
    "Dead band",
    "How far the goal can turn back before the joint follows: the difference between its lag one "
    "way and the other, at rest or extrapolated to zero speed.",
    ("dead_band_deg",),
    _read_dead_band,
    (_LOOP,),
    (
        (
            "It is the dead band registers and friction together, less the start-up force, so it "
            "grows with load and shrinks with P."
        ),
    ),
)
