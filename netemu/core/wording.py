"""Pieces of sentences for users."""

from collections.abc import Iterable, Sequence

from netemu.core.slips import meant


def suggestion(word: str, choices: Iterable[str]) -> str:
    """Returns the end of a message about an unknown word: the likely choice, or else a list of the choices."""
    known = list(dict.fromkeys(map(str, choices)))
    likely = meant(word, known)
    return f"choose from {some(known, most=20)}" if likely is None else f"did you mean {likely!r}?"


def some(names: Sequence[object], most: int = 5) -> str:
    shown = ", ".join(repr(str(name)) for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def percent(share: float, digits: int = 2) -> str:
    """Returns a share with as many more digits as it takes not to read as all when it is not."""
    while share < 1 and float(f"{100 * share:.{digits}g}") >= 100:
        digits += 1
    return f"{float(f'{100 * share:.{digits}g}'):,.12g}%"
