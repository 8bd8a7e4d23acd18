"""Numbers and text as a page or a terminal shows them."""

import math


def number(value: float | None, unit: str = "", digits: int | None = None, figures: int = 3) -> str:
    """To `digits` decimals, or else to so many significant `figures`. A dash if unknown."""
    if value is None or not math.isfinite(value):
        return "–"
    if digits is not None:
        text = f"{value:,.{digits}f}"
    else:
        text = f"{value:,.0f}" if abs(value) >= 10**figures - 0.5 else f"{value:.{figures}g}"
    text = text if text.strip("-0.") else text.removeprefix("-")
    return f"{text}{'' if unit in ('', '°', '×') else ' '}{unit}"


def percent(share: float | None) -> str:
    return number(None if share is None else 100 * share, "%", 0)


def count(amount: int, thing: str) -> str:
    return f"{amount:,} {thing}{'' if amount == 1 else 's'}"


def printable(text: str) -> str:
    """A file's name may hold a line break, or a terminal's escape codes."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def duration(seconds: float) -> str:
    return f"{seconds:.1f} s" if seconds < 300 else f"{seconds / 60:.1f} min"
