"""Recordings laid out for the compiled simulation: one track of samples per joint."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

import mujoco
import numpy as np

from so_bench.arrays import Bools, Floats, Ints
from so_bench.model import servo
from so_bench.model.engine import engine_of
from so_bench.model.kernel.alone import Samples, follow_track
from so_bench.model.kernel.loads import survey
from so_bench.model.kernel.lockstep import mark_seeds
from so_bench.model.loads import links_of
from so_bench.model.parameters import Body
from so_bench.model.records import law_settings
from so_bench.model.ticks import seeding_of
from so_bench.recording.case import Case
from so_bench.recording.recording import Recording
from so_bench.replay import ticks_of
from so_bench.rig.mjcf import PAYLOAD_BODY, build_spec
from so_bench.rig.rig import Rig
from so_bench.state import NS_PER_S

_UNIT_PAYLOAD_KG = 1.0
_SMOOTHING_S = 0.14  # of measured positions, before they are differentiated twice


@dataclass(frozen=True)
class Track:
    """One joint through recordings laid end to end. `Samples` has the layout."""

    joint: str
    time_s: Floats
    loads: Floats
    load_changes: Floats  # (samples, body terms, 3): what one unit of each term adds to `loads`
    settings: Floats
    ramp_is_unknown: Bools
    seeds: Floats
    restarts: Bools
    command_counts: Ints
    commands: Floats
    position: Floats
    duty: Floats
    current: Floats
    weight: Floats  # s that each sample stands for; 0 if it does not count

    @staticmethod
    def join(tracks: Sequence["Track"]) -> "Track":
        columns = ([getattr(track, each.name) for track in tracks] for each in fields(Track)[1:])
        return Track(tracks[0].joint, *map(np.concatenate, columns))

    def without(self, touching: Bools) -> "Track":
        """The same, following the measurement and counting nothing while `touching`."""
        is_read = touching & ~np.isnan(self.position)
        seeds = np.where(
            is_read[:, None], np.column_stack([self.position, 0 * self.time_s]), self.seeds
        )
        return replace(self, seeds=seeds, weight=self.weight * ~touching)

    def simulate(
        self, servos: servo.Servos, body: Floats, ramp_rad_s2: float | None = None
    ) -> Floats:
        """Position, duty and current of a copy of `servos[0]`, with `body` units of each term."""
        ramps = np.array([np.nan if ramp_rad_s2 is None else ramp_rad_s2])
        return np.asarray(self.simulate_many(servos[:1], body[None], ramps)[0])

    def simulate_many(self, servos: servo.Servos, bodies: Floats, ramps_rad_s2: Floats) -> Floats:
        """The same for each of `servos`, in half the time. A NaN ramp is the settings' own."""
        if not bodies.any():
            bodies = bodies[:, :0]
        elif bodies.shape != (len(servos), self.load_changes.shape[1]):
            raise ValueError(f"{bodies.shape} amounts do not fit the servos and terms")
        samples = Samples(*(np.ascontiguousarray(getattr(self, name)) for name in Samples._fields))
        results = np.empty((len(servos), len(self.time_s), 3))
        follow_track(samples, servos.copy(), bodies.astype(np.float64), ramps_rad_s2, results)
        return results


def body_terms(rig: Rig) -> list[tuple[str, str]]:
    """What a fit may change about the links: (field of `Body`, link or joint)."""
    if rig.pendulum is not None:
        return [("gyration_m2", ""), ("zero_rad", rig.joint_names[0])]
    links = {link.hinge.name: link.name for link in rig.description.links if link.hinge}
    lifting = [joint.name for joint in rig.joints[1:] if not joint.is_gripper]
    return [
        *(("link_mass", links[name]) for name in lifting),
        ("payload_kg", ""),
        *(("zero_rad", name) for name in lifting[:3]),
    ]


def make_tracks(case: Case, law: str, counts: Bools) -> list[Track]:
    """A track per joint. Only the samples that `counts` marks get weight."""
    recording, rig = case.recording, case.rig
    assert recording.settings is not None
    assert recording.supply_v is not None
    time_s = recording.time_s
    ticks, reseeded = ticks_of(recording), np.empty(recording.valid.shape, dtype=bool)
    mark_seeds(seeding_of(rig), ticks, reseeded)
    restarts = ticks.restarts
    loads, changes = _loads(rig, time_s, _smoothable(recording))
    distinct = {each: k for k, each in enumerate(dict.fromkeys(recording.settings))}
    table = np.array([list(law_settings(each, law).values()) for each in distinct])
    settings = table[[distinct[each] for each in recording.settings]]
    interval_s = float(np.median(np.diff(time_s)))
    tracks = []
    for j in range(len(rig.joints)):
        seeds = np.column_stack([recording.position[:, j], np.nan_to_num(recording.velocity[:, j])])
        seeds[~reseeded[:, j]] = np.nan
        unread = restarts & ~reseeded[:, j]
        seeds[unread] = np.column_stack(
            [np.nan_to_num(recording.goal[unread, j]), 0 * time_s[unread]]
        )
        commands, command_counts = _commands(recording, j, restarts)
        tracks.append(
            Track(
                joint=rig.joint_names[j],
                time_s=time_s,
                loads=np.ascontiguousarray(loads[:, j]),
                load_changes=np.ascontiguousarray(changes[:, j], dtype=np.float32),
                settings=np.column_stack([recording.supply_v, settings[:, :, j]]),
                ramp_is_unknown=np.full(len(time_s), recording.info is None and law == "firmware"),
                seeds=seeds,
                restarts=restarts,
                command_counts=command_counts,
                commands=commands,
                position=recording.position[:, j],
                duty=np.where(recording.torque_enabled[:, j], recording.load[:, j], np.nan),
                current=recording.current[:, j],
                weight=np.where(counts & recording.valid[:, j] & ~reseeded[:, j], interval_s, 0.0),
            )
        )
    return tracks


def _commands(recording: Recording, joint: int, restarts: Bools) -> tuple[Floats, Ints]:
    """Rows of time and goal, and how many follow each sample. NaN is torque off."""
    writes = recording.commands
    rows = ~np.isnan(writes.goal[:, joint]) & (writes.sample < len(recording))
    rows[rows] = ~restarts[writes.sample[rows]]
    torque = recording.torque_enabled[:, joint]
    powered = np.r_[False, torque[:-1]] & ~restarts
    powered[writes.sample[rows]] = True
    switches = np.flatnonzero(torque != powered)
    after = np.r_[switches, writes.sample[rows] - 1]
    time_s = (
        np.r_[recording.time_ns[switches], writes.time_ns[rows]] - recording.time_ns[0]
    ) / NS_PER_S
    goals = np.r_[
        np.where(torque, recording.goal[:, joint], np.nan)[switches], writes.goal[rows, joint]
    ]
    order = np.argsort(after, kind="stable")
    return np.column_stack([time_s, goals])[order], np.bincount(after, minlength=len(recording))


def _smoothable(recording: Recording) -> Floats:
    """Measured positions with the holes filled. They only tell where the other joints were."""
    filled = np.zeros_like(recording.position)
    for j, valid in enumerate(recording.valid.T):
        if valid.any():
            filled[:, j] = np.interp(
                recording.time_s, recording.time_s[valid], recording.position[valid, j]
            )
    return filled


def _loads(rig: Rig, time_s: Floats, position: Floats) -> tuple[Floats, Floats]:
    """(samples, joints, 4) loads, and (samples, joints, terms, 3) changes to their first three."""
    # With a unit payload on top of the rig's own, its share can be scaled to either.
    model = build_spec(rig.description, payload_kg=_UNIT_PAYLOAD_KG).compile()
    data = mujoco.MjData(model)
    unit_links = links_of(model, data, rig.joint_names)
    model.body(PAYLOAD_BODY).mass = rig.payload_kg
    links = links_of(model, data, rig.joint_names)
    if len(rig.joints) == 1:  # one joint's load is the same function of its angle throughout
        position = np.zeros((1, 1))
    position[1:] = (position[1:] + position[:-1]) / 2  # a sample's load acts since the one before
    velocity, acceleration = _derivatives(time_s, position)
    dofs, motion = model.jnt_dofadr[links.joint_ids], np.empty((len(position), 3, model.nv))
    motion[:, :, dofs] = np.stack([position, velocity, acceleration], axis=1)
    dynamic_nm, shares = np.empty(position.shape), np.empty((*position.shape, model.nbody, 3))
    turning = np.empty((*position.shape, len(dofs)))
    state = (data.qpos, data.qvel, data.qacc)
    survey(engine_of(model, data), links, unit_links, *state, motion, dynamic_nm, shares, turning)
    scale = np.ones(model.nbody)
    scale[model.body(PAYLOAD_BODY).id] = rig.payload_kg / _UNIT_PAYLOAD_KG
    total = np.einsum("njbc,b->njc", shares, scale)
    loads = np.concatenate([total, position[..., None]], axis=-1)
    # Gravity and the other joints' motion.
    loads[..., 0] = total[..., 2] * acceleration - dynamic_nm[:, dofs]

    changes = np.zeros((*position.shape, len(body_terms(rig)), 3))
    for k, (field, name) in enumerate(body_terms(rig)):
        if field == "gyration_m2":
            changes[:, :, k, 2] = (links.carries * model.body_mass).sum(axis=1)
        elif field == "zero_rad":
            changes[:, :, k, 0] = turning[:, :, rig.joint_names.index(name)]
        else:
            changes[:, :, k] = shares[:, :, model.body(name or PAYLOAD_BODY).id]
    every = (len(time_s), len(rig.joints))
    return np.broadcast_to(loads, (*every, 4)), np.broadcast_to(
        changes, (*every, *changes.shape[2:])
    )


def _derivatives(time_s: Floats, position: Floats) -> tuple[Floats, Floats]:
    """Velocity and acceleration, smoothed. Zero if there are too few samples."""
    interval_s = float(np.median(np.diff(time_s)))
    window = max(round(_SMOOTHING_S / interval_s) | 1, 5)
    if len(position) < window:
        return np.zeros_like(position), np.zeros_like(position)
    from scipy.signal import savgol_filter  # takes half a second, and a pendulum does without

    velocity, acceleration = (
        savgol_filter(position, window, 3, deriv=order, delta=interval_s, axis=0)
        for order in (1, 2)
    )
    return velocity, acceleration


def body_units(terms: Sequence[tuple[str, str]], body: Body) -> Floats:
    """`body` as amounts of each term."""
    amounts = {
        "link_mass": {k: v - 1 for k, v in body.link_mass.items()},
        "zero_rad": body.zero_rad,
    }
    return np.array(
        [amounts[field].get(name, 0.0) if name else getattr(body, field) for field, name in terms]
    )
