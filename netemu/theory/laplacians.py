"""The matrix form's L = I − A as a sparse matrix, whichever messages are lost."""

from functools import cached_property
from typing import Any

import numpy as np
import scipy  # Its submodules are slow to import, and load only when they are first used.

from netemu.core.arrays import Array
from netemu.core.graph import Graph


class Laplacians:
    def __init__(self, graph: Graph, weights: Array, renormalize: bool) -> None:
        self._present, self._sensors, self._renormalize = np.flatnonzero(weights), len(graph), renormalize
        self._links, self._weights = graph.links[self._present], weights[self._present, None]
        self._all_heard = np.zeros((len(weights), 1), bool)
        self._patterns: dict[int, tuple[Array, Any]] = {}

    @cached_property
    def lossless(self) -> Any:
        return self.without(self._all_heard)

    def without(self, lost: Array) -> Any:
        """Takes the lost messages as (link, run). L has a row for each sensor and run, as each run loses others."""
        lost, (row, pattern) = lost[self._present], self._pattern(lost.shape[1])
        heard, size = (self._weights * ~lost).ravel(), pattern.shape[0]
        if self._renormalize:
            heard = heard / (1 - np.bincount(row, (self._weights * lost).ravel(), size)).clip(1e-300)[row]
        entries = np.concatenate([np.bincount(row, heard, size), -heard])
        return scipy.sparse.csr_array((entries[pattern.data], pattern.indices, pattern.indptr), pattern.shape)

    def _pattern(self, runs: int) -> tuple[Array, Any]:
        """Returns each message's row, and a matrix that holds the number of each entry, with the diagonal's first."""
        if runs not in self._patterns:
            ends = self._links.receiver, self._links.sender
            row, column = ((end[:, None].astype(int) * runs + np.arange(runs)).ravel() for end in ends)
            diagonal = np.arange(self._sensors * runs)
            places = np.concatenate([diagonal, row]), np.concatenate([diagonal, column])
            self._patterns[runs] = row, scipy.sparse.csr_array((np.arange(len(places[0])), places))
        return self._patterns[runs]
