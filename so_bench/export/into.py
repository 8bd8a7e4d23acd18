"""A user's own MJCF, with only the servos' parameters changed.

The hinges are those that have a position actuator and are named like the rig's joints, on every arm
in the file. No joint or actuator is added, so `qpos` and `ctrl` keep their layout, and the links
keep their masses and zeros. An included file that holds servos gets a changed copy beside the
result. The user's files are never written to.
"""

import math
import re
import tempfile
from pathlib import Path

import mujoco
import numpy as np

from so_bench.errors import BenchError, FileError
from so_bench.export import plain
from so_bench.export.mjcf_files import File, Tag
from so_bench.export.plain_fit import fit_plain
from so_bench.export.subject import Export, Subject
from so_bench.hinges import actuators_of, backlash_of, gear_of, hinge_ids, match_joints
from so_bench.rig.model_file import compile_model_file, open_model_file
from so_bench.saving import save


def export(subject: Subject, source: Path, out: Path | None) -> Export:
    """Without `out`, the text is for a file in the folder of `source`."""
    try:
        model, lacks_meshes = _compiled(source, skips_meshes=False), False
    except FileError:  # The servos can be changed without the meshes.
        model, lacks_meshes = _compiled(source, skips_meshes=True), True
    file, rig = File(source), subject.rig
    if next(file.tags()).kind == "robot":
        raise FileError(f"{source} is a URDF; give an MJCF, or use --format urdf without --into")
    file.refuse_to_overwrite([out] if out else [])
    joints = _find_servos(model, subject, source)
    fitted, loss_deg = fit_plain(subject)
    servos = {
        hinge: fitted[rig.joint_names.index(joint)].stable_at(model.opt.timestep)
        for hinge, joint in joints.items()
    }
    _patch(file, model, servos)
    _verify(file, servos, lacks_meshes)

    is_file = out is not None and (out.is_file() or not out.exists())
    *beside, (_, text) = file.copied_to(out if out and is_file else source).items()
    if beside and not is_file:
        raise BenchError(f"{source} has its servos in other files, so give a file as --out")
    file.refuse_to_overwrite([path for path, _ in beside])
    notes = [f"changed the servos of {', '.join(joints)}"]
    if missing := [name for name in rig.joint_names if name not in joints.values()]:
        notes.append(f"{source.name} has no actuated hinge for {', '.join(missing)}")
    if lacks_meshes:
        notes.append(f"MuJoCo cannot read all the meshes and textures of {source.name}")
    notes += [
        f"also wrote {path}, a changed copy of a file that yours includes; the export needs it"
        for path, _ in beside
    ]
    return Export(text, (*notes, *plain.notes_on(fitted)), loss_deg, tuple(beside))


def _compiled(path: Path, *, skips_meshes: bool) -> mujoco.MjModel:
    path = path.absolute()  # or MuJoCo misses the meshes of a file included from another folder
    if skips_meshes:
        return compile_model_file(path, skips_meshes=True)[0]
    with open_model_file(path) as spec:
        return spec.compile()


def _find_servos(model: mujoco.MjModel, subject: Subject, source: Path) -> dict[str, str]:
    """The rig's joint for each hinge of the scene that is one of its servos."""
    driven = [model.joint(k).name for k in hinge_ids(model) if actuators_of(model, k)]
    matches = match_joints(driven, subject.rig.joint_names)
    if not matches:
        raise FileError(
            f"{source}: no actuated hinge is named like a joint of the {subject.rig.name} "
            f"({', '.join(subject.rig.joint_names)}). It has {', '.join(driven) or 'none'}. "
            "Give each servo a <position> actuator, and for another robot give --rig"
        )
    for hinge in matches:
        first, *others = actuators_of(model, model.joint(hinge).id)
        gain, bias = model.actuator_gainprm[first, 0], model.actuator_biasprm[first, 1]
        is_affine = model.actuator_biastype[first] == mujoco.mjtBias.mjBIAS_AFFINE
        is_integrating = model.actuator_dyntype[first] == mujoco.mjtDyn.mjDYN_INTEGRATOR
        if others or is_integrating or not is_affine or not np.isclose(gain, -bias):
            raise FileError(
                f"{source}: {hinge} needs exactly one actuator, a <position>, since a servo takes "
                "an angle. Change that, or use so_bench.scene.Servos, which replaces any actuator"
            )
    return {hinge: match.joint for hinge, match in matches.items()}


def _patch(file: File, model: mujoco.MjModel, servos: dict[str, plain.PlainServo]) -> None:
    """Attributes go on the elements, since a default class may also serve other joints."""
    mains = [each for each in file.files() if each.main is each]
    added = [tag.attributes for main in mains for tag in main.tags()]
    # What <attach> and <replicate> put around the name that a file gives.
    before = "|".join(re.escape(each["prefix"]) for each in added if each.get("prefix"))
    between = "|".join(re.escape(each["sep"]) for each in added if each.get("sep"))

    def hinge_named(name: str) -> str | None:
        pattern = re.compile(rf"({before})*{re.escape(name)}({between}|\d)*")
        if name not in servos and mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_JOINT, name) >= 0:
            return None
        return next(filter(pattern.fullmatch, servos), None)

    for tags in (list(main.tags()) for main in mains):
        angles = [tag.attributes.get("angle") for tag in tags if tag.kind == "compiler"]
        unit_rad = 1 if [None, *filter(None, angles)][-1] == "radian" else math.radians(1)
        joints = [tag for tag in tags if tag.kind == "joint" and "body" in tag.inside]
        for at, tag in enumerate(joints):
            if hinge := hinge_named(tag.attributes.get("name", "")):
                servo, joint = servos[hinge], model.joint(hinge).id
                tag.set(**plain.joint_attributes(servo, model.opt.timestep))
                if model.jnt_actfrclimited[joint]:
                    tag.set(actuatorfrcrange=plain.numbers(-servo.stall_nm, servo.stall_nm))
                if servo.half_play_rad and (play := backlash_of(model, joint)) is not None:
                    half = servo.half_play_rad / unit_rad
                    joints[at + play - joint].set(range=plain.numbers(-half, half))
        for tag in (tag for tag in tags if "actuator" in tag.inside):
            given = tag.attributes
            if hinge := hinge_named(given.get("joint", given.get("jointinparent", ""))):
                (actuator,) = actuators_of(model, model.joint(hinge).id)
                _patch_actuator(tag, model, actuator, servos[hinge])


def _patch_actuator(
    tag: Tag, model: mujoco.MjModel, actuator: int, servo: plain.PlainServo
) -> None:
    gear = gear_of(model, actuator)
    values = plain.actuator_attributes(servo, model.opt.timestep, gear)
    has_filter = model.actuator_dyntype[actuator] != mujoco.mjtDyn.mjDYN_NONE
    if tag.kind == "general":
        kp, kv = values.pop("kp"), values.pop("kv")
        tag.set(gainprm=kp, biasprm=f"0 -{kp} -{kv}", **({"dyntype": "none"} if has_filter else {}))
    else:
        tag.set(dampratio=None, **({"timeconst": "0"} if has_filter else {}))
    tag.set(**values)
    # What the file or its defaults say, and the servo's parameters replace.
    if not model.actuator_forcelimited[actuator]:
        tag.set(forcelimited="true")
    for name in ("delay", "damping", "armature"):
        if name not in values and getattr(model, f"actuator_{name}")[actuator]:
            tag.set(**{name: "0"})


def _verify(file: File, servos: dict[str, plain.PlainServo], lacks_meshes: bool) -> None:
    """Have MuJoCo read the result before anything is written where the user asked."""
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder) / file.path.name
        for path, text in file.copied_to(out).items():
            save(path, text)
        try:
            model = _compiled(out, skips_meshes=lacks_meshes)
        except FileError as error:
            reason = str(error).removeprefix(f"{out}: ")
            raise FileError(f"{file.path}: with the servos changed, {reason}") from None
    for hinge, servo in servos.items():
        joint = model.joint(hinge)
        actuator = actuators_of(model, joint.id)[0]
        stiffness = model.actuator_gainprm[actuator, 0] * gear_of(model, actuator) ** 2
        found = (joint.armature[0], stiffness)
        if not np.allclose(found, (servo.armature, servo.kp), rtol=1e-3):
            raise FileError(
                f"{file.path}: cannot find where {hinge} and its actuator are written. "
                "Give the MJCF that has them as --into"
            )
