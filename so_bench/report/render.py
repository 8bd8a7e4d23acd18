"""A `Page` as one HTML file that asks for nothing else."""

import base64
import functools
import gzip
import json
from dataclasses import asdict
from importlib import resources
from typing import Any

import jinja2

from so_bench import __version__
from so_bench.paths import DATA_DIR
from so_bench.report.blocks import MOST_ROWS, Cell, Chart, Page

_FOLDER = DATA_DIR / "resource" / "report"


def render(page: Page) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_FOLDER),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "kind": lambda block: type(block).__name__,
        "cell": lambda cell: cell if isinstance(cell, Cell) else Cell(cell),
        "packed": _pack_json,
    }
    html = environment.get_template("page.html").render(
        page=page,
        version=__version__,
        most_rows=MOST_ROWS,
        style=(_FOLDER / "report.css").read_text(encoding="utf-8"),
        script=(_FOLDER / "report.js").read_text(encoding="utf-8"),
        plotly=_packed_plotly,
    )
    # A file name need not be valid UTF-8.
    return html.encode("utf-8", "replace").decode("utf-8")


def _pack(content: bytes) -> str:
    """Gzip and base64: a third of the size, and no text in it can end its element."""
    return base64.b64encode(gzip.compress(content, compresslevel=5, mtime=0)).decode("ascii")


def _pack_json(content: Any) -> str:
    plain = asdict(content) if isinstance(content, Chart) else content
    return _pack(json.dumps(plain, allow_nan=False, separators=(",", ":")).encode("ascii"))


@functools.cache
def _packed_plotly() -> str:
    return _pack((resources.files("plotly") / "package_data" / "plotly.min.js").read_bytes())
