"""`so-bench compare`: its figures, what it says differs, and what it lays over what."""

import base64
import gzip
import json
import re
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from made_up_bags import write_bag
from simulated_run import Run

from so_bench import api
from so_bench.compare import job, page
from so_bench.measure.torque import friction_name
from so_bench.model.parameters import load_model
from so_bench.recording.bag import messages, reader

sys.path.append(str(Path(__file__).parents[1] / "report"))
from chromium import Chromium, find_chromium
from page_parts import HOSTILE, Parsed

RELEASED = Path(__file__).parents[1] / "released"
STEPS = {"kind": "steps", "levels_deg": [20, -20], "dwell_s": 0.43}
SINE = {"kind": "ramped_sine", "amplitude_deg": 30, "end_hz": 1, "duration_s": 1.5}
SWEEP = {"name": "short", "segments": [STEPS, SINE]}
SHORT_HOSTILE = "<img src=x>%{x}&amp;"
PENDULUM = ("--rig", "pendulum")


def record(
    path, sweep=SWEEP, faults=(), rig="pendulum", wait_s=0, edit=None, source="virtual", **options
):
    """A virtual bag. `edit` gets the states, and may return others."""
    run, events = Run(rig, sweep, faults, port=None, **{"rate_hz": 25} | options), []
    run.wait(wait_s).machine.activate()
    while not (run.states and run.states[-1].last):
        tick = run.tick().tick
        events += [(tick, each) for each in run.loop.take_events()]
    known = {"calibration": run.loop.guard.joint_map, "arguments": {"fault": list(faults)}}
    info = run.info.model_copy(update=known | {"source": source})
    header, states = messages.Run.of(info), (edit and edit(run.states)) or run.states
    payloads = [
        ("RunInfo", messages.encode_run_info(info, 0)),
        *(("Event", messages.encode_event(e, tick, 0, "", "driver")) for tick, e in events),
        *(("BenchState", messages.encode_state(each, header)) for each in states),
    ]
    return write_bag(path, payloads)


def table(path, rest_s=0.5, hz=0.7, lag_s=0.05, rate_hz=25, duration_s=3.0):
    """A pendulum's log: a rest, and then a growing swing that the joint follows late."""
    time_s = np.arange(round((rest_s + duration_s) * rate_hz)) / rate_hz

    def swing(since_s):
        return 10 * since_s.clip(0) * np.sin(2 * np.pi * hz * since_s)

    path.parent.mkdir(exist_ok=True)
    rows = np.column_stack([time_s, swing(time_s - rest_s), swing(time_s - rest_s - lag_s)])
    np.savetxt(path, rows, "%.5f", ",", header="time,goal_deg,position_deg", comments="")
    return path


@pytest.fixture(scope="module")
def bag(tmp_path_factory):
    return record(tmp_path_factory.mktemp("before") / "bag")


@pytest.fixture
def compare(cli):
    def run(*arguments):
        code, out, err = cli("compare", *arguments, "--json")
        assert code == 0, err
        return json.loads(out)

    return run


def differing(result):
    return {each["name"]: each["values"] for each in result["differences"]}


def charts(path):
    packed = re.findall(r'<figure class="chart[^>]*data-packed="([^"]*)"', path.read_text())
    return [json.loads(gzip.decompress(base64.b64decode(each))) for each in packed]


def test_rows_are_replays_in_the_order_given_and_each_input_is_read_once(
    compare, bag, tmp_path, monkeypatch
):
    table(tmp_path / "logs" / "a.csv"), table(tmp_path / "logs" / "b.csv", hz=1)
    inputs, models = [bag, tmp_path / "logs", bag], ["sts3215-12v", "stock"]
    expected = [
        (str(each), model, api.replay(each, model=model, rig="pendulum").mae_deg)
        for each in inputs
        for model in models
    ]
    reads, read = [], reader.read
    monkeypatch.setattr(reader, "read", lambda path: reads.append(path) or read(path))
    result = compare(*inputs, *PENDULUM, *(f"--model={each}" for each in models))
    assert [(row["input"], row["model"], row["mae_deg"]) for row in result["rows"]] == expected
    assert reads == [bag]
    assert [(each["inputs"], each["mae_deg"]) for each in result["distances"]] == [([0, 2], 0)]
    assert result["source"] == "virtual"


def test_each_input_gets_its_own_default_model_and_that_is_said(compare, bag, tmp_path):
    log = table(tmp_path / "log.csv")
    result = compare(bag, log, *PENDULUM, "--supply=12")
    assert result["rows"][1]["mae_deg"] == api.replay(log, rig="pendulum", supply=12).mae_deg
    assert "sts3215-7v4 for A; sts3215-12v for B" in " ".join(result["warnings"])
    supply = next(each for each in result["differences"] if each["topic"] == "supply")
    assert (supply["values"][1], supply["certain"]) == ("12.0 V (given)", False)


def test_what_is_not_recorded_is_never_the_same(compare, tmp_path):
    log = table(tmp_path / "log.csv")
    result = compare(log, log, *PENDULUM, "--supply=12", "--gains=16,0,32")
    assert not result["differences"]
    for topic in ("gains", "other servo settings", "supply", "calibration", "load"):
        assert topic not in result["same"]
        assert result["not_recorded"][topic] == [0, 1]


def test_a_bag_of_another_drivers_arm_holds_only_assumptions(compare, tmp_path):
    result = compare(*[record(tmp_path / "bag", source="recording")] * 2)
    assert {"gains", "other servo settings", "supply"} <= result["not_recorded"].keys()


def test_models_that_assume_different_supplies_are_warned_of(compare, tmp_path):
    arguments = table(tmp_path / "a.csv"), *PENDULUM, "--model=sts3215-7v4", "--model=sts3215-12v"
    assert "its own nominal voltage" in compare(*arguments)["warnings"][0]
    assert not compare(*arguments, "--supply=7.4")["warnings"]


def test_a_repeat_is_the_same_despite_noise_and_a_longer_approach(compare, bag, tmp_path):
    def add_noise(states):
        for state in states:
            state.supply_v += 0.1 + 0.1 * (state.tick % 2)

    result = compare(bag, record(tmp_path / "bag", seed=5, wait_s=1.3, edit=add_noise))
    assert (result["differences"], result["not_recorded"], result["warnings"]) == ([], {}, [])
    assert {"gains", "supply", "calibration", "sweep"} <= set(result["same"])
    (distance,) = result["distances"]
    assert distance["aligned_by"] == "sweep"
    assert distance["mae_deg"] < 0.2


def test_other_gains_are_said_first_and_are_the_same_motion(cli, compare, bag, tmp_path):
    stiff = record(tmp_path / "bag", SWEEP | {"name": "stiff", "settings": {"p": 64}})
    result = compare(bag, stiff)
    assert differing(result).keys() == {"P"}
    assert differing(result)["P"][1] == "64"
    soft_deg, stiff_deg = (each["tracking"]["mae_deg"] for each in result["inputs"])
    assert stiff_deg < soft_deg
    assert result["distances"][0]["mae_deg"] > 0.3
    text = cli("compare", bag, stiff)[1]
    assert text.index("What differs") < text.index("How far")
    assert f"A: {bag} (VIRTUAL" in text
    assert f"B: {stiff} (VIRTUAL" in text


def test_changes_during_a_run_and_other_registers_are_found(compare, bag, tmp_path):
    def change(states):
        for state in states:
            if state.sweep_tick >= 50:
                state.settings = state.settings._replace(torque_limit=(500,))
                state.supply_v -= 1.5

    fault = "register,name=protection_current,value=123"
    found = differing(compare(bag, record(tmp_path / "bag", faults=[fault], edit=change)))
    assert found["torque_limit"] == ["1000", "1000, 500 from 2.0 s"]
    assert found["protection_current"][1] == "123"
    assert found["Virtual faults (--fault)"] == ["none", fault]
    assert found.keys() & {"Supply", "Supply, lowest second"}


def test_gains_that_a_client_replaced_before_it_moved_are_no_difference(compare, tmp_path):
    def start_from(p):
        def edit(states):
            for state in states:
                state.sweep_tick = -1
            for state in states[:5]:
                state.settings = state.settings._replace(p=(p,))

        return record(tmp_path / str(p), wait_s=0.4, edit=edit)

    assert "gains" in compare(start_from(8), start_from(64))["same"]


@pytest.mark.slow
def test_one_joints_gain_and_calibration_are_named(compare, tmp_path):
    sweep = {"segments": [{"kind": "hold", "duration_s": 0.2}]}
    faults = ["gain,p=24,joint=elbow_flex", "register,name=homing_offset,value=99,joint=wrist_roll"]
    bags = [record(tmp_path / str(k), sweep, each, "so101") for k, each in enumerate(([], faults))]
    result = compare(*bags)
    joints = {each["topic"]: each["joints"] for each in result["differences"]}
    assert (joints["gains"], joints["calibration"]) == (["elbow_flex"], ["wrist_roll"])
    assert not {"gains", "calibration"} & set(result["same"])


@pytest.mark.slow
def test_segments_line_up_at_another_rate(compare, tmp_path):
    """At 25 Hz each of these holds is rounded up by 18 ms, which adds up to 0.2 s."""
    sweep = {"segments": [{"kind": "hold", "duration_s": 0.102}] * 10 + [SINE]}
    slow, fast = (record(tmp_path / str(hz), sweep, rate_hz=hz) for hz in (25, 50))
    result = compare(slow, fast)
    assert (differing(result), result["warnings"]) == ({"Rate": ["25 Hz", "50 Hz"]}, [])
    assert result["distances"][0]["mae_deg"] < 0.6


def test_a_run_that_was_cut_short_is_compared_as_far_as_it_goes(compare, bag, tmp_path):
    def cut(states):
        return states[: [each.sweep_tick for each in states].index(30)]

    result = compare(bag, record(tmp_path / "bag", edit=cut))
    assert result["distances"][0]["mae_deg"] == 0
    assert "overlap for only" in result["warnings"][0]


def test_logs_line_up_by_their_commands_and_a_lag_still_shows(compare, tmp_path):
    first, later = table(tmp_path / "a.csv"), table(tmp_path / "b.csv", rest_s=1.23, rate_hz=40)
    lagging = table(tmp_path / "c.csv", rest_s=1.23, lag_s=0.15)
    same, slower = compare(first, later, lagging, *PENDULUM)["distances"]
    assert (same["aligned_by"], same["inputs"], slower["inputs"]) == ("commands", [0, 1], [0, 2])
    assert same["mae_deg"] < 0.2 < 3 < slower["mae_deg"]


def test_folders_are_paired_by_motion_and_not_by_name(compare, tmp_path):
    for folder, rates_hz in (("x", (0.5, 0.8, 1.1)), ("y", (0.8, 0.5))):
        for k, hz in enumerate(rates_hz):
            table(tmp_path / folder / f"{k}.csv", hz=hz, duration_s=2)
    result = compare(tmp_path / "x", tmp_path / "y", *PENDULUM)
    assert [(each["recordings"], each["mae_deg"]) for each in result["distances"]] == [(2, 0)]
    assert "motion of 1 of A's 3 recordings" in result["warnings"][0]


def test_other_motions_and_rigs_are_never_overlaid(compare, bag, tmp_path):
    other = record(tmp_path / "bag", SWEEP | {"segments": [STEPS, SINE | {"amplitude_deg": 25}]})
    result = compare(bag, other, RELEASED / "2" / "bag", "--out", tmp_path / "page.html")
    assert not result["distances"]
    assert "B is of a different motion" in result["warnings"][0]
    assert "C is of a different kind of rig" in result["warnings"][1]
    for chart in charts(tmp_path / "page.html"):
        assert len({line["name"][0] for line in chart["lines"] if line["name"] != "command"}) == 1
    assert differing(compare(bag, other))["Sweep"] == ["short", "short (not the same)"]


def test_a_log_that_only_rests_matches_no_motion(compare, tmp_path):
    logs = table(tmp_path / "a.csv", rest_s=3), table(tmp_path / "b.csv", hz=0)
    assert not compare(*logs, *PENDULUM)["distances"]


def test_measurements_stand_side_by_side(cli, compare, tmp_path):
    passes = {"kind": "passes", "measure": "friction", "speeds_rad_s": [0.5, 1]}
    sweep = {"segments": [passes | {"amplitude_deg": 30, "pass_s": 1}]}
    worn, new = record(tmp_path / "a", sweep, ["friction,scale=3"]), record(tmp_path / "b", sweep)
    before, after = (each["measurements"] for each in compare(worn, new)["inputs"])
    name = friction_name(0.5)
    assert before[name]["pendulum"] > 1.5 * after[name]["pendulum"]
    assert re.search(r"Friction .* of pendulum.* \* ", cli("compare", worn, new)[1])


def test_a_model_is_flagged_on_its_own_data_and_namesakes_are_told_apart(cli, bag, tmp_path):
    model, digest = load_model("sts3215-7v4"), next(reader.read(bag)).digest
    files = [tmp_path / each / "model.json" for each in ("x", "y")]
    for file, seen in zip(files, ((digest,), ()), strict=True):
        file.parent.mkdir()
        file.write_text(model.model_copy(update={"seen": seen}).model_dump_json())
    _, out, err = cli("compare", bag, "--json", *(f"--model={each}" for each in files))
    assert [row["estimated"] for row in json.loads(out)["rows"]] == [["model"], []]
    assert f"{files[0]} was fitted on A" in err


def test_the_terminal_fits_80_columns_and_shows_names_as_text(cli, bag, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "200")
    names = [f"[bold red]{k}:smile:\x1b[2J" for k in range(6)]
    for name in names:
        shutil.copytree(bag, name)
    code, out, _ = cli("compare", *names, "--model=stock", "--model=sts3215-7v4")
    assert code == 0
    assert "F: [bold red]5:smile:\\x1b[2J" in out
    assert max(len(line) for line in out.splitlines() if "──" in line) <= 80
    assert all(f"{letter} from commands" in out and f"{letter} stock" in out for letter in "ABCDEF")


def test_out_never_replaces_an_input_and_a_bad_input_is_named(cli, tmp_path):
    log = table(tmp_path / "log.html")
    content = log.read_bytes()
    code, _, err = cli("compare", table(tmp_path / "a.csv"), log, *PENDULUM, "--out", log)
    assert (code, log.read_bytes()) == (2, content)
    assert "input" in err
    code, out, _ = cli("compare", log, tmp_path / "gone", *PENDULUM, "--json")
    assert (code, "gone" in json.loads(out)["error"]) == (2, True)


def test_a_long_curve_is_thinned_and_keeps_its_spike(compare, tmp_path, monkeypatch):
    monkeypatch.setattr(page, "_MOST_POINTS", 100)
    rows = np.column_stack([np.arange(1500) / 100, np.zeros(1500), np.arange(1500) == 777])
    header = "time,goal_deg,position_deg"
    np.savetxt(tmp_path / "a.csv", rows * [1, 1, 9], delimiter=",", header=header, comments="")
    compare(tmp_path / "a.csv", *PENDULUM, "--out", tmp_path / "page.html")
    (real,) = [e for e in charts(tmp_path / "page.html")[0]["lines"] if e["name"] == "real"]
    assert (len(real["y"]) <= 100, max(real["y"])) == (True, 9)


def test_every_recording_counts_though_few_are_kept(compare, tmp_path, monkeypatch):
    monkeypatch.setattr(job, "_MOST_TRACKS", 1)
    logs = tmp_path / "logs"
    table(logs / "a.csv"), table(logs / "b.csv", hz=1)
    result = compare(logs, logs, *PENDULUM)
    assert result["rows"][0]["mae_deg"] == api.replay(logs, rig="pendulum").mae_deg
    assert "first 1 of A's 2 recordings" in result["warnings"][0]


@pytest.fixture
def hostile_page(compare, tmp_path):
    """The names of a folder, a sweep and two models are hostile."""
    name = HOSTILE.replace("/", "")
    models = [tmp_path / each for each in (f"{name}.json", SHORT_HOSTILE)]
    for file in models:
        named = load_model("sts3215-7v4").model_copy(update={"name": file.name})
        file.write_text(named.model_dump_json())
    bags = [record(tmp_path / name), record(tmp_path / "b", {"name": HOSTILE, "segments": [SINE]})]
    compare(*bags, bags[0], *(f"--model={e}" for e in models), "--out", tmp_path / "page.html")
    return tmp_path / "page.html"


def test_the_page_keeps_text_as_text(hostile_page):
    parsed = Parsed(hostile_page.read_text())
    assert HOSTILE in parsed.text
    assert "VIRTUAL rig, not hardware" in parsed.text
    assert "img" not in parsed.tags


@pytest.mark.slow
def test_the_page_draws_in_a_browser(hostile_page, tmp_path):
    if not (program := find_chromium()):
        pytest.skip("no Chromium on PATH; install it, or set SO_BENCH_CHROMIUM")
    browser = Chromium(program, tmp_path / "profile")
    try:
        browser.open(hostile_page)
        browser.wait_for("document.body.dataset.drawn")
        legends = "[...document.querySelectorAll('.legendtext')].map((each) => each.textContent)"
        expected = {"A real", "C real", "C − A", "A model 1", f"A {SHORT_HOSTILE}"}
        assert expected <= set(browser.evaluate(legends))
        assert not browser.evaluate("window.hacked || document.querySelector('main img')")
        assert (browser.complaints, len(browser.requests)) == ([], 1)
    finally:
        browser.close()


@pytest.mark.slow
def test_real_pendulum_logs_at_two_gains_pair_up_by_motion_and_load(data_dir, tmp_path):
    for file in (data_dir / "pendulum" / "train").iterdir():
        folder = tmp_path / str(json.loads(gzip.decompress(file.read_bytes()))["kp"])
        folder.mkdir(exist_ok=True)
        shutil.copy(file, folder)
    found = job.compare_inputs([tmp_path / "16", tmp_path / "32"], [], job.RigOptions("pendulum"))
    assert [(each.name, each.values) for each in found.differences] == [("P", ("16", "32"))]
    assert len(found.motions) == 40
    for soft, stiff in found.motions:
        assert soft.track.load == stiff.track.load
        assert soft.track.name.split("_2025")[0] == stiff.track.name.split("_2025")[0]
        assert abs(stiff.time_s[0]) < 0.02  # each log begins with its motion


@pytest.mark.slow
def test_real_arms_differ_in_what_is_only_estimated(compare, data_dir):
    arms = [data_dir / "lerobot" / each for each in ("v3_so101", "v3_stuck_wrist_roll")]
    result = compare(*arms)
    assert [row["mae_deg"] for row in result["rows"]] == [api.replay(e).mae_deg for e in arms]
    assert differing(result)["Supply"] == ["5.0 V (estimated)", "not recorded"]
    assert not any(each["certain"] for each in result["differences"])
    assert not result["distances"]
