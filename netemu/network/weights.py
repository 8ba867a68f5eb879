"""The rules that weigh a link by more than the degrees at its two ends, and so need a fixed network."""

import numpy as np

from netemu.core.arrays import Array
from netemu.core.errors import BadInput
from netemu.core.graph import Graph
from netemu.core.wording import some

FOR_FIXED_NETWORKS = ("relative-degree", "hastings")


def relative_degree(graph: Graph) -> Array:
    """Returns a_ij = n_j / Σ_k n_k over i and its neighbours, where n counts a sensor and its neighbours."""
    size, links = 1 + graph.degree, graph.links
    around = size + np.bincount(links.receiver, size[links.sender], len(graph))
    return size[links.sender] / around[links.receiver]


def hastings(graph: Graph, noise: Array | None) -> Array:
    """Returns a_ij = v_i / max(n_i v_i, n_j v_j). Sensor i then counts in proportion to 1 / v_i, for a noise of v."""
    if graph.directed:
        raise BadInput("hastings needs links that go both ways, and the network is directed")
    if noise is None:
        raise BadInput("hastings weighs sensors by their noise, so it needs signals that state noise.std")
    if not noise.all():
        exact = some(graph.labels[noise == 0].tolist())
        raise BadInput(f"hastings needs noisy samples at every sensor, unlike {exact} here; use another rule")
    weighed, links = (1 + graph.degree) * noise, graph.links
    return noise[links.receiver] / np.maximum(weighed[links.receiver], weighed[links.sender])
