"""The two ways in which netemu says no: bad input (exit 2) and a failed run (exit 1)."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from netemu.core.slips import meant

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
        text = ": ".join(filter(None, [self.place, ".".join(map(str, self.key)), self.message]))
        return text.encode(errors="backslashreplace").decode()  # a file's name need not be UTF-8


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
    known = list(dict.fromkeys(map(str, choices)))
    likely = meant(word, known)
    return f"choose from {some(known, 20)}" if likely is None else f"did you mean {likely!r}?"


def some(names: Sequence[object], most: int = 5) -> str:
    shown = ", ".join(repr(str(name)) for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
