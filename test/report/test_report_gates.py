"""`so-bench report` on a folder of gates."""

import json
import shutil
from pathlib import Path

import pytest
from page_parts import HOSTILE, Parsed, verdict

BAG = Path(__file__).parents[1] / "released/1/bag"
VERDICTS = {
    "night1": verdict(),
    "night2": verdict(verdict="error", headline=f"COULD NOT TEST: {HOSTILE}", causes=[]),
    "night3": verdict(verdict="pass", headline="PASS: all 2 checks hold", causes=[]),
}


@pytest.mark.parametrize("bags", [(), ("night1", "night3")])
def test_every_verdict_shows_and_the_worst_come_first(cli, tmp_path, bags):
    gates, page = tmp_path / "gates", tmp_path / "page.html"
    for name, content in VERDICTS.items():
        (gates / name).mkdir(parents=True)
        (gates / name / "gate.json").write_text(json.dumps(content))
    for name in bags:
        shutil.copytree(BAG, gates / name / "bag")
    assert cli("report", gates, "--out", page)[0] == 0
    parsed = Parsed(page.read_text())
    assert "Fail 3 gates: 1 failed, 1 could not test, 1 passed." in parsed.text
    rows = ("Fail night1", "Friction is up", "Could not test night2", HOSTILE, "Pass night3")
    assert sorted(rows, key=parsed.text.index) == list(rows)
    assert len(parsed.timelines) == len(bags)
    if bags:
        assert [mark["tone"] for mark in parsed.timelines[0]["marks"]] == ["fail"]


def test_a_damaged_gate_or_bag_hides_no_other(cli, tmp_path):
    gates = tmp_path / "gates"
    for name in ("good", "cut", "no_bag"):
        shutil.copytree(BAG, gates / name / "bag")
        (gates / name / "gate.json").write_text("{" if name == "cut" else json.dumps(verdict()))
    (gates / "no_bag/bag/bag_0.mcap").unlink()
    code, _, err = cli("report", gates, "--out", tmp_path / "page.html")
    parsed = Parsed((tmp_path / "page.html").read_text())
    assert (code, len(parsed.timelines)) == (0, 2)  # the cut verdict has a whole bag
    for text in (err, parsed.text):
        assert "cut/gate.json" in text
        assert "no plots of" in text
    assert "2 gates: 2 failed" in parsed.text
