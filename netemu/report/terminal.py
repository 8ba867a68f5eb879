"""Results on standard output, and progress on standard error. Both are plain when piped."""

import re
import sys
from collections.abc import Iterable
from typing import Any

from rich import box
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn
from rich.table import Table
from rich.text import Text

from netemu.report.rows import Rows


def _inert(text: str) -> Text:
    """Returns text that is neither markup nor an escape sequence, whatever a user's file holds."""
    return Text(re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff]", lambda found: repr(found[0])[1:-1], text))


class Terminal:
    """The command's output. It is also the `Observer` that a run tells of its progress."""

    def __init__(self, quiet: bool = False) -> None:
        self._quiet = quiet
        self._out = Console(width=None if sys.stdout.isatty() else 10_000)
        self._errors = Console(stderr=True)
        self._bar: Progress | None = None
        self._said: set[str] = set()

    def line(self, text: str = "", style: str = "") -> None:
        self._out.print(_inert(text), style=style, soft_wrap=True)

    def error(self, text: str) -> None:
        self.finish()
        self._errors.print(Text("error: ", "bold red") + _inert(text), soft_wrap=True)

    def table(self, found: Rows) -> None:
        self.line()
        if found.title:
            self.line(found.title, "bold")
        table = Table(box=box.SIMPLE_HEAD if self._out.is_terminal else None, pad_edge=False, show_edge=False)
        for index, name in enumerate(found.header):
            table.add_column(_inert(name), justify="left" if index < found.text_columns else "right", overflow="fold")
        for row in found.rows:
            table.add_row(*map(_inert, row))
        with self._out.capture() as padded:
            self._out.print(table)
        print(re.sub(r" +\n", "\n", padded.get()), end="")

    def outcome(self, summary: dict[str, Any], tables: Iterable[Rows]) -> None:
        self.finish()
        for found in tables:
            self.table(found)
        self.line()
        for note in summary["notes"]:
            if note not in self._said and note not in summary["verdict"]:
                self.line(note)
        if summary["ok"]:
            self.line(summary["verdict"], "bold")

    def say(self, text: str) -> None:
        self._said.add(text)
        if not self._quiet:
            self._errors.print(_inert(text), soft_wrap=True)

    def progress(self, what: str, done: int, total: int) -> None:
        if self._quiet or not self._errors.is_terminal:
            return
        if self._bar is None:
            columns = TextColumn("{task.description}"), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
            self._bar = Progress(*columns, console=self._errors, transient=True, refresh_per_second=4)
            self._task = self._bar.add_task(what)
            self._bar.start()
        self._bar.update(self._task, description=what, completed=done, total=total)

    def finish(self) -> None:
        if self._bar:
            self._bar.stop()
            self._bar = None
