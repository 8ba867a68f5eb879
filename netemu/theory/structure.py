"""The shape of a network: how well it mixes, and where one failure would split it."""

from typing import Any

import numpy as np

from netemu.core.graph import Graph
from netemu.core.matrices import sparse_matrix
from netemu.theory.lanczos import largest_eigenvalue

DENSE_UP_TO = 1_000  # sensors
SEARCHED_UP_TO = 1_000_000  # links


def structure(graph: Graph) -> dict[str, Any]:
    distances = graph.distances
    gap, exact = _spectral_gap(graph)
    return {
        "sensors": len(graph),
        "links": graph.link_count,
        "directed": graph.directed,
        "changing": graph.changes is not None,
        "seed": graph.seed,
        "components": distances.components,
        "degree": {"min": int(graph.degree.min()), "mean": float(graph.degree.mean()), "max": int(graph.degree.max())},
        "diameter": distances.diameter,
        "diameter_is_exact": distances.exact,
        "spectral_gap": gap,
        "spectral_gap_is_exact": exact,
        **_weak_points(graph),
    }


def _spectral_gap(graph: Graph) -> tuple[float | None, bool]:
    """Returns 1 − λ₂ of the weights, and whether that is exact or an upper bound."""
    if len(graph) == 1 or graph.changes:
        return None, True
    if graph.distances.components > 1 and not graph.directed:
        return 0.0, True
    links = sparse_matrix(graph, graph.weights)
    own = 1 - links.sum(axis=1)
    if len(graph) <= DENSE_UP_TO:
        return 1 - float(np.sort(np.linalg.eigvals(links.toarray() + np.diag(own)).real)[-2]), True
    if not graph.symmetric:
        return None, False
    # Taking the mean off twice moves the eigenvalue 1 to −1, out of the way.
    return 1 - largest_eigenvalue(lambda v: links @ v + own * v - 2 * v.mean(), (len(graph),), 200), False


def _weak_points(graph: Graph) -> dict[str, Any]:
    """Returns the bridges and the cut sensors, or None for each where the network is too large to search."""
    import networkx as nx

    links, labels = graph.links, graph.labels
    if graph.link_count > SEARCHED_UP_TO:
        return {"bridges": None, "cut_sensors": None}
    once = links if graph.directed else links[links.sender < links.receiver]
    undirected = nx.Graph(zip(once.sender.tolist(), once.receiver.tolist(), strict=True))
    # A bridge is a biconnected part of two sensors, and a cut sensor is in more than one part.
    parts = [sorted(part) for part in nx.biconnected_components(undirected)]
    shared = np.bincount(np.concatenate([[], *parts]).astype(int), minlength=len(labels)) > 1
    bridges = [labels[part].tolist() for part in sorted(part for part in parts if len(part) == 2)]
    return {"bridges": bridges, "cut_sensors": labels[shared].tolist()}
