"""A vector for each sensor, to be averaged."""

from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, NonNegativeFloat, model_validator

from netemu.core.arrays import Array
from netemu.core.errors import BadInput
from netemu.core.graph import Graph
from netemu.core.model import Label, Vector
from netemu.core.random import Stream
from netemu.core.understood import Understood
from netemu.core.wording import counted, some
from netemu.readers.inputs import File
from netemu.readers.tables.keys import LARGEST, Labels, TableKeys
from netemu.signals.base import Measurements, Site, Source
from netemu.signals.held import Held


def _as_vector(given: Any) -> Any:
    vector = given if isinstance(given, list) else [given]
    if any(isinstance(number, bool) for number in vector):  # pydantic would read them as 1 and 0.
        raise BadInput("true and false do not belong here")
    return vector


Value = Annotated[Vector, BeforeValidator(_as_vector, json_schema_input_type=list[float] | float)]


class Values(TableKeys, Source):
    """The values are listed, given by sensor, read from a table, or else drawn once for all runs."""

    kind: Literal["values"] = "values"
    values: Annotated[list[Value], Field(min_length=1)] | None = None  # They are in the sensors' natural order.
    by_sensor: Annotated[dict[Label, Value], Field(min_length=1)] | None = None
    path: File | None = None
    sensor: Label | None = None
    columns: Annotated[Labels, Field(min_length=1)] | None = None
    mean: Value | None = None
    std: NonNegativeFloat | None = None

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        stated = [key for key in ("values", "by_sensor", "path") if getattr(self, key) is not None]
        stated += [key for key in ("mean", "std") if getattr(self, key) is not None][:1]
        if len(stated) > 1:
            raise BadInput(
                f"does not go with {stated[0]}; either list the values, read them from a table, or draw them", stated[1]
            )
        for key in ("sensor", "columns", *TableKeys.model_fields):
            if self.path is None and getattr(self, key) is not None:
                raise BadInput("applies only to a table, and no path names one", key)
        if self.path and not self.columns:
            raise BadInput("is required with path, to name the columns to average", "columns")
        return self

    def dimension(self) -> int:
        return len(self.columns or self.mean or next(iter(self.values or (self.by_sensor or {}).values()), [0]))

    def bind(self, graph: Graph, site: Site, steps: int | None) -> Measurements:
        notes: list[str] = []
        files: list[Understood] = []
        if self.path:
            from netemu.readers.values import read_values  # It loads pandas, which is slow.

            values, notes, files = read_values(self.path, self, self.sensor or "sensor", self.columns or [], graph)
        elif self.values or self.by_sensor:
            values = self._stated(graph)
        else:
            draws = Stream(site.seed, "signal/values", site.sensors, range(1)).normal(range(1), site.parameters)
            values = np.array(self.mean or [0]) + (1 if self.std is None else self.std) * draws[0, :, :, 0]
        if np.abs(values).max() > LARGEST:
            raise BadInput(f"the values must be within ±{LARGEST:g}")
        site.own |= {"value": values[:, :, None], "network_size": np.array([len(graph)])}
        return Measurements(Held(kind=self.kind), site, names=self.columns, notes=notes, files=files)

    def _stated(self, graph: Graph) -> Array:
        key = "values" if self.values else "by_sensor"
        if self.values and len(self.values) != len(graph):
            raise BadInput(f"has {counted(len(self.values), 'value')} for {counted(len(graph), 'sensor')}", key)
        given: dict[Any, list[float]] = self.by_sensor or dict(enumerate(self.values or []))
        values = np.full((len(graph), self.dimension()), np.nan)
        for name, value in given.items():
            if len(value) != values.shape[1]:
                raise BadInput(f"has {counted(len(value), 'number')}, and the first has {values.shape[1]}", key, name)
            values[name if self.values else graph.sensor(name, key, name)] = value
        if len(lacking := graph.labels[np.isnan(values[:, 0])]):
            raise BadInput(f"has no value for {some(lacking.tolist())}", key)
        return values
