"""What can be known of a scenario before it runs. Each fact is worked out once, when it is first asked for."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from netemu.algorithms.base import Power
from netemu.core.arrays import Array, batches
from netemu.core.conditions import Condition
from netemu.core.errors import BadInput, NetemuError, some
from netemu.files.code import users_traceback
from netemu.network.distances import Distances, distances
from netemu.network.faults.base import Fault, Targets
from netemu.network.graph import Graph
from netemu.network.topology import Topology
from netemu.signals.base import Site, Source
from netemu.signals.matrix import GivenMatrix

PILOT_STEPS = 2_000
PILOT_VALUES = 50_000_000
# The data's units show in a much smaller sample than that.
GLANCED_STEPS, GLANCED_SENSORS = 32, 64


@dataclass
class Facts:
    network: Topology
    graph: Graph
    weights: Array
    source: Source
    site: Site
    names: list[str]  # of the regressors
    steps: int = 0
    faults: list[tuple[Fault, Targets]] = field(default_factory=list)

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

    @property
    def explodes(self) -> bool:
        return self.source.explodes

    @property
    def equally_noisy(self) -> bool | None:
        own = self.site.own
        return None if "rows" in own else bool(np.all(own.get("noise", 0) == own.get("regressor_noise", 0)))

    @property
    def ideal_conditions(self) -> list[Condition]:
        rule = self.network.weights if isinstance(self.network.weights, str) else "your own"
        uneven = "The weights are not symmetric, so the theory of distributed SG does not apply."
        names = [fault.name for fault, _ in self.faults if fault.while_it_holds(range(self.steps))]
        return [
            Condition("The weights are symmetric and stochastic", self.symmetric, rule, uneven, warns=True),
            Condition("Links and sensors are faultless", not names, some(names) or "no faults", "There are faults."),
            *self.source.conditions(),
        ]

    @cached_property
    def symmetric(self) -> bool:
        return self.network.is_symmetric(self.graph, self.weights)

    @property
    def faults_that_zero_small_numbers(self) -> list[str]:
        return [str(fault.name) for fault, _ in self.faults if fault.zeroes_small_numbers]

    @cached_property
    def units(self) -> Array:
        """The mean square of each of φ's coordinates and of y, roughly, or 0 where the first samples do not tell."""
        squares, count = np.zeros(self.parameters + 1), 0
        few = slice(None if "rows" in self.site.own else GLANCED_SENSORS)
        with suppress(BadInput):  # the run says where a signal fails
            for _, values in () if self.explodes else self.pilot(few, GLANCED_STEPS):
                squares, count = squares + np.einsum("sc,sc->c", values, values), count + len(values)
        return squares / max(1, count)

    def pilot(self, rows: Array | slice = slice(None), most_steps: int = PILOT_STEPS) -> Iterator[tuple[Array, Array]]:
        """A whole log, or the first steps of a model's first run, with no faults and no feedback.

        Yields each sample's sensor, counted within `rows`, and its φ and y. Exploding signals come as their
        mantissas, which keep their directions.
        """
        site = self.site.part(rows, range(1))
        if "rows" in site.own:
            yield site.own["rows"].sensor, site.own["rows"].values
            return
        size, state = len(site.sensors) * site.parameters, None
        steps = int(np.clip(PILOT_VALUES // size, 2, most_steps))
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
