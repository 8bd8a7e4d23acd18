"""Servos behind another program's terminal may be real ones."""

import signal
from pathlib import Path

import pytest
from bridge import bridged, instructions
from graph_runs import UNHURRIED, need_ros, read_bag

need_ros()

READS = {0x01, 0x02, 0x82}
RIG = ("--rig=zeroed.yaml", UNHURRIED)


@pytest.fixture
def sent(bench):
    with bridged(bench.serve("zeroed.yaml"), bench.folder / "link") as sent:
        yield sent


def test_nothing_is_written_through_a_bridge_without_a_yes(bench, sent):
    for command in ("sweep", "gate"):
        code, _, err = bench.run(command, *RIG, "--port=link", "--sweep=short.yaml")
        assert (code, "not confirmed" in err) == (2, True), err
    assert sent
    assert set(instructions(sent)) <= READS


@pytest.mark.slow
def test_a_run_through_a_bridge_is_labelled_relayed(bench, sent):
    code, result, err = bench.run(
        "sweep", *RIG, "--port=link", "--sweep=short.yaml", "--yes", "--json"
    )
    assert (code, result["source"]) == (0, "relayed"), err
    assert "virtual" not in (err + result["bag"]).lower()
    assert {state.source for state in read_bag(Path(result["bag"]))["state"]} == {"relayed"}
    assert bench.run("report", result["bag"], "--out=page.html")[0] == 0
    assert "VIRTUAL" not in (bench.folder / "page.html").read_text()


@pytest.mark.slow
def test_the_taps_link_is_not_the_virtual_rig(bench):
    port = bench.serve("zeroed.yaml")
    tap = bench.start("tap", *RIG, "--port", port, "--link=link", "--out=bag")
    next(line for line in tap.stderr if line.startswith("Ready"))
    _, result, _ = bench.run("sweep", *RIG, "--port=link", "--dry-run", "--json")
    assert result["source"] == "relayed"
    tap.send_signal(signal.SIGINT)
    assert bench.finish(tap)[0] == 0


def test_a_supply_that_may_harm_the_servos_is_put_to_the_user(bench):
    port = bench.serve("zeroed.yaml", "supply,volts=11.9", "register,name=max_voltage,value=120")
    with bridged(port, bench.folder / "link") as sent:
        code, _, err = bench.run("run", *RIG, "--port=link")
    question, prompt = err.splitlines()[-3:-1]
    assert (code, "can burn out a 7.4 V one" in question, "Go on?" in prompt) == (2, True, True), (
        err
    )
    assert set(instructions(sent)) <= READS
