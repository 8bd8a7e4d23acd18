"""`so-bench check`."""

from pathlib import Path
from typing import Annotated

import typer

from so_bench.cli import options as opt
from so_bench.cli.output import Output
from so_bench.rig.load import load_rig

_FILES_HELP = "The files to check. A LeRobot calibration may also be given by its --robot.id."
_RIG_HELP = "The rig that the files are for: so101, so100, pendulum, a stored rig or a rig file."


def check(
    files: Annotated[
        list[Path], typer.Argument(metavar="FILE...", help=_FILES_HELP, readable=False)
    ],
    rig: Annotated[str, typer.Option("--rig", metavar="R", help=_RIG_HELP)] = "",
    calibration: opt.Calibration = "",
    as_json: opt.Json = False,
) -> None:
    """Say what is wrong with files, and how to fix it.

    It checks LeRobot calibrations, MJCF models, BAM parameters, and so-bench's own rig, servo,
    sweep, model, limits and baseline files. It tells them apart by their content. No hardware is
    used, and no file is changed.

    An MJCF is compared with the real servos: torque limits, gains, friction, armature, backlash,
    and each joint's zero and direction. Every hinge with an actuator is assumed to be an STS3215.

    A "problem" fails a file. A "warning" means that the file works, but results may be off. Exit
    codes: 0 no problems, 1 a file has a problem, 2 a file could not be read.

    \b
    Example:
      so-bench check my_follower so101_new_calib.xml
    """
    from so_bench.check.kinds import review_file  # the gate takes a second to import

    output = Output(as_json)
    loaded = load_rig(rig, calibration or None) if rig else None
    if calibration and not rig:
        files = [*files, Path(calibration)]
    reviews = []
    for file in files:
        reviews.append(review := review_file(file, loaded))
        if review.error:
            output.note(f"error: {review.error}")
            continue
        output.line(f"{review.path}: {review.verdict} ({review.kind})")
        for finding in review.findings:
            output.line(f"  {finding.label}: {finding.text}")
    worst = max(reviews, key=lambda review: review.exit_code)
    output.json({"verdict": worst.verdict, "files": [review.as_json() for review in reviews]})
    raise typer.Exit(worst.exit_code)
