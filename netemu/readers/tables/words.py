"""What the text of one cell looks like."""

import re
from unicodedata import normalize

FRACTION = r"-?\d+[.,]\d*[1-9]\d*"  # Such a cell is more likely a measurement than an id.


def folded(name: str) -> str:
    """Returns a column's name in a form that ignores letter case, spacing and how an accent is written."""
    return re.sub(r"[\s_-]+", " ", normalize("NFC", name).strip().removeprefix("#")).strip().casefold()


def stem(name: str) -> str:
    """Returns a column's folded name without the unit or the serial number in brackets at its end."""
    return folded(re.sub(r"(?<=.)[(\[].*[)\]]$", "", name))


def is_number(cell: str) -> bool:
    return re.fullmatch(r"[+-]?[\d.,]+([eE][+-]?\d+)?", cell) is not None


def starts_as_number(cell: str) -> bool:
    return re.match(r"[+-]?\.?\d", cell) is not None
