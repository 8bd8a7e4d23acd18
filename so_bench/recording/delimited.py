"""Text tables as spreadsheets and scripts write them: any separator, title rows, decimal commas."""

import csv
import itertools
import math
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Self

from so_bench.errors import FileError
from so_bench.files import MAX_LOG_BYTES, read_text
from so_bench.recording.samples import MAX_SAMPLES

MAX_TITLE_LINES = 100
MAX_LINE_CHARACTERS = 2**16

_SEPARATORS = (",", ";", "\t", "|", " ")
_NUMBER = re.compile(r"[-+]?[\d.,]+([eE][-+]?\d+)?")
_MISSING = frozenset(("", "-", "na", "n/a", "#n/a", "null", "none", "\\n"))


class Table:
    """A table's headings, and a reader of its rows that knows which line it is on."""

    def __init__(self, path: Path, separator: str, title: list[str], headings: list[str]) -> None:
        self.path = path
        self.title = title
        self.headings = headings
        self._separator = separator
        self._line = len(title) + 1
        self._first_with_mark: dict[str, str] = {}

    @classmethod
    def find(cls, path: Path, is_heading: Callable[[list[str]], bool]) -> Self | None:
        """The table under the first row that `is_heading`. Only the file's start is read."""
        head = read_text(path, MAX_LINE_CHARACTERS, head=True)
        if re.match(r"\s*(//.*\n\s*)*[{<]", head):  # JSON or XML, which have commas and words too
            return None
        lines = head.split("\n")
        for index, line in enumerate(lines[: MAX_TITLE_LINES + 1]):
            # The one that makes most cells, or `goal, deg;position, deg` would split at commas.
            marks = sorted((mark for mark in _SEPARATORS[:-1] if mark in line), key=line.count)
            for separator in reversed(marks or [" "]):
                cells = next(_reader(iter([line.lstrip("# ")]), separator), [])
                headings = [" ".join(cell.split()) for cell in cells]
                if is_heading(headings) and _starts_data(lines[index + 1 :], separator, is_heading):
                    return cls(path, separator, lines[:index], headings)
        return None

    def rows(self) -> Iterator[list[str]]:
        """Every row but the empty ones, comments and repeats of the headings."""
        try:
            for row in _reader(self._lines(), self._separator):
                if not "".join(row).strip() or row == self.headings:
                    continue
                if "".join(row[len(self.headings) :]).strip():
                    raise self.error(
                        f"{len(row)} cells under {len(self.headings)} headings; with decimal "
                        "commas, separate the cells by semicolons"
                    )
                yield row
        except csv.Error as error:
            raise self.error(f"{error}; is a quote left open?") from None

    def _lines(self) -> Iterator[str]:
        text = read_text(self.path, MAX_LOG_BYTES)
        if text.count("\n") > MAX_SAMPLES:
            raise FileError(f"{self.path}: more than the limit of {MAX_SAMPLES:,} lines; split it")
        lines = enumerate(re.finditer(r".*\n|.+", text), start=1)
        for number, match in itertools.islice(lines, len(self.title) + 1, None):
            self._line = number
            if match.end() - match.start() > MAX_LINE_CHARACTERS:
                raise self.error(f"longer than the limit of {MAX_LINE_CHARACTERS} characters")
            if not match[0].startswith(("# ", "##")):
                yield match[0].strip(" ")

    def error(self, problem: str) -> FileError:
        return FileError(f"{self.path}: line {self._line}: {problem}")

    def cell(self, row: Sequence[str], column: int) -> str:
        if column >= len(row):
            raise self.error(f"ends before the column {self.headings[column]!r}; mend or remove it")
        return row[column].strip()

    def number(self, row: Sequence[str], column: int) -> float:
        """A cell's value, or NaN if it is marked as missing."""
        cell = self.cell(row, column)
        try:
            value = float(cell.replace(",", "."))
        except ValueError:
            if cell.lower() in _MISSING:
                return math.nan
            raise self.error(f"{self.headings[column]} is {cell[:60]!r}, not a number") from None
        for mark in ",.":
            if mark in cell and mark not in self._first_with_mark:
                self._first_with_mark[mark] = cell
                # One of the two may then group thousands, and nothing says which.
                if len(self._first_with_mark) > 1:
                    both = " and ".join(map(repr, self._first_with_mark.values()))
                    raise self.error(
                        f"{both} mix commas and points; use one decimal mark, and no thousands "
                        "separator"
                    )
        return value


def _reader(lines: Iterator[str], separator: str) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _starts_data(
    lines: Sequence[str], separator: str, is_heading: Callable[[list[str]], bool]
) -> bool:
    """What follows tells a heading from a title, or from prose that uses the same words."""
    filled = [line for line in lines if line.strip(f" {separator}") and not line.startswith("#")]
    if not filled:
        return separator != " "
    rows = list(_reader(iter(filled[:2]), separator))
    numbers = [sum(bool(_NUMBER.fullmatch(cell.strip())) for cell in row) for row in rows]
    if len(rows[0]) < 2:
        return False
    if separator == " ":
        return numbers[0] == len(rows[0])
    return bool(numbers[0] or (numbers[-1] and not is_heading(rows[0])))  # Units may come first.
