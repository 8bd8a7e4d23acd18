"""Decides which servo goes on which hinge of a scene, and compiles the scene for them."""

import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import mujoco
import numpy as np

from so_bench.errors import BenchError
from so_bench.files import unknown
from so_bench.hinges import Match, actuators_of, backlash_of, half_play_rad, hinge_ids, match_joints
from so_bench.model.bank import BACKLASH_SUFFIX
from so_bench.model.parameters import SHIPPED_MODELS, ServoModel, ServoParameters, load_model
from so_bench.model.plant import add_play, scale_link
from so_bench.results import Model
from so_bench.rig.calibration import ARM_JOINTS
from so_bench.rig.load import load_rig
from so_bench.rig.rig_file import KINDS

ModelNames = str | Path | Model | Mapping[str, str | Path | Model]


class Mount(NamedTuple):
    """A hinge of the scene, its servo's model, and which of that model's joints it is."""

    hinge: str
    model: ServoModel
    match: Match

    @property
    def parameters(self) -> ServoParameters:
        return self.model.for_joint(self.match.joint)


def choose_mounts(
    scene: mujoco.MjModel, names: ModelNames, joints: Sequence[str] | Mapping[str, str] | None
) -> list[Mount]:
    by_prefix = names if isinstance(names, Mapping) else {"": names}
    models = {
        prefix: name._model if isinstance(name, Model) else load_model(str(name))
        for prefix, name in by_prefix.items()
    }
    ids = hinge_ids(scene)
    hinges = [scene.joint(k).name for k in ids]
    driven = sorted((on[0], scene.joint(k).name) for k in ids if (on := actuators_of(scene, k)))
    chosen = list(dict.fromkeys(joints or (n for _, n in driven if n.startswith(tuple(models)))))
    if not chosen and not (driven and any(models)):
        raise BenchError(
            "no hinge of the scene has an actuator; name the servos' hinges in `joints`"
        )
    for prefix in models:
        if not any(hinge.startswith(prefix) for hinge in chosen):
            raise BenchError(
                f"no servo's hinge begins with {prefix!r}; the scene has {', '.join(hinges)}"
            )
    mounts = []
    for hinge in chosen:
        if hinge not in hinges:
            raise BenchError(unknown("hinge", hinge, hinges))
        if not hinge.startswith(tuple(models)):
            raise BenchError(f"{hinge} begins with none of {', '.join(map(repr, models))}")
        model = models[max(filter(hinge.startswith, models), key=len)]
        known = dict.fromkeys((*model.joints, *model.spread, *ARM_JOINTS))
        match = match_joints(chosen, known).get(hinge, Match("", hinge, ""))
        if isinstance(joints, Mapping):
            if joints[hinge] not in known:
                raise BenchError(unknown("joint", joints[hinge], known))
            match = match._replace(joint=joints[hinge])
        elif model.joints and model.name not in SHIPPED_MODELS and match.joint not in known:
            warnings.warn(
                f"{hinge} is named like no joint of {model.name} ({', '.join(model.joints)}), so "
                "it gets the parameters that those share; say which it is with "
                f"joints={{hinge: joint}}",
                stacklevel=3,
            )
        mounts.append(Mount(hinge, model, match))
    return mounts


def compile_for(
    spec: mujoco.MjSpec, scene: mujoco.MjModel, mounts: list[Mount]
) -> tuple[mujoco.MjModel, dict[str, int]]:
    """`spec`, of which `scene` is compiled, without those hinges' actuators and with backlash.

    Also gives the id of each hinge's backlash hinge, which may be the scene's own.
    """
    replaced = [k for each in mounts for k in actuators_of(scene, scene.joint(each.hinge).id)]
    actuators = [each for each in spec.actuators if each.id in replaced]
    names = {each.name for each in actuators}
    sensors = [
        s for s in spec.sensors if s.objtype == mujoco.mjtObj.mjOBJ_ACTUATOR and s.objname in names
    ]
    for key in spec.keys:  # their sizes are about to change
        key.qpos = key.qvel = key.act = key.ctrl = []
    added = []
    for hinge, backlash_rad in ((each.hinge, each.parameters.backlash) for each in mounts):
        if backlash_rad and backlash_of(scene, scene.joint(hinge).id) is None:
            add_play(spec, hinge, backlash_rad)
            added.append(hinge)
    for element in (*sensors, *actuators):
        spec.delete(element)
    model = spec.compile()
    plays = {hinge: model.joint(hinge + BACKLASH_SUFFIX).id for hinge in added}
    is_kept = ~np.isin(range(len(scene.actuator_trnid)), replaced)  # `nu` counts their inputs
    _copy_keyframes(scene, model, list(plays.values()), is_kept)
    for each in mounts:
        play = plays.get(each.hinge, backlash_of(model, model.joint(each.hinge).id))
        if play is not None:
            plays[each.hinge] = play
            if half_rad := half_play_rad(each.model, each.match.joint):
                model.jnt_range[play] = -half_rad, half_rad  # an attached file has its own unit
    return model, plays


def _copy_keyframes(
    old: mujoco.MjModel, new: mujoco.MjModel, plays: list[int], is_kept: np.ndarray
) -> None:
    """`new` has the joints `plays`, and only those actuators of `old` that are kept."""
    new.key_qpos[:, np.delete(np.arange(new.nq), new.jnt_qposadr[plays])] = old.key_qpos
    new.key_qvel[:, np.delete(np.arange(new.nv), new.jnt_dofadr[plays])] = old.key_qvel
    new.key_ctrl[:] = old.key_ctrl[:, np.repeat(is_kept, old.actuator_ctrlnum)]
    new.key_act[:] = old.key_act[:, np.repeat(is_kept, old.actuator_actnum)]


def apply_fitted_links(scene: mujoco.MjModel, mounts: list[Mount]) -> None:
    """Scale the link that each hinge moves, and shift the hinge's zero, as the fit found them."""
    for hinge, model, (prefix, joint, suffix) in mounts:
        found, own = model.body, scene.joint(hinge)
        body = scene.body(own.bodyid[0])
        links = {link.lower(): link for link in found.link_mass}
        link = links.get(body.name.lower().removeprefix(prefix).removesuffix(suffix), "")
        if model.fitted and model.fitted.rig in KINDS:  # then the scene's names do not matter
            shipped = load_rig(model.fitted.rig, driven=False).description.links
            link = next((s.name for s in shipped if s.hinge and s.hinge.name == joint), "")
        scale_link(body, link, found)
        own.qpos0 -= found.zero_rad.get(joint, 0.0)
    for payload_kg in {each.model.body.payload_kg for each in mounts} - {0}:
        text = f"the fit also found {payload_kg * 1000:.0f} g at the tool; add that to your scene"
        warnings.warn(text, stacklevel=3)
