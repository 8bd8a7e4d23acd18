"""Text tables as spreadsheets and scripts write them: any separator, title rows, decimal commas."""

import csv
import itertools
import math
import re
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Self

from so_bench.errors import FileError
from so_bench.files import MAX_LOG_BYTES, read_text
from so_bench.recording.importers.samples import MAX_SAMPLES

MAX_TITLE_LINES = 100
MAX_LINE_CHARACTERS = 2**16

_SEPARATORS = (",", ";", "\t", "|", " ")
_NUMBER = re.compile(r"[-+]?[\d.,]+([eE][-+]?\d+)?")
_MISSING = frozenset(("", "-", "na", "n/a", "#n/a", "null", "none", "\\n"))
_ROWS_COMPARED = 20
_ENOUGH_DECIMALS = 4  # a cut after these costs less than a tenth of an encoder count


class Table:
    """A table's headings, and a reader of its rows that knows which line it is on.

    Attributes:
        notes: what was dropped, once the rows have been read.
    """

    def __init__(self, path: Path, separator: str, title: list[str], headings: list[str]) -> None:
        self.path = path
        self.title = title
        self.headings = headings
        self._separator = separator
        self.notes: list[str] = []
        self._line = len(title) + 1
        self._lines_of_row: list[int] = []  # more than one if a quoted cell holds a line break
        self._is_last_line = self._has_line_end = False
        self._columns_read: set[int] = set()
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

    def rows(self, *, is_log: bool = True) -> Iterator[list[str]]:
        """Every row but empty ones, comments, repeats of the headings and a log's cut last line."""
        above: deque[list[str]] = deque(maxlen=_ROWS_COMPARED)
        try:
            for row in _reader(self._lines(), self._separator):
                if len(self._lines_of_row) > 1 and any(map(self._holds_a_row, row)):
                    raise self.error(
                        "a quote is left open, and swallows the rows below; close or remove it"
                    )
                self._lines_of_row.clear()
                if not "".join(row).strip() or row == self.headings:
                    continue
                if is_log and self._is_last_line and self._is_cut(row, above):
                    self.notes.append("dropped the last line, which looks cut short")
                    return
                if "".join(row[len(self.headings) :]).strip():
                    raise self.error(
                        f"{len(row)} cells under {len(self.headings)} headings; with decimal "
                        "commas, separate the cells by semicolons"
                    )
                above.append(row)
                yield row
        except csv.Error as error:
            raise self.error(f"{error}; is a quote left open?") from None

    def _holds_a_row(self, cell: str) -> bool:
        """A note may run over several lines, but not over lines of numbers."""
        lines = [line.split(self._separator) for line in cell.split("\n")]
        least_cells = len(self.headings) - 1  # a row may leave its note out
        return len(lines) > 1 and any(
            _numbers(cells) >= (1 if len(cells) >= least_cells else 2) for cells in lines
        )

    def _is_cut(self, row: Sequence[str], above: Sequence[Sequence[str]]) -> bool:
        """Whether the last line lost any of what the reader took from the rows above."""
        end = len(row) - 1
        if end < max(self._columns_read, default=0):
            return True
        if self._has_line_end or end not in self._columns_read:
            return False
        return _looks_cut(row[end].strip(), [each[end].strip() for each in above if each[end:]])

    def _lines(self) -> Iterator[str]:
        text = read_text(self.path, MAX_LOG_BYTES).rstrip("\0")  # a power cut leaves zero bytes
        if text.count("\n") > MAX_SAMPLES:
            raise FileError(f"{self.path}: more than the limit of {MAX_SAMPLES:,} lines; split it")
        end = len(text.rstrip())
        lines = enumerate(re.finditer(r".*\n|.+", text), start=1)
        for number, match in itertools.islice(lines, len(self.title) + 1, None):
            self._line = self._lines_of_row[0] if self._lines_of_row else number
            self._is_last_line, self._has_line_end = match.end() >= end, match[0].endswith("\n")
            if match.end() - match.start() > MAX_LINE_CHARACTERS:
                raise self.error(f"longer than the limit of {MAX_LINE_CHARACTERS} characters")
            if not match[0].startswith(("# ", "##")):
                self._lines_of_row.append(number)
                yield match[0].strip(" ")

    def error(self, problem: str) -> FileError:
        return FileError(f"{self.path}: line {self._line}: {problem}")

    def cell(self, row: Sequence[str], column: int) -> str:
        if column >= len(row):
            raise self.error(f"ends before the column {self.headings[column]!r}; mend or remove it")
        self._columns_read.add(column)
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


def _numbers(cells: Sequence[str]) -> int:
    return sum(bool(_NUMBER.fullmatch(cell.strip())) for cell in cells)


def _looks_cut(cell: str, above: Sequence[str]) -> bool:
    """Judge a file's last cell, which has no line end, by those above: 12.57 may be cut to 1."""
    if cell.startswith("["):
        return not cell.endswith("]")
    if not re.search(r"\d", cell):  # nothing, a sign or a word
        return cell not in above and (cell == "-" or any(each.startswith(cell) for each in above))
    if cell[-1] in "eE+-":
        return True
    numbers = [each for each in above if re.search(r"\d", each)]
    decimals = set(map(_decimals, numbers))
    if not any(decimals):
        return bool(numbers) and len(cell) < len(numbers[-1])
    usual = max(decimals) if len(decimals) == 1 else min(max(decimals), _ENOUGH_DECIMALS)
    return _decimals(cell) < usual


def _decimals(cell: str) -> int:
    """The characters after the decimal mark, an exponent included."""
    return len(cell.replace(",", ".").partition(".")[2])


def _starts_data(
    lines: Sequence[str], separator: str, is_heading: Callable[[list[str]], bool]
) -> bool:
    """What follows tells a heading from a title, or from prose that uses the same words."""
    filled = [line for line in lines if line.strip(f" {separator}") and not line.startswith("#")]
    if not filled:
        return separator != " "
    rows = list(_reader(iter(filled[:2]), separator))
    numbers = list(map(_numbers, rows))
    if len(rows[0]) < 2:
        return False
    if separator == " ":
        return numbers[0] == len(rows[0])
    return bool(numbers[0] or (numbers[-1] and not is_heading(rows[0])))  # Units may come first.
