"""The keys with which a scenario says how a table is written. Every reader of tables takes them."""

import io
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo

from pydantic import BeforeValidator, Field, StrictBool, StrictInt, field_validator

from netemu.core.errors import BadInput
from netemu.core.model import Label, Model

SPACES = " "
SEPARATORS = {"tab": "\t", "semicolon": ";", "bar": "|", "comma": ",", "spaces": SPACES}
LARGEST = 1e140  # The square of a larger number in the data would overflow.


def _listed(given: Any) -> Any:
    return given if isinstance(given, list) else [given]


def _listed_unless_by_column(given: Any) -> Any:
    return given if isinstance(given, dict) else _listed(given)


def not_decoded(name: str, encoding: str | None) -> BadInput:
    advice = "state its encoding, such as encoding: cp1252 (Windows, western Europe) or encoding: utf-16"
    return BadInput(f"{name} is not {encoding or 'UTF-8'} text; {advice}", "encoding")


Labels = Annotated[list[Label], BeforeValidator(_listed, json_schema_input_type=list[str | float] | str | float)]
Marks = list[str] | dict[str, list[str]]
Missing = Annotated[
    list[Label] | dict[Label, Labels],
    BeforeValidator(_listed_unless_by_column, json_schema_input_type=list[str | float] | dict | str | float),
]


class TableKeys(Model):
    """Each key is None unless it is stated, so that a new one leaves a stored scenario's identity alone."""

    encoding: str | None = None
    separator: str | None = None
    decimal: Literal[".", ","] | None = None
    header: StrictBool | StrictInt | None = None  # A number is the header's line.
    skip: int | list[StrictInt | str] | str | None = None  # A number counts lines from the top. A list names lines.
    where: dict[Label, Labels] | None = None  # Only rows with one of these values in each of these columns are read.
    sheet: Label | None = None
    member: Label | None = None  # This is the file to read from a zip archive.

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str | None) -> str | None:
        try:
            io.TextIOWrapper(io.BytesIO(), name)
        except (LookupError, ValueError):
            raise BadInput(f"{name!r} is not a known encoding; common ones are utf-8, cp1252 and utf-16") from None
        return name

    @field_validator("separator")
    @classmethod
    def _one_character(cls, mark: str | None) -> str | None:
        if mark is not None and mark not in SEPARATORS and (len(mark) != 1 or not mark.isascii() or mark in '"\r\n\0'):
            raise BadInput(f"should be one character, or one of {', '.join(SEPARATORS)}")
        return mark

    @field_validator("header", mode="before")
    @classmethod
    def _truth_or_line(cls, given: Any) -> Any:
        if given is None or isinstance(given, bool) or (isinstance(given, int) and given > 0):
            return given
        raise BadInput("should be true, false or the number of the header's line, counted from 1")

    @field_validator("skip", mode="before")
    @classmethod
    def _count_or_lines(cls, given: Any) -> Any:
        entries = [] if given is None else _listed(given)
        if all(each > 0 if isinstance(each, int) else isinstance(each, str) and each for each in entries):
            return given
        raise BadInput("should be a count of lines at the top, or a list of line numbers and words, as in [3, 4, EOF]")

    @property
    def skipped(self) -> tuple[int, list[int | str]]:
        """Returns how many lines are skipped at the top, and the other lines by number or by their first words."""
        return (self.skip, []) if isinstance(self.skip, int) else (0, _listed(self.skip or []))

    def skip_advice(self, *lines: int | str) -> str:
        """Returns a sentence to end a message with, which says how to skip these lines too."""
        top, listed = self.skipped
        span = [f"1..{top}"] if top else []
        return f". If it is not a row of data, state skip: {[*span, *listed, *lines]}"


class TimeKeys(TableKeys):
    """The keys of a table that has times."""

    time_format: str | None = None
    time_zone: str | None = None  # It is the zone of times that state none.
    first_year: Annotated[int, Field(ge=1700, le=2100)] | None = None  # Two-digit years are in the 100 from this one.

    @field_validator("time_zone")
    @classmethod
    def _known_zone(cls, name: str | None) -> str | None:
        try:
            return name if name is None else ZoneInfo(name).key
        except (KeyError, ValueError, OSError):
            raise BadInput(f"{name!r} is not a known time zone; write one such as UTC or Europe/Berlin") from None
