"""The rigs that `so-bench setup` has stored, each a folder in the user's configuration folder."""

import contextlib
import os
import re
import shlex
from pathlib import Path
from typing import Literal

from so_bench.errors import BenchError, FileError
from so_bench.files import MAX_JSON_LOG_BYTES, Schema, check_format, parse, read_json
from so_bench.rig.locate import is_there, user_path
from so_bench.rig.rig import Rig
from so_bench.rig.rig_file import KINDS, kind_name
from so_bench.rig.unit import Marks, differing_joints, has_same_stops

RIG_FILE, MODEL_FILE, BASELINE_FILE = "rig.json", "model.json", "baseline.yaml"

_NAME = r"\w[\w-]{0,49}"
_EARLIER = r"(\.[\d-]+)?"  # a setup that was replaced has its date added


class StoredRig(Schema):
    """The content of RIG_FILE."""

    format: Literal[1] = 1
    rig: Rig


def rigs_folder() -> Path:
    root = user_path(os.environ.get("XDG_CONFIG_HOME") or "~/.config", Path())
    return root.absolute() / "so_bench" / "rigs"


def check_name(text: str) -> str:
    """The name for a new setup. Like the shipped ones, it has no letter case."""
    if kind_name(text) in KINDS:
        raise BenchError(f"{text!r} is a shipped rig; give yours a name of its own, like my_arm")
    if not re.fullmatch(_NAME, name := text.strip().lower()):
        raise BenchError(
            f"{text[:80]!r} cannot name a rig; use up to 50 letters, digits, _ and -, like my_arm"
        )
    return name


def stored_folder(name: str) -> Path | None:
    """Where the rig of that name is stored, if it is. `./name` is always a file."""
    folder = rigs_folder() / (name := name.strip().lower())
    is_name = re.fullmatch(_NAME + _EARLIER, name) and kind_name(name) not in KINDS
    return folder if is_name and is_there(folder / RIG_FILE) else None


def stored_names() -> list[str]:
    names = (file.parent.name for file in rigs_folder().glob(f"*/{RIG_FILE}"))
    return sorted(filter(stored_folder, names))


def stored_file(name: str, file: str) -> str:
    """The path of that rig's MODEL_FILE or BASELINE_FILE. Empty if it is no stored rig."""
    folder = stored_folder(name)
    return str(folder / file) if folder else ""


def read_stored(folder: Path) -> Rig:
    """It is named after its folder, which the user may rename."""
    path = folder / RIG_FILE
    content = read_json(path, MAX_JSON_LOG_BYTES)
    check_format(content, 1, path)
    return parse(StoredRig, content, path).rig.model_copy(update={"name": folder.name})


def check_unit(rig: Rig, found: Marks, port: str, *, is_virtual: bool) -> None:
    """Refuses servos other than those that a stored rig was set up on."""
    if rig.unit is None:
        return
    undated = rig.name.partition(".")[0]
    again = f"`so-bench setup {undated} --rig {rig.name} --port {shlex.quote(port)}`"
    if rig.unit.is_virtual and not is_virtual:
        raise BenchError(
            f"{rig.name} was set up on a VIRTUAL rig, so its model and baseline say nothing about "
            f"the one on {port}. Set that one up with {again}"
        )
    is_stand_in = is_virtual and not rig.unit.is_virtual  # it holds the calibration, if any
    if is_stand_in or not (joints := differing_joints(rig.unit.marks, found)):
        return
    if other := _stored_with(found, is_virtual=is_virtual):
        raise BenchError(
            f"another arm is on {port}: it is {other}, not {rig.name}. Give --rig {other}, or let "
            f"--port auto find {rig.name}"
        )
    if has_same_stops(rig.unit.marks, found):
        raise BenchError(
            f"the arm on {port} seems to be {rig.name}, but calibrated again: the zero or limits "
            f"of {', '.join(joints)} have moved, so its model and baseline no longer suit it. "
            f"Renew them with {again}"
        )
    raise BenchError(
        f"another arm is on {port}, not {rig.name}: the calibration of {', '.join(joints)} "
        f"differs. Let --port auto find {rig.name}, or set this arm up under a name of its own. "
        f"If this is {rig.name} and it has been repaired, run {again}"
    )


def _stored_with(marks: Marks, *, is_virtual: bool) -> str | None:
    for name in stored_names():
        with contextlib.suppress(FileError):  # another rig's damaged file is not the trouble here
            unit = read_stored(rigs_folder() / name).unit
            if unit and unit.marks == marks and unit.is_virtual == is_virtual:
                return name
    return None
