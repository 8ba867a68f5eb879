"""The two kinds of error that netemu reports: bad input (exit 2) and a failed run (exit 1)."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

Key = tuple[str | int, ...]


class NetemuError(Exception):
    """An error whose text is a complete message for the user."""


class RunFailed(NetemuError):
    """The input was fine, but the run could not go on."""


class BadInput(NetemuError, ValueError):
    """An error in the input. It starts with the key known where it is raised; callers add the rest, file and line."""

    def __init__(self, message: str, *key: str | int) -> None:
        super().__init__(message)
        self.message = message
        self.key: Key = key
        self.location = ""

    def __str__(self) -> str:
        text = ": ".join(filter(None, [self.location, ".".join(map(str, self.key)), self.message]))
        return text.encode(errors="backslashreplace").decode()  # a file's name need not be UTF-8


@contextmanager
def under(*key: str | int) -> Iterator[None]:
    """Puts `key` in front of the key of any `BadInput` that is raised inside."""
    try:
        yield
    except BadInput as error:
        error.key = (*key, *error.key)
        raise


def first_true(mask: Any) -> int | None:
    """Returns the index of the first true value in a one-dimensional array, or None if there is none."""
    return int(mask.argmax()) if mask.any() else None
