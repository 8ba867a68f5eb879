"""Who hears of a study's progress."""

from typing import Protocol


class Observer(Protocol):
    def say(self, text: str) -> None: ...
    def progress(self, what: str, done: int, total: int) -> None: ...


class Silent:
    def say(self, text: str) -> None:
        """The result has it among its notes."""

    def progress(self, what: str, done: int, total: int) -> None:
        """A library does not print."""


SILENT = Silent()
