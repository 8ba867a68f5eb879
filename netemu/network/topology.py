"""The base class of every kind of network, and the weights that its sensors mix with."""

from copy import copy
from typing import Any, Self, get_args

import numpy as np
from pydantic import field_validator, model_validator

from netemu.core.arrays import Array
from netemu.core.changes import WeightRule, rule_weights
from netemu.core.errors import BadInput, first_true, under
from netemu.core.graph import Graph, on_links
from netemu.core.model import Label, Matrix, Model
from netemu.core.times import TimeAxis
from netemu.core.wording import counted, suggestion
from netemu.network.sleep import Sleep
from netemu.network.weights import FOR_FIXED_NETWORKS, hastings, relative_degree
from netemu.readers.inputs import File
from netemu.readers.tables.keys import TableKeys

RULES = get_args(WeightRule)
SUM_TOLERANCE = 1e-6  # Weights that were rounded for a file may miss a sum of 1 by this much.


class OwnWeights(TableKeys):
    """Weights that the user supplies, where row i holds those that sensor i gives. State one of the three keys."""

    matrix: Matrix | None = None
    path: File | None = None
    column: Label | None = None
    variable: Label | None = None  # It names the matrix in a MATLAB file.

    @model_validator(mode="after")
    def _one_source(self) -> "OwnWeights":
        if [self.matrix, self.path, self.column].count(None) != 2:
            raise BadInput("needs exactly one of the keys matrix, path and column")
        for key in () if self.path else (*TableKeys.model_fields, "variable"):
            if getattr(self, key) is not None:
                raise BadInput("applies only to a file of weights, and no path names one", key)
        return self


class Topology(Model):
    kind: str
    weights: WeightRule | OwnWeights = "metropolis"
    sleep: Sleep | None = None

    @field_validator("weights", mode="before")
    @classmethod
    def _rule_or_own(cls, given: Any, info: Any) -> Any:
        if isinstance(given, str) and given not in RULES:
            raise BadInput(f"unknown rule {given!r}; {suggestion(given, RULES)}")
        given = {"matrix": given} if isinstance(given, list) else given
        return OwnWeights.model_validate(given, context=info.context) if isinstance(given, dict) else given

    def size(self) -> tuple[int, float]:
        """Estimates the numbers of sensors and links, so that too large a network is refused before it is built."""
        return 1, 0

    def build(self, seed: int) -> Graph:
        raise NotImplementedError

    @property
    def has_own_length(self) -> bool:
        """Whether it ends, as a trace does, so that a scenario need not state its steps."""
        return False

    @property
    def weight_column(self) -> str | None:
        return None if isinstance(self.weights, str) else self.weights.column

    def finished(self, graph: Graph, axis: TimeAxis | None, seed: int) -> Graph:
        """Returns what `build` gave with its changes and its weights. `axis` is a log's, whose clock it shares."""
        if graph.timeline:
            graph = graph.timeline.on_steps(graph, axis)
        if self.sleep:
            graph.changes = self.sleep.over(graph, seed)
        if graph.changes and self.weights in FOR_FIXED_NETWORKS:
            raise BadInput(f"{self.weights} needs a network that does not change; use metropolis or uniform", "weights")
        if not self.weighs_by_noise:
            graph.weights = self._weigh(graph)
            graph.symmetric = self._is_symmetric(graph)
        return graph

    @property
    def weighs_by_noise(self) -> bool:
        """Whether its weights wait for the signals, and so for `reweighed`."""
        return self.weights == "hastings"

    def reweighed(self, graph: Graph, noise: Array | None) -> Graph:
        """Returns a copy of a fixed graph with this network's weights. `noise` is each sensor's gradient noise."""
        graph = copy(graph)
        with under("weights"):
            graph.weights = hastings(graph, noise) if self.weighs_by_noise else self._weigh(graph)
        graph.symmetric = self._is_symmetric(graph)
        return graph

    def _is_symmetric(self, graph: Graph) -> bool:
        if graph.directed or (graph.changes and self.weights == "uniform"):
            return False
        if self.weights in ("metropolis", "max-degree"):
            return True
        return np.allclose(graph.weights, graph.weights[graph.by_sender], rtol=1e-9, atol=0)  # Rounding may differ.

    def _weigh(self, graph: Graph) -> Array:
        """Returns a weight for each directed link. A sensor keeps the rest of its row for itself."""
        degree, links = graph.degree, graph.links
        if isinstance(self.weights, OwnWeights):
            with under("weights"):
                return _checked(graph, _stated(self.weights, graph))
        if self.weights == "relative-degree":
            return relative_degree(graph)
        weights = rule_weights(self.weights, degree[links.receiver], degree[links.sender])
        return np.full(len(links), 1 / (1 + degree.max())) if weights is None else weights


class MayBeDirected(Topology):
    """With `directed`, a link from a to b carries messages from a to b only."""

    directed: bool | None = None

    @model_validator(mode="after")
    def _weigh_by_in_degree(self) -> Self:
        if self.directed and "weights" not in self.model_fields_set:
            vars(self)["weights"] = "uniform"  # It is still a default, so it does not count as stated.
        return self


def _stated(own: OwnWeights, graph: Graph) -> Array:
    if own.column is not None:
        if graph.stated_weights is None:
            raise BadInput("needs a network of the kind file, whose links have columns to take weights from", "column")
        return graph.stated_weights
    labels, matrix = None, np.array(own.matrix)
    if own.path is not None:
        from netemu.readers.graphs.matrix import read_matrix

        labels, sparse, understood = read_matrix(own.path, own, own.variable)
        graph.files = [*(file for file in graph.files if file != understood), understood]
        matrix = sparse.toarray() if sparse.shape[0] == len(graph) else sparse
    if matrix.shape != (len(graph), len(graph)):
        rows, columns = matrix.shape
        raise BadInput(f"the matrix is {rows} by {columns}, but the network has {counted(len(graph), 'sensor')}")
    number = np.arange(len(graph)) if labels is None else np.array([graph.sensor(name) for name in labels])
    if (row := first_true((np.abs(matrix.sum(axis=1) - 1) > SUM_TOLERANCE) | (matrix < 0).any(axis=1))) is not None:
        total = f"sums to {matrix[row].sum():.9g}" if matrix[row].min() >= 0 else "has a negative weight"
        rule = "each row must sum to 1, and no weight may be below 0"
        raise BadInput(f"the row of sensor {graph.labels[number[row]]!r} {total}; {rule}")
    rows, columns = np.nonzero(matrix - np.diag(matrix.diagonal()))
    weights = on_links(graph, number[columns], number[rows], matrix[rows, columns])
    if np.isfinite(weights).sum() < len(rows):
        for receiver, sender in zip(number[rows], number[columns], strict=True):
            graph.link(graph.labels[sender], graph.labels[receiver])  # This raises for a link that the network lacks.
    return np.nan_to_num(weights)


def _checked(graph: Graph, weights: Array) -> Array:
    if (link := first_true(~(weights > 0))) is not None:
        receiver, sender = graph.labels[[graph.links.receiver[link], graph.links.sender[link]]]
        raise BadInput(f"{receiver!r} gives its neighbour {sender!r} no positive weight; every link needs one")
    totals = np.bincount(graph.links.receiver, weights, len(graph))
    if (sensor := first_true(totals > 1 + SUM_TOLERANCE)) is not None:
        problem = f"the weights that sensor {graph.labels[sensor]!r} gives its neighbours sum to {totals[sensor]:.9g}"
        raise BadInput(f"{problem}; they may sum to 1 at most, as it keeps the rest for itself")
    return weights
