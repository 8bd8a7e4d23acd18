"""The manual's links lead somewhere, and its commands and files are ones that so_bench takes.

`ros/test_guides.py` runs the guides.
"""

import re
from pathlib import Path

import pytest

from so_bench.cli.main import COMMANDS

ROOT = Path(__file__).parents[1]
PAGES = {
    page: page.read_text(encoding="utf-8")
    for page in (*ROOT.glob("*.md"), *ROOT.glob("docs/*/*.md"))
}
MANUAL = "\n".join(PAGES.values())


def anchors(text):
    headings = re.findall(r"(?m)^#+ (.*)", text)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere():
    broken = []
    for page, text in PAGES.items():
        for name, anchor in re.findall(r"\]\((?!https:)([^#)]*)#?([^)]*)\)", text):
            target = (page.parent / name).resolve() if name else page
            if not target.exists() or (anchor and anchor not in anchors(PAGES[target])):
                broken.append(f"{page.name}: {name}#{anchor}")
    assert broken == []


def test_the_code_names_only_pages_that_exist():
    folders = ("so_bench", "benchmarks", "config", "examples", "resource", "scripts", ".github")
    files = [each for folder in folders for each in (ROOT / folder).rglob("*.*")]
    texts = [
        each.read_bytes() for each in files if each.is_file() and "__pycache__" not in each.parts
    ]
    named = {name.decode() for text in texts for name in re.findall(rb"docs/[\w/-]+\.md", text)}
    assert named
    assert [name for name in named if ROOT / name not in PAGES] == []


@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_is_listed_and_has_the_options_that_the_manual_gives_it(cli, command):
    assert f"`{command}`" in PAGES[ROOT / "docs" / "reference" / "commands.md"]
    uses = re.findall(rf"(?:so-bench |`){command}( [^`\n]*)", MANUAL)
    options = set(re.findall(r"--[\w-]+", cli(command, "--help")[1]))
    assert set(re.findall(r"--[\w-]+", " ".join(uses))) <= options


@pytest.mark.parametrize("text", re.findall(r"(?s)```yaml\n(.*?)```", MANUAL))
def test_the_files_that_it_shows_are_valid(cli, tmp_path, text):
    (tmp_path / "leg.urdf").symlink_to(ROOT / "examples" / "leg" / "leg.urdf")
    (tmp_path / "shown.yaml").write_text(text, encoding="utf-8")
    code, out, err = cli("check", tmp_path / "shown.yaml")
    assert code == 0, out + err
