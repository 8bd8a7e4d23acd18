"""A whole export: pick the rig, gains and supply, and write the model in one format."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from so_bench.errors import BenchError
from so_bench.export import bam, into, mjcf, onnx, ranges, urdf
from so_bench.export.subject import Export, Subject
from so_bench.files import unknown
from so_bench.model.parameters import ServoModel
from so_bench.notes import log
from so_bench.reading import RigOptions
from so_bench.recording.case import check_supply, ignored_by, parse_gains
from so_bench.results import ExportResult
from so_bench.rig.load import load_rig
from so_bench.saving import save
from so_bench.state import Settings


class _Format(NamedTuple):
    export: Callable[[Subject], Export]
    holds_network: bool = False


FORMATS = {
    "mjcf": _Format(mjcf.export),
    "urdf": _Format(urdf.export),
    "bam": _Format(bam.export),
    "ranges": _Format(ranges.export),
    "onnx": _Format(onnx.export, holds_network=True),
}


def export_model(
    model: ServoModel,
    file_format: str,
    out: Path | None,
    joint: str,
    own_file: Path | None,
    options: RigOptions,
) -> ExportResult:
    if file_format not in FORMATS:
        raise BenchError(unknown("format", file_format, FORMATS))
    if own_file and file_format != "mjcf":
        raise BenchError("--into goes with --format mjcf")
    export, holds_network = FORMATS[file_format]
    if not holds_network:
        model.refuse_if_learned(f"--format {file_format}")
    usual_rig = model.fitted.rig if model.fitted else "so101"
    if not options.rig and usual_rig.startswith("custom-"):
        raise BenchError(f"{model.name} was fitted on a custom rig; give that rig's file as --rig")
    rig = load_rig(options.rig or usual_rig, options.calibration or None, driven=False)
    if joint and (file_format != "bam" or joint not in rig.joint_names):
        raise BenchError(
            f"--joint goes with --format bam, and takes one of {', '.join(rig.joint_names)}"
        )
    pid = parse_gains(options.gains) or model.usual_gains()
    settings = model.assumed_settings(Settings.assumed(len(rig.joints), pid))
    supply_v = check_supply(options.supply) or model.supply_v
    subject = Subject(model, rig, settings, supply_v, joint)
    made = into.export(subject, own_file, out) if own_file else export(subject)
    text, notes, loss_deg, beside, data = made
    if out is not None:
        for path, whole in (*beside, (out, data or text)):
            save(path, whole)

    for caveat in model.caveats(supply_v, [settings], rig.design):
        log.warning(caveat)
    for note in (*ignored_by(model, gains=options.gains), *notes):
        log.info(note)
    is_virtual = model.fitted is not None and model.fitted.source == "virtual"
    origin = ", fitted on a VIRTUAL rig, not hardware" if is_virtual else ""
    description = f"{model.name}{origin}, on the {rig.name} at {supply_v:g} V and P = {pid[0]}"
    content = {"out": out and str(out), "format": file_format, "loss_deg": loss_deg}
    as_json = content | {"notes": list(notes)}
    return ExportResult(text, description, loss_deg, notes, data, _json=as_json)
