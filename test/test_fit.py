import json
import math
import re

import numpy as np
import pytest
from simulated_run import Run

from so_bench import api
from so_bench.cli.fit import print_figures
from so_bench.cli.output import Output
from so_bench.fit import fitter, holdout, surface, unknowns
from so_bench.fit.fitter import Recipe
from so_bench.fit.job import fit_model
from so_bench.fit.links import body_terms, body_units
from so_bench.fit.sample import sample
from so_bench.fit.tracks import make_tracks
from so_bench.fit.unknowns import RUNGS, spec_of
from so_bench.model import servo
from so_bench.model.equivalent import linearised, usual_loads_nm
from so_bench.model.parameters import Body, Surface, load_model
from so_bench.model.records import write_parameters
from so_bench.recording.case import Case, CaseMaker, typical_default
from so_bench.recording.importers.samples import from_samples
from so_bench.recording.recording import Recording
from so_bench.replay import replay_case, write_csv
from so_bench.rig.encoder import RAD_PER_COUNT
from so_bench.rig.load import load_rig
from so_bench.state import Event

NOMINAL = load_model("sts3215-7v4")
WORN = NOMINAL.model_copy(
    update={
        "servo": NOMINAL.servo.with_friction_scaled(1.4).model_copy(
            update={"error_gain_ratio": 0.85 * NOMINAL.servo.error_gain_ratio}
        )
    }
)


pytestmark = pytest.mark.xdist_group("fit")


def made_up(model, rig="pendulum", *, seed=0, seconds=6.0, centre=0.0, reach=0.5, gain=16):
    """What `model` does on a random smooth command, read at encoder resolution."""
    names, random = load_rig(rig).joint_names, np.random.default_rng(seed)
    time_s = np.arange(0, seconds, 0.02)
    hertz = random.uniform(0.1, [[0.2], [0.5], [1.2]], (3, len(names)))
    goal = centre + reach * (
        np.sin(math.tau * hertz * time_s[:, None, None]) * [[1], [0.6], [0.2]]
    ).sum(1)
    maker = CaseMaker(rig, supply_v=model.supply_v, gains=(gain, 0, 32))

    def case(position):
        return maker.make(
            from_samples(f"made_{seed}", f"made_{seed}", names, time_s, goal, position)
        )

    truth = replay_case(case(goal.copy()).with_model(model)).shadow_rad
    return case(np.round(truth / RAD_PER_COUNT) * RAD_PER_COUNT)


def fit(cases, validation=(), progress=lambda *_: None, **recipe):
    return fit_model(cases, validation, Recipe(NOMINAL, **recipe), "fitted", progress)


def errors(model):
    return {
        name: each["mae_deg"] for name, each in model.fitted.results["held_out"]["models"].items()
    }


@pytest.fixture(scope="module")
def worn_runs():
    return [made_up(WORN, seed=seed, gain=(8, 16, 32)[seed % 3]) for seed in range(10)]


@pytest.mark.parametrize("rung", ["scales", "m6", "full"])
def test_friction_and_gain_come_back_within_two_per_cent(worn_runs, rung):
    model = fit(worn_runs, rung=rung)
    found = model.fitted.results["against_start"]["pendulum"]
    assert found == pytest.approx({"friction_scale": 1.4, "gain_scale": 0.85}, rel=0.02)
    assert errors(model)["fitted"] < 0.06 < 0.5 < errors(model)["sts3215-7v4"]
    assert model.fitted.results["held_out"]["what"] == "2 of 10 recordings"


def test_the_firmwares_terms_fade_from_a_fit_to_data_without_them(worn_runs):
    counts = [np.ones(len(case.recording), dtype=bool) for case in worn_runs]
    free = fitter.Fitter(worn_runs, counts, Recipe(NOMINAL), lambda *_: None)
    free.run()
    assert free.model().servo.derivative_ratio < 0.1
    assert replay_case(made_up(WORN, seed=30).with_model(free.model())).figures["mae_deg"] < 0.05


def test_intervals_hold_the_truth_and_what_the_data_cannot_show_is_named(worn_runs):
    results = fit(worn_runs, rung="scales").fitted.results
    rig, p = worn_runs[0].rig, results["physical_at"]["p"][0]
    true = linearised(WORN.servo, "bam", p, 7.4, *usual_loads_nm(rig, WORN))
    figures = results["physical"]["pendulum"]
    for name, truth in (("stiffness_nm_rad", true.kp), ("friction_nm", true.friction_nm)):
        assert 0.9 * truth < figures[name]["low"] < truth < figures[name]["high"] < 1.1 * truth
    assert figures["delay_ms"]["low"] is None  # this rung does not fit it
    for name, truth in (("friction_scale", 1.4), ("gain_scale", 0.85)):
        row = results["intervals"]["shared"][name]
        assert 0.9 * truth < row["low"] < truth < row["high"] < 1.1 * truth
    slow = fit([made_up(WORN, reach=0.1, seconds=10)], rung="m1").fitted.results
    assert "steps" in {each["name"]: each["sweep"] for each in slow["unidentified"]}["max_velocity"]


@pytest.mark.parametrize("rung", [name for name in RUNGS if name not in ("full", "scales", "m6")])
def test_every_simpler_rung_fits_and_stays_physical(worn_runs, rung):
    model = fit(worn_runs[1:8:3], [made_up(WORN, seed=20)], rung=rung)
    assert errors(model)["fitted"] < errors(model)["stock"] / 2
    assert model.law == RUNGS[rung][0]
    for name, row in model.fitted.results["intervals"]["shared"].items():
        assert spec_of(name).lowest <= row["low"] <= row["high"] <= spec_of(name).highest


def test_spikes_do_not_move_the_fit():
    cases = [made_up(WORN, seed=seed) for seed in range(4)]
    for case in cases:
        case.recording.position[25::40] += 0.15  # too small for the importer to drop
    found = fit(cases, rung="scales").fitted.results["against_start"]["pendulum"]
    assert found == pytest.approx({"friction_scale": 1.4, "gain_scale": 0.85}, rel=0.02)


def test_a_seed_gives_one_result(worn_runs):
    first, again, other = (fit(worn_runs[:5], rung="m1", seed=seed) for seed in (1, 1, 2))
    assert first == again != other


def test_ctrl_c_keeps_the_best_so_far(worn_runs):
    steps = []

    def interrupt(stage, _share, error_rad):
        steps.append(error_rad)
        if stage == "smooth" and np.isfinite(steps).sum() == 4:
            raise KeyboardInterrupt

    model = fit(worn_runs, progress=interrupt, rung="m1")
    assert model.fitted.results["interrupted"]
    error, before = (
        replay_case(worn_runs[1].with_model(m)).figures["mae_deg"] for m in (model, NOMINAL)
    )
    assert error < before / 2


def recorded(run):
    firsts = {each.first_tick for each in run.segments}
    events = tuple((s.tick, Event("segment", "")) for s in run.states if s.sweep_tick in firsts)
    recording = Recording.from_states(
        run.states,
        run.rig.joint_names,
        "run",
        "run",
        source="virtual",
        info=run.info,
        events=events,
    )
    return Case(recording, run.rig, NOMINAL)


@pytest.mark.slow
def test_a_virtual_rigs_bag_fits_back_to_its_hidden_behaviour():
    faults = ["friction,scale=1.3"]
    train, test = (
        recorded(Run("pendulum", sweep, faults, seed=k, rate_hz=50).start().to_end(200))
        for k, sweep in enumerate(("gate", "quick"))
    )
    masks, what = holdout.hold_out([train.recording], 0)
    assert "sweep segments" in what
    assert set(np.flatnonzero(np.diff(masks[0])) + 1) <= set(train.recording.segment_ticks)
    model = fit([train], [test])
    assert errors(model)["fitted"] < min(0.25, errors(model)["sts3215-7v4"] / 5)
    assert math.degrees(model.servo.backlash) == pytest.approx(0.55, abs=0.3)
    assert model.fitted.source == "virtual"


@pytest.mark.slow
def test_the_identify_sweep_identifies_the_figures_and_their_intervals_hold_the_truth():
    run = Run("so101", "identify").start().to_end(300)
    case = recorded(run)
    start = typical_default([case])
    results = fit_model([case], (), Recipe(start), "fitted", lambda *_: None).fitted.results
    plant, inside = run.servos.mechanics.plant, []
    plant.start_at(np.array([joint.ready_rad for joint in run.rig.joints]))
    for name, record in zip(run.rig.joint_names, plant.bank.servos, strict=True):
        true = linearised(record, "firmware", 16, 7.4, abs(plant.data.qfrc_bias[record.dof]))
        play_deg = np.degrees(np.ptp(plant.model.joint(f"{name}/backlash").range))
        truths = (true.kp, true.friction_nm, 1000 * true.delay_s, play_deg, true.top_speed_rad_s)
        for figure, truth in zip(results["physical"][name].values(), truths, strict=True):
            assert figure["needs"] is None
            inside.append(figure["low"] <= truth <= figure["high"])
    assert sum(inside) >= 24  # of 30; true 90 % intervals fall short of this one time in 40


def test_a_stretch_of_a_track_soon_runs_as_the_whole_does():
    case, record = made_up(WORN), np.zeros(1, servo.SERVO)
    write_parameters(record, [WORN.servo], WORN)
    (track,) = make_tracks(case, "bam", np.ones(len(case.recording), dtype=bool))
    whole, part = (t.simulate(record, np.zeros(2))[:, 0] for t in (track, track.between(100, 200)))
    assert part[25:] == pytest.approx(whole[125:200], abs=RAD_PER_COUNT)


def test_a_sample_is_short_and_stands_for_every_recording_alike():
    cases = [made_up(WORN, seconds=seconds) for seconds in (120, 40)]
    tracks = [make_tracks(c, "bam", np.ones(len(c.recording), dtype=bool))[0] for c in cases]
    tracks[1].duty[:] = 1  # a mark
    some = sample(tracks, 40, np.random.default_rng(0))
    assert 0.02 * len(some.time_s) < 55
    assert some.weight.sum() == pytest.approx(160, rel=0.15)
    assert some.weight[some.duty == 1].sum() == pytest.approx(80, rel=0.15)


def test_a_start_gives_each_joints_prior_its_centre_and_width():
    start = NOMINAL.model_copy(update={"joints": {"elbow_flex": WORN.servo}})
    names = ["friction_base", "friction_base/elbow_flex", "friction_base/wrist_flex", "kt"]
    centres = [unknowns.centre(name, start, "so101") for name in names[:3]]
    assert centres == pytest.approx(NOMINAL.servo.friction_base * np.array([1, 1.4, 1]))
    matrix = unknowns.covariance(names, {"friction_base": spec_of("friction_base").width / 2})
    assert np.diag(matrix)[1:] == pytest.approx([0.25, 0.25, 1])
    assert 0 == matrix[1, 3] < matrix[1, 2] < 0.25


def test_a_fit_that_loses_to_its_start_on_held_out_data_keeps_the_start():
    cases = [made_up(WORN, seed=seed, seconds=3) for seed in range(5)]
    masks, _ = holdout.hold_out([case.recording for case in cases], 0)
    cases = [made_up(NOMINAL) if mask.any() else c for c, mask in zip(cases, masks, strict=True)]
    model = fit(cases)
    assert model.fitted.results["kept_start"]
    assert (model.law, model.servo) == (NOMINAL.law, NOMINAL.servo)
    assert errors(model)["fitted"] == errors(model)["sts3215-7v4"]


def test_the_output_leads_with_the_error_and_names_a_joint_that_does_not_follow(
    cli, data_dir, tmp_path
):
    folder, out = data_dir / "lerobot/v3_stuck_wrist_roll", tmp_path / "fit.json"
    code, text, _ = cli("fit", folder, "--rung", "scales", "--out", out)
    assert code == 0
    assert re.search(r"Estimated from the held-out samples too: .*start model", text)
    assert re.match(r"Held-out error 0\.\d+°, against .* \(without wrist_roll, .*% of their", text)
    assert "Not fitted, for lack of samples that follow a command: wrist_roll." in text
    assert "wrist_roll" not in load_model(str(out)).fitted.results["physical"]


@pytest.mark.slow
def test_validation_gets_the_supply_that_was_estimated_for_the_input(data_dir, tmp_path):
    first, *others = api.read(data_dir / "lerobot/v3_so101")
    names = [f"{name}_{kind}" for kind in ("goal", "position") for name in first.joint_names]
    table, columns = tmp_path / "first.csv", [first.time_s, first.goal, first.position]
    heading = ",".join(["time", *names])
    np.savetxt(table, np.column_stack(columns), delimiter=",", header=heading, comments="")
    fitted = api.fit(others, validate=table, rig="so101", rung="scales")
    assert fitted.mae_deg == pytest.approx(api.replay(table, rig="so101", model=fitted).mae_deg)


def test_the_figures_of_an_arm_fit_80_columns_with_no_word_broken(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    widest = {"value": 22.22, "low": 11.11, "high": 33.33}
    keys = ("stiffness_nm_rad", "delay_ms", "top_speed_rad_s")
    small = {"value": 0.2, "low": 0.1, "high": 0.3}
    figures = dict.fromkeys(keys, widest) | {"friction_nm": small, "backlash_deg": small}
    print_figures({"physical": {"shoulder_lift": figures}}, Output())
    words = capsys.readouterr().out.split()
    assert [words.count(each) for each in ("shoulder_lift", "11.1-33.3", "0.10-0.30")] == [1, 3, 2]


@pytest.mark.parametrize("rig", ["pendulum", "so101"])
def test_a_joint_simulated_alone_agrees_with_the_shadow(rig):
    """The fitter's shortcut, its link terms included, against MuJoCo."""
    body = Body(link_mass={"lower_arm": 1.3}, payload_kg=0.04, zero_rad={"elbow_flex": 0.1})
    if rig == "pendulum":
        body = Body(gyration_m2=0.004, zero_rad={"pendulum": 0.1})
    smooth = NOMINAL.servo.model_copy(
        update={"load_friction_external_stribeck": 0, "read_delay": 0.003}
    )
    model = NOMINAL.model_copy(update={"law": "firmware", "servo": smooth, "body": body})
    case = made_up(model, rig, reach=0.3)
    record, terms = np.zeros(1, servo.SERVO), body_terms(case.rig)
    write_parameters(record, [smooth], model)
    tracks = make_tracks(case, "firmware", np.ones(len(case.recording), dtype=bool))
    with_terms, without = (
        np.degrees(
            [
                np.abs(t.simulate(record, body_units(terms, v))[:, 0] - t.position).mean()
                for t in tracks
            ]
        )
        for v in (body, Body())
    )
    assert with_terms.max() < 0.06
    assert without.max() > 0.2


@pytest.mark.slow
def test_a_surface_that_the_tip_pressed_on_is_found_and_none_is_invented():
    table = Surface(height_m=0.03, stiffness=2000, friction=0.1)
    centre = np.array([0, 0, 0.55, 0, 0, 0.5])
    for truth, expected_m in (
        (NOMINAL.model_copy(update={"body": Body(surface=table)}), 0.03),
        (WORN, None),
    ):
        cases = [
            made_up(truth, "so101", seed=k, seconds=15, centre=centre, reach=0.12) for k in range(3)
        ]
        simulated = [replay_case(case.with_model(NOMINAL)).shadow_rad for case in cases]
        counts = [np.ones(len(case.recording), dtype=bool) for case in cases]
        found, _ = surface.detect(cases, counts, simulated)
        assert (found and found.height_m) == pytest.approx(expected_m, abs=0.008)


def test_a_surface_moves_with_the_joint_zeros_that_the_fit_found_since():
    body = Body(
        zero_rad={"shoulder_lift": -0.12},
        surface=Surface(height_m=0.06, stiffness=500, friction=0.3),
    )
    truth, centre = NOMINAL.model_copy(update={"body": body}), np.array([0, 0, 0.55, 0, 0, 0.5])
    cases = [made_up(truth, "so101", seed=0, seconds=15, centre=centre, reach=0.12)]
    counts = [np.ones(len(cases[0].recording), dtype=bool)]
    free = truth.model_copy(update={"body": body.model_copy(update={"surface": None})})
    simulated = [replay_case(cases[0].with_model(free)).shadow_rad]
    found, touching = surface.detect(cases, counts, simulated)
    assert found.height_m < 0.045
    fitted = truth.model_copy(update={"body": body.model_copy(update={"surface": found})})
    refined = surface.refine(fitted, cases, counts, touching, lambda *_: None)
    assert refined.height_m == pytest.approx(0.06, abs=0.004)


def test_an_arm_gets_a_servo_for_each_joint():
    truth = NOMINAL.model_copy(update={"joints": {"elbow_flex": WORN.servo}})
    cases = [made_up(truth, "so101", seed=k, seconds=8, reach=0.25) for k in range(4)]
    found = fit(cases[:3], cases[3:], rung="scales").fitted.results["against_start"]
    assert found["elbow_flex"]["friction_scale"] == pytest.approx(1.4, rel=0.05)
    assert found["shoulder_lift"]["friction_scale"] == pytest.approx(1, rel=0.05)


def test_rescaling_a_fitted_arm_keeps_the_rest_of_it():
    body = Body(link_mass={"lower_arm": 1.3}, payload_kg=0.05)
    start = NOMINAL.model_copy(
        update={"name": "arm", "joints": {"elbow_flex": WORN.servo}, "body": body}
    )
    cases = [made_up(start, "so101", seed=k, reach=0.25) for k in range(2)]
    model = fit_model(cases[:1], cases[1:], Recipe(start, "scales"), "again", lambda *_: None)
    assert model.body == body
    assert errors(model)["fitted"] < 0.06 < errors(model)["arm-sts3215-7v4"]
    assert model.fitted.results["against_start"]["elbow_flex"]["friction_scale"] == pytest.approx(
        1, abs=0.05
    )


def test_the_command_writes_a_model_that_replay_takes_and_that_knows_its_conditions(
    cli, data_dir, tmp_path
):
    logs, out = sorted((data_dir / "pendulum/train").glob("sin_sin*")), tmp_path / "fit.json"
    code, text, err = cli(
        "fit",
        *logs[:6],
        "--rig",
        "pendulum",
        "--rung",
        "m3",
        "--out",
        out,
        "--json",
        "--validate",
        *logs[6:8],
    )
    result = json.loads(text)
    assert (code, result["held_out"]["what"]) == (0, "2 recordings given to --validate")
    assert "ignored the header's vin" in err
    replayed = json.loads(
        cli("replay", *logs[6:8], "--rig", "pendulum", "--model", out, "--band", "--json")[1]
    )
    assert replayed["mae_deg"] == pytest.approx(result["mae_deg"])
    assert 0.6 < replayed["joints"]["pendulum"]["band_coverage"] <= 1
    assert len(load_model(str(out)).fitted.recordings) == 6
    assert cli("check", out)[0] == 0
    warnings = cli(
        "predict", "--rig", "so101", "--model", out, "--supply", 7.4, "--gains", "99,0,0"
    )[2]
    for words in (
        "V and runs at 7.4 V",
        "on the pendulum and runs on the so101",
        "runs with 99",
    ):
        assert words in warnings


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--rung m7", "unknown rung"),
        ("--without play", "unknown effect"),
        ("--out .", "cannot write"),
        ("--validate {0}", "prove nothing"),
    ],
)
def test_a_mistake_is_told_before_the_fit_starts(cli, tmp_path, options, message):
    log, recording = tmp_path / "log.csv", made_up(NOMINAL).recording
    write_csv(log, recording, recording.position)
    code, _, err = cli(
        "fit", log, "--rig", "pendulum", "--out", tmp_path / "x", *options.format(log).split()
    )
    assert (code, message in err, "fitting" in err) == (2, True, False)
