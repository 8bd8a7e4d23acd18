"""The shadow's tick. A live shadow runs one at a time, and a replay many, through the same loop."""

import math
from typing import NamedTuple

from so_bench.model.kernel.alone import place_alone, restart_alone
from so_bench.model.kernel.calling import Entry
from so_bench.model.kernel.ensemble import Ensemble, Members, catch_up
from so_bench.model.kernel.layout import Bools1, Bools2, Floats1, Floats2, Floats3, Ints1
from so_bench.model.kernel.physics import Physics, encoder, forward, integrate, place, restart
from so_bench.model.servo import enqueue

SHORT_HORIZON_NS = 100_000_000

_NS_PER_S = 1e9
# A servo left alone for this long has settled, so a longer pause changes nothing.
_LONGEST_INTERVAL_S = 10.0


class Ticks(NamedTuple):
    """A row a tick, and where there are columns, one a joint. Units are `State`'s."""

    time_ns: Ints1
    restarts: Bools1  # at the first tick, and after a gap
    supply_v: Floats1
    goal: Floats2
    torque_enabled: Bools2
    position: Floats2
    velocity: Floats2
    valid: Bools2
    contact: Bools2
    first_write: Ints1  # one longer: tick k follows the writes from [k] to [k + 1]
    write_time_ns: Ints1
    write_goal: Floats2  # (writes, joints); NaN for a joint that was not written to


class Trace(NamedTuple):
    """The shadow at each tick. What it was not asked for stays as it was allocated."""

    position: Floats2
    velocity: Floats2
    load: Floats2
    current: Floats2
    scored: Bools2
    reseeded: Bools2
    tool_tip_offset: Floats2  # (ticks, 3) in m, real minus shadow
    short_horizon_error: Floats2
    horizon_s: Floats1
    band_rad: Floats2
    sensitivity: Floats3  # (ticks, joints, causes), as `band.half_width` takes it


class Seeding(NamedTuple):
    """What decides where the shadow takes a measured position."""

    falls_when_limp: int
    carries_links: Bools1
    is_waiting: Bools1  # for its next valid reading


class Follower(NamedTuple):
    """A simulation that is given a rig's commands. It sees positions only to start and to seed."""

    physics: Physics
    members: Members  # of its ensemble, if it has one
    powered: Bools1
    start_rad: Floats1  # scratch


class Tool(NamedTuple):
    """A spare mjData of the free-running simulation's model, to find the tool tip in."""

    data: int
    qpos: Floats1
    position_m: Floats1


class Lockstep(NamedTuple):
    """All that a shadow keeps from tick to tick."""

    free: Follower
    short: Follower
    has_short: int
    ensemble: Ensemble
    seeding: Seeding
    tool: Tool
    previous_ns: Ints1  # one value, as is the next
    short_seeded_ns: Ints1


def _is_unmodelled(seeding: Seeding, ticks: Ticks, k: int, joint: int) -> bool:
    is_limp = seeding.falls_when_limp != 0 and not ticks.torque_enabled[k, joint]
    return bool(ticks.contact[k, joint] or is_limp)


def _choose_seeds(seeding: Seeding, ticks: Ticks, k: int, reseeded: Bools1) -> int:
    """Marks the joints that take their reading at tick `k`, and counts them."""
    leans, count = False, 0  # one link that leans on something moves all the others
    for joint in range(len(reseeded)):
        leans |= seeding.carries_links[joint] and _is_unmodelled(seeding, ticks, k, joint)
    for joint in range(len(reseeded)):
        is_unmodelled = leans or _is_unmodelled(seeding, ticks, k, joint)
        is_waiting, is_valid = seeding.is_waiting[joint] or ticks.restarts[k], ticks.valid[k, joint]
        reseeded[joint] = (is_waiting or is_unmodelled) and is_valid
        seeding.is_waiting[joint] = is_unmodelled or (is_waiting and not is_valid)
        count += reseeded[joint]
    return count


def _command(follower: Follower, joint: int, after_s: float, goal: float) -> None:
    time_s = follower.physics.engine.time[0] + after_s
    enqueue(follower.physics.servos[joint], time_s, goal)
    if len(follower.members):
        for member in follower.members[joint]:
            enqueue(member, time_s, goal)


def _or_zero(value: float) -> float:
    return 0.0 if math.isnan(value) else value


def _start(follower: Follower, ticks: Ticks, k: int) -> None:
    for joint in range(len(follower.powered)):
        known = ticks.position[k, joint] if ticks.valid[k, joint] else ticks.goal[k, joint]
        follower.start_rad[joint], follower.powered[joint] = _or_zero(known), False
    restart(follower.physics, follower.start_rad)
    for joint in range(len(follower.members)):
        position = encoder(follower.physics, joint)
        for member in follower.members[joint]:
            restart_alone(member, position)
            place_alone(member, position, 0.0)


def _follow(follower: Follower, ticks: Ticks, k: int, previous_ns: int) -> None:
    """Integrate from the previous read to this one, each goal arriving at its own time."""
    if ticks.restarts[k]:
        _start(follower, ticks, k)
        return
    duration_s = min((ticks.time_ns[k] - previous_ns) / _NS_PER_S, _LONGEST_INTERVAL_S)
    for write in range(ticks.first_write[k], ticks.first_write[k + 1]):
        after_s = min((ticks.write_time_ns[write] - previous_ns) / _NS_PER_S, duration_s)
        for joint in range(len(follower.powered)):
            if not math.isnan(ticks.write_goal[write, joint]):
                _command(follower, joint, after_s, ticks.write_goal[write, joint])
                follower.powered[joint] = True  # as on the servo, a goal switches torque on
    integrate(follower.physics, duration_s)


def _match_registers(follower: Follower, ticks: Ticks, k: int) -> None:
    for joint in range(len(follower.powered)):
        if ticks.supply_v[k] > 0:
            follower.physics.servos[joint].supply = ticks.supply_v[k]
        is_on = ticks.torque_enabled[k, joint]
        if is_on != follower.powered[joint]:
            _command(follower, joint, 0.0, ticks.goal[k, joint] if is_on else math.nan)
            follower.powered[joint] = is_on


def _seed(follower: Follower, ticks: Ticks, k: int, joints: Bools1) -> None:
    for joint in range(len(joints)):
        if joints[joint]:
            position, velocity = ticks.position[k, joint], _or_zero(ticks.velocity[k, joint])
            place(follower.physics, joint, position, velocity)
            if len(follower.members):
                for member in follower.members[joint]:
                    place_alone(member, position, velocity)
    forward(follower.physics)


def _run_free(shadow: Lockstep, ticks: Ticks, k: int, trace: Trace, row: int, seeds: int) -> None:
    free, physics = shadow.free, shadow.free.physics
    since_s = 0.0 if ticks.restarts[k] else physics.engine.time[0]
    _follow(free, ticks, k, shadow.previous_ns[0])
    catch_up(shadow.ensemble, physics, since_s, trace.sensitivity[row], trace.band_rad[row])
    _match_registers(free, ticks, k)
    if seeds:
        _seed(free, ticks, k, trace.reseeded[row])
    for joint in range(len(physics.servos)):
        trace.position[row, joint] = encoder(physics, joint)
        trace.velocity[row, joint] = physics.qvel[physics.addresses[joint, 1]]
        trace.load[row, joint] = physics.servos[joint].duty
        trace.current[row, joint] = physics.servos[joint].current
        trace.scored[row, joint] = ticks.valid[k, joint] and not trace.reseeded[row, joint]


def _run_short(shadow: Lockstep, ticks: Ticks, k: int, trace: Trace, row: int, seeds: int) -> None:
    short, seeded_ns = shadow.short, shadow.short_seeded_ns
    _follow(short, ticks, k, shadow.previous_ns[0])
    _match_registers(short, ticks, k)
    if seeds:
        _seed(short, ticks, k, trace.reseeded[row])
    if seeds == len(short.powered) or seeded_ns[0] == 0:
        seeded_ns[0] = ticks.time_ns[k]
    for joint in range(len(short.powered)):
        error = ticks.position[k, joint] - encoder(short.physics, joint)
        trace.short_horizon_error[row, joint] = error
    trace.horizon_s[row] = (ticks.time_ns[k] - seeded_ns[0]) / _NS_PER_S
    if ticks.time_ns[k] - seeded_ns[0] >= SHORT_HORIZON_NS:
        _seed(short, ticks, k, ticks.valid[k])
        seeded_ns[0] = ticks.time_ns[k]


def _compare_tips(shadow: Lockstep, ticks: Ticks, k: int, trace: Trace, row: int) -> None:
    tool, physics, offset_m = shadow.tool, shadow.free.physics, trace.tool_tip_offset[row]
    offset_m.fill(0.0)
    for sign in (1.0, -1.0):
        for joint in range(len(physics.servos)):
            if not ticks.valid[k, joint] and shadow.seeding.carries_links[joint]:
                offset_m.fill(math.nan)
                return
            is_real = sign > 0 and ticks.valid[k, joint]
            angle = ticks.position[k, joint] if is_real else trace.position[row, joint]
            tool.qpos[physics.addresses[joint, 0]] = angle
        physics.engine.mj_kinematics(physics.engine.model, tool.data)
        for axis in range(3):
            offset_m[axis] += sign * tool.position_m[axis]


@Entry
def follow_ticks(shadow: Lockstep, ticks: Ticks, trace: Trace, first: int) -> None:
    """Fill `trace` from the ticks that begin at `first`."""
    for row in range(len(trace.position)):
        k = first + row
        seeds = _choose_seeds(shadow.seeding, ticks, k, trace.reseeded[row])
        _run_free(shadow, ticks, k, trace, row, seeds)
        if shadow.has_short:
            _run_short(shadow, ticks, k, trace, row, seeds)
        _compare_tips(shadow, ticks, k, trace, row)
        shadow.previous_ns[0] = ticks.time_ns[k]


@Entry
def mark_seeds(seeding: Seeding, ticks: Ticks, reseeded: Bools2) -> None:
    """Where a shadow of `ticks` would take the measured position."""
    for k in range(len(reseeded)):
        _choose_seeds(seeding, ticks, k, reseeded[k])
