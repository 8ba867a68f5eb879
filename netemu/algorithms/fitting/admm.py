"""Relaxed ADMM over lossy links (Bastianello, Carli, Schenato and Todescato, 2021)."""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field

from netemu.algorithms.base import Facts, Needs, Neighbours
from netemu.algorithms.fitting.base import EachParameter, FittingAlgorithm, column, refuse_wrong_length
from netemu.algorithms.spectrum import spectral_gap
from netemu.core.arrays import Array, State
from netemu.problems.curvature import curvature
from netemu.problems.fitting import FittingSample


class ADMM(FittingAlgorithm):
    """θ_i = argmin f_i(θ) − θ·Σ_j z_ij + ρ d_i ‖θ‖² / 2, and i sends each j its own 2ρ θ_i − z_ij.

    On hearing q from j, z_ij = (1 − α) z_ij + α q. It converges for every ρ > 0 and 0 < α < 1, with or without loss.
    """

    kind: Literal["admm"] = "admm"
    rho: EachParameter | None = None
    relaxation: Annotated[float, Field(gt=0, lt=1)] = 0.5

    @property
    def network_needs(self) -> Needs:
        return Needs(link_messages=True, link_state=True)

    def start_links(self, blank: Array) -> State:
        return State(z=blank)

    def step(self, state: State, sample: FittingSample, net: Neighbours) -> State:
        rho, alpha, z = column(self.rho), self.relaxation, state.z
        degree = net.total(np.ones((len(z), 1, 1)))  # A link that is absent still counts.
        estimate = sample.objective.minimize(state.estimate, linear=net.total(z), penalty=rho * degree)
        inbox = net.swap(2 * rho * estimate[net.receiver] - z)
        return State(estimate=estimate, z=np.where(inbox.heard, (1 - alpha) * z + alpha * inbox.values, z))

    def settle(self, facts: Facts) -> Self:
        """By default ρ is the geometric mean of the extreme curvatures, over that of the Laplacian's eigenvalues."""
        refuse_wrong_length(self.rho, facts, "rho")
        if self.rho is not None:
            return super().settle(facts)
        bends, graph = facts.signals.derived(curvature), facts.graph
        spread = spectral_gap(graph, weighted=False) * max(1, graph.degree.mean())
        rho = bends.scale * np.sqrt(bends.least_at_optimum * bends.largest_at_optimum / spread)
        return super().settle(facts).model_copy(update={"rho": [float(f"{each:.3g}") for each in rho]})
