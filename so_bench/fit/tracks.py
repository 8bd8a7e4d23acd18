"""Recordings laid out for the fitter: one track of samples per joint, simulated alone."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

import numpy as np

from so_bench.arrays import Bools, Floats, Ints
from so_bench.fit.links import recorded_loads
from so_bench.model import lone_joint
from so_bench.model.jit import compiled, inlined, reads, writes
from so_bench.model.records import law_settings
from so_bench.model.seeding import Seeding
from so_bench.model.servo import SERVO, Servo, Servos, enqueue
from so_bench.recording.case import Case
from so_bench.recording.recording import Recording
from so_bench.state import NS_PER_S


@dataclass(frozen=True)
class Track:
    """One joint through recordings laid end to end. All but `commands` have a row a sample."""

    joint: str
    time_s: Floats
    loads: Floats  # as `lone_joint.Load`
    load_changes: Floats  # (samples, body terms, 3): what one unit of each term adds to `loads`
    settings: Floats  # as `servo.SETTINGS`
    ramp_is_unknown: Bools
    seeds: Floats  # a position and velocity to take; NaN for none
    restarts: Bools  # whether everything starts over
    command_counts: Ints  # how many of the commands follow
    commands: Floats  # a row each: time and goal
    position: Floats
    duty: Floats
    current: Floats
    weight: Floats  # s that each sample stands for; 0 if it does not count

    @staticmethod
    def join(tracks: Sequence["Track"]) -> "Track":
        columns = ([getattr(track, each.name) for track in tracks] for each in fields(Track)[1:])
        return Track(tracks[0].joint, *map(np.concatenate, columns))

    def between(self, first: int, end: int) -> "Track":
        """Those samples, starting over from the first reading, under the goal that was in force."""
        first += int(np.isnan(self.position[first:end]).argmin())
        rows = {each.name: getattr(self, each.name)[first:end].copy() for each in fields(self)[1:]}
        sent = self.command_counts[:first].sum()
        if not self.restarts[first]:
            rows["restarts"][0], rows["seeds"][0] = True, (self.position[first], 0)
            rows["command_counts"][0] += sent > 0
            sent -= sent > 0
        rows["commands"] = self.commands[sent : sent + rows["command_counts"].sum()]
        return Track(self.joint, **rows)

    def without(self, touching: Bools) -> "Track":
        """The same, following the measurement and counting nothing while `touching`."""
        is_read = touching & ~np.isnan(self.position)
        seeds = np.where(
            is_read[:, None], np.column_stack([self.position, 0 * self.time_s]), self.seeds
        )
        return replace(self, seeds=seeds, weight=self.weight * ~touching)

    def simulate(self, servos: Servos, body: Floats, ramp_rad_s2: float | None = None) -> Floats:
        """`simulate_many` for a single servo."""
        ramps = np.array([np.nan if ramp_rad_s2 is None else ramp_rad_s2])
        return np.asarray(self.simulate_many(servos[:1], body[None], ramps)[0])

    def simulate_many(self, servos: Servos, bodies: Floats, ramps_rad_s2: Floats) -> Floats:
        """Position, duty and current of a copy of each of `servos`, as (servos, samples, 3).

        Each servo has its row of `bodies`, the amounts of the body terms, and its ramp for the
        samples where that is unknown, or NaN to keep the one in the settings.
        """
        if not bodies.any():
            bodies = bodies[:, :0]
        elif bodies.shape != (len(servos), self.load_changes.shape[1]):
            raise ValueError(f"{bodies.shape} amounts do not fit the servos and terms")
        results = np.empty((len(servos), len(self.time_s), 3))
        _simulate(
            *(self.time_s, self.loads, self.load_changes, self.settings, self.ramp_is_unknown),
            *(self.seeds, self.restarts, self.command_counts, self.commands),
            *(servos.copy(), bodies.astype(np.float64), ramps_rad_s2, results),
        )
        return results


def make_tracks(case: Case, law: str, counts: Bools) -> list[Track]:
    """A track per joint. Only the samples that `counts` marks get weight, and no stuck joint."""
    recording, rig = case.recording, case.rig
    assert recording.settings is not None
    assert recording.supply_v is not None
    time_s = recording.time_s
    restarts = np.r_[True, np.diff(recording.tick) != 1]
    flags = (restarts, recording.torque_enabled, recording.contact, recording.valid)
    reseeded = np.array(list(map(Seeding(rig).choose, *flags)))
    loads, changes = recorded_loads(rig, recording)
    distinct = {each: k for k, each in enumerate(dict.fromkeys(recording.settings))}
    table = np.array([list(law_settings(each, law).values()) for each in distinct])
    settings = table[[distinct[each] for each in recording.settings]]
    interval_s = float(np.median(np.diff(time_s)))
    counted = counts[:, None] & recording.valid & ~reseeded
    counted &= ~np.isin(rig.joint_names, recording.stuck)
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
                ramp_is_unknown=np.full(
                    len(time_s), not recording.knows_ramp and law == "firmware"
                ),
                seeds=seeds,
                restarts=restarts,
                command_counts=command_counts,
                commands=commands,
                position=recording.position[:, j],
                duty=np.where(recording.torque_enabled[:, j], recording.load[:, j], np.nan),
                current=recording.current[:, j],
                weight=np.where(counted[:, j], interval_s, 0.0),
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


@inlined
def _set_settings(servo: Servo, row: Floats) -> None:
    """In the order of `servo.SETTINGS`."""
    servo.supply, servo.p, servo.i, servo.d = row[0], row[1], row[2], row[3]
    servo.acceleration, servo.speed_limit, servo.duty_limit = row[4], row[5], row[6]
    servo.dead_band, servo.startup_duty = row[7], row[8]


@compiled(
    *(reads(float), reads(float, 2), reads(np.float32, 3), reads(float, 2), reads(bool)),
    *(reads(float, 2), reads(bool), reads(int), reads(float, 2)),
    *(writes(SERVO), reads(float, 2), reads(float), writes(float, 3)),
    nogil=True,
)
def _simulate(
    time_s: Floats,
    loads: Floats,
    load_changes: Floats,
    settings: Floats,
    ramp_is_unknown: Bools,
    seeds: Floats,
    restarts: Bools,
    command_counts: Ints,
    commands: Floats,
    servos: Servos,
    bodies: Floats,
    ramps_rad_s2: Floats,
    results: Floats,
) -> None:
    first = 0
    for k in range(len(time_s)):
        if restarts[k]:
            for servo in servos:
                lone_joint.restart_alone(servo, seeds[k, 0])
        elif k > 0 and time_s[k] > time_s[k - 1]:
            for each in range(len(servos)):
                torque, slope, inertia = loads[k, 0], loads[k, 1], loads[k, 2]
                for term in range(bodies.shape[1]):
                    torque += bodies[each, term] * load_changes[k, term, 0]
                    slope += bodies[each, term] * load_changes[k, term, 1]
                    inertia += bodies[each, term] * load_changes[k, term, 2]
                lone_joint.put_under(servos[each], (torque, slope, inertia, loads[k, 3]))
            lone_joint.advance_alone(servos, time_s[k - 1], time_s[k] - time_s[k - 1])
        row = settings[k]
        for each in range(len(servos)):
            servo = servos[each]
            if not math.isnan(seeds[k, 0]):
                lone_joint.place_alone(servo, seeds[k, 0], seeds[k, 1])
            results[each, k, 0] = lone_joint.lone_encoder(servo)
            results[each, k, 1], results[each, k, 2] = servo.duty, servo.current
            _set_settings(servo, row)
            if ramp_is_unknown[k] and not math.isnan(ramps_rad_s2[each]):
                servo.acceleration = ramps_rad_s2[each]
            for command in range(first, first + command_counts[k]):
                enqueue(servo, commands[command, 0], commands[command, 1])
        first += command_counts[k]
