"""A comparison in tables and sentences. The terminal and the page show the same ones."""

from collections.abc import Collection, Sequence

from so_bench.compare.conditions import Difference
from so_bench.compare.job import Comparison, Gap, letter, letters
from so_bench.measure.catalogue import QUANTITIES
from so_bench.model.score import Figures
from so_bench.report.blocks import Block, Cell, Notes, Section, Table
from so_bench.report.formatting import count, number, percent
from so_bench.report.provenance import SOURCES

Row = list[Cell | str]


def row_name(comparison: Comparison, index: int, model: int) -> str:
    """As short as tells the rows apart."""
    name = comparison.model_name(index, model)
    if len(comparison.inputs) == 1:
        return name
    return letter(index) + f" {name}" * (len(comparison.models) > 1)


def inputs(comparison: Comparison) -> list[tuple[str, str]]:
    """Each input's letter, and what it stands for."""
    named = []
    for k, (given, rows) in enumerate(zip(comparison.inputs, comparison.rows, strict=True)):
        total, source = len(rows[0]["recordings"]), rows[0]["source"]
        about = [count(total, "recording")] * (total > 1)
        about += [SOURCES[source].replace("virtual", "VIRTUAL")] * (source != "recording")
        named.append((letter(k), given + f" ({', '.join(about)})" * bool(about)))
    return named


def difference_name(comparison: Comparison, difference: Difference) -> str:
    rigs, joints = [set(rows[0]["joints"]) for rows in comparison.rows], difference.joints
    if not joints or len(set.union(*rigs)) == 1:
        return difference.name
    is_all = len(joints) > 1 and set(joints) in rigs
    return f"{difference.name} of {'every joint' if is_all else ', '.join(joints)}"


def differences_sections(comparison: Comparison) -> list[Section]:
    if len(comparison.inputs) == 1:
        return []
    rows = [[difference_name(comparison, each), *each.values] for each in comparison.differences]
    lines = [] if rows else ["Nothing that they record differs."]
    if same := comparison.same:
        lines.append(f"The same: {', '.join(same)}.")
    lacking: dict[str, list[str]] = {}
    for topic, which in comparison.unrecorded.items():
        lacking.setdefault(letters(which), []).append(topic)
    lines += [f"Not recorded in {k}, so may differ: {', '.join(v)}." for k, v in lacking.items()]
    table = Table("", ("", *map(letter, range(len(comparison.inputs)))), rows)
    return [Section("What differs", [table, Notes("", lines)])]


def figure_sections(comparison: Comparison) -> list[Section]:
    """Runs are compared for the real rig's sake, and models for the shadow's."""
    shadow = _shadow_section(comparison)
    if len(comparison.inputs) == 1:
        return [shadow]
    return [_real_section(comparison), *_measured_sections(comparison), shadow]


def notes(comparison: Comparison) -> list[str]:
    """What was assumed or dropped. A note that is not about every input names its own."""
    by_input = [
        [note for summary in side.summaries for note in summary.notes] for side in comparison.sides
    ]
    return [line for line, _ in _attributed(by_input)]


def _attributed(by_input: Sequence[Collection[str]]) -> list[tuple[str, int]]:
    """Each note once, with how many inputs have it. It names them, unless all do."""
    lines = []
    for note in dict.fromkeys(note for own in by_input for note in own):
        which = [k for k, own in enumerate(by_input) if note in own]
        line = note if len(which) == len(by_input) else f"{letters(which)}: {note}"
        lines.append((line, len(which)))
    return lines


def _by_joint(gaps: Sequence[Gap]) -> list[Row]:
    """A row for each joint, unless there is only one, and a column for each gap."""
    joints = list(dict.fromkeys(name for each in gaps for name in each.joints))
    return [
        [name, *(number(each.joints.get(name), digits=2) for each in gaps)]
        for name in joints * (len(joints) > 1)
    ]


def _overall(comparison: Comparison) -> str:
    has_gripper = any(track.grippers for side in comparison.sides for track in side.tracks)
    return "Mean without gripper" if has_gripper else "Mean"


def _errors(figures: Figures) -> list[str]:
    banded = [each for each in figures["joints"].values() if each["band_coverage"] is not None]
    inside = sum(each["band_coverage"] * each["scored_samples"] for each in banded)
    return [
        number(figures["mae_deg"], digits=3),
        number(max(each["max_error_deg"] or 0 for each in figures["joints"].values()), digits=1),
        number(figures["tool_tip_mae_mm"], digits=1),
        number(100 * figures["scored_share"], "%", 1),
        percent(inside / sum(each["scored_samples"] for each in banded) if banded else None),
    ]


def _shadow_section(comparison: Comparison) -> Section:
    summary: list[Row] = []
    gaps, names = [], []
    estimated: dict[str, None] = {}
    for k, rows in enumerate(comparison.rows):
        for m, row in enumerate(rows):
            name = f"{letter(k)} " * (len(comparison.inputs) > 1) + comparison.model_name(k, m)
            summary.append([name, *_errors(row)])
            if len(row["arms"]) > 1:
                summary += [[f"– {arm} arm", *_errors(own)] for arm, own in row["arms"].items()]
            names.append(row_name(comparison, k, m))
            gaps.append(Gap(None, {name: each["mae_deg"] for name, each in row["joints"].items()}))
            if words := ", ".join(row["estimated"]):
                estimated[f"Estimated from the same samples, for {names[-1]}: {words}."] = None
    headings = ("Model", "Mean °", "Worst °", "Tip mm", "Scored", "In band")
    by_joint = ("Mean error °", *names)
    blocks: list[Block] = [
        Table("Overall", headings, summary, range(1, len(headings))),
        Table("By joint", by_joint, _by_joint(gaps), range(1, len(by_joint))),
        Notes("", [*estimated]),
    ]
    lead = (
        "A shadow is what a model predicts from the commands alone. The mean leaves out a gripper. "
        "Tip is the mean distance at the tool tip. A sample is scored unless it was lost, or the "
        "joint was limp or in contact. In band is the share of scored samples inside the range "
        "that the model expects."
    )
    return Section("How far the shadow is from the real joints", blocks, lead)


def _real_section(comparison: Comparison) -> Section:
    columns = {
        f"{letter(k)} from commands": Gap.mean(side.tracking)
        for k, side in enumerate(comparison.sides)
    }
    for each in comparison.distances:
        columns[" from ".join(map(letter, each.inputs[::-1]))] = each.gap
    gaps = list(columns.values())
    overall: Row = [_overall(comparison), *(number(each.mae_deg, digits=2) for each in gaps)]
    rows, numeric = [*_by_joint(gaps), overall], range(1, len(gaps) + 1)
    title = "How far the real joints are from their commands"
    return Section(
        title + ", and from each other" * bool(comparison.distances),
        [Table("", ("Mean distance °", *columns), rows, numeric)],
        "No model is involved here. A sweep's approach and parking are left out.",
    )


def _measured_sections(comparison: Comparison) -> list[Section]:
    measured = [side.measurements for side in comparison.sides]
    rows: list[Row] = []
    is_changed = False
    for name in dict.fromkeys(name for each in measured for name in each):
        kind = QUANTITIES[name]
        for joint in dict.fromkeys(joint for each in measured for joint in each.get(name, ())):
            first, *others = (each.get(name, {}).get(joint) for each in measured)
            label = f"{kind.label} of {joint}" + f", {kind.unit}" * bool(kind.unit)
            row: Row = [label, number(first)]
            for value in others:
                usual = max(kind.least_change, kind.least_share * abs(first or 0))
                if value is not None and first is not None and abs(value - first) > usual:
                    row.append(Cell(f"* {number(value)}", "marginal"))
                    is_changed = True
                else:
                    row.append(number(value))
            rows += [row] * any(each is not None for each in (first, *others))
    remarks = _attributed([side.notes for side in comparison.sides])
    lines = ["* is further from A than two runs of a healthy rig usually are."] * is_changed
    lines += [line for line, _ in sorted(remarks, key=lambda each: each[1])]
    headings = ("", *map(letter, range(len(measured))))
    blocks: list[Block] = [Table("", headings, rows, range(1, len(headings))), Notes("", lines)]
    return [Section("Bench measurements", blocks)] if rows or lines else []
