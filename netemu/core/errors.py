"""The two ways in which netemu says no: bad input (exit 2) and a failed run (exit 1)."""

import difflib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

Key = tuple[str | int, ...]


class NetemuError(Exception):
    """Its text is a complete message for the user."""


class RunFailed(NetemuError):
    """The input was fine, but the run could not go on."""


class BadInput(NetemuError, ValueError):
    """Raised with the key it knows; the layers above add the rest of the key, the file and the line."""

    def __init__(self, message: str, *key: str | int) -> None:
        super().__init__(message)
        self.message = message
        self.key: Key = key
        self.place = ""

    def __str__(self) -> str:
        return ": ".join(filter(None, [self.place, ".".join(map(str, self.key)), self.message]))


@contextmanager
def under(*key: str | int) -> Iterator[None]:
    """Bad input found inside is about this part of the scenario."""
    try:
        yield
    except BadInput as error:
        error.key = (*key, *error.key)
        raise


def suggestion(word: str, choices: Iterable[str]) -> str:
    """The end of a message about an unknown word: the likely one, or else what there is."""
    folded = {choice.casefold(): choice for choice in choices}
    if close := difflib.get_close_matches(word.strip().casefold(), folded, n=1):
        return f"did you mean {folded[close[0]]!r}?"
    return f"choose from {some(list(folded.values()), 20)}"


def some(names: Sequence[object], most: int = 5) -> str:
    shown = ", ".join(repr(str(name)) for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
