"""What the history's page plots."""

import base64
import gzip
import json
import re

from stored_gates import store, verdict, worn


def charts(html):
    packed = re.findall(r'<figure class="chart[^>]*data-packed="([^"]*)"', html)
    return [json.loads(gzip.decompress(base64.b64decode(each))) for each in packed]


def test_each_signal_is_plotted_against_its_limit_with_failures_and_new_baselines(cli, tmp_path):
    repaired = [verdict(night, baseline_id="b2", shift=0.01) for night in (15, 16)]
    store(tmp_path, [*map(worn, range(1, 14)), verdict(14, (), problems=["no port"]), *repaired])
    assert cli("history", tmp_path, "--out", tmp_path / "page.html")[0] == 0
    verdicts, *signals = charts((tmp_path / "page.html").read_text())
    by_name = {line["name"]: line["x"] for line in verdicts["lines"]}
    assert (by_name["Fail"], by_name["Could not test"]) == ([12, 13], [14])
    titles = [chart["title"].split()[0].strip(",") for chart in signals]
    assert titles == ["Friction", "Backlash", "Loop", "Mean", "Heating"] * 2
    low, high, before, after, failed = signals[5]["lines"]
    assert (low["x"], low["y"]) == ([0.5, 16.5], [0.78, 0.78])
    assert (high["x"], high["y"]) == ([0.5, 14.5, 14.5, 16.5], [1.22, 1.22, 1.23, 1.23])
    assert (before["x"], after["x"], failed["x"]) == (list(range(1, 14)), [15, 16], [12, 13])
    assert before["y"][3] == worn(4).checks[5].value
    marks = [(each["x"], each["label"]) for each in signals[5]["markers"]]
    assert marks == [(14.5, "new baseline"), (12, "✕")]


def test_a_drifts_line_goes_on_to_the_limit(cli, tmp_path):
    cli("history", store(tmp_path, map(worn, range(1, 10))), "--out", tmp_path / "page.html")
    first = charts((tmp_path / "page.html").read_text())[0]
    (fitted,) = (line for line in first["lines"] if line["colour"] == "marginal")
    assert (first["title"][:14], int(fitted["x"][-1]), fitted["y"][-1]) == (
        "knee: Friction",
        11,
        1.22,
    )
