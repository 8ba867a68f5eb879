"""The work that every baseline does: distributed SG, white Gaussian regressors, Metropolis weights."""

from pathlib import Path

import numpy as np
from scipy import sparse

THETA = np.arange(1.0, 11.0)
MU, NU, NOISE_STD, ROUNDS = 0.25, 0.7, 1.2, 4
GRAPH28 = Path(__file__).parents[2] / "tests" / "cases" / "graph28.csv"


def metropolis(edge_file: Path = GRAPH28) -> sparse.csr_array:
    i, j = np.loadtxt(edge_file, delimiter=",", skiprows=1, dtype=int).T
    i, j = np.r_[i, j], np.r_[j, i]
    degree = np.bincount(i)
    links = sparse.csr_array((1 / (1 + np.maximum(degree[i], degree[j])), (i, j)))
    return sparse.csr_array(links + sparse.diags_array(1 - links.sum(axis=1)))
