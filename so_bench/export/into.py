"""A user's own MJCF, with only the servos' parameters changed."""

import math
import tempfile
from pathlib import Path

import mujoco
import numpy as np

from so_bench.errors import BenchError, FileError
from so_bench.export import plain
from so_bench.export.mjcf_files import File, Tag, refuse_to_overwrite
from so_bench.export.subject import Export, Subject
from so_bench.hinges import actuators_of, backlash_of, match_joints
from so_bench.rig.model_file import compile_model_file, open_model_file
from so_bench.saving import save


def export(subject: Subject, source: Path, out: Path | None) -> Export:
    """Without `out`, the text is for a file in the folder of `source`."""
    model = _compiled(source)
    file, rig = File(source), subject.rig
    if next(file.tags()).kind != "mujoco":
        raise FileError(f"{source} is no MJCF; for a URDF, use --format urdf without --into")
    refuse_to_overwrite(file, [out] if out else [])
    joints = _find_servos(model, subject, source)
    servos = dict(zip(rig.joint_names, plain.servos_of(subject), strict=True))
    for main in (each for each in file.files() if each.main is each):
        _patch(list(main.tags()), model, {hinge: servos[joint] for hinge, joint in joints.items()})
    _verify(file, {hinge: servos[joint] for hinge, joint in joints.items()})

    is_file = out is not None and (out.is_file() or not out.exists())
    *beside, (_, text) = file.copied_to(out if out and is_file else source).items()
    if beside and not is_file:
        raise BenchError(f"{source} has its servos in other files, so give a file as --out")
    refuse_to_overwrite(file, [path for path, _ in beside])
    notes = [f"changed the servos of {', '.join(joints)}"]
    if missing := [name for name in rig.joint_names if name not in joints.values()]:
        notes.append(f"{source.name} has no actuated hinge for {', '.join(missing)}")
    notes += [f"{path} is a changed copy of a file that it reads" for path, _ in beside]
    return Export(text, (*notes, *plain.NOTES), None, tuple(beside))


def _compiled(path: Path) -> mujoco.MjModel:
    try:
        with open_model_file(path) as spec:
            return spec.compile()
    except FileError:  # The servos can be changed without the meshes.
        return compile_model_file(path, skips_meshes=True)[0]


def _find_servos(model: mujoco.MjModel, subject: Subject, source: Path) -> dict[str, str]:
    """The rig's joint for each hinge of the scene that is one of its servos."""
    hinges = np.flatnonzero(model.jnt_type == mujoco.mjtJoint.mjJNT_HINGE).tolist()
    driven = [model.joint(k).name for k in hinges if actuators_of(model, k)]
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


def _patch(tags: list[Tag], model: mujoco.MjModel, servos: dict[str, plain.PlainServo]) -> None:
    """Attributes go on the elements, since a default class may also serve other joints."""
    joints = [tag for tag in tags if tag.kind == "joint" and "body" in tag.inside]
    angles = [tag.attributes.get("angle") for tag in tags if tag.kind == "compiler"]
    unit_rad = 1 if [None, *filter(None, angles)][-1] == "radian" else math.radians(1)
    for tag in (tag for tag in tags if "actuator" in tag.inside):
        name = tag.attributes.get("joint") or tag.attributes.get("jointinparent")
        at = next(
            (k for k, each in enumerate(joints) if name and each.attributes.get("name") == name),
            None,
        )
        # <attach> and <replicate> add to the name that the file gives.
        hinge = min((each for each in servos if name and name in each), key=len, default=None)
        if at is None or hinge is None:
            continue
        servo, joint = servos[hinge], model.joint(hinge).id
        joints[at].set(**plain.joint_attributes(servo, model.opt.timestep))
        if model.jnt_actfrclimited[joint]:
            joints[at].set(actuatorfrcrange=plain.numbers(-servo.stall_nm, servo.stall_nm))
        _patch_actuator(tag, model, actuators_of(model, joint)[0], servo)
        if servo.backlash_rad and (play := backlash_of(model, joint)) is not None:
            half = servo.backlash_rad / 2 / unit_rad
            joints[at + play - joint].set(range=plain.numbers(-half, half))


def _patch_actuator(
    tag: Tag, model: mujoco.MjModel, actuator: int, servo: plain.PlainServo
) -> None:
    gear = abs(model.actuator_gear[actuator, 0])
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


def _verify(file: File, servos: dict[str, plain.PlainServo]) -> None:
    """Have MuJoCo read the result before anything is written where the user asked."""
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder) / file.path.name
        for path, text in file.copied_to(out).items():
            save(path, text)
        try:
            model = _compiled(out)
        except FileError as error:
            reason = str(error).removeprefix(f"{out}: ")
            raise FileError(f"{file.path}: with the servos changed, {reason}") from None
    for hinge, servo in servos.items():
        joint = model.joint(hinge)
        actuator = model.actuator(actuators_of(model, joint.id)[0])
        found = (joint.armature[0], actuator.gainprm[0] * actuator.gear[0] ** 2)
        if not np.allclose(found, (servo.armature, servo.kp), rtol=1e-3):
            raise FileError(
                f"{file.path}: cannot find where {hinge} and its actuator are written. "
                "Give the file that has both as --into"
            )
