"""The eigenvalues of the weights, from which the algorithms of fitting choose their defaults."""

import numpy as np

from netemu.core.arrays import Array
from netemu.core.graph import Graph

DENSE_UP_TO = 500  # sensors
LEAST_WHILE_CHANGING = -0.5  # taken for the weights of a single step, which are those of a sparser graph


def mixing_matrix(graph: Graph) -> Array:
    matrix = np.zeros((len(graph), len(graph)))
    matrix[graph.links.receiver, graph.links.sender] = graph.weights
    return matrix + np.diag(1 - matrix.sum(axis=1))


def least_eigenvalue(graph: Graph) -> float:
    """Returns λ_min of the weights, or for a large network Gershgorin's bound on it."""
    if len(graph) > DENSE_UP_TO:
        least = 1 - 2 * np.bincount(graph.links.receiver, graph.weights, 1).max()
    else:
        least = (np.linalg.eigvalsh if graph.symmetric else np.linalg.eigvals)(mixing_matrix(graph)).real.min()
    return float(min(least, LEAST_WHILE_CHANGING) if graph.changes else least)


def spectral_gap(graph: Graph, weighted: bool = True) -> float:
    """Returns the least eigenvalue above 0 of I − W, or of the plain Laplacian. For a large network it is a guess."""
    weights = graph.weights if weighted else np.ones(len(graph.links))
    if not weights.any():
        return 1
    if len(graph) > DENSE_UP_TO:
        return float(weights.sum() / len(graph) * min(1, 4 / max(1, graph.distances.diameter) ** 2))
    laplacian = np.diag(np.bincount(graph.links.receiver, weights, len(graph)))
    laplacian[graph.links.receiver, graph.links.sender] = -weights
    values = np.linalg.eigvals(laplacian).real
    return float(values[values > 1e-9 * weights.max()].min())
