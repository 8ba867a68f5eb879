"""How a scenario describes a log of a target's readings, and the target's true track."""

from typing import Annotated

from pydantic import Field

from netemu.core.errors import Key
from netemu.readers.inputs import File
from netemu.readers.logs.format import AnyTerm, LogLayout, Term
from netemu.readers.tables.keys import Labels, Missing, TimeKeys


class ReadingLog(LogLayout):
    outputs: Annotated[list[AnyTerm], Field(min_length=1)]  # These are the numbers of one reading.

    @property
    def terms(self) -> dict[Key, Term]:
        return {("outputs", index): term for index, term in enumerate(self.outputs)}

    @property
    def width(self) -> int:
        return len(self.outputs)


class TrueTrack(TimeKeys):
    """A table with a row for each time, on the log's clock. `columns` has the state's first numbers."""

    path: File
    time: Annotated[Labels, Field(min_length=1)] = ["time"]  # noqa: RUF012
    missing: Missing = Field(default_factory=list)
    columns: Annotated[Labels, Field(min_length=1)]
