"""A verdict as JUnit XML: a test case for each check."""

import re
from xml.etree import ElementTree

from so_bench.gate.verdict import Verdict

_NOT_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")
_TAGS = {"fail": "failure", "error": "error"}


def junit_xml(verdict: Verdict) -> str:
    name = f"so_bench gate: {verdict.rig}" + " (virtual)" * (verdict.source == "virtual")
    suites = ElementTree.Element("testsuites")
    suite = _add(suites, "testsuite", name=name)
    properties = _add(suite, "properties")
    for key, value in verdict.facts.items():
        _add(properties, "property", name=key, value=value)
    _add(properties, "property", name="verdict", value=verdict.word)

    is_several = len({check.recording for check in verdict.checks}) > 1
    for check in verdict.checks:
        group = [verdict.source, *[check.recording] * is_several, check.joint or "rig"]
        title = check.label if check.name in ("arrival_mm", "setting", "stop") else check.name
        case = _add(suite, "testcase", classname=".".join(group), name=title)
        if check.status in _TAGS:
            causes = (f"cause: {c.text}" for c in verdict.causes if c.recording == check.recording)
            _add(case, _TAGS[check.status], "\n".join([check.text, *causes]), message=check.text)
        else:
            _add(case, "system-out", f"{check.status}: {check.text}")
    texts = {check.text for check in verdict.checks}
    for number, problem in enumerate(verdict.problems, 1):
        if not any(problem.endswith(text) for text in texts):
            case = _add(suite, "testcase", classname=verdict.source, name=f"could test ({number})")
            _add(case, "error", problem, message=problem)
    for text in verdict.not_tested:
        case = _add(suite, "testcase", classname=verdict.source, name=text.partition(":")[0])
        _add(case, "skipped", message=text)
    _add(suite, "system-out", "\n".join([verdict.headline, *verdict.notes]))

    totals = {
        "tests": "testcase",
        "failures": "*/failure",
        "errors": "*/error",
        "skipped": "*/skipped",
    }
    for key, tag in totals.items():
        for element in (suites, suite):
            element.set(key, str(len(suite.findall(tag))))
    ElementTree.indent(suites)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(suites, "unicode")}\n'


def _add(
    parent: ElementTree.Element, tag: str, text: str = "", /, **attributes: str
) -> ElementTree.Element:
    """ElementTree escapes markup, but would write control characters that no parser takes."""
    clean = {key: _NOT_XML.sub("\ufffd", value) for key, value in attributes.items()}
    element = ElementTree.SubElement(parent, tag, clean)
    element.text = _NOT_XML.sub("\ufffd", text)
    return element
