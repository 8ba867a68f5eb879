"""Networks that the user supplies. Their readers are imported late, as they load pandas and networkx."""

from typing import Literal, Self

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from netemu.core.errors import BadInput
from netemu.core.graph import Graph
from netemu.core.labels import labelled, one_spelling
from netemu.core.model import Label, Pair, Probability
from netemu.core.times import Timing
from netemu.network.topology import MayBeDirected, Topology
from netemu.readers.inputs import File, blaming_file
from netemu.readers.tables.keys import TableKeys, TimeKeys

Format = Literal["table", "graphml", "gml", "gexf", "pajek", "json", "adjlist", "edgelist", "mtx", "mat"]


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
            raise BadInput("is empty, so the network has no sensors; list a link, or a sensor under sensors", "edges")
        merged, labels = one_spelling(np.array(list(indices), object))
        return labelled(labels, merged[ends[::2]], merged[ends[1::2]], "network.edges", bool(self.directed))[0]


class FromFile(TableKeys, Topology):
    path: File

    def build(self, seed: int) -> Graph:
        with blaming_file():
            return self.read()

    def read(self) -> Graph:
        raise NotImplementedError


class GraphFile(MayBeDirected, FromFile):
    """A network read from a graph tool's file, or from a table with a link in each row."""

    kind: Literal["file"] = "file"
    format: Format | None = None
    source: Label | None = None
    target: Label | None = None
    variable: Label | None = None  # It names the matrix in a MATLAB file.
    sensors: list[Label] = Field(default_factory=list)

    def read(self) -> Graph:
        from netemu.readers.graphs import edges, recognising

        _both_or_neither(self, "source", "target")
        file, weight, directed = self.path.inside(self.member), self.weight_column, bool(self.directed)
        if (form := self.format or recognising.format_of(file)) == "table":
            ends = (self.source, self.target) if self.source and self.target else None
            return edges.read_edges(file, self, ends, weight, self.sensors, directed)
        for key in ("separator", "skip", "where", "sheet"):
            if getattr(self, key) is not None:
                advice = "remove this key, or state format: table"
                raise BadInput(f"applies only to a table, and {file.name} is read as {form}; {advice}", key)
        from netemu.readers.graphs import formats, matrix  # They load networkx and SciPy, which are slow.

        if form in formats.PARSERS:
            return formats.read_graph(file, form, self.encoding, weight, self.sensors, self.directed)
        return matrix.read_adjacency(file, self, self.variable, directed, f".{form}", weight is not None, self.sensors)


class Adjacency(MayBeDirected, FromFile):
    """A square table in which any number but 0 is a link. A directed link goes from its row to its column."""

    kind: Literal["adjacency"] = "adjacency"
    variable: Label | None = None  # It names the matrix in a MATLAB file.

    def read(self) -> Graph:
        from netemu.readers.graphs.matrix import read_adjacency

        return read_adjacency(self.path, self, self.variable, bool(self.directed))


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
            raise BadInput("name the columns of x, y and perhaps z, or else those of both latitude and longitude")
        return self

    @property
    def axes(self) -> dict[str, str]:
        """The columns that the scenario names, by axis."""
        names = {key: getattr(self, key) for key in ("x", "y", "z", "latitude", "longitude")}
        return {key: name for key, name in names.items() if name}


class Positions(Placed):
    """A network that links sensors within `radius` metres, or where either is among the other's `nearest`."""

    kind: Literal["positions"] = "positions"
    radius: PositiveFloat | None = None
    nearest: PositiveInt | None = None
    numbered: bool | None = None  # With this the file has no ids, and its rows are sensors 0, 1, 2, ...

    @model_validator(mode="after")
    def _one_rule(self) -> Self:
        if (self.radius is None) == (self.nearest is None):
            raise BadInput("needs either radius or nearest, to say which sensors are linked")
        if self.numbered and self.sensor:
            raise BadInput("does not go with sensor, which names a column of ids", "numbered")
        return self

    def read(self) -> Graph:
        from netemu.readers.graphs.positions import read_positions

        return read_positions(self.path, self, self.sensor, self.axes, self.radius, self.nearest, bool(self.numbered))


class Timed(FromFile, TimeKeys):
    """A network whose file has times. `interval` is how long a step is, and `repeat` plays the file again."""

    interval: PositiveFloat | str | None = None
    repeat: bool | None = None

    @property
    def has_own_length(self) -> bool:
        return self.path is not None and not self.repeat

    @property
    def timing(self) -> Timing:
        return Timing(self.interval, bool(self.repeat))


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
        for key in ("time_format", "time_zone", "first_year", "interval", "repeat", "max_age"):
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
            return survey.read_survey(self.path, self, columns, rule)
        return survey.read_timed_survey(self.path, self, columns | {"time": self.time}, rule, self.timing, self.max_age)


class Contacts(MayBeDirected, Timed):
    """Links that come and go. A row has two sensors with a `time`, a `start` and `end`, or a `time` and `event`."""

    kind: Literal["contacts"] = "contacts"
    source: Label | None = None
    target: Label | None = None
    time: Label | None = None
    start: Label | None = None
    end: Label | None = None
    event: Label | None = None
    sensors: list[Label] | None = None  # It lists them all, so a contact with any other is refused.

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        _both_or_neither(self, "source", "target")
        _both_or_neither(self, "start", "end")
        if self.start and (self.time or self.event):
            raise BadInput("does not go with time or event; a contact has a start and an end, or else a time", "start")
        return self

    def read(self) -> Graph:
        from netemu.readers.graphs.contacts import ROLES, read_contacts

        named = self.model_dump(include=set(ROLES), exclude_none=True)
        return read_contacts(self.path, self, named, self.sensors, self.timing, bool(self.directed))


def _both_or_neither(network: Topology, one: str, other: str) -> None:
    for stated, lacking in (one, other), (other, one):
        if getattr(network, stated) is not None and getattr(network, lacking) is None:
            raise BadInput(f"needs {lacking} too; state both {one} and {other}, or neither", stated)
