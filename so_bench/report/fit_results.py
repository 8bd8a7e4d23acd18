"""A model file as a page: how well it predicts, what the fit found, and how surely."""

import math

from pydantic import BaseModel

from so_bench.files import parse
from so_bench.model.network import Network
from so_bench.model.parameters import Provenance, ServoModel
from so_bench.report.blocks import (
    Block,
    Cell,
    Chart,
    Line,
    Page,
    Section,
    Table,
    Tile,
    facts_table,
)
from so_bench.report.formatting import count, number, percent
from so_bench.report.provenance import PARAMETER_UNITS, SOURCES, parameter_table

# Each physical figure's name, unit and decimal places.
_FIGURES = {
    "stiffness_nm_rad": ("stiffness", "N·m/rad", 1),
    "friction_nm": ("dry friction", "N·m", 2),
    "delay_ms": ("delay", "ms", 1),
    "backlash_deg": ("backlash", "°", 2),
    "top_speed_rad_s": ("top speed", "rad/s", 1),
}


# These classes read a model file's `fitted.results`, which `so_bench.fit` writes.
class _JointErrors(BaseModel):
    mae_deg: float | None = None
    scored_share: float | None = None
    max_error_deg: float | None = None
    band_coverage: float | None = None
    band_score_deg: float | None = None
    constant_band_score_deg: float | None = None


class _Errors(BaseModel):
    mae_deg: float | None = None
    tool_tip_mae_mm: float | None = None
    joints: dict[str, _JointErrors] = {}


class _HeldOut(BaseModel):
    what: str = ""
    models: dict[str, _Errors] = {}


class _Interval(BaseModel):
    value: float
    low: float | None
    high: float | None


class _Unidentified(BaseModel):
    name: str
    joints: list[str] = []
    sweep: str = ""


class _Figure(BaseModel):
    value: float | None = None
    low: float | None = None
    high: float | None = None
    needs: str | None = None  # the sweep segment that would identify it


class _Conditions(BaseModel):
    p: list[int] = []
    supply_v: float = 0.0


class _Results(BaseModel):
    physical: dict[str, dict[str, _Figure]] = {}
    physical_at: _Conditions = _Conditions()
    not_fitted: list[str] = []
    interrupted: bool = False
    without: list[str] = []
    held_out: _HeldOut = _HeldOut()
    start: str = ""
    against_start: dict[str, dict[str, float | None]] = {}
    intervals: dict[str, dict[str, _Interval]] = {}
    unidentified: list[_Unidentified] = []


def describe_model(model: ServoModel, origin: object) -> Page:
    joints, fitted = tuple(model.joints), model.fitted
    facts = [("Law", model.law), ("Supply", number(model.supply_v, "V"))]
    if fitted is None:
        blocks = [
            facts_table({"Credit": model.credit}),
            parameter_table(model, joints, folded=False),
        ]
        headline = "This model was not made by so-bench fit, so its file holds no errors to show."
        return Page(
            "Model", model.name, "", headline, facts=facts, before=[Section("Model", blocks)]
        )
    results = parse(_Results, fitted.results, f"{origin}: fitted.results")
    errors = results.held_out.models.get("fitted", _Errors())
    others = {k: v for k, v in results.held_out.models.items() if k != "fitted"}
    last = _network(model, model.network, results) if model.network else _parameters(model, results)
    sections = [_findings(model, results), last]
    if errors.mae_deg is None:
        headline = "The fit was interrupted: this is its best model so far, not yet validated."
        headline = headline if results.interrupted else "No held-out data has judged this model."
        tiles = []
    else:
        headline = (
            f"The fitted model is {number(errors.mae_deg, '°', 2)} off on data it did not fit."
        )
        tiles = [
            Tile("Fitted", number(errors.mae_deg, "°", 2), "mean error"),
            *(Tile(k, number(v.mae_deg, "°", 2), "on the same data") for k, v in others.items()),
            Tile("Tool tip", number(errors.tool_tip_mae_mm, "mm", 1), "mean distance"),
        ]
        sections.insert(0, _held_out(results.held_out))
    return Page(
        "Fit",
        model.name,
        fitted.source,
        headline,
        badge="Unjudged" if errors.mae_deg is None else "",
        tone="marginal" if errors.mae_deg is None else "",
        facts=[("Rig", fitted.rig), ("Rung", fitted.rung), *facts],
        tiles=tiles,
        before=[*sections, _provenance(model, fitted, results)],
    )


def describe_figures(content: object) -> tuple[list[str], list[list[str]], list[str]]:
    """The physical figures in a fit's results, as a table's headings, rows and notes."""
    results, rows = _Results.model_validate(content), []
    wanted: dict[tuple[str, str], list[str]] = {}
    for joint, figures in results.physical.items():
        rows.append([joint])
        for key, (name, _, places) in _FIGURES.items():
            each = figures.get(key, _Figure())
            text = "-" if each.value is None else f"{each.value:.{places}f}"
            if each.low is not None and each.high is not None:
                text += f" ({each.low:.{places}f}-{each.high:.{places}f})"
            rows[-1].append(text)
            if each.needs:
                wanted.setdefault((name, each.needs), []).append(joint)
    at = results.physical_at
    gains = ", ".join(map(str, dict.fromkeys(at.p)))
    how_sure = "" if results.interrupted else ", with 90 % intervals"
    notes = (
        [f"At P = {gains}, {at.supply_v:g} V and each joint's usual load{how_sure}."]
        if rows
        else []
    )
    for (name, sweep), joints in wanted.items():
        notes.append(
            f"Not identified: the {name} of {', '.join(joints)}. To find it, sweep with {sweep}."
        )
    if results.not_fitted:
        left_out = ", ".join(results.not_fitted)
        notes.append(f"Not fitted, for lack of samples that follow a command: {left_out}.")
    return ["joint", *(f"{name} {unit}" for name, unit, _ in _FIGURES.values())], rows, notes


def _held_out(held_out: _HeldOut) -> Section:
    joints = held_out.models["fitted"].joints
    errors_deg = {
        name: [_finite(each.joints.get(joint, _JointErrors()).mae_deg) for joint in joints]
        for name, each in held_out.models.items()
    }
    lines = [Line(name, list(joints), values) for name, values in errors_deg.items()]
    rows = [
        [
            name,
            *(number(values[k], "°", 3) for values in errors_deg.values()),
            percent(joint.scored_share),
            number(joint.max_error_deg, "°", 2),
            percent(joint.band_coverage),
            number(joint.band_score_deg, "°", 2),
            number(joint.constant_band_score_deg, "°", 2),
        ]
        for k, (name, joint) in enumerate(joints.items())
    ]
    headings = (
        "Joint",
        *errors_deg,
        "Scored",
        "Worst",
        "In band",
        "Band's score",
        "A constant band's",
    )
    note = "The last five are the fitted model's. A lower interval score is better."
    return Section(
        "Error on held-out data",
        [
            [Chart("Mean error by joint", "", "Mean error, °", lines, "bars", "full")],
            Table("", headings, rows, range(1, len(headings)), note),
        ],
        f"Judged on {held_out.what}.",
    )


def _findings(model: ServoModel, results: _Results) -> Section:
    scales = [
        [name, *(number(row.get(key), "×", 2) for key in ("gain_scale", "friction_scale"))]
        for name, row in results.against_start.items()
    ]
    wanted: dict[str, list[str]] = {}
    for parameter in results.unidentified:
        is_some = 0 < len(parameter.joints) < len(results.against_start)
        where = f" ({', '.join(parameter.joints)})" if is_some else ""
        wanted.setdefault(parameter.sweep, []).append(parameter.name + where)
    unknown = [[", ".join(names), sweep] for sweep, names in wanted.items()]
    spreads = [
        [
            name,
            *map(percent, (each.friction, each.supply, each.contact)),
            number(1e3 * each.delay_s, "ms", 1),
            *(number(math.degrees(x), "°", 2) for x in (each.resting_rad, each.floor_rad)),
        ]
        for name, each in model.spread.items()
    ]
    body = model.body
    links = {
        "Payload": number(body.payload_kg or None, "kg").strip("–"),
        "Link masses": ", ".join(f"{k} {number(v, '×', 2)}" for k, v in body.link_mass.items()),
        "Zeros": ", ".join(
            f"{k} {number(math.degrees(v), '°', 2)}" for k, v in body.zero_rad.items()
        ),
        "Surface": f"at {1e3 * body.surface.height_m:.0f} mm" if body.surface else "",
    }
    trade_off = "Single parameters trade off against each other, but these two figures do not."
    causes = ("Joint", "Friction", "Supply", "Contact", "Delay", "Resting", "Floor")
    headings, rows, notes = describe_figures(results)
    return Section(
        "What the fit found",
        [
            Table(
                "",
                [each[0].upper() + each[1:] for each in headings],
                rows,
                range(1, 6),
                " ".join(notes),
            ),
            Table(
                f"Against {results.start}", ("Joint", "Gain", "Friction"), scales, (1, 2), trade_off
            ),
            Table("What the band allows for", causes, spreads, range(1, 7)),
            Table(
                "Raw parameters not identified",
                ("Parameters", "The sweep that would show them"),
                unknown,
            ),
            facts_table(links, "The rig's links"),
        ],
    )


def _parameters(model: ServoModel, results: _Results) -> Section:
    blocks: list[Block] = []
    for group, intervals in results.intervals.items():
        is_shared = group == "shared"
        owners = set(results.against_start) if is_shared else {group}
        unknown = {
            each.name
            for each in results.unidentified
            if not each.joints or owners <= set(each.joints)
        }
        rows = [_interval_row(name, each, name in unknown) for name, each in intervals.items()]
        title = "Shared by all joints" if is_shared and model.joints else "" if is_shared else group
        headings = ("Parameter", "Unit", "Value", "90 % interval", "", "")
        blocks.append(Table(title, headings, rows, (2, 3), folded=not is_shared))
    lead = "The intervals assume that the model is right, so the true uncertainty may be larger."
    return Section("Parameters", [*blocks, parameter_table(model, tuple(model.joints))], lead)


def _network(model: ServoModel, network: Network, results: _Results) -> Section:
    if network.output == "delta":
        what = f"It changes the goals of {results.start}, whose parameters these are."
    else:
        what = "It gives the torque, in place of kp. These are the joints that it drives."
    lead = f"This is {network.kind}, and its weights are in the model file. {what}"
    return Section("Parameters", [parameter_table(model, tuple(model.joints))], lead)


def _interval_row(name: str, interval: _Interval, is_unknown: bool) -> list[Cell | str]:
    """The bar's scale includes zero, so a narrow bar means a well-known value."""
    low, high, picture = _finite(interval.low), _finite(interval.high), Cell("")
    if low is not None and high is not None and (width := max(high, 0) - min(low, 0)) > 0:
        first, last, point = ((each - min(low, 0)) / width for each in (low, high, interval.value))
        picture = Cell("", span=(first, last), point=point)
    return [
        name,
        PARAMETER_UNITS.get(name.partition(".")[0], ""),
        number(interval.value),
        f"{number(low)} to {number(high)}",
        picture,
        Cell("not identified", "marginal") if is_unknown else "",
    ]


def _provenance(model: ServoModel, fitted: Provenance, results: _Results) -> Section:
    settings = (f"{key} = {', '.join(map(str, each))}" for key, each in fitted.settings.items())
    facts = {
        "Source": SOURCES.get(fitted.source, fitted.source),
        "Started from": results.start,
        "Without": ", ".join(results.without),
        "Seed": str(fitted.seed),
        "Settings seen": "; ".join(settings),
        "Credit": model.credit,
    }
    title = f"Fitted on {count(len(fitted.recordings), 'recording')}"
    checksums = Table(title, ("Recording", "SHA-256"), list(fitted.recordings.items()), folded=True)
    return Section("Provenance", [facts_table(facts), checksums])


def _finite(value: float | None) -> float | None:
    return value if value is not None and math.isfinite(value) else None
