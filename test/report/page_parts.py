"""Reads a page without a browser, and makes up what goes into one."""

import base64
import gzip
import json
from html.parser import HTMLParser

import numpy as np

HOSTILE = (
    "</script><img src=x onerror=\"window.hacked=1\"><a href='x.html'>a</a><b>&amp;%{x}{{7*7}}<!--"
)


class Parsed(HTMLParser):
    """`text` is what a reader sees, and `timelines` what is plotted."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.timelines, self._parts = [], [], []
        self.feed(html)
        self.text = " ".join(" ".join(self._parts).split())

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        if tag == "article":
            packed = base64.b64decode(dict(attrs)["data-packed"])
            self.timelines.append(json.loads(gzip.decompress(packed)))

    def handle_data(self, data):
        if self.cdata_elem not in ("script", "style") and self.tags[-1:] != ["title"]:
            self._parts.append(data)


def lose(state, joint):
    state.valid[joint] = False
    for signal in (state.position, state.velocity, state.load, state.current, state.voltage):
        signal[joint] = np.nan


def check(status="pass", **changes):
    return {
        "name": "error_rms_deg",
        "label": "RMS error",
        "joint": "pendulum",
        "recording": "bag",
        "status": status,
        "value": 1.25,
        "unit": "°",
        "min": None,
        "max": 0.75,
        "time_s": 0.5,
        "text": "the error is too large",
    } | changes


def verdict(**changes):
    cause = {"kind": "friction", "joint": "pendulum", "size": 1.5, "unit": "×", "explains": 0.9}
    return {
        "gate_format": 1,
        "verdict": "fail",
        "exit_code": 1,
        "marginal": False,
        "headline": "FAIL: One check failed; likeliest cause: Friction is up by half.",
        "source": "virtual",
        "rig": "pendulum",
        "model": "sts3215-7v4",
        "sweep": "gate",
        "limits": None,
        "baseline": "baseline.yaml",
        "inputs": [],
        "arguments": {
            "rig": "pendulum",
            "model": "",
            "calibration": "",
            "supply": None,
            "gains": "",
        },
        "problems": [],
        "checks": [check(label="Peak current"), check("fail")],
        "causes": [cause | {"recording": "bag", "text": "Friction is up by half."}],
        "not_tested": ["a slipped horn"],
        "notes": [],
    } | changes
