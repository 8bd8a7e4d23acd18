"""`so-bench history` on the folders that people have."""

import json
import os
import shutil
from pathlib import Path

import pytest
from markdown_it import MarkdownIt
from stored_gates import store, verdict, worn

from so_bench.gate.stamp import utc_text
from so_bench.gate.verdict import Check

RELEASED = Path(__file__).parents[1] / "released"
HOSTILE = "</td><script>x</script> | `a` *b* _c_ [d](e) www.f.com :g: &amp; $h$ \x1b[31m\n# i"
NINE = range(1, 10)


@pytest.fixture
def history(cli, tmp_path):
    def run(folder=tmp_path):
        code, out, _ = cli("history", folder, "--json")
        assert code == 0
        return json.loads(out)

    return run


def named(result):
    return [(each["rig"], each["signal"], each["joint"]) for each in result["trends"]]


def column(result, key):
    return [run[key] for run in result["runs"]]


def test_a_drift_is_named_before_the_gate_fails(cli, history, tmp_path):
    store(tmp_path, map(worn, NINE))
    result = history()
    assert column(result, "verdict") == ["pass"] * 9
    assert named(result) == [("leg", "friction_ratio", "knee")]
    assert result["trends"][0]["runs_left"] == 2
    assert (worn(11).word, worn(12).word) == ("pass", "fail")
    assert "On knee, friction is rising, with about 2 runs left" in cli("history", tmp_path)[1]
    store(tmp_path, map(worn, range(1, 12)))
    assert "friction is rising, and may fail next time" in cli("history", tmp_path)[1]
    store(tmp_path, map(worn, range(1, 15)))
    assert "friction is rising, and has reached its limit" in cli("history", tmp_path)[1]
    assert history()["trends"][0]["runs_left"] == 0


def test_five_runs_are_too_few_and_it_says_so(cli, history, tmp_path):
    store(tmp_path, map(worn, range(1, 6)))
    assert (history()["trends"], history()["rigs"][0]["has_enough_runs"]) == ([], False)
    assert "it takes 6, and this rig has 5" in cli("history", tmp_path)[1]


@pytest.mark.parametrize("name", ["night{}/gate.json", "a/{}/results/gate.json", "Night {}.json"])
def test_gates_without_a_time_are_in_the_order_of_their_names(history, tmp_path, name):
    store(tmp_path, [worn(night, is_old=True) for night in range(1, 12)], name)
    for night in range(1, 12):
        os.utime(tmp_path / name.format(night), (0, 100 - night))
    assert column(history(), "file") == [str(tmp_path / name.format(n)) for n in range(1, 12)]
    assert named(history()) == [("leg", "friction_ratio", "knee")]


def test_a_date_in_the_name_or_every_bags_time_outranks_the_name(history, tmp_path):
    names = ["z_20260101_230000", "y/2026/01/02", "x 2026-01-03T04:05", "a_20260103_050000_1"]
    for name in names:
        store(tmp_path / "dated", [verdict(1, is_old=True)], f"{name}/gate.json")
    assert column(history(tmp_path / "dated"), "name") == names
    for name, released in (("monday", "1"), ("friday", "2")):
        store(tmp_path / "bags", [verdict(1, is_old=True)], f"{name}/gate.json")
        shutil.copytree(RELEASED / released / "bag", tmp_path / "bags" / name / "bag")
    assert column(history(tmp_path / "bags"), "name") == ["monday", "friday"]


def test_the_time_of_a_run_outranks_its_name_and_when_its_bag_was_judged(history, tmp_path):
    gates = [worn(n, recorded=utc_text(1e9 + n), time=utc_text(2e9 - n)) for n in reversed(NINE)]
    store(tmp_path, gates)
    assert column(history(), "name") == [f"night{n}" for n in reversed(NINE)]


def test_old_and_new_gates_make_one_trend(history, tmp_path):
    store(tmp_path / "old", [worn(night, is_old=True) for night in range(1, 5)])
    store(tmp_path / "new", map(worn, range(5, 10)))
    assert named(history()) == [("leg", "friction_ratio", "knee")]


def test_released_gates_are_read(history):
    assert column(history(RELEASED), "verdict") == ["fail", "fail"]
    assert column(history(RELEASED / "2" / "gate.json"), "rig") == ["left arm"]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ({}, {"rig": "arm"}),
        ({}, {"rig_id": "a2"}),
        ({}, {"source": "virtual"}),
        ({"arguments": {"arm": "left"}}, {"arguments": {"arm": "right"}}),
        *(
            [{"rig": "rig", "is_old": True, "arguments": {key: each}} for each in values]
            for key, values in (("rig", ("a/rig.yaml", "b/rig.yaml")), ("calibration", "ab"))
        ),
    ],
)
def test_no_trend_runs_across_rigs(history, tmp_path, one, other):
    store(tmp_path, [worn(night, **(one if night < 5 else other)) for night in NINE])
    result = history()
    assert (sorted(rig["runs"] for rig in result["rigs"]), result["trends"]) == ([4, 5], [])
    assert len(set(column(result, "rig"))) == 2


def test_old_gates_of_two_rigs_of_one_name_are_told_apart_by_their_baselines(history, tmp_path):
    store(tmp_path, [worn(n, is_old=True) for n in NINE], "night{}a/gate.json")
    store(tmp_path, [verdict(n, is_old=True, shift=0.01) for n in NINE], "night{}b/gate.json")
    assert named(history()) == [("leg", "friction_ratio", "knee")]


def test_a_rig_as_it_is_now_comes_before_its_earlier_calibration(history, tmp_path):
    store(tmp_path, [*map(worn, range(1, 13)), verdict(13, rig_id="a2")])
    now, before = history()["rigs"]
    assert (now["rig"], before["rig"]) == ("leg (a2)", "leg (a1)")
    assert "calibrated again" in before["notes"][0]


@pytest.mark.parametrize(
    ("new", "before", "after"),
    [
        ("baseline", {}, {"baseline_id": "b2"}),
        ("baseline", {"is_old": True}, {"is_old": True, "shift": 0.01}),
        ("model", {"model_id": "m1"}, {"model_id": "m2"}),
        ("model", {}, {"model": "stock"}),
        ("sweep", {}, {"sweep": "touch"}),
        (None, {}, {"shift": 0.01, "baseline": "moved.yaml"}),
    ],
)
def test_a_new_baseline_model_or_sweep_starts_trends_again(history, tmp_path, new, before, after):
    store(tmp_path, [worn(night, **(before if night < 8 else after)) for night in NINE])
    result = history()
    assert column(result, "new") == [None] * 7 + [new, None]
    assert len(result["trends"]) == (new is None)


def test_runs_that_are_not_whole_are_listed_but_not_trended(history, tmp_path):
    stopped = verdict(5.5, values={"friction_ratio": 3})
    stopped.checks.append(Check("stop", "", "knee", "bag", "fail", 1, "", None, 0, 1.0, ""))
    unplugged = verdict(6.5, (), problems=["no port"], rig_id=None, baseline_id=None, sweep=None)
    lossy = verdict(7.5, values={"friction_ratio": 0.1}, problems=["lost replies"])
    store(tmp_path / "all", [*map(worn, NINE), stopped, unplugged, lossy, worn(9)])
    (tmp_path / "latest").symlink_to("all/night9")
    (tmp_path / "all" / "loop").symlink_to(tmp_path)
    result = history()
    assert [(rig["runs"], rig["runs_compared"]) for rig in result["rigs"]] == [(13, 9)]
    assert "latest" not in column(result, "name")
    assert result["trends"][0]["runs_left"] == 2


@pytest.mark.parametrize("is_old", [False, True])
def test_what_a_gate_printed_as_json_is_not_a_second_run(history, tmp_path, is_old):
    gates = [worn(night, is_old=is_old) for night in NINE]
    store(tmp_path, gates[:8])
    store(tmp_path, gates, "night{}.json")
    assert column(history(), "name") == [*(f"night{n}" for n in NINE[:8]), "night9.json"]
    assert history()["trends"][0]["runs_left"] == 2


def test_a_bag_judged_again_with_other_limits_is_trended_once(history, tmp_path):
    for name, shift in (("first", 0), ("again", 0.001)):
        store(tmp_path / name, [worn(n, recorded=utc_text(1e9 + n), shift=shift) for n in NINE])
    result = history()
    assert (result["rigs"][0]["runs_compared"], result["trends"][0]["runs_left"]) == (9, 2)


@pytest.mark.parametrize("missing", [None, float("nan")])
def test_a_missing_value_is_not_zero(history, tmp_path, missing):
    store(tmp_path, map(worn, NINE))
    for path in (tmp_path / f"night{night}/gate.json" for night in (2, 5, 9)):
        content = json.loads(path.read_text())
        for check in content["checks"]:
            check["value"] = missing
        path.write_text(json.dumps(content))
    assert history()["trends"][0]["change_per_run"] == pytest.approx(0.022, abs=0.002)


@pytest.mark.parametrize("text", ["", "[]", '{"gate_format": 1', '{"gate_format": 2}'])
def test_an_unreadable_gate_is_named_and_hides_no_other(cli, history, tmp_path, text):
    store(tmp_path, map(worn, NINE))
    (tmp_path / "night4/gate.json").write_text(text)
    (tmp_path / "model.json").write_text("not a gate")
    result = history()
    assert (len(result["runs"]), len(result["trends"]), len(result["unreadable"])) == (8, 1, 1)
    assert "night4/gate.json" in cli("history", tmp_path)[2]
    assert cli("history", tmp_path / "night4")[0] == 2


def test_bad_input_is_refused_and_nothing_is_overwritten(cli, tmp_path):
    assert "found no gate.json" in cli("history", tmp_path)[2]
    code, _, err = cli("history", tmp_path / "absent")
    assert (code, "No such file" in err) == (2, True)
    gate = store(tmp_path, [worn(1)]) / "night1/gate.json"
    assert cli("history", tmp_path, "--out", gate)[0] == 2
    assert json.loads(gate.read_text())["verdict"] == "pass"


def test_users_text_stays_text_in_markdown_and_in_a_terminal(cli, tmp_path):
    gates = [worn(night, joints=(HOSTILE,), rig=HOSTILE, commit="<b>*a*") for night in NINE]
    store(tmp_path, gates, HOSTILE + "{}/gate.json")
    store(tmp_path, [verdict(10, (), rig=HOSTILE, problems=[HOSTILE])], first=10)
    text = cli("history", tmp_path, "--markdown")[1]
    tokens = MarkdownIt("gfm-like", {"linkify": False}).parse(text)
    kinds = {child.type for token in tokens for child in token.children or ()}
    assert kinds == {"text", "strong_open", "strong_close"}
    assert sum(token.type == "strong_open" for each in tokens for token in each.children or ()) == 1
    assert sum(token.type == "heading_open" for token in tokens) == 2
    assert sum(token.type == "td_open" for token in tokens) == 7 + 10 * 5
    (tmp_path / f"{HOSTILE}1/gate.json").write_text("{")
    assert "\x1b" not in "".join(cli("history", tmp_path)[1:])
