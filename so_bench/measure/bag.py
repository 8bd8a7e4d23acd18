"""The measurements in a bag that a sweep has just recorded."""

from pathlib import Path

from so_bench.measure.catalogue import measure
from so_bench.measure.results import Measurement
from so_bench.recording.bag import reader as bag_reader
from so_bench.recording.bag.messages import RUN_INFO
from so_bench.recording.case import CaseMaker
from so_bench.recording.run_info import parse_run_info
from so_bench.sweep.plan import parse_sweep


def measure_bag(bag: Path) -> tuple[list[Measurement], str]:
    """Its measurements and source. A bag that asks for none is read only until that is known."""
    first = next(bag_reader.BagReader(bag).messages([RUN_INFO]), None)
    if first is None:
        return [], ""
    info = parse_run_info(first[2].json, bag)
    if info.sweep is None or not parse_sweep(info.sweep, bag).is_measuring:
        return [], info.source
    return measure(CaseMaker().make(next(bag_reader.read(bag)))), info.source
