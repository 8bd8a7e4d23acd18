"""Every kind of segment, and the measurements that each can be asked for."""

from so_bench.errors import FileError
from so_bench.files import unknown
from so_bench.sweep import measuring_motions, waveforms
from so_bench.sweep.goal_table import GoalTable
from so_bench.sweep.waveforms import Motion

KINDS: dict[str, type[Motion]] = {
    "steps": waveforms.Steps,
    "chirp": waveforms.Chirp,
    "ramped_sine": waveforms.RampedSine,
    "raise_lower": waveforms.RaiseLower,
    "ripple": waveforms.Ripple,
    "hold": waveforms.Hold,
    "multisine": waveforms.Multisine,
    "lift_and_drop": waveforms.LiftAndDrop,
    "passes": measuring_motions.Passes,
    "grip": measuring_motions.Grip,
    "touch": measuring_motions.Touch,
    "table": GoalTable,
}

# The kinds of segment that each measurement can be read from, and what it needs of them.
MEASURABLE = {
    "step": ("steps",),  # of 1° or more, with time to settle
    "frequency": ("chirp",),  # with half a second and a cycle to spare at each end
    "backlash": ("passes",),  # at two slow speeds, about 9° each side of the balance point
    "dead_band": ("passes", "steps"),  # at two slow speeds, or steps each way
    "friction": ("passes",),  # of 0.5 s or more
    "stiffness": ("passes", "raise_lower"),  # with I = 0, and a load that changes by 0.1 N·m
    "inertia": ("chirp", "multisine", "ramped_sine"),  # at 3 rad/s² RMS, and a rate above 40 Hz
    "heating": ("hold",),  # of 10 s or more
    "grip": ("grip",),
    "touch": ("touch",),
}


def measurements_of(motion: Motion) -> tuple[str, ...]:
    """A grip and a touch are there to be measured, so they need not ask."""
    implied = (motion.kind,) if motion.kind in MEASURABLE else ()
    return tuple(dict.fromkeys(motion.measure or implied))


def check_measurements(motion: Motion, where: str) -> None:
    if motion.scale and measurements_of(motion):
        raise FileError(
            f"{where}: a measured motion takes no scale; write a segment for each size instead"
        )
    for name in motion.measure or ():
        if name not in MEASURABLE:
            raise FileError(f"{where}: {unknown('measurement', name, MEASURABLE)}")
        if motion.kind not in MEASURABLE[name]:
            kinds = " or ".join(MEASURABLE[name])
            raise FileError(f"{where}: {name} is measured on {kinds}, not on {motion.kind}")
