"""Every bench measurement, and the quantities that they yield."""

from typing import TYPE_CHECKING

from so_bench.measure.quantities import QUANTITIES as QUANTITIES
from so_bench.measure.results import Measurement

if TYPE_CHECKING:
    from so_bench.recording.case import Case


def measure(case: "Case") -> list[Measurement]:
    """The measurements that the recording's sweep asks for."""
    from so_bench.sweep.plan import parse_sweep

    info = case.recording.info
    if info is None or info.sweep is None or case.recording.sweep_tick is None:
        return []
    sweep = parse_sweep(info.sweep, f"{case.recording.path}: its sweep")
    if not sweep.is_measuring:
        return []

    from so_bench.measure import backlash, contact, frequency, heating, step, torque
    from so_bench.measure.traces import cut_traces

    methods = {
        "step": step.STEP,
        "frequency": frequency.FREQUENCY,
        "backlash": backlash.BACKLASH,
        "dead_band": backlash.DEAD_BAND,
        "friction": torque.FRICTION,
        "stiffness": torque.STIFFNESS,
        "inertia": torque.INERTIA,
        "heating": heating.HEATING,
        "grip": contact.GRIP,
        "touch": contact.TOUCH,
    }
    traces = cut_traces(case, sweep, info.rate_hz)
    return [method.apply(traces[name]) for name, method in methods.items() if name in traces]
