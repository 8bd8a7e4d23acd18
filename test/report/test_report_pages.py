"""What the pages say and plot, and the command that writes them."""

import dataclasses
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from made_up import swinging_states
from made_up_bags import made_up_case, run_messages, write_bag
from page_parts import Parsed, check, lose, verdict

from so_bench.errors import BenchError
from so_bench.model.parameters import load_model
from so_bench.paths import DATA_DIR
from so_bench.recording.bag import reader as bag_reader
from so_bench.recording.case import CaseMaker
from so_bench.replay import replay_case
from so_bench.report import measurements, shadowed
from so_bench.report import overview as survey
from so_bench.report.pages import gate_page, recordings_page
from so_bench.report.timeline import Timeline
from so_bench.rig.load import load_rig
from so_bench.state import Event, Level

PENDULUM = load_rig("pendulum")
RELEASED = Path(__file__).parents[1] / "released/1"
TABLE = "time_s,goal_deg,position_deg\n" + "".join(f"{k / 50},{k},{0.8 * k}\n" for k in range(30))


@pytest.fixture(scope="module")
def bag(tmp_path_factory):
    states = swinging_states(PENDULUM, 100)
    lose(states[40], 0)
    return write_bag(tmp_path_factory.mktemp("gate") / "bag", run_messages(PENDULUM, states))


@pytest.fixture
def report(cli, tmp_path):
    def run(*arguments):
        code, out, err = cli("report", *arguments, "--out", tmp_path / "page.html")
        assert (code, out) == (0, ""), err
        return Parsed((tmp_path / "page.html").read_text(encoding="utf-8"))

    return run


def test_a_bags_own_shadow_gives_the_figures_of_a_replay(bag):
    case = CaseMaker().make(next(bag_reader.read(bag)))
    run, replayed = shadowed.shadow(case), replay_case(case, band=True).figures
    (joint,), theirs = run.joints, replayed["joints"]["pendulum"]
    assert run.is_recorded
    assert (
        run.summary.mae_deg,
        run.tool_tip_mae_mm,
        joint.worst_deg,
        joint.band_coverage,
    ) == pytest.approx(
        (
            replayed["mae_deg"],
            replayed["tool_tip_mae_mm"],
            theirs["max_error_deg"],
            theirs["band_coverage"],
        )
    )


def test_the_shadow_is_run_again_when_the_bags_own_does_not_apply(bag, tmp_path):
    case = CaseMaker().make(next(bag_reader.read(bag)))
    recording = case.recording
    half = write_bag(tmp_path / "half", run_messages(PENDULUM, recording.states(), shadowed=50))
    others = [
        case.with_model(load_model("stock")),
        dataclasses.replace(case, rig=PENDULUM.with_pendulum(1.0, 0.1, 0.02)),
        *(
            dataclasses.replace(case, recording=dataclasses.replace(recording, **changes))
            for changes in ({"position": recording.position + 0.03}, {"path": half})
        ),
    ]
    assert [shadowed.shadow(each).is_recorded for each in others] == [False] * 4


def test_a_virtual_bag_says_so_first(report, bag):
    page = report(bag)
    assert page.text.startswith("VIRTUAL rig, not hardware")
    order = ("The shadow is", "Command, real and shadow", "Signals", "Servo settings", "Provenance")
    assert sorted(order, key=page.text.index) == list(order)


def test_what_is_missing_is_a_gap_and_never_a_zero():
    states = swinging_states(PENDULUM, 100)
    states[40].valid[0] = False  # whatever number it holds
    states[60].contact[0] = True
    del states[80:90]
    (timeline,) = Parsed(recordings_page("", [made_up_case(PENDULUM, states)])).timelines
    (joint,) = timeline["joints"]

    def gaps_s(values):
        return [t for t, value in zip(timeline["time"], values, strict=True) if value is None]

    assert gaps_s(joint["real"]) == gaps_s(timeline["signals"][0]["joints"][0]) == [0.4, 0.845]
    assert gaps_s(joint["error"]) == [0, 0.4, 0.6, 0.61, 0.845, 0.9]
    assert [0.395, 0.405] in joint["lost"]
    assert [0.595, 0.615] in joint["unscored"]


def test_a_long_recording_is_bounded_and_keeps_its_spike():
    short, count = made_up_case(PENDULUM), 200_000
    columns = {
        name: np.resize(value, (count, *value.shape[1:]))
        for name, value in vars(short.recording).items()
        if isinstance(value, np.ndarray)
    } | {"tick": np.arange(count), "time_ns": np.arange(count) * 10**7}
    columns["current"][123_456] = 2.5
    case = dataclasses.replace(short, recording=dataclasses.replace(short.recording, **columns))
    run = shadowed.Shadowed(case, columns["goal"], columns["goal"], columns["valid"], None, True)
    timeline = Timeline(run, 5000).as_json()
    current = next(each for each in timeline["signals"] if each["id"] == "current")["joints"][0]
    assert len(timeline["time"]) == len(current) <= 5000
    assert max(current) == 2.5


def test_a_run_that_was_stopped_says_why():
    events = (
        (50, Event("stop", "too hot", Level.ERROR, "pendulum")),
        (99, Event("finished", "over", data={"problem": "pendulum is at 70 °C"})),
    )
    page = Parsed(recordings_page("", [made_up_case(PENDULUM, events=events, source="hardware")]))
    assert page.text.index("Stopped") < page.text.index("70 °C") < page.text.index("Mean error")
    assert "VIRTUAL" not in page.text
    assert [mark["time_s"] for mark in page.timelines[0]["marks"]] == [0.5]


def test_a_table_of_goals_is_counted_and_not_listed():
    case = made_up_case(PENDULUM)
    table = {"kind": "table", "joints": ["pendulum"], "rows": "0 0\n0.5 12.3456\n1 0\n"}
    case.recording.info = case.recording.info.model_copy(update={"sweep": {"segments": [table]}})
    text = Parsed(recordings_page("", [case])).text
    assert '"rows": 3' in text
    assert "12.3456" not in text


def test_a_measurement_that_fails_costs_only_itself(monkeypatch):
    def refuse(_):
        raise BenchError("the sweep is unknown")

    monkeypatch.setattr(measurements, "measure", refuse)
    page = Parsed(recordings_page("", [made_up_case(PENDULUM)]))
    assert "None could be taken: the sweep is unknown" in page.text
    assert len(page.timelines) == 1


def test_a_single_invalid_sample_still_makes_a_page():
    (state,) = swinging_states(PENDULUM, 1)
    lose(state, 0)
    page = Parsed(recordings_page("", [made_up_case(PENDULUM, [state])]))
    assert "No sample could be scored" in page.text


def test_a_folder_lists_all_and_plots_the_worst(report, tmp_path, monkeypatch):
    monkeypatch.setattr(survey, "MOST_DETAILED", 2)
    (tmp_path / "logs").mkdir()
    for name, slope in (("good", "0.8"), ("bad", "-3"), ("poor", "0")):
        rows = "".join(f"{k / 50},{k},{float(slope) * k}\n" for k in range(30))
        (tmp_path / f"logs/{name}.csv").write_text(f"time_s,goal_deg,position_deg\n{rows}")
    page = report(tmp_path / "logs", "--rig", "pendulum", "--supply", 12, "--gains", "32,0,0")
    assert page.text.index("bad") < page.text.index("poor") < page.text.index("good")
    assert len(page.timelines) == 2
    assert "assumed the model sts3215-12v" in page.text
    assert "P 32 I 0 D 0" in page.text


def test_a_fit_shows_its_errors_and_intervals(report, tmp_path):
    page = report(shutil.copy(RELEASED / "model.json", tmp_path / "named.otherwise"))
    assert page.text.startswith("VIRTUAL")
    assert "0.11° off on data it did not fit" in page.text
    assert "kt N m/A 1.26 0.968 to 1.63" in page.text


def test_a_model_without_results_claims_none(report, tmp_path):
    model = json.loads((RELEASED / "model.json").read_text())
    model["fitted"]["results"] = {"interrupted": True}
    (tmp_path / "cut.json").write_text(json.dumps(model))
    assert "interrupted" in report(tmp_path / "cut.json").text
    assert "not made by so-bench fit" in report(DATA_DIR / "config/models/stock.json").text


def test_a_moved_gate_shows_verdict_then_cause_and_marks_its_failure(report, bag, tmp_path):
    shutil.copytree(bag, tmp_path / "moved/bag")
    content = verdict(inputs=["/gone/bag"])
    content["arguments"] |= {"rig": "/gone/rig.yaml", "model": "/gone/model.json"}
    (tmp_path / "moved/gate.json").write_text(json.dumps(content))
    for given in ("moved", "moved/gate.json"):
        page = report(tmp_path / given)
        order = (
            *("VIRTUAL", "Fail One check failed Likeliest cause: Friction is up by half."),
            *("fail RMS error pendulum 1.25° ≤ 0.75° 0.50 s", "1 passed", "Peak current"),
            *("a slipped horn", "Command, real and shadow"),
        )
        assert sorted(order, key=page.text.index) == list(order)
        (mark,) = page.timelines[0]["marks"]
        assert (mark["time_s"], mark["joint"], mark["tone"]) == (0.5, "pendulum", "fail")


def test_a_gate_whose_recordings_are_gone_keeps_its_verdict(report, tmp_path):
    (tmp_path / "gate.json").write_text(json.dumps(verdict(inputs=[str(tmp_path / "gone")])))
    page = report(tmp_path / "gate.json")
    assert "One check failed" in page.text
    assert "no plots" in page.text


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"verdict": "error", "problems": ["the port is busy"]}, "Could not test"),
        ({"verdict": "pass", "marginal": True, "checks": [check("marginal")]}, "Marginal pass"),
        ({"checks": [check("fail", value=0.75004)]}, "0.75004° ≤ 0.75°"),
        ({"checks": [check("error", value=float("nan"), time_s=None)]}, "error RMS error"),
    ],
)
def test_a_gate_without_cases_is_a_small_page(changes, words):
    html = gate_page(verdict(**changes), [])
    assert all(each in Parsed(html).text for each in (words, *changes.get("problems", ())))
    assert len(html) < 30_000


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("nowhere --out a.html", "no such file"),
        ("log.csv --out a.html", "give --rig"),
        ("log.csv --rig pendulum --gains 1 --out a.html", "P,I,D"),
        ("log.csv --rig pendulum --out log.csv", "part of the input"),
        ("log.csv --rig pendulum --out link.html", "part of the input"),
        (". --rig pendulum --out log.csv", "part of the input"),
        ("log.csv --rig pendulum --out newer.json", "is not a page"),
        ("log.csv --rig pendulum --out .", "cannot write"),
        ("log.csv --rig pendulum --out log.csv/a.html", "cannot write"),
        ("newer.json --out a.html", "upgrade so_bench"),
        ("odd.json --out a.html", "checks[0].status"),
        ("cut.json --out a.html", "not valid JSON"),
    ],
)
def test_a_mistake_gets_one_message_and_changes_nothing(
    cli, tmp_path, monkeypatch, arguments, message
):
    monkeypatch.chdir(tmp_path)
    files = {
        "log.csv": TABLE,
        "newer.json": json.dumps(verdict(gate_format=2)),
        "odd.json": json.dumps(verdict(checks=[check("fine")])),
        "cut.json": json.dumps(verdict())[:99],
    }
    for name, text in files.items():
        Path(name).write_text(text)
    Path("link.html").symlink_to("log.csv")
    code, out, err = cli("report", *arguments.split())
    assert (code, out, len(err.splitlines())) == (2, "", 1)
    assert message in err
    assert {f.name: f.read_text() for f in tmp_path.iterdir()} == files | {"link.html": TABLE}
