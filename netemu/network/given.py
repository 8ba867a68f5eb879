"""Networks that the user supplies. Their readers are imported late, as they load pandas and networkx."""

from typing import Literal

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from netemu.core.errors import BadInput
from netemu.core.graph import Graph, labelled
from netemu.core.model import Label, Pair, Probability
from netemu.network.topology import Topology
from netemu.readers.inputs import File


class Edges(Topology):
    """A network whose links are written in the scenario. `sensors` adds sensors that have no link."""

    kind: Literal["edges"] = "edges"
    edges: list[Pair]
    sensors: list[Label] = Field(default_factory=list)

    def build(self, seed: int) -> Graph:
        indices: dict[str, int] = {}
        named = [*(label for edge in self.edges for label in edge), *self.sensors]
        ends = np.array([indices.setdefault(label, len(indices)) for label in named], int)[: 2 * len(self.edges)]
        if not indices:
            raise BadInput("the network has no sensors", "edges")
        return labelled(list(indices), ends[::2], ends[1::2], "network.edges")[0]


class FromFile(Topology):
    path: File
    decimal: Literal[".", ","] | None = None

    def build(self, seed: int) -> Graph:
        try:
            return self.read()
        except BadInput as error:
            error.key = error.key or ("path",)
            raise

    def read(self) -> Graph:
        raise NotImplementedError


class GraphFile(FromFile):
    """A network read from GraphML, GML, node-link JSON, or a table with a link in each row."""

    kind: Literal["file"] = "file"
    source: Label | None = None
    target: Label | None = None
    header: bool | None = None
    sensors: list[Label] = Field(default_factory=list)

    def read(self) -> Graph:
        from netemu.readers.graphs import edges, formats

        if self.path.suffix in formats.FORMATS:
            return formats.read_graph(self.path, self.weight_column, self.sensors)
        if (self.source is None) != (self.target is None):
            raise BadInput("state both source and target, or neither", "source" if self.source else "target")
        ends = (self.source, self.target) if self.source and self.target else None
        return edges.read_edges(self.path, ends, self.header, self.weight_column, self.decimal, self.sensors)


class Adjacency(FromFile):
    """A square table in which any number but 0 is a link."""

    kind: Literal["adjacency"] = "adjacency"

    def read(self) -> Graph:
        from netemu.readers.graphs.matrix import read_adjacency

        return read_adjacency(self.path, self.decimal)


class Positions(FromFile):
    """A network that links sensors within `radius` metres, or where either is among the other's `nearest`."""

    kind: Literal["positions"] = "positions"
    sensor: Label | None = None
    x: Label | None = None
    y: Label | None = None
    z: Label | None = None
    latitude: Label | None = None
    longitude: Label | None = None
    radius: PositiveFloat | None = None
    nearest: PositiveInt | None = None

    @model_validator(mode="after")
    def _consistent(self) -> "Positions":
        if (self.radius is None) == (self.nearest is None):
            raise BadInput("state one of radius and nearest")
        if (self.latitude is None) != (self.longitude is None) or (self.latitude and (self.x or self.y or self.z)):
            raise BadInput("state x, y and perhaps z, or latitude and longitude")
        return self

    def read(self) -> Graph:
        from netemu.readers.graphs.positions import read_positions

        flat = {"x": self.x or "x", "y": self.y or "y", **({"z": self.z} if self.z else {})}
        axes = {"latitude": self.latitude, "longitude": self.longitude or ""} if self.latitude else flat
        return read_positions(self.path, self.sensor, axes, self.radius, self.nearest, self.decimal)


class Survey(FromFile):
    """A network from measured delivery ratios. Two sensors are linked where both directions reach `threshold`."""

    kind: Literal["survey"] = "survey"
    sender: Label = "sender"
    receiver: Label = "receiver"
    delivery: Label = "delivery"
    threshold: Probability = 0.5
    directions: Literal["both", "either"] = "both"

    def read(self) -> Graph:
        from netemu.readers.graphs.survey import read_survey

        columns = {"sender": self.sender, "receiver": self.receiver, "delivery": self.delivery}
        return read_survey(self.path, columns, self.threshold, self.directions == "both", self.decimal)
