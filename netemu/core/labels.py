"""Sensors' labels: their natural order, their spellings, and a graph of labelled sensors."""

import re
from collections.abc import Sequence
from typing import Any
from unicodedata import normalize

import numpy as np

from netemu.core.arrays import Array
from netemu.core.errors import BadInput
from netemu.core.graph import Graph, sorted_links
from netemu.core.limits import within_limit
from netemu.core.wording import counted, some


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


def one_spelling(labels: Array) -> tuple[Array, Array]:
    """Returns each label's index among the distinct ids, and those. ü is one id as one character and as two."""
    if "".join(labels).isascii():
        return np.arange(len(labels)), labels
    spellings: dict[str, list[int]] = {}
    for index, label in enumerate(labels):
        spellings.setdefault(normalize("NFC", label), []).append(index)
    codes = np.empty(len(labels), int)
    for code, indices in enumerate(spellings.values()):
        codes[indices] = code
    return codes, np.array(
        [labels[found[0]] if len(found) == 1 else usual for usual, found in spellings.items()], object
    )


def labelled(
    labels: Sequence[str] | Array, a: Array, b: Array, source: str, directed: bool = False
) -> tuple[Graph, Array]:
    """Returns the graph, and each label's number in it. The graph's notes say what was merged or dropped."""
    within_limit("sensors", len(labels))
    order = natural_order(labels)
    number = np.argsort(order)
    graph = Graph(
        np.array(labels, object)[order], sorted_links(len(labels), number[a], number[b], directed), directed=directed
    )
    _refuse_lookalikes(graph.labels, source, graph.notes)
    loops = int(np.count_nonzero(a == b))
    if merged := len(a) - loops - graph.link_count:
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
