"""Parses the formats of graph tools, each with networkx or SciPy."""

import io
import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple
from xml.etree.ElementTree import fromstring

import networkx as nx

from netemu.core.limits import within_limit

# networkx writes two ids, of which a tuple has spaces, and then the link's attributes in braces.
WITH_ATTRIBUTES = re.compile(r"\s*(\(.*?\)|\S+?)[\s,;]+(\(.*?\)|\S+?)(?:[\s,;]+(\{.*\}))?\s*")
UNLISTED = "a link names a node that is not listed"


class Content(NamedTuple):
    data: bytes
    encoding: str | None
    directed: bool  # This is for the formats that do not say.
    weighted: bool

    @property
    def text(self) -> str:
        return self.data.decode(self.encoding or "utf-8").removeprefix("\ufeff")

    def lines(self, comments: str) -> list[tuple[int, str]]:
        """Returns the lines that are neither blank nor comments, with their numbers."""
        numbered = enumerate(map(str.strip, io.StringIO(self.text, newline=None)), 1)
        return [(number, line) for number, line in numbered if line and line[0] not in comments]

    def empty_graph(self) -> nx.Graph:
        return nx.MultiDiGraph() if self.directed else nx.MultiGraph()


def gml(content: Content) -> nx.Graph:
    def mended(token: re.Match[str]) -> str:
        if token["digits"]:  # networkx would read 1e-01 as 1.
            return f"{token['digits']}.0"
        if token["top"]:  # It refuses parallel links unless the file declares them.
            return "graph [ multigraph 1 "
        return token["kept"] or ""

    tokens = r'(?P<kept>"[^"]*"|#.*)|(?<=\s)(?P<digits>[+-]?\d+)(?=[eE][+-]?\d+[\s\]])'
    tokens += r"|(?P<top>\bgraph\s*\[)|\bmultigraph\s+[01]"
    graph = nx.parse_gml(re.sub(tokens, mended, content.text), label=None)
    return _by_label(graph)


def gexf(content: Content) -> nx.Graph:
    ids = [node.get("id") for node in fromstring(content.data).iterfind(".//{*}node")]
    graph = _as_declared(nx.read_gexf(io.BytesIO(content.data)), ids)
    for _, data in graph.nodes(data=True):
        data.update(graph.graph.get("node_default", {}) | data.get("viz", {}).get("position", {}) | data)
    return _by_label(graph)


def graphml(content: Content) -> nx.Graph:
    ids = [node.get("id") for node in fromstring(content.data).iterfind(".//{*}node")]
    graph = nx.read_graphml(io.BytesIO(content.data), force_multigraph=True)
    for _, data in graph.nodes(data=True):
        data.update(graph.graph.get("node_default", {}) | data)
    for *_, data in graph.edges(data=True):
        data.update(graph.graph.get("edge_default", {}) | data)
    return _as_declared(graph, ids)


def node_link(content: Content) -> nx.Graph:
    data = json.loads(content.text if content.encoding else content.data)
    key = "edges" if "edges" in data else "links"
    links = [{name: value for name, value in link.items() if name != "key"} for link in data[key]]
    graph = nx.node_link_graph({**data, key: links, "multigraph": True}, edges=key)
    return _as_declared(graph, [json.dumps(node.get("id", n)) for n, node in enumerate(data["nodes"])])


def pajek(content: Content) -> nx.Graph:
    lines = [line for _, line in content.lines("%")]

    def section_is_empty(n: int) -> bool:
        return n + 1 == len(lines) or lines[n + 1].startswith("*")

    # Pajek itself writes both *Arcs and *Edges, even if one has no rows.
    lines = [line for n, line in enumerate(lines) if line.lower() not in ("*arcs", "*edges") or not section_is_empty(n)]
    sections = [line.split()[0].lower() for line in lines if line[0] == "*" and not line.lower().startswith("*network")]
    # networkx would pass over any other section, or take its rows for links of the wrong kind.
    if sections not in (["*vertices", "*edges"], ["*vertices", "*arcs"], ["*vertices"]):
        found = ", ".join(sections) or "no sections"
        raise ValueError(f"it has {found}; keep only *Vertices and one of *Edges and *Arcs, or convert it to GraphML")
    top = next(n for n, line in enumerate(lines) if line.lower().startswith("*vertices"))
    count, lines[top] = int(lines[top].split()[1]), " ".join(lines[top].split()[:2])
    if section_is_empty(top):  # The vertices need not be listed.
        within_limit("sensors", count)
        lines[top + 1 : top + 1] = [f"{n} {n}" for n in range(1, count + 1)]
    if len(sections) == 1:  # networkx would call a graph with no links directed.
        lines.append("*Arcs" if content.directed else "*Edges")
    graph = nx.parse_pajek(lines)
    if len(graph) != count:
        raise ValueError("two nodes have the same label" if len(graph) < count else UNLISTED)
    return graph


def adjacency_list(content: Content) -> nx.Graph:
    rows = [re.sub(r"^(\S+?):(?=\s|$)|[,;]", r"\1 ", line) for _, line in content.lines("#%")]
    if broken := next((row for row in rows if re.search(r"[(){}]", row)), None):
        raise ValueError(f"the ids in {broken[:40]!r} hold spaces or attributes; save the graph as GraphML instead")
    return nx.parse_adjlist(rows, create_using=nx.DiGraph if content.directed else nx.Graph)


def edge_list(content: Content) -> nx.Graph:
    rows = []
    for number, line in content.lines("#%"):
        if not (found := WITH_ATTRIBUTES.fullmatch(line)):
            raise ValueError(f"line {number} is not two ids and their attributes in braces")
        rows.append("\0".join([found[1], found[2], re.sub(r"np\.\w+\((.*?)\)", r"\1", found[3] or "{}")]))
    return nx.parse_edgelist(rows, None, "\0", content.empty_graph(), data=content.weighted)


def _by_label(graph: nx.Graph) -> nx.Graph:
    """Names the nodes by their labels, if each has one of its own."""
    labels: dict[Any, str] = {node: str(label) for node, label in graph.nodes(data="label") if label not in (None, "")}
    return nx.relabel_nodes(graph, labels) if len(set(labels.values())) == len(graph) else graph


def _as_declared(graph: nx.Graph, ids: Sequence[str | None]) -> nx.Graph:
    """Returns the graph if its nodes are those listed, as networkx silently merges, invents and skips nodes."""
    if len(set(ids)) < (listed := len(ids)):
        raise ValueError("two nodes have the same id")
    if len(graph) != listed:
        raise ValueError(UNLISTED if len(graph) > listed else "it holds several graphs")
    return graph
