"""A network as arrays: sensors in natural order, and links in both directions."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any
from unicodedata import normalize

import numpy as np

from netemu.core.arrays import Array
from netemu.core.distances import Distances, distances
from netemu.core.errors import BadInput, counted, some, suggestion
from netemu.core.limits import within_limit


@dataclass(frozen=True)
class Links:
    """Directed links, sorted by receiver and then by sender: the order in which every sum adds."""

    sender: Array
    receiver: Array

    def __len__(self) -> int:
        return len(self.sender)

    def __getitem__(self, chosen: Any) -> "Links":
        return Links(self.sender[chosen], self.receiver[chosen])


@dataclass
class Graph:
    labels: Array
    links: Links
    positions: Array | None = None
    # The values of a sensor attribute, such as altitude, by its name.
    attribute: Callable[[str], Array] | None = None
    # For each directed link: the user's own weights, and a survey's loss rates.
    stated_weights: Array | None = None
    loss: Array | None = None
    notes: list[str] = field(default_factory=list)
    # The weights that sensors mix with, for each directed link, and whether both directions always agree.
    weights: Array = field(default_factory=lambda: np.zeros(0))
    symmetric: bool = True

    def __len__(self) -> int:
        return len(self.labels)

    @cached_property
    def degree(self) -> Array:
        return np.bincount(self.links.receiver, minlength=len(self))

    @cached_property
    def distances(self) -> Distances:
        return distances(self.first_link, self.links.sender)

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

    def back(self, links: Array) -> Array:
        """Returns the link that goes the other way, for each of these."""
        return self._reversed[links]

    @cached_property
    def _reversed(self) -> Array:
        return np.argsort(self.links.sender, kind="stable")

    @cached_property
    def every_link(self) -> Array:
        return np.arange(len(self.links))

    def link(self, sender: str, receiver: str, *key: str | int) -> int:
        source, target = self.sensor(sender, *key), self.sensor(receiver, *key)
        low, high = self.first_link[target : target + 2]
        number = int(low + np.searchsorted(self.links.sender[low:high], source))
        if number == high or self.links.sender[number] != source:
            raise BadInput(f"the network has no link between {sender!r} and {receiver!r}", *key)
        return number

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "attribute": None}


def natural_order(labels: Sequence[str] | Array) -> Array:
    """Sorts 2 before 10, and b7 before b12."""
    if all(label.isascii() and label.isdigit() and len(label) < 19 for label in labels):
        lengths = np.fromiter(map(len, labels), int)
        return np.lexsort((-lengths, np.fromiter(map(int, labels), np.int64)))

    def key(number: int) -> tuple[list[Any], str]:
        parts: list[Any] = re.split(r"([0-9]{1,99})", labels[number])
        parts[1::2] = map(int, parts[1::2])
        return parts, labels[number]

    return np.array(sorted(range(len(labels)), key=key), int)


def numbered(sensors: int, a: Array, b: Array, positions: Array | None = None) -> Graph:
    """Sensors 0, 1, 2, ... with a link for each pair of ends."""
    return Graph(np.array([str(n) for n in range(sensors)], object), _both_ways(sensors, a, b), positions)


def labelled(labels: Sequence[str] | Array, a: Array, b: Array, source: str) -> tuple[Graph, Array]:
    """Returns the graph, and each label's number in it. The graph's notes say what was merged or dropped."""
    within_limit("sensors", len(labels))
    order = natural_order(labels)
    number = np.argsort(order)
    graph = Graph(np.array(labels, object)[order], _both_ways(len(labels), number[a], number[b]))
    _refuse_lookalikes(graph.labels, source, graph.notes)
    loops = int(np.count_nonzero(a == b))
    if merged := len(a) - loops - len(graph.links) // 2:
        graph.notes.append(f"{source}: merged {counted(merged, 'parallel link')}.")
    if loops:
        graph.notes.append(f"{source}: dropped {counted(loops, 'self-loop')}.")
    return graph, number


def _refuse_lookalikes(labels: Array, source: str, notes: list[str]) -> None:
    """Ids that cannot be told apart are an error. Those that differ by case or a stray point are pointed out."""
    seen: dict[str, str] = {}
    alike = []
    for label in (label for label in labels if not (label.isascii() and label.isdigit())):
        if (other := seen.setdefault(normalize("NFKC", label).casefold().strip(". "), label)) != label:
            if normalize("NFC", other) == normalize("NFC", label):
                raise BadInput(f"{source} writes the id {label!r} in two ways, {other!a} and {label!a}")
            alike += [other, label]
    if alike:
        notes.append(f"{source}: these ids look alike, and are taken as different sensors: {some(alike, 6)}.")


def _both_ways(sensors: int, a: Array, b: Array) -> Links:
    within_limit("links", len(a))
    a, b = a[a != b].astype(np.int64), b[a != b].astype(np.int64)
    keys = np.concatenate([a * sensors + b, b * sensors + a])
    keys.sort()
    receiver, sender = np.divmod(keys[np.diff(keys, prepend=-1) != 0], sensors)
    return Links(sender.astype(np.int32), receiver.astype(np.int32))


def on_links(graph: Graph, sender: Array, receiver: Array, values: Array) -> Array:
    """Lays values for directed pairs onto the graph's links; the rest are NaN."""
    keys = graph.links.receiver.astype(np.int64) * len(graph) + graph.links.sender
    wanted = receiver.astype(np.int64) * len(graph) + sender
    present = np.isin(wanted, keys)
    out = np.full(len(keys), np.nan)
    out[np.searchsorted(keys, wanted[present])] = values[present]
    return out
