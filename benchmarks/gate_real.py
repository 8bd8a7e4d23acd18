"""The gate on a real SO-101's recordings: false alarms, and 2° added midway to one joint."""

import argparse
import math
import os
import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from so_bench.gate.baseline import load_baseline
from so_bench.gate.derive import derive_baseline
from so_bench.gate.judge import judge_trial
from so_bench.gate.rules import Rules
from so_bench.gate.trial import Trial
from so_bench.recording.case import Case, CaseMaker
from so_bench.recording.inputs import find_inputs

_DATA = Path(os.environ.get("SO_BENCH_DATA", Path(__file__).parents[2] / "shared" / "data"))
_ADDED_RAD = math.radians(2)


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--good", type=Path, nargs="+", default=[_DATA / "so101" / "train"])
    parser.add_argument("--judged", type=Path, nargs="+", default=[_DATA / "so101" / "validate"])
    parser.add_argument("--baseline", type=Path, help="One already made from the good recordings.")
    options = parser.parse_args(argv)
    if options.baseline:
        baseline = load_baseline(options.baseline)
    else:
        baseline = derive_baseline([Trial(case) for case in _cases(options.good)], lambda _: None)
    cases = _cases(options.judged)
    rules = Rules(baseline=baseline)
    joints = [joint.name for joint in cases[0].rig.joints if not joint.is_gripper]
    counts: Counter[str] = Counter()
    for case in cases:
        found = judge_trial(Trial(case), rules)
        counts["alarms"] += found.word != "pass"
        said = [*found.problems, *(check.text for check in found.with_status("fail"))]
        print(f"{case.recording.name}: {found.word}", *said, sep="\n    ")
        for joint in joints:
            found = judge_trial(Trial(_shifted(case, joint)), rules)
            is_named = any(check.joint == joint for check in found.with_status("fail"))
            is_first = bool(found.causes) and found.causes[0].joint == joint
            counts.update(named=int(is_named), first=int(is_first))
            if not (is_named and is_first):
                causes = "; ".join(cause.text for cause in found.causes[:2])
                print(f"    with 2° on {joint}: {found.word}; {causes}")
    shifts = len(cases) * len(joints)
    print(f"false alarms: {counts['alarms']} of {len(cases)} recordings")
    print(f"2° added: {counts['named']} of {shifts} fail a check of that joint,", end=" ")
    print(f"and in {counts['first']} it is the first cause's")
    return int(counts["named"] < shifts)


def _cases(paths: Sequence[Path]) -> list[Case]:
    maker = CaseMaker("so101")
    return [maker.make(each) for found in find_inputs(paths) for each in found.read()]


def _shifted(case: Case, joint: str) -> Case:
    position = case.recording.position.copy()
    position[len(position) // 2 :, case.rig.joint_names.index(joint)] += _ADDED_RAD
    return replace(case, recording=replace(case.recording, position=position))


if __name__ == "__main__":
    sys.exit(main())
