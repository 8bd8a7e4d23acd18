"""The pages in headless Chromium."""

import json
from dataclasses import replace
from pathlib import Path

import pytest
from chromium import Chromium, find_chromium
from made_up import swinging_states
from made_up_bags import made_up_case, run_info
from page_parts import HOSTILE, check, lose, verdict

from so_bench.history.history import read_history
from so_bench.history.page import history_page
from so_bench.measure.results import Curve, Measurement, Quantity
from so_bench.model.parameters import ServoModel
from so_bench.report import measurements
from so_bench.report.blocks import Chart, Line, Marker, Page, Section
from so_bench.report.pages import gate_page, model_page
from so_bench.report.render import render
from so_bench.rig.load import load_rig
from so_bench.rig.rig import Rig
from so_bench.state import Event, Level

QUOTED = json.dumps(HOSTILE)
PLOTS = "[...document.querySelectorAll('.run:not([hidden]) :is(.joints, .signals) .plot')]"
RANGES = f"[...new Set({PLOTS}.map((plot) => plot.layout.xaxis.range.join()))]"


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    if not (program := find_chromium()):
        pytest.skip("no Chromium on PATH; install it, or set SO_BENCH_CHROMIUM")
    chromium = Chromium(program, tmp_path_factory.mktemp("profile"))
    yield chromium
    chromium.close()


def hostile_gate_page():
    """Every text that a user can choose is HOSTILE."""
    plain = load_rig("pendulum")
    content = json.loads(plain.model_dump_json().replace('"pendulum"', QUOTED))
    content |= {"kind": "pendulum", "family": "pendulum", "pendulum": content.pop(HOSTILE)}
    rig = Rig.model_validate(content)
    states = swinging_states(rig, 600)
    for state in states[200:220]:
        lose(state, 0)
    events = ((0, Event("segment", HOSTILE)), (9, Event(HOSTILE, HOSTILE, Level.WARNING, HOSTILE)))
    info = run_info(rig, arguments={HOSTILE: HOSTILE}, sweep={"name": HOSTILE})
    cases = [
        made_up_case(rig, states, HOSTILE, events=events, notes=[HOSTILE], info=info),
        made_up_case(rig, name="other"),
    ]
    texts = dict.fromkeys(("joint", "recording", "text", "unit"), HOSTILE)
    content = verdict(
        **dict.fromkeys(("headline", "rig", "model", "sweep", "limits", "baseline"), HOSTILE),
        **{key: [HOSTILE] for key in ("inputs", "problems", "not_tested", "notes")},
        checks=[check("fail", label=HOSTILE, time_s=3.0, **texts)],
        causes=[{"kind": HOSTILE, **texts}],
    )
    curve = Curve(HOSTILE, HOSTILE, HOSTILE, {HOSTILE: ([1, 2, 3], [1, float("nan"), 2])}, True)
    quantity = Quantity(HOSTILE, HOSTILE, 1.0, 1.0, HOSTILE)
    found = [Measurement(HOSTILE, HOSTILE, (quantity,), (curve,), (HOSTILE,))]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(measurements, "measure", lambda _: found)
        return gate_page(content, cases)


def show(browser, path, html):
    path.write_text(html, encoding="utf-8")
    browser.open(path)
    browser.wait_for("document.body.dataset.drawn")


def assert_harmless(browser, path):
    assert browser.requests == [path.as_uri()]
    assert browser.complaints == []
    assert browser.evaluate("window.hacked") is None
    assert (
        browser.evaluate("document.querySelectorAll('img, svg a, a:not([data-run])').length") == 0
    )


def texts(browser, selector):
    return browser.evaluate(
        f"[...document.querySelectorAll({selector!r})].map((each) => each.textContent)"
    )


def centre(browser, selector):
    return browser.evaluate(
        f"""(() => {{
            const element = document.querySelector({selector!r});
            element.scrollIntoView({{block: "center"}});
            const box = element.getBoundingClientRect();
            return [box.x + box.width / 2, box.y + box.height / 2];
        }})()"""
    )


def test_a_gates_page_is_drawn_offline_and_users_text_stays_text(browser, tmp_path):
    show(browser, tmp_path / "gate.html", hostile_gate_page())
    lines = browser.evaluate(f"{PLOTS}.map((plot) => plot.querySelectorAll('.js-line').length)")
    assert len(lines) == 10
    assert min(lines) >= 1
    assert lines[0] == 4  # command, shadow, and real on either side of its gap
    assert texts(browser, "h1") == [f"Fail {HOSTILE}"]
    assert texts(browser, ".chart :is(.legendtext, .xtitle, .ytitle)") == [HOSTILE] * 3
    for selector in (".joints .plot", ".signals .plot", ".joints .annotation"):
        browser.mouse("mouseMoved", *centre(browser, selector))
        layer = (
            f"document.querySelector({selector!r}).closest('.plot').querySelector('.hoverlayer')"
        )
        browser.wait_for(f"{layer}.textContent.includes({QUOTED})")

    browser.evaluate("document.querySelector('a[data-time]').click()")
    browser.wait_for(f"{RANGES}.join() === '1,5'")
    assert_harmless(browser, tmp_path / "gate.html")


@pytest.mark.slow
def test_dragging_zooms_every_plot_and_another_recording_can_be_chosen(browser, tmp_path):
    show(browser, tmp_path / "gate.html", hostile_gate_page())
    x, y = centre(browser, ".joints .plot")
    for kind, shift in (
        ("mousePressed", 0),
        ("mouseMoved", 50),
        ("mouseMoved", 99),
        ("mouseReleased", 99),
    ):
        browser.mouse(kind, x + shift, y, button="left", clickCount=1)
    browser.wait_for(f"{RANGES}.length === 1 && {RANGES}[0] !== '0,5.99'")
    for kind, count in [(kind, n) for n in (1, 2) for kind in ("mousePressed", "mouseReleased")]:
        browser.mouse(kind, x, y, button="left", clickCount=count)
    browser.wait_for(f"{RANGES}.join() === '0,5.99'")
    browser.evaluate("document.querySelector('.runs a:last-child').click()")
    browser.wait_for(f"{PLOTS}.every((plot) => plot.layout) && {RANGES}.join() === '0,0.99'")
    assert_harmless(browser, tmp_path / "gate.html")


@pytest.mark.slow
def test_a_fits_page_is_drawn_offline_and_users_text_stays_text(browser, tmp_path):
    text = (Path(__file__).parents[1] / "released/1/model.json").read_text()
    for name in ("pendulum", "sts3215-7v4", "model.json"):
        text = text.replace(f'"{name}"', QUOTED)
    show(browser, tmp_path / "fit.html", model_page(ServoModel.model_validate_json(text), ""))
    assert texts(browser, ".bartext") == ["0.11", "3.46", "1.34"]
    assert texts(browser, ".legendtext") == ["fitted", "stock", HOSTILE]
    assert texts(browser, ".xtick") == [HOSTILE]
    assert_harmless(browser, tmp_path / "fit.html")


@pytest.mark.slow
def test_charts_of_a_group_zoom_together_and_their_text_stays_text(browser, tmp_path):
    line = Line(HOSTILE, [0, 5, 10], [0, 1, 2], "fail", "dash", hover=[f"first\n{HOSTILE}"] * 3)
    chart = Chart(HOSTILE, "", "", [line], markers=[Marker(2, HOSTILE, HOSTILE)], legend=False)
    charts = [replace(chart, zoom_group=group, width="full") for group in ("a", "a", "")]
    page = Page("", "", "", "", before=[Section("Charts", [charts])])
    show(browser, tmp_path / "charts.html", render(page))
    assert texts(browser, ".annotation-text") == [HOSTILE] * 3
    hovered = "document.querySelector('.hoverlayer').textContent"
    for selector, text in ((".point:nth-child(2)", f"first{HOSTILE}"), (".annotation", HOSTILE)):
        browser.mouse("mouseMoved", *centre(browser, selector))
        browser.wait_for(f"{hovered} === {json.dumps(text)}")

    x, y = centre(browser, ".plot")
    for kind, shift in (("mousePressed", 0), ("mouseMoved", 99), ("mouseReleased", 99)):
        browser.mouse(kind, x + shift, y, button="left", clickCount=1)
    zoomed = "[...document.querySelectorAll('.plot')].map((p) => p.layout.xaxis.range[0] > 1)"
    browser.wait_for(f"{zoomed}.join() === 'true,true,false'")
    for kind, count in [(kind, n) for n in (1, 2) for kind in ("mousePressed", "mouseReleased")]:
        browser.mouse(kind, x, y, button="left", clickCount=count)
    browser.wait_for(f"{zoomed}.join() === 'false,false,false'")
    assert_harmless(browser, tmp_path / "charts.html")


@pytest.mark.slow
def test_a_history_is_drawn_offline_and_users_text_stays_text(browser, tmp_path):
    name = HOSTILE.replace("/", "")
    for night in range(1, 8):
        failing = check("fail", value=night, **dict.fromkeys(("joint", "label", "unit"), HOSTILE))
        content = verdict(rig=HOSTILE, commit=HOSTILE, checks=[failing])
        (tmp_path / f"{name}{night}.json").write_text(json.dumps(content))
    show(browser, tmp_path / "history.html", history_page(read_history(tmp_path)))
    assert texts(browser, "h2") == ["What drifts", "Verdicts", f"Joint {HOSTILE}"]
    assert texts(browser, ".cause")[0].startswith(f"On {HOSTILE}, {HOSTILE} is rising")
    browser.mouse("mouseMoved", *centre(browser, ".point:nth-child(4)"))
    hovered = "document.querySelector('.hoverlayer').textContent"
    browser.wait_for(f"{hovered}.includes({json.dumps(f'{HOSTILE}Run 4: {name}4.json')})")
    assert_harmless(browser, tmp_path / "history.html")
