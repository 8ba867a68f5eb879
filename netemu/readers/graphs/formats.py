"""Reads networks from GraphML, GML and node-link JSON."""

import io
import json
import re
from collections.abc import Sequence
from xml.etree.ElementTree import fromstring

import networkx as nx
import numpy as np

from netemu.core.arrays import Array
from netemu.core.errors import BadInput, suggestion
from netemu.core.graph import Graph, labelled
from netemu.core.limits import within_limit
from netemu.readers.graphs.edges import lay_weights
from netemu.readers.inputs import Input


def _gml(content: bytes) -> nx.Graph:
    # networkx refuses parallel links unless the file declares them, and repeated labels always.
    text = re.sub(r"\bmultigraph\s+[01]", "", content.decode("utf-8-sig"))
    text = re.sub(r"(?<=\s)([+-]?\d+)([eE][+-]?\d+)(?=[\s\]])", r"\1.0\2", text)  # It would read 1e-01 as 1.
    graph = nx.parse_gml(re.sub(r"\bgraph\s*\[", "graph [ multigraph 1 ", text, count=1), label=None)
    labels = {node: str(label) for node, label in graph.nodes(data="label") if label is not None}
    return nx.relabel_nodes(graph, labels) if len(set(labels.values())) == len(graph) else graph


def _node_link(content: bytes) -> nx.Graph:
    data = json.loads(content)
    key = "edges" if "edges" in data else "links"
    links = [{name: value for name, value in link.items() if name != "key"} for link in data[key]]
    graph = nx.node_link_graph({**data, key: links, "multigraph": True}, edges=key)
    ids = [json.dumps(node.get("id", n)) for n, node in enumerate(data["nodes"])]
    return _as_declared(graph, ids)


def _graphml(content: bytes) -> nx.Graph:
    ids = [node.get("id") for node in fromstring(content).iterfind(".//{*}node")]
    graph = nx.read_graphml(io.BytesIO(content), force_multigraph=True)
    for _, data in graph.nodes(data=True):
        data.update(graph.graph.get("node_default", {}) | data)
    for *_, data in graph.edges(data=True):
        data.update(graph.graph.get("edge_default", {}) | data)
    return _as_declared(graph, ids)


def _as_declared(graph: nx.Graph, ids: Sequence[str | None]) -> nx.Graph:
    """Returns the graph if its nodes are those listed, as networkx silently merges, invents and skips nodes."""
    if len(set(ids)) < (listed := len(ids)):
        raise ValueError("two nodes have the same id")
    if len(graph) != listed:
        raise ValueError("a link names a node that is not listed" if len(graph) > listed else "it holds several graphs")
    return graph


FORMATS = {".gml": _gml, ".graphml": _graphml, ".xml": _graphml, ".json": _node_link}


def read_graph(file: Input, weight: str | None, more_sensors: Sequence[str], directed: bool | None) -> Graph:
    within_limit("bytes in a graph file", file.size)
    try:
        with file.open() as stream:
            parsed = FORMATS[file.suffix](stream.read())
    except Exception as error:  # networkx may raise almost anything for a damaged file.
        reason = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise BadInput(f"{file.name} cannot be read as a graph: {reason}") from None
    parsed.add_nodes_from(set(more_sensors) - set(map(str, parsed)))
    labels = [str(node) for node in parsed]
    if not labels or len(set(labels)) < len(labels) or not all(name and name.isprintable() for name in labels):
        raise BadInput(f"{file.name} needs at least one node, and a distinct, printable id for each")
    indices = {node: index for index, node in enumerate(parsed)}
    edges = list(parsed.edges(data=weight or "weight"))
    a, b = (np.array([indices[edge[end]] for edge in edges], int) for end in (0, 1))
    if directed and not parsed.is_directed():  # The order of a link's ends is not kept then.
        raise BadInput(f"{file.name} declares that its links go both ways", "directed")
    graph, number = labelled(labels, a, b, file.name, bool(directed))
    if parsed.is_directed() and directed is None:
        graph.notes.append(f"{file.name} is directed; its links go both ways here, unless you state directed: true.")
    if weight is not None:
        if any(edge[2] is None for edge in edges):
            raise BadInput(f"not every link of {file.name} has {weight!r}", "weights", "column")
        lay_weights(graph, number[a], number[b], _numbers([edge[2] for edge in edges], weight))
    nodes = [data for _, data in parsed.nodes(data=True)]
    known = {str(name) for data in nodes for name in data}

    def attribute(name: str) -> Array:
        if name not in known:
            raise BadInput(f"no node of {file.name} has {name!r}; {suggestion(name, known)}")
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
        raise BadInput(f"not every {name!r} in the graph is a number") from None
