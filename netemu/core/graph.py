"""A network as arrays: sensors in natural order, and directed links. An undirected link is one each way."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol
from unicodedata import normalize

import numpy as np

from netemu.core.arrays import Array
from netemu.core.changes import Changes, Levels
from netemu.core.distances import Distances, distances, one_way_distances
from netemu.core.errors import BadInput
from netemu.core.limits import within_limit
from netemu.core.times import TimeAxis
from netemu.core.understood import Understood
from netemu.core.wording import suggestion

GLANCED_STEPS, GLANCED_SPAN = 8, 1_000
EXAMINED_VALUES = 3_000_000


@dataclass(frozen=True)
class Links:
    """Directed links, sorted by receiver and then by sender: the order in which every sum adds."""

    sender: Array
    receiver: Array

    def __len__(self) -> int:
        return len(self.sender)

    def __getitem__(self, chosen: Any) -> "Links":
        return Links(self.sender[chosen], self.receiver[chosen])

    def find(self, sender: Array, receiver: Array) -> Array:
        """Returns the number of the link between each pair of ends, or where there is none, that of the next link."""
        return np.searchsorted(self._keys, receiver << 32 | sender)

    @cached_property
    def _keys(self) -> Array:
        return self.receiver.astype(np.int64) << 32 | self.sender


@dataclass
class Graph:
    labels: Array
    links: Links
    positions: Array | None = None
    # The values of a sensor attribute, such as altitude, by its name.
    attribute: Callable[[str], Array] | None = None
    # For each directed link: the user's own weights, and a survey's loss rates.
    stated_weights: Array | None = None
    loss: Levels | None = None
    notes: list[str] = field(default_factory=list)
    files: list[Understood] = field(default_factory=list)
    # The weights that sensors mix with, for each directed link, and whether both directions always agree.
    weights: Array = field(default_factory=lambda: np.zeros(0))
    symmetric: bool = True
    directed: bool = False
    changes: Changes | None = None  # of a network whose links are not all present at every step
    # What a network that changes over time has read, until it is known how times fall on steps.
    timeline: "Timeline | None" = None
    tracks: Callable[[range], Array] | None = None  # where moving sensors are, as (step, axis, sensor)
    coordinates: Array | None = None  # true and fixed, in 2 or 3 axes, where `positions` may be only a drawing
    seed: int | None = None  # that drew it, where that is not the one stated

    def __len__(self) -> int:
        return len(self.labels)

    @cached_property
    def degree(self) -> Array:
        return np.bincount(self.links.receiver, minlength=len(self))

    @cached_property
    def distances(self) -> Distances:
        return (one_way_distances if self.directed else distances)(self.first_link, self.links.sender)

    @cached_property
    def links_at_a_step(self) -> int:
        """Roughly how many directed links are present at once."""
        if self.changes is None:
            return len(self.links)
        span = self.changes.length or GLANCED_SPAN
        steps = np.linspace(0, span - 1, GLANCED_STEPS).astype(int).tolist()
        return sum(len(self.changes.present(range(step, step + 1)).row) for step in steps) // len(steps)

    def steps_present(self, steps: range) -> Array:
        """Returns in how many of these steps each link is present."""
        if self.changes is None:
            return np.full(len(self.links), len(steps))
        found = self.changes.present(steps)
        return np.bincount(self.links.find(found.sender, found.receiver), minlength=len(self.links))

    def affordable(self, steps: range) -> range:
        """Returns the first of these steps, as many as can be looked at in a moment."""
        return steps[: 1 + EXAMINED_VALUES // (self.links_at_a_step + len(self))]

    @property
    def link_count(self) -> int:
        """How many links the user would count: an undirected one once."""
        return len(self.links) if self.directed else len(self.links) // 2

    @cached_property
    def first_link(self) -> Array:
        return np.concatenate([[0], np.cumsum(self.degree)])

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {normalize("NFC", label): number for number, label in enumerate(self.labels)}

    def find(self, label: str) -> int:
        """Returns its number, or −1. macOS writes ü as two characters, and means the same sensor."""
        return self._numbers.get(normalize("NFC", label), -1)

    def sensor(self, label: str, *key: str | int) -> int:
        if (number := self.find(label)) < 0:
            raise BadInput(f"the network has no sensor {label!r}; {suggestion(label, self.labels[:5000])}", *key)
        return number

    def chosen(self, labels: Sequence[str], *key: str | int) -> Array:
        """Returns these sensors' numbers, in ascending order."""
        return np.unique(np.array([self.sensor(label, *key, n) for n, label in enumerate(labels)], np.int64))

    def links_into(self, sensors: Array) -> Array:
        stretches = (np.arange(self.first_link[sensor], self.first_link[sensor + 1]) for sensor in sensors)
        return np.concatenate([np.zeros(0, np.int64), *stretches])

    def links_from(self, sensors: Array) -> Array:
        first = self._first_out if len(sensors) else None
        stretches = (self.by_sender[first[sensor] : first[sensor + 1]] for sensor in sensors if first is not None)
        return np.sort(np.concatenate([np.zeros(0, np.int64), *stretches]))

    @cached_property
    def out_degree(self) -> Array:
        return np.bincount(self.links.sender, minlength=len(self))

    @cached_property
    def _first_out(self) -> Array:
        return np.concatenate([[0], np.cumsum(self.out_degree)])

    @cached_property
    def by_sender(self) -> Array:
        """The links in order of their senders. In an undirected graph, that is each link's way back."""
        return np.argsort(self.links.sender, kind="stable")

    @cached_property
    def every_link(self) -> Array:
        return np.arange(len(self.links))

    def link(self, sender: str, receiver: str, *key: str | int) -> int:
        source, target = self.sensor(sender, *key), self.sensor(receiver, *key)
        low, high = self.first_link[target : target + 2]
        number = int(low + np.searchsorted(self.links.sender[low:high], source))
        if number == high or self.links.sender[number] != source:
            ends = f"from {sender!r} to {receiver!r}" if self.directed else f"between {sender!r} and {receiver!r}"
            raise BadInput(f"the network has no link {ends}", *key)
        return number

    def between(self, a: str, b: str, one_way: bool, *key: str | int) -> list[int]:
        """Returns the link from a to b, and unless `one_way` the one back. A directed graph need have only one."""
        found, errors = [], []
        for ends in [(a, b)] if one_way else [(a, b), (b, a)]:
            try:
                found.append(self.link(*ends, *key))
            except BadInput as error:
                errors.append(error)
        if not found:
            raise errors[0]
        return found

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "attribute": None}


class Timeline(Protocol):
    """The times in a network's file. They share one clock with a log's, so they are put on steps last."""

    @property
    def times(self) -> Array: ...
    @property
    def interval(self) -> float | str | None: ...
    def on_steps(self, graph: Graph, axis: TimeAxis | None) -> Graph:
        """Returns the graph with its links and changes. `axis` is the log's, if there is one."""


def numbered(sensors: int, a: Array, b: Array, positions: Array | None = None) -> Graph:
    """Sensors 0, 1, 2, ... with a link for each pair of ends."""
    return Graph(np.array([str(n) for n in range(sensors)], object), sorted_links(sensors, a, b), positions)


def sorted_links(sensors: int, a: Array, b: Array, directed: bool = False) -> Links:
    """Returns the distinct links from each a to its b, and unless they are directed, back."""
    within_limit("links", len(a))
    a, b = a[a != b].astype(np.int64), b[a != b].astype(np.int64)
    keys = b * sensors + a if directed else np.concatenate([a * sensors + b, b * sensors + a])
    keys.sort()
    receiver, sender = np.divmod(keys[np.diff(keys, prepend=-1) != 0], sensors)
    return Links(sender.astype(np.int32), receiver.astype(np.int32))


def on_links(graph: Graph, sender: Array, receiver: Array, values: Array) -> Array:
    """Lays values for directed pairs onto the graph's links; the rest are NaN."""
    links, out = graph.links, np.full(len(graph.links), np.nan)
    if len(links):
        found = links.find(sender, receiver.astype(np.int64)).clip(max=len(links) - 1)
        linked = (links.sender[found] == sender) & (links.receiver[found] == receiver)
        out[found[linked]] = values[linked]
    return out
