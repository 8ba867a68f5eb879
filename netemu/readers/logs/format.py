"""How a scenario describes a measurement log, and what reading it gives."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal, NamedTuple, Self

import numpy as np
from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveFloat, model_validator

from netemu.core.arrays import Array
from netemu.core.errors import BadInput, Key, first_true
from netemu.core.model import Label, Model
from netemu.core.times import TimeAxis
from netemu.core.understood import Understood
from netemu.readers.inputs import File
from netemu.readers.tables.keys import LARGEST, Labels, Missing, TimeKeys


class Term(Model):
    """A term is ((value + offset) × scale) ** power, of a column `lag` steps ago, a constant or an attribute."""

    column: Label | None = None
    constant: float | None = None
    attribute: Label | None = None
    lag: Annotated[NonNegativeInt, Field(le=10**9)] = 0
    offset: float = 0
    scale: float = 1
    power: float = 1

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if [self.column, self.constant, self.attribute].count(None) != 2:
            raise BadInput("needs exactly one of the keys column, constant and attribute")
        if self.lag and self.column is None:
            raise BadInput("applies only to a column, as a constant or an attribute does not change", "lag")
        return self

    def of(self, raw: Array, where: Callable[[int], str]) -> Array:
        """Returns the term's value for each raw one. `where` names the line of a row's sample."""
        with np.errstate(all="ignore"):
            values = ((raw + self.offset) * self.scale) ** self.power
        if (row := first_true(~(np.abs(values) <= LARGEST) & ~np.isnan(raw))) is not None:
            problem = f"turns the value {raw[row]:g} into {values[row]:g} in the sample from {where(row)}"
            raise BadInput(f"{problem}; change its offset, scale or power")
        return values

    @property
    def title(self) -> str:
        lag, power = f"[-{self.lag}]" if self.lag else "", f"^{self.power:g}" if self.power != 1 else ""
        return f"{self.column or self.attribute or 'constant'}{lag}{power}"


def by_key(regressors: Sequence[Term], output: Term | None) -> dict[Key, Term]:
    """Returns the regressors and then the output, each under its key in the scenario."""
    terms: dict[Key, Term] = {("regressors", n): term for n, term in enumerate(regressors)}
    return {**terms, ("output",): output} if output else terms


def _column_by_name(given: Any) -> Any:
    return {"column": given} if isinstance(given, str | int | float) else given


AnyTerm = Annotated[Term, BeforeValidator(_column_by_name, json_schema_input_type=Term | str)]


class LogLayout(TimeKeys):
    """A long log has a row for each sensor and time. A wide one has a column for each sensor, read as `value`.

    A `path` with {sensor} in it stands for a file for each sensor. With `quantity`, a row holds one quantity, which
    that column names, and the column `value` has its reading.
    """

    path: File
    layout: Literal["long", "wide"] = "long"
    sensor: Label = "sensor"
    time: Annotated[Labels, Field(min_length=1)] = ["time"]  # noqa: RUF012
    interval: PositiveFloat | str | None = None
    quantity: Label | None = None
    value: Label | None = None
    missing: Missing = Field(default_factory=list)
    repeated: Literal["error", "mean", "drop"] = "error"
    unknown_sensors: Literal["error", "drop"] = "error"

    @model_validator(mode="after")
    def _one_layout(self) -> Self:
        if self.value and not self.quantity:
            raise BadInput("needs the key quantity, which names the column that says what each row measures", "value")
        if self.quantity and self.layout == "wide":
            raise BadInput("does not apply to layout: wide; choose the rows of one quantity with where", "quantity")
        return self

    @property
    def terms(self) -> dict[Key, Term]:
        """What makes up a sample, by the scenario's keys."""
        raise NotImplementedError

    @property
    def width(self) -> int:
        """How many numbers a sample has. Those after the terms are 0."""
        raise NotImplementedError


class LogFormat(LogLayout):
    regressors: Annotated[list[AnyTerm], Field(min_length=1)]
    output: AnyTerm | None = None

    @property
    def terms(self) -> dict[Key, Term]:
        return by_key(self.regressors, self.output)

    @property
    def width(self) -> int:
        return len(self.regressors) + 1


@dataclass(frozen=True)
class SampleRows:
    """Samples in order of step. `values` has φ and then y."""

    sensors: int
    step: Array
    sensor: Array
    values: Array

    def __len__(self) -> int:
        return self.sensors

    def __getitem__(self, chosen: Array | slice) -> "SampleRows":
        members = np.arange(self.sensors)[chosen]
        if len(members) == self.sensors:
            return self
        index = np.full(self.sensors, -1)
        index[members] = np.arange(len(members))
        kept = np.flatnonzero(index[self.sensor] >= 0)
        return SampleRows(len(members), self.step[kept], index[self.sensor[kept]], self.values[kept])


class Log(NamedTuple):
    rows: SampleRows
    steps: int  # The log spans this many.
    ledger: dict[str, dict[str, int]]  # For each sensor, it counts the readings kept and those left out, by cause.
    notes: list[str]
    axis: TimeAxis
    files: list[Understood]
