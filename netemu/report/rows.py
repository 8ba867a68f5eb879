"""A table as rows of text, which the terminal and the page both show, and how numbers are written in it."""

from typing import Any, NamedTuple

Summary = dict[str, Any]
BLANK = "–"


class Rows(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]
    text_columns: int = 1  # The other columns hold numbers.


def number(value: float | None) -> str:
    if value is None or value != value:
        return BLANK
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.3g}"


def size(value: float) -> str:
    """Writes a number of bytes."""
    for unit in ("B", "kB", "MB", "GB"):
        if value < 999.5:
            return f"{number(value)} {unit}"
        value /= 1000
    return f"{number(value)} TB"
