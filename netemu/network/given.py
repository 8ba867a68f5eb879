"""Networks that the user supplies. Their readers are imported late, as they load pandas and networkx."""

from typing import Literal, Self

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from netemu.core.errors import BadInput
from netemu.core.graph import Graph, labelled
from netemu.core.model import Label, Pair, Probability
from netemu.core.times import Timing
from netemu.network.topology import MayBeDirected, Topology
from netemu.readers.inputs import File


class Edges(MayBeDirected):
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
        return labelled(list(indices), ends[::2], ends[1::2], "network.edges", bool(self.directed))[0]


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


class GraphFile(MayBeDirected, FromFile):
    """A network read from GraphML, GML, node-link JSON, or a table with a link in each row."""

    kind: Literal["file"] = "file"
    source: Label | None = None
    target: Label | None = None
    header: bool | None = None
    sensors: list[Label] = Field(default_factory=list)

    def read(self) -> Graph:
        from netemu.readers.graphs import edges, formats

        if self.path.suffix in formats.FORMATS:
            return formats.read_graph(self.path, self.weight_column, self.sensors, self.directed)
        if (self.source is None) != (self.target is None):
            raise BadInput("state both source and target, or neither", "source" if self.source else "target")
        ends = (self.source, self.target) if self.source and self.target else None
        return edges.read_edges(
            self.path, ends, self.header, self.weight_column, self.decimal, self.sensors, bool(self.directed)
        )


class Adjacency(MayBeDirected, FromFile):
    """A square table in which any number but 0 is a link. A directed link goes from its row to its column."""

    kind: Literal["adjacency"] = "adjacency"

    def read(self) -> Graph:
        from netemu.readers.graphs.matrix import read_adjacency

        return read_adjacency(self.path, self.decimal, bool(self.directed))


class Placed(FromFile):
    """A network whose file says where the sensors are, in metres or in degrees."""

    sensor: Label | None = None
    x: Label | None = None
    y: Label | None = None
    z: Label | None = None
    latitude: Label | None = None
    longitude: Label | None = None

    @model_validator(mode="after")
    def _metres_or_degrees(self) -> Self:
        if (self.latitude is None) != (self.longitude is None) or (self.latitude and (self.x or self.y or self.z)):
            raise BadInput("state x, y and perhaps z, or latitude and longitude")
        return self

    @property
    def axes(self) -> dict[str, str]:
        flat = {"x": self.x or "x", "y": self.y or "y", **({"z": self.z} if self.z else {})}
        return {"latitude": self.latitude, "longitude": self.longitude or ""} if self.latitude else flat


class Positions(Placed):
    """A network that links sensors within `radius` metres, or where either is among the other's `nearest`."""

    kind: Literal["positions"] = "positions"
    radius: PositiveFloat | None = None
    nearest: PositiveInt | None = None

    @model_validator(mode="after")
    def _one_rule(self) -> Self:
        if (self.radius is None) == (self.nearest is None):
            raise BadInput("state one of radius and nearest")
        return self

    def read(self) -> Graph:
        from netemu.readers.graphs.positions import read_positions

        return read_positions(self.path, self.sensor, self.axes, self.radius, self.nearest, self.decimal)


class Timed(FromFile):
    """A network whose file has times. `interval` is how long a step is, and `repeat` plays the file again."""

    time_format: str | None = None
    interval: PositiveFloat | str | None = None
    repeat: bool | None = None

    @property
    def has_own_length(self) -> bool:
        return self.path is not None and not self.repeat

    @property
    def timing(self) -> Timing:
        return Timing(self.time_format, self.interval, bool(self.repeat), self.decimal)


class Survey(MayBeDirected, Timed):
    """A network from measured delivery ratios. Two sensors are linked where both directions reach `threshold`.

    With `time`, a ratio holds until the next one for its link, or for `max_age` at most.
    """

    kind: Literal["survey"] = "survey"
    sender: Label = "sender"
    receiver: Label = "receiver"
    delivery: Label = "delivery"
    threshold: Probability = 0.5
    directions: Literal["both", "either"] = "both"
    time: Label | None = None
    max_age: PositiveFloat | str | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for key in ("time_format", "interval", "repeat", "max_age"):
            if self.time is None and getattr(self, key) is not None:
                raise BadInput("needs time, the name of the survey's column of times", key)
        if self.directed and self.directions != "both":
            raise BadInput("does not apply to a directed survey, where each direction stands alone", "directions")
        return self

    @property
    def has_own_length(self) -> bool:
        return self.time is not None and not self.repeat

    def read(self) -> Graph:
        from netemu.readers.graphs import survey

        columns = {"sender": self.sender, "receiver": self.receiver, "delivery": self.delivery}
        rule = survey.LinkRule(self.threshold, "own" if self.directed else self.directions)
        if self.time is None:
            return survey.read_survey(self.path, columns, rule, self.decimal)
        return survey.read_timed_survey(self.path, columns | {"time": self.time}, rule, self.timing, self.max_age)


class Contacts(MayBeDirected, Timed):
    """Links that come and go. A row has two sensors with a `time`, a `start` and `end`, or a `time` and `event`."""

    kind: Literal["contacts"] = "contacts"
    source: Label | None = None
    target: Label | None = None
    time: Label | None = None
    start: Label | None = None
    end: Label | None = None
    event: Label | None = None
    header: bool | None = None
    sensors: list[Label] | None = None  # all of them, so that a contact with any other is refused

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for one, other in ("source", "target"), ("start", "end"):
            if (getattr(self, one) is None) != (getattr(self, other) is None):
                raise BadInput(f"state both {one} and {other}, or neither", one if getattr(self, one) else other)
        if self.start and (self.time or self.event):
            raise BadInput("state start and end, or time, but not both", "start")
        return self

    def read(self) -> Graph:
        from netemu.readers.graphs.contacts import ROLES, read_contacts

        named = self.model_dump(include=set(ROLES), exclude_none=True)
        return read_contacts(self.path, named, self.header, self.sensors, self.timing, bool(self.directed))
