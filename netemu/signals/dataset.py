"""Rows of a table that the sensors keep, to fit one model to them all."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, NonNegativeFloat, PlainSerializer, SerializationInfo, model_validator

from netemu.core.arrays import Array
from netemu.core.errors import BadInput
from netemu.core.graph import Graph
from netemu.core.model import Label, kinds_of, one_of
from netemu.core.random import Stream
from netemu.core.wording import counted, some
from netemu.readers.custom import build_custom, spelled
from netemu.readers.inputs import File
from netemu.readers.logs.format import AnyTerm, by_key
from netemu.readers.tables.keys import Missing, TableKeys
from netemu.signals.base import Measurements, Site, Source
from netemu.signals.held import Held
from netemu.signals.losses import Logistic, Loss, SensorRows, Squared
from netemu.signals.objective import Objective
from netemu.signals.optimum import refuse_without_optimum


def _spelled(loss: Loss, info: SerializationInfo) -> Any:
    return spelled(loss, info.context) or loss.kind


AnyLoss = Annotated[Loss, one_of(kinds_of(Squared, Logistic), partial(build_custom, Loss)), PlainSerializer(_spelled)]


@dataclass
class DatasetMeasurements(Measurements):
    held_out: Array | None = None  # These rows of φ and then y are held by no sensor.


class Dataset(TableKeys, Source):
    """Each row names its sensor, or the rows are dealt out. A `path` with {sensor} stands for a file for each."""

    kind: Literal["dataset"] = "dataset"
    path: File
    sensor: Label | None = None
    deal: Literal["evenly", "by-label"] | None = None
    regressors: Annotated[list[AnyTerm], Field(min_length=1)]
    output: AnyTerm
    loss: AnyLoss = Squared()
    ridge: NonNegativeFloat = 0
    positive: Label | None = None  # This class counts as 1.
    held_out: Annotated[float, Field(ge=0, lt=1)] | None = None  # It is a share of the rows.
    held_out_path: File | None = None
    missing: Missing = Field(default_factory=list)
    unknown_sensors: Literal["error", "drop"] = "error"

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for key, term in by_key(self.regressors, self.output).items():
            if term.lag or term.attribute:
                wrong = "lag" if term.lag else "attribute"
                raise BadInput("is for a log; a dataset's terms can only be columns and constants", *key, wrong)
        if self.output.column is None:
            raise BadInput("must be a column", "output")
        if self.loss.classifies and (self.output.offset, self.output.scale, self.output.power) != (0, 1, 1):
            raise BadInput("holds classes, so it takes no offset, scale or power", "output")
        if self.deal and self.sensor:
            raise BadInput("does not go with sensor; either the rows name their sensors, or they are dealt out", "deal")
        if self.held_out and self.held_out_path:
            raise BadInput("does not go with held_out; hold out a share of the rows, or a table", "held_out_path")
        if self.positive and not self.loss.classifies:
            raise BadInput("names a class, so it needs loss: logistic", "positive")
        return self

    def dimension(self) -> int:
        return len(self.regressors)

    def bind(self, graph: Graph, site: Site, steps: int | None) -> Measurements:
        from netemu.readers.dataset import RowReader  # It loads pandas, which is slow.

        reader = RowReader(self.regressors, self.output, self.loss.classifies, self.positive, self, self.missing)
        if self.deal:
            values, owner = reader.pooled(self.path, "path"), None
        else:
            values, owner = reader.by_sensor(self.path, self.sensor or "sensor", graph, self.unknown_sensors == "drop")
        held_out = reader.pooled(self.held_out_path, "held_out_path") if self.held_out_path else None
        lots = Stream(site.seed, "signal/rows", np.arange(len(values)), range(1)).uniform(range(1)).ravel()
        order = np.argsort(lots, kind="stable")
        if self.held_out:
            if not 0 < (count := round(self.held_out * len(values))) < len(values):
                problem = f"holds out {count:,} of {counted(len(values), 'row')}"
                raise BadInput(f"{problem}; choose a share that leaves rows both to fit and to score", "held_out")
            held_out, order = values[order[:count]], order[count:]
        if owner is None:
            order = order[np.argsort(values[order, -1], kind="stable")] if self.deal == "by-label" else order
            counts = np.diff(np.arange(len(graph) + 1) * len(order) // len(graph))
        else:
            order, counts = order[np.lexsort((order, owner[order]))], np.bincount(owner[order], minlength=len(graph))
        if len(empty := graph.labels[counts == 0]):
            reader.notes.append(f"These sensors have no rows, so they only pass on messages: {some(empty.tolist())}.")
        rows = SensorRows(np.concatenate([[0], np.cumsum(counts)]), values[order])
        site.own["objective"] = objective = Objective(rows, self.loss, self.ridge / len(graph))
        refuse_without_optimum(objective)
        names = [term.title for term in self.regressors]
        return DatasetMeasurements(
            Held(kind=self.kind), site, names=names, notes=reader.notes, files=reader.files, held_out=held_out
        )
