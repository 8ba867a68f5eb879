"""How large μL may be for gradient tracking to be stable."""

import numpy as np

from netemu.algorithms.spectrum import DENSE_UP_TO, least_eigenvalue, mixing_matrix
from netemu.core.arrays import Array
from netemu.core.graph import Graph

TRIED = 2 ** np.arange(-40, 1.01, 1 / 8)
ONE_WAY_RING = 60  # A one-way ring allows this over the cube of its diameter.


def tracking_limit(graph: Graph) -> float:
    """With symmetric weights it is (1 + λ_min)² / 2, which is proved for squared losses. Otherwise it is a guide."""
    if graph.symmetric:
        return (1 + least_eigenvalue(graph)) ** 2 / 2
    # Push gathers d at sensors that hear many, whose steps are then that much longer.
    if len(graph) > DENSE_UP_TO:
        crowding = (1 + graph.degree.max()) / (1 + graph.degree.mean())
        circling = ONE_WAY_RING / max(1, graph.distances.diameter) ** 3 if graph.directed else 1
        return float(min(circling, (1 + min(0, max(-0.5, least_eigenvalue(graph)))) ** 2 / 2) / crowding)
    shares = np.eye(len(graph))
    shares[graph.links.receiver, graph.links.sender] = 1
    shares /= shares.sum(axis=0)
    crowding = np.linalg.matrix_power(shares, 4096).sum(axis=1).max()
    values = np.concatenate([np.linalg.eigvals(mixing_matrix(graph)), np.linalg.eigvals(shares)])
    return float(_largest_stable(values[np.abs(values - 1) > 1e-9]) / crowding)


def _largest_stable(eigenvalues: Array) -> float:
    """With equal curvatures, the mode of an eigenvalue λ goes by the roots of (z − λ)² + μL (z − 1)."""
    value = eigenvalues.astype(complex)[:, None]
    middle, root = value - TRIED / 2, np.sqrt(TRIED * (1 - value) + TRIED**2 / 4)
    unstable = (np.maximum(abs(middle + root), abs(middle - root)) >= 1).any(axis=0)
    return float(TRIED[max(0, int(np.append(unstable, True).argmax()) - 1)])
