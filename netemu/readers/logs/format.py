"""How a scenario describes a measurement log, and what reading it gives."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal, NamedTuple, Self

import numpy as np
from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveFloat, model_validator

from netemu.core.arrays import Array
from netemu.core.errors import BadInput
from netemu.core.model import Label, Model
from netemu.core.times import TimeAxis
from netemu.core.understood import Understood
from netemu.readers.inputs import File
from netemu.readers.tables.keys import Labels, Missing, TimeKeys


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
            raise BadInput("state one of column, constant and attribute")
        if self.lag and self.column is None:
            raise BadInput("only a column can lag", "lag")
        return self

    @property
    def title(self) -> str:
        lag, power = f"[-{self.lag}]" if self.lag else "", f"^{self.power:g}" if self.power != 1 else ""
        return f"{self.column or self.attribute or 'constant'}{lag}{power}"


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
            raise BadInput("needs quantity, the column that says what each row's value is", "value")
        if self.quantity and self.layout == "wide":
            raise BadInput("is for a long log; choose one quantity of a wide log with where", "quantity")
        return self

    @property
    def terms(self) -> dict[tuple[str | int, ...], Term]:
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
    def terms(self) -> dict[tuple[str | int, ...], Term]:
        """The regressors and then the output, by their keys."""
        listed: dict[tuple[str | int, ...], Term] = {("regressors", n): t for n, t in enumerate(self.regressors)}
        return {**listed, ("output",): self.output} if self.output else listed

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
    steps: int  # how many it spans
    ledger: dict[str, dict[str, int]]  # for each sensor, how many of its readings met each fate
    notes: list[str]
    axis: TimeAxis
    files: list[Understood]
