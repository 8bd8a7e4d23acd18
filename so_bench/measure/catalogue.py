"""Every bench measurement, and the quantities that they yield."""

from pathlib import Path

from so_bench.measure import backlash, contact, frequency, heating, step, torque
from so_bench.measure.results import Measurement
from so_bench.measure.traces import cut_traces
from so_bench.recording.bag import reader as bag_reader
from so_bench.recording.bag.messages import RUN_INFO
from so_bench.recording.case import Case, CaseMaker
from so_bench.recording.run_info import parse_run_info
from so_bench.sweep.plan import parse_sweep

# By the name that a sweep's `measure` key gives.
METHODS = {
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
QUANTITIES = {name: kind for each in METHODS.values() for name, kind in each.quantities.items()}


def measure(case: Case) -> list[Measurement]:
    """The measurements that the recording's sweep asks for."""
    info = case.recording.info
    if info is None or info.sweep is None or case.recording.sweep_tick is None:
        return []
    sweep = parse_sweep(info.sweep, f"{case.recording.path}: its sweep")
    traces = cut_traces(case, sweep, info.rate_hz) if sweep.is_measuring else {}
    return [method.apply(traces[name]) for name, method in METHODS.items() if name in traces]


def measure_bag(bag: Path) -> tuple[list[Measurement], str]:
    """Its measurements and source. A bag that asks for none is read only until that is known."""
    first = next(bag_reader.BagReader(bag).messages([RUN_INFO]), None)
    if first is None:
        return [], ""
    info = parse_run_info(first[2].json, bag)
    if info.sweep is None or not parse_sweep(info.sweep, bag).is_measuring:
        return [], info.source
    return measure(CaseMaker().make(next(bag_reader.read(bag)))), info.source
