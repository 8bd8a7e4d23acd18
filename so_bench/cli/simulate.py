"""`so-bench simulate`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from so_bench import api
from so_bench.cli import options as opt
from so_bench.cli.output import Output, number
from so_bench.inspection.health_checks import MAX_TEMPERATURE_C
from so_bench.reading import RigOptions

_ENDURANCE = f"s until {MAX_TEMPERATURE_C:g} °C"
_COLUMNS = {
    "goal_error_mean_deg": ("from goal °", 2),
    "goal_error_peak_deg": ("worst °", 2),
    "band_mean_deg": ("band ±°", 2),
    "load_peak": ("peak duty", 2),
    "temperature_peak_c": ("°C", 0),
    "endurance_s": (_ENDURANCE, 0),
}


def _option(flag: str, metavar: str, text: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=text)


def simulate(
    goals: Annotated[
        Path | None,
        typer.Argument(
            metavar="[GOALS]",
            help="A CSV table of times and goals, headed like time_s,elbow_flex_deg. Or any "
            "recording, whose commands are then used.",
        ),
    ] = None,
    sweep: Annotated[
        str,
        _option("--sweep", "S", "Simulate this sweep, a shipped name or a file, instead of GOALS."),
    ] = "",
    rig: opt.OptionalRig = "",
    model: opt.Model = "",
    payload: Annotated[
        float | None, _option("--payload", "KG", "The mass carried at the tool tip, in kg.")
    ] = None,
    supply: Annotated[
        float | None,
        _option(
            "--supply",
            "VOLTS",
            "The supply voltage. Default: the recording's, or else the model's.",
        ),
    ] = None,
    gains: Annotated[
        str,
        _option(
            "--gains",
            "P,I,D",
            "Every servo's gains. Default: those that GOALS states, or else LeRobot's 16,0,32.",
        ),
    ] = "",
    limits: Annotated[
        Path | None,
        _option(
            "--limits",
            "FILE",
            "A gate's limits file. Its `arrivals` must hold with every joint anywhere in its band.",
        ),
    ] = None,
    csv: Annotated[
        Path | None,
        _option(
            "--csv", "DIR", "Write the prediction to this folder, one CSV file for each motion."
        ),
    ] = None,
    compensate: Annotated[
        Path | None,
        _option(
            "--compensate",
            "FILE",
            "Write corrected goals to this file, which offset the predicted sag and lag. "
            "`so-bench sweep` plays them as --sweep.",
        ),
    ] = None,
    rate: opt.Rate = 100.0,
    calibration: opt.Calibration = "",
    arm: opt.Arm = "",
    states: opt.States = "",
    commands: opt.Commands = None,
    acceleration: opt.Acceleration = None,
    speed: opt.Speed = None,
    as_json: opt.Json = False,
) -> None:
    """Predict how a rig would follow a motion, without moving it.

    It prints how far each joint would be from its goal, with an uncertainty band, and whether a
    servo would saturate, overload or overheat. It does not check for collisions. With --limits it
    exits with 1 if an arrival fails, or a servo would overload or overheat.

    \b
    Example:
      so-bench simulate reach.csv --rig so101 --model my_arm.json --payload 0.1
    """
    output = Output(as_json)
    options = RigOptions.of(
        rig, calibration, supply, gains, arm, states, commands, acceleration, speed
    )
    with output.following("simulating") as progress:
        result = api.simulate(
            goals,
            sweep=sweep,
            model=model,
            payload=payload,
            rate=rate,
            limits=limits,
            csv=csv,
            compensate=compensate,
            progress=progress,
            **options._asdict(),
        )
    figures = result.as_json()
    for name, motion in figures["motions"].items():
        _print_motion(name, motion, output, in_full=len(result.predictions) == 1)
    output.line(
        "Heat is a rough guess from assumed thermal figures. The servos start cold, and "
        f"`{_ENDURANCE}` is how long the motion can be repeated before the guard stops it."
    )
    if result.passed is not None:
        _print_verdict(result, output)
    output.json(figures)
    if result.passed is False:
        raise typer.Exit(1)


def _print_motion(name: str, motion: Mapping[str, Any], output: Output, *, in_full: bool) -> None:
    if in_full:
        output.table(
            ("joint", *(heading for heading, _ in _COLUMNS.values())),
            (
                (joint, *(number(row[key], digits) for key, (_, digits) in _COLUMNS.items()))
                for joint, row in motion["joints"].items()
            ),
        )
    output.line(
        f"PREDICTION, not a measurement: {name}, {motion['duration_s']:.1f} s on {motion['rig']} "
        f"with {motion['payload_kg']:g} kg at {motion['supply_v']:.3g} V (model {motion['model']})."
    )
    end = ", ".join(f"{each:z.0f}" for each in motion["tool_tip_end_mm"])
    output.line(f"The tool tip is {_off(motion)} from its goal, and ends at [{end}] mm.")
    for hazard in motion["hazards"]:
        output.line(f"{hazard['text']}.")
    if not motion["hazards"]:
        has_duty = all(row["load_peak"] is not None for row in motion["joints"].values())
        output.line(
            "No servo would saturate, overload or overheat in one run."
            if has_duty
            else "No servo would overload or overheat. This model cannot show saturation."
        )
    if compensated := motion["compensated"]:
        output.line(
            f"Wrote {compensated['file']}. With it, the tool tip is predicted to be "
            f"{_off(compensated['after'])} from the path, instead of {_off(compensated['before'])}."
        )
        for hazard in compensated["hazards"]:
            output.line(f"With it, {hazard['text']}.")


def _off(figures: Mapping[str, Any]) -> str:
    mean, peak = (number(figures[f"tool_tip_{key}_mm"], 1) for key in ("mean", "peak"))
    return f"{mean} mm (at worst {peak})"


def _print_verdict(result: api.SimulateResult, output: Output) -> None:
    for check in result.checks:
        where = f"{check.recording}: " * (len(result.predictions) > 1)
        output.line(f"{check.status}: {where}{check.text}")
    if result.not_judged:
        output.line(f"Not judged, since they need a real run: {', '.join(result.not_judged)}.")
    if any(each.compensated for each in result.predictions):
        output.line("This judges the goals as given. To judge the compensated ones, simulate them.")
    failed, total = sum(each.status == "fail" for each in result.checks), len(result.checks)
    output.line(
        f"FAIL (predicted): {failed} of {total} checks failed"
        if failed
        else "PASS (predicted): every arrival holds over the whole band"
    )
