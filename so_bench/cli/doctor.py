"""`so-bench doctor`."""

import contextlib
import json
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.text import Text

from so_bench.bus.adapters import usb_adapters
from so_bench.bus.bus import Bus
from so_bench.bus.port import Port, PortError, SerialPort
from so_bench.bus.registers import BAUD_RATES
from so_bench.bus.source import port_source
from so_bench.bus.timing import listen
from so_bench.cli import options as opt
from so_bench.cli.output import Output, describe_source, make_table
from so_bench.doctor import tables
from so_bench.doctor.bus_checks import port_finding
from so_bench.doctor.examine import USUAL_ARM, Examination, examine
from so_bench.doctor.hints import joint_hints
from so_bench.doctor.probe.choice import choose_servo
from so_bench.doctor.probe.report import full_report, new_report_file, summary
from so_bench.doctor.probe.run import run_probe
from so_bench.doctor.probe.shaft import STEP_DEG
from so_bench.doctor.watch import joint_rows, read_joints
from so_bench.errors import BenchError, FileError
from so_bench.inspection.findings import WHOLE, Finding, exit_code
from so_bench.interrupts import deferred_interrupts
from so_bench.rig.load import load_rig
from so_bench.rig.locate import is_there
from so_bench.state import Level
from so_bench.streams import is_output_lost

_PORT_HELP = "The servos' serial port, such as /dev/ttyACM0. Default: every USB serial adapter."
_RIG_HELP = (
    "The rig to expect: so101, so100, pendulum, a stored rig or a rig file. Default: so101 if "
    "several of the IDs 1-6 answer, and pendulum if only one servo does."
)
_WATCH_HELP = (
    "Show each joint's angle live while you move it by hand, to check its zero and direction. If "
    "one is wrong, set its trim_deg or sign in a rig file."
)
_PROBE_HELP = (
    "MOVE one unloaded servo 11° back and forth for about 15 s, to test how its firmware behaves. "
    "The results go in a new JSON file in this folder, for a bug report. The servo's settings are "
    "restored afterwards; if the probe is killed, power-cycle the servo."
)
_JOINT_HELP = "With --probe on an assembled arm: the joint to move, wrist_roll or gripper."
_VERDICTS = ("fine", "failed", "could not run")  # by exit code
_PAUSE_NS = 80_000_000  # between two frames of --watch
_PIPED_PAUSE_NS = 1_000_000_000


def doctor(
    port: Annotated[str, typer.Option("--port", metavar="DEV", help=_PORT_HELP)] = "",
    rig: Annotated[str, typer.Option("--rig", metavar="R", help=_RIG_HELP)] = "",
    calibration: opt.Calibration = "",
    watch: Annotated[bool, typer.Option("--watch", help=_WATCH_HELP)] = False,
    probe: Annotated[bool, typer.Option("--probe", help=_PROBE_HELP)] = False,
    joint: Annotated[str, typer.Option("--joint", metavar="NAME", help=_JOINT_HELP)] = "",
    yes: opt.Yes = False,
    as_json: opt.Json = False,
) -> None:
    """Find the servos, and say what is wrong and how to fix it.

    It checks the port, the cables, the supply, and each servo's settings and calibration, and
    prints the fix under each finding. If a servo is missing, it scans every ID at every baud rate,
    which takes about 10 s. It only reads from the servos, unless you give --probe.

    Exit codes: 0 no errors (there may be warnings), 1 an error was found, 2 the port could not be
    used or the probe did not finish.

    \b
    Example:
      so-bench doctor --port /dev/ttyACM0 --rig so101
    """
    if watch and probe:
        raise BenchError("--watch and --probe cannot be used together; give one of them")
    if joint and not probe:
        raise BenchError("--joint picks the servo for --probe; add --probe, or leave --joint out")
    output = Output(as_json)
    loaded = load_rig(rig or USUAL_ARM, calibration or None) if rig or calibration else None
    devices = usb_adapters() if port.lower() in ("", "auto") else {port: ""}
    if (watch or probe) and len(devices) > 1:
        raise BenchError(f"there are several adapters; pick one with --port: {', '.join(devices)}")

    examined, extra = [], {}
    for device, description in devices.items():
        found = Examination(device, port_source(device) if is_there(Path(device)) else None)
        if found.source:
            labels = filter(None, (describe_source(found.source), description))
            output.line(f"{device} ({'; '.join(labels)})")
        try:
            baud = loaded.baud if loaded else BAUD_RATES[0]
            with contextlib.closing(SerialPort(device, baud)) as opened:
                with output.following("Asking the servos", log_stages=True) as progress:
                    found = examine(opened, device, loaded, progress)
                _show(found, output, with_tables=not watch)
                if watch and found.servos:
                    extra["watch"] = _watch(opened, found, as_json)
                elif probe:
                    extra["probe"] = _probe(opened, found, joint.strip().lower(), yes, output)
        except PortError as error:
            found.findings.append(port_finding(error))
            _show_findings(found.findings[-1:], output)
        examined.append(found)

    findings = [each for found in examined for each in found.findings]
    listed = [
        each.as_json() | {"port": found.device} for found in examined for each in found.findings
    ]
    if not devices:
        findings = [WHOLE.finding("no_port", "this machine has no USB serial adapter")]
        listed = [findings[0].as_json() | {"port": None}]
        _show_findings(findings, output)
        output.line("To try without hardware: so-bench virtual --rig so101 --link /tmp/arm")
    code = exit_code(findings)
    if "probe" in extra and (extra["probe"]["stopped_by"] or extra["probe"]["not_restored"]):
        code = 2
    sources = {found.source for found in examined if found.source}
    source = "virtual" if "virtual" in sources else next(iter(sources), None)
    label = f" ({describe_source(source)})" if source else ""
    is_warned = not code and any(each.level == Level.WARNING for each in findings)
    output.line(f"Verdict: {'usable, with warnings' if is_warned else _VERDICTS[code]}{label}")
    ports = [found.as_json() for found in examined]
    output.json(
        {"ok": not code, "exit_code": code, "source": source, "findings": listed, "ports": ports}
        | extra
    )
    raise typer.Exit(code)


def _show(found: Examination, output: Output, with_tables: bool) -> None:
    if found.servos:
        output.line(tables.rig_line(found))
    if found.servos and with_tables:
        for headings, *rows in (tables.state_rows(found), tables.settings_rows(found)):
            output.line("")
            output.table(headings, rows)
        output.line(f"\n{tables.bus_line(found)}\n")
    _show_findings(found.findings, output)


def _show_findings(findings: list[Finding], output: Output) -> None:
    for line in tables.finding_lines(findings):
        output.line(line)


def _watch(port: Port, found: Examination, as_json: bool) -> dict[str, Any]:
    """Returns the last readings. Without a terminal it prints the table again every second."""
    bus, console, joints = Bus.over(port), Console(stderr=as_json), []
    title = f"{found.device} ({describe_source(port.source)})"
    heading = Text(f"\n{title}: move the joints by hand. Ctrl-C ends.", style="bold")
    hints: RenderableType = Text(
        "Angles need the whole rig, with a usable calibration, so only counts are shown."
    )
    if found.rig and found.joint_map:
        hint_rows = ([name, *hint] for name, hint in joint_hints(found.rig).items())
        hints = make_table(("joint", "at 0°", "positive"), hint_rows, words=range(3))
    with deferred_interrupts() as is_interrupted, Live(console=console, auto_refresh=False) as live:
        while not (is_interrupted() or is_output_lost()):
            joints = read_joints(bus, found)
            headings, *rows = joint_rows(joints)
            table = make_table(headings, rows, words=(0, 3, 6))
            table.collapse_padding = True  # to fit 80 columns
            screen = Group(heading, table, Text(), hints)
            if console.is_terminal:
                live.update(screen, refresh=True)
            else:
                console.print(screen)
            listen(port, _PAUSE_NS if console.is_terminal else _PIPED_PAUSE_NS)
    return {"joints": joints}


def _probe(port: Port, found: Examination, joint: str, yes: bool, output: Output) -> dict[str, Any]:
    servo = choose_servo(found, joint)
    if not yes:
        output.confirm_motion(
            f"{servo.subject} is about to MOVE {STEP_DEG:.0f}° back and forth for about 15 s. It "
            "must carry no load and be free to turn, and may need a power cycle afterwards."
        )
    with new_report_file(Path(), port.source) as path:
        with output.following(found.device, log_stages=True) as progress:
            probe = run_probe(port, found, servo, progress)
        # What the servo needs comes before anything else that could fail.
        if probe.not_restored:
            output.note(
                f"error: switch the power off: {servo.subject} may still have torque, and these "
                f"registers may not have been restored: {', '.join(probe.not_restored)}"
            )
        elif probe.faults_left:
            faults = ", ".join(probe.faults_left)
            output.note(f"warning: {servo.subject} still reports {faults}; power-cycle it")
        if probe.stopped_by:
            output.note(f"error: the probe stopped early: {probe.stopped_by}")
        output.table(
            ("point", "reading", "evidence"),
            ((each.point, each.value or "undecided", each.evidence) for each in probe.readings),
        )
        try:
            path.write_text(json.dumps(full_report(found, probe)) + "\n", encoding="utf-8")
        except OSError as error:
            raise FileError(f"cannot write {path}: {error.strerror}") from None
    if not probe.not_restored:
        output.line("The servo's torque is off, and its settings are as they were.")
    output.line(f"The results are in {path}. Attach that file to a bug report.")
    return summary(probe) | {"file": str(path)}
