"""`gate --bag` and `baseline` as a user runs them, and the files that they read and write."""

import contextlib
import io
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from so_bench import run_bus
from so_bench.bus.source import claim_as_virtual
from so_bench.cli import gate as gate_command
from so_bench.errors import BenchError, FileError
from so_bench.gate.junit import junit_xml
from so_bench.gate.limits import load_limits
from so_bench.gate.live import locked
from so_bench.gate.summary import summary_markdown
from so_bench.gate.verdict import Cause, Check, Verdict
from so_bench.rig.load import load_rig
from so_bench.virtual.simulated import simulated_bus

BAG = Path(__file__).parents[1] / "released" / "1" / "bag"
HOSTILE = "</td><script>x</script> ]]> | `a` *b* _c_ [d](e) www.f.com :g: &amp; $h$ \x07\n# i"


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def limits(text):
    Path("limits.yaml").write_text(text)
    return Path("limits.yaml")


def test_a_failure_is_in_every_output_and_each_says_virtual(cli):
    strict = limits("all_joints: {error_peak_deg: 0.01}")
    arguments = ("--limits", strict, "--out", "out", "--junit", "ci/junit.xml", "--json")
    code, out, err = cli("gate", "--bag", BAG, *arguments)
    result = json.loads(out)
    (failed,) = (check for check in result["checks"] if check["status"] == "fail")
    assert (code, result["verdict"], result["source"]) == (1, "fail", "virtual")
    assert (failed["joint"], failed["limit"]) == ("pendulum", 0.01)
    assert {"kind", "joint"} <= result["causes"][0].keys()
    assert json.loads(Path("out/gate.json").read_text())["checks"] == result["checks"]
    suite = ElementTree.parse("ci/junit.xml").find("testsuite")
    assert (suite.get("failures"), suite.get("errors")) == ("1", "0")
    assert suite.find("*/failure").get("message") == failed["text"]
    files = [path.read_text() for path in Path("out").iterdir()]
    assert len(files) == 4
    assert all("VIRTUAL" in text for text in (err, *files))


@pytest.mark.parametrize("name", ["baseline.yaml", "baseline.json"])
def test_a_baseline_passes_its_own_run_and_not_under_another_model(cli, name):
    code, out, err = cli("baseline", BAG, "--out", name)
    assert code == 0
    assert "smallest faults" in out
    assert "give 3 or more" in err
    assert cli("check", name)[0] == 0
    assert cli("gate", "--bag", BAG, "--baseline", name)[0] == 0
    code, _, err = cli("gate", "--bag", BAG, "--baseline", name, "--model", "stock")
    assert (code, "another model" in err) == (2, True)
    assert "give it as --baseline" in cli("gate", "--bag", BAG, "--limits", name)[2]


def test_a_baseline_replaces_no_other_file(cli):
    other = limits("rig: {late_percent: 1}")
    assert cli("baseline", BAG, "--out", other)[0] == 2
    assert other.read_text() == "rig: {late_percent: 1}"


def test_a_bag_is_judged_without_ros():
    program = (
        "import sys; sys.modules['rclpy'] = sys.modules['so_bench.msg'] = None\n"
        "from so_bench.cli.main import main; main()"
    )
    command = [sys.executable, "-P", "-c", program, "gate", "--bag", BAG]
    assert "PASS" in subprocess.run(command, check=True, capture_output=True, text=True).stdout


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--rig", "so101"], "give --port DEV"),
        (["--virtual"], "give --rig"),
        (["--bag", "absent"], "no such file"),
        (["--bag", BAG, "--fault", "payload,kg=1"], "leave out --fault"),
        (["--bag", BAG, "--baseline", BAG / "metadata.yaml"], "is no baseline"),
        (["--rig", "so101", "--virtual", "--sweep", "identify"], "may take 60"),
        (["--rig", "so101", "--virtual", "--port", os.devnull], "is no virtual rig"),
    ],
)
def test_bad_input_could_not_test_and_says_so_in_junit(cli, arguments, said):
    code, out, err = cli("gate", *arguments, "--junit", "junit.xml", "--json")
    assert (code, json.loads(out)["verdict"]) == (2, "error")
    assert said in err
    assert said in ElementTree.parse("junit.xml").find("*/*/error").text


def test_only_the_virtual_rig_is_virtual_and_it_is_not_hardware(cli):
    ends = os.openpty()
    Path("port").symlink_to(os.ttyname(ends[1]))
    gate = ("gate", "--rig", "so101", "--port", "port", "--yes")
    with claim_as_virtual("port"):
        as_hardware = cli(*gate)
    as_virtual = cli(*gate, "--virtual")
    for end in ends:
        os.close(end)
    assert (as_hardware[0], "add --virtual" in as_hardware[2]) == (2, True)
    assert (as_virtual[0], "is no virtual rig" in as_virtual[2]) == (2, True)


@pytest.mark.parametrize(("answer", "moves"), [("y\n", True), ("\n", False)])
def test_hardware_is_surveyed_once_and_moves_only_after_a_yes(cli, monkeypatch, answer, moves):
    opened, started = [], []

    def bus(*_):
        opened.append(simulated_bus(load_rig("pendulum")).bus)
        return opened[-1]

    monkeypatch.setattr(run_bus.Bus, "source", "hardware")
    monkeypatch.setattr(run_bus, "Bus", bus)
    monkeypatch.setattr(gate_command, "check_runnable", lambda _: None)
    monkeypatch.setattr("so_bench.gate.live.locked", contextlib.nullcontext)
    monkeypatch.setattr(gate_command, "supervise", lambda *_: started.append(True) or (0, {}))
    monkeypatch.setattr("sys.stdin", io.StringIO(answer))
    _, _, err = cli("gate", "--rig", "pendulum", "--port", "port")
    assert "The pendulum on port is about to MOVE" in err
    assert (len(opened), bool(started), "not confirmed" in err) == (1, moves, not moves)


def test_an_earlier_gates_folder_is_left_alone(cli):
    shutil.copytree(BAG, "out/bag")
    Path("out/gate.json").write_text("earlier")
    assert cli("gate", "--rig", "pendulum", "--virtual", "--out", "out")[0] == 2
    assert cli("gate", "--bag", "out/bag", "--out", "out")[0] == 2
    assert cli("gate", "--bag", "out/bag", "--junit", "out/gate.json")[0] == 2
    assert Path("out/gate.json").read_text() == "earlier"


def test_a_result_that_cannot_be_written_is_no_pass(cli):
    Path("file").touch()
    assert cli("gate", "--bag", BAG, "--out", "out", "--junit", "file/junit.xml")[0] == 2
    assert json.loads(Path("out/gate.json").read_text())["verdict"] == "error"


def test_a_crash_does_not_blame_the_rig(cli, monkeypatch):
    monkeypatch.setattr("so_bench.gate.job.judge_trial", lambda *_: 1 / 0)
    assert cli("gate", "--bag", BAG)[0] == 2


def test_a_rig_is_locked_under_any_of_its_names():
    Path("alias").symlink_to("port")
    with locked("port"), pytest.raises(BenchError, match="another gate"), locked("alias"):
        pass
    with locked("alias"):
        pass


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("all_joints: {error_mean_rad: 1}", "did you mean 'error_mean_deg'"),
        ("all_joints: {supply_v: 7}", "belongs under rig"),
        ("all_joints: {error_mean_deg: 1,5}", "decimal point"),
        ("all_joints: {error_mean_deg: true}", "expected a number"),
        ("all_joints: {error_mean_deg: .nan}", "finite"),
        ("rig: {supply_v: {min: 8, max: 7}}", "must rise"),
        ("rig: {supply_v: {}}", "give a number"),
        ("format: 1", "sets no limit"),
        ("format: 2", "upgrade so_bench"),
    ],
)
def test_a_bad_limits_file_is_named(text, said):
    with pytest.raises(FileError, match=said):
        load_limits(limits(text))


def test_limits_may_be_spelt_as_people_type_them(cli):
    clean = load_limits(limits("joints: {elbow_flex: {error_mean_deg: 0.5}}"))
    assert load_limits(limits("Joints: {Elbow_Flex: {ERROR_MEAN_DEG: {Max: 5e-1}}}")) == clean
    assert "gate limits" in cli("check", "limits.yaml")[1]
    assert cli("check", "limits.yaml", "--rig", "pendulum")[0] == 1


def test_users_text_stays_text_in_xml_and_markdown():
    check = Check("arrival_mm", HOSTILE, HOSTILE, HOSTILE, "fail", 2, "mm", None, 1, 0.5, HOSTILE)
    cause = Cause("unknown", HOSTILE, None, "", None, HOSTILE, HOSTILE)
    verdict = Verdict([check], [cause], notes=[HOSTILE, "- a", "1. b"], rig=HOSTILE, model=HOSTILE)
    failure = ElementTree.fromstring(junit_xml(verdict)).find("*/*/failure")
    assert failure.get("message") == HOSTILE.replace("\x07", "\ufffd")
    tokens = MarkdownIt("commonmark").enable("table").parse(summary_markdown(verdict))
    inline = [child for token in tokens for child in token.children or ()]
    assert {child.type for child in inline} == {"text"}
    assert sum(token.type == "bullet_list_open" for token in tokens) == 2
    as_written = HOSTILE.replace("\x07\n", "  ")
    assert sum(child.content == as_written for child in inline) == 6
