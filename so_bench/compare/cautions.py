"""Why the figures of a comparison may not mean what they seem to."""

from collections.abc import Iterator

import numpy as np

from so_bench.compare.job import Comparison, letter, letters

_LEAST_SHARED = 0.9  # of the time that two runs cover together
_MOST_OF_A_KIND = 3


def cautions(comparison: Comparison) -> list[str]:
    lines = [*_of_runs(comparison)]
    if len(comparison.inputs) > 1:
        lines += _of_matches(comparison)
        lines += list(dict.fromkeys(_of_overlays(comparison)))[:_MOST_OF_A_KIND]
    return list(dict.fromkeys([*lines, *_of_models(comparison)]))


def _of_runs(comparison: Comparison) -> Iterator[str]:
    for k, (side, rows) in enumerate(zip(comparison.sides, comparison.rows, strict=True)):
        for problem in side.stops[:_MOST_OF_A_KIND]:
            yield f"{letter(k)} stopped early: {problem}"
        if stuck := ", ".join(rows[0]["stuck"]):
            yield f"In {letter(k)}, these joints do not follow their commands: {stuck}."


def _of_matches(comparison: Comparison) -> Iterator[str]:
    designs = [{track.design for track in side.tracks} for side in comparison.sides]
    pairs = [each.inputs for each in comparison.distances]
    for k, side in enumerate(comparison.sides):
        total, kept = len(side.tracking), len(side.tracks)
        alone = sum(len(each) == 1 and each[0].input == k for each in comparison.motions)
        if kept < total:
            yield (
                f"Only the first {kept} of {letter(k)}'s {total} recordings were searched for a "
                "match in another input. All of them count in its errors."
            )
        if k and not any(later == k for _, later in pairs):
            what = "motion" if any(designs[k] & each for each in designs[:k]) else "kind of rig"
            yield (
                f"{letter(k)} is of a different {what} from {letters(range(k))}, so their curves "
                "are not overlaid. Their errors may differ for that reason alone."
            )
        elif alone and any(k in pair for pair in pairs):
            yield (
                f"No other input has the motion of {alone} of {letter(k)}'s {total} recordings. "
                "These count in its errors, but not in its distance from the other inputs."
            )


def _of_overlays(comparison: Comparison) -> Iterator[str]:
    for first, *others in comparison.motions:
        for other in others:
            names = letters((first.input, other.input))
            if not other.same_commands:
                yield (
                    f"{names} played the same sweep, but their commands differ by over 1°, as "
                    "when a joint's limits cut it. That adds to the distance between them."
                )
            starts_s, ends_s = np.array([first.span_s, other.span_s]).T
            shared_s, whole_s = ends_s.min() - starts_s.max(), ends_s.max() - starts_s.min()
            if shared_s < _LEAST_SHARED * whole_s:
                yield (
                    f"{names} overlap for only {shared_s:.1f} s of {whole_s:.1f} s. The distance "
                    "between them covers that part, but the other figures cover all of each."
                )


def _of_models(comparison: Comparison) -> Iterator[str]:
    for m in range(len(comparison.models)):
        used: dict[str, list[int]] = {}
        for k, side in enumerate(comparison.sides):
            for name in sorted(side.summaries[m].models):
                used.setdefault(name, []).append(k)
        if len(used) > 1:
            which = "; ".join(f"{name} for {letters(inputs)}" for name, inputs in used.items())
            yield f"The default models differ: {which}. Give --model to use one for all."
    if lacking := [k for k, side in enumerate(comparison.sides) if side.has_several_supplies]:
        yield (
            f"The supply of {letters(lacking)} is not recorded, so each model ran at its own "
            "nominal voltage. Give --supply to use one for all."
        )
    for k, rows in enumerate(comparison.rows):
        for m, row in enumerate(rows):
            is_seen = ["model" in each["estimated"] for each in row["recordings"].values()]
            if any(is_seen):
                part = "" if all(is_seen) else f"{sum(is_seen)} of the recordings of "
                yield (
                    f"{comparison.model_name(k, m)} was fitted on {part}{letter(k)}, which "
                    "flatters its error there. Judge it on other recordings."
                )
