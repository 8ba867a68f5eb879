"""Reads a network from the formats of graph tools."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from netemu.core.arrays import Array
from netemu.core.errors import BadInput
from netemu.core.graph import Graph
from netemu.core.labels import labelled
from netemu.core.limits import within_limit
from netemu.core.model import CONTROL
from netemu.core.understood import Understood
from netemu.core.wording import suggestion
from netemu.readers.graphs import parsers
from netemu.readers.graphs.edges import lay_weights
from netemu.readers.inputs import Input
from netemu.readers.tables.keys import not_decoded

PARSERS = {"gml": parsers.gml, "graphml": parsers.graphml, "gexf": parsers.gexf, "json": parsers.node_link}
PARSERS |= {"pajek": parsers.pajek, "adjlist": parsers.adjacency_list, "edgelist": parsers.edge_list}


def read_graph(
    file: Input, form: str, encoding: str | None, weight: str | None, more_sensors: Sequence[str], directed: bool | None
) -> Graph:
    within_limit("bytes in a graph file", file.size)
    try:
        with file.open() as stream:
            parsed = PARSERS[form](parsers.Content(stream.read(), encoding, bool(directed), weight is not None))
    except UnicodeError:
        raise not_decoded(file.name, encoding) from None
    except Exception as error:  # networkx may raise almost anything for a damaged file.
        reason = f"it lacks {error}" if isinstance(error, KeyError) else str(error) or "it ends too soon"
        raise BadInput(f"{file.name} cannot be read as a graph ({form}): {reason}") from None
    parsed.add_nodes_from(set(more_sensors) - set(map(str, parsed)))
    labels = [str(node) for node in parsed]
    if not labels:
        raise BadInput(f"{file.name} has no nodes")
    for label, count in Counter(labels).items():
        if count > 1 or not label or re.search(CONTROL, label):
            raise BadInput(f"{file.name} has a node with the id {label!r}; give each node a printable id of its own")
    indices = {node: index for index, node in enumerate(parsed)}
    edges = list(parsed.edges(data=weight or "weight"))
    a, b = (np.array([indices[edge[end]] for edge in edges], int) for end in (0, 1))
    if directed and not parsed.is_directed():  # The order of a link's ends is not kept then.
        raise BadInput(f"{file.name} declares that its links go both ways; remove this key", "directed")
    graph, number = labelled(labels, a, b, file.name, bool(directed))
    graph.files = [Understood(file.name, form, rows=len(edges))]
    if parsed.is_directed() and directed is None:
        graph.notes.append(f"{file.name} is directed; its links go both ways here, unless you state directed: true.")
    if weight is not None:
        if any(edge[2] is None for edge in edges):
            raise BadInput(f"some links of {file.name} lack the attribute {weight!r}", "weights", "column")
        lay_weights(graph, number[a], number[b], _numbers([edge[2] for edge in edges], weight))
    nodes = [data for _, data in parsed.nodes(data=True)]
    known = {str(name) for data in nodes for name in data}

    def attribute(name: str) -> Array:
        if name not in known:
            raise BadInput(f"no node of {file.name} has the attribute {name!r}; {suggestion(name, known)}")
        return _numbers([data.get(name) for data in nodes], name)[np.argsort(number)]

    graph.attribute = attribute
    for axes in ("x", "y"), ("Longitude", "Latitude"), ("lon", "lat"):
        if all(isinstance(data.get(axis), int | float) for data in nodes for axis in axes):
            graph.positions = np.column_stack([attribute(axis) for axis in axes])
    return graph


def _numbers(values: list[object], name: str) -> Array:
    try:
        return np.array(values, float).reshape(len(values))
    except (ValueError, TypeError):
        raise BadInput(f"the attribute {name!r} has values that are not numbers") from None
