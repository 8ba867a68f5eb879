"""What can be known of a scenario before it runs. Each fact is worked out once, when it is first asked for."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from netemu.algorithms.base import Power
from netemu.core.arrays import Array, batches
from netemu.core.errors import BadInput, NetemuError
from netemu.files.code import users_traceback
from netemu.network.distances import Distances, distances
from netemu.network.graph import Graph
from netemu.signals.base import Site, Source
from netemu.signals.matrix import GivenMatrix

PILOT_STEPS = 2_000
PILOT_VALUES = 50_000_000


@dataclass
class Facts:
    graph: Graph
    source: Source
    site: Site
    names: list[str]  # of the regressors

    @property
    def parameters(self) -> int:
        return self.site.parameters

    @property
    def largest_degree(self) -> int:
        return int(self.graph.degree.max())

    @cached_property
    def distances(self) -> Distances:
        return distances(self.graph)

    @property
    def diameter(self) -> tuple[int, bool]:
        return self.distances.diameter, self.distances.exact

    @property
    def given_matrix(self) -> Array | None:
        return np.array(self.source.matrix) if isinstance(self.source, GivenMatrix) else None

    def pilot(self, rows: Array | slice = slice(None)) -> Iterator[tuple[Array, Array]]:
        """A whole log, or the first steps of a model's first run, with no faults and no feedback.

        Yields each sample's sensor, counted within `rows`, and its φ and y. Exploding signals come as their
        mantissas, which keep their directions.
        """
        site = self.site.part(rows, range(1))
        if "rows" in site.own:
            yield site.own["rows"].sensor, site.own["rows"].values
            return
        size, state = len(site.sensors) * site.parameters, None
        steps = int(np.clip(PILOT_VALUES // size, 2, PILOT_STEPS))
        estimate = np.zeros(site.shape) if self.source.closed_loop else None
        if estimate is not None and self.source.true_theta:
            estimate += np.array(self.source.true_theta)[:, None]
        for batch in batches(0, steps, 1 + 500_000 // size):
            try:
                with np.errstate(all="ignore"):
                    state, samples, _ = self.source.draw(state or self.source.start(site), site, batch, estimate)
            except NetemuError:
                raise
            except Exception as error:
                raise BadInput(f"the signal fails:\n{users_traceback(error)}") from None
            values = np.concatenate([samples.phi, samples.y], axis=2)[..., 0]
            usable = samples.taken & (np.abs(values) < 1e100).all(axis=2)
            yield np.nonzero(usable)[1], values[usable]

    @cached_property
    def _moments(self) -> tuple[Array, Power]:
        sensors, size = len(self.graph), self.parameters + 1
        pooled, squares = np.zeros((size, size)), np.zeros((size, sensors))
        counts, peak = np.zeros(sensors), np.zeros(size)
        for sensor, values in self.pilot():
            pooled += values.T @ values
            counts += np.bincount(sensor, minlength=sensors)
            squares += [np.bincount(sensor, column**2, sensors) for column in values.T]
            peak = np.maximum(peak, np.abs(values).max(axis=0, initial=0) ** 2)
        return pooled / max(1, counts.sum()), Power((squares / counts.clip(1)).T, peak)

    @property
    def pooled(self) -> Array:
        """The mean of (φ, y)(φ, y)ᵀ over the pilot."""
        return self._moments[0]

    @property
    def power(self) -> Power:
        return self._moments[1]

    @cached_property
    def correlation(self) -> Array:
        """R, pooled over the sensors."""
        exact = self.source.second_moment(self.site)
        return self.pooled[:-1, :-1] if exact is None else exact

    @cached_property
    def minor_component(self) -> Array:
        vector = np.linalg.eigh(self.correlation)[1][:, 0]
        return vector * np.sign(vector[np.abs(vector).argmax()])
