"""Measurements of the virtual rig, against what it is known to be made of."""

import dataclasses
import json
from pathlib import Path

import numpy as np
import pytest
from made_traces import MOTOR, quantities, run, values, zeroed_pendulum
from simulated_run import simulate_sweep

from so_bench.cli.measurements import print_measurements
from so_bench.cli.output import Output
from so_bench.measure.catalogue import QUANTITIES, measure
from so_bench.model.parameters import load_model
from so_bench.rig.load import load_rig
from so_bench.sweep.kinds import MEASURABLE
from so_bench.sweep.plan import SHIPPED_SWEEPS, load_sweep, shipped_sweeps

STEPS = {"kind": "steps", "measure": "step", "levels_deg": [10], "dwell_s": 0.7}
PASSES = {"kind": "passes", "pass_s": 3}
FRICTION = PASSES | {"measure": "friction", "speeds_rad_s": [0.5], "amplitude_deg": 12}
BALANCE = PASSES | {"speeds_rad_s": [0.15, 0.3], "amplitude_deg": 9}
UNIT_STIFFNESS = 0.166 * 16 * 0.95 * MOTOR.error_gain_ratio * MOTOR.kt * 7.4 / MOTOR.resistance


@pytest.fixture(scope="module")
def steps():
    return run([STEPS])


def test_a_lower_gain_rises_slower(steps):
    soft = values(run([STEPS | {"dwell_s": 1}], p=8))
    assert soft["step_rise_ms"] > 1.5 * values(steps)["step_rise_ms"]


@pytest.mark.parametrize("scale", [1, 2])
def test_friction_is_the_units(scale):
    found = values(run([FRICTION], f"friction,scale={scale}"))
    mean_load_nm = 0.05
    dry_nm = MOTOR.friction_base + MOTOR.load_friction_external * mean_load_nm
    truth_nm = 1.12 * scale * (dry_nm + 0.5 * MOTOR.friction_viscous)
    assert found["friction_0p5_nm"] == pytest.approx(truth_nm, rel=0.1)


def test_a_speed_that_is_not_reached_says_why():
    fast = FRICTION | {"speeds_rad_s": [2, 5], "amplitude_deg": 80}
    weak = quantities(run([fast], "supply,volts=5"))
    assert weak["friction_2_nm"].value > 0
    assert weak["friction_5_nm"].value is None
    assert "reached only 3." in weak["friction_5_nm"].note
    rig = zeroed_pendulum()
    slow = rig.model_copy(
        update={"joints": (rig.joints[0].model_copy(update={"max_speed_rad_s": 3}),)}
    )
    assert "over the rig's speed limit" in quantities(run([fast], rig=slow))["friction_5_nm"].note


@pytest.mark.parametrize("play_deg", [0.2, 2])
def test_backlash_is_the_play_that_was_set(play_deg):
    found = values(run([BALANCE | {"measure": "backlash"}], f"backlash,deg={play_deg}"))
    assert found["backlash_deg"] == pytest.approx(play_deg, abs=0.2)


def test_the_dead_band_grows_with_its_register():
    segment = [BALANCE | {"measure": "dead_band"}]
    usual, wide = (
        values(run(segment, f"register,name=dead_band_cw,value={counts}"))["dead_band_deg"]
        for counts in (1, 9)
    )
    assert wide - usual == pytest.approx(2 * 8 * 360 / 4096, abs=0.15)


def test_stiffness_follows_the_gain_and_the_stated_payload():
    segment = [PASSES | {"measure": "stiffness", "speeds_rad_s": [0.5], "amplitude_deg": 40}]
    laden = zeroed_pendulum().model_copy(update={"payload_kg": 0.3})
    assert values(run(segment))["stiffness_nm_rad"] == pytest.approx(UNIT_STIFFNESS, rel=0.08)
    stiff = values(run(segment, rig=laden, p=32))["stiffness_nm_rad"]
    assert stiff == pytest.approx(2 * UNIT_STIFFNESS, rel=0.08)


def test_inertia_is_the_armature_whichever_model_shadows_it():
    chirp = {"kind": "chirp", "amplitude_deg": 14, "start_hz": 1, "end_hz": 2, "duration_s": 4}
    case = run([chirp | {"measure": "inertia"}])
    assert values(case)["reflected_inertia_kg_m2"] == pytest.approx(MOTOR.armature, rel=0.1)
    (stock,) = measure(case.with_model(load_model("stock")))
    assert stock.quantities == measure(case)[0].quantities
    assert "sts3215-7v4" in stock.notes[0]
    assert "winding" in stock.notes[1]


def test_a_jaw_shows_its_span_when_empty_and_its_force_on_an_object():
    grip = [{"kind": "grip", "speed_deg_s": 90, "dwell_s": 0.4, "repeat": 2}]
    grip[0]["gains"] = [{"torque_limit": 400}]
    case = run(grip, "object,deg=20,at=9.5", rig=load_rig("so101"), rate_hz=25, d=32)
    found = values(case)
    assert found["grip_span_deg"] == pytest.approx((3511 - 2031) * 360 / 4096, abs=0.6)
    assert found["grip_contact_deg"] == pytest.approx(20, abs=0.5)
    assert found["grip_duty_pct"] == pytest.approx(40)
    assert found["grip_force_n"] == pytest.approx(1.91 * 0.4 / 0.97 / 0.08, rel=0.05)
    assert "clamped" not in [event.kind for _, event in case.recording.events]


def test_a_run_that_is_cut_short_gives_no_number():
    case = run([STEPS | {"repeat": 3}], "silent,at=3")
    for each in quantities(case).values():
        assert each.value is None
        assert "valid" in each.note or "the run ended" in each.note


@pytest.mark.parametrize(("lost", "reason"), [(slice(0, None, 4), "are valid"), (slice(5, 14), "")])
def test_lost_samples_give_no_number_rather_than_a_wrong_one(steps, lost, reason):
    recording = steps.recording
    valid, position = recording.valid.copy(), recording.position.copy()
    rows = np.flatnonzero(recording.sweep_tick >= 0)[lost]
    valid[rows], position[rows] = False, np.nan
    holed = dataclasses.replace(recording, valid=valid, position=position)
    found = quantities(dataclasses.replace(steps, recording=holed))
    assert {each.value for each in found.values()} == {None}
    assert all(reason in each.note and each.note for each in found.values())


def test_a_few_lost_replies_and_glitches_change_little(steps):
    found = values(run([STEPS], "lost,rate=0.03", "glitch,rate=0.02"))
    assert found["step_delay_ms"] == pytest.approx(values(steps)["step_delay_ms"], abs=5)
    assert found["step_rise_ms"] == pytest.approx(values(steps)["step_rise_ms"], abs=8)


def test_a_sweep_that_asks_for_nothing_has_no_measurements(steps):
    plain = run([{"kind": "hold", "duration_s": 0.1}])
    foreign = dataclasses.replace(steps.recording, info=None)
    assert measure(plain) == measure(dataclasses.replace(steps, recording=foreign)) == []


def test_results_are_printed_as_virtual_and_fit_in_json(steps, capsys):
    measurements = measure(steps)
    print_measurements(measurements, "virtual", Output())
    shown = capsys.readouterr().out
    assert "Step response (VIRTUAL rig, not hardware)" in shown
    assert all(each.name in shown for each in measurements[0].quantities)
    stored = json.loads(json.dumps(dataclasses.asdict(measurements[0]), allow_nan=False))
    assert stored["curves"][0]["lines"]["pendulum"][1][-1] == pytest.approx(100, abs=5)


def test_the_manual_names_every_quantity_and_measurement(request):
    manual = "".join(map(Path.read_text, request.config.rootpath.glob("docs/reference/*.md")))
    plain = [name for name in QUANTITIES if not name.startswith("friction_")]
    assert [name for name in (*plain, *MEASURABLE) if f"`{name}`" not in manual] == []


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "name"),
    [
        (kind, name)
        for kind in ("pendulum", "so101", "so100")
        for name in shipped_sweeps(load_rig(kind))[len(SHIPPED_SWEEPS) :]
    ],
)
@pytest.mark.parametrize("volts", [5, 12])
def test_every_shipped_measurement_gives_its_figures(kind, name, volts):
    fixtures = {"gripper": ["object,deg=20"], "touch": ["blocked,joint=shoulder_pan,deg=55"]}
    rig, faults = load_rig(kind), [f"supply,volts={volts}", *fixtures.get(name, ())]
    case = simulate_sweep(rig, load_sweep(name, rig), faults)
    assert case.recording.events[-1][1].data["problem"] is None
    found = [each for measurement in measure(case) for each in measurement.quantities]
    assert {each.name for each in found} <= QUANTITIES.keys()
    assert len({(each.name, each.joint) for each in found}) == len(found) > 0
    unreached = ("speed limit", "the servo reached only", "run it empty")
    missing = [each for each in found if each.value is None]
    assert [q for q in missing if not any(each in q.note for each in unreached)] == []
