"""No samples, but the correlation matrix R itself: the deterministic system of Möller's paper."""

from typing import Literal

import numpy as np

from netemu.core.arrays import Array, Samples, State
from netemu.core.graph import Graph
from netemu.core.model import Matrix
from netemu.signals.base import Drawn, Measurements, Site
from netemu.signals.gaussian import checked_covariance
from netemu.signals.moments import RegressorSource


class GivenMatrix(RegressorSource):
    kind: Literal["matrix"] = "matrix"
    matrix: Matrix

    def dimension(self) -> int:
        return len(self.matrix)

    def bind(self, graph: Graph, site: Site, steps: int | None) -> Measurements:
        checked_covariance(self.matrix, "matrix")
        return Measurements(self, site)

    @property
    def given_matrix(self) -> Array:
        return np.array(self.matrix)

    def draw(self, state: State, site: Site, steps: range, estimate: Array | None) -> Drawn:
        sensors, parameters, runs = site.shape
        phi, y = np.zeros((len(steps), *site.shape)), np.zeros((len(steps), sensors, 1, runs))
        matrix = np.broadcast_to(np.array(self.matrix)[:, :, None], (*phi.shape[:3], parameters, 1))
        return Drawn(state, Samples.of(steps, np.ones(phi.shape[:2], bool), phi=phi, y=y, matrix=matrix))
