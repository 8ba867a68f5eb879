"""A network's links as a matrix."""

from typing import Any

import numpy as np
import scipy  # which loads scipy.sparse only when that is used

from netemu.core.arrays import Array
from netemu.core.graph import Graph


def sparse_matrix(graph: Graph, values: Array | None = None) -> Any:
    """Returns the links' values, or ones, as a sparse matrix of (receiver, sender)."""
    values = np.ones(len(graph.links)) if values is None else values
    return scipy.sparse.csr_array((values, graph.links.sender, graph.first_link), shape=(len(graph), len(graph)))
