"""A reader that leaves, or a signal, costs no result and changes no exit code."""

import contextlib
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from so_bench import results
from so_bench.fit import job
from so_bench.gate import job as gating
from so_bench.gate import result_files
from so_bench.interrupts import ENDING_SIGNALS, Interrupts

ROOT = Path(__file__).parents[1]
BAG = ROOT / "test" / "released" / "1" / "bag"
ENDINGS = [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT]


@pytest.fixture(autouse=True)
def _fatal_signals_fail_the_test(tmp_path, monkeypatch):
    def die(number, _):
        pytest.fail(f"killed by {signal.Signals(number).name}")

    monkeypatch.chdir(tmp_path)
    usual = {each: signal.signal(each, die) for each in {*ENDINGS, *ENDING_SIGNALS}}
    yield
    for number, handler in usual.items():
        signal.signal(number, handler)


@contextlib.contextmanager
def unread(kind):
    reading, writing = os.pipe() if kind == "pipe" else os.openpty()
    os.close(reading)
    yield writing
    os.close(writing)


def so_bench(*arguments, **streams):
    command = [sys.executable, "-P", "-m", "so_bench.cli.main", *map(str, arguments)]
    return subprocess.run(command, check=False, text=True, timeout=200, **streams)


@pytest.mark.parametrize(
    ("kind", "arguments", "code", "file"),
    [
        ("pipe", ("gate", "--bag", BAG, "--out=.", "--junit=/dev/stdout"), 0, "junit.xml"),
        ("terminal", ("gate", "--bag", BAG, "--out=.", "--json"), 0, "gate.json"),
        ("pipe", ("gate", "--bag", "absent", "--out=."), 2, "gate.json"),
        ("pipe", ("baseline", BAG, "--out=baseline.yaml"), 0, "baseline.yaml"),
        ("terminal", ("report", BAG, "--out=page.html"), 0, "page.html"),
        ("pipe", ("replay", "--no-such-option"), 2, "."),
    ],
)
def test_output_that_nobody_reads_changes_nothing(kind, arguments, code, file):
    with unread(kind) as output:
        assert so_bench(*arguments, stdout=output, stderr=output).returncode == code
    assert Path(file).exists()


def test_output_lost_to_a_full_disk_is_named():
    with Path("/dev/full").open("w") as full:
        done = so_bench("--version", stdout=full, stderr=subprocess.PIPE)
    assert done.returncode == 0
    assert done.stderr == "warning: some output is lost: No space left on device\n"


def signalling(monkeypatch, module, name, number):
    usual = getattr(module, name)

    def signalled(*arguments):
        signal.raise_signal(number)
        return usual(*arguments)

    monkeypatch.setattr(module, name, signalled)


@pytest.mark.parametrize("number", ENDINGS)
def test_a_gate_that_is_interrupted_again_and_again_leaves_its_files(cli, monkeypatch, number):
    signalling(monkeypatch, gating, "judge_trial", number)
    signalling(monkeypatch, result_files, "save", number)
    assert cli("gate", "--bag", BAG, "--out=out")[0] == 2
    assert json.loads(Path("out/gate.json").read_text())["error"] == "interrupted"
    assert "interrupted" in Path("out/junit.xml").read_text()


def test_a_signal_after_the_verdict_does_not_change_it(cli, monkeypatch):
    signalling(monkeypatch, result_files, "save", signal.SIGINT)
    assert cli("gate", "--bag", BAG, "--out=out")[0] == 0
    assert len(list(Path("out").iterdir())) == 4


def test_a_gate_under_nohup_outlasts_its_terminal(cli, monkeypatch):
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    signalling(monkeypatch, gating, "judge_trial", signal.SIGHUP)
    assert cli("gate", "--bag", BAG)[0] == 0


def test_a_fit_whose_terminal_closes_keeps_its_model(cli, monkeypatch):
    signalling(monkeypatch, job, "calibrate", signal.SIGHUP)
    signalling(monkeypatch, results, "save", signal.SIGHUP)
    assert cli("fit", BAG, "--rung=scales", "--out=model.json")[0] == 0
    assert json.loads(Path("model.json").read_text())["fitted"]["results"]["interrupted"]


@pytest.mark.parametrize(
    ("names", "count"),
    [("HUP HUP", 1), ("TERM HUP", 1), ("QUIT", 1), ("INT INT", 2), ("HUP INT", 2)],
)
def test_a_hangup_never_counts_as_a_second_interrupt(monkeypatch, names, count):
    interrupts = Interrupts()
    for second, name in enumerate(names.split()):
        monkeypatch.setattr("time.monotonic", lambda now_s=second: now_s)
        signal.raise_signal(signal.Signals[f"SIG{name}"])
    assert interrupts.count == count


def test_the_runners_unit_passes_a_stop_on():
    """Without this variable, run.sh of actions/runner sets no trap."""
    unit = (ROOT / "examples" / "so-bench-runner.service").read_text()
    assert "Environment=RUNNER_MANUALLY_TRAP_SIG=1" in unit.splitlines()
