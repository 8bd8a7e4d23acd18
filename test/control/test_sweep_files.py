import math

import numpy as np
import pytest

from so_bench.errors import FileError
from so_bench.rig.load import load_rig
from so_bench.sweep.kinds import KINDS
from so_bench.sweep.plan import (
    SHIPPED_SWEEPS,
    compile_sweep,
    load_sweep,
    parse_sweep,
    shipped_sweeps,
)

ARM, PENDULUM = load_rig("so101"), load_rig("pendulum")
EXAMPLES = {
    "steps": {"levels_deg": [10, -5], "dwell_s": 0.5},
    "chirp": {"amplitude_deg": 10, "start_hz": 0.5, "end_hz": 4, "duration_s": 6},
    "ramped_sine": {"amplitude_deg": 10, "end_hz": 2, "duration_s": 6},
    "raise_lower": {"amplitude_deg": -10, "speed_deg_s": 5},
    "ripple": {"amplitude_deg": 8, "ripple_deg": 2, "ripple_hz": 3, "duration_s": 4},
    "hold": {"duration_s": 1},
    "multisine": {"amplitude_deg": 10, "frequencies_hz": [0.5, 1, 2], "duration_s": 9},
    "lift_and_drop": {"amplitude_deg": 10, "duration_s": 1, "drop_s": 1},
    "passes": {"speeds_rad_s": [0.2, 1], "amplitude_deg": 10},
    "touch": {"joints": ["pendulum"], "amplitude_deg": -10},
    "table": {"joints": ["pendulum"], "rows": "0 -4\n0.5 9\n1 9"},
}


def segments(*motions, rig=PENDULUM, rate_hz=100, **keys):
    return compile_sweep(parse_sweep({"segments": motions, **keys}, "my.yaml"), rig, rate_hz)


def degrees(kind):
    return np.degrees(segments({"kind": kind, **EXAMPLES[kind]})[0].goals[:, 0])


def upward_crossings_s(values):
    return np.flatnonzero((values[:-1] < 0) & (values[1:] >= 0)) / 100


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "grip"])
def test_every_kind_stays_within_its_amplitude_and_ends_at_the_ready_pose(kind):
    parts = segments({"kind": kind, **EXAMPLES[kind]})
    goals = np.degrees(np.vstack([part.goals for part in parts]))
    assert np.abs(goals).max() <= 10 + 1e-9
    assert np.abs(goals).max() > 5 or kind == "hold"
    assert goals[-1, 0] == pytest.approx(0, abs=1e-9)
    assert [part.first_tick for part in parts] == [0, *(part.end_tick for part in parts[:-1])]


def test_steps_dwell_at_each_level():
    assert degrees("steps") == pytest.approx([10] * 50 + [-5] * 50 + [0] * 50)


def test_a_chirp_multiplies_its_frequency_at_a_steady_pace():
    crossings_s = upward_crossings_s(degrees("chirp"))[:-1]
    middles_s = (crossings_s[1:] + crossings_s[:-1]) / 2
    assert 1 / np.diff(crossings_s) == pytest.approx(0.5 * 8 ** (middles_s / 6), rel=0.05)


def test_a_ramped_sine_is_the_sine_of_time_squared():
    crossings_s = upward_crossings_s(degrees("ramped_sine"))[:5]
    assert crossings_s == pytest.approx(np.sqrt(6 * np.arange(1, 6)), abs=0.03)


def test_raise_and_lower_keep_one_speed():
    assert np.abs(np.diff(degrees("raise_lower"))) * 100 == pytest.approx(5)


def test_a_multisine_holds_its_frequencies_at_equal_speed():
    spectrum = np.abs(np.fft.rfft(degrees("multisine")[50:850]))
    assert sorted(np.argsort(spectrum)[-3:] / 8) == [0.5, 1, 2]
    assert spectrum[4] == pytest.approx(4 * spectrum[16])


def test_a_motion_is_played_for_each_gain_and_joint():
    motion = {"kind": "steps", **EXAMPLES["steps"], "joints": ["elbow_flex", "Wrist_Roll"]}
    parts = segments(motion | {"gains": [{"p": 8}, {"P": 24}]}, rig=ARM, settings={"d": 0})
    assert [part.label for part in parts] == [
        f"0 steps {joint} p={p}" for p in (8, 24) for joint in ("elbow_flex", "wrist_roll")
    ]
    assert np.flatnonzero(np.ptp(parts[1].goals, axis=0)).tolist() == [4]
    assert set(parts[1].overrides) == {("wrist_roll", "p", 8)} | {
        (n, "d", 0) for n in ARM.joint_names
    }


def test_a_pose_is_reached_and_left_slowly():
    parts = segments({"kind": "hold", "duration_s": 1, "pose_deg": {"pendulum": 60}})
    goals = np.vstack([part.goals for part in parts])
    assert parts[1].goals == pytest.approx(math.radians(60))
    assert np.abs(np.diff(goals, axis=0)).max() * 100 < 1


@pytest.mark.parametrize("rig", ["pendulum", "so101", "so100"])
def test_shipped_sweeps_keep_their_lengths(rig):
    rig = load_rig(rig)
    quick, gate, identify = (
        compile_sweep(load_sweep(name, rig), rig, 100)[-1].end_tick / 100 for name in SHIPPED_SWEEPS
    )
    assert quick <= 20
    assert gate <= 60
    assert identify > gate


def test_passes_run_at_each_speed_that_the_rig_allows():
    motion = {"kind": "passes", "speeds_rad_s": [0.5, 2, 5], "amplitude_deg": 30}
    (part,) = segments(motion | {"joints": ["shoulder_pan"]}, rig=ARM)
    speeds = np.round(np.diff(part.goals[:, 0]) * 100, 6).tolist()
    assert all(speeds.count(each) > 40 for each in (0.5, -0.5, 2, -2))
    assert max(speeds) == 2


def test_a_sweep_without_measurements_is_stored_as_it_always_was():
    assert "measure" not in str(load_sweep("gate", PENDULUM).as_json())


def test_an_arms_sweep_is_refused_on_the_pendulum_by_name():
    with pytest.raises(FileError, match="arms only"):
        load_sweep("gripper", PENDULUM)


@pytest.mark.parametrize("name", shipped_sweeps(ARM))
def test_a_sweep_survives_being_stored_in_a_bag(name):
    sweep = load_sweep(name, ARM)
    assert parse_sweep(sweep.as_json(), "bag").motions == sweep.motions


@pytest.mark.parametrize(
    ("motion", "message"),
    [
        ({"kind": "stpes"}, r"segments\[0\]: unknown kind 'stpes' \(did you mean 'steps'"),
        ({"kind": "hold"}, "duration_s: missing"),
        ({"kind": "hold", "duration": 1}, "unknown key 'duration'.*'duration_s'"),
        ({"kind": "hold", "duration_s": float("nan")}, "duration_s"),
        ({"kind": "hold", "duration_s": 1, "joints": ["elbow"]}, "unknown joint 'elbow'"),
        ({"kind": "hold", "duration_s": 1, "gains": [{"p": 300}]}, r"gains\[0\].p"),
        ({"kind": "hold", "duration_s": 600, "repeat": 1000}, "longer than the limit"),
        ({"kind": "lift_and_drop", **EXAMPLES["lift_and_drop"]}, "pendulum only"),
        ({"kind": "chirp", **EXAMPLES["chirp"], "end_hz": 60}, "needs a rate above 120 Hz"),
        ({"kind": "chirp", **EXAMPLES["chirp"], "amplitude_deg": 30}, "shoulder_pan would reach"),
        ({"kind": "raise_lower", "amplitude_deg": 90, "speed_deg_s": 1e-9}, "lasts"),
        ({"kind": "hold", "duration_s": 1, "measure": "heat"}, "did you mean 'heating'"),
        ({"kind": "hold", "duration_s": 1, "measure": ["Step"]}, "on steps, not on hold"),
        ({"kind": "hold", "duration_s": 1, "measure": 3}, "measure"),
        (
            {"kind": "steps", **EXAMPLES["steps"], "measure": "step", "gains": [{"p": 8}, {}]},
            "two sets of settings",
        ),
        ({"kind": "passes", "speeds_rad_s": [5], "amplitude_deg": 40}, "over its limit"),
        ({"kind": "grip", "joints": ["elbow_flex"]}, "gripper only"),
        ({"kind": "touch", "amplitude_deg": 10}, "joints: missing"),
        ({"kind": "touch", **EXAMPLES["touch"], "torque_limit": 301}, "torque_limit"),
        ({"kind": "touch", **EXAMPLES["touch"], "together": True}, "one joint at a time"),
    ],
)
def test_a_bad_segment_is_named(motion, message):
    with pytest.raises(FileError, match=f"my.yaml.*{message}"):
        segments(motion, rig=ARM)


def test_a_later_format_asks_for_an_upgrade():
    with pytest.raises(FileError, match="upgrade"):
        segments({"kind": "new"}, format=2)
