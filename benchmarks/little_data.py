"""A fit's error against the seconds of data that it gets, on a real arm's LeRobot episodes.

Each fit has the start of one stretch of the data set. The last episodes are kept to score it.
"""

import argparse
import statistics
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from model_runs import print_table

from so_bench.fit.fitter import Recipe
from so_bench.fit.job import fit_model
from so_bench.model.parameters import ServoModel, load_model
from so_bench.model.score import combine
from so_bench.reading import RigOptions, read_cases
from so_bench.recording.case import Case
from so_bench.recording.recording import PER_JOINT, Commands
from so_bench.replay import replay_case

_SCORED_SHARE = 0.2


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a LeRobot data set")
    parser.add_argument("model", help="a default that was not fitted to this arm")
    parser.add_argument("--arm", default="")
    parser.add_argument("--seconds", type=float, nargs="+", default=[10, 20, 40, 80, 160])
    parser.add_argument("--draws", type=int, default=3, help="fits for each length")
    options = parser.parse_args()
    start = load_model(options.model)
    cases = list(read_cases(options.folder, start, RigOptions(arm=options.arm)))
    split = len(cases) - max(round(_SCORED_SHARE * len(cases)), 1)
    train, scored = cases[:split], cases[split:]

    def error_deg(model: ServoModel) -> float:
        figures = combine([replay_case(case.with_model(model)).figures for case in scored])
        return figures["following_mae_deg"]

    rows = [("None: the default", *[f"{error_deg(start):.3f}°"] * 2, "")]
    for seconds in options.seconds:
        errors_deg, kept = [], 0
        for draw in range(options.draws):
            first = draw * len(train) // options.draws
            some = _first_seconds(train[first:] + train[:first], seconds)
            model = fit_model(some, (), Recipe(start, seed=draw), "fitted", lambda *_: None)
            errors_deg.append(error_deg(model))
            kept += model.fitted.results["kept_start"]
        figures = (f"{each(errors_deg):.3f}°" for each in (statistics.mean, max))
        rows.append((f"{seconds:g} s", *figures, f"{kept} of {options.draws}"))
    print_table(("Data", "Mean error", "Worst fit", "Kept the default"), rows)


def _first_seconds(cases: Sequence[Case], seconds: float) -> list[Case]:
    found = []
    for case in cases:
        whole = case.recording
        end = int(np.searchsorted(whole.time_s, seconds))
        if end > 1:
            names = (*PER_JOINT, "tick", "time_ns", "settings", "supply_v")
            columns = {name: getattr(whole, name)[:end] for name in names}
            commands = Commands(*(each[whole.commands.sample < end] for each in whole.commands))
            found.append(replace(case, recording=replace(whole, commands=commands, **columns)))
        seconds -= whole.time_s[-1]
    if seconds > 0:
        raise SystemExit(f"the data set is {seconds:.0f} s too short; give fewer --seconds")
    return found


if __name__ == "__main__":
    main()
