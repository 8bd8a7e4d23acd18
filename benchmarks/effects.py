"""What each rung and each effect buys: refits without it on `train`, and scores on `validate`."""

import argparse
import time
from pathlib import Path

import numpy as np

from so_bench.fit.fitter import Fitter, Recipe
from so_bench.fit.unknowns import EFFECTS, RUNGS
from so_bench.model.parameters import load_model
from so_bench.model.score import combine
from so_bench.recording.case import Case, CaseMaker
from so_bench.recording.inputs import find_inputs
from so_bench.replay import replay_case


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds train/ and validate/")
    parser.add_argument("rig")
    parser.add_argument(
        "variants", nargs="*", help="rungs, or effects to leave out; by default all"
    )
    parser.add_argument("--every", type=int, default=1, help="fit on every Nth recording only")
    options = parser.parse_intermixed_args()
    train, validate = (_load(options.folder / part, options.rig) for part in ("train", "validate"))
    train = train[:: options.every]
    counts = [np.ones(len(case.recording), dtype=bool) for case in train]
    start = load_model("sts3215-12v")
    for variant in options.variants or [*RUNGS, *EFFECTS]:
        recipe = (
            Recipe(start, variant)
            if variant in RUNGS
            else Recipe(start, without=tuple(variant.split(",")))
        )
        started_s = time.process_time()
        fitter = Fitter(train, counts, recipe, lambda *_: None)
        fitter.run()
        cpu_s, model = time.process_time() - started_s, fitter.model()
        figures = combine([replay_case(case.with_model(model)).figures for case in validate])
        label = variant if variant in RUNGS else f"without {variant}"
        print(f"{label:34} {figures['mae_deg']:.3f}°  {cpu_s:4.0f} CPU s", flush=True)


def _load(folder: Path, rig: str) -> list[Case]:
    maker = CaseMaker(rig, supply_v=12)
    return [maker.make(recording) for found in find_inputs([folder]) for recording in found.read()]


if __name__ == "__main__":
    main()
