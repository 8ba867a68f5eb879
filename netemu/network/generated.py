"""Networks made from a few parameters. Their sensors are labelled 0, 1, 2, ..."""

import itertools
import math
from typing import Literal

import numpy as np
from pydantic import NonNegativeInt, PositiveFloat, PositiveInt

from netemu.core.errors import BadInput
from netemu.core.graph import Graph, numbered
from netemu.core.model import Probability
from netemu.core.proximity import within_radius
from netemu.core.random import Stream
from netemu.network.regular import regular_links
from netemu.network.topology import Topology

# A search for a connected network gives up after this many draws, or sooner for a large network.
DRAWS, DRAWN_LINKS = 1_000, 2_000_000
NEXT_SEED = 1_000_003  # A step of 1 would give neighbouring seeds the same network.


class Sized(Topology):
    sensors: PositiveInt

    def size(self) -> tuple[int, float]:
        return self.sensors, self.sensors * self.mean_degree() / 2

    def mean_degree(self) -> float:
        return 2


class Ring(Sized):
    kind: Literal["ring"] = "ring"

    def build(self, seed: int) -> Graph:
        each = np.arange(self.sensors)
        return numbered(self.sensors, each, np.roll(each, 1), _circle(self.sensors))


class Path(Sized):
    kind: Literal["path"] = "path"

    def build(self, seed: int) -> Graph:
        each = np.arange(self.sensors)
        return numbered(self.sensors, each[:-1], each[1:], _circle(self.sensors + 1)[:-1])


class Star(Sized):
    """A star whose hub is sensor 0."""

    kind: Literal["star"] = "star"

    def build(self, seed: int) -> Graph:
        leaves = np.arange(1, self.sensors)
        return numbered(self.sensors, 0 * leaves, leaves, np.vstack([[0, 0], _circle(len(leaves))]))


class Complete(Sized):
    kind: Literal["complete"] = "complete"

    def mean_degree(self) -> float:
        return self.sensors - 1

    def build(self, seed: int) -> Graph:
        a, b = np.triu_indices(self.sensors, 1)
        return numbered(self.sensors, a, b, _circle(self.sensors))


class Grid(Topology):
    """A rectangular grid whose sensors are numbered row by row."""

    kind: Literal["grid"] = "grid"
    rows: PositiveInt
    columns: PositiveInt

    def size(self) -> tuple[int, float]:
        return self.rows * self.columns, 2 * self.rows * self.columns

    def build(self, seed: int) -> Graph:
        grid = np.arange(self.rows * self.columns).reshape(self.rows, self.columns)
        a = np.concatenate([grid[:, :-1].ravel(), grid[:-1].ravel()])
        b = np.concatenate([grid[:, 1:].ravel(), grid[1:].ravel()])
        row, column = np.divmod(grid.ravel(), self.columns)
        return _located(numbered(grid.size, a, b, np.column_stack([column, -row])))


class Random(Sized):
    """A random network, drawn with the scenario's seed unless it has a `seed` of its own."""

    seed: NonNegativeInt | None = None
    connected: bool | None = None  # With this it is drawn again until it is connected.

    def build(self, seed: int) -> Graph:
        first = seed if self.seed is None else self.seed
        draws = int(np.clip(DRAWN_LINKS // (1 + sum(self.size())), 3, DRAWS))
        for tried in range(first, first + draws * NEXT_SEED, NEXT_SEED):
            graph = self.draw(tried)
            if not self.connected:
                return graph
            if graph.distances.components == 1:
                graph.seed = tried
                if tried != first:
                    graph.notes.append(f"The first connected network was drawn with seed {tried}.")
                return graph
        raise BadInput(f"none of {draws:,} draws was connected; give the network more links", "connected")

    def draw(self, seed: int) -> Graph:
        raise NotImplementedError

    def from_networkx(self, generator: str, *arguments: float, seed: int) -> Graph:
        import networkx as nx

        try:
            graph = getattr(nx, generator)(*arguments, seed=seed)
        except nx.NetworkXError as error:
            raise BadInput(f"there is no such graph: {error}") from None
        ends = np.fromiter(itertools.chain.from_iterable(graph.edges), np.int64)
        graph.clear()  # A networkx graph refers to itself, so its memory would wait for the garbage collector.
        return numbered(self.sensors, ends[::2], ends[1::2])


class Geometric(Random):
    """A network of sensors scattered on the unit square and linked within `radius`."""

    kind: Literal["geometric"] = "geometric"
    radius: PositiveFloat

    def mean_degree(self) -> float:
        return self.sensors * min(1, math.pi * min(1, self.radius) ** 2)

    def draw(self, seed: int) -> Graph:
        stream = Stream(seed, "positions", np.arange(self.sensors), range(1))
        positions = stream.uniform(range(1), 2)[0, :, :, 0]
        return _located(numbered(self.sensors, *within_radius(positions, self.radius), positions))


class ErdosRenyi(Random):
    kind: Literal["erdos-renyi"] = "erdos-renyi"
    probability: Probability

    def mean_degree(self) -> float:
        return self.sensors * self.probability

    def draw(self, seed: int) -> Graph:
        return self.from_networkx("fast_gnp_random_graph", self.sensors, self.probability, seed=seed)


class OfDegree(Random):
    degree: PositiveInt

    def mean_degree(self) -> float:
        if self.degree >= self.sensors:
            raise BadInput(f"must be below the number of sensors, {self.sensors}", "degree")
        return self.degree

    def half_degree(self) -> int:
        if self.degree % 2:
            raise BadInput(f"must be even for a network of the kind {self.kind}", "degree")
        return self.degree // 2


class WattsStrogatz(OfDegree):
    """A ring lattice whose links are each rewired with `probability`."""

    kind: Literal["watts-strogatz"] = "watts-strogatz"
    probability: Probability

    def draw(self, seed: int) -> Graph:
        degree = 2 * self.half_degree()
        return self.from_networkx("watts_strogatz_graph", self.sensors, degree, self.probability, seed=seed)


class BarabasiAlbert(OfDegree):
    """A network grown by attaching each new sensor to degree / 2 others."""

    kind: Literal["barabasi-albert"] = "barabasi-albert"

    def draw(self, seed: int) -> Graph:
        return self.from_networkx("barabasi_albert_graph", self.sensors, self.half_degree(), seed=seed)


class RandomRegular(OfDegree):
    kind: Literal["random-regular"] = "random-regular"

    def draw(self, seed: int) -> Graph:
        if self.degree * self.sensors % 2:
            raise BadInput("must be even when the number of sensors is odd, as every link has two ends", "degree")
        return numbered(self.sensors, *regular_links(self.sensors, self.degree, seed))


def _circle(points: int) -> np.ndarray:
    angle = np.linspace(0, 2 * np.pi, points, endpoint=False)
    return np.column_stack([np.sin(angle), np.cos(angle)])


def _located(graph: Graph) -> Graph:
    """Marks the positions as where the sensors truly are."""
    graph.coordinates = graph.positions
    return graph
